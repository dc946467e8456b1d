// Rope's desc: its fields, its checks and its tensors.
#include "ops/rope/rope.h"

#include "ops/rope/rotation.h"

#include <inttypes.h>

#define DESC wgf_rope_desc

enum { BATCH = WGF_ROPE_AXIS_BATCH, TOKENS = WGF_ROPE_AXIS_TOKENS, HEADS = WGF_ROPE_AXIS_HEADS };

// The frequencies are constants in the shader.
enum { MOST_COMPUTED_CHANNELS = 1024 };

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(cos_dtype),
    WGF_BATCH_FIELD(batch),
    WGF_SIZE_FIELD(tokens),
    WGF_SIZE_FIELD(heads),
    WGF_SIZE_FIELD(head_dim),
    WGF_SIZE_FIELD(rotary_dim),
    WGF_ENUM_FIELD(pairing, wgf_pairing_names, 0, WGF_PAIRING_INTERLEAVED),
    WGF_FLAG_FIELD(heads_first),
    WGF_FLAG_FIELD(with_positions),
    WGF_FLAG_FIELD(with_factors),
    WGF_FLAG_FIELD(with_cos),
    WGF_SIZE_FIELD(table_rows),
    WGF_FLOAT_FIELD(freq_base),
    WGF_NONZERO_FLOAT_FIELD(freq_scale),
    WGF_NONZERO_FLOAT_FIELD(attn_factor),
    WGF_FLOAT_FIELD(ext_factor),
    WGF_FLOAT_FIELD(beta_fast),
    WGF_FLOAT_FIELD(beta_slow),
    WGF_SIZE_FIELD(original_context),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    WGF_STRIDES_FIELD(positions_strides),
    WGF_STRIDES_FIELD(factors_strides),
    WGF_STRIDES_FIELD(cos_strides),
    WGF_STRIDES_FIELD(sin_strides),
    WGF_FLAG_FIELD(backward),
    WGF_RANGE_FIELD(reserved, 0, 0),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_ROPE_X] = {"x", .in_place = 1 << WGF_ROPE_OUT},
    [WGF_ROPE_OUT] = {"out", .output = true},
    [WGF_ROPE_POSITIONS] = {"positions", .by_elements = true},
    [WGF_ROPE_FACTORS] = {"factors", .by_elements = true},
    [WGF_ROPE_COS] = {.name = "cos"},
    [WGF_ROPE_SIN] = {.name = "sin"},
    {0},
};

// Gives a field that was left at 0 its default, and requires that it exceed `floor`.
static wgf_status settle(const wgf_problem *problem, const char *name, float *field, float usual, float floor,
                         wgf_error *error) {
    if (*field == 0) *field = usual;
    return *field > floor ? WGF_OK : wgf_invalid(problem, error, "%s is %g, but must be above %g", name, *field, floor);
}

#define SETTLE(field, usual, floor) WGF_TRY(settle(problem, #field, &d->field, usual, floor, error))

static wgf_status check_frequencies(const wgf_problem *problem, DESC *d, wgf_error *error) {
    if (d->rotary_dim > MOST_COMPUTED_CHANNELS) {
        return wgf_invalid(problem, error, "rotary_dim is %" PRIu32 ", but without tables must be at most %d",
                           d->rotary_dim, MOST_COMPUTED_CHANNELS);
    }
    SETTLE(freq_base, 10000, 1);
    SETTLE(freq_scale, 1, 0);
    SETTLE(attn_factor, 1, 0);
    SETTLE(beta_fast, 32, 0);
    SETTLE(beta_slow, 1, 0);
    if (d->ext_factor < 0 || d->ext_factor > 1) {
        return wgf_invalid(problem, error, "ext_factor is %g, but must be from 0 to 1", d->ext_factor);
    }
    if (d->ext_factor != 0 && d->original_context == 0) {
        return wgf_invalid(problem, error, "original_context is 0, but ext_factor, %g, needs it", d->ext_factor);
    }
    return WGF_OK;
}

static wgf_status check_tables(const wgf_problem *problem, const DESC *d, wgf_error *error) {
    for (const wgf_field *field = fields; field->name; field++) {
        if (field->type != WGF_FIELD_FLOAT) continue;
        float value = *(const float *)((const char *)d + field->offset);
        if (value != 0) return wgf_invalid(problem, error, "%s is %g, but must be 0 with tables", field->name, value);
    }
    if (d->with_factors) return wgf_invalid(problem, error, "%s is 1, but must be 0 with tables", "with_factors");
    if (d->with_positions && d->table_rows == 0 && d->batch > 0 && d->tokens > 0) {
        return wgf_invalid(problem, error, "%s is 0, so there is nothing for the positions to name", "table_rows");
    }
    return WGF_OK;
}

static void declare_tensors(wgf_problem *problem, const DESC *d) {
    wgf_problem_axis(problem, BATCH, d->batch);
    wgf_problem_axis(problem, TOKENS, d->tokens);
    wgf_problem_axis(problem, HEADS, d->heads);
    for (uint32_t slot = WGF_ROPE_X; slot <= WGF_ROPE_OUT; slot++) {
        wgf_tensor *tensor = WGF_DECLARE(problem, slot, d->dtype, d->batch, d->heads_first ? d->heads : d->tokens,
                                         d->heads_first ? d->tokens : d->heads, d->head_dim);
        if (d->heads_first) *tensor = wgf_tensor_swap(*tensor, 1, 2);
        WGF_FOLLOW(tensor, BATCH, TOKENS, HEADS);
    }
    uint32_t pairs = d->rotary_dim / 2;
    if (d->with_positions)
        WGF_FOLLOW(WGF_DECLARE(problem, WGF_ROPE_POSITIONS, WGF_I32, d->batch, d->tokens), BATCH, TOKENS);
    if (d->with_factors) WGF_DECLARE(problem, WGF_ROPE_FACTORS, WGF_F32, pairs);
    for (uint32_t slot = WGF_ROPE_COS; d->with_cos && slot <= WGF_ROPE_SIN; slot++) {
        if (d->with_positions) {
            wgf_problem_axis(problem, WGF_ROPE_AXIS_TABLE_ROWS, d->table_rows);
            WGF_FOLLOW(WGF_DECLARE(problem, slot, d->cos_dtype, 1, d->table_rows, pairs), 0, WGF_ROPE_AXIS_TABLE_ROWS);
        } else {
            WGF_FOLLOW(WGF_DECLARE(problem, slot, d->cos_dtype, d->batch, d->tokens, pairs), BATCH, TOKENS);
        }
    }
}

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    d->batch = wgf_batch_size(d->batch);
    if (!d->cos_dtype) d->cos_dtype = d->dtype;
    WGF_TRY(wgf_settle_rotary_dim(problem, &d->rotary_dim, d->head_dim, error));
    WGF_TRY(d->with_cos ? check_tables(problem, d, error) : check_frequencies(problem, d, error));
    declare_tensors(problem, d);
    return WGF_OK;
}

static const wgf_variant *const variants[] = {&wgf_rope_plain, NULL};

const wgf_op wgf_rope_op = {"rope", WGF_OP_ROPE, sizeof(DESC), fields, slots, describe, variants};
