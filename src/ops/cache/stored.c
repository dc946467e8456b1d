#include "base/sizes.h"
#include "kernel/blocks.h"
#include "ops/cache/cache.h"

#include <inttypes.h>
#include <string.h>

enum { OUTER, TOKENS, HEADS, CHANNELS };

const char *const wgf_scales_names[] = {"none", "per_tensor", "per_head", "per_block", "mx", "mx_tokens", NULL};

static void set_shape(uint64_t shape[WGF_MAX_RANK], uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
    memcpy(shape, (const uint64_t[]){a, b, c, d}, WGF_MAX_RANK * sizeof *shape);
}

void wgf_stored_shape(const wgf_stored *stored, uint64_t shape[WGF_MAX_RANK]) {
    const wgf_stored *s = stored;
    uint64_t row = s->format ? s->channels / WGF_GROUP * wgf_ggml_block(s->format).bytes : s->channels;
    uint64_t x = wgf_vector_elements(s->dtype);
    if (s->layout == WGF_CACHE_TOKENS_FIRST) {
        set_shape(shape, s->outer, s->tokens, s->heads, row);
    } else if (s->layout == WGF_CACHE_HEADS_FIRST) {
        set_shape(shape, s->outer, s->heads, s->tokens, row);
    } else if (s->is_value) {
        set_shape(shape, s->outer, s->heads, s->tokens / x, row * x);
    } else {
        set_shape(shape, s->outer, s->heads, row / x, s->tokens * x);
    }
}

uint32_t wgf_stored_scales_shape(const wgf_stored *stored, uint64_t shape[WGF_MAX_RANK]) {
    const wgf_stored *s = stored;
    switch (s->scaling) {
    case WGF_SCALES_PER_TENSOR: set_shape(shape, 1, 0, 0, 0); return 1;
    case WGF_SCALES_PER_HEAD: set_shape(shape, s->sequences, s->heads, 0, 0); return 2;
    case WGF_SCALES_PER_BLOCK:
        set_shape(shape, s->outer, s->scale_tokens ? wgf_ceil_div(s->tokens, s->scale_tokens) : 1, s->heads, 0);
        return 3;
    case WGF_SCALES_MX:
        set_shape(shape, s->outer, s->tokens, s->heads, wgf_ceil_div(s->channels, WGF_MX_BLOCK));
        return 4;
    case WGF_SCALES_MX_TOKENS:
        set_shape(shape, s->outer, wgf_ceil_div(s->tokens, WGF_MX_BLOCK), s->heads, s->channels);
        return 4;
    default: return 0;
    }
}

static wgf_status check_format(const wgf_problem *problem, const wgf_stored *s, wgf_error *error) {
    const char *name = problem->op->slots[s->slot].name, *format = wgf_block_format_names[s->format];
    if (s->format != WGF_BLOCKS_Q4_0 && s->format != WGF_BLOCKS_Q8_0) {
        return wgf_invalid(problem, error, "%s has the format %s, but a cache may only be q8_0 or q4_0", name, format);
    }
    if (s->dtype != WGF_U8 || s->scaling || s->layout == WGF_CACHE_VECTORIZED) {
        return wgf_invalid(problem, error, "%s has the format %s, so it must be u8, with no scales, and not vectorized",
                           name, format);
    }
    uint64_t bytes = 0;
    return wgf_ggml_row_bytes(problem, s->format, s->is_value ? "value_dim" : "head_dim", s->channels, &bytes, error);
}

static wgf_status check_type(const wgf_problem *problem, const wgf_stored *s, wgf_error *error) {
    const char *name = problem->op->slots[s->slot].name, *type = wgf_dtype_names[s->dtype];
    if (!wgf_dtype_is_float(s->dtype) && !wgf_dtype_is_float8(s->dtype) && s->dtype != WGF_E2M1) {
        return wgf_invalid(problem, error, "%s is %s, but must be f32, f16, bf16, a float8 or e2m1, or have a format",
                           name, type);
    }
    uint32_t x = wgf_vector_elements(s->dtype), cut = s->is_value ? s->tokens : s->channels;
    if (s->layout != WGF_CACHE_VECTORIZED || cut % x == 0) return WGF_OK;
    return wgf_invalid(problem, error,
                       "%s is %" PRIu32 ", but for a vectorized %s of %s it must be a multiple of %" PRIu32,
                       s->is_value ? "page_size" : "head_dim", cut, name, type, x);
}

// Whether a kernel's tensor is column-major: the next token is its neighbour, and not the next channel.
static bool runs_along_tokens(const wgf_tensor *tensor) {
    return tensor->strides[TOKENS] == 1 && tensor->strides[CHANNELS] != 1;
}

static uint32_t packed_axis(const wgf_tensor *tensor) {
    return runs_along_tokens(tensor) ? TOKENS : CHANNELS;
}

