#include "lab/op.h"

#include <string.h>

static const lab_op *const ops[] = {
#define WGF_OP(name) &lab_##name##_op,
#include "ops/ops.def"
#undef WGF_OP
    NULL,
};

static const lab_standard *const standards[] = {&lab_packed_multi_head_attention, NULL};

const lab_op *lab_op_by_name(const char *name, const lab_standard **standard) {
    const lab_standard *const *found = standards;
    while (*found && strcmp((*found)->name, name) != 0)
        found++;
    if (standard) *standard = *found;
    if (*found) return (*found)->op;
    const lab_op *const *op = ops;
    while (*op && strcmp((*op)->core->name, name) != 0)
        op++;
    return *op;
}

void lab_list_op_names(wgf_text *names) {
    for (const lab_op *const *op = ops; *op; op++)
        wgf_text_list(names, (*op)->core->name);
    for (const lab_standard *const *standard = standards; *standard; standard++)
        wgf_text_list(names, (*standard)->name);
}
