// `wgflash export`: an operator's kernels as a package, for engines that cannot link C.
#include "lab/export/export.h"
#include "arguments.h"
#include "base/array.h"
#include "cases.h"
#include "device.h"
#include "lab/export/variants.h"
#include "lab/export/words.h"
#include "lab/op.h"
#include "print.h"
#include "tuning.h"

#include <stdio.h>
#include <string.h>

extern const lab_provenance cli_provenance;

typedef struct job {
    const cli_arguments *arguments;
    wgf_arena arena;
    lab_cases own_cases, given_cases;
    lab_call call;
    cli_target target;
    wgf_text knobs, explanation;
    lab_export export;
} job;

// ---- Shapes

static wgf_status refuse_case(const lab_cases *cases, const char *op, const char *name, wgf_error *error) {
    wgf_text names = {0};
    for (size_t i = 0; i < cases->count; i++) {
        if (strcmp(cases->items[i].op, op) == 0) wgf_text_list(&names, cases->items[i].name);
    }
    wgf_error_set(error, WGF_INVALID, "%s: there is no case \"%.100s\"; there are %s", op, name,
                  names.length ? names.data : "none for this operator");
    wgf_text_free(&names);
    return WGF_INVALID;
}

static wgf_status take_case(job *j, const char *name, wgf_error *error) {
    const char *op = j->export.op, *file = cli_value(j->arguments, "from");
    if (cli_operand_count(j->arguments) > 1)
        return wgf_fail(error, WGF_INVALID, "--case gives the shapes and options, so \"%s\" must go",
                        cli_operand(j->arguments, 1));
    if (file) WGF_TRY(cli_read_cases(file, op, "test.json", &j->given_cases, error));
    const lab_cases *cases = file ? &j->given_cases : &j->own_cases;
    for (const lab_case *source = cases->items; source < cases->items + cases->count; source++) {
        if (strcmp(source->name, name) == 0 && strcmp(source->op, op) == 0)
            return lab_call_init(&j->call, source, error);
    }
    return refuse_case(cases, op, name, error);
}

static wgf_status refuse_options(const job *j, const char *const *names, const char *reason, wgf_error *error) {
    for (; *names; names++) {
        if (cli_value(j->arguments, *names)) return wgf_fail(error, WGF_INVALID, "--%s %s", *names, reason);
    }
    return WGF_OK;
}

// Leaves j->export.call NULL if no shapes are given.
static wgf_status read_call(job *j, wgf_error *error) {
    static const char *const for_plans[] = {"profile",       "matrix",           "without", "limits",
                                            "checks",        "variant",          "set",     "tuning",
                                            "binding-limit", "submission-limit", NULL};
    const char *name = cli_value(j->arguments, "case");
    if (name) {
        WGF_TRY(take_case(j, name, error));
    } else if (cli_value(j->arguments, "from")) {
        return wgf_fail(error, WGF_INVALID, "--from needs --case NAME");
    } else if (cli_operand_count(j->arguments) > 1) {
        const lab_attr *words = NULL;
        size_t count = 0;
        WGF_TRY(cli_read_attrs(j->arguments, &j->arena, &words, &count, error));
        WGF_TRY(lab_call_from_words(&j->call, j->export.op, words, count, &j->arena, error));
    } else {
        return refuse_options(j, for_plans, "needs shapes to plan for: give option=value, or --case NAME", error);
    }
    j->export.call = &j->call;
    return WGF_OK;
}

// ---- The device

// The user's words come after the defaults, and so win. WGFLASH_TUNING is not heeded: one command, one package.
static wgf_status find_target(job *j, wgf_error *error) {
    static const cli_word defaults[] = {{"profile", LAB_PLAINEST_PROFILE}, {"checks", "on"}, {"tuning", "shipped"}};
    cli_arguments all = {j->arguments->command, NULL, WGF_COUNT(defaults) + j->arguments->count, NULL};
    all.words = wgf_arena_alloc(&j->arena, all.count * sizeof *all.words);
    if (!all.words) return wgf_fail_memory(error);
    memcpy(all.words, defaults, sizeof defaults);
    memcpy(all.words + WGF_COUNT(defaults), j->arguments->words, j->arguments->count * sizeof *all.words);
    return cli_find_target(&all, &j->target, error);
}

