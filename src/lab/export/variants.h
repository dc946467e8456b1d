// The variants of a package: which templates each launches, and values to render them with.
#ifndef WGF_LAB_EXPORT_VARIANTS_H
#define WGF_LAB_EXPORT_VARIANTS_H

#include "lab/files/case_file.h"
#include "template/template.h"

// The profile that has nothing beyond WebGPU's guarantees.
#define LAB_PLAINEST_PROFILE "minimum"

// Finds a manifest's `variants` from an operator's own cases. Release *variants even after a failure.
wgf_status lab_survey_variants(const lab_cases *cases, jinja_environment *templates, json_t **variants,
                               wgf_error *error);

#endif
