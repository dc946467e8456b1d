#include "template/parser.h"

#include <stdio.h>
#include <string.h>

enum { MAX_NESTING = 64, MAX_QUOTED_BYTES = 40 };

bool jinja_at(const jinja_parser *parser, const char *word) {
    const jinja_token *token = &parser->lexer.token;
    return (token->kind == TOKEN_NAME || token->kind == TOKEN_SYMBOL) && *token->start == *word &&
           strncmp(token->start, word, token->length) == 0 && word[token->length] == '\0';
}

bool jinja_accept(jinja_parser *parser, const char *word) {
    if (!jinja_at(parser, word)) return false;
    jinja_lexer_advance(&parser->lexer);
    return true;
}

void jinja_fail_expecting(jinja_parser *parser, const char *expected) {
    const jinja_token *token = &parser->lexer.token;
    if (token->kind == TOKEN_END) {
        jinja_lexer_fail(&parser->lexer, WGF_INVALID, "expected %s, but the text ends", expected);
    } else {
        int length = token->length < MAX_QUOTED_BYTES ? (int)token->length : MAX_QUOTED_BYTES;
        jinja_lexer_fail(&parser->lexer, WGF_INVALID, "expected %s, but found '%.*s'", expected, length, token->start);
    }
}

void jinja_expect(jinja_parser *parser, const char *word) {
    if (jinja_accept(parser, word)) return;
    char quoted[16];
    snprintf(quoted, sizeof quoted, "'%s'", word);
    jinja_fail_expecting(parser, quoted);
}

const char *jinja_expect_name(jinja_parser *parser) {
    const jinja_token *token = &parser->lexer.token;
    if (token->kind != TOKEN_NAME) {
        jinja_fail_expecting(parser, "a name");
        return "";
    }
    const char *name = jinja_copy_source(parser, token->start, token->length);
    jinja_lexer_advance(&parser->lexer);
    return name;
}

bool jinja_more_items(jinja_parser *parser, bool is_first, const char *bracket) {
    if (is_first || jinja_accept(parser, ",")) return !jinja_accept(parser, bracket) && parser->lexer.status == WGF_OK;
    jinja_expect(parser, bracket);
    return false;
}

void jinja_nest(jinja_parser *parser) {
    if (++parser->depth <= MAX_NESTING) return;
    jinja_lexer_fail(&parser->lexer, WGF_UNSUPPORTED, "brackets and blocks nest more than %d deep", MAX_NESTING);
}

jinja_node *jinja_new_node(jinja_parser *parser, jinja_node_kind kind) {
    jinja_node *node = jinja_lexer_allocate(&parser->lexer, sizeof *node);
    if (!node) node = &parser->spare;
    *node = (jinja_node){.kind = kind, .place = parser->lexer.token.place, .name = ""};
    return node;
}

const char *jinja_copy_source(jinja_parser *parser, const char *start, size_t length) {
    char *copy = jinja_lexer_allocate(&parser->lexer, length + 1);
    return copy ? memcpy(copy, start, length) : "";
}
