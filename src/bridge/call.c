#include "bridge/call.h"

#include "base/arena.h"
#include "lab/op.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_OPTIONS = 128 };

struct bridge_call {
    wgf_arena strings;
    lab_op op;
    lab_case source;
    lab_tensor tensors[WGF_MAX_SLOTS];
    lab_attr options[MOST_OPTIONS];
    lab_call resolved;
    wgf_text json;
    wgf_error error; // the first
};

// Without the references and the standard names, which the linker then leaves out of the fronts.
static const lab_op ops[] = {
#define WGF_OP(name) {.core = &wgf_##name##_op, .infer = lab_##name##_infer},
#include "ops.def"
#undef WGF_OP
    {0},
};

static const char *keep(bridge_call *call, const char *text) {
    const char *copy = wgf_arena_copy(&call->strings, text, strlen(text));
    if (!copy) (void)wgf_fail_memory(&call->error);
    return copy;
}

bridge_call *bridge_call_create(const char *op) {
    bridge_call *call = calloc(1, sizeof *call);
    if (!call) return NULL;
    const lab_op *found = ops;
    while (found->core && strcmp(found->core->name, op) != 0)
        found++;
    call->op = *found;
    if (!found->core) wgf_error_set(&call->error, WGF_INVALID, "there is no operator \"%s\"", op);
    call->source = (lab_case){.op = keep(call, op), .tensors = call->tensors, .attrs = call->options};
    return call;
}

void bridge_call_release(bridge_call *call) {
    if (!call) return;
    lab_call_free(&call->resolved);
    wgf_text_free(&call->json);
    wgf_arena_free(&call->strings);
    free(call);
}

static bool is_output(const wgf_op *op, const char *name) {
    const wgf_slot *slot = op->slots;
    while (slot->name && strcmp(slot->name, name) != 0)
        slot++;
    return slot->output;
}

static wgf_status check_tensor(const bridge_call *call, const char *name, uint32_t dtype, uint32_t rank,
                               wgf_error *error) {
    const char *op = call->source.op;
    if (call->source.tensor_count == WGF_MAX_SLOTS) return wgf_fail(error, WGF_INVALID, "%s: too many tensors", op);
    if (dtype == 0 || dtype >= LAB_TYPE_COUNT)
        return wgf_fail(error, WGF_INVALID, "%s: %s has no known type", op, name);
    if (rank <= LAB_MAX_RANK) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "%s: %s has %u axes, but may have at most %d", op, name, rank, LAB_MAX_RANK);
}

void bridge_call_add_tensor(bridge_call *call, const char *name, uint32_t dtype, uint32_t rank, const uint32_t *shape,
                            const void *values) {
    if (call->error.status != WGF_OK || check_tensor(call, name, dtype, rank, &call->error) != WGF_OK) return;
    lab_tensor *tensor = &call->tensors[call->source.tensor_count++];
    *tensor = (lab_tensor){.name = keep(call, name), .output = is_output(call->op.core, name), .dtype = dtype};
    tensor->shape.rank = rank;
    for (uint32_t axis = 0; axis < rank; axis++)
        tensor->shape.sizes[axis] = shape[axis];
    if (values) tensor->data = (lab_data){.kind = LAB_BYTES, .bytes = values};
    if (!values && dtype == WGF_I32 && !tensor->output && lab_shape_elements(&tensor->shape) > 0)
        call->source.clamped = true;
}

void bridge_call_add_option(bridge_call *call, const char *name, const char *value) {
    if (call->error.status != WGF_OK) return;
    if (call->source.attr_count == MOST_OPTIONS) {
        wgf_error_set(&call->error, WGF_INVALID, "%s: too many options", call->source.op);
        return;
    }
    call->options[call->source.attr_count++] = (lab_attr){keep(call, name), keep(call, value)};
}

static lab_text axes_text(const uint64_t *numbers, uint32_t rank) {
    lab_shape shape = {.rank = rank};
    memcpy(shape.sizes, numbers, rank * sizeof *numbers);
    return lab_shape_text(&shape);
}

static void describe_tensors(const lab_call *call, wgf_text *json) {
    const wgf_slot *slots = call->op->core->slots;
    for (uint32_t slot = 0; slots[slot].name; slot++) {
        const wgf_tensor *stored = &call->problem.stored[slot];
        if (!stored->dtype) continue;
        wgf_text_printf(json,
                        "%s{\"slot\": %u, \"name\": \"%s\", \"output\": %s, \"added_to\": %s, \"dtype\": \"%s\", "
                        "\"shape\": %s, \"bytes\": %" PRIu64 ", \"axes\": %s, \"strides\": %s}",
                        json->length ? ", " : "[", slot, slots[slot].name, slots[slot].output ? "true" : "false",
                        lab_call_adds_to(call, slot) ? "true" : "false", wgf_dtype_names[stored->dtype],
                        lab_shape_text(&call->shapes[slot]).text, wgf_tensor_span_bytes(stored),
                        axes_text(stored->shape, stored->rank).text, axes_text(stored->strides, stored->rank).text);
    }
    wgf_text_printf(json, "]");
}

wgf_status bridge_call_resolve(bridge_call *call) {
    WGF_TRY(call->error.status);
    WGF_TRY(lab_call_init_as(&call->resolved, &call->source, &call->op, NULL, &call->error));
    describe_tensors(&call->resolved, &call->json);
    return call->json.failed ? wgf_fail_memory(&call->error) : WGF_OK;
}

const char *bridge_call_error(const bridge_call *call) {
    return call->error.message;
}

const wgf_desc *bridge_call_desc(const bridge_call *call) {
    return call->resolved.desc;
}

const char *bridge_call_tensors(const bridge_call *call) {
    return wgf_text_string(&call->json);
}
