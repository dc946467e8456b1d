#include "planner/bind.h"

// Operands that share a binding.
typedef struct group {
    uint32_t members; // bits, by operand
    wgf_binding binding;
} group;

typedef struct binder {
    const wgf_launch *launch;
    const wgf_place *places;
    const wgf_caps *caps;
    wgf_access access[WGF_MAX_OPERANDS];
    uint32_t bound; // bits of the operands that are neither absent nor empty
    group groups[WGF_MAX_OPERANDS];
    uint32_t count;
} binder;

enum { NO_OPERAND = WGF_MAX_OPERANDS, VECTOR_BYTES = 16 };

static bool has(uint32_t members, uint32_t operand) {
    return (members >> operand) & 1;
}

static uint64_t end_of(const wgf_binding *binding) {
    return binding->start.offset + binding->bytes;
}

// Whether every row is contiguous, holds whole units of `elements`, and starts on a multiple of `bytes`.
static bool is_aligned(const wgf_tensor *tensor, uint64_t start, uint64_t elements, uint64_t bytes) {
    uint32_t last = tensor->rank - 1;
    if (tensor->strides[last] != 1 || tensor->shape[last] % elements != 0 || start % bytes != 0) return false;
    for (uint32_t axis = 0; axis < last; axis++) {
        if (tensor->shape[axis] > 1 && tensor->strides[axis] * wgf_dtype_bytes(tensor->dtype) % bytes != 0)
            return false;
    }
    return true;
}

static wgf_access widest_access(const wgf_operand *operand, uint64_t start) {
    const wgf_tensor *tensor = &operand->tensor;
    if (wgf_tensor_elements(tensor) == 0) return WGF_ACCESS_EMPTY;
    if (operand->by_elements) return WGF_ACCESS_ELEMENTS;
    uint32_t bytes = wgf_dtype_bytes(tensor->dtype);
    if (is_aligned(tensor, start, bytes == 1 ? VECTOR_BYTES : WGF_RUN, VECTOR_BYTES)) return WGF_ACCESS_RUNS;
    if (bytes < 4 && is_aligned(tensor, start, 4 / bytes, 4)) return WGF_ACCESS_WORDS;
    return WGF_ACCESS_ELEMENTS;
}

// Writers decide, since they must not touch their neighbours' bytes; a reader can use any word.
static wgf_word choose_word(const binder *b, const group *g) {
    bool has_runs = false;
    bool writes_words = false;
    bool writes_parts = false;
    bool all_f16 = true;
    bool all_by_eights = true;
    for (uint32_t i = 0; i < b->launch->operand_count; i++) {
        if (!has(g->members, i)) continue;
        const wgf_operand *operand = &b->launch->operands[i];
        bool narrow = wgf_dtype_bytes(operand->tensor.dtype) < 4;
        has_runs |= b->access[i] == WGF_ACCESS_RUNS;
        writes_words |= operand->written && b->access[i] != WGF_ACCESS_RUNS;
        writes_parts |= operand->written && b->access[i] == WGF_ACCESS_ELEMENTS && narrow;
        all_f16 &= operand->tensor.dtype == WGF_F16;
        all_by_eights &= operand->by_eights && b->access[i] == WGF_ACCESS_RUNS;
    }
    if (all_by_eights) return WGF_WORD_VEC2U;
    if (writes_parts) {
        return all_f16 && (b->caps->features & WGF_FEATURE_F16) && !b->launch->bit_exact ? WGF_WORD_F16
                                                                                         : WGF_WORD_ATOMIC;
    }
    uint64_t bytes = wgf_round_up(g->binding.bytes, VECTOR_BYTES);
    bool has_room = g->binding.start.offset + bytes <= g->binding.start.buffer_bytes;
    return has_runs && !writes_words && has_room && bytes <= wgf_binding_limit(b->caps) ? WGF_WORD_VEC4U : WGF_WORD_U32;
}

static group group_of_one(const binder *b, uint32_t operand) {
    const wgf_place *place = &b->places[operand];
    group g = {.members = 1U << operand, .binding.start = *place};
    g.binding.start.offset = wgf_round_down(place->offset, wgf_max(b->caps->storage_alignment, VECTOR_BYTES));
    uint64_t end = place->offset + wgf_tensor_span_bytes(&b->launch->operands[operand].tensor);
    g.binding.bytes = wgf_round_up(end, 4) - g.binding.start.offset;
    for (uint32_t i = 0; i < b->launch->operand_count; i++)
        g.binding.writable |=
            has(b->bound, i) && b->launch->operands[i].written && wgf_same_buffer(&b->places[i], place);
    g.binding.word = choose_word(b, &g);
    return g;
}

static group joined(const binder *b, const group *x, const group *y) {
    group g = x->binding.start.offset <= y->binding.start.offset ? *x : *y;
    g.members = x->members | y->members;
    g.binding.bytes = wgf_max(end_of(&x->binding), end_of(&y->binding)) - g.binding.start.offset;
    g.binding.word = choose_word(b, &g);
    return g;
}

