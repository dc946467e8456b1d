#include "lab/export/words.h"

#include "lab/attrs.h"
#include "lab/op.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// Bytes up to this spell no f16 above 1.1, so they also serve as quantized blocks, with their scales.
enum { MOST_RANDOM_BYTE = 60 };

static lab_data make_up_values(uint32_t dtype, uint64_t seed) {
    static const double zero = 0;
    if (dtype == WGF_I32) return (lab_data){.kind = LAB_CYCLE, .values = &zero, .value_count = 1};
    if (!wgf_dtype_is_integer(dtype)) return (lab_data){.kind = LAB_NORMAL, .scale = 1, .seed = seed};
    return (lab_data){.kind = LAB_RANDINT, .high = fmin(lab_types[dtype].most, MOST_RANDOM_BYTE), .seed = seed};
}

// ---- Tensors

static uint32_t read_type(const char *text, size_t length) {
    for (uint32_t dtype = 1; dtype < LAB_TYPE_COUNT; dtype++) {
        const char *names[] = {wgf_dtype_names[dtype], lab_types[dtype].onnx_name};
        for (size_t i = 0; i < 2; i++) {
            if (strlen(names[i]) == length && strncmp(names[i], text, length) == 0) return dtype;
        }
    }
    return 0;
}

// Moves *text past the sizes, of which a scalar has none.
static bool read_shape(const char **text, lab_shape *shape) {
    while (**text != '\0' && **text != ':') {
        if (shape->rank > 0 && *(*text)++ != 'x') return false;
        if (!isdigit((unsigned char)**text) || shape->rank == LAB_MAX_RANK) return false;
        char *end = NULL;
        shape->sizes[shape->rank++] = strtoull(*text, &end, 10);
        *text = end;
    }
    return true;
}

static bool read_values(const char *text, lab_tensor *tensor, double *values) {
    const lab_type *type = &lab_types[tensor->dtype];
    tensor->data = (lab_data){.kind = LAB_CYCLE, .values = values};
    uint64_t elements = lab_shape_elements(&tensor->shape);
    for (char *end = NULL; tensor->data.value_count < elements; text = end + 1) {
        double value = values[tensor->data.value_count++] = strtod(text, &end);
        bool is_whole = value == floor(value) && value >= type->least && value <= type->most;
        if (end == text || (wgf_dtype_is_integer(tensor->dtype) && !is_whole)) return false;
        if (*end != ',') return *end == '\0';
    }
    return false;
}

static wgf_status read_tensor(const char *op, lab_attr word, uint64_t seed, lab_tensor *tensor, wgf_arena *arena,
                              wgf_error *error) {
    double *values = wgf_arena_alloc(arena, strlen(word.value) * sizeof *values);
    if (!values) return wgf_fail_memory(error);
    const char *text = strchr(word.value, ':') + 1;
    *tensor = (lab_tensor){.name = word.name,
                           .output = lab_names_output(op, word.name),
                           .dtype = read_type(word.value, (size_t)(text - 1 - word.value))};
    if (tensor->dtype && read_shape(&text, &tensor->shape)) {
        if (!tensor->output) tensor->data = make_up_values(tensor->dtype, seed);
        if (*text == '\0' || (!tensor->output && read_values(text + 1, tensor, values))) return WGF_OK;
    }
    return wgf_fail(error, WGF_INVALID,
                    "%s: %s is \"%.100s\", but must be a type, a shape and perhaps values that fit an input, "
                    "such as f16:4x64 or i32:3:0,5,9",
                    op, word.name, word.value);
}

// ---- A desc

// Gives a call that has its problem the tensors that a case would have listed.
static void list_tensors(lab_call *call, lab_case *source, lab_tensor *tensors) {
    const wgf_slot *slots = call->op->core->slots;
    lab_step *step = &call->steps[call->step_count++];
    step->desc = call->desc;
    for (uint32_t slot = 0; slots[slot].name; slot++) {
        wgf_tensor stored = call->problem.stored[slot];
        if (!stored.dtype) continue;
        call->shapes[slot].rank = stored.rank;
        memcpy(call->shapes[slot].sizes, stored.shape, sizeof stored.shape);
        lab_tensor *tensor = &tensors[source->tensor_count++];
        *tensor = (lab_tensor){
            .name = slots[slot].name, .output = slots[slot].output, .dtype = stored.dtype, .shape = call->shapes[slot]};
        call->given[slot] = tensor;
        step->arguments[slot] = (lab_argument){true, slot, 0};
        // Integers are offsets, lengths or codes. Strides may give two values one address.
        memcpy(stored.shape, lab_call_dense(call, slot).shape, sizeof stored.shape);
        if (!tensor->output && wgf_dtype_is_float(stored.dtype) && wgf_tensor_is_nested(&stored))
            tensor->data = make_up_values(stored.dtype, slot + 1);
    }
}

static wgf_status call_from_desc(lab_call *call, lab_case *source, lab_tensor *tensors, wgf_error *error) {
    *call = (lab_call){.source = source};
    call->op = lab_op_by_name(source->op, &call->standard);
    if (call->standard) {
        const lab_port *ports = call->standard->ports;
        return lab_invalid(call, error, "a standard name has no desc, so give its inputs, as in %s=f16:4x64",
                           ports ? ports[0].name : call->op->core->slots[0].name);
    }
    const wgf_op *core = call->op->core;
    call->desc = calloc(1, core->desc_size);
    if (!call->desc) return wgf_fail_memory(error);
    *call->desc = (wgf_desc){(uint32_t)core->desc_size, core->tag};
    WGF_TRY(lab_read_attrs(source, core->fields, call->desc, error));
    WGF_TRY(wgf_problem_init(&call->problem, core, call->desc, error));
    WGF_TRY(lab_refuse_lost_zeros(source, core->fields, call->problem.desc, error));
    list_tensors(call, source, tensors);
    return WGF_OK;
}

wgf_status lab_call_from_words(lab_call *call, const char *op, const lab_attr *words, size_t count, wgf_arena *arena,
                               wgf_error *error) {
    lab_case *source = wgf_arena_alloc(arena, sizeof *source);
    lab_attr *attrs = wgf_arena_alloc(arena, count * sizeof *attrs);
    lab_tensor *tensors = wgf_arena_alloc(arena, (count + WGF_MAX_SLOTS) * sizeof *tensors);
    if (!source || !attrs || !tensors) return wgf_fail_memory(error);
    *source = (lab_case){.op = op, .attrs = attrs, .tensors = tensors};
    for (const lab_attr *word = words; word < words + count; word++) {
        if (strchr(word->value, ':')) {
            size_t number = source->tensor_count++;
            WGF_TRY(read_tensor(op, *word, number + 1, &tensors[number], arena, error));
        } else {
            attrs[source->attr_count++] = *word;
        }
    }
    return source->tensor_count > 0 ? lab_call_init(call, source, error) : call_from_desc(call, source, tensors, error);
}
