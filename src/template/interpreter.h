// Walking the tree. Expressions, calls and statements reach one another through these.
#ifndef WGF_TEMPLATE_INTERPRETER_H
#define WGF_TEMPLATE_INTERPRETER_H

#include "template/operations.h"
#include "template/scope.h"

// A macro sees the scope of its definition, as that is at the time of the call.
typedef struct jinja_macro {
    const jinja_node *definition;
    const jinja_scope *scope;
} jinja_macro;

// ---- evaluate.c

jinja_value jinja_evaluate_node(jinja_run *run, const jinja_scope *scope, const jinja_node *node);

// A list with the value of each node of a chain.
jinja_value jinja_evaluate_chain(jinja_run *run, const jinja_scope *scope, const jinja_node *first,
                                 jinja_sequence sequence);

// `object.name`, for a NODE_ATTRIBUTE whose object is already evaluated.
jinja_value jinja_evaluate_attribute(jinja_run *run, jinja_value object, const jinja_node *node);

// ---- call.c

jinja_value jinja_evaluate_call(jinja_run *run, const jinja_scope *scope, const jinja_node *node);
jinja_value jinja_evaluate_filter(jinja_run *run, const jinja_scope *scope, const jinja_node *node);

// ---- execute.c. `scope` may be NULL once the run has failed.

void jinja_execute(jinja_run *run, jinja_scope *scope, const jinja_node *body);

// Gives the text of `body` as a string, in place of writing it.
jinja_value jinja_capture(jinja_run *run, jinja_scope *scope, const jinja_node *body);

// ---- template.c

// The tree of a template. NULL if it is empty, or after a failure.
const jinja_node *jinja_load(jinja_run *run, const char *name);

#endif
