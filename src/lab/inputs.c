#include "lab/inputs.h"

#include "base/array.h"
#include "base/sizes.h"

#include <stdlib.h>

// A short cycle is written out many times over, so that uploads copy it in long runs.
enum { LEAST_PERIOD = 4096 };

// What a slot holds before a run; NULL if that is poison.
static const lab_data *data_before(const lab_call *call, uint32_t slot) {
    static const double values[] = {1, 2, 3, 4, 5, 6, 7};
    static const lab_data earlier_sums = {.kind = LAB_CYCLE, .values = values, .value_count = WGF_COUNT(values)};
    if (lab_call_adds_to(call, slot)) return &earlier_sums;
    return lab_call_reads(call, slot) ? &call->given[slot]->data : NULL;
}

static uint64_t choose_period(const lab_data *data, const wgf_tensor *dense) {
    uint64_t count = wgf_tensor_elements(dense), period = lab_data_period(data, count);
    if (period >= count) return period;
    uint64_t in_a_byte = wgf_ceil_div(8, wgf_dtype_bits(dense->dtype)); // a period must fill whole bytes
    return wgf_round_up(LEAST_PERIOD, period * in_a_byte);
}

static uint64_t count_values(const wgf_tensor *dense, uint64_t period) {
    return period < wgf_tensor_elements(dense) ? period + dense->shape[dense->rank - 1] : period;
}

uint64_t lab_inputs_bytes(const lab_call *call) {
    uint64_t bytes = 0;
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        const lab_data *data = data_before(call, slot);
        if (!data) continue;
        wgf_tensor dense = lab_call_dense(call, slot);
        uint64_t count = count_values(&dense, choose_period(data, &dense));
        bytes = wgf_add_sat(bytes, wgf_mul_sat(count, sizeof(double) + wgf_dtype_bytes(dense.dtype)));
    }
    return bytes;
}

static wgf_status make_values(lab_input *input, const lab_data *data, wgf_error *error) {
    uint32_t dtype = input->dense.dtype, width = wgf_dtype_bytes(dtype);
    uint64_t elements = wgf_tensor_elements(&input->dense), period = choose_period(data, &input->dense);
    uint64_t count = count_values(&input->dense, period);
    input->period = period;
    input->values = wgf_allocate(count, sizeof(double));
    input->bytes = wgf_allocate(period, width);
    if (!input->values || !input->bytes) return wgf_fail_memory(error);
    for (uint64_t i = 0; i < wgf_min(period, elements); i++) {
        lab_store_at(dtype, lab_data_at(data, dtype, i, elements), input->bytes, i);
        input->values[i] = lab_load_at(dtype, input->bytes, i);
    }
    for (uint64_t i = period; i < count; i++)
        input->values[i] = input->values[i - period];
    return WGF_OK;
}

wgf_status lab_inputs_init(lab_inputs *inputs, const lab_call *call, wgf_error *error) {
    *inputs = (lab_inputs){.desc = call->problem.desc};
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        inputs->slots[slot].dense = lab_call_dense(call, slot);
        const lab_data *data = data_before(call, slot);
        if (data) WGF_TRY(make_values(&inputs->slots[slot], data, error));
    }
    return WGF_OK;
}

void lab_inputs_free(lab_inputs *inputs) {
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        free(inputs->slots[slot].values);
        free(inputs->slots[slot].bytes);
    }
    *inputs = (lab_inputs){0};
}

const double *lab_find(const lab_inputs *inputs, uint32_t slot, const uint64_t index[WGF_MAX_RANK]) {
    const lab_input *input = &inputs->slots[slot];
    return input->values + wgf_tensor_index(&input->dense, index[0], index[1], index[2], index[3]) % input->period;
}

static uint64_t clamp(double value, uint64_t least, uint64_t most) {
    return (uint64_t)fmin(fmax(value, (double)least), (double)most);
}

lab_span lab_sequence(const lab_inputs *inputs, uint32_t slot, uint64_t sequence, uint64_t capacity) {
    uint64_t first = clamp(LAB_AT(inputs, slot, sequence), 0, capacity);
    return (lab_span){first, clamp(LAB_AT(inputs, slot, sequence + 1), first, capacity) - first};
}

uint64_t lab_live_rows(const lab_inputs *inputs, uint32_t slot, uint64_t rows) {
    return inputs->slots[slot].dense.dtype ? clamp(LAB_AT(inputs, slot, 0), 0, rows) : rows;
}
