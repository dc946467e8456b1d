// A package's shader templates. Its folder is flat, so "ops/matmul/tiled.wgsl.jinja" becomes
// "matmul-tiled.wgsl.jinja" and "wgsl/prelude.wgsl.jinja" becomes "prelude.wgsl.jinja", also where a template names
// one.
#ifndef WGF_LAB_EXPORT_TEMPLATES_H
#define WGF_LAB_EXPORT_TEMPLATES_H

#include "formats/package/package.h"

typedef struct lab_file_name {
    char text[96];
} lab_file_name;

// `path` is a template's under src, or the start of one, and may end at a double quote.
lab_file_name lab_template_name(const char *path);

// Adds the template of this name in a package, and all that it may include.
void lab_add_template(wgf_package *package, const char *name);

#endif
