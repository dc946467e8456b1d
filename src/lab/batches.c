#include "lab/batches.h"

#include "base/sizes.h"

#include <wgflash/ops/matmul.h>

enum { A = WGF_MATMUL_A, B = WGF_MATMUL_B };

// Neighbouring axes that the same operands have, as one.
typedef struct batch_axis {
    uint32_t size;
    bool in_a, in_b;
} batch_axis;

static uint32_t product(uint32_t x, uint32_t y) {
    return (uint32_t)wgf_min((uint64_t)x * y, UINT32_MAX); // which every desc refuses
}

static void share_operands(wgf_matmul_desc *desc, batch_axis inner, batch_axis outer) {
    uint64_t *strides = desc->outer_strides;
    desc->batch = wgf_batch_field(inner.size);
    desc->outer_batch = wgf_batch_field(outer.size);
    if (!inner.in_a) desc->a_strides[0] = WGF_BROADCAST;
    if (!inner.in_b) desc->b_strides[0] = desc->scales_strides[0] = desc->zero_points_strides[0] = WGF_BROADCAST;
    if (!outer.in_a) strides[A] = WGF_BROADCAST;
    if (!outer.in_b) strides[B] = strides[WGF_MATMUL_SCALES] = strides[WGF_MATMUL_ZERO_POINTS] = WGF_BROADCAST;
}

wgf_status lab_fold_batches(const lab_call *call, bool joins_rows, lab_shape *leading, wgf_error *error) {
    const lab_shape *a = &call->shapes[A], *b = &call->shapes[B];
    wgf_matmul_desc *desc = (wgf_matmul_desc *)call->desc;
    batch_axis axes[LAB_MAX_RANK] = {{1, true, true}, {1, true, true}}; // from the inside out
    uint32_t count = 0;
    *leading = (lab_shape){.rank = (uint32_t)wgf_max(wgf_max(a->rank, b->rank), 2) - 2};
    for (uint32_t place = 3; place < leading->rank + 3; place++) {
        uint32_t of_a = lab_from_end(a, place), of_b = lab_from_end(b, place), size = of_a == 1 ? of_b : of_a;
        if (of_b != 1 && of_b != size) {
            return lab_invalid(call, error, "the leading axes of %s and %s do not broadcast", lab_shape_text(a).text,
                               lab_shape_text(b).text);
        }
        leading->sizes[leading->rank + 2 - place] = size;
        if (size == 1) continue;
        batch_axis axis = {size, of_a == size, of_b == size};
        if (joins_rows && count == 0 && !axis.in_b) {
            desc->m = product(desc->m, size);
        } else if (count > 0 && axes[count - 1].in_a == axis.in_a && axes[count - 1].in_b == axis.in_b) {
            axes[count - 1].size = product(axes[count - 1].size, size);
        } else {
            axes[count++] = axis;
        }
    }
    if (count > 2) {
        return wgf_fail(error, WGF_UNSUPPORTED, "%s: broadcasting %s with %s needs %u batch axes, and matmul has two",
                        call->source->op, lab_shape_text(a).text, lab_shape_text(b).text, count);
    }
    share_operands(desc, axes[0], axes[1]);
    return WGF_OK;
}
