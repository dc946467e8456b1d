// Expressions, from the tightest binding to the loosest.
#include "template/filters.h"
#include "template/parser.h"

enum { MAX_LABEL_BYTES = 80 };

static jinja_node *wrap(jinja_parser *parser, jinja_node_kind kind, jinja_node *left) {
    jinja_node *node = jinja_new_node(parser, kind);
    node->left = left;
    return node;
}

static jinja_node *literal(jinja_parser *parser, jinja_value value) {
    jinja_node *node = jinja_new_node(parser, NODE_LITERAL);
    node->value = value;
    return node;
}

// Adjacent strings are one. They are joined at run time, where memory is bounded.
static jinja_node *parse_literal(jinja_parser *parser) {
    const jinja_token *token = &parser->lexer.token;
    jinja_node *node = literal(parser, token->value);
    bool is_string = token->value.type == JINJA_STRING;
    jinja_lexer_advance(&parser->lexer);
    while (is_string && token->kind == TOKEN_LITERAL && token->value.type == JINJA_STRING) {
        node = wrap(parser, NODE_BINARY, node);
        node->op = JINJA_CONCATENATE;
        node->right = literal(parser, token->value);
        jinja_lexer_advance(&parser->lexer);
    }
    return node;
}

static jinja_node *parse_name(jinja_parser *parser) {
    if (jinja_accept(parser, "true") || jinja_accept(parser, "True")) return literal(parser, jinja_bool(true));
    if (jinja_accept(parser, "false") || jinja_accept(parser, "False")) return literal(parser, jinja_bool(false));
    if (jinja_accept(parser, "none") || jinja_accept(parser, "None")) return literal(parser, jinja_none());
    parser->loop_mentions += jinja_at(parser, "loop");
    parser->caller_mentions += jinja_at(parser, "caller");
    jinja_node *node = jinja_new_node(parser, NODE_NAME);
    node->name = node->value.string = jinja_expect_name(parser);
    return node;
}

static jinja_node *parse_container(jinja_parser *parser, jinja_node_kind kind, const char *bracket) {
    jinja_node *node = jinja_new_node(parser, kind);
    for (jinja_node **end = &node->items; jinja_more_items(parser, end == &node->items, bracket);) {
        end = jinja_link(end, jinja_parse_expression(parser));
        if (kind != NODE_DICT) continue;
        jinja_expect(parser, ":");
        end = jinja_link(end, jinja_parse_expression(parser));
    }
    return node;
}

static jinja_node *parse_primary(jinja_parser *parser) {
    if (parser->lexer.token.kind == TOKEN_NAME) return parse_name(parser);
    if (parser->lexer.token.kind == TOKEN_LITERAL) return parse_literal(parser);
    if (jinja_accept(parser, "[")) return parse_container(parser, NODE_LIST, "]");
    if (jinja_accept(parser, "{")) return parse_container(parser, NODE_DICT, "}");
    if (!jinja_accept(parser, "(")) {
        jinja_fail_expecting(parser, "an expression");
        return literal(parser, jinja_none());
    }
    jinja_node *node =
        jinja_at(parser, ")") ? jinja_new_node(parser, NODE_TUPLE) : jinja_parse_tuple(parser, jinja_parse_expression);
    jinja_expect(parser, ")");
    return node;
}

// After the opening bracket.
static jinja_node *parse_arguments(jinja_parser *parser) {
    jinja_node *arguments = NULL;
    const char *keyword = NULL;
    for (jinja_node **end = &arguments; jinja_more_items(parser, end == &arguments, ")");) {
        if (jinja_at(parser, "*") || jinja_at(parser, "**")) {
            jinja_lexer_fail(&parser->lexer, WGF_UNSUPPORTED, "unpacking arguments with '*' is not supported");
        }
        bool starts_with_name = parser->lexer.token.kind == TOKEN_NAME;
        jinja_node *argument = jinja_parse_expression(parser);
        if (starts_with_name && argument->kind == NODE_NAME && jinja_accept(parser, "=")) {
            keyword = argument->name;
            argument = jinja_parse_expression(parser);
            argument->keyword = keyword;
        } else if (keyword) {
            jinja_lexer_fail(&parser->lexer, WGF_INVALID, "a positional argument follows the keyword '%s'", keyword);
        }
        end = jinja_link(end, argument);
    }
    return arguments;
}

static jinja_node *parse_call(jinja_parser *parser, jinja_node *callee) {
    jinja_node *node = wrap(parser, NODE_CALL, callee);
    node->items = parse_arguments(parser);
    return node;
}

