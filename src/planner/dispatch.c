#include "planner/dispatch.h"

#include <string.h>

static const char *const word_names[] = {"vec4u", "vec2u", "u32", "f16", "atomic<u32>"};
static const char *const access_names[] = {"empty", "runs", "words", "elements"};

static jinja_value describe_bindings(wgf_arena *arena, const wgf_bindings *bindings) {
    jinja_value list = jinja_list(arena);
    for (const wgf_binding *binding = bindings->items; binding < bindings->items + bindings->count; binding++) {
        jinja_value item = jinja_dict(arena);
        jinja_set(arena, item, "word", jinja_string(word_names[binding->word]));
        jinja_set(arena, item, "writable", jinja_bool(binding->writable));
        jinja_append(arena, list, item);
    }
    return list;
}

// A dict by name, in which an absent tensor is none. Appends the uniforms of the others.
static jinja_value describe_tensors(wgf_dispatch *dispatch, const wgf_launch *launch) {
    wgf_arena *arena = launch->arena;
    jinja_value tensors = jinja_dict(arena);
    for (uint32_t i = 0; i < launch->operand_count; i++) {
        const wgf_operand *operand = &launch->operands[i];
        const wgf_tensor *tensor = &operand->tensor;
        const struct wgf_bound *bound = &dispatch->bindings.operands[i];
        jinja_value item = tensor->dtype ? jinja_dict(arena) : jinja_none();
        jinja_set(arena, tensors, operand->name, item);
        if (!tensor->dtype) continue;
        jinja_set(arena, item, "dtype", jinja_string(wgf_dtype_names[tensor->dtype]));
        jinja_set(arena, item, "rank", jinja_int(tensor->rank));
        jinja_set(arena, item, "access", jinja_string(access_names[bound->access]));
        jinja_set(arena, item, "binding", jinja_int(bound->binding));
        jinja_set(arena, item, "written", jinja_bool(operand->written));

        uint32_t *words = dispatch->uniforms + dispatch->uniform_words;
        for (uint32_t axis = 0; axis < tensor->rank; axis++)
            words[axis] = tensor->shape[axis] > 1 ? (uint32_t)tensor->strides[axis] : 0;
        words[WGF_MAX_RANK] = bound->offset;
        dispatch->uniform_words += WGF_TENSOR_WORDS;
    }
    return tensors;
}

// A dict of types by name. Appends the values.
static jinja_value describe_uniforms(wgf_dispatch *dispatch, const wgf_launch *launch) {
    jinja_value types = jinja_dict(launch->arena);
    for (const wgf_uniform *uniform = launch->uniforms; uniform < launch->uniforms + launch->uniform_count; uniform++) {
        jinja_set(launch->arena, types, uniform->name, jinja_string(uniform->type));
        dispatch->uniforms[dispatch->uniform_words++] = uniform->bits;
    }
    return types;
}

wgf_status wgf_dispatch_render(wgf_dispatch *dispatch, const wgf_launch *launch, jinja_environment *templates,
                               wgf_error *error) {
    // The order of the words is that of `Params` in wgsl/prelude.wgsl.jinja.
    wgf_arena *arena = launch->arena;
    memset(dispatch->uniforms, 0, sizeof dispatch->uniforms);
    dispatch->uniform_words = 0;
    jinja_set(arena, launch->values, "tensors", describe_tensors(dispatch, launch));
    jinja_set(arena, launch->values, "uniforms", describe_uniforms(dispatch, launch));
    dispatch->grid_word = dispatch->uniform_words;
    jinja_set(arena, launch->values, "is_sliced", jinja_bool(dispatch->is_sliced));
    jinja_set(arena, launch->values, "bindings", describe_bindings(arena, &dispatch->bindings));
    if (arena->failed) return wgf_fail_memory(error);

    dispatch->shader = launch->shader;
    dispatch->values = launch->values;
    return jinja_render(templates, launch->shader, launch->values, &dispatch->wgsl, error);
}

void wgf_dispatch_aim(wgf_dispatch *dispatch, const wgf_launch *launch, const wgf_caps *caps, uint64_t first,
                      uint64_t count) {
    // Rows of equal width leave fewer surplus workgroups than there are rows.
    dispatch->grid[1] = (uint32_t)wgf_ceil_div(count, caps->max_workgroups_per_axis);
    dispatch->grid[0] = (uint32_t)wgf_ceil_div(count, dispatch->grid[1]);
    dispatch->operations = wgf_mul_sat(count, launch->workgroup_operations);

    uint32_t word = dispatch->grid_word;
    dispatch->uniforms[word++] = dispatch->grid[0];
    dispatch->uniforms[word++] = (uint32_t)launch->workgroups;
    if (dispatch->is_sliced) {
        dispatch->uniforms[word++] = (uint32_t)first;
        dispatch->uniforms[word++] = (uint32_t)(first + count);
    }
    dispatch->uniform_words = (uint32_t)wgf_round_up(word, 4);
}