// Shaders address bytes, so the two halves of a byte must be neighbours along one axis.
static wgf_status check_packed(const wgf_problem *problem, const wgf_stored *s, wgf_error *error) {
    const wgf_tensor *tensor = &problem->tensors[s->slot];
    bool whole = s->is_value || !runs_along_tokens(tensor);
    for (uint32_t axis = 0; axis < WGF_MAX_RANK; axis++) {
        uint64_t stride = tensor->strides[axis];
        whole = whole && (axis == packed_axis(tensor) ? stride == 1 : stride % 2 == 0 || tensor->shape[axis] <= 1);
    }
    if (whole && !(runs_along_tokens(tensor) && s->layout == WGF_CACHE_VECTORIZED)) return WGF_OK;
    return wgf_invalid(problem, error,
                       "%s is e2m1, so its stride must be 1 along the channels, or v's tokens, and its others even",
                       problem->op->slots[s->slot].name);
}

wgf_status wgf_declare_stored(wgf_problem *problem, const wgf_stored *stored, wgf_stored_axes axes, wgf_error *error) {
    WGF_TRY(stored->format ? check_format(problem, stored, error) : check_type(problem, stored, error));
    uint64_t shape[WGF_MAX_RANK];
    wgf_stored_shape(stored, shape);
    wgf_tensor *tensor = wgf_problem_declare(problem, stored->slot, stored->dtype, shape, WGF_MAX_RANK);
    if (stored->layout != WGF_CACHE_TOKENS_FIRST) *tensor = wgf_tensor_swap(*tensor, TOKENS, HEADS);
    WGF_FOLLOW(tensor, axes.outer, axes.tokens, axes.heads);
    if (stored->format) return wgf_need_contiguous_rows(problem, stored->slot, error);
    return stored->dtype == WGF_E2M1 ? check_packed(problem, stored, error) : WGF_OK;
}

void wgf_declare_scales(wgf_problem *problem, const wgf_stored *stored, wgf_stored_axes axes) {
    uint64_t shape[WGF_MAX_RANK];
    uint32_t rank = wgf_stored_scales_shape(stored, shape);
    if (rank == 0) return;
    uint32_t dtype = stored->scaling >= WGF_SCALES_MX ? WGF_E8M0 : WGF_F32;
    wgf_tensor *scales = wgf_problem_declare(problem, stored->scales_slot, dtype, shape, rank);
    if (stored->scaling == WGF_SCALES_PER_HEAD) WGF_FOLLOW(scales, axes.sequences, axes.heads);
    if (stored->scaling >= WGF_SCALES_PER_BLOCK) WGF_FOLLOW(scales, axes.outer, 0, axes.heads);
}

static void view_as_bytes(wgf_tensor *tensor) {
    if (tensor->dtype == WGF_E2M1) {
        uint32_t packed = packed_axis(tensor);
        tensor->offset /= 2;
        tensor->shape[packed] = wgf_ceil_div(tensor->shape[packed], 2);
        for (uint32_t axis = 0; axis < WGF_MAX_RANK; axis++)
            tensor->strides[axis] = axis == packed ? 1 : tensor->strides[axis] / 2;
    }
    if (tensor->dtype && !wgf_dtype_is_float(tensor->dtype)) tensor->dtype = WGF_U8;
}

void wgf_launch_stored(wgf_launch *launch, const wgf_stored *stored) {
    wgf_arena *arena = launch->arena;
    wgf_operand *operand = &launch->operands[stored->slot];
    bool is_vectorized = stored->layout == WGF_CACHE_VECTORIZED;
    bool by_tokens = is_vectorized ? stored->is_value : runs_along_tokens(&operand->tensor);
    const char *type = stored->format ? wgf_block_format_names[stored->format] : wgf_dtype_names[stored->dtype];

    jinja_value item = jinja_dict(arena);
    jinja_set(arena, item, "type", jinja_string(type));
    jinja_set(arena, item, "block_bytes", jinja_int(stored->format ? wgf_ggml_block(stored->format).bytes : 0));
    jinja_set(arena, item, "scaling", jinja_string(wgf_scales_names[stored->scaling]));
    jinja_set(arena, item, "vector", jinja_int(is_vectorized ? wgf_vector_elements(stored->dtype) : 0));
    jinja_set(arena, item, "by_tokens", jinja_bool(by_tokens));
    if (jinja_get(launch->values, "stored").type == JINJA_UNDEFINED)
        jinja_set(arena, launch->values, "stored", jinja_dict(arena));
    jinja_set(arena, jinja_get(launch->values, "stored"), operand->name, item);

    // Blocks lie anywhere, however well their rows are aligned.
    operand->by_elements |= stored->format != 0;
    view_as_bytes(&operand->tensor);
    view_as_bytes(&launch->operands[stored->scales_slot].tensor);
}
