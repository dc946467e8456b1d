// What Python does with values. These know nothing of names or scopes.
#ifndef WGF_TEMPLATE_OPERATIONS_H
#define WGF_TEMPLATE_OPERATIONS_H

#include "template/run.h"

// The state behind `loop`.
typedef struct jinja_loop {
    int64_t index, length;
} jinja_loop;

// ---- convert.c

// An undefined value, which an error will call `label`.
jinja_value jinja_undefined(const char *label);

// The result of `a if false`. Even under StrictUndefined, it prints as nothing, is false, and has no items.
// In a chat template, so does every undefined value.
jinja_value jinja_omitted(void);
bool jinja_is_omitted(const jinja_run *run, jinja_value value);

// Fails the run if `value` is undefined. False once the run has failed.
bool jinja_require(jinja_run *run, jinja_value value);

// With its article, for sentences: "an integer".
const char *jinja_describe(jinja_value value);

// A bool counts as an integer.
bool jinja_is_integer(jinja_value value);
bool jinja_is_number(jinja_value value);
int64_t jinja_to_integer(jinja_value value);
double jinja_to_float(jinja_value value);

bool jinja_is_true(jinja_run *run, jinja_value value);

// What a loop over `value` visits: items, keys or characters. Empty after a failure.
jinja_items jinja_iterate(jinja_run *run, jinja_value value);

// ---- print.c

void jinja_print(jinja_run *run, jinja_value value);

// "" after a failure.
const char *jinja_to_string(jinja_run *run, jinja_value value);

// ---- arithmetic.c

// For the operators from JINJA_ADD to JINJA_CONCATENATE.
jinja_value jinja_calculate(jinja_run *run, jinja_operator op, jinja_value left, jinja_value right);
jinja_value jinja_apply_sign(jinja_run *run, jinja_operator op, jinja_value value);

// Fails the run, because `op` does not apply to these.
jinja_value jinja_fail_operands(jinja_run *run, jinja_operator op, jinja_value left, jinja_value right);

// ---- compare.c

// For the operators from JINJA_EQUAL to JINJA_NOT_IN.
bool jinja_compare(jinja_run *run, jinja_operator op, jinja_value left, jinja_value right);

// ---- containers.c

// `pairs` holds keys and values in turn.
jinja_value jinja_new_dict(jinja_run *run, jinja_items pairs);
jinja_value jinja_key_at(const jinja_items *dict, size_t index);

// NULL if there is no such key.
jinja_value *jinja_find_key(jinja_run *run, const jinja_items *dict, jinja_value key);

// Both give an undefined value, and do not fail, for what is missing.
jinja_value jinja_attribute(jinja_run *run, jinja_value object, const char *name);
jinja_value jinja_index(jinja_run *run, jinja_value object, jinja_value key);

// `bounds` holds start, stop and step.
jinja_value jinja_slice(jinja_run *run, jinja_value object, const jinja_value bounds[3]);
jinja_value jinja_range(jinja_run *run, jinja_items arguments);

// ---- methods.c

// The methods of dicts and of strings.
jinja_value jinja_call_method(jinja_run *run, jinja_value object, const char *name, jinja_items arguments);

// Both take any value as its text.
jinja_value jinja_upper(jinja_run *run, jinja_value value);
jinja_value jinja_lower(jinja_run *run, jinja_value value);

// ---- json.c

// As Python's json.dumps, without ensure_ascii. With a NULL `indent`, it is all on one line.
void jinja_print_json(jinja_run *run, jinja_value value, const char *indent);

#endif
