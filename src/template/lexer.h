// Cuts a template into tokens, one at a time, dropping comments and the white space that tags control.
#ifndef WGF_TEMPLATE_LEXER_H
#define WGF_TEMPLATE_LEXER_H

#include "template/syntax.h"

typedef enum jinja_token_kind {
    TOKEN_END,
    TOKEN_TEXT,
    TOKEN_OPEN_PRINT,
    TOKEN_OPEN_STATEMENT,
    TOKEN_CLOSE,
    TOKEN_NAME,
    TOKEN_LITERAL,
    TOKEN_SYMBOL,
} jinja_token_kind;

typedef struct jinja_token {
    jinja_token_kind kind;
    const char *start;
    size_t length;
    jinja_place place;
    jinja_value value; // a literal's
} jinja_token;

typedef struct jinja_lexer {
    jinja_token token;
    const char *previous_end; // of the token before
    const char *source, *at;
    const char *counted; // newlines up to here are in token.place
    const char *closer;  // what ends the open tag; NULL between tags
    int open_brackets;
    wgf_arena *arena;
    wgf_error *error;
    wgf_status status;
} jinja_lexer;

// Reads the first token. If `place` is that of a lone expression, `source` is read as the inside of a tag.
void jinja_lexer_start(jinja_lexer *lexer, const char *source, jinja_place place, wgf_arena *arena, wgf_error *error);
void jinja_lexer_advance(jinja_lexer *lexer);

// Keeps the first failure. From then on every token is TOKEN_END, so that the parser unwinds with no checks of its own.
void jinja_lexer_fail(jinja_lexer *lexer, wgf_status status, const char *format, ...) WGF_PRINTF(3);

// Zeroed memory from the arena, or NULL after failing.
void *jinja_lexer_allocate(jinja_lexer *lexer, size_t size);

#endif
