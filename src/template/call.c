// Calls of macros, functions, methods and filters, and the matching of arguments to parameters.
#include "base/array.h"
#include "template/filters.h"
#include "template/interpreter.h"

#include <string.h>

// ---- Macros

// Gives the parameter that an argument is for, and marks it in `given`. NULL after a failure.
static const char *match_parameter(jinja_run *run, const jinja_node *macro, const char *keyword, size_t position,
                                   uint64_t *given) {
    size_t index = 0;
    for (const jinja_node *parameter = macro->items; parameter; parameter = parameter->next, index++) {
        if (keyword ? strcmp(keyword, parameter->name) != 0 : index != position) continue;
        if (*given >> index & 1U)
            jinja_fail(run, WGF_INVALID, "'%s' is given '%s' twice", macro->name, parameter->name);
        *given |= UINT64_C(1) << index;
        return parameter->name;
    }
    if (!keyword) {
        jinja_fail(run, WGF_INVALID, "'%s' is given too many arguments; it takes %zu", macro->name, index);
    } else if (strcmp(keyword, "caller") != 0) {
        jinja_fail(run, WGF_INVALID, "'%s' has no parameter '%s'", macro->name, keyword);
    } else if (!macro->binds_implicit) {
        jinja_fail(run, WGF_INVALID, "'%s' is given a block, but never uses 'caller'", macro->name);
    }
    return run->status == WGF_OK ? keyword : NULL;
}

static jinja_value call_macro(jinja_run *run, const jinja_scope *scope, const jinja_macro *macro,
                              const jinja_node *arguments) {
    const jinja_node *definition = macro->definition;
    jinja_scope *inner = jinja_new_scope(run, macro->scope);
    if (!inner) return jinja_undefined(NULL);
    // A parameter that is left out still hides an outer variable of its name.
    for (const jinja_node *parameter = definition->items; parameter; parameter = parameter->next)
        jinja_bind(run, inner, parameter->name, parameter->value);
    if (definition->binds_implicit) jinja_bind(run, inner, "caller", jinja_undefined("caller"));

    uint64_t given = 0; // a bit for each parameter; the parser allows no more
    size_t position = 0;
    for (const jinja_node *argument = arguments; argument; argument = argument->next) {
        const char *name = match_parameter(run, definition, argument->keyword, position++, &given);
        if (!name) return jinja_undefined(NULL);
        jinja_bind(run, inner, name, jinja_evaluate_node(run, scope, argument));
    }
    // Defaults are evaluated inside the macro, so that they can use other parameters.
    for (const jinja_node *parameter = definition->items; parameter; parameter = parameter->next, given >>= 1) {
        if (!parameter->right || (given & 1U)) continue;
        jinja_bind(run, inner, parameter->name, jinja_evaluate_node(run, inner, parameter->right));
    }
    return jinja_capture(run, inner, definition->body);
}

// ---- Functions and methods

static jinja_items positional_arguments(jinja_run *run, const jinja_scope *scope, const jinja_node *arguments) {
    for (const jinja_node *argument = arguments; argument; argument = argument->next) {
        if (argument->keyword) jinja_fail(run, WGF_INVALID, "a function cannot take '%s' by name", argument->keyword);
    }
    jinja_items values = jinja_iterate(run, jinja_evaluate_chain(run, scope, arguments, JINJA_TUPLE));
    for (size_t i = 0; i < values.count; i++)
        jinja_require(run, values.values[i]);
    return values;
}

static jinja_value call_function(jinja_run *run, jinja_function function, jinja_items arguments) {
    if (run->status != WGF_OK) return jinja_undefined(NULL);
    jinja_value result = jinja_none();
    wgf_status status = function(arguments.values, arguments.count, &result, run->error);
    if (status != WGF_OK) return jinja_fail(run, status, "%s", run->error->message);
    return result.type == JINJA_STRING ? jinja_new_string(run, result.string, strlen(result.string)) : result;
}

static jinja_value new_namespace(jinja_run *run, const jinja_scope *scope, const jinja_node *arguments) {
    jinja_scope *attributes = jinja_new_scope(run, NULL);
    for (const jinja_node *argument = arguments; argument; argument = argument->next) {
        if (!argument->keyword) return jinja_fail(run, WGF_UNSUPPORTED, "a namespace takes values only by name");
        jinja_bind(run, attributes, argument->keyword, jinja_evaluate_node(run, scope, argument));
    }
    return attributes ? (jinja_value){.type = JINJA_NAMESPACE, .attributes = attributes} : jinja_undefined(NULL);
}

