// ai.onnx.MatMul, which is NumPy's: a vector counts as a matrix of one row or column, and leading axes broadcast.
#include "base/sizes.h"
#include "lab/attrs.h"
#include "lab/op.h"

#include <wgflash/ops/matmul.h>

enum { A = WGF_MATMUL_A, B = WGF_MATMUL_B };

static const lab_port ports[] = {{"A", A, false}, {"B", B, false}, {"Y", WGF_MATMUL_OUT, true}, {0}};

// Our matmul has one batch axis, which either operand may lack. So from the inside out, the axes that only A has join
// its rows, and all the others must be of one kind: both operands have them, or only one does.
static wgf_status fold_batch(const lab_call *call, wgf_matmul_desc *desc, lab_shape *out, wgf_error *error) {
    const lab_shape *a = &call->shapes[A], *b = &call->shapes[B];
    uint64_t rows = desc->m, batch = 1, a_batch = 1, b_batch = 1;
    for (uint32_t place = 3; place < out->rank + 3; place++) {
        uint32_t in_a = lab_from_end(a, place), in_b = lab_from_end(b, place), size = in_a == 1 ? in_b : in_a;
        if (in_b != 1 && in_b != size) {
            return lab_invalid(call, error, "the leading axes of %s and %s do not broadcast", lab_shape_text(a).text,
                               lab_shape_text(b).text);
        }
        out->sizes[out->rank + 2 - place] = size;
        if (batch == 1 && in_b == 1) {
            rows = wgf_mul_sat(rows, size);
            continue;
        }
        batch = wgf_mul_sat(batch, size);
        a_batch = wgf_mul_sat(a_batch, in_a);
        b_batch = wgf_mul_sat(b_batch, in_b);
    }
    if (b_batch != batch || (a_batch != batch && a_batch != 1)) {
        return wgf_fail(error, WGF_UNSUPPORTED, "%s: broadcasting %s with %s needs two batch axes, and matmul has one",
                        call->source->op, lab_shape_text(a).text, lab_shape_text(b).text);
    }
    if (a_batch != batch) desc->a_strides[0] = WGF_BROADCAST;
    desc->m = (uint32_t)wgf_min(rows, UINT32_MAX);
    desc->batch = wgf_batch_field((uint32_t)wgf_min(batch, UINT32_MAX));
    return WGF_OK;
}

static wgf_status infer(lab_call *call, wgf_error *error) {
    static const wgf_field no_fields[] = {{0}};
    WGF_TRY(lab_read_attrs(call->source, no_fields, NULL, error));
    WGF_TRY(lab_need(call, A, 1, LAB_MAX_RANK, "[k] or [..., m, k]", error));
    WGF_TRY(lab_need(call, B, 1, LAB_MAX_RANK, "[k] or [..., k, n]", error));
    if (!wgf_dtype_is_float(call->given[A]->dtype)) {
        return wgf_fail(error, WGF_UNSUPPORTED, "%s: wgflash does not multiply matrices of %s", call->source->op,
                        wgf_dtype_names[call->given[A]->dtype]);
    }
    const lab_shape *a = &call->shapes[A], *b = &call->shapes[B];
    wgf_matmul_desc *desc = (wgf_matmul_desc *)call->desc;
    uint32_t m = desc->m = lab_from_end(a, 2);
    desc->k = lab_from_end(a, 1);
    desc->n = b->rank > 1 ? lab_from_end(b, 1) : 1;
    uint32_t b_rows = lab_from_end(b, b->rank > 1 ? 2 : 1);
    if (b_rows != desc->k) return lab_invalid(call, error, "A has %u columns, but B has %u rows", desc->k, b_rows);

    lab_shape out = {.rank = (uint32_t)wgf_max(wgf_max(a->rank, b->rank), 2) - 2};
    WGF_TRY(fold_batch(call, desc, &out, error));
    if (a->rank > 1) out.sizes[out.rank++] = m;
    if (b->rank > 1) out.sizes[out.rank++] = desc->n;
    call->shapes[WGF_MATMUL_OUT] = out;
    return WGF_OK;
}

const lab_standard lab_matmul_standards[] = {{"ai.onnx.MatMul", &lab_matmul_op, ports, infer}, {0}};
