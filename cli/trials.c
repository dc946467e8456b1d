// `wgflash check` and `wgflash bench`: the lab's trials, with cases from files and with waiting between the steps.
#include "arguments.h"
#include "base/sizes.h"
#include "cases.h"
#include "device.h"
#include "lab/models/bench.h"
#include "lab/op.h"
#include "lab/rehearsal.h"
#include "lab/stage.h"
#include "lab/tune/track.h"
#include "ops/registry.h"
#include "report.h"
#include "trace.h"
#include "tuning.h"

#include <string.h>

enum {
    MOST_CHOICES = 256,
    // Trials are created in groups, whose shaders compile side by side.
    GROUP_TRIALS = 32,
    GROUP_BYTES = 1 << 30,
};

typedef struct job {
    const cli_arguments *arguments;
    lab_purpose purpose;
    const char *variant;
    const char *knob_sets[MOST_CHOICES]; // each is tried in turn
    size_t knob_set_count;
    wgf_text joined_knobs;
    uint32_t random_count, seed, repeats;
    lab_cases cases;
    wgf_context *context; // NULL for a profile
    const wgf_caps *caps;
    cli_baseline baseline;
    cli_report report;
} job;

// ---- Choices

// In bench, each --set is a choice of its own, and a wrong one spoils only its row.
static wgf_status read_choices(job *j, wgf_error *error) {
    WGF_TRY(cli_read_variant(j->arguments, &j->variant, error));
    if (j->variant && cli_value(j->arguments, "all-variants")) {
        return wgf_fail(error, WGF_INVALID, "--variant and --all-variants exclude each other");
    }
    WGF_TRY(cli_number(j->arguments, "random-knobs", 1, MOST_CHOICES, &j->random_count, error));
    WGF_TRY(cli_number(j->arguments, "seed", 0, UINT32_MAX, &j->seed, error));
    if (j->random_count && cli_value(j->arguments, "set"))
        return wgf_fail(error, WGF_INVALID, "--set and --random-knobs exclude each other");
    if (j->purpose == LAB_CHECK || !cli_value(j->arguments, "set")) {
        WGF_TRY(cli_read_knobs(j->arguments, &j->joined_knobs, error));
        j->knob_sets[j->knob_set_count++] = j->joined_knobs.data;
        return WGF_OK;
    }
    for (const char *set = NULL; (set = cli_value_at(j->arguments, "set", j->knob_set_count));) {
        if (j->knob_set_count == MOST_CHOICES) {
            return wgf_fail(error, WGF_INVALID, "--set may be given at most %d times", MOST_CHOICES);
        }
        j->knob_sets[j->knob_set_count++] = set;
    }
    return WGF_OK;
}

// Adds `variant` under each set of knobs. Sets that are meant for other operators all come to the same choice.
static void add_choices(const job *j, const lab_case *source, const wgf_op *op, const char *variant,
                        lab_choice *choices, size_t *count) {
    bool has_unforced = false;
    for (size_t i = 0; i < j->knob_set_count; i++) {
        const char *knobs = cli_knobs_for(op, j->knob_sets[i]);
        if (!knobs && has_unforced) continue;
        has_unforced |= !knobs;
        choices[(*count)++] = (lab_choice){variant, knobs ? knobs : source->choice.knobs};
    }
}

// Adds none for a variant that refuses the case, or a case that runs as several operators.
static void add_random_choices(const job *j, const lab_case *source, const char *only, wgf_arena *arena,
                               lab_choice *choices, size_t *count) {
    lab_call call;
    wgf_error ignored;
    bool is_one_plan = lab_tunable_call_init(&call, source, &ignored) == WGF_OK;
    uint64_t seed = j->seed;
    for (const char *letter = source->name; *letter; letter++)
        seed = lab_hash(seed) ^ (unsigned char)*letter;
    for (size_t i = 0; is_one_plan && call.problem.op->variants[i]; i++) {
        const wgf_variant *variant = call.problem.op->variants[i];
        for (uint32_t draw = 0; draw < j->random_count && (!only || strcmp(only, variant->name) == 0); draw++) {
            wgf_choice choice;
            if (!lab_draw_choice(&call.problem, j->caps, variant, seed + draw, &choice)) break;
            lab_knobs knobs = lab_knobs_of(&choice);
            choices[(*count)++] = (lab_choice){variant->name, wgf_arena_copy(arena, knobs.text, strlen(knobs.text))};
        }
    }
    lab_call_free(&call);
}

