// Inputs for a plan, and the outputs that the float64 reference expects of them.
#ifndef WGF_LAB_EXPORT_SAMPLE_H
#define WGF_LAB_EXPORT_SAMPLE_H

#include "formats/package/package.h"
#include "lab/layout.h"

// Adds the sample's files to the package, and `sample` to the plan. WGF_UNSUPPORTED comes with a clause on why this
// call can have none, and adds nothing.
wgf_status lab_add_sample(const lab_layout *layout, wgf_package *package, json_t *plan, wgf_error *error);

#endif
