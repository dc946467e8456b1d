// Which cases `wgflash tune` takes, and how it shares its budget among them.
#include "base/array.h"
#include "cases.h"
#include "lab/models/bench.h"
#include "lab/op.h"
#include "lab/tune/ranking.h"
#include "tune.h"

#include <math.h>
#include <string.h>

wgf_status cli_tune_gather(cli_tune_job *job, wgf_error *error) {
    WGF_TRY(cli_tune_read_model(job, error));
    if (cli_value(job->arguments, "model")) return WGF_OK;
    for (size_t i = 0; i < cli_operand_count(job->arguments); i++) {
        const char *operand = cli_operand(job->arguments, i);
        if (lab_model_kind_of(operand))
            return wgf_fail(error, WGF_INVALID, "\"%s\" is no operator; to tune for a model, give --model", operand);
    }
    return cli_gather_cases(job->arguments, "bench.json", &job->cases, error);
}

static bool has_preset(const lab_case *source, const char *preset) {
    return source->preset && strcmp(source->preset, preset) == 0;
}

// Unless options select cases, an operator stands for those of one preset, if it has any.
static bool is_wanted(const cli_tune_job *job, const lab_case *source, const char *preset) {
    const cli_arguments *arguments = job->arguments;
    if (lab_model_kind_of(source->op)) return false;
    bool is_built_in = cli_operand_count(arguments) == 0;
    for (size_t i = 0; i < cli_operand_count(arguments); i++)
        is_built_in |= strcmp(cli_operand(arguments, i), source->op) == 0;
    bool is_selected =
        cli_value(arguments, "filter") || cli_value(arguments, "preset") || cli_value(arguments, "suite");
    if (!is_built_in || is_selected || has_preset(source, preset)) return true;
    for (const lab_case *other = job->cases.items; other < job->cases.items + job->cases.count; other++) {
        if (strcmp(other->op, source->op) == 0 && has_preset(other, preset)) return false;
    }
    return true;
}

static size_t rank_operands(const cli_tune_job *job, const wgf_caps *caps, wgf_arena *arena, lab_ranked *items) {
    bool takes_all = cli_value(job->arguments, "exhaustive") || cli_value(job->arguments, "list");
    size_t count = 0;
    for (const lab_case *source = job->cases.items; source < job->cases.items + job->cases.count; source++) {
        if (!is_wanted(job, source, caps->kind == WGF_ADAPTER_SOFTWARE ? "smoke" : "model")) continue;
        items[count] = lab_rank(source, 0, count, caps, arena);
        if (!takes_all) lab_skip_if_row_is_taken(items, &items[count], arena);
        count++;
    }
    return count;
}

// Descs with the same row become one case. Twice the search finds far less than twice the gain: hence the root.
static size_t rank_model(const lab_model_cases *cases, const wgf_caps *caps, wgf_arena *arena, lab_ranked *items) {
    size_t count = 0;
    for (size_t i = 0; i < cases->count; i++) {
        items[count] = lab_rank(&cases->items[i].source, sqrt(cases->items[i].share), i, caps, arena);
        lab_ranked *first = lab_first_of_row(items, &items[count]);
        if (first == &items[count]) {
            count++;
        } else {
            first->weight = hypot(first->weight, items[count].weight);
        }
    }
    return count;
}

// A choice that suits none of the cases is a mistake, and would otherwise be ignored.
static wgf_status check_forced(const cli_tune_job *job, wgf_error *error) {
    wgf_status status = WGF_OK;
    for (size_t i = 0; i < job->cases.count; i++) {
        const lab_op *op = lab_op_by_name(job->cases.items[i].op, NULL);
        if (op) status = wgf_forced_check(op->core, (wgf_forced){job->forced.variant, job->forced.knobs}, error);
        if (op && status == WGF_OK) break;
    }
    return status;
}

wgf_status cli_tune_select(cli_tune_job *job, const wgf_caps *caps, wgf_error *error) {
    lab_cases *cases = &job->cases;
    bool is_model = cli_value(job->arguments, "model") != NULL;
    if (is_model) WGF_TRY(cli_tune_visit_model(job, caps, error));
    size_t most = cases->count + job->model_cases.count;
    lab_ranked *items = wgf_arena_alloc(&cases->arena, most * sizeof *items);
    job->weights = wgf_arena_alloc(&cases->arena, most * sizeof *job->weights);
    if (!items || !job->weights || !WGF_RESERVE(cases->items, cases->capacity, most)) return wgf_fail_memory(error);
    size_t count = is_model ? rank_model(&job->model_cases, caps, &cases->arena, items)
                            : rank_operands(job, caps, &cases->arena, items);
    if (count == 0) return wgf_fail(error, WGF_INVALID, "those cases are whole models; to tune for one, give --model");
    lab_order_ranked(items, count, cases->items, job->weights);
    cases->count = count;
    return cases->arena.failed ? wgf_fail_memory(error) : check_forced(job, error);
}