// A case that names its variant runs with that one alone. NULL if out of memory.
static const lab_choice *list_choices(job *j, const lab_case *source, size_t *count) {
    const lab_op *known = lab_op_by_name(source->op, NULL);
    *count = !known;
    if (!known) return &source->choice;
    const wgf_op *op = known->core;
    size_t variant_count = 0;
    while (op->variants[variant_count])
        variant_count++;
    size_t each = wgf_max(j->knob_set_count, j->random_count);
    lab_choice *choices = wgf_arena_alloc(&j->cases.arena, variant_count * each * sizeof *choices);
    if (!choices) return NULL;
    const char *variant = source->choice.variant ? source->choice.variant : cli_variant_for(op, j->variant);
    if (j->random_count) {
        add_random_choices(j, source, variant, &j->cases.arena, choices, count);
    } else if (source->choice.variant || !cli_value(j->arguments, "all-variants")) {
        add_choices(j, source, op, variant, choices, count);
    } else {
        for (size_t i = 0; i < variant_count; i++)
            add_choices(j, source, op, op->variants[i]->name, choices, count);
    }
    return choices;
}

static lab_trial *create_trial(job *j, const lab_case *source) {
    size_t count = 0;
    const lab_choice *choices = list_choices(j, source, &count);
    return choices ? lab_trial_create(j->context, source, j->purpose, choices, count) : NULL;
}

static void begin(job *j, const wgf_device_info *info, lab_purpose table) {
    j->caps = info->caps;
    size_t name_width = strlen("case");
    for (const lab_case *source = j->cases.items; source < j->cases.items + j->cases.count; source++)
        name_width = wgf_max(name_width, cli_label_length(table, source->op, source->name));
    cli_report_begin(&j->report, j->arguments, info, table, name_width, &j->baseline);
}

// ---- Planning for a profile

static wgf_status plan_case(job *j, lab_rehearsal *rehearsal, const lab_case *source, wgf_error *error) {
    size_t count = 0;
    const lab_choice *choices = list_choices(j, source, &count);
    if (!choices) return wgf_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        lab_result result = {.name = source->name, .op = source->op, .choice = choices[i]};
        wgf_status status = lab_model_kind_of(source->op)
                                ? wgf_fail(&result.why, WGF_UNSUPPORTED, "a whole model needs a device")
                                : lab_rehearse(rehearsal, source, choices[i], &result.why);
        if (status != WGF_OK) result.outcome = status == WGF_UNSUPPORTED ? LAB_SKIPPED : LAB_FAILED;
        if (status == WGF_OK) {
            result.choice.variant = rehearsal->variant;
            result.explanation = rehearsal->explanation.data;
        }
        cli_report_add(&j->report, &result);
    }
    return WGF_OK;
}

static wgf_status plan_job(job *j, wgf_error *error) {
    cli_target target;
    WGF_TRY(cli_find_target(j->arguments, &target, error));
    wgf_device_info info = cli_target_info(&target);
    begin(j, &info, LAB_CHECK);
    lab_rehearsal rehearsal = {
        .lowering = {.caps = info.caps, .templates = jinja_environment_create(wgf_load_shader, NULL)},
        .rows = &target.rows,
        .guarded = j->purpose == LAB_CHECK};
    wgf_status status = rehearsal.lowering.templates ? WGF_OK : wgf_fail_memory(error);
    for (size_t i = 0; i < j->cases.count && status == WGF_OK; i++)
        status = plan_case(j, &rehearsal, &j->cases.items[i], error);
    jinja_environment_release(rehearsal.lowering.templates);
    wgf_text_free(&rehearsal.explanation);
    wgf_rows_free(&target.rows);
    return cli_report_end(&j->report, status, error);
}

// ---- Running

// A trial keeps its own failures. One that it was not told of, such as an error in a submission, fails all of it.
static wgf_status run_trial(job *j, lab_trial *trial, wgf_error *error) {
    lab_trial_run(trial, NULL, NULL);
    wgf_status status = lab_context_status(j->context, wgf_wait(j->context), error);
    bool explained = status == WGF_OK;
    lab_result *result = NULL;
    for (size_t i = 0; (result = lab_trial_result(trial, i)); i++)
        explained |= result->why.status == status && strcmp(result->why.message, error->message) == 0;
    for (size_t i = 0; (result = lab_trial_result(trial, i)); i++) {
        if (!explained && result->outcome != LAB_SKIPPED) {
            result->outcome = LAB_FAILED;
            result->why = *error;
        }
        cli_report_add(&j->report, result);
    }
    return status == WGF_DEVICE_LOST ? status : WGF_OK;
}

