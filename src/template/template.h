// A subset of Jinja. It renders as Python's jinja2 does with trim_blocks, lstrip_blocks, keep_trailing_newline and
// StrictUndefined, and refuses by name what it lacks. Templates need not be trusted: time, memory and depth are
// bounded. A mistake in a template is WGF_INVALID; what lies beyond the subset or a bound is WGF_UNSUPPORTED.
#ifndef WGF_TEMPLATE_TEMPLATE_H
#define WGF_TEMPLATE_TEMPLATE_H

#include "base/text.h"
#include "template/value.h"

// Gives the text of the template `name`, or NULL. The text must outlive the environment.
typedef const char *(*jinja_loader)(const char *name, void *user);

// Loads templates, and keeps them parsed.
typedef struct jinja_environment jinja_environment;

// NULL if out of memory.
jinja_environment *jinja_environment_create(jinja_loader load, void *user);

// The same for chat templates, as transformers sets jinja2 up: an undefined value is empty and false, `tojson` is
// Python's json.dumps, and a filter or test beyond the subset is refused only if it is reached.
jinja_environment *jinja_chat_environment_create(jinja_loader load, void *user);
void jinja_environment_release(jinja_environment *environment);

// Appends to `output`. `globals` is a dict, which imported templates see too. An error names the template and line.
wgf_status jinja_render(jinja_environment *environment, const char *name, jinja_value globals, wgf_text *output,
                        wgf_error *error);

// Evaluates one expression, written without braces. The result lives in `arena`.
wgf_status jinja_evaluate(const char *expression, jinja_value globals, wgf_arena *arena, jinja_value *result,
                          wgf_error *error);

#endif
