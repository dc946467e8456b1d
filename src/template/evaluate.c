// Expressions.
#include "template/interpreter.h"

jinja_value jinja_evaluate_chain(jinja_run *run, const jinja_scope *scope, const jinja_node *first,
                                 jinja_sequence sequence) {
    size_t count = 0;
    for (const jinja_node *node = first; node; node = node->next)
        count++;
    jinja_value list = jinja_new_list(run, sequence, count);
    if (list.type != JINJA_LIST) return list;
    jinja_value *item = list.items->values;
    for (const jinja_node *node = first; node; node = node->next)
        *item++ = jinja_evaluate_node(run, scope, node);
    return list;
}

// Gives a missing attribute or item the name that it has in the template.
static jinja_value labelled(jinja_value value, const jinja_node *node) {
    return value.type == JINJA_UNDEFINED && !value.string ? node->value : value;
}

// NULL unless the attributes of `object` are variables.
static const jinja_scope *variables_of(jinja_value object) {
    if (object.type == JINJA_NAMESPACE) return object.attributes;
    return object.type == JINJA_MODULE ? object.module : NULL;
}

jinja_value jinja_evaluate_attribute(jinja_run *run, jinja_value object, const jinja_node *node) {
    if (variables_of(object)) return labelled(jinja_look_up_export(run, variables_of(object), node->name), node);
    return labelled(jinja_attribute(run, object, node->name), node);
}

static jinja_value evaluate_index(jinja_run *run, const jinja_scope *scope, const jinja_node *node) {
    jinja_value object = jinja_evaluate_node(run, scope, node->left);
    jinja_value key = jinja_evaluate_node(run, scope, node->right);
    if (variables_of(object) && key.type == JINJA_STRING) {
        return labelled(jinja_look_up_export(run, variables_of(object), key.string), node);
    }
    return labelled(jinja_index(run, object, key), node);
}

static jinja_value evaluate_slice(jinja_run *run, const jinja_scope *scope, const jinja_node *node) {
    jinja_value object = jinja_evaluate_node(run, scope, node->left);
    jinja_value bounds = jinja_evaluate_chain(run, scope, node->items, JINJA_TUPLE);
    return bounds.type == JINJA_LIST ? jinja_slice(run, object, bounds.items->values) : bounds;
}

static jinja_value evaluate_binary(jinja_run *run, const jinja_scope *scope, const jinja_node *node) {
    jinja_value left = jinja_evaluate_node(run, scope, node->left);
    if (node->op == JINJA_AND || node->op == JINJA_OR) {
        bool is_decided = jinja_is_true(run, left) == (node->op == JINJA_OR);
        return is_decided ? left : jinja_evaluate_node(run, scope, node->right);
    }
    return jinja_calculate(run, node->op, left, jinja_evaluate_node(run, scope, node->right));
}

static jinja_value evaluate_comparison(jinja_run *run, const jinja_scope *scope, const jinja_node *node) {
    jinja_value left = jinja_evaluate_node(run, scope, node->left);
    for (const jinja_node *link = node->items; link; link = link->next) {
        jinja_value right = jinja_evaluate_node(run, scope, link->right);
        if (!jinja_compare(run, link->op, left, right)) return jinja_bool(false);
        left = right;
    }
    return jinja_bool(true);
}

static jinja_value evaluate_conditional(jinja_run *run, const jinja_scope *scope, const jinja_node *node) {
    bool holds = jinja_is_true(run, jinja_evaluate_node(run, scope, node->condition));
    const jinja_node *chosen = holds ? node->left : node->otherwise;
    return chosen ? jinja_evaluate_node(run, scope, chosen) : jinja_omitted();
}

static jinja_value evaluate_macro(jinja_run *run, const jinja_scope *scope, const jinja_node *node) {
    jinja_macro *macro = jinja_allocate(run, 1, sizeof *macro);
    if (!macro) return jinja_undefined(NULL);
    *macro = (jinja_macro){.definition = node, .scope = scope};
    return (jinja_value){.type = JINJA_MACRO, .macro = macro};
}

static jinja_value evaluate(jinja_run *run, const jinja_scope *scope, const jinja_node *node) {
    switch (node->kind) {
    case NODE_NAME: return jinja_look_up(run, scope, node->name);
    case NODE_LIST: return jinja_evaluate_chain(run, scope, node->items, JINJA_PLAIN_LIST);
    case NODE_TUPLE: return jinja_evaluate_chain(run, scope, node->items, JINJA_TUPLE);
    case NODE_DICT:
        return jinja_new_dict(run, jinja_iterate(run, jinja_evaluate_chain(run, scope, node->items, JINJA_TUPLE)));
    case NODE_SIGN: return jinja_apply_sign(run, node->op, jinja_evaluate_node(run, scope, node->left));
    case NODE_NOT: return jinja_bool(!jinja_is_true(run, jinja_evaluate_node(run, scope, node->left)));
    case NODE_BINARY: return evaluate_binary(run, scope, node);
    case NODE_COMPARISON: return evaluate_comparison(run, scope, node);
    case NODE_CONDITIONAL: return evaluate_conditional(run, scope, node);
    case NODE_ATTRIBUTE: return jinja_evaluate_attribute(run, jinja_evaluate_node(run, scope, node->left), node);
    case NODE_INDEX: return evaluate_index(run, scope, node);
    case NODE_SLICE: return evaluate_slice(run, scope, node);
    case NODE_CALL: return jinja_evaluate_call(run, scope, node);
    case NODE_FILTER: return jinja_evaluate_filter(run, scope, node);
    case NODE_MACRO: return evaluate_macro(run, scope, node);
    case NODE_CAPTURE: return jinja_capture(run, jinja_new_scope(run, scope), node->body);
    default: return node->value;
    }
}

jinja_value jinja_evaluate_node(jinja_run *run, const jinja_scope *scope, const jinja_node *node) {
    if (!jinja_descend(run)) return jinja_undefined(NULL);
    const jinja_place *outer = run->place;
    run->place = &node->place;
    jinja_value value = evaluate(run, scope, node);
    run->place = outer;
    run->depth--;
    return run->status == WGF_OK ? value : jinja_undefined(NULL);
}
