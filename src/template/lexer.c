#include "template/lexer.h"

#include "template/number.h"
#include "template/unicode.h"

#include <string.h>

// The length of the source bounds the tree, which takes up to some 150 bytes for each of its bytes.
enum { MAX_SOURCE_BYTES = 256 << 10, MAX_NAME_BYTES = 128 };

void jinja_lexer_fail(jinja_lexer *lexer, wgf_status status, const char *format, ...) {
    lexer->token.kind = TOKEN_END;
    if (lexer->status != WGF_OK) return;
    lexer->status = status;
    va_list arguments;
    va_start(arguments, format);
    jinja_report(lexer->error, status, lexer->token.place, format, arguments);
    va_end(arguments);
}

void *jinja_lexer_allocate(jinja_lexer *lexer, size_t size) {
    void *memory = wgf_arena_alloc(lexer->arena, size);
    if (!memory) jinja_lexer_fail(lexer, WGF_OUT_OF_MEMORY, "the host is out of memory");
    return memory;
}

static void begin_token(jinja_lexer *lexer) {
    for (; lexer->counted < lexer->at; lexer->counted++) {
        if (*lexer->counted == '\n' && lexer->token.place.line > 0) lexer->token.place.line++;
    }
    lexer->token.start = lexer->at;
    lexer->token.value = jinja_none();
}

static void end_token(jinja_lexer *lexer, jinja_token_kind kind, const char *end) {
    lexer->token.kind = lexer->status == WGF_OK ? kind : TOKEN_END;
    lexer->token.length = (size_t)(end - lexer->token.start);
    lexer->at = end;
}

// ---- Between tags

static bool opens_tag(const char *at) {
    return at[0] == '{' && (at[1] == '{' || at[1] == '%' || at[1] == '#');
}

static bool is_sign(char c) {
    return c == '-' || c == '+';
}

// Where the text before `tag` ends: "-" takes all white space, and lstrip_blocks the indent of a statement or comment.
static const char *text_end(const jinja_lexer *lexer, const char *tag) {
    if (*tag == '\0' || tag[2] == '+') return tag;
    if (tag[2] == '-') return jinja_trim_end(lexer->at, tag);
    if (tag[1] == '{') return tag;
    const char *line = tag;
    while (line > lexer->at && line[-1] != '\n')
        line--;
    bool starts_line = line == lexer->source || line[-1] == '\n';
    return starts_line && jinja_trim_end(line, tag) == line ? line : tag;
}

// Where text resumes after a tag: "-" takes all white space, and trim_blocks the newline of a statement or comment.
static const char *text_start(const char *closer, char sign) {
    const char *after = closer + 2;
    if (sign == '-') return jinja_skip_spaces(after);
    return after + (sign != '+' && *closer != '}' && *after == '\n');
}

// False if it passed only a comment or dropped white space, and has no token yet.
static bool read_outside_tag(jinja_lexer *lexer) {
    begin_token(lexer);
    const char *tag = lexer->at;
    while (*tag && !opens_tag(tag))
        tag++;
    if (tag > lexer->at) {
        end_token(lexer, TOKEN_TEXT, text_end(lexer, tag));
        lexer->at = tag;
        return lexer->token.length > 0;
    }
    if (*tag == '\0') {
        end_token(lexer, TOKEN_END, tag);
        return true;
    }
    const char *inside = tag + 2 + is_sign(tag[2]);
    if (tag[1] != '#') {
        lexer->closer = tag[1] == '{' ? "}}" : "%}";
        end_token(lexer, tag[1] == '{' ? TOKEN_OPEN_PRINT : TOKEN_OPEN_STATEMENT, inside);
        return true;
    }
    const char *closer = inside;
    while (*closer && !(closer[0] == '#' && closer[1] == '}'))
        closer++;
    if (*closer == '\0') {
        jinja_lexer_fail(lexer, WGF_INVALID, "the comment is never closed");
        return true;
    }
    lexer->at = text_start(closer, *(closer > inside ? closer - 1 : closer));
    return false;
}

// ---- Inside a tag

