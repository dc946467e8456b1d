// What a device must have to run a plan: only what its shaders and dispatches use, in WebGPU's own names.
#include "lab/export/plan.h"

#include <string.h>

// A feature, and the text in a shader that calls for it.
typedef struct sign {
    const char *feature, *text;
} sign;

static const sign device_features[] = {
    {"shader-f16", "enable f16;"},
    {"subgroups", "enable subgroups;"},
    {"chromium-experimental-subgroup-matrix", "enable chromium_experimental_subgroup_matrix;"},
    {0},
};

static const sign language_features[] = {{"subgroup_id", "@builtin(subgroup_id)"}, {0}};

static bool some_shader_has(const json_t *shaders, const char *text) {
    for (size_t i = 0; i < json_array_size(shaders); i++) {
        if (strstr(json_string_value(json_object_get(json_array_get(shaders, i), "wgsl")), text)) return true;
    }
    return false;
}

static json_t *list_features(const json_t *shaders, const sign *signs) {
    json_t *features = json_array();
    for (; signs->feature; signs++) {
        if (some_shader_has(shaders, signs->text)) json_array_append_new(features, json_string(signs->feature));
    }
    return features;
}

static void raise_limit(json_t *limits, const char *name, json_int_t least) {
    if (least > json_integer_value(json_object_get(limits, name)))
        json_object_set_new(limits, name, json_integer(least));
}

static json_int_t number_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static json_t *list_limits(const json_t *plan, uint32_t workgroup_bytes) {
    json_t *limits = json_pack("{sI}", "maxComputeWorkgroupStorageSize", (json_int_t)workgroup_bytes);
    json_t *item = NULL, *binding = NULL;
    const char *name = NULL;
    size_t i = 0, j = 0;
    json_object_foreach(json_object_get(plan, "buffers"), name, item) {
        raise_limit(limits, "maxBufferSize", number_of(item, "size"));
    }
    json_array_foreach(json_object_get(plan, "shaders"), i, item) {
        json_int_t threads = number_of(json_object_get(item, "values"), "threads");
        raise_limit(limits, "maxComputeInvocationsPerWorkgroup", threads);
        raise_limit(limits, "maxComputeWorkgroupSizeX", threads);
    }
    json_array_foreach(json_object_get(plan, "dispatches"), i, item) {
        const json_t *bindings = json_object_get(item, "bindings"), *grid = json_object_get(item, "grid");
        raise_limit(limits, "maxStorageBuffersPerShaderStage", (json_int_t)json_array_size(bindings));
        json_array_foreach(bindings, j, binding) {
            raise_limit(limits, "maxStorageBufferBindingSize", number_of(binding, "size"));
        }
        for (j = 0; j < json_array_size(grid); j++)
            raise_limit(limits, "maxComputeWorkgroupsPerDimension", json_integer_value(json_array_get(grid, j)));
    }
    return limits;
}

// NULL if no shader uses one.
static json_t *find_fragment(const json_t *shaders) {
    for (size_t i = 0; i < json_array_size(shaders); i++) {
        const json_t *values = json_object_get(json_array_get(shaders, i), "values");
        if (!json_object_get(values, "fragment_m")) continue;
        return json_pack("{ss ss sI sI sI}", "componentType", "f16", "resultComponentType", "f32", "M",
                         number_of(values, "fragment_m"), "N", number_of(values, "fragment_n"), "K",
                         number_of(values, "fragment_k"));
    }
    return NULL;
}

json_t *lab_plan_requirements(const json_t *plan, const wgf_caps *caps, uint32_t workgroup_bytes) {
    const json_t *shaders = json_object_get(plan, "shaders");
    json_t *sizes = some_shader_has(shaders, "enable subgroups;")
                        ? json_pack("{si si}", "min", caps->min_subgroup_size, "max", caps->max_subgroup_size)
                        : NULL;
    return json_pack("{so so so so* so*}", "features", list_features(shaders, device_features), "wgslLanguageFeatures",
                     list_features(shaders, language_features), "limits", list_limits(plan, workgroup_bytes),
                     "subgroupSizes", sizes, "subgroupMatrix", find_fragment(shaders));
}
