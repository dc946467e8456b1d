#include "lab/shapes.h"

#include "base/sizes.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

uint64_t lab_shape_elements(const lab_shape *shape) {
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        count = wgf_mul_sat(count, shape->sizes[axis]);
    return count;
}

lab_text lab_shape_text(const lab_shape *shape) {
    lab_text result = {"["};
    size_t length = 1;
    for (uint32_t axis = 0; axis < shape->rank; axis++) {
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRIu64, axis ? ", " : "",
                                   shape->sizes[axis]);
    }
    result.text[length] = ']';
    return result;
}

void lab_unravel(uint64_t flat, const uint64_t *sizes, uint32_t rank, uint64_t *indices) {
    for (uint32_t axis = rank; axis-- > 0;) {
        indices[axis] = flat % sizes[axis];
        flat /= sizes[axis];
    }
}

wgf_status lab_wrong_shape(const lab_call *call, uint32_t slot, const char *form, wgf_error *error) {
    const char *name = lab_call_name(call, slot);
    if (!call->given[slot]) return lab_invalid(call, error, "the input %s is missing; it must be %s", name, form);
    return lab_invalid(call, error, "%s has shape %s, but must be %s", name,
                       lab_shape_text(&call->given[slot]->shape).text, form);
}

wgf_status lab_need(const lab_call *call, uint32_t slot, uint32_t least, uint32_t most, const char *form,
                    wgf_error *error) {
    uint32_t rank = call->shapes[slot].rank;
    return call->given[slot] && rank >= least && rank <= most ? WGF_OK : lab_wrong_shape(call, slot, form, error);
}

wgf_status lab_expect(const lab_call *call, uint32_t slot, lab_shape shape, wgf_error *error) {
    if (!call->given[slot]) return WGF_OK;
    const lab_shape *given = &call->given[slot]->shape;
    if (given->rank == shape.rank && memcmp(given->sizes, shape.sizes, shape.rank * sizeof(uint64_t)) == 0) {
        return WGF_OK;
    }
    return lab_wrong_shape(call, slot, lab_shape_text(&shape).text, error);
}

wgf_status lab_expect_or_broadcast(const lab_call *call, uint32_t slot, lab_shape shape, uint64_t *strides,
                                   wgf_error *error) {
    if (!call->given[slot]) return WGF_OK;
    bool fits = call->shapes[slot].rank <= shape.rank;
    for (uint32_t axis = 0; axis < shape.rank; axis++) {
        uint32_t size = lab_from_end(&call->shapes[slot], shape.rank - axis);
        if (size == shape.sizes[axis]) continue;
        strides[axis] = WGF_BROADCAST;
        fits = fits && size == 1;
    }
    if (fits) return WGF_OK;
    char form[sizeof(lab_text) + 32];
    snprintf(form, sizeof form, "%s, or 1 on any of those axes", lab_shape_text(&shape).text);
    return lab_wrong_shape(call, slot, form, error);
}

uint32_t lab_from_end(const lab_shape *shape, uint32_t place) {
    return place <= shape->rank ? (uint32_t)shape->sizes[shape->rank - place] : 1;
}

uint32_t lab_leading(const lab_shape *shape, uint32_t kept) {
    lab_shape leading = *shape;
    leading.rank = shape->rank > kept ? shape->rank - kept : 0;
    return (uint32_t)wgf_min(lab_shape_elements(&leading), UINT32_MAX);
}

wgf_status lab_split_heads(const lab_call *call, uint32_t slot, uint32_t heads, uint32_t *columns, wgf_error *error) {
    WGF_TRY(lab_need(call, slot, 1, LAB_MAX_RANK, "[..., columns]", error));
    *columns = lab_from_end(&call->shapes[slot], 1);
    if (heads == 0) return WGF_OK;
    if (*columns % heads != 0) return lab_wrong_shape(call, slot, "[..., heads * columns]", error);
    *columns /= heads;
    return WGF_OK;
}

wgf_status lab_count_sequences(const lab_call *call, uint32_t slot, uint32_t *count, wgf_error *error) {
    const lab_shape *starts = &call->shapes[slot];
    if (starts->rank != 1 || starts->sizes[0] < 2) {
        return lab_wrong_shape(call, slot, "[sequences + 1], with at least one sequence", error);
    }
    *count = (uint32_t)starts->sizes[0] - 1;
    return WGF_OK;
}

double lab_value(const lab_call *call, uint32_t slot, uint64_t index) {
    const lab_tensor *given = call->given[slot];
    return lab_round(given->dtype, lab_data_at(&given->data, given->dtype, index, lab_shape_elements(&given->shape)));
}

double lab_bytes(const lab_inputs *inputs, uint32_t slot) {
    const wgf_tensor *dense = &inputs->slots[slot].dense;
    return (double)wgf_elements_bytes(dense->dtype, wgf_tensor_elements(dense));
}
