// The public functions on tuned rows.
#include "planner/tuning_text.h"
#include "runtime/context.h"

const wgf_rows *wgf_context_rows(wgf_context *context) {
    wgf_tuning *tuning = &context->tuning;
    if (tuning->is_read) return &tuning->rows;
    const wgf_adapter *adapter = wgf_context_info(context)->adapter;
    // wgf_context_add_tuning has told of bad lines, and a row that is lost costs only speed.
    wgf_error ignored;
    wgf_rows_free(&tuning->rows);
    if (!tuning->without_built_in) wgf_rows_add_shipped(&tuning->rows, adapter, &ignored);
    wgf_rows_add(&tuning->rows, adapter, tuning->text.data, tuning->text.length, &ignored);
    tuning->is_read = true;
    return &tuning->rows;
}

wgf_status wgf_context_add_tuning(wgf_context *context, const void *text, size_t size) {
    WGF_TRY(wgf_context_check(context));
    if (!text && size > 0) return wgf_refuse_null(context, "wgf_context_add_tuning", "text");
    const wgf_adapter *adapter = wgf_context_info(context)->adapter;
    wgf_error *error = &context->error;
    // Read by itself first, so that a sentence gives the caller's own line numbers.
    wgf_rows rows = {0};
    wgf_status verdict = wgf_rows_add(&rows, adapter, text, size, error);
    wgf_rows_free(&rows);
    // A device's rows stay apart from its architecture's, which they outrank.
    wgf_text *all = &context->tuning.text;
    wgf_status status = wgf_tuning_merge(all, wgf_span_of(text, size), adapter, WGF_FIT_DEVICE, error);
    // The text is given back as a string, which a damaged line must not cut short.
    for (size_t i = 0; i < all->length; i++) {
        if (all->data[i] == '\0') all->data[i] = '\x7f';
    }
    context->tuning.is_read = false;
    return status == WGF_OK ? verdict : status;
}

const char *wgf_context_tuning(const wgf_context *context) {
    return context ? wgf_text_string(&context->tuning.text) : "";
}

wgf_status wgf_context_reset_tuning(wgf_context *context, uint32_t built_in) {
    WGF_TRY(wgf_context_check(context));
    wgf_tuning_free(&context->tuning);
    context->tuning.without_built_in = !built_in;
    return WGF_OK;
}

void wgf_tuning_free(wgf_tuning *tuning) {
    wgf_text_free(&tuning->text);
    wgf_rows_free(&tuning->rows);
    *tuning = (wgf_tuning){0};
}
