// Reads a JSON list of WGSL modules on standard input, and writes the list of the numbers of those that the runtime
// rejects. It makes no pipelines.
#include "driver/internal.h"
#include "runtime/context.h"

#include <jansson.h>
#include <stdio.h>

int main(void) {
    wgf_context *context = NULL;
    if (wgf_context_open(NULL, NULL, NULL, &context) != WGF_OK || wgf_wait(context) != WGF_OK) {
        fprintf(stderr, "%s\n", wgf_context_error(context));
        wgf_context_release(context);
        return 1;
    }
    json_t *modules = json_loadf(stdin, 0, NULL), *rejected = json_array();
    for (size_t i = 0; i < json_array_size(modules); i++) {
        if (!wgf_driver_accepts(context->driver, json_string_value(json_array_get(modules, i)), false))
            json_array_append_new(rejected, json_integer((json_int_t)i));
    }
    int failed = !modules || json_dumpf(rejected, stdout, JSON_COMPACT) != 0;
    json_decref(rejected);
    json_decref(modules);
    wgf_context_release(context);
    return failed;
}
