// Text, tags, and the blocks that tags enclose.
#include "base/array.h"
#include "template/parser.h"

#include <string.h>

enum { MAX_PARAMETERS = 64 };

static jinja_node *parse_body(jinja_parser *parser);

static void close_tag(jinja_parser *parser) {
    if (parser->lexer.token.kind != TOKEN_CLOSE) jinja_fail_expecting(parser, "the end of the tag");
    jinja_lexer_advance(&parser->lexer);
}

// From the end of the opening tag to the name in the tag that ends the block.
static jinja_node *parse_block(jinja_parser *parser) {
    jinja_accept(parser, ":");
    close_tag(parser);
    jinja_nest(parser);
    jinja_node *body = parse_body(parser);
    parser->depth--;
    return body;
}

static void end_block(jinja_parser *parser, const jinja_node *opener, const char *word) {
    if (parser->lexer.token.kind == TOKEN_END) {
        parser->lexer.token.place = opener->place;
        jinja_lexer_fail(&parser->lexer, WGF_INVALID, "this block has no '%s'", word);
    }
    jinja_expect(parser, word);
}

// Refuses the clauses that Jinja allows at the end of a tag.
static void refuse_clause(jinja_parser *parser) {
    static const char *const clauses[] = {"recursive", "ignore", "with", "without"};
    for (size_t i = 0; i < WGF_COUNT(clauses); i++) {
        if (!jinja_at(parser, clauses[i])) continue;
        jinja_lexer_fail(&parser->lexer, WGF_UNSUPPORTED, "the clause '%s' is not supported", clauses[i]);
    }
}

static jinja_node *parse_new_name(jinja_parser *parser) {
    static const char *const constants[] = {"true", "True", "false", "False", "none", "None"};
    bool is_reserved = parser->open_loops > 0 && jinja_at(parser, "loop");
    for (size_t i = 0; i < WGF_COUNT(constants); i++)
        is_reserved |= jinja_at(parser, constants[i]);
    jinja_node *node = jinja_new_node(parser, NODE_NAME);
    node->name = node->value.string = jinja_expect_name(parser);
    if (is_reserved) jinja_lexer_fail(&parser->lexer, WGF_INVALID, "cannot assign to '%s'", node->name);
    return node;
}

static jinja_node *parse_target(jinja_parser *parser) {
    if (!jinja_accept(parser, "(")) return parse_new_name(parser);
    jinja_nest(parser);
    jinja_node *node = jinja_parse_tuple(parser, parse_target);
    parser->depth--;
    jinja_expect(parser, ")");
    return node;
}

// An elif is an if that stands alone in the else of the one before.
static void parse_if(jinja_parser *parser, jinja_node *node) {
    jinja_node *branch = node;
    for (;;) {
        branch->condition = jinja_parse_tuple(parser, jinja_parse_or);
        branch->body = parse_block(parser);
        if (!jinja_accept(parser, "elif")) break;
        branch->otherwise = jinja_new_node(parser, NODE_IF);
        branch = branch->otherwise;
    }
    if (jinja_accept(parser, "else")) branch->otherwise = parse_block(parser);
    end_block(parser, node, "endif");
}

static void parse_for(jinja_parser *parser, jinja_node *node) {
    parser->open_loops++;
    node->left = jinja_parse_tuple(parser, parse_target);
    jinja_expect(parser, "in");
    node->right = jinja_parse_tuple(parser, jinja_parse_or);
    if (jinja_accept(parser, "if")) node->condition = jinja_parse_expression(parser);
    refuse_clause(parser);
    int mentions = parser->loop_mentions;
    node->body = parse_block(parser);
    node->binds_implicit = parser->loop_mentions > mentions;
    if (jinja_accept(parser, "else")) node->otherwise = parse_block(parser);
    end_block(parser, node, "endfor");
    parser->open_loops--;
}

static void parse_set(jinja_parser *parser, jinja_node *node) {
    node->left = jinja_parse_tuple(parser, parse_target);
    if (node->left->kind == NODE_NAME && jinja_accept(parser, ".")) {
        jinja_node *attribute = jinja_new_node(parser, NODE_ATTRIBUTE);
        attribute->left = node->left;
        attribute->name = jinja_expect_name(parser);
        node->left = attribute;
    }
    if (jinja_accept(parser, "=")) {
        node->right = jinja_parse_tuple(parser, jinja_parse_expression);
        return;
    }
    jinja_node *capture = jinja_new_node(parser, NODE_CAPTURE);
    node->right = jinja_at(parser, "|") ? jinja_parse_filters(parser, capture) : capture;
    capture->body = parse_block(parser);
    end_block(parser, node, "endset");
}

// After the opening bracket.
static void parse_parameters(jinja_parser *parser, jinja_node *macro) {
    jinja_lexer *lexer = &parser->lexer;
    jinja_node **end = &macro->items;
    bool needs_default = false;
    for (int count = 0; jinja_more_items(parser, count == 0, ")"); count++) {
        jinja_node *parameter = parse_new_name(parser);
        if (jinja_accept(parser, "=")) {
            parameter->right = jinja_parse_expression(parser);
            needs_default = true;
        } else if (needs_default) {
            jinja_lexer_fail(lexer, WGF_INVALID, "the parameter '%s' needs a default, as the one before has",
                             parameter->name);
        }
        if (count == MAX_PARAMETERS)
            jinja_lexer_fail(lexer, WGF_UNSUPPORTED, "a macro has more than %d parameters", count);
        if (strcmp(parameter->name, "caller") == 0) {
            jinja_lexer_fail(lexer, WGF_UNSUPPORTED, "a parameter named 'caller' is not supported");
        }
        for (const jinja_node *other = macro->items; other && lexer->status == WGF_OK; other = other->next) {
            if (strcmp(other->name, parameter->name) != 0) continue;
            jinja_lexer_fail(lexer, WGF_INVALID, "the parameter '%s' is repeated", other->name);
        }
        end = jinja_link(end, parameter);
    }
}

