#include "lab/export/export.h"

#include "base/embedded.h"
#include "formats/package/verify.h"
#include "lab/export/sample.h"
#include "lab/export/templates.h"
#include "lab/export/variants.h"

#include <ctype.h>
#include <string.h>

#define PLAN_FILE "plan.json"

extern const wgf_embedded_file lab_case_files[], lab_package_texts[];

// The embedded file whose path ends in `folder`/`name`, or NULL.
static const char *find_text(const wgf_embedded_file *files, const char *folder, const char *name) {
    wgf_text ending = {0};
    wgf_text_printf(&ending, "%s%s/%s", *folder ? "/" : "", folder, name);
    for (; files->name; files++) {
        size_t length = strlen(files->name);
        if (length >= ending.length && strcmp(files->name + length - ending.length, wgf_text_string(&ending)) == 0)
            break;
    }
    wgf_text_free(&ending);
    return files->text;
}

static wgf_status add_documents(lab_export *export, wgf_error *error) {
    static const char *const case_files[] = {"test.json", "bench.json", NULL};
    for (const char *const *name = case_files; *name; name++) {
        const char *cases = find_text(lab_case_files, export->op, *name);
        if (!cases) return wgf_fail(error, WGF_FAILED, "%s has no %s to export", export->op, *name);
        wgf_package_add(&export->package, *name, cases, strlen(cases));
    }
    wgf_text text = {0};
    wgf_text_printf(&text, "%s", find_text(lab_package_texts, "", "LICENSE"));
    wgf_package_add_text(&export->package, "LICENSE", &text);
    wgf_text_printf(&text, "# %s\n\n%s", export->op, find_text(lab_package_texts, "", "package-readme.md"));
    wgf_package_add_text(&export->package, "README.md", &text);
    return WGF_OK;
}

// Moves each shader's text from the plan to a file, named after its number and its template.
static void add_shaders(lab_export *export) {
    json_t *shader = NULL;
    size_t number = 0;
    json_array_foreach(json_object_get(export->plan, "shaders"), number, shader) {
        const char *template = json_string_value(json_object_get(shader, "template"));
        const char *wgsl = json_string_value(json_object_get(shader, "wgsl"));
        json_t *file = json_sprintf("shader-%zu-%.*s.wgsl", number, (int)strcspn(template, "."), template);
        lab_add_template(&export->package, template);
        wgf_package_add(&export->package, json_string_value(file), wgsl, strlen(wgsl));
        json_object_set_new(shader, "file", file);
        json_object_del(shader, "wgsl");
    }
}

static wgf_status add_plan(lab_export *export, wgf_error *error) {
    lab_layout layout;
    lab_layout_init(&layout, export->call, false);
    WGF_TRY(lab_plan_call(&layout, &export->target, &export->plan, error));
    add_shaders(export);
    wgf_status status = lab_add_sample(&layout, &export->package, export->plan, &export->no_sample);
    if (status != WGF_OK && status != WGF_UNSUPPORTED) return wgf_fail(error, status, "%s", export->no_sample.message);
    wgf_package_add_json(&export->package, PLAN_FILE, json_incref(export->plan));
    return WGF_OK;
}

// Adds the variants' templates, and gives metadata.json's map of them.
static json_t *add_templates(lab_export *export) {
    json_t *map = json_object(), *variant = NULL;
    const char *name = NULL;
    json_object_foreach(export->variants, name, variant) {
        json_t *templates = json_object_get(variant, "templates");
        for (size_t i = 0; i < json_array_size(templates); i++)
            lab_add_template(&export->package, json_string_value(json_array_get(templates, i)));
        json_object_set(map, name, templates);
    }
    return map;
}

static wgf_status add_metadata(lab_export *export, json_t *variant_map, wgf_error *error) {
    json_t *digest = wgf_package_digest(&export->package, error);
    if (!digest) return error->status;
    wgf_text id = {0};
    for (const char *letter = export->op; *letter; letter++)
        wgf_text_printf(&id, "%s%c", id.length ? "" : "_", *letter == '.' ? '_' : tolower((unsigned char)*letter));
    wgf_text_printf(&id, "_webgpu_%.7s", export->provenance.commit);
    wgf_package_add_json(&export->package, WGF_PACKAGE_METADATA,
                         json_pack("{ss ss si ss s{ss} so s{s{ss sb}} s{sO}}", "name", export->op, "id", id.data,
                                   "version", LAB_PACKAGE_VERSION, "license", "Apache-2.0", "backend", "type", "webgpu",
                                   "digest", digest, "provenance", "kernel", "sha", export->provenance.commit, "dirty",
                                   export->provenance.dirty, "webgpu", "variants", variant_map));
    wgf_text_free(&id);
    return WGF_OK;
}

wgf_status lab_export_make(lab_export *export, wgf_error *error) {
    WGF_TRY(add_documents(export, error));
    if (export->call) WGF_TRY(add_plan(export, error));
    WGF_TRY(lab_survey_variants(export->cases, export->target.templates, &export->variants, error));
    json_t *variant_map = add_templates(export);
    wgf_package_add_json(&export->package, WGF_PACKAGE_MANIFEST,
                         json_pack("{ss si ss ss ss* sO}", "format", WGF_PACKAGE_FORMAT, "formatVersion",
                                   LAB_PACKAGE_VERSION, "name", export->op, "wgflash", wgf_version(), "plan",
                                   export->plan ? PLAN_FILE : NULL, "variants", export->variants));
    wgf_status status = add_metadata(export, variant_map, error);
    json_decref(variant_map);
    return status;
}

void lab_export_free(lab_export *export) {
    wgf_package_free(&export->package);
    json_decref(export->variants);
    json_decref(export->plan);
}
