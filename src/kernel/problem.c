#include "kernel/problem.h"

#include "base/sized.h"
#include "base/sizes.h"
#include "base/text.h"
#include "kernel/op.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// Far beyond any buffer, and small enough that sums of sizes cannot overflow.
#define MAX_TENSOR_BYTES (UINT64_C(1) << 48)

wgf_tensor *wgf_problem_declare(wgf_problem *problem, uint32_t slot, uint32_t dtype, const uint64_t *shape,
                                size_t rank) {
    const wgf_field *field = wgf_field_of_strides(problem->op->fields, problem->op->slots[slot].name);
    const uint64_t *given = field ? (const void *)((const char *)problem->desc + field->offset) : NULL;
    return wgf_problem_declare_strided(problem, slot, dtype, shape, given, rank);
}

wgf_tensor *wgf_problem_declare_strided(wgf_problem *problem, uint32_t slot, uint32_t dtype, const uint64_t *shape,
                                        const uint64_t *given, size_t rank) {
    wgf_tensor tensor = {.dtype = dtype, .slot = slot, .rank = (uint32_t)rank};
    uint64_t dense = 1;
    for (size_t axis = rank; axis-- > 0;) {
        uint64_t stride = given && given[axis] != 0 ? given[axis] : dense;
        bool broadcast = given && given[axis] == WGF_BROADCAST;
        tensor.shape[axis] = shape[axis];
        tensor.strides[axis] = broadcast ? 0 : stride;
        if (!broadcast) dense = wgf_max(dense, wgf_mul_sat(stride, shape[axis]));
    }
    problem->stored[slot] = problem->tensors[slot] = tensor;
    return &problem->tensors[slot];
}

void wgf_problem_axis(wgf_problem *problem, uint32_t axis, uint64_t total) {
    problem->axes[axis] = (wgf_axis){.total = total, .count = total, .block = 1};
}

void wgf_tensor_follow(wgf_tensor *tensor, const uint8_t axes[WGF_MAX_RANK]) {
    memcpy(tensor->follows, axes, sizeof tensor->follows);
}

wgf_status wgf_require(const wgf_problem *problem, const char *field, uint32_t value, uint32_t wanted,
                       const char *reason, wgf_error *error) {
    if (value == wanted) return WGF_OK;
    return wgf_invalid(problem, error, "%s is %" PRIu32 ", but must be %" PRIu32 " %s", field, value, wanted, reason);
}

static wgf_status refuse_tensor(const wgf_problem *problem, uint32_t slot, const char *fault, wgf_error *error) {
    const wgf_tensor *tensor = &problem->stored[slot];
    wgf_text shape = {0};
    wgf_text strides = {0};
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        wgf_text_printf(&shape, "%s%" PRIu64, axis ? ", " : "", tensor->shape[axis]);
        wgf_text_printf(&strides, "%s%" PRIu64, axis ? ", " : "", tensor->strides[axis]);
    }
    wgf_status status =
        wgf_invalid(problem, error, "%s, of shape [%s] and strides [%s], %s", problem->op->slots[slot].name,
                    wgf_text_string(&shape), wgf_text_string(&strides), fault);
    wgf_text_free(&shape);
    wgf_text_free(&strides);
    return status;
}

static wgf_status describe(wgf_problem *problem, const wgf_desc *desc, wgf_error *error) {
    const wgf_op *op = problem->op;
    WGF_TRY(wgf_read_sized(problem->desc, op->desc_size, desc, op->name, error));
    WGF_TRY(wgf_fields_check(op->fields, problem->desc, op->name, error));
    WGF_TRY(op->describe(problem, error));
    for (uint32_t slot = 0; op->slots[slot].name; slot++) {
        const wgf_tensor *tensor = &problem->stored[slot];
        if (wgf_tensor_span_bytes(tensor) > MAX_TENSOR_BYTES) {
            return refuse_tensor(problem, slot, "is larger than 2^48 bytes", error);
        }
        if (op->slots[slot].output && !wgf_tensor_is_nested(tensor)) {
            return refuse_tensor(problem, slot, "is an output that overlaps itself", error);
        }
    }
    return WGF_OK;
}

wgf_status wgf_problem_init(wgf_problem *problem, const wgf_op *op, const wgf_desc *desc, wgf_error *error) {
    *problem = (wgf_problem){.op = op, .desc = malloc(op->desc_size)};
    if (!problem->desc) return wgf_fail_memory(error);
    wgf_status status = describe(problem, desc, error);
    if (status != WGF_OK) wgf_problem_free(problem);
    return status;
}

void wgf_problem_free(wgf_problem *problem) {
    free(problem->desc);
    problem->desc = NULL;
}
