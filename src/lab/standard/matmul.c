// ai.onnx.MatMul, which is NumPy's: a vector counts as a matrix of one row or column, and leading axes broadcast.
#include "lab/attrs.h"
#include "lab/batches.h"
#include "lab/op.h"

#include <wgflash/ops/matmul.h>

enum { A = WGF_MATMUL_A, B = WGF_MATMUL_B };

static const lab_port ports[] = {{"A", A, false}, {"B", B, false}, {"Y", WGF_MATMUL_OUT, true}, {0}};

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

    lab_shape out;
    WGF_TRY(lab_fold_batches(call, true, &out, error));
    if (a->rank > 1) out.sizes[out.rank++] = m;
    if (b->rank > 1) out.sizes[out.rank++] = desc->n;
    call->shapes[WGF_MATMUL_OUT] = out;
    return WGF_OK;
}

const lab_standard lab_matmul_standards[] = {{"ai.onnx.MatMul", &lab_matmul_op, ports, infer}, {0}};