static jinja_node *parse_slice_part(jinja_parser *parser) {
    bool is_absent = jinja_at(parser, ":") || jinja_at(parser, "]");
    return is_absent ? literal(parser, jinja_none()) : jinja_parse_expression(parser);
}

static jinja_node *parse_subscript(jinja_parser *parser, jinja_node *left) {
    jinja_node *node = wrap(parser, NODE_INDEX, left);
    jinja_node *first = jinja_at(parser, ":") ? literal(parser, jinja_none()) : jinja_parse_expression(parser);
    if (jinja_accept(parser, ":")) {
        node->kind = NODE_SLICE;
        jinja_node **end = jinja_link(jinja_link(&node->items, first), parse_slice_part(parser));
        *end = jinja_accept(parser, ":") ? parse_slice_part(parser) : literal(parser, jinja_none());
    } else {
        node->right = first;
    }
    jinja_expect(parser, "]");
    return node;
}

static jinja_node *parse_attribute(jinja_parser *parser, jinja_node *left) {
    const jinja_token *token = &parser->lexer.token;
    bool is_index = token->kind == TOKEN_LITERAL && token->value.type == JINJA_INT;
    jinja_node *node = wrap(parser, is_index ? NODE_INDEX : NODE_ATTRIBUTE, left);
    if (is_index) {
        node->right = parse_literal(parser);
    } else {
        node->name = jinja_expect_name(parser);
    }
    return node;
}

static jinja_node *parse_postfix(jinja_parser *parser) {
    const char *start = parser->lexer.token.start;
    jinja_node *node = parse_primary(parser);
    for (;;) {
        if (jinja_accept(parser, ".")) {
            node = parse_attribute(parser, node);
        } else if (jinja_accept(parser, "[")) {
            node = parse_subscript(parser, node);
        } else if (jinja_accept(parser, "(")) {
            node = parse_call(parser, node);
            continue;
        } else {
            return node;
        }
        // So that an error can say "'q.strides[4]' is undefined".
        size_t length = (size_t)(parser->lexer.previous_end - start);
        node->value.string = jinja_copy_source(parser, start, length < MAX_LABEL_BYTES ? length : MAX_LABEL_BYTES);
    }
}

static jinja_node *parse_filter(jinja_parser *parser, jinja_node *input, bool is_test) {
    jinja_node *node = wrap(parser, NODE_FILTER, input);
    const char *name = jinja_expect_name(parser);
    node->filter = jinja_find_filter(name, is_test);
    node->name = name;
    node->value = jinja_bool(is_test);
    if (!node->filter && !parser->is_chat) {
        parser->lexer.token.place = node->place;
        jinja_lexer_fail(&parser->lexer, WGF_UNSUPPORTED, "the %s '%s' is not supported", is_test ? "test" : "filter",
                         name);
    }
    jinja_token_kind next = parser->lexer.token.kind;
    bool ends_test = jinja_at(parser, "else") || jinja_at(parser, "or") || jinja_at(parser, "and");
    if (jinja_accept(parser, "(")) {
        node->items = parse_arguments(parser);
    } else if (is_test && !ends_test && (next == TOKEN_NAME || next == TOKEN_LITERAL)) {
        node->items = parse_postfix(parser); // n is divisibleby 4
    }
    return node;
}

jinja_node *jinja_parse_filters(jinja_parser *parser, jinja_node *input) {
    for (jinja_node *node = input;;) {
        if (jinja_accept(parser, "|")) {
            node = parse_filter(parser, node, false);
        } else if (jinja_accept(parser, "is")) {
            bool is_negated = jinja_accept(parser, "not");
            node = parse_filter(parser, node, true);
            if (is_negated) node = wrap(parser, NODE_NOT, node);
        } else if (jinja_accept(parser, "(")) {
            node = parse_call(parser, node);
        } else {
            return node;
        }
    }
}

// Takes an operator from `first` to `last`, if one is next.
static bool accept_operator(jinja_parser *parser, jinja_operator first, jinja_operator last, jinja_operator *op) {
    for (*op = first; *op <= last; ++*op) {
        if (jinja_accept(parser, jinja_operator_symbol(*op))) return true;
    }
    return false;
}

static jinja_node *parse_nested(jinja_parser *parser, jinja_rule *rule) {
    jinja_nest(parser);
    jinja_node *node = rule(parser);
    parser->depth--;
    return node;
}

