// The state of one rendering, and the bounds on it.
//
// A failure is remembered, not returned: the function that meets it gives an undefined value, every later step is
// refused, and the interpreter unwinds. So any function must accept any value, and any loop must spend steps.
#ifndef WGF_TEMPLATE_RUN_H
#define WGF_TEMPLATE_RUN_H

#include "template/syntax.h"
#include "template/template.h"

typedef struct jinja_run {
    jinja_environment *environment;
    bool is_chat; // see jinja_chat_environment_create
    jinja_value globals;
    struct jinja_module *modules; // imported so far
    // The output, which is also a stack: strings are built at its end, then taken off with jinja_take_text.
    wgf_text text;
    wgf_arena *arena;
    size_t arena_start; // what the arena held before
    uint64_t steps;
    int depth;
    const jinja_place *place; // of the node in hand
    wgf_error *error;
    wgf_status status;
} jinja_run;

// Keeps the first failure, and gives an undefined value.
jinja_value jinja_fail(jinja_run *run, wgf_status status, const char *format, ...) WGF_PRINTF(3);

// Both are false once the run has failed. After a true jinja_descend, the caller takes the level off `depth` again.
bool jinja_spend(jinja_run *run, size_t steps);
bool jinja_descend(jinja_run *run);

// strlen, paid for in steps.
size_t jinja_measure(jinja_run *run, const char *string);

// These give NULL or an undefined value once the run has failed.
void *jinja_allocate(jinja_run *run, uint64_t count, size_t item_size);
jinja_value jinja_new_string(jinja_run *run, const char *bytes, size_t length);
jinja_value jinja_new_list(jinja_run *run, jinja_sequence sequence, uint64_t count);

void jinja_write(jinja_run *run, const char *bytes, size_t length);
void jinja_write_string(jinja_run *run, const char *string);

// Removes the text written since its length was `mark`, and gives it as a string.
jinja_value jinja_take_text(jinja_run *run, size_t mark);

#endif
