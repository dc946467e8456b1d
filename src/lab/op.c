#include "lab/op.h"

#include <string.h>

static const lab_op *const ops[] = {
#define WGF_OP(name) &lab_##name##_op,
#include "ops.def"
#undef WGF_OP
    NULL,
};

static const lab_standard *const tables[] = {
#define LAB_STANDARDS(file) lab_##file##_standards,
#include "standards.def"
#undef LAB_STANDARDS
    NULL,
};

static const lab_standard *find_standard(const char *name) {
    for (const lab_standard *const *table = tables; *table; table++) {
        for (const lab_standard *standard = *table; standard->name; standard++) {
            if (strcmp(standard->name, name) == 0) return standard;
        }
    }
    return NULL;
}

const lab_op *lab_op_by_name(const char *name, const lab_standard **standard) {
    const lab_standard *found = find_standard(name);
    if (standard) *standard = found;
    if (found) return found->op;
    const lab_op *const *op = ops;
    while (*op && strcmp((*op)->core->name, name) != 0)
        op++;
    return *op;
}

void lab_list_op_names(wgf_text *names) {
    for (const lab_op *const *op = ops; *op; op++)
        wgf_text_list(names, (*op)->core->name);
    for (const lab_standard *const *table = tables; *table; table++) {
        for (const lab_standard *standard = *table; standard->name; standard++)
            wgf_text_list(names, standard->name);
    }
}