static jinja_node *parse_signed(jinja_parser *parser) {
    jinja_operator op = JINJA_ADD;
    if (!accept_operator(parser, JINJA_ADD, JINJA_SUBTRACT, &op)) return parse_postfix(parser);
    jinja_node *node = jinja_new_node(parser, NODE_SIGN);
    node->op = op;
    node->left = parse_nested(parser, parse_signed);
    return node;
}

static jinja_node *parse_filtered(jinja_parser *parser) {
    return jinja_parse_filters(parser, parse_signed(parser));
}

static jinja_node *parse_binary(jinja_parser *parser, jinja_operator first, jinja_operator last, jinja_rule *operand) {
    jinja_node *node = operand(parser);
    for (jinja_operator op = first; accept_operator(parser, first, last, &op);) {
        node = wrap(parser, NODE_BINARY, node);
        node->op = op;
        node->right = operand(parser);
    }
    return node;
}

// Unlike Python's, Jinja's ** groups from the left, and binds less tightly than a sign.
static jinja_node *parse_power(jinja_parser *parser) {
    return parse_binary(parser, JINJA_POWER, JINJA_POWER, parse_filtered);
}

static jinja_node *parse_product(jinja_parser *parser) {
    return parse_binary(parser, JINJA_MULTIPLY, JINJA_MODULO, parse_power);
}

static jinja_node *parse_concatenation(jinja_parser *parser) {
    return parse_binary(parser, JINJA_CONCATENATE, JINJA_CONCATENATE, parse_product);
}

static jinja_node *parse_sum(jinja_parser *parser) {
    return parse_binary(parser, JINJA_ADD, JINJA_SUBTRACT, parse_concatenation);
}

static bool accept_comparison(jinja_parser *parser, jinja_operator *op) {
    if (!jinja_accept(parser, "not")) return accept_operator(parser, JINJA_EQUAL, JINJA_IN, op);
    jinja_expect(parser, "in");
    *op = JINJA_NOT_IN;
    return true;
}

static jinja_node *parse_comparison(jinja_parser *parser) {
    jinja_node *node = parse_sum(parser);
    jinja_operator op = JINJA_EQUAL;
    if (!accept_comparison(parser, &op)) return node;
    node = wrap(parser, NODE_COMPARISON, node);
    jinja_node **end = &node->items;
    do {
        jinja_node *link = jinja_new_node(parser, NODE_BINARY);
        link->op = op;
        link->right = parse_sum(parser);
        end = jinja_link(end, link);
    } while (accept_comparison(parser, &op));
    return node;
}

static jinja_node *parse_not(jinja_parser *parser) {
    if (!jinja_accept(parser, "not")) return parse_comparison(parser);
    return wrap(parser, NODE_NOT, parse_nested(parser, parse_not));
}

static jinja_node *parse_and(jinja_parser *parser) {
    return parse_binary(parser, JINJA_AND, JINJA_AND, parse_not);
}

jinja_node *jinja_parse_or(jinja_parser *parser) {
    return parse_binary(parser, JINJA_OR, JINJA_OR, parse_and);
}

jinja_node *jinja_parse_expression(jinja_parser *parser) {
    jinja_nest(parser);
    jinja_node *node = jinja_parse_or(parser);
    while (jinja_accept(parser, "if")) {
        node = wrap(parser, NODE_CONDITIONAL, node);
        node->condition = jinja_parse_or(parser);
        if (jinja_accept(parser, "else")) node->otherwise = jinja_parse_expression(parser);
    }
    parser->depth--;
    return node;
}

jinja_node *jinja_parse_tuple(jinja_parser *parser, jinja_rule *item) {
    jinja_node *first = item(parser);
    if (!jinja_at(parser, ",")) return first;
    jinja_node *node = jinja_new_node(parser, NODE_TUPLE);
    jinja_node **end = jinja_link(&node->items, first);
    while (jinja_accept(parser, ",") && parser->lexer.token.kind != TOKEN_CLOSE && !jinja_at(parser, ")"))
        end = jinja_link(end, item(parser));
    return node;
}

wgf_status jinja_parse_lone_expression(const char *source, wgf_arena *arena, jinja_node **tree, wgf_error *error) {
    jinja_parser parser = {0};
    jinja_lexer_start(&parser.lexer, source, (jinja_place){.template_name = source}, arena, error);
    jinja_node *node = jinja_parse_expression(&parser);
    if (parser.lexer.token.kind != TOKEN_END) jinja_fail_expecting(&parser, "the end of the expression");
    *tree = parser.lexer.status == WGF_OK ? node : NULL;
    return parser.lexer.status;
}
