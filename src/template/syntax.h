// The tree that the parser builds and the interpreter walks.
#ifndef WGF_TEMPLATE_SYNTAX_H
#define WGF_TEMPLATE_SYNTAX_H

#include "template/value.h"

#include <stdarg.h>

typedef enum jinja_operator {
    JINJA_ADD,
    JINJA_SUBTRACT,
    JINJA_MULTIPLY,
    JINJA_DIVIDE,
    JINJA_FLOOR_DIVIDE,
    JINJA_MODULO,
    JINJA_POWER,
    JINJA_CONCATENATE,
    JINJA_AND,
    JINJA_OR,
    JINJA_EQUAL,
    JINJA_NOT_EQUAL,
    JINJA_LESS,
    JINJA_LESS_EQUAL,
    JINJA_GREATER,
    JINJA_GREATER_EQUAL,
    JINJA_IN,
    JINJA_NOT_IN,
} jinja_operator;

const char *jinja_operator_symbol(jinja_operator op);

// Each kind is shown with the fields of jinja_node that it uses.
typedef enum jinja_node_kind {
    NODE_LITERAL,     // value
    NODE_NAME,        // name
    NODE_LIST,        // [items]
    NODE_TUPLE,       // (items)
    NODE_DICT,        // {items}, keys and values in turn
    NODE_SIGN,        // op left
    NODE_NOT,         // not left
    NODE_BINARY,      // left op right
    NODE_COMPARISON,  // left items, each being: op right
    NODE_CONDITIONAL, // left if condition else otherwise
    NODE_ATTRIBUTE,   // left.name
    NODE_INDEX,       // left[right]
    NODE_SLICE,       // left[items], always three
    NODE_CALL,        // left(items)
    NODE_FILTER,      // left | filter(items), or if value is true: left is filter(items)
    NODE_MACRO,       // macro name(items) body, each item being: name = right
    NODE_CAPTURE,     // the text that body renders

    NODE_TEXT,    // name, of value.integer bytes
    NODE_PRINT,   // {{ right }}; a call block too, whose body is the argument `caller`
    NODE_IF,      // if condition body else otherwise
    NODE_FOR,     // for left in right if condition body else otherwise
    NODE_SET,     // set left = right; a macro's definition too
    NODE_INCLUDE, // include right
    NODE_IMPORT,  // import right as name
    NODE_FROM,    // from right import items, each being: name as left
} jinja_node_kind;

typedef struct jinja_place {
    const char *template_name; // for a lone expression, its text
    int line;                  // 0 for a lone expression
} jinja_place;

typedef struct jinja_node {
    jinja_node_kind kind;
    jinja_operator op;
    jinja_place place;
    jinja_value value; // for a name, attribute or index: the undefined value that stands for it if it is missing
    const char *name;
    const char *keyword; // of an argument passed by name
    const struct jinja_filter *filter;
    bool binds_implicit; // the body of this loop mentions `loop`, or that of this macro `caller`
    struct jinja_node *left, *right, *condition;
    struct jinja_node *items, *body, *otherwise; // each the head of a chain
    struct jinja_node *next;
} jinja_node;

// Both give the status. The tree lives in `arena` and borrows `name`; that of an empty template is NULL.
wgf_status jinja_parse_template(const char *name, const char *source, bool is_chat, wgf_arena *arena, jinja_node **tree,
                                wgf_error *error);
wgf_status jinja_parse_lone_expression(const char *source, wgf_arena *arena, jinja_node **tree, wgf_error *error);

// Sets `error` to the sentence, led by its place.
void jinja_report(wgf_error *error, wgf_status status, jinja_place place, const char *format, va_list arguments);

#endif
