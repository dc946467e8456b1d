// One head of one token, merged: a row of OUT, or an element of LSE.
#include "lab/op.h"

#include <wgflash/ops/merge_attention.h>

bool lab_merge_attention_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_merge_attention_desc *desc = inputs->desc;
    bool is_lse = row->slot == WGF_MERGE_ATTENTION_LSE, heads_first = is_lse || desc->heads_first;
    double lses[2], top = -INFINITY, total = 0;
    for (uint32_t part = 0; part < 2; part++) {
        double given = LAB_AT(inputs, WGF_MERGE_ATTENTION_A_LSE + part, row->index[0], row->index[2 - heads_first],
                              row->index[1 + heads_first]);
        lses[part] = isinf(given) ? -INFINITY : given;
        top = fmax(top, lses[part]);
    }
    for (uint32_t part = 0; part < 2; part++)
        total += isinf(lses[part]) ? 0 : exp(lses[part] - top);
    if (is_lse) {
        row->want[0] = top + log(total);
        // WGSL's logarithm may be 2^-21 off.
        if (total > 1) row->slack[0] = 0x1p-21 + (4 + fabs(row->want[0])) * LAB_F32_ERROR;
        return true;
    }
    for (uint32_t part = 0; part < 2; part++) {
        if (isinf(lses[part])) continue;
        const double *values = lab_find(inputs, WGF_MERGE_ATTENTION_A + part, row->index);
        double weight = exp(lses[part] - top) / total;
        // WGSL's exponential may be 3 + 2|x| units off, and a subnormal weight may be flushed.
        double error = weight * (12 + 3 * (top - lses[part])) * LAB_F32_ERROR + fmin(weight, 0x1p-126);
        for (uint64_t i = 0; i < row->length; i++) {
            row->want[i] += weight * values[i];
            row->slack[i] += error * fabs(values[i]);
        }
    }
    return true;
}
