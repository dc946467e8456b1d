// A matrix product's desc from its tensors. Leading axes broadcast as in NumPy.
#include "lab/batches.h"
#include "lab/op.h"

#include <wgflash/ops/matmul.h>

enum { A = WGF_MATMUL_A, B = WGF_MATMUL_B, RESIDUAL = WGF_MATMUL_RESIDUAL };

static lab_shape with_matrix(lab_shape shape, uint32_t rows, uint32_t columns) {
    shape.sizes[shape.rank - 2] = rows;
    shape.sizes[shape.rank - 1] = columns;
    return shape;
}

wgf_status lab_matmul_infer(lab_call *call, wgf_error *error) {
    wgf_matmul_desc *desc = (wgf_matmul_desc *)call->desc;
    if (desc->b_format) desc->transpose_b = 1;
    WGF_TRY(lab_need(call, A, 2, LAB_MAX_RANK, desc->transpose_a ? "[..., k, m]" : "[..., m, k]", error));
    WGF_TRY(lab_need(call, B, 2, LAB_MAX_RANK, desc->transpose_b ? "[..., n, k]" : "[..., k, n]", error));
    const lab_shape *a = &call->shapes[A], *b = &call->shapes[B];
    desc->m = lab_from_end(a, desc->transpose_a ? 1 : 2);
    desc->k = lab_from_end(a, desc->transpose_a ? 2 : 1);
    desc->n = lab_from_end(b, desc->transpose_b ? 2 : 1);

    lab_shape out;
    WGF_TRY(lab_fold_batches(call, false, &out, error));
    out.rank += 2;
    out = call->shapes[WGF_MATMUL_OUT] = with_matrix(out, desc->m, desc->n);

    call->shapes[WGF_MATMUL_SUM] = out;
    WGF_TRY(lab_expect(call, WGF_MATMUL_SAVED_SUM, out, error));

    uint32_t b_rows = desc->transpose_b ? desc->n : desc->k, b_columns = desc->transpose_b ? desc->k : desc->n;
    if (desc->b_format) b_columns = lab_from_end(b, 1); // bytes, which the checked desc confirms
    WGF_TRY(lab_expect(call, B, with_matrix(*b, b_rows, b_columns), error));
    WGF_TRY(lab_expect(call, WGF_MATMUL_GAIN, LAB_SHAPE(desc->k), error));
    WGF_TRY(lab_expect(call, WGF_MATMUL_GATE, *a, error));
    desc->gate_strides[0] = desc->a_strides[0];
    if (desc->with_gain && !desc->b_format) desc->dtype = call->given[B]->dtype;
    if (desc->with_block_indices) desc->block_indices_length = lab_leading(&call->shapes[WGF_MATMUL_BLOCK_INDICES], 0);
    WGF_TRY(lab_expect(call, WGF_MATMUL_BIAS, LAB_SHAPE(desc->n), error));
    if (call->shapes[RESIDUAL].rank > 3) return lab_expect(call, RESIDUAL, out, error);
    if (desc->outer_batch != 1) desc->outer_strides[RESIDUAL] = WGF_BROADCAST;
    lab_shape inner = LAB_SHAPE(wgf_batch_size(desc->batch), desc->m, desc->n);
    return lab_expect_or_broadcast(call, RESIDUAL, inner, desc->residual_strides, error);
}

static lab_work count(const lab_inputs *inputs) {
    const wgf_matmul_desc *desc = inputs->desc;
    double rows = (double)lab_live_rows(inputs, WGF_MATMUL_LIVE_ROWS, desc->m);
    double by_row = lab_bytes(inputs, A) + lab_bytes(inputs, WGF_MATMUL_GATE) + lab_bytes(inputs, WGF_MATMUL_OUT) +
                    lab_bytes(inputs, RESIDUAL) + lab_bytes(inputs, WGF_MATMUL_SUM) +
                    lab_bytes(inputs, WGF_MATMUL_SAVED_SUM);
    double weights =
        lab_bytes(inputs, B) + lab_bytes(inputs, WGF_MATMUL_SCALES) + lab_bytes(inputs, WGF_MATMUL_ZERO_POINTS);
    return (lab_work){2 * rows * desc->outer_batch * desc->batch * desc->n * desc->k,
                      by_row * rows / fmax(desc->m, 1) + weights + lab_bytes(inputs, WGF_MATMUL_BIAS)};
}

const lab_op lab_matmul_op = {&wgf_matmul_op, lab_matmul_infer, count, lab_matmul_reference, 0};
