// Making a kernel package in memory. See docs/packages.md.
#ifndef WGF_LAB_EXPORT_EXPORT_H
#define WGF_LAB_EXPORT_EXPORT_H

#include "formats/package/package.h"
#include "lab/export/plan.h"
#include "lab/files/case_file.h"

// The source tree as it was when the program was built; cmake/provenance.cmake writes it.
typedef struct lab_provenance {
    const char *commit;
    bool dirty;
} lab_provenance;

typedef struct lab_export {
    const char *op;
    lab_provenance provenance;
    const lab_cases *cases; // the operator's own: those of test.json, then those of bench.json
    const lab_call *call;   // to be planned for `target`. NULL for a package of templates alone
    lab_target target;

    wgf_package package;
    json_t *variants, *plan;
    wgf_error no_sample; // why the plan has none, if its status is not WGF_OK
} lab_export;

// Fills in the fields from `package` on, which start as zeros. Free them even after a failure.
wgf_status lab_export_make(lab_export *export, wgf_error *error);
void lab_export_free(lab_export *export);

#endif
