// A package's files in memory.
#include "formats/package/digests.h"
#include "formats/package/package.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_INLINE = 100, JSON_FLAGS = JSON_ENCODE_ANY | JSON_REAL_PRECISION(9) };

void wgf_package_add(wgf_package *package, const char *name, const void *bytes, size_t length) {
    if (!package->files) package->files = json_object();
    package->failed |= json_object_set_new(package->files, name, json_stringn_nocheck(bytes, length)) != 0;
}

void wgf_package_add_text(wgf_package *package, const char *name, wgf_text *text) {
    wgf_package_add(package, name, wgf_text_string(text), text->length);
    package->failed |= text->failed;
    wgf_text_free(text);
}

// Jansson would give every number a line. Here, what is short stays on one, as does a list of numbers.
static void append_json(wgf_text *text, json_t *value, int indent) {
    char *line = json_dumps(value, JSON_FLAGS);
    text->failed |= !line;
    bool is_object = json_is_object(value);
    bool may_break = is_object || (json_is_array(value) && !json_is_number(json_array_get(value, 0)));
    bool breaks = line && may_break && strlen(line) > MOST_INLINE;
    if (line && !breaks) wgf_text_printf(text, "%s", line);
    free(line);
    if (!breaks) return;

    wgf_text_printf(text, "%c", is_object ? '{' : '[');
    void *member = json_object_iter(value);
    for (size_t i = 0; member || i < json_array_size(value); i++, member = json_object_iter_next(value, member)) {
        wgf_text_printf(text, "%s\n%*s", i ? "," : "", indent + 2, "");
        if (member) {
            json_t *key = json_string(json_object_iter_key(member));
            append_json(text, key, 0);
            json_decref(key);
            wgf_text_printf(text, ": ");
        }
        append_json(text, member ? json_object_iter_value(member) : json_array_get(value, i), indent + 2);
    }
    wgf_text_printf(text, "\n%*s%c", indent, "", is_object ? '}' : ']');
}

void wgf_package_add_json(wgf_package *package, const char *name, json_t *root) {
    wgf_text text = {0};
    append_json(&text, root, 0);
    wgf_text_printf(&text, "\n");
    wgf_package_add_text(package, name, &text);
    json_decref(root);
}

json_t *wgf_package_digest(const wgf_package *package, wgf_error *error) {
    json_t *files = json_object(), *bytes = NULL;
    const char *name = NULL;
    wgf_status status = WGF_OK;
    json_object_foreach(package->files, name, bytes) {
        wgf_sha256 digest;
        status = wgf_sha256_of_bytes(json_string_value(bytes), json_string_length(bytes), &digest, error);
        if (status == WGF_OK && json_object_set_new(files, name, json_string(digest.text)) != 0)
            status = wgf_fail_memory(error);
        if (status != WGF_OK) break;
    }
    json_t *digest = status == WGF_OK ? json_pack("{ss sO}", "algorithm", "sha256", "files", files) : NULL;
    if (status == WGF_OK && !digest) (void)wgf_fail_memory(error);
    json_decref(files);
    return digest;
}

void wgf_package_free(wgf_package *package) {
    json_decref(package->files);
    *package = (wgf_package){0};
}
