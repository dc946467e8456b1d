// Equality, order and membership.
#include "template/operations.h"

#include <string.h>

typedef enum order { BELOW, SAME, ABOVE, UNORDERED } order;

static order order_integers(int64_t a, int64_t b) {
    if (a == b) return SAME;
    return a < b ? BELOW : ABOVE;
}

static order order_numbers(jinja_value left, jinja_value right) {
    double a = jinja_to_float(left);
    double b = jinja_to_float(right);
    if (a < b) return BELOW;
    if (a != b) return a > b ? ABOVE : UNORDERED;
    if (left.type == JINJA_FLOAT && right.type == JINJA_FLOAT) return SAME;
    // An integer was rounded above, so break the tie exactly.
    if (left.type == JINJA_FLOAT) return a >= 0x1p63 ? ABOVE : order_integers((int64_t)a, jinja_to_integer(right));
    if (right.type == JINJA_FLOAT) return b >= 0x1p63 ? BELOW : order_integers(jinja_to_integer(left), (int64_t)b);
    return order_integers(jinja_to_integer(left), jinja_to_integer(right));
}

// The order of UTF-8 bytes is that of code points.
static order order_strings(jinja_run *run, const char *a, const char *b) {
    jinja_measure(run, a);
    return order_integers(strcmp(a, b), 0);
}

static bool equal(jinja_run *run, jinja_value left, jinja_value right);

static size_t common_prefix(jinja_run *run, const jinja_items *a, const jinja_items *b) {
    if (!jinja_descend(run)) return 0;
    size_t count = 0;
    while (count < a->count && count < b->count && equal(run, a->values[count], b->values[count]))
        count++;
    run->depth--;
    return count;
}

static bool equal_lists(jinja_run *run, const jinja_items *a, const jinja_items *b) {
    if (a->sequence != b->sequence) return false;
    if (a->sequence == JINJA_DICT_VIEW) jinja_fail(run, WGF_UNSUPPORTED, "comparing views of dicts is not supported");
    return a->count == b->count && common_prefix(run, a, b) == a->count;
}

static bool equal_dicts(jinja_run *run, const jinja_items *a, const jinja_items *b) {
    if (a->count != b->count || !jinja_descend(run)) return false;
    bool same = true;
    for (size_t i = 0; same && i < a->count; i++) {
        const jinja_value *other = jinja_find_key(run, b, jinja_key_at(a, i));
        same = other && equal(run, a->values[i], *other);
    }
    run->depth--;
    return same;
}

static bool equal(jinja_run *run, jinja_value left, jinja_value right) {
    if (!jinja_is_omitted(run, left)) jinja_require(run, left);
    if (!jinja_is_omitted(run, right)) jinja_require(run, right);
    if (!jinja_spend(run, 1)) return false;
    if (jinja_is_number(left) && jinja_is_number(right)) return order_numbers(left, right) == SAME;
    if (left.type != right.type) return false;
    switch (left.type) {
    case JINJA_STRING: return order_strings(run, left.string, right.string) == SAME;
    case JINJA_LIST: return equal_lists(run, left.items, right.items);
    case JINJA_DICT: return equal_dicts(run, left.items, right.items);
    case JINJA_FUNCTION: return left.function == right.function;
    case JINJA_MACRO: return left.macro == right.macro;
    case JINJA_MODULE: return left.module == right.module;
    case JINJA_NAMESPACE: return left.attributes == right.attributes;
    case JINJA_LOOP: return left.loop == right.loop;
    default: return true;
    }
}

static order order_values(jinja_run *run, jinja_operator op, jinja_value left, jinja_value right) {
    // Two lists are ordered as their first items that differ.
    while (left.type == JINJA_LIST && right.type == JINJA_LIST && run->status == WGF_OK) {
        const jinja_items *a = left.items;
        const jinja_items *b = right.items;
        if (a->sequence != b->sequence || a->sequence > JINJA_TUPLE) break;
        size_t same = common_prefix(run, a, b);
        if (same == a->count || same == b->count) return order_integers((int64_t)a->count, (int64_t)b->count);
        left = a->values[same];
        right = b->values[same];
    }
    if (!jinja_require(run, left) || !jinja_require(run, right)) return UNORDERED;
    if (jinja_is_number(left) && jinja_is_number(right)) return order_numbers(left, right);
    if (left.type == JINJA_STRING && right.type == JINJA_STRING) return order_strings(run, left.string, right.string);
    jinja_fail_operands(run, op, left, right);
    return UNORDERED;
}

static bool contains(jinja_run *run, jinja_value container, jinja_value item) {
    if (container.type == JINJA_DICT) return jinja_find_key(run, container.items, item) != NULL;
    if (container.type == JINJA_STRING) {
        if (jinja_require(run, item) && item.type != JINJA_STRING) jinja_fail_operands(run, JINJA_IN, item, container);
        if (run->status != WGF_OK) return false;
        return jinja_measure(run, item.string) <= jinja_measure(run, container.string) &&
               strstr(container.string, item.string) != NULL;
    }
    jinja_items items = jinja_iterate(run, container);
    for (size_t i = 0; i < items.count && run->status == WGF_OK; i++) {
        if (equal(run, item, items.values[i])) return true;
    }
    return false;
}

bool jinja_compare(jinja_run *run, jinja_operator op, jinja_value left, jinja_value right) {
    if (op == JINJA_EQUAL || op == JINJA_NOT_EQUAL) return equal(run, left, right) == (op == JINJA_EQUAL);
    if (op == JINJA_IN || op == JINJA_NOT_IN) return contains(run, right, left) == (op == JINJA_IN);
    switch (order_values(run, op, left, right)) {
    case BELOW: return op == JINJA_LESS || op == JINJA_LESS_EQUAL;
    case SAME: return op == JINJA_LESS_EQUAL || op == JINJA_GREATER_EQUAL;
    case ABOVE: return op == JINJA_GREATER || op == JINJA_GREATER_EQUAL;
    default: return false;
    }
}