// Tests for two groups of one buffer.
typedef bool (*join_test)(const binder *b, const group *x, const group *y);

static bool must_join(const binder *b, const group *x, const group *y) {
    (void)b;
    return x->binding.writable && x->binding.start.offset < end_of(&y->binding) &&
           y->binding.start.offset < end_of(&x->binding);
}

// Joining is worth it if it slows neither group, or if these are copies, which were made in order to be joined.
static bool may_join(const binder *b, const group *x, const group *y) {
    group g = joined(b, x, y);
    bool as_fast = g.binding.word <= x->binding.word && g.binding.word <= y->binding.word;
    return g.binding.bytes <= wgf_binding_limit(b->caps) && (as_fast || g.binding.start.owner == WGF_COPIES_BUFFER);
}

static bool join_a_pair(binder *b, join_test test) {
    for (group *x = b->groups; x < b->groups + b->count; x++) {
        for (group *y = x + 1; y < b->groups + b->count; y++) {
            if (!wgf_same_buffer(&x->binding.start, &y->binding.start) || !test(b, x, y)) continue;
            *x = joined(b, x, y);
            *y = b->groups[--b->count];
            return true;
        }
    }
    return false;
}

// Of `members`, the smallest input that has not been copied yet.
static uint32_t cheapest_to_copy(const binder *b, uint32_t members) {
    uint32_t best = NO_OPERAND;
    uint64_t best_span = UINT64_MAX;
    for (uint32_t i = 0; i < b->launch->operand_count; i++) {
        const wgf_operand *operand = &b->launch->operands[i];
        if (!has(members, i) || operand->written || b->places[i].owner == WGF_COPIES_BUFFER) continue;
        uint64_t span = wgf_tensor_span_bytes(&operand->tensor);
        if (span >= best_span) continue;
        best = i;
        best_span = span;
    }
    return best;
}

static void publish(const binder *b, wgf_bindings *bindings) {
    *bindings = (wgf_bindings){.count = b->count};
    for (uint32_t index = 0; index < b->count; index++) {
        wgf_binding *binding = &bindings->items[index];
        *binding = b->groups[index].binding;
        if (binding->word == WGF_WORD_VEC4U) binding->bytes = wgf_round_up(binding->bytes, VECTOR_BYTES);
        for (uint32_t i = 0; i < b->launch->operand_count; i++) {
            if (!has(b->groups[index].members, i)) continue;
            uint32_t element_bytes = wgf_dtype_bytes(b->launch->operands[i].tensor.dtype);
            wgf_access access = b->access[i];
            if (access == WGF_ACCESS_RUNS && binding->word != WGF_WORD_VEC4U) access = WGF_ACCESS_WORDS;
            if (element_bytes == 4 && access == WGF_ACCESS_WORDS) access = WGF_ACCESS_ELEMENTS;
            if (binding->word == WGF_WORD_F16) access = WGF_ACCESS_ELEMENTS;
            uint64_t offset = (b->places[i].offset - binding->start.offset) / element_bytes;
            bindings->operands[i] = (struct wgf_bound){access, index, (uint32_t)offset};
        }
    }
}

wgf_bind_result wgf_bind(const wgf_launch *launch, const wgf_place *places, const wgf_caps *caps,
                         wgf_bindings *bindings, uint32_t *culprit) {
    binder b = {.launch = launch, .places = places, .caps = caps};
    for (uint32_t i = 0; i < launch->operand_count; i++) {
        b.access[i] = widest_access(&launch->operands[i], places[i].offset);
        if (b.access[i] != WGF_ACCESS_EMPTY) b.bound |= 1U << i;
    }
    for (uint32_t i = 0; i < launch->operand_count; i++) {
        if (!has(b.bound, i)) continue;
        group g = b.groups[b.count++] = group_of_one(&b, i);
        *culprit = i;
        if (g.binding.bytes > wgf_binding_limit(caps)) return WGF_BIND_TOO_LARGE;
        // WGSL takes what is read from a writable binding to differ between invocations, and then forbids barriers.
        if (launch->operands[i].steers && g.binding.writable) return WGF_BIND_AFTER_COPY;
    }

    while (join_a_pair(&b, must_join) || (b.count > caps->max_storage_buffers && join_a_pair(&b, may_join))) {
    }
    for (const group *g = b.groups; g < b.groups + b.count; g++) {
        if (g->binding.bytes <= wgf_binding_limit(caps)) continue;
        *culprit = cheapest_to_copy(&b, g->members);
        if (*culprit != NO_OPERAND) return WGF_BIND_AFTER_COPY;
        for (*culprit = 0; !has(g->members, *culprit);)
            ++*culprit;
        return WGF_BIND_TOO_LARGE;
    }
    if (b.count > caps->max_storage_buffers) {
        *culprit = cheapest_to_copy(&b, b.bound);
        return *culprit != NO_OPERAND ? WGF_BIND_AFTER_COPY : WGF_BIND_TOO_MANY;
    }
    publish(&b, bindings);
    return WGF_BOUND;
}
