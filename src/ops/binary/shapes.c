// A binary operator's desc from its tensors, which broadcast as in NumPy.
#include "base/sizes.h"
#include "lab/elementwise.h"

#include <wgflash/ops/binary.h>

enum { A = WGF_BINARY_A, B = WGF_BINARY_B, OUT = WGF_BINARY_OUT };

static wgf_status broadcast(lab_call *call, wgf_error *error) {
    const lab_shape *a = &call->shapes[A], *b = &call->shapes[B];
    lab_shape *out = &call->shapes[OUT];
    out->rank = (uint32_t)wgf_max(a->rank, b->rank);
    for (uint32_t place = 1; place <= out->rank; place++) {
        uint32_t a_size = lab_from_end(a, place), b_size = lab_from_end(b, place);
        out->sizes[out->rank - place] = a_size == 1 ? b_size : a_size;
        if (a_size == b_size || a_size == 1 || b_size == 1) continue;
        return lab_invalid(call, error, "%s has shape %s, which does not broadcast with %s's, %s",
                           lab_call_name(call, B), lab_shape_text(b).text, lab_call_name(call, A),
                           lab_shape_text(a).text);
    }
    return WGF_OK;
}

// Sets the sizes and the broadcast strides. Past four axes, neighbours on which the same operand repeats become one.
static wgf_status fold(const lab_call *call, wgf_binary_desc *desc, wgf_error *error) {
    const lab_shape *out = &call->shapes[OUT];
    bool joins = out->rank > WGF_MAX_RANK, a_repeated = false, b_repeated = false;
    lab_shape folded = LAB_SHAPE(1, 1, 1, 1);
    uint32_t axis = WGF_MAX_RANK;
    for (uint32_t place = 1; place <= out->rank; place++) {
        uint32_t size = lab_from_end(out, place);
        if (joins && size == 1) continue;
        bool a_repeats = lab_from_end(&call->shapes[A], place) != size;
        bool b_repeats = lab_from_end(&call->shapes[B], place) != size;
        if (!joins || axis == WGF_MAX_RANK || a_repeats != a_repeated || b_repeats != b_repeated) {
            if (axis-- == 0) {
                return wgf_fail(error, WGF_UNSUPPORTED, "%s: broadcasting to %s takes more than 4 axes",
                                call->source->op, lab_shape_text(out).text);
            }
        }
        folded.sizes[axis] = wgf_min(folded.sizes[axis] * size, UINT32_MAX);
        if (a_repeats) desc->a_strides[axis] = WGF_BROADCAST;
        if (b_repeats) desc->b_strides[axis] = WGF_BROADCAST;
        a_repeated = a_repeats;
        b_repeated = b_repeats;
    }
    LAB_SET_SIZES(desc, &folded);
    return WGF_OK;
}

wgf_status lab_binary_infer(lab_call *call, wgf_error *error) {
    wgf_binary_desc *desc = (wgf_binary_desc *)call->desc;
    desc->with_scalar |= lab_has_attr(call, "scalar");
    WGF_TRY(broadcast(call, error));
    return fold(call, desc, error);
}

const lab_op lab_binary_op = {&wgf_binary_op, lab_binary_infer, lab_count_elementwise, lab_binary_reference, 0};
