#include "lab/call.h"

#include "base/sizes.h"
#include "lab/attrs.h"
#include "lab/op.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// ---- Names

// Port number `number` of the call's operator; its name is NULL past the last.
static lab_port port_at(const lab_call *call, uint32_t number) {
    if (call->standard && call->standard->ports) return call->standard->ports[number];
    const wgf_slot *slot = &call->op->core->slots[number];
    return (lab_port){slot->name, number, slot->output};
}

// Letter case and underscores do not count, nor the T that ends a manifest's names: "tokenOffsetT" is "token_offset".
static bool names_port(const char *name, const char *port) {
    for (;; name++, port++) {
        name += strspn(name, "_");
        port += strspn(port, "_");
        if (*port == '\0') return *name == '\0' || strcmp(name, "T") == 0;
        if (tolower((unsigned char)*name) != tolower((unsigned char)*port)) return false;
    }
}

bool lab_names_output(const char *op, const char *name) {
    lab_call call = {0};
    call.op = lab_op_by_name(op, &call.standard);
    for (uint32_t number = 0; call.op && port_at(&call, number).name; number++) {
        if (names_port(name, port_at(&call, number).name)) return port_at(&call, number).output;
    }
    return false;
}

const char *lab_call_name(const lab_call *call, uint32_t slot) {
    if (call->given[slot]) return call->given[slot]->name;
    uint32_t number = 0;
    while (port_at(call, number).name && port_at(call, number).slot != slot)
        number++;
    return port_at(call, number).name;
}

static wgf_status refuse_name(const lab_call *call, const lab_tensor *tensor, wgf_error *error) {
    wgf_text names = {0};
    for (uint32_t number = 0; port_at(call, number).name; number++) {
        if (port_at(call, number).output == tensor->output) wgf_text_list(&names, port_at(call, number).name);
    }
    wgf_status status = lab_invalid(call, error, "there is no %s \"%s\"; there are %s",
                                    tensor->output ? "output" : "input", tensor->name, wgf_text_string(&names));
    wgf_text_free(&names);
    return status;
}

// ---- From tensors to a desc

// Does nothing if the desc has no such field.
static void set_field(lab_call *call, const char *prefix, const char *name, uint32_t value) {
    char whole[64];
    snprintf(whole, sizeof whole, "%s%s", prefix, name);
    const wgf_field *field = wgf_field_find(call->op->core->fields, whole);
    if (field) memcpy((char *)call->desc + field->offset, &value, sizeof value);
}

static wgf_status take_tensor(lab_call *call, const lab_tensor *tensor, wgf_error *error) {
    lab_port port = port_at(call, 0);
    for (uint32_t next = 1; port.name && (port.output != tensor->output || !names_port(tensor->name, port.name));)
        port = port_at(call, next++);
    if (!port.name) return refuse_name(call, tensor, error);
    if (call->given[port.slot]) {
        return lab_invalid(call, error, "%s is given twice, as %s and %s", port.name, call->given[port.slot]->name,
                           tensor->name);
    }
    for (uint32_t axis = 0; axis < tensor->shape.rank; axis++) {
        if (tensor->shape.sizes[axis] <= WGF_MAX_SIZE) continue;
        return lab_invalid(call, error, "%s has shape %s, but no size may pass %u", tensor->name,
                           lab_shape_text(&tensor->shape).text, WGF_MAX_SIZE);
    }
    call->given[port.slot] = tensor;
    call->shapes[port.slot] = tensor->shape;
    return WGF_OK;
}

// The check of the desc would name a field and a number, where the caller gave a tensor and a type.
static wgf_status check_type(const lab_call *call, uint32_t slot, wgf_error *error) {
    char name[64];
    snprintf(name, sizeof name, "%s_dtype", call->op->core->slots[slot].name);
    const wgf_field *field = slot == 0 ? NULL : wgf_field_find(call->op->core->fields, name);
    if (!field) field = wgf_field_find(call->op->core->fields, "dtype");
    if (!field || !call->given[slot]) return WGF_OK;
    uint32_t dtype = 0;
    memcpy(&dtype, (const char *)call->desc + field->offset, sizeof dtype);
    if (dtype != call->given[slot]->dtype || (dtype >= field->least && dtype <= field->most)) return WGF_OK;
    wgf_text names = {0};
    for (uint32_t allowed = wgf_max(field->least, WGF_F32); allowed <= field->most; allowed++)
        wgf_text_list(&names, wgf_dtype_names[allowed]);
    wgf_status status = lab_invalid(call, error, "%s is %s, but must be one of %s", call->given[slot]->name,
                                    wgf_dtype_names[dtype], wgf_text_string(&names));
    wgf_text_free(&names);
    return status;
}

