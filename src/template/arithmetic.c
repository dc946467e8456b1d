// Python's arithmetic, except that an integer beyond 64 bits is a failure.
#include "base/sizes.h"
#include "template/operations.h"

#include <math.h>
#include <string.h>

jinja_value jinja_fail_operands(jinja_run *run, jinja_operator op, jinja_value left, jinja_value right) {
    return jinja_fail(run, WGF_INVALID, "'%s' does not apply to %s and %s", jinja_operator_symbol(op),
                      jinja_describe(left), jinja_describe(right));
}

static jinja_value fail_overflow(jinja_run *run, jinja_operator op) {
    return jinja_fail(run, WGF_UNSUPPORTED, "the result of '%s' does not fit in 64 bits", jinja_operator_symbol(op));
}

// ---- Numbers

static uint64_t magnitude(int64_t a) {
    return a < 0 ? 0 - (uint64_t)a : (uint64_t)a;
}

static bool product_fits(int64_t a, int64_t b) {
    return wgf_mul_sat(magnitude(a), magnitude(b)) <= (uint64_t)INT64_MAX + ((a < 0) != (b < 0));
}

static jinja_value integer_power(jinja_run *run, int64_t base, int64_t exponent) {
    int64_t power = 1;
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2 == 1) {
            if (!product_fits(power, base)) return fail_overflow(run, JINJA_POWER);
            power *= base;
        }
        if (exponent > 1) {
            if (!product_fits(base, base)) return fail_overflow(run, JINJA_POWER);
            base *= base;
        }
    }
    return jinja_int(power);
}

// C rounds a quotient toward zero, and Python down.
static jinja_value integer_division(jinja_run *run, jinja_operator op, int64_t a, int64_t b) {
    if (a == INT64_MIN && b == -1) return op == JINJA_MODULO ? jinja_int(0) : fail_overflow(run, op);
    int64_t remainder = a % b;
    bool rounded_up = remainder != 0 && (remainder < 0) != (b < 0);
    if (op == JINJA_FLOOR_DIVIDE) return jinja_int(a / b - rounded_up);
    return jinja_int(rounded_up ? remainder + b : remainder);
}

static jinja_value calculate_integers(jinja_run *run, jinja_operator op, int64_t a, int64_t b) {
    switch (op) {
    case JINJA_ADD:
        return (b > 0 ? a <= INT64_MAX - b : a >= INT64_MIN - b) ? jinja_int(a + b) : fail_overflow(run, op);
    case JINJA_SUBTRACT:
        return (b > 0 ? a >= INT64_MIN + b : a <= INT64_MAX + b) ? jinja_int(a - b) : fail_overflow(run, op);
    case JINJA_MULTIPLY: return product_fits(a, b) ? jinja_int(a * b) : fail_overflow(run, op);
    case JINJA_POWER: return integer_power(run, a, b);
    default: return integer_division(run, op, a, b);
    }
}

static double float_division(jinja_operator op, double a, double b) {
    double remainder = fmod(a, b);
    double quotient = (a - remainder) / b;
    if (remainder != 0 && (remainder < 0) != (b < 0)) {
        remainder += b;
        quotient -= 1;
    }
    if (op == JINJA_MODULO) return remainder == 0 ? copysign(0, b) : remainder;
    if (quotient == 0) return copysign(0, a / b);
    // The quotient is whole but for its rounding error.
    return floor(quotient) + (quotient - floor(quotient) > 0.5);
}

static jinja_value float_power(jinja_run *run, double a, double b) {
    double power = pow(a, b);
    if (isfinite(power) || !isfinite(a) || !isfinite(b)) return jinja_float(power);
    return jinja_fail(run, WGF_INVALID, "the result of '**' is not a finite real number");
}

