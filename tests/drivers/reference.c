// reference FILE
//
// Prints what the float64 reference makes of each case, as a line of JSON: each output's values, by its name. Neither
// inputs nor outputs are rounded to their types, so that the results can be differenced. No GPU is used.
#include "formats/json.h"
#include "lab/files/case_file.h"
#include "lab/inputs.h"
#include "lab/op.h"

#include <stdio.h>
#include <string.h>

static void undo_rounding(const lab_call *call, lab_inputs *inputs) {
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        lab_input *input = &inputs->slots[slot];
        if (!lab_call_reads(call, slot) || !wgf_dtype_is_float(input->dense.dtype)) continue;
        uint64_t count = wgf_tensor_elements(&input->dense);
        if (input->period < count) continue;
        for (uint64_t i = 0; i < count; i++)
            input->values[i] = lab_data_at(&call->given[slot]->data, input->dense.dtype, i, count);
    }
}

// As strings, since JSON has no infinity. What the operator leaves alone is 0.
static void print_output(const lab_call *call, const lab_inputs *inputs, uint32_t slot) {
    const wgf_tensor *dense = &inputs->slots[slot].dense;
    uint64_t length = call->op->elementwise & (1U << slot) ? 1 : dense->shape[dense->rank - 1];
    lab_row row = lab_row_create(slot, length);
    if (!row.want) abort();
    for (uint64_t first = 0; first < wgf_tensor_elements(dense); first += length) {
        memset(row.want, 0, length * sizeof(double));
        memset(row.slack, 0, length * sizeof(double));
        lab_unravel(first, dense->shape, dense->rank, row.index);
        call->op->reference(inputs, &row);
        for (uint64_t i = 0; i < length; i++)
            printf("%s\"%.17g\"", first + i ? ", " : "", row.want[i]);
    }
    free(row.want);
}

static wgf_status print_case(const lab_case *source, wgf_error *error) {
    lab_call call;
    lab_inputs inputs;
    WGF_TRY(lab_call_init(&call, source, error));
    wgf_status status = lab_inputs_init(&inputs, &call, error);
    if (status == WGF_OK) {
        undo_rounding(&call, &inputs);
        putchar('{');
        for (uint32_t slot = 0, printed = 0; slot < WGF_MAX_SLOTS; slot++) {
            if (!lab_call_writes(&call, slot)) continue;
            printf("%s\"%s\": [", printed++ ? ", " : "", lab_call_name(&call, slot));
            print_output(&call, &inputs, slot);
            putchar(']');
        }
        puts("}");
    }
    lab_inputs_free(&inputs);
    lab_call_free(&call);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    json_t *root = NULL;
    lab_cases cases = {0};
    wgf_error error = {0};
    wgf_status status = wgf_json_load(argv[1], &root, &error);
    if (status == WGF_OK) status = lab_cases_read(&cases, root, argv[1], &error);
    for (size_t i = 0; status == WGF_OK && i < cases.count; i++)
        status = print_case(&cases.items[i], &error);
    if (status != WGF_OK) fprintf(stderr, "%s\n", error.message);
    lab_cases_free(&cases);
    json_decref(root);
    return status == WGF_OK ? 0 : 2;
}
