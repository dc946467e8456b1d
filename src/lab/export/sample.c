#include "lab/export/sample.h"

#include "base/sizes.h"
#include "lab/export/plan.h"
#include "lab/inputs.h"
#include "lab/op.h"
#include "lab/verify.h"

#include <string.h>

enum { MOST_MIB = 64 };

// Some seconds of the reference's time.
static const double most_operations = 2e9;

typedef struct sampler {
    const lab_layout *layout;
    lab_inputs inputs;
    uint8_t *buffers[WGF_MAX_SLOTS]; // as they are before a run
    wgf_package *package;
    wgf_arena arena;
} sampler;

// Gives the file's name.
static json_t *add_file(sampler *s, const char *kind, const char *name, const void *bytes, size_t length) {
    json_t *file = json_sprintf("%s-%s.bin", kind, name);
    wgf_package_add(s->package, json_string_value(file), bytes, length);
    return file;
}

// Turns the reference's answer and slack into a value, and how far a right result may lie from it.
static void settle(uint32_t dtype, lab_tolerance stated, double slack, double *want, double *tolerance) {
    double rounded = lab_round(dtype, *want);
    if (wgf_dtype_is_integer(dtype) || !isfinite(rounded)) {
        *want = rounded;
    } else if (!wgf_dtype_is_float(dtype)) {
        *tolerance = fmax(lab_round(dtype, *want + slack) - rounded, rounded - lab_round(dtype, *want - slack));
        *want = rounded;
    } else {
        *tolerance = fmax(lab_allowed_error(dtype, *want, slack, stated), fabs(rounded - *want));
        if (!stated.stated && *tolerance > 0 && lab_may_flush(dtype, *want, slack))
            *tolerance = fmax(*tolerance, fabs(*want));
    }
}

static wgf_status add_output(sampler *s, uint32_t slot, json_t *outputs, wgf_error *error) {
    const lab_call *call = s->layout->call;
    const wgf_tensor *dense = &s->inputs.slots[slot].dense;
    uint64_t count = wgf_tensor_elements(dense), step = call->problem.stored[slot].strides[dense->rank - 1];
    uint64_t length = call->op->elementwise >> slot & 1 ? 1 : dense->shape[dense->rank - 1];
    lab_tolerance stated = call->given[slot] ? call->given[slot]->tolerance : (lab_tolerance){0};
    double *expected = wgf_arena_alloc(&s->arena, 2 * count * sizeof(double));
    if (!expected) return wgf_fail_memory(error);
    double *tolerance = expected + count;
    lab_row row = lab_row_create(slot, length);
    if (!row.want) return wgf_fail_memory(error);

    for (uint64_t first = 0; first < count; first += length) {
        const uint8_t *before =
            s->buffers[s->layout->tensors[slot].buffer] + lab_locate(s->layout, slot, dense, first, row.index);
        memset(row.want, 0, length * sizeof(double));
        memset(row.slack, 0, length * sizeof(double));
        for (uint64_t i = 0; i < length; i++)
            row.got[i] = NAN; // no kernel has answered, so the reference prefers nothing
        bool has_values = call->op->reference(&s->inputs, &row);
        for (uint64_t i = 0; i < length; i++) {
            if (has_values && row.slack[i] != LAB_LEFT_ALONE) {
                expected[first + i] = row.want[i];
                settle(dense->dtype, stated, row.slack[i], &expected[first + i], &tolerance[first + i]);
            } else {
                uint64_t place = lab_place_in_byte(s->layout, slot, row.index) + i * step;
                expected[first + i] = lab_load_at(dense->dtype, before, place);
            }
        }
    }
    free(row.want);
    const char *name = lab_call_name(call, slot);
    json_t *files = json_pack("{so}", "expected", add_file(s, "expected", name, expected, count * sizeof(double)));
    json_object_set_new(files, "tolerance", add_file(s, "tolerance", name, tolerance, count * sizeof(double)));
    return json_object_set_new(outputs, name, files) == 0 ? WGF_OK : wgf_fail_memory(error);
}

static wgf_status add_files(sampler *s, json_t *sample, wgf_error *error) {
    const lab_layout *layout = s->layout;
    for (uint32_t buffer = 0; buffer < layout->buffer_count; buffer++) {
        uint64_t size = layout->buffer_sizes[buffer];
        s->buffers[buffer] = wgf_arena_alloc(&s->arena, size);
        if (!s->buffers[buffer]) return wgf_fail_memory(error);
        lab_paint(layout, &s->inputs, (lab_range){buffer, 0, size}, s->buffers[buffer]);
        const char *name = lab_buffer_name(layout, buffer);
        json_object_set_new(json_object_get(sample, "buffers"), name,
                            add_file(s, "buffer", name, s->buffers[buffer], size));
    }
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        if (lab_call_writes(layout->call, slot) && wgf_tensor_elements(&s->inputs.slots[slot].dense) > 0)
            WGF_TRY(add_output(s, slot, json_object_get(sample, "outputs"), error));
    }
    return WGF_OK;
}

static wgf_status check_sample(const lab_layout *layout, wgf_error *error) {
    const lab_call *call = layout->call;
    if (call->op == &lab_adamw_measure_op || call->op == &lab_adamw_decide_op)
        return wgf_fail(error, WGF_UNSUPPORTED, "the output of %s has many right forms", call->source->op);
    uint64_t bytes = layout->bytes;
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        if (lab_call_reads(call, slot) && call->given[slot]->data.kind == LAB_NO_DATA) {
            return wgf_fail(error, WGF_UNSUPPORTED, "values for %s cannot be made up: give tensors, or --case",
                            lab_call_name(call, slot));
        }
        if (lab_call_writes(call, slot))
            bytes =
                wgf_add_sat(bytes, wgf_mul_sat(wgf_tensor_elements(&call->problem.stored[slot]), 2 * sizeof(double)));
    }
    if (bytes <= (uint64_t)MOST_MIB << 20) return WGF_OK;
    return wgf_fail(error, WGF_UNSUPPORTED, "it would take more than %d MiB", MOST_MIB);
}

wgf_status lab_add_sample(const lab_layout *layout, wgf_package *package, json_t *plan, wgf_error *error) {
    WGF_TRY(check_sample(layout, error));
    sampler s = {.layout = layout, .package = package};
    wgf_status status = lab_inputs_init(&s.inputs, layout->call, error);
    if (status == WGF_OK && layout->call->op->count(&s.inputs).flops > most_operations)
        status = wgf_fail(error, WGF_UNSUPPORTED, "it would take more than %g operations", most_operations);
    if (status == WGF_OK && json_object_set_new(plan, "sample", json_pack("{s{} s{}}", "buffers", "outputs")) != 0)
        status = wgf_fail_memory(error);
    if (status == WGF_OK) status = add_files(&s, json_object_get(plan, "sample"), error);
    lab_inputs_free(&s.inputs);
    wgf_arena_free(&s.arena);
    return status;
}
