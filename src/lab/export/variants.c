// Nothing lists a variant's templates but the code that launches them. So each variant is built for each case, on a
// poor device and a rich one, with its usual knobs and with each knob at both ends of its range.
#include "lab/export/variants.h"

#include "base/array.h"
#include "kernel/launch.h"
#include "lab/export/plan.h"
#include "lab/export/templates.h"
#include "lab/op.h"

#include <wgflash/ops/attention.h>

#include <string.h>

static const char *const profile_names[] = {LAB_PLAINEST_PROFILE, "nvidia-hopper"};

typedef struct survey {
    wgf_profile profiles[WGF_COUNT(profile_names)];
    jinja_environment *templates;
    json_t *variants;
} survey;

// ---- Names

// Hugging Face's package of this operator has a variant for each set of inputs, so ours does too.
static json_t *describe_inputs(const lab_call *call, wgf_text *name) {
    if (strcmp(call->source->op, "com.microsoft.PackedMultiHeadAttention") != 0) return NULL;
    const wgf_attention_desc *desc = (const wgf_attention_desc *)call->desc;
    bool is_packed = desc->layout == WGF_LAYOUT_PACKED_HEADS;
    wgf_text_printf(name, "%s_%s%s", is_packed ? "packed" : "separate", desc->with_qkv_bias ? "bias_" : "",
                    desc->with_bias ? "attn_bias_" : "");
    return json_pack("{sb sb sb}", "packed", is_packed, "bias", desc->with_qkv_bias, "attentionBias", desc->with_bias);
}

// Makes the entry if it is the first of its name.
static json_t *find_entry(survey *s, const lab_call *call, const wgf_variant *variant) {
    wgf_text name = {0};
    json_t *inputs = describe_inputs(call, &name);
    wgf_text_printf(&name, "%s", variant->name);
    const char *key = wgf_text_string(&name);
    if (!json_object_get(s->variants, key)) {
        json_object_set_new(s->variants, key,
                            json_pack("{ss sO* s[]}", "algorithm", variant->name, "inputs", inputs, "templates"));
    }
    json_t *entry = json_object_get(s->variants, key);
    json_decref(inputs);
    wgf_text_free(&name);
    return entry;
}

// ---- Templates

static void add_once(json_t *names, const char *name) {
    for (size_t i = 0; i < json_array_size(names); i++) {
        if (strcmp(json_string_value(json_array_get(names, i)), name) == 0) return;
    }
    json_array_append_new(names, json_string(name));
}

static void note_launches(const wgf_variant *variant, const wgf_job *job, json_t *names) {
    if (variant->refuse && variant->refuse(job)) return;
    wgf_launches launches = {.variant = variant, .job = job};
    variant->build(job, &launches);
    for (uint32_t i = 0; i < launches.count; i++) {
        if (launches.items[i].workgroups > 0) add_once(names, lab_template_name(launches.items[i].shader).text);
    }
    wgf_arena_free(&launches.arena);
}

static void note_variant(const wgf_variant *variant, const wgf_problem *problem, const wgf_caps *caps, json_t *names) {
    if (variant->features & ~caps->features) return;
    wgf_job usual = {.problem = problem, .caps = caps};
    variant->choose_knobs(&usual);
    note_launches(variant, &usual, names);
    for (size_t knob = 0; variant->knobs[knob].name; knob++) {
        const uint32_t *values = variant->knobs[knob].values;
        for (size_t i = 0; i < WGF_MAX_KNOB_VALUES && values[i]; i++) {
            bool is_an_end = i == 0 || i + 1 == WGF_MAX_KNOB_VALUES || !values[i + 1];
            wgf_job job = usual;
            job.knobs[knob] = values[i];
            if (is_an_end && values[i] != usual.knobs[knob]) note_launches(variant, &job, names);
        }
    }
}

static bool writes_something(const wgf_problem *problem) {
    for (uint32_t slot = 0; problem->op->slots[slot].name; slot++) {
        if (problem->op->slots[slot].output && wgf_tensor_elements(&problem->stored[slot]) > 0) return true;
    }
    return false;
}