static wgf_status make_desc(lab_call *call, wgf_error *error) {
    const lab_case *source = call->source;
    const wgf_op *core = call->op->core;
    call->desc = calloc(1, core->desc_size);
    if (!call->desc) return wgf_fail_memory(error);
    *call->desc = (wgf_desc){(uint32_t)core->desc_size, core->tag};
    for (size_t i = 0; i < source->tensor_count; i++)
        WGF_TRY(take_tensor(call, &source->tensors[i], error));
    if (!call->given[0]) return lab_invalid(call, error, "the input %s is missing", lab_call_name(call, 0));
    if (source->desc) {
        memcpy(call->desc, source->desc, core->desc_size);
        return WGF_OK;
    }
    if (!call->standard) WGF_TRY(lab_read_attrs(source, core->fields, call->desc, error));

    set_field(call, "", "dtype", call->given[0]->dtype);
    for (uint32_t slot = 0; core->slots[slot].name; slot++) {
        if (!call->given[slot]) continue;
        set_field(call, "with_", core->slots[slot].name, 1);
        set_field(call, core->slots[slot].name, "_dtype", call->given[slot]->dtype);
    }
    if (call->standard) return call->standard->infer(call, error);
    WGF_TRY(call->op->infer(call, error));
    for (uint32_t slot = 0; core->slots[slot].name; slot++)
        WGF_TRY(check_type(call, slot, error));
    return lab_confirm_attrs(source, core->fields, call->desc, error);
}

// ---- The tensors against the checked desc

static wgf_status confirm_slot(const lab_call *call, uint32_t slot, wgf_error *error) {
    const wgf_tensor *stored = &call->problem.stored[slot];
    const lab_tensor *given = call->given[slot];
    const char *name = lab_call_name(call, slot);
    if (!given) return lab_call_reads(call, slot) ? lab_invalid(call, error, "the input %s is missing", name) : WGF_OK;
    if (!stored->dtype) return lab_invalid(call, error, "%s is given, but these options have no use for it", name);
    if (given->dtype != stored->dtype) {
        return lab_invalid(call, error, "%s is %s, but must be %s", name, wgf_dtype_names[given->dtype],
                           wgf_dtype_names[stored->dtype]);
    }
    if (given->output) return lab_expect(call, slot, call->shapes[slot], error);

    wgf_tensor placed = lab_call_dense(call, slot);
    if (wgf_tensor_elements(&placed) != lab_shape_elements(&given->shape)) {
        lab_shape shape = {.rank = placed.rank};
        memcpy(shape.sizes, placed.shape, sizeof placed.shape);
        return lab_wrong_shape(call, slot, lab_shape_text(&shape).text, error);
    }
    memcpy(placed.strides, stored->strides, sizeof placed.strides);
    if (wgf_tensor_is_nested(&placed)) return WGF_OK;
    return lab_invalid(call, error, "the strides of %s may give two of its values one address", name);
}

static void add_lone_step(lab_call *call) {
    lab_step *step = &call->steps[call->step_count++];
    step->desc = call->desc;
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++)
        step->arguments[slot] = (lab_argument){call->problem.stored[slot].dtype != 0, slot, 0};
}

wgf_status lab_call_init(lab_call *call, const lab_case *source, wgf_error *error) {
    const lab_standard *standard = NULL;
    const lab_op *op = lab_op_by_name(source->op, &standard);
    return lab_call_init_as(call, source, op, standard, error);
}

wgf_status lab_call_init_as(lab_call *call, const lab_case *source, const lab_op *op, const lab_standard *standard,
                            wgf_error *error) {
    *call = (lab_call){.source = source, .op = op, .standard = standard};
    if (!call->op) return wgf_fail(error, WGF_UNSUPPORTED, "wgflash has no operator %s", source->op);
    if (source->skip) return wgf_fail(error, WGF_UNSUPPORTED, "%s", source->skip);
    wgf_status status = make_desc(call, error);
    if (status == WGF_OK) status = wgf_problem_init(&call->problem, call->op->core, call->desc, error);
    if (status == WGF_OK && !call->standard)
        status = lab_refuse_lost_zeros(source, call->op->core->fields, call->problem.desc, error);
    for (uint32_t slot = 0; call->op->core->slots[slot].name && status == WGF_OK; slot++)
        status = confirm_slot(call, slot, error);
    if (status == WGF_OK && call->step_count == 0) add_lone_step(call);
    if (status != WGF_OK) lab_call_free(call);
    return status;
}

void lab_call_free(lab_call *call) {
    wgf_problem_free(&call->problem);
    free(call->desc);
    call->desc = NULL;
}

bool lab_call_reads(const lab_call *call, uint32_t slot) {
    return call->problem.stored[slot].dtype && !call->op->core->slots[slot].output;
}

bool lab_call_adds_to(const lab_call *call, uint32_t slot) {
    return lab_call_writes(call, slot) && (call->problem.added_to >> slot & 1);
}

bool lab_call_writes(const lab_call *call, uint32_t slot) {
    return call->problem.stored[slot].dtype && call->op->core->slots[slot].output;
}

wgf_tensor lab_call_dense(const lab_call *call, uint32_t slot) {
    wgf_tensor dense = call->problem.stored[slot];
    // An empty tensor's strides may be 0 without any broadcast.
    bool may_repeat = call->given[slot] && lab_shape_elements(&call->given[slot]->shape) > 0;
    uint64_t stride = 1;
    for (uint32_t axis = dense.rank; axis-- > 0;) {
        if (may_repeat && dense.strides[axis] == 0) {
            dense.shape[axis] = 1;
        } else {
            dense.strides[axis] = stride;
            stride = wgf_mul_sat(stride, dense.shape[axis]);
        }
    }
    return dense;
}
