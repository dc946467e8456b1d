// Numbers to and from text, as Python has them, whatever the host's locale.
#ifndef WGF_TEMPLATE_NUMBER_H
#define WGF_TEMPLATE_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

enum { JINJA_FLOAT_TEXT_SIZE = 48 };

// 36 for what is no digit in any base.
int jinja_digit_value(char c);

// The end of the digits at `text`, which single underscores may divide.
const char *jinja_skip_digits(const char *text, int base);

// The end of the exponent at `text`, such as "e-5"; `text` if there is none.
const char *jinja_skip_exponent(const char *text);

// Both read text that the two above have measured, and are false if it is too great or too long.
bool jinja_read_integer(const char *start, const char *end, int base, int64_t *integer);
bool jinja_read_float(const char *start, const char *end, double *number);

// Python's repr: the fewest digits that read back as `number`.
void jinja_format_float(double number, char text[JINJA_FLOAT_TEXT_SIZE]);

#endif