static void parse_macro_body(jinja_parser *parser, jinja_node *macro, const char *end_word) {
    int mentions = parser->caller_mentions;
    macro->body = parse_block(parser);
    macro->binds_implicit = parser->caller_mentions > mentions;
    end_block(parser, macro, end_word);
}

static void parse_macro(jinja_parser *parser, jinja_node *node) {
    node->left = parse_new_name(parser);
    node->right = jinja_new_node(parser, NODE_MACRO);
    node->right->name = node->left->name;
    jinja_expect(parser, "(");
    parse_parameters(parser, node->right);
    parse_macro_body(parser, node->right, "endmacro");
}

static void parse_call_block(jinja_parser *parser, jinja_node *node) {
    jinja_node *caller = jinja_new_node(parser, NODE_MACRO);
    caller->name = caller->keyword = "caller";
    if (jinja_accept(parser, "(")) parse_parameters(parser, caller);
    node->right = jinja_parse_expression(parser);
    if (node->right->kind != NODE_CALL) jinja_fail_expecting(parser, "a call");
    if (parser->lexer.status != WGF_OK) return;
    jinja_node **end = &node->right->items;
    while (*end)
        end = &(*end)->next;
    *end = caller;
    parse_macro_body(parser, caller, "endcall");
}

static void parse_include(jinja_parser *parser, jinja_node *node) {
    node->right = jinja_parse_expression(parser);
    refuse_clause(parser);
}

static void parse_import(jinja_parser *parser, jinja_node *node) {
    node->right = jinja_parse_expression(parser);
    jinja_expect(parser, "as");
    node->name = parse_new_name(parser)->name;
    refuse_clause(parser);
}

static void parse_from(jinja_parser *parser, jinja_node *node) {
    node->right = jinja_parse_expression(parser);
    jinja_expect(parser, "import");
    jinja_node **end = &node->items;
    do {
        jinja_node *item = parse_new_name(parser);
        if (item->name[0] == '_') {
            jinja_lexer_fail(&parser->lexer, WGF_INVALID, "'%s' is private, and cannot be imported", item->name);
        }
        item->left = jinja_accept(parser, "as") ? parse_new_name(parser) : item;
        end = jinja_link(end, item);
    } while (jinja_accept(parser, ","));
    refuse_clause(parser);
}

static const struct {
    const char *name;
    jinja_node_kind kind;
    void (*parse)(jinja_parser *parser, jinja_node *node);
} tags[] = {
    {"if", NODE_IF, parse_if},
    {"for", NODE_FOR, parse_for},
    {"set", NODE_SET, parse_set},
    {"macro", NODE_SET, parse_macro},
    {"call", NODE_PRINT, parse_call_block},
    {"include", NODE_INCLUDE, parse_include},
    {"import", NODE_IMPORT, parse_import},
    {"from", NODE_FROM, parse_from},
};

static void parse_statement(jinja_parser *parser, jinja_node *node) {
    for (size_t i = 0; i < WGF_COUNT(tags); i++) {
        if (!jinja_accept(parser, tags[i].name)) continue;
        node->kind = tags[i].kind;
        tags[i].parse(parser, node);
        return;
    }
    const char *name = jinja_expect_name(parser);
    parser->lexer.token.place = node->place;
    jinja_lexer_fail(&parser->lexer, WGF_UNSUPPORTED, "the tag '%s' is not supported", name);
}

static bool at_end_of_block(const jinja_parser *parser) {
    const jinja_token *token = &parser->lexer.token;
    return jinja_at(parser, "elif") || jinja_at(parser, "else") ||
           (token->kind == TOKEN_NAME && strncmp(token->start, "end", 3) == 0);
}

static jinja_node *parse_body(jinja_parser *parser) {
    jinja_node *body = NULL;
    for (jinja_node **end = &body; parser->lexer.token.kind != TOKEN_END;) {
        jinja_token token = parser->lexer.token;
        jinja_lexer_advance(&parser->lexer);
        if (token.kind == TOKEN_OPEN_STATEMENT && at_end_of_block(parser)) break;
        jinja_node *node = jinja_new_node(parser, token.kind == TOKEN_TEXT ? NODE_TEXT : NODE_PRINT);
        node->place = token.place;
        end = jinja_link(end, node);
        if (token.kind == TOKEN_TEXT) {
            node->name = token.start;
            node->value = jinja_int((int64_t)token.length);
            continue;
        }
        if (token.kind == TOKEN_OPEN_PRINT) {
            node->right = jinja_parse_tuple(parser, jinja_parse_expression);
        } else {
            parse_statement(parser, node);
        }
        close_tag(parser);
    }
    return body;
}

wgf_status jinja_parse_template(const char *name, const char *source, bool is_chat, wgf_arena *arena, jinja_node **tree,
                                wgf_error *error) {
    jinja_parser parser = {.is_chat = is_chat};
    jinja_lexer_start(&parser.lexer, source, (jinja_place){.template_name = name, .line = 1}, arena, error);
    jinja_node *body = parse_body(&parser);
    const jinja_token *token = &parser.lexer.token;
    if (token->kind != TOKEN_END) {
        jinja_lexer_fail(&parser.lexer, WGF_INVALID, "'%.*s' belongs to no block", (int)token->length, token->start);
    }
    *tree = parser.lexer.status == WGF_OK ? body : NULL;
    return parser.lexer.status;
}
