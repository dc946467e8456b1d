#include "template/number.h"

#include "template/unicode.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FLOAT_DIGITS = 100, MAX_EXPONENT = 9999, ROUND_TRIP_DIGITS = 17 };

int jinja_digit_value(char c) {
    if (jinja_is_digit(c)) return c - '0';
    if (c >= 'a' && c <= 'z') return c - 'a' + 10;
    return c >= 'A' && c <= 'Z' ? c - 'A' + 10 : 36;
}

const char *jinja_skip_digits(const char *text, int base) {
    while (jinja_digit_value(*text) < base)
        text += text[1] == '_' && jinja_digit_value(text[2]) < base ? 2 : 1;
    return text;
}

const char *jinja_skip_exponent(const char *text) {
    if (*text != 'e' && *text != 'E') return text;
    const char *digits = text + 1 + (text[1] == '+' || text[1] == '-');
    return jinja_is_digit(*digits) ? jinja_skip_digits(digits, 10) : text;
}

bool jinja_read_integer(const char *start, const char *end, int base, int64_t *integer) {
    *integer = 0;
    for (const char *at = start; at < end; at++) {
        int digit = jinja_digit_value(*at);
        if (digit >= base) continue;
        if (*integer > (INT64_MAX - digit) / base) return false;
        *integer = *integer * base + digit;
    }
    return true;
}

// The decimal point depends on the locale, so strtod is never shown one.
static double scaled(const char *digits, int exponent) {
    char text[MAX_FLOAT_DIGITS + 16];
    snprintf(text, sizeof text, "%se%d", digits, exponent);
    return strtod(text, NULL);
}

bool jinja_read_float(const char *start, const char *end, double *number) {
    char digits[MAX_FLOAT_DIGITS + 1] = {0};
    int count = 0;
    int decimals = 0;
    bool after_point = false;
    const char *at = start;
    for (; at < end && *at != 'e' && *at != 'E'; at++) {
        if (*at == '.') after_point = true;
        if (!jinja_is_digit(*at)) continue;
        if (count == MAX_FLOAT_DIGITS) return false;
        digits[count++] = *at;
        decimals += after_point;
    }
    int64_t exponent = 0;
    if (at < end) {
        if (!jinja_read_integer(at + 1, end, 10, &exponent) || exponent > MAX_EXPONENT) exponent = MAX_EXPONENT;
        if (at[1] == '-') exponent = -exponent;
    }
    *number = scaled(digits, (int)exponent - decimals);
    return true;
}

// Gives the power of ten of the first digit.
static int shortest_digits(double magnitude, char *digits, size_t size) {
    for (int count = 1;; count++) {
        char text[JINJA_FLOAT_TEXT_SIZE];
        snprintf(text, sizeof text, "%.*e", count - 1, magnitude);
        const char *mark = strrchr(text, 'e');
        int exponent = (int)strtol(mark + 1, NULL, 10);
        int64_t nearest = 0;
        jinja_read_integer(text, mark, 10, &nearest);
        // Floats lie twice as far apart above a power of two as below, so the decimal above may do where the nearest
        // fails.
        for (int64_t candidate = nearest; candidate <= nearest + 1; candidate++) {
            snprintf(digits, size, "%" PRId64, candidate);
            if (count == ROUND_TRIP_DIGITS || scaled(digits, exponent - count + 1) == magnitude) return exponent;
        }
    }
}

void jinja_format_float(double number, char text[JINJA_FLOAT_TEXT_SIZE]) {
    const size_t size = JINJA_FLOAT_TEXT_SIZE;
    const char *sign = signbit(number) && !isnan(number) ? "-" : "";
    if (!isfinite(number)) {
        snprintf(text, size, "%s%s", sign, isnan(number) ? "nan" : "inf");
        return;
    }
    char digits[24];
    int exponent = shortest_digits(fabs(number), digits, sizeof digits);
    int count = (int)strlen(digits);
    if (exponent < -4 || exponent >= 16) {
        snprintf(text, size, "%s%c%s%se%+03d", sign, digits[0], count > 1 ? "." : "", digits + 1, exponent);
    } else if (exponent < 0) {
        snprintf(text, size, "%s0.%.*s%s", sign, -exponent - 1, "000", digits);
    } else if (exponent + 1 < count) {
        snprintf(text, size, "%s%.*s.%s", sign, exponent + 1, digits, digits + exponent + 1);
    } else {
        snprintf(text, size, "%s%s%.*s.0", sign, digits, exponent + 1 - count, "000000000000000");
    }
}
