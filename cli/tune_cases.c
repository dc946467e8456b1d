// Which cases `wgflash tune` takes, and how it shares its budget among them.
#include "cases.h"
#include "lab/models/bench.h"
#include "lab/op.h"
#include "lab/tune/track.h"
#include "tune.h"

#include <stdlib.h>
#include <string.h>

wgf_status cli_tune_gather(cli_tune_job *job, wgf_error *error) {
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

typedef struct ranked {
    lab_case source;
    double weight;
    size_t number;
    const char *key;
} ranked;

static int heaviest_first(const void *a, const void *b) {
    const ranked *left = a, *right = b;
    if (left->weight != right->weight) return left->weight > right->weight ? -1 : 1;
    return left->number < right->number ? -1 : 1;
}

// A search needs time in step with its knobs. The key stays NULL for a case that cannot be tuned.
static void weigh(ranked *item, const wgf_caps *caps, wgf_arena *arena) {
    lab_call call;
    wgf_error ignored;
    if (lab_tunable_call_init(&call, &item->source, &ignored) == WGF_OK) {
        for (const wgf_knob *knob = call.problem.op->variants[0]->knobs; knob->name; knob++)
            item->weight++;
        wgf_text key = {0};
        wgf_row_write_key(&key, &call.problem, caps);
        item->key = wgf_arena_copy(arena, wgf_text_string(&key), key.length);
        wgf_text_free(&key);
    }
    lab_call_free(&call);
}

static void skip_shared_rows(ranked *items, size_t count, wgf_arena *arena) {
    for (ranked *item = items; item < items + count; item++) {
        for (const ranked *earlier = items; earlier < item && item->key && !item->source.skip; earlier++) {
            if (!earlier->key || strcmp(earlier->key, item->key) != 0) continue;
            wgf_text why = {0};
            wgf_text_printf(&why, "it shares a row with %s", earlier->source.name);
            item->source.skip = wgf_arena_copy(arena, wgf_text_string(&why), why.length);
            item->weight = 1;
            wgf_text_free(&why);
        }
    }
}

wgf_status cli_tune_select(cli_tune_job *job, const wgf_caps *caps, wgf_error *error) {
    lab_cases *cases = &job->cases;
    ranked *items = wgf_arena_alloc(&cases->arena, cases->count * sizeof *items);
    job->weights = wgf_arena_alloc(&cases->arena, cases->count * sizeof *job->weights);
    if (!items || !job->weights) return wgf_fail_memory(error);
    size_t count = 0;
    for (const lab_case *source = cases->items; source < cases->items + cases->count; source++) {
        if (!is_wanted(job, source, caps->kind == WGF_ADAPTER_SOFTWARE ? "smoke" : "model")) continue;
        items[count] = (ranked){*source, 1, count, NULL};
        weigh(&items[count++], caps, &cases->arena);
    }
    if (count == 0) return wgf_fail(error, WGF_INVALID, "those cases are whole models; to tune for one, give --model");
    qsort(items, count, sizeof *items, heaviest_first);
    if (!cli_value(job->arguments, "exhaustive") && !cli_value(job->arguments, "list"))
        skip_shared_rows(items, count, &cases->arena);
    for (cases->count = 0; cases->count < count; cases->count++) {
        cases->items[cases->count] = items[cases->count].source;
        job->weights[cases->count] = items[cases->count].weight;
    }
    return cases->arena.failed ? wgf_fail_memory(error) : WGF_OK;
}
