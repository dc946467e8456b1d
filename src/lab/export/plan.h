// A call planned for a described device, as the plan.json of docs/packages.md.
#ifndef WGF_LAB_EXPORT_PLAN_H
#define WGF_LAB_EXPORT_PLAN_H

#include "lab/layout.h"
#include "planner/profile.h"
#include "planner/rows.h"
#include "template/template.h"
#include "template/value.h"

#include <jansson.h>

enum { LAB_PACKAGE_VERSION = 1 };

typedef struct lab_target {
    wgf_profile profile;
    const wgf_rows *rows;
    jinja_environment *templates;
    wgf_forced forced;        // for the call's main operator
    uint64_t most_operations; // in a dispatch. 0: no limit
    wgf_text *explanation;    // receives the reasons for each choice
} lab_target;

// Keeps a profile to what any WebGPU runtime takes, but for Dawn's subgroup matrices if `with_matrices`.
void lab_keep_to_standard(wgf_caps *caps, bool with_matrices);

// Each of the plan's shaders has its text under "wgsl", and no "file" yet. Release *plan even after a failure.
wgf_status lab_plan_call(const lab_layout *layout, const lab_target *target, json_t **plan, wgf_error *error);

// What a plan calls one of the layout's buffers.
const char *lab_buffer_name(const lab_layout *layout, uint32_t buffer);

// The `requires` of a plan that has all else; NULL if out of memory.
json_t *lab_plan_requirements(const json_t *plan, const wgf_caps *caps, uint32_t workgroup_bytes);

// A template's values.
json_t *lab_values_as_json(jinja_value value);

#endif
