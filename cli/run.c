// `wgflash run`: one operator on the tensors of a safetensors file.
#include "cases.h"
#include "device.h"
#include "formats/safetensors.h"
#include "lab/op.h"
#include "lab/stage.h"
#include "trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct job {
    wgf_safetensors file;
    wgf_arena arena;
    lab_case source;
    lab_call call;
    wgf_context *context;
    lab_plans plans;
    wgf_list *list;
    wgf_view views[WGF_MAX_SLOTS];
    wgf_stored_tensor outputs[WGF_MAX_SLOTS];
    size_t output_count;
} job;

// ---- The call

static wgf_status read_attrs(job *j, const cli_arguments *arguments, wgf_error *error) {
    WGF_TRY(cli_read_attrs(arguments, &j->arena, &j->source.attrs, &j->source.attr_count, error));
    const lab_attr *attrs = j->source.attrs;
    for (size_t i = 0; i < j->source.attr_count; i++) {
        if (strstr(attrs[i].name, "_strides")) {
            return wgf_fail(error, WGF_INVALID, "%s does not apply: a file's tensors are dense", attrs[i].name);
        }
    }
    return WGF_OK;
}

// WGSL has no 64-bit integers.
static wgf_status narrow_indices(job *j, const wgf_stored_tensor *stored, lab_tensor *tensor, wgf_error *error) {
    uint64_t count = stored->bytes / sizeof(int64_t);
    int32_t *narrow = wgf_arena_alloc(&j->arena, count * sizeof *narrow);
    if (!narrow) return wgf_fail_memory(error);
    for (uint64_t i = 0; i < count; i++) {
        int64_t wide = 0;
        memcpy(&wide, tensor->data.bytes + i * sizeof wide, sizeof wide);
        if (wide < INT32_MIN || wide > INT32_MAX) {
            return wgf_fail(error, WGF_INVALID, "element %" PRIu64 " of %s is %" PRId64 ", but must fit in 32 bits", i,
                            stored->name, wide);
        }
        narrow[i] = (int32_t)wide;
    }
    tensor->dtype = WGF_I32;
    tensor->data.bytes = (const uint8_t *)narrow;
    return WGF_OK;
}

static wgf_status read_type(job *j, const wgf_stored_tensor *stored, lab_tensor *tensor, wgf_error *error) {
    if (strcmp(stored->dtype, "I64") == 0) return narrow_indices(j, stored, tensor, error);
    const char *name = strcmp(stored->dtype, "BOOL") == 0 ? "U8" : stored->dtype;
    for (tensor->dtype = 1; tensor->dtype < LAB_TYPE_COUNT; tensor->dtype++) {
        if (strcmp(name, lab_types[tensor->dtype].safetensors_name) == 0) return WGF_OK;
    }
    return wgf_fail(error, WGF_UNSUPPORTED, "%s is of type %s, which wgflash lacks", stored->name, name);
}

static wgf_status read_tensors(job *j, const char *path, wgf_error *error) {
    WGF_TRY(wgf_safetensors_open(path, &j->file, error));
    lab_tensor *tensors = wgf_arena_alloc(&j->arena, j->file.count * sizeof *tensors);
    if (!tensors) return wgf_fail_memory(error);
    j->source.tensors = tensors;
    j->source.tensor_count = j->file.count;
    for (size_t i = 0; i < j->file.count; i++) {
        const wgf_stored_tensor *stored = &j->file.tensors[i];
        tensors[i] = (lab_tensor){.name = stored->name, .data = {.kind = LAB_BYTES, .bytes = stored->data}};
        tensors[i].output = lab_names_output(j->source.op, stored->name); // what it holds beforehand, such as a cache
        tensors[i].shape.rank = stored->rank;
        memcpy(tensors[i].shape.sizes, stored->shape, stored->rank * sizeof *stored->shape);
        wgf_status status = read_type(j, stored, &tensors[i], error);
        if (status != WGF_OK) return wgf_fail(error, status, "%s: %s", path, error->message);
    }
    return WGF_OK;
}

static wgf_status make_call(job *j, const cli_arguments *arguments, wgf_error *error) {
    const char *input = cli_value(arguments, "input");
    j->source.op = cli_operand(arguments, 0);
    if (!j->source.op || !input || !cli_value(arguments, "output")) {
        return wgf_fail(error, WGF_INVALID, "run needs an operator, --input FILE and --output FILE");
    }
    if (!lab_op_by_name(j->source.op, NULL)) return cli_unknown_op("there is no operator", j->source.op, error);
    WGF_TRY(read_attrs(j, arguments, error));
    WGF_TRY(read_tensors(j, input, error));
    wgf_status status = lab_call_init(&j->call, &j->source, error);
    return status == WGF_OK ? WGF_OK : wgf_fail(error, status, "%s: %s", input, error->message);
}

