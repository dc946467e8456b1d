#include "ops/registry.h"

#include "base/embedded.h"

#include <string.h>

extern const wgf_embedded_file wgf_shader_files[];

const wgf_op *const wgf_ops[] = {
#define WGF_OP(name) &wgf_##name##_op,
#include "ops.def"
#undef WGF_OP
    NULL,
};

const wgf_op *wgf_op_by_name(const char *name) {
    const wgf_op *const *op = wgf_ops;
    while (*op && strcmp((*op)->name, name) != 0)
        op++;
    return *op;
}

const wgf_op *wgf_op_by_tag(uint32_t tag) {
    const wgf_op *const *op = wgf_ops;
    while (*op && (*op)->tag != tag)
        op++;
    return *op;
}

const char *wgf_load_shader(const char *name, void *unused) {
    (void)unused;
    for (const wgf_embedded_file *file = wgf_shader_files; file->name; file++) {
        if (strcmp(file->name, name) == 0) return file->text;
    }
    return NULL;
}
