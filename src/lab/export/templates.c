#include "lab/export/templates.h"

#include "base/embedded.h"

#include <stdio.h>
#include <string.h>

extern const wgf_embedded_file wgf_shader_files[];

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

lab_file_name lab_template_name(const char *path) {
    lab_file_name name;
    path = strchr(path, '/') + 1;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(path, "\""), path);
    for (char *slash = name.text; (slash = strchr(slash, '/'));)
        *slash = '-';
    return name;
}

// The next string in a template that is a path, from just after its opening quote; or NULL.
static const char *find_path(const char *text) {
    while ((text = strchr(text, '"'))) {
        text++;
        if (starts_with(text, "ops/") || starts_with(text, "wgsl/")) return text;
    }
    return NULL;
}

static void add_with_includes(wgf_package *package, const char *name, const char *source) {
    wgf_text text = {0};
    const char *rest = source;
    for (const char *path = NULL; (path = find_path(rest)); rest = path + strcspn(path, "\""))
        wgf_text_printf(&text, "%.*s%s", (int)(path - rest), rest, lab_template_name(path).text);
    wgf_text_printf(&text, "%s", rest);
    wgf_package_add_text(package, name, &text);
    for (const char *path = source; !package->failed && (path = find_path(path));)
        lab_add_template(package, lab_template_name(path).text);
}

// A name that a template computes starts with a folder, and stands for all in it.
void lab_add_template(wgf_package *package, const char *name) {
    for (const wgf_embedded_file *file = wgf_shader_files; file->name; file++) {
        lab_file_name own = lab_template_name(file->name);
        if (starts_with(own.text, name) && !json_object_get(package->files, own.text))
            add_with_includes(package, own.text, file->text);
    }
}
