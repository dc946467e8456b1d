// Filters, as in `x | join(", ")`, and tests, as in `x is even`.
#ifndef WGF_TEMPLATE_FILTERS_H
#define WGF_TEMPLATE_FILTERS_H

#include "template/run.h"

enum { JINJA_MAX_FILTER_PARAMETERS = 3 };

typedef struct jinja_filter {
    const char *name;
    // `arguments` has an entry for each parameter: NULL if it was left out.
    jinja_value (*apply)(jinja_run *run, jinja_value input, const jinja_value *const *arguments);
    const char *parameters[JINJA_MAX_FILTER_PARAMETERS];
} jinja_filter;

// NULL if there is none of that name.
const jinja_filter *jinja_find_filter(const char *name, bool is_test);

#endif
