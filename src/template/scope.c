#include "template/scope.h"

#include "template/operations.h"

#include <string.h>

typedef struct jinja_variable {
    const char *name;
    jinja_value value;
    bool is_bound, is_exported;
    struct jinja_variable *next;
} jinja_variable;

jinja_scope *jinja_new_scope(jinja_run *run, const jinja_scope *outer) {
    jinja_scope *scope = jinja_allocate(run, 1, sizeof *scope);
    if (scope) scope->outer = outer;
    return scope;
}

void jinja_clear_scope(jinja_run *run, jinja_scope *scope) {
    for (jinja_variable *variable = scope->variables; variable; variable = variable->next) {
        variable->is_bound = false;
        run->steps++;
    }
}

static jinja_variable *find(jinja_run *run, const jinja_scope *scope, const char *name) {
    for (jinja_variable *variable = scope->variables; variable; variable = variable->next) {
        run->steps++;
        if (variable->name[0] == name[0] && strcmp(variable->name, name) == 0) return variable;
    }
    return NULL;
}

static void bind_variable(jinja_run *run, jinja_scope *scope, const char *name, jinja_value value, bool is_exported) {
    if (!jinja_spend(run, 1)) return;
    jinja_variable *variable = find(run, scope, name);
    if (!variable) {
        variable = jinja_allocate(run, 1, sizeof *variable);
        if (!variable) return;
        variable->name = name;
        variable->next = scope->variables;
        scope->variables = variable;
    }
    variable->value = value;
    variable->is_bound = true;
    variable->is_exported = is_exported;
}

void jinja_bind(jinja_run *run, jinja_scope *scope, const char *name, jinja_value value) {
    bind_variable(run, scope, name, value, name[0] != '_');
}

void jinja_bind_import(jinja_run *run, jinja_scope *scope, const char *name, jinja_value value) {
    bind_variable(run, scope, name, value, false);
}

jinja_value jinja_look_up(jinja_run *run, const jinja_scope *scope, const char *name) {
    for (; scope; scope = scope->outer) {
        run->steps++;
        const jinja_variable *variable = find(run, scope, name);
        if (variable && variable->is_bound) return variable->value;
    }
    if (run->globals.type == JINJA_DICT) run->steps += run->globals.items->count / 8;
    jinja_value global = jinja_get(run->globals, name);
    if (global.type != JINJA_UNDEFINED) return global;
    return strcmp(name, "range") == 0 ? (jinja_value){.type = JINJA_RANGE_FUNCTION} : jinja_undefined(name);
}

jinja_value jinja_look_up_export(jinja_run *run, const jinja_scope *module, const char *name) {
    const jinja_variable *variable = find(run, module, name);
    return variable && variable->is_exported ? variable->value : jinja_undefined(NULL);
}
