// What the parsers of expressions and of statements share. Both descend recursively, by Jinja's own grammar.
#ifndef WGF_TEMPLATE_PARSER_H
#define WGF_TEMPLATE_PARSER_H

#include "template/lexer.h"

typedef struct jinja_parser {
    jinja_lexer lexer;
    bool is_chat;
    int depth;
    int open_loops;
    int loop_mentions, caller_mentions; // Jinja defines these two names only for bodies that mention them
    jinja_node spare;                   // stands in for a node that could not be allocated
} jinja_parser;

// ---- parser.c. A `word` is a name or a symbol.

bool jinja_at(const jinja_parser *parser, const char *word);
bool jinja_accept(jinja_parser *parser, const char *word);
void jinja_expect(jinja_parser *parser, const char *word);
const char *jinja_expect_name(jinja_parser *parser);
void jinja_fail_expecting(jinja_parser *parser, const char *expected);

// For `while (jinja_more_items(parser, first, ")"))`: takes the commas, a trailing one too, and the closing bracket.
bool jinja_more_items(jinja_parser *parser, bool is_first, const char *bracket);

// Counts a level of nesting, which the caller takes off `depth` again. Too many are a failure.
void jinja_nest(jinja_parser *parser);

// Neither gives NULL.
jinja_node *jinja_new_node(jinja_parser *parser, jinja_node_kind kind);
const char *jinja_copy_source(jinja_parser *parser, const char *start, size_t length);

// Adds `node` at the end of a chain, and gives the new end.
static inline jinja_node **jinja_link(jinja_node **end, jinja_node *node) {
    *end = node;
    return &node->next;
}

// ---- parse_expression.c

typedef jinja_node *jinja_rule(jinja_parser *parser);

jinja_node *jinja_parse_expression(jinja_parser *parser);

// An expression short of `a if b else c`, for where an `if` may follow.
jinja_node *jinja_parse_or(jinja_parser *parser);

// One `item`, or a tuple of them without brackets.
jinja_node *jinja_parse_tuple(jinja_parser *parser, jinja_rule *item);

// Applies any filters, tests and calls that follow `input`.
jinja_node *jinja_parse_filters(jinja_parser *parser, jinja_node *input);

#endif