// ---- The device. Failures leave their sentences in the context

static wgf_status make_view(job *j, uint32_t slot) {
    uint64_t bytes = wgf_tensor_span_bytes(&j->call.problem.stored[slot]);
    if (bytes == 0) return WGF_OK;
    WGF_TRY(wgf_buffer_create(j->context, bytes, &j->views[slot].buffer));
    if (!j->call.given[slot]) return WGF_OK;
    return wgf_write(j->context, j->views[slot], j->call.given[slot]->data.bytes, bytes);
}

static wgf_status read_output(job *j, uint32_t slot) {
    const wgf_tensor *stored = &j->call.problem.stored[slot];
    const lab_shape *shape = &j->call.shapes[slot];
    uint64_t bytes = wgf_tensor_span_bytes(stored);
    void *data = wgf_arena_alloc(&j->arena, bytes);
    if (!data) return wgf_context_set_error(j->context, WGF_OUT_OF_MEMORY, "the host is out of memory");
    wgf_stored_tensor *output = &j->outputs[j->output_count++];
    *output = (wgf_stored_tensor){
        lab_call_name(&j->call, slot), lab_types[stored->dtype].safetensors_name, shape->rank, {0}, data, bytes};
    memcpy(output->shape, shape->sizes, shape->rank * sizeof *shape->sizes);
    return bytes > 0 ? wgf_read(j->context, j->views[slot], data, bytes, NULL, NULL) : WGF_OK;
}

static wgf_status compute(job *j) {
    WGF_TRY(lab_plans_create(&j->plans, j->context, &j->call));
    uint32_t slot_count = 0;
    for (; j->call.op->core->slots[slot_count].name; slot_count++) {
        if (j->call.problem.stored[slot_count].dtype) WGF_TRY(make_view(j, slot_count));
    }
    WGF_TRY(wgf_list_create(j->context, &j->list));
    WGF_TRY(lab_plans_record(&j->plans, j->views, j->list));
    WGF_TRY(wgf_list_finish(j->list, NULL, NULL));
    WGF_TRY(wgf_wait(j->context));
    WGF_TRY(wgf_list_submit(j->list));
    for (uint32_t slot = 0; slot < slot_count; slot++) {
        if (lab_call_writes(&j->call, slot)) WGF_TRY(read_output(j, slot));
    }
    return wgf_wait(j->context);
}

// ---- The command

static void print_outputs(const job *j, bool json) {
    if (json) printf("{\"variant\": \"%s\", \"outputs\": {", wgf_plan_variant(j->plans.last));
    for (size_t i = 0; i < j->output_count; i++) {
        const wgf_stored_tensor *output = &j->outputs[i];
        lab_shape shape = {.rank = output->rank};
        memcpy(shape.sizes, output->shape, output->rank * sizeof *output->shape);
        if (json) {
            printf("%s\"%s\": {\"dtype\": \"%s\", \"shape\": %s}", i ? ", " : "", output->name, output->dtype,
                   lab_shape_text(&shape).text);
        } else {
            printf("%s: %s %s, by %s\n", output->name, output->dtype, lab_shape_text(&shape).text,
                   wgf_plan_variant(j->plans.last));
        }
    }
    if (json) puts("}}");
}

static wgf_status run_job(job *j, const cli_arguments *arguments, wgf_error *error) {
    WGF_TRY(make_call(j, arguments, error));
    WGF_TRY(cli_open_context(arguments, &j->context, error));
    WGF_TRY(lab_context_status(j->context, compute(j), error));
    if (cli_value(arguments, "explain")) fputs(wgf_plan_explain(j->plans.last), stderr);
    WGF_TRY(wgf_safetensors_write(cli_value(arguments, "output"), j->outputs, j->output_count, error));
    print_outputs(j, cli_value(arguments, "json") != NULL);
    return WGF_OK;
}

static wgf_status run_operator(const cli_arguments *arguments, wgf_error *error) {
    job j = {0};
    wgf_status status = run_job(&j, arguments, error);
    wgf_list_release(j.list);
    lab_plans_release(&j.plans);
    for (uint32_t slot = 0; j.context && slot < WGF_MAX_SLOTS; slot++)
        wgf_buffer_release(j.context, j.views[slot].buffer);
    wgf_context_release(j.context);
    lab_call_free(&j.call);
    wgf_safetensors_close(&j.file);
    wgf_arena_free(&j.arena);
    return status;
}

static const cli_option options[] = {
    {"input", "FILE", "a safetensors file, with each input under its name"},
    {"output", "FILE", "the safetensors file to write"},
    CLI_TRACE_OPTION,
    {0},
};

const cli_command cli_run = {"run", "OP --input FILE --output FILE [option=value...]",
                             "Run one operator on the tensors of a safetensors file", options, run_operator};
