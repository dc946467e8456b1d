// Variables. A template, a pass of a loop, a call of a macro and a `set` block each have a scope; an `if` has none.
// Assignment is always to the innermost scope, so it never shows outside.
#ifndef WGF_TEMPLATE_SCOPE_H
#define WGF_TEMPLATE_SCOPE_H

#include "template/run.h"

typedef struct jinja_scope {
    const struct jinja_scope *outer; // beyond the outermost lie the globals
    struct jinja_variable *variables;
} jinja_scope;

// NULL once the run has failed.
jinja_scope *jinja_new_scope(jinja_run *run, const jinja_scope *outer);

// Forgets the variables but keeps their memory, for the next pass of a loop.
void jinja_clear_scope(jinja_run *run, jinja_scope *scope);

// A template does not export what it has imported.
void jinja_bind(jinja_run *run, jinja_scope *scope, const char *name, jinja_value value);
void jinja_bind_import(jinja_run *run, jinja_scope *scope, const char *name, jinja_value value);

// Searches outward from `scope`, which may be NULL.
jinja_value jinja_look_up(jinja_run *run, const jinja_scope *scope, const char *name);

// What an imported template offers under `name`.
jinja_value jinja_look_up_export(jinja_run *run, const jinja_scope *module, const char *name);

#endif