static int base_of(const char *at) {
    if (at[0] != '0') return 10;
    if (at[1] == 'x' || at[1] == 'X') return 16;
    if (at[1] == 'o' || at[1] == 'O') return 8;
    return at[1] == 'b' || at[1] == 'B' ? 2 : 10;
}

static void read_number(jinja_lexer *lexer) {
    int base = base_of(lexer->at);
    const char *digits = base == 10 ? lexer->at : lexer->at + 2 + (lexer->at[2] == '_');
    const char *integer_end = jinja_skip_digits(digits, base);
    const char *end = integer_end;
    bool is_index = digits > lexer->source && digits[-1] == '.'; // rows.0.1
    if (base == 10 && !is_index) {
        if (end[0] == '.' && jinja_is_digit(end[1])) end = jinja_skip_digits(end + 1, 10);
        end = jinja_skip_exponent(end);
    }
    jinja_value *value = &lexer->token.value;
    value->type = end > integer_end ? JINJA_FLOAT : JINJA_INT;
    bool fits = value->type == JINJA_FLOAT ? jinja_read_float(digits, end, &value->number)
                                           : jinja_read_integer(digits, end, base, &value->integer);
    int length = (int)(end - lexer->at);
    if (!fits) jinja_lexer_fail(lexer, WGF_UNSUPPORTED, "the number %.*s does not fit in 64 bits", length, lexer->at);
    if (end == digits || (value->type == JINJA_INT && base == 10 && *digits == '0' && value->integer != 0)) {
        jinja_lexer_fail(lexer, WGF_INVALID, "the number %.*s is malformed", length, lexer->at);
    }
    end_token(lexer, TOKEN_LITERAL, end);
}

// Reads an octal or hexadecimal escape, from after its backslash, and gives its code point.
static uint32_t read_numeric_escape(jinja_lexer *lexer, const char **at) {
    char letter = **at;
    int base = jinja_is_digit(letter) ? 8 : 16;
    int wanted = 3;
    if (base == 16) {
        wanted = letter == 'x' ? 2 : 4 + 4 * (letter == 'U');
        ++*at;
    }
    uint32_t code_point = 0;
    for (; wanted > 0 && jinja_digit_value(**at) < base; wanted--)
        code_point = code_point * (uint32_t)base + (uint32_t)jinja_digit_value(*(*at)++);
    if ((base == 16 && wanted > 0) || code_point > 0x10FFFF) {
        jinja_lexer_fail(lexer, WGF_INVALID, "the escape \\%c is malformed", letter);
    } else if (code_point == 0 || (code_point >= 0xD800 && code_point <= 0xDFFF)) {
        jinja_lexer_fail(lexer, WGF_UNSUPPORTED, "U+%04X in a string is not supported", (unsigned)code_point);
    }
    return code_point;
}

// Reads an escape, from after its backslash, and gives the number of bytes written: never more than were read.
static size_t read_escape(jinja_lexer *lexer, const char **at, char *bytes) {
    static const char letters[] = "\\'\"abfnrtv\n";
    static const char meanings[] = "\\'\"\a\b\f\n\r\t\v";
    const char *letter = strchr(letters, **at);
    if (letter) {
        ++*at;
        *bytes = meanings[letter - letters];
        return *letter != '\n';
    }
    if (strchr("01234567xuU", **at)) return jinja_encode_character(read_numeric_escape(lexer, at), bytes);
    if (**at == 'N' || !jinja_is_ascii(**at)) {
        jinja_lexer_fail(lexer, WGF_UNSUPPORTED, "the escape \\%.*s is not supported", (int)jinja_character_size(*at),
                         *at);
    }
    *bytes = '\\';
    return 1;
}

static void read_string(jinja_lexer *lexer) {
    const char *end = lexer->at + 1;
    while (*end && *end != *lexer->at)
        end += end[0] == '\\' && end[1] ? 2 : 1;
    if (*end == '\0') {
        jinja_lexer_fail(lexer, WGF_INVALID, "the string is never closed");
        return;
    }
    char *string = jinja_lexer_allocate(lexer, (size_t)(end - lexer->at));
    if (!string) return;
    size_t length = 0;
    for (const char *at = lexer->at + 1; at < end;) {
        string[length] = *at++;
        length += string[length] == '\\' ? read_escape(lexer, &at, string + length) : 1;
    }
    string[length] = '\0';
    lexer->token.value = jinja_string(string);
    end_token(lexer, TOKEN_LITERAL, end + 1);
}