// The last step is the main one. Those before it are copies, which have one variant.
static wgf_status note_steps(const lab_call *call, const wgf_variant *variant, const wgf_caps *caps, json_t *names,
                             wgf_error *error) {
    for (uint32_t step = call->step_count; step-- > 0;) {
        const wgf_op *op = wgf_op_by_tag(call->steps[step].desc->op);
        wgf_problem problem;
        WGF_TRY(wgf_problem_init(&problem, op, call->steps[step].desc, error));
        if (writes_something(&problem))
            note_variant(step + 1 == call->step_count ? variant : op->variants[0], &problem, caps, names);
        wgf_problem_free(&problem);
    }
    return WGF_OK;
}

// ---- Examples

// Leaves the entry without one if this case cannot be planned so, launches nothing, or needs the planner's copies.
static void add_example(json_t *entry, const lab_call *call, lab_target target) {
    lab_layout layout;
    lab_layout_init(&layout, call, false);
    json_t *plan = NULL, *shaders = json_array(), *shader = NULL;
    target.explanation = &(wgf_text){0};
    lab_plan_call(&layout, &target, &plan, &(wgf_error){0});
    wgf_text_free(target.explanation);
    size_t i = 0;
    json_array_foreach(json_object_get(plan, "shaders"), i, shader) {
        json_array_append_new(shaders, json_pack("{sO sO}", "template", json_object_get(shader, "template"), "values",
                                                 json_object_get(shader, "values")));
    }
    if (json_array_size(shaders) > 0 && !json_object_get(json_object_get(plan, "buffers"), "copies")) {
        json_object_set_new(
            entry, "example",
            json_pack("{ss ss sO}", "case", call->source->name, "profile", target.profile.name, "shaders", shaders));
    }
    json_decref(shaders);
    json_decref(plan);
}

static wgf_status survey_call(survey *s, const lab_call *call, wgf_error *error) {
    static const wgf_rows no_rows;
    for (const wgf_variant *const *variant = call->op->core->variants; *variant; variant++) {
        json_t *entry = find_entry(s, call, *variant);
        if (!entry) return wgf_fail_memory(error);
        for (size_t i = 0; i < WGF_COUNT(s->profiles); i++) {
            lab_target target = {.profile = s->profiles[i],
                                 .rows = &no_rows,
                                 .templates = s->templates,
                                 .forced.variant = (*variant)->name};
            target.profile.caps.checks = 1;
            lab_keep_to_standard(&target.profile.caps, (*variant)->features & WGF_FEATURE_MATRIX);
            WGF_TRY(note_steps(call, *variant, &target.profile.caps, json_object_get(entry, "templates"), error));
            bool is_forced = call->source->choice.variant || call->source->choice.knobs;
            if (!json_object_get(entry, "example") && !is_forced) add_example(entry, call, target);
        }
    }
    return WGF_OK;
}

wgf_status lab_survey_variants(const lab_cases *cases, jinja_environment *templates, json_t **variants,
                               wgf_error *error) {
    survey s = {.templates = templates, .variants = *variants = json_object()};
    for (size_t i = 0; i < WGF_COUNT(s.profiles); i++)
        WGF_TRY(wgf_profile_find(profile_names[i], &s.profiles[i], error));
    for (const lab_case *source = cases->items; source < cases->items + cases->count; source++) {
        lab_call call;
        wgf_status status = lab_call_init(&call, source, error);
        if (status == WGF_UNSUPPORTED) continue;
        if (status == WGF_OK) status = survey_call(&s, &call, error);
        lab_call_free(&call);
        WGF_TRY(status);
    }
    const char *name = NULL;
    json_t *entry = NULL;
    void *next = NULL;
    json_object_foreach_safe(s.variants, next, name, entry) {
        if (!json_object_get(entry, "example")) json_object_del(s.variants, name);
    }
    return WGF_OK;
}