static jinja_value calculate_numbers(jinja_run *run, jinja_operator op, jinja_value left, jinja_value right) {
    double a = jinja_to_float(left);
    double b = jinja_to_float(right);
    if (b == 0 && op >= JINJA_DIVIDE && op <= JINJA_MODULO) return jinja_fail(run, WGF_INVALID, "division by zero");
    if (jinja_is_integer(left) && jinja_is_integer(right) && op != JINJA_DIVIDE && (op != JINJA_POWER || b >= 0)) {
        return calculate_integers(run, op, jinja_to_integer(left), jinja_to_integer(right));
    }
    switch (op) {
    case JINJA_ADD: return jinja_float(a + b);
    case JINJA_SUBTRACT: return jinja_float(a - b);
    case JINJA_MULTIPLY: return jinja_float(a * b);
    case JINJA_DIVIDE: return jinja_float(a / b);
    case JINJA_POWER: return float_power(run, a, b);
    default: return jinja_float(float_division(op, a, b));
    }
}

jinja_value jinja_apply_sign(jinja_run *run, jinja_operator op, jinja_value value) {
    if (value.type == JINJA_FLOAT) return jinja_float(op == JINJA_SUBTRACT ? -value.number : value.number);
    if (jinja_is_integer(value)) return calculate_integers(run, op, 0, jinja_to_integer(value));
    jinja_require(run, value);
    return jinja_fail(run, WGF_INVALID, "'%s' does not apply to %s", jinja_operator_symbol(op), jinja_describe(value));
}

// ---- Strings, lists and tuples

static bool is_repeatable(jinja_value value) {
    return value.type == JINJA_STRING || (value.type == JINJA_LIST && value.items->sequence <= JINJA_TUPLE);
}

static jinja_value concatenate(jinja_run *run, jinja_value left, jinja_value right) {
    size_t mark = run->text.length;
    jinja_print(run, left);
    jinja_print(run, right);
    return jinja_take_text(run, mark);
}

static jinja_value add_lists(jinja_run *run, const jinja_items *a, const jinja_items *b) {
    jinja_value sum = jinja_new_list(run, a->sequence, a->count + b->count);
    for (size_t i = 0; sum.type == JINJA_LIST && i < a->count + b->count; i++)
        sum.items->values[i] = i < a->count ? a->values[i] : b->values[i - a->count];
    return sum;
}

static jinja_value repeat(jinja_run *run, jinja_value pattern, int64_t times) {
    size_t length = pattern.type == JINJA_STRING ? jinja_measure(run, pattern.string) : pattern.items->count;
    uint64_t total = wgf_mul_sat(length, times > 0 ? (uint64_t)times : 0);
    if (pattern.type == JINJA_STRING) {
        char *string = jinja_allocate(run, wgf_add_sat(total, 1), 1);
        for (size_t i = 0; string && i < total; i += length)
            memcpy(string + i, pattern.string, length);
        return jinja_string(string);
    }
    jinja_value list = jinja_new_list(run, pattern.items->sequence, total);
    for (size_t i = 0; list.type == JINJA_LIST && i < total; i += length)
        memcpy(list.items->values + i, pattern.items->values, length * sizeof(jinja_value));
    return list;
}

jinja_value jinja_calculate(jinja_run *run, jinja_operator op, jinja_value left, jinja_value right) {
    if (op == JINJA_CONCATENATE) return concatenate(run, left, right);
    if (!jinja_require(run, left) || !jinja_require(run, right)) return jinja_undefined(NULL);
    if (jinja_is_number(left) && jinja_is_number(right)) return calculate_numbers(run, op, left, right);
    if (op == JINJA_ADD && left.type == right.type && is_repeatable(left)) {
        if (left.type == JINJA_STRING) return concatenate(run, left, right);
        if (left.items->sequence == right.items->sequence) return add_lists(run, left.items, right.items);
    }
    if (op == JINJA_MULTIPLY) {
        if (is_repeatable(left) && jinja_is_integer(right)) return repeat(run, left, jinja_to_integer(right));
        if (is_repeatable(right) && jinja_is_integer(left)) return repeat(run, right, jinja_to_integer(left));
    }
    if (op == JINJA_MODULO && left.type == JINJA_STRING) {
        return jinja_fail(run, WGF_UNSUPPORTED, "formatting a string with '%%' is not supported");
    }
    return jinja_fail_operands(run, op, left, right);
}
