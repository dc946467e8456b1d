// Each `p.name` becomes `known().name`. The values come from a function, since WGSL would evaluate a `const` itself,
// and refuse a shader that divides by 0 in a branch that never runs.
#include "planner/specialize.h"

#include <inttypes.h>
#include <string.h>

static bool is_in_name(char c) {
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool starts_with_words(const char *text, const char *words) {
    size_t length = strlen(words);
    return strncmp(text, words, length) == 0 && !is_in_name(text[length]);
}

// A compiler that knew a float could fold it into others, and round differently. Nor may it know the zero that shaders
// use to stop just that.
static bool stays_uniform(const wgf_launch *launch, const char *member) {
    for (const wgf_uniform *uniform = launch->uniforms; uniform < launch->uniforms + launch->uniform_count; uniform++) {
        if (starts_with_words(member, uniform->name)) return strcmp(uniform->type, "f32") == 0;
    }
    return starts_with_words(member, "workgroups >> 31u");
}

static void write_known(wgf_text *wgsl, const wgf_dispatch *dispatch, const wgf_launch *launch) {
    const uint32_t *word = dispatch->uniforms;
    wgf_text_printf(wgsl, "\nfn known() -> Params {\n  return Params(\n");
    for (const wgf_operand *x = launch->operands; x < launch->operands + launch->operand_count; x++) {
        if (!x->tensor.dtype) continue;
        wgf_text_printf(wgsl, "    Tensor(vec4u(%" PRIu32 ", %" PRIu32 ", %" PRIu32 ", %" PRIu32 "), %" PRIu32 "),\n",
                        word[0], word[1], word[2], word[3], word[WGF_MAX_RANK]);
        word += WGF_TENSOR_WORDS;
    }
    for (const wgf_uniform *x = launch->uniforms; x < launch->uniforms + launch->uniform_count; x++, word++)
        wgf_text_printf(wgsl, "    %" PRIu32 ",\n", stays_uniform(launch, x->name) ? 0 : *word);
    wgf_text_printf(wgsl, "    %" PRIu32 ", %" PRIu32 ");\n}\n", word[0], word[1]); // the grid's
}

wgf_status wgf_dispatch_specialize(wgf_dispatch *dispatch, const wgf_launch *launch, wgf_error *error) {
    wgf_text wgsl = {0};
    const char *start = dispatch->wgsl.data, *copied = start;
    for (const char *use = start; (use = strstr(use, "p.")); use++) {
        if ((use > start && is_in_name(use[-1])) || stays_uniform(launch, use + 2)) continue;
        wgf_text_append(&wgsl, copied, (size_t)(use - copied));
        wgf_text_printf(&wgsl, "known()");
        copied = use + 1;
    }
    wgf_text_append(&wgsl, copied, strlen(copied));
    write_known(&wgsl, dispatch, launch);
    wgf_text_free(&dispatch->wgsl);
    dispatch->wgsl = wgsl;
    return wgsl.failed ? wgf_fail_memory(error) : WGF_OK;
}