static bool is_own_function(jinja_value dict, const char *name) {
    jinja_type type = jinja_get(dict, name).type;
    return type == JINJA_MACRO || type == JINJA_FUNCTION;
}

static bool is_jinja_function(const char *name) {
    static const char *const names[] = {"cycler", "dict", "joiner", "lipsum"};
    for (size_t i = 0; i < WGF_COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0) return true;
    }
    return false;
}

jinja_value jinja_evaluate_call(jinja_run *run, const jinja_scope *scope, const jinja_node *node) {
    const jinja_node *target = node->left;
    bool is_attribute = target->kind == NODE_ATTRIBUTE;
    jinja_value callee = jinja_evaluate_node(run, scope, is_attribute ? target->left : target);
    if (is_attribute) {
        if (!jinja_require(run, callee)) return callee;
        if (callee.type == JINJA_DICT) jinja_spend(run, callee.items->count);
        if (callee.type != JINJA_MODULE && !is_own_function(callee, target->name))
            return jinja_call_method(run, callee, target->name, positional_arguments(run, scope, node->items));
        callee = jinja_evaluate_attribute(run, callee, target);
    }
    if (callee.type == JINJA_MACRO) return call_macro(run, scope, callee.macro, node->items);
    if (callee.type == JINJA_FUNCTION)
        return call_function(run, callee.function, positional_arguments(run, scope, node->items));
    if (callee.type == JINJA_RANGE_FUNCTION) {
        return jinja_range(run, positional_arguments(run, scope, node->items));
    }
    if (callee.type == JINJA_UNDEFINED && target->kind == NODE_NAME) {
        if (strcmp(target->name, "namespace") == 0) return new_namespace(run, scope, node->items);
        if (is_jinja_function(target->name))
            return jinja_fail(run, WGF_UNSUPPORTED, "the function '%s' is not supported", target->name);
    }
    jinja_require(run, callee);
    return jinja_fail(run, WGF_INVALID, "%s cannot be called", jinja_describe(callee));
}

// ---- Filters and tests

// JINJA_MAX_FILTER_PARAMETERS if the argument is for no parameter.
static size_t filter_parameter(const jinja_filter *filter, const char *keyword, size_t position) {
    for (size_t i = 0; i < JINJA_MAX_FILTER_PARAMETERS && filter->parameters[i]; i++) {
        if (keyword ? strcmp(keyword, filter->parameters[i]) == 0 : i == position) return i;
    }
    return JINJA_MAX_FILTER_PARAMETERS;
}

jinja_value jinja_evaluate_filter(jinja_run *run, const jinja_scope *scope, const jinja_node *node) {
    const jinja_filter *filter = node->filter;
    if (!filter)
        return jinja_fail(run, WGF_UNSUPPORTED, "the %s '%s' is not supported", node->value.boolean ? "test" : "filter",
                          node->name);
    jinja_value input = jinja_evaluate_node(run, scope, node->left);
    jinja_value values[JINJA_MAX_FILTER_PARAMETERS];
    const jinja_value *arguments[JINJA_MAX_FILTER_PARAMETERS] = {0};
    size_t position = 0;
    for (const jinja_node *argument = node->items; argument; argument = argument->next) {
        const char *keyword = argument->keyword;
        size_t index = filter_parameter(filter, keyword, position++);
        if (index == JINJA_MAX_FILTER_PARAMETERS) {
            if (keyword)
                return jinja_fail(run, WGF_UNSUPPORTED, "the argument '%s' of '%s' is not supported", keyword,
                                  filter->name);
            return jinja_fail(run, WGF_UNSUPPORTED, "argument %zu of '%s' is not supported", position, filter->name);
        }
        if (arguments[index])
            return jinja_fail(run, WGF_INVALID, "'%s' is given '%s' twice", filter->name, filter->parameters[index]);
        values[index] = jinja_evaluate_node(run, scope, argument);
        arguments[index] = &values[index];
    }
    return run->status == WGF_OK ? filter->apply(run, input, arguments) : input;
}
