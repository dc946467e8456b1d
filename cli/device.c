#include "device.h"

#include "arguments.h"
#include "formats/pipeline_cache.h"
#include "lab/stage.h"
#include "ops/registry.h"
#include "trace.h"
#include "tuning.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

const cli_option cli_gpu_options[] = {
    {"device", "N|TEXT", "an adapter, by number or part of its name (default: the fastest kind)"},
    {"runtime", "dawn|wgpu|PATH", "the webgpu.h library (also WGFLASH_RUNTIME)"},
    {"without", "LIST|all", "leave features off: f16, subgroups, matrix, immediates, timestamps"},
    {"limits", "default|best", "WebGPU's default limits, as on a phone, or the adapter's best"},
    {"binding-limit", "BYTES", "plan for a lower limit on a binding's size, to test splitting"},
    {"submission-limit", "MFLOP", "cut work into submissions of at most so many million operations"},
    {"checks", "on|off", "the runtime's bounds checks, which a browser always has (default: off)"},
    {"profile", "NAME", "plan for a device that is only described, and run nothing; `wgflash info` lists them"},
    {"tuning", "FILE|shipped|none", "the tuned rows to follow (also WGFLASH_TUNING; default: those in your cache)"},
    {"pipeline-cache", "on|off", "keep compiled pipelines in your cache folder, on Dawn (default: on)"},
    {"variant", "NAME", "force a variant, in each operator that has it"},
    {"set", "KNOB=VALUE,...", "force knobs, in each operator that has them"},
    {"explain", NULL, "say what was chosen, and why the other variants were not"},
    {0},
};

// ---- Opening

static wgf_status read_without(const cli_arguments *arguments, uint32_t *without, wgf_error *error) {
    const char *list = NULL, *item = NULL;
    size_t length = 0;
    for (size_t i = 0; (list = cli_value_at(arguments, "without", i)); i++) {
        while (cli_next_item(&list, &item, &length)) {
            uint32_t bits = 0;
            for (uint32_t bit = 0; wgf_feature_names[bit]; bit++) {
                if (cli_item_is(item, length, wgf_feature_names[bit])) bits = 1U << bit;
            }
            // Timestamps change no kernel, so "all" keeps them for `bench`.
            if (cli_item_is(item, length, "all")) {
                bits = WGF_FEATURE_F16 | WGF_FEATURE_SUBGROUPS | WGF_FEATURE_MATRIX | WGF_FEATURE_IMMEDIATES;
            }
            if (!bits) {
                return wgf_fail(
                    error, WGF_INVALID,
                    "--without has \"%.*s\", but takes f16, subgroups, matrix, immediates, timestamps or all",
                    (int)length, item);
            }
            *without |= bits;
        }
    }
    return WGF_OK;
}

static wgf_status read_either(const cli_arguments *arguments, const char *name, const char *yes, const char *no,
                              uint32_t *flag, wgf_error *error) {
    const char *text = cli_value(arguments, name);
    *flag = text && strcmp(text, yes) == 0;
    if (!text || *flag || strcmp(text, no) == 0) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "--%s is \"%s\", but must be %s or %s", name, text, yes, no);
}

// While adapters are listed, Dawn and the drivers write warnings about what we do not use: other adapters, displays,
// dynamic offsets. They have no switch for that. So standard error is held in a file meanwhile, and is passed on only
// if opening fails or `verbose` asks for it.
static wgf_status open_quietly(const wgf_open_options *options, bool verbose, wgf_context **context) {
    FILE *held = tmpfile();
    int original = held ? dup(STDERR_FILENO) : -1;
    if (original >= 0) dup2(fileno(held), STDERR_FILENO);
    wgf_status status = wgf_context_open(options, NULL, NULL, context);
    if (status == WGF_OK) status = wgf_wait(*context);
    if (original >= 0) {
        dup2(original, STDERR_FILENO);
        close(original);
        rewind(held);
        for (char line[512]; (verbose || status != WGF_OK) && fgets(line, sizeof line, held);)
            fputs(line, stderr);
    }
    if (held) fclose(held);
    return status;
}

wgf_status cli_read_open_options(const cli_arguments *arguments, wgf_open_options *options, wgf_error *error) {
    *options = *WGF_OPEN(.runtime = cli_value(arguments, "runtime"), .device = cli_value(arguments, "device"));
    WGF_TRY(read_without(arguments, &options->without, error));
    WGF_TRY(read_either(arguments, "limits", "default", "best", &options->default_limits, error));
    WGF_TRY(read_either(arguments, "checks", "on", "off", &options->checks, error));
    uint32_t binding_limit = 0;
    WGF_TRY(cli_number(arguments, "binding-limit", 1024, UINT32_MAX, &binding_limit, error));
    options->binding_limit = binding_limit;
    return WGF_OK;
}

wgf_status cli_submission_limit(const cli_arguments *arguments, const wgf_caps *caps, uint64_t *limit,
                                wgf_error *error) {
    // An integrated GPU usually drives a desktop, and may need seconds for one step of a model.
    uint32_t millions =
        caps && (caps->kind == WGF_ADAPTER_INTEGRATED || caps->kind == WGF_ADAPTER_UNKNOWN) ? 100000 : 0;
    WGF_TRY(cli_number(arguments, "submission-limit", 1, UINT32_MAX, &millions, error));
    *limit = millions * UINT64_C(1000000);
    return WGF_OK;
}

