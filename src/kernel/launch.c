#include "kernel/launch.h"

#include "base/sizes.h"
#include "kernel/caps.h"

#include <assert.h>
#include <string.h>

wgf_launch wgf_launch_bare(wgf_arena *arena, const wgf_caps *caps, const char *shader, uint64_t workgroups,
                           uint32_t threads) {
    wgf_launch launch = {.shader = shader, .workgroups = workgroups, .arena = arena, .values = jinja_dict(arena)};
    wgf_launch_int(&launch, "threads", threads);
    wgf_launch_flag(&launch, "is_software", wgf_is_software(caps));
    wgf_launch_flag(&launch, "has_f16", caps->features & WGF_FEATURE_F16);
    wgf_launch_flag(&launch, "implicit_subgroups", caps->implicit_subgroups);
    wgf_launch_flag(&launch, "subgroups_vary", caps->min_subgroup_size != caps->max_subgroup_size);
    return launch;
}

wgf_launch *wgf_launch_add(wgf_launches *launches, const char *shader, uint64_t workgroups, uint32_t threads) {
    assert(launches->count < WGF_MAX_LAUNCHES);
    wgf_launch *launch = &launches->items[launches->count++];
    *launch = wgf_launch_bare(&launches->arena, launches->job->caps, shader, workgroups, threads);
    const wgf_problem *problem = launches->job->problem;
    for (const wgf_slot *slot = problem->op->slots; slot->name; slot++) {
        uint32_t index = launch->operand_count++;
        launch->operands[index] =
            (wgf_operand){slot->name, problem->tensors[index], slot->output, slot->steers, slot->by_elements, false};
    }
    const wgf_knob *knobs = launches->variant->knobs;
    for (size_t i = 0; knobs[i].name; i++) {
        if (!(launches->variant->host_knobs >> i & 1)) wgf_launch_int(launch, knobs[i].name, launches->job->knobs[i]);
    }
    wgf_launch_int(launch, "threads", threads); // a knob of that name may be for another of the variant's launches
    return launch;
}

wgf_tensor wgf_launch_scratch(wgf_launches *launches, uint32_t dtype, const uint64_t *shape, uint32_t rank) {
    wgf_tensor tensor = {.dtype = dtype, .slot = WGF_SCRATCH_SLOT, .rank = rank};
    uint64_t elements = 1;
    for (uint32_t axis = rank; axis-- > 0;) {
        tensor.shape[axis] = shape[axis];
        tensor.strides[axis] = elements;
        elements *= shape[axis];
    }
    tensor.offset = launches->scratch_bytes / wgf_dtype_bytes(dtype);
    launches->scratch_bytes += wgf_round_up(wgf_tensor_span_bytes(&tensor), launches->job->caps->storage_alignment);
    return tensor;
}

void wgf_launch_operand(wgf_launch *launch, const char *name, wgf_tensor tensor, bool written) {
    assert(launch->operand_count < WGF_MAX_OPERANDS);
    launch->operands[launch->operand_count++] = (wgf_operand){.name = name, .tensor = tensor, .written = written};
}

void wgf_launch_elements(wgf_launch *launch, const char *name, wgf_tensor tensor, bool written) {
    wgf_launch_operand(launch, name, tensor, written);
    launch->operands[launch->operand_count - 1].by_elements = true;
}

void wgf_launch_drop(wgf_launch *launch, uint32_t slots) {
    for (uint32_t slot = 0; slot < launch->operand_count; slot++) {
        if ((slots >> slot) & 1) launch->operands[slot].tensor.dtype = 0;
    }
}

void wgf_launch_int(wgf_launch *launch, const char *name, uint64_t value) {
    jinja_set(launch->arena, launch->values, name, jinja_int((int64_t)value));
}

void wgf_launch_flag(wgf_launch *launch, const char *name, bool value) {
    jinja_set(launch->arena, launch->values, name, jinja_bool(value));
}

void wgf_launch_name(wgf_launch *launch, const char *name, const char *value) {
    jinja_set(launch->arena, launch->values, name, jinja_string(value));
}

static void add_uniform(wgf_launch *launch, const char *name, const char *type, uint32_t bits) {
    assert(launch->uniform_count < WGF_MAX_UNIFORMS);
    launch->uniforms[launch->uniform_count++] = (wgf_uniform){name, type, bits};
}

void wgf_launch_u32(wgf_launch *launch, const char *name, uint64_t value) {
    add_uniform(launch, name, "u32", (uint32_t)value);
}

void wgf_launch_f32(wgf_launch *launch, const char *name, float value) {
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    add_uniform(launch, name, "f32", bits);
}

void wgf_launch_rows(wgf_launch *launch, const wgf_axis *rows) {
    wgf_launch_u32(launch, "first_row", rows->first);
    wgf_launch_u32(launch, "rows", rows->count);
}
