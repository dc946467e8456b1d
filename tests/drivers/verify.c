// verify FILE [poke TENSOR BYTE | omit TENSOR ELEMENT | nudge TENSOR ULPS]
//
// Plays a kernel on the host: it stores the reference's results, commits the fault if one is named, and prints what
// the lab's verifier makes of that, a line for each case. The cases must state their operator.
#include "lab/verify.h"
#include "formats/json.h"
#include "lab/files/case_file.h"
#include "lab/inputs.h"
#include "lab/op.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct fault {
    const char *kind, *tensor;
    long long amount;
} fault;

static bool commits(const fault *f, const char *kind, const lab_call *call, uint32_t slot) {
    return strcmp(f->kind, kind) == 0 && strcmp(f->tensor, lab_call_name(call, slot)) == 0;
}

static void store_output(const lab_verifier *verifier, uint32_t slot, const fault *f) {
    const lab_call *call = verifier->layout->call;
    const wgf_tensor *dense = &verifier->inputs->slots[slot].dense;
    uint8_t *buffer = verifier->windows[verifier->layout->tensors[slot].buffer].bytes;
    uint64_t length = call->op->elementwise & (1U << slot) ? 1 : dense->shape[dense->rank - 1];
    for (uint64_t first = 0, index[WGF_MAX_RANK]; first < wgf_tensor_elements(dense); first += length) {
        lab_row row = lab_row_create(slot, length);
        if (!row.want) abort();
        lab_locate(verifier->layout, slot, dense, first, row.index);
        bool written = call->op->reference(verifier->inputs, &row);
        for (uint64_t i = 0; written && i < length; i++) {
            if (row.slack[i] == LAB_LEFT_ALONE) continue;
            if (commits(f, "omit", call, slot) && first + i == (uint64_t)f->amount) continue;
            double ulp = ldexp(row.want[i], dense->dtype == WGF_F16 ? -10 : -23);
            double value = row.want[i] + (commits(f, "nudge", call, slot) ? (double)f->amount * ulp : 0);
            uint8_t *byte = buffer + lab_locate(verifier->layout, slot, dense, first + i, index);
            lab_store_at(dense->dtype, value, byte, lab_place_in_byte(verifier->layout, slot, index));
        }
        free(row.want);
    }
}

static void play_kernel(const lab_verifier *verifier, const fault *f) {
    const lab_layout *layout = verifier->layout;
    for (size_t i = 0; i < verifier->window_count; i++)
        lab_paint(layout, verifier->inputs, verifier->windows[i].range, verifier->windows[i].bytes);
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        if (lab_call_writes(layout->call, slot)) store_output(verifier, slot, f);
        if (!layout->call->given[slot] || !commits(f, "poke", layout->call, slot)) continue;
        verifier->windows[layout->tensors[slot].buffer].bytes[layout->tensors[slot].first + (uint64_t)f->amount] ^= 1;
    }
}

static wgf_status judge(const lab_case *source, const fault *f, wgf_error *error) {
    lab_call call;
    lab_layout layout;
    lab_inputs inputs;
    lab_verifier verifier = {0};
    WGF_TRY(lab_call_init(&call, source, error));
    lab_layout_init(&layout, &call, true);
    wgf_status status = lab_inputs_init(&inputs, &call, error);
    if (status == WGF_OK) status = lab_verifier_init(&verifier, &layout, &inputs, true, error);
    if (status == WGF_OK) {
        play_kernel(&verifier, f);
        status = lab_verify(&verifier, error);
    }
    lab_verifier_free(&verifier);
    lab_inputs_free(&inputs);
    lab_call_free(&call);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 5) return 2;
    fault f = argc == 5 ? (fault){argv[2], argv[3], strtoll(argv[4], NULL, 10)} : (fault){"", "", 0};
    json_t *root = NULL;
    lab_cases cases = {0};
    wgf_error error = {0};
    bool read =
        wgf_json_load(argv[1], &root, &error) == WGF_OK && lab_cases_read(&cases, root, argv[1], &error) == WGF_OK;
    if (!read) fprintf(stderr, "%s\n", error.message);
    for (size_t i = 0; read && i < cases.count; i++)
        puts(judge(&cases.items[i], &f, &error) == WGF_OK ? "passed" : error.message);
    lab_cases_free(&cases);
    json_decref(root);
    return read ? 0 : 2;
}