wgf_status cli_open_untuned(const cli_arguments *arguments, wgf_context **context, wgf_error *error) {
    if (cli_value(arguments, "profile")) {
        return wgf_fail(error, WGF_INVALID,
                        "--profile describes a device that cannot run anything, but `%s` needs one that can",
                        arguments->command->name);
    }
    wgf_open_options options;
    WGF_TRY(cli_read_open_options(arguments, &options, error));
    uint32_t compiles_afresh = 0;
    WGF_TRY(read_either(arguments, "pipeline-cache", "off", "on", &compiles_afresh, error));
    if (!compiles_afresh) wgf_keep_pipelines(&options);
    uint64_t limit = 0;
    WGF_TRY(cli_submission_limit(arguments, NULL, &limit, error));
    wgf_status status = open_quietly(&options, cli_value(arguments, "explain") != NULL, context);
    if (status == WGF_OK) status = cli_submission_limit(arguments, wgf_context_info(*context)->caps, &limit, error);
    if (status == WGF_OK) status = wgf_context_limit_submissions(*context, limit);
    if (status == WGF_OK) return WGF_OK;
    if (!*context) return wgf_fail_memory(error);
    wgf_error_set(error, status == WGF_INVALID ? WGF_INVALID : WGF_FAILED, "%s", wgf_context_error(*context));
    wgf_context_release(*context);
    *context = NULL;
    return status == WGF_INVALID ? WGF_INVALID : WGF_FAILED;
}

wgf_status cli_open_device(const cli_arguments *arguments, wgf_context **context, wgf_error *error) {
    WGF_TRY(cli_open_untuned(arguments, context, error));
    wgf_status status = cli_load_tuning(arguments, *context, error);
    if (status == WGF_OK) status = cli_trace_attach(arguments->trace, *context, error);
    if (status == WGF_OK) return WGF_OK;
    wgf_context_release(*context);
    *context = NULL;
    return status;
}

// ---- Forcing a choice

const char *cli_variant_for(const wgf_op *op, const char *variant) {
    for (const wgf_variant *const *known = op->variants; variant && *known; known++) {
        if (strcmp((*known)->name, variant) == 0) return variant;
    }
    return NULL;
}

static bool has_knob(const wgf_op *op, const char *name, size_t length) {
    for (const wgf_variant *const *variant = op->variants; *variant; variant++) {
        for (const wgf_knob *knob = (*variant)->knobs; knob && knob->name; knob++) {
            if (cli_item_is(name, length, knob->name)) return true;
        }
    }
    return false;
}

static bool has_knobs(const wgf_op *op, const char *knobs) {
    const char *item = NULL;
    size_t length = 0;
    while (cli_next_item(&knobs, &item, &length)) {
        if (!has_knob(op, item, strcspn(item, "=,"))) return false;
    }
    return true;
}

static bool some_op_has_knobs(const char *knobs) {
    const wgf_op *const *op = wgf_ops;
    while (*op && !has_knobs(*op, knobs))
        op++;
    return *op != NULL;
}

const char *cli_knobs_for(const wgf_op *op, const char *knobs) {
    if (!knobs || !*knobs) return NULL;
    return has_knobs(op, knobs) || !some_op_has_knobs(knobs) ? knobs : NULL;
}

wgf_status cli_read_variant(const cli_arguments *arguments, const char **variant, wgf_error *error) {
    *variant = cli_value(arguments, "variant");
    if (!*variant) return WGF_OK;
    for (const wgf_op *const *op = wgf_ops; *op; op++) {
        if (cli_variant_for(*op, *variant)) return WGF_OK;
    }
    return wgf_fail(error, WGF_INVALID, "--variant is \"%s\", which no operator has; `wgflash info` lists them",
                    *variant);
}

wgf_status cli_read_knobs(const cli_arguments *arguments, wgf_text *knobs, wgf_error *error) {
    const char *set = NULL;
    for (size_t i = 0; (set = cli_value_at(arguments, "set", i)); i++)
        wgf_text_printf(knobs, "%s%s", knobs->length ? "," : "", set);
    if (knobs->failed) return wgf_fail_memory(error);
    if (some_op_has_knobs(knobs->data)) return WGF_OK;
    return wgf_fail(error, WGF_INVALID,
                    "--set is \"%s\", but no operator has such knobs; `wgflash info --explain` lists them",
                    knobs->data);
}

wgf_status cli_force_all(wgf_context *context, const char *variant, const char *knobs) {
    for (const wgf_op *const *op = wgf_ops; *op; op++)
        WGF_TRY(wgf_context_force(context, (*op)->name, cli_variant_for(*op, variant), cli_knobs_for(*op, knobs)));
    return WGF_OK;
}

wgf_status cli_open_context(const cli_arguments *arguments, wgf_context **context, wgf_error *error) {
    const char *variant = NULL;
    wgf_text knobs = {0};
    *context = NULL;
    wgf_status status = cli_read_variant(arguments, &variant, error);
    if (status == WGF_OK) status = cli_read_knobs(arguments, &knobs, error);
    if (status == WGF_OK) status = cli_open_device(arguments, context, error);
    if (status == WGF_OK) status = lab_context_status(*context, cli_force_all(*context, variant, knobs.data), error);
    if (status != WGF_OK) {
        wgf_context_release(*context);
        *context = NULL;
    }
    wgf_text_free(&knobs);
    return status;
}