// A model holds several operators, so each choice is forced in all that it suits.
static wgf_status run_model(job *j, const lab_case *source, wgf_error *error) {
    for (size_t i = 0; i < j->knob_set_count; i++) {
        WGF_TRY(lab_context_status(j->context, cli_force_all(j->context, j->variant, j->knob_sets[i]), error));
        lab_model_bench *bench = lab_model_bench_start(j->context, source);
        if (!bench) return wgf_fail_memory(error);
        wgf_status status = lab_context_status(j->context, wgf_wait(j->context), error);
        lab_result *result = &bench->result;
        result->choice.knobs = j->knob_sets[i];
        if (status != WGF_OK) {
            result->outcome = LAB_FAILED;
            result->why = *error;
        }
        cli_report_add(&j->report, result);
        lab_model_bench_release(bench);
        if (status == WGF_DEVICE_LOST) return status;
    }
    return WGF_OK;
}

// Runs cases from *next on, and moves it past them.
static wgf_status run_group(job *j, size_t *next, wgf_error *error) {
    if (lab_model_kind_of(j->cases.items[*next].op)) return run_model(j, &j->cases.items[(*next)++], error);
    lab_trial *trials[GROUP_TRIALS] = {0};
    size_t count = 0;
    wgf_status status = WGF_OK;
    for (uint64_t bytes = 0; *next < j->cases.count && count < GROUP_TRIALS && bytes < GROUP_BYTES; count++) {
        if (lab_model_kind_of(j->cases.items[*next].op)) break;
        trials[count] = create_trial(j, &j->cases.items[(*next)++]);
        if (!trials[count]) {
            status = wgf_fail_memory(error);
            break;
        }
        bytes += lab_trial_bytes(trials[count]);
    }
    // A shader that fails to compile is reported with its trial.
    if (wgf_wait(j->context) == WGF_DEVICE_LOST) status = lab_context_status(j->context, WGF_DEVICE_LOST, error);
    for (size_t i = 0; i < count; i++) {
        if (status == WGF_OK) status = run_trial(j, trials[i], error);
        lab_trial_release(trials[i]);
    }
    return status;
}

static void apply_options(job *j) {
    for (size_t i = 0; i < j->cases.count; i++) {
        lab_case *each = &j->cases.items[i];
        each->specialized = cli_value(j->arguments, "specialize") != NULL;
        if (each->repeats < j->repeats) each->repeats = j->repeats;
    }
}

static wgf_status run_job(job *j, wgf_error *error) {
    WGF_TRY(read_choices(j, error));
    WGF_TRY(cli_number(j->arguments, "repeats", 1, LAB_MOST_REPEATS, &j->repeats, error));
    WGF_TRY(cli_baseline_load(&j->baseline, j->arguments, error));
    WGF_TRY(cli_gather_cases(j->arguments, j->purpose == LAB_CHECK ? "test.json" : "bench.json", &j->cases, error));
    apply_options(j);
    if (cli_value(j->arguments, "profile")) return plan_job(j, error);
    WGF_TRY(cli_open_device(j->arguments, &j->context, error));
    begin(j, wgf_context_info(j->context), j->purpose);
    wgf_status status = WGF_OK;
    for (size_t next = 0; next < j->cases.count && status == WGF_OK;)
        status = run_group(j, &next, error);
    return cli_report_end(&j->report, status, error);
}

static wgf_status run_for(lab_purpose purpose, const cli_arguments *arguments, wgf_error *error) {
    job j = {.arguments = arguments, .purpose = purpose};
    wgf_status status = run_job(&j, error);
    wgf_context_release(j.context);
    cli_baseline_free(&j.baseline);
    lab_cases_free(&j.cases);
    wgf_text_free(&j.joined_knobs);
    return status;
}

static wgf_status run_check(const cli_arguments *arguments, wgf_error *error) {
    return run_for(LAB_CHECK, arguments, error);
}

static wgf_status run_bench(const cli_arguments *arguments, wgf_error *error) {
    return run_for(LAB_BENCH, arguments, error);
}

// clang-format off
#define TRIAL_OPTIONS \
    CLI_CASE_OPTIONS, \
    {"all-variants", NULL, "run every variant, not just the planner's choice"}, \
    {"random-knobs", "COUNT", "run every variant with so many random settings that it accepts, in each case"}, \
    {"seed", "NUMBER", "which settings those are (default: 0)"}, \
    {"specialize", NULL, "compile each operator's sizes and strides into its shaders"}
// clang-format on

static const cli_option check_options[] = {
    TRIAL_OPTIONS,
    {"repeats", "COUNT", "run each case at least so often, and require the same bits, to find races"},
    {0},
};
static const cli_option bench_options[] = {
    TRIAL_OPTIONS,
    {"compare", "OLD.json", "flag what is slower, by more than the noise, than in this output of --json"},
    CLI_TRACE_OPTION,
    {0},
};

const cli_command cli_check = {"check", "[OP|FILE|DIR...]",
                               "Test cases against their stated values or the CPU reference", check_options, run_check};
const cli_command cli_bench = {"bench", "[OP|FILE|DIR...]", "Check cases, then time them under each --set in turn",
                               bench_options, run_bench};