static bool is_name_character(char c) {
    return c == '_' || jinja_digit_value(c) < 36;
}

static void read_name(jinja_lexer *lexer) {
    const char *end = lexer->at;
    while (is_name_character(*end))
        end++;
    if (end - lexer->at > MAX_NAME_BYTES) {
        jinja_lexer_fail(lexer, WGF_UNSUPPORTED, "a name is longer than %d characters", MAX_NAME_BYTES);
    }
    end_token(lexer, TOKEN_NAME, end);
}

static void read_symbol(jinja_lexer *lexer) {
    const char *at = lexer->at;
    bool is_pair = (strchr("*/", at[0]) && at[1] == at[0]) || (strchr("=!<>", at[0]) && at[1] == '=');
    if (!is_pair && !strchr("+-*/%~<>=.,:|()[]{}", *at)) {
        jinja_lexer_fail(lexer, WGF_INVALID, "unexpected character '%.*s'", (int)jinja_character_size(at), at);
    }
    if (strchr("([{", *at)) lexer->open_brackets++;
    if (strchr(")]}", *at)) lexer->open_brackets--;
    end_token(lexer, TOKEN_SYMBOL, at + 1 + is_pair);
}

static bool read_closer(jinja_lexer *lexer) {
    char sign = *lexer->at;
    const char *closer = lexer->at + (sign == '-' || (sign == '+' && *lexer->closer == '%'));
    if (lexer->open_brackets > 0 || *lexer->closer == '\0' || strncmp(closer, lexer->closer, 2) != 0) return false;
    end_token(lexer, TOKEN_CLOSE, closer + 2);
    lexer->at = text_start(closer, sign);
    lexer->closer = NULL;
    return true;
}

static void read_inside_tag(jinja_lexer *lexer) {
    lexer->at = jinja_skip_spaces(lexer->at);
    begin_token(lexer);
    char first = *lexer->at;
    if (first == '\0') {
        end_token(lexer, TOKEN_END, lexer->at);
    } else if (jinja_is_digit(first)) {
        read_number(lexer);
    } else if (first == '"' || first == '\'') {
        read_string(lexer);
    } else if (is_name_character(first)) {
        read_name(lexer);
    } else if (!read_closer(lexer)) {
        read_symbol(lexer);
    }
}

void jinja_lexer_advance(jinja_lexer *lexer) {
    if (lexer->status != WGF_OK) return;
    lexer->previous_end = lexer->token.start + lexer->token.length;
    if (lexer->closer) {
        read_inside_tag(lexer);
        return;
    }
    while (!read_outside_tag(lexer)) {
    }
}

// Jinja reads "\r\n" and "\r" as "\n".
static const char *with_plain_newlines(jinja_lexer *lexer, const char *source) {
    if (!strchr(source, '\r')) return source;
    char *copy = jinja_lexer_allocate(lexer, strlen(source) + 1);
    if (!copy) return "";
    for (char *to = copy; *source; source++) {
        if (source[0] != '\r') {
            *to++ = *source;
        } else if (source[1] != '\n') {
            *to++ = '\n';
        }
    }
    return copy;
}

void jinja_lexer_start(jinja_lexer *lexer, const char *source, jinja_place place, wgf_arena *arena, wgf_error *error) {
    *lexer = (jinja_lexer){.token.place = place, .closer = place.line > 0 ? NULL : "", .arena = arena, .error = error};
    if (strlen(source) > MAX_SOURCE_BYTES) {
        jinja_lexer_fail(lexer, WGF_UNSUPPORTED, "the text is longer than %d KiB", MAX_SOURCE_BYTES >> 10);
        source = "";
    }
    lexer->source = with_plain_newlines(lexer, source);
    lexer->at = lexer->counted = lexer->previous_end = lexer->token.start = lexer->source;
    jinja_lexer_advance(lexer);
}