static wgf_status read_target(job *j, wgf_error *error) {
    lab_target *target = &j->export.target;
    const lab_choice *own = &j->call.source->choice;
    const char *variant = cli_value(j->arguments, "variant");
    uint32_t millions = 0;
    WGF_TRY(cli_read_knobs(j->arguments, &j->knobs, error));
    WGF_TRY(cli_number(j->arguments, "submission-limit", 1, UINT32_MAX, &millions, error));
    WGF_TRY(find_target(j, error));
    target->profile = j->target.profile;
    target->explanation = &j->explanation;
    target->rows = &j->target.rows;
    target->forced = (wgf_forced){variant ? variant : own->variant, j->knobs.data ? j->knobs.data : own->knobs};
    target->most_operations = millions * UINT64_C(1000000);
    bool forces_matrix = target->forced.variant && strcmp(target->forced.variant, "matrix") == 0;
    lab_keep_to_standard(&target->profile.caps, forces_matrix || cli_value(j->arguments, "matrix"));
    return WGF_OK;
}

// ---- The command

static wgf_status print_summary(const job *j, wgf_error *error) {
    const lab_export *export = &j->export;
    size_t files = json_object_size(export->package.files), variants = json_object_size(export->variants);
    size_t dispatches = json_array_size(json_object_get(export->plan, "dispatches"));
    const char *algorithm = json_string_value(json_object_get(export->plan, "algorithm"));
    bool has_sample = json_object_get(export->plan, "sample") != NULL;
    wgf_text out = {0};
    if (cli_value(j->arguments, "json")) {
        wgf_text_printf(&out, "{\"name\": \"%s\", \"files\": %zu, \"variants\": %zu", export->op, files, variants);
        if (export->plan) {
            wgf_text_printf(&out, ", \"algorithm\": \"%s\", \"dispatches\": %zu, \"sample\": %s", algorithm, dispatches,
                            has_sample ? "true" : "false");
        }
        wgf_text_printf(&out, "}\n");
    } else {
        wgf_text_printf(&out, "%s: %zu files, %zu variant%s", export->op, files, variants, variants == 1 ? "" : "s");
        if (export->plan) {
            wgf_text_printf(&out, "; %s on the profile %s, in %zu dispatch%s", algorithm, export->target.profile.name,
                            dispatches, dispatches == 1 ? "" : "es");
        }
        wgf_text_printf(&out, "\n");
    }
    if (export->plan && !has_sample) cli_message("the plan has no sample: %s", export->no_sample.message);
    return cli_write_and_free(&out, error);
}

static wgf_status run_job(job *j, wgf_error *error) {
    static const char *const for_devices[] = {"device", "runtime", NULL};
    const char *op = j->export.op, *folder = cli_value(j->arguments, "output");
    if (!op || !folder || !*folder) return wgf_fail(error, WGF_INVALID, "export needs an operator and --output DIR");
    if (!lab_op_by_name(op, NULL)) return cli_unknown_op("there is no operator", op, error);
    WGF_TRY(refuse_options(j, for_devices, "does not apply, as export opens no GPU: give --profile NAME", error));
    WGF_TRY(cli_read_cases(op, NULL, "test.json", &j->own_cases, error));
    WGF_TRY(cli_read_cases(op, NULL, "bench.json", &j->own_cases, error));
    WGF_TRY(read_call(j, error));
    if (j->export.call) WGF_TRY(read_target(j, error));
    j->export.target.templates = jinja_environment_create(wgf_load_shader, NULL);
    if (!j->export.target.templates) return wgf_fail_memory(error);
    WGF_TRY(lab_export_make(&j->export, error));
    WGF_TRY(wgf_package_write(&j->export.package, op, folder, cli_value(j->arguments, "force") != NULL, error));
    if (cli_value(j->arguments, "explain")) fputs(wgf_text_string(&j->explanation), stderr);
    return print_summary(j, error);
}

static wgf_status export_package(const cli_arguments *arguments, wgf_error *error) {
    job j = {.arguments = arguments};
    j.export = (lab_export){.op = cli_operand(arguments, 0), .provenance = cli_provenance, .cases = &j.own_cases};
    wgf_status status = run_job(&j, error);
    if (status != WGF_OK) cli_make_printable(error);
    lab_export_free(&j.export);
    jinja_environment_release(j.export.target.templates);
    wgf_text_free(&j.explanation);
    wgf_text_free(&j.knobs);
    wgf_rows_free(&j.target.rows);
    lab_call_free(&j.call);
    lab_cases_free(&j.given_cases);
    lab_cases_free(&j.own_cases);
    wgf_arena_free(&j.arena);
    return status;
}

static const cli_option options[] = {
    {"output", "DIR", "the package's folder"},
    {"case", "NAME", "plan for this case, in place of a desc's fields (m=64) or tensors (a=f16:64x64)"},
    {"from", "FILE", "the case file that has it (default: the operator's own cases)"},
    {"matrix", NULL, "let the plan use subgroup matrices, which are not standard WebGPU"},
    {"force", NULL, "write even if the folder holds other files"},
    {0},
};

const cli_command cli_export = {"export", "OP [option=value...] --output DIR",
                                "Write an operator's kernels as a package, with no GPU", options, export_package};
