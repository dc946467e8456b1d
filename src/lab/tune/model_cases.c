#include "lab/tune/model_cases.h"

#include "base/array.h"
#include "base/sizes.h"
#include "lab/inputs.h"
#include "lab/op.h"
#include "lab/trial.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <wgflash/ops/attention.h>
#include <wgflash/ops/project_kv.h>

// The others need inputs that mean something, such as ids. They have little to tune, and take little time.
static bool is_tuned(const char *op) {
    static const char *const names[] = {"matmul",   "project_kv", "attention", "layer_norm",
                                        "rms_norm", "glu",        "softmax",   "reduce"};
    for (size_t i = 0; i < WGF_COUNT(names); i++) {
        if (strcmp(names[i], op) == 0) return true;
    }
    return false;
}

// Sequences that write to the cache must not share a page.
static bool lacks_pages(const wgf_problem *problem) {
    if (problem->op->tag != WGF_OP_PROJECT_KV) return false;
    const wgf_project_kv_desc *d = problem->desc;
    return wgf_max(d->batch, d->max_seqs) > d->pages;
}

// The pass is full, of sequences with the usual length. Where they write to the cache, sequence i has page i.
static lab_data whole_numbers(const wgf_pass_roles *pass, const wgf_problem *problem, uint32_t slot, wgf_arena *arena) {
    const char *name = problem->op->slots[slot].name;
    bool is_table = strcmp(name, "page_table") == 0;
    if (is_table && problem->op->tag != WGF_OP_PROJECT_KV)
        return (lab_data){LAB_RANDINT, .high = ((const wgf_attention_desc *)problem->desc)->pages - 1};
    size_t count = wgf_tensor_elements(&problem->stored[slot]);
    double *values = wgf_arena_alloc(arena, count * sizeof *values);
    for (size_t i = 0; values && i < count; i++) {
        uint64_t start = wgf_min(i * pass->usual_queries, pass->tokens);
        values[i] = pass->tokens; // live rows
        uint64_t sequence = is_table ? i / problem->stored[slot].shape[1] : 0;
        if (is_table) values[i] = (double)sequence;
        if (strcmp(name, "seq_starts") == 0) values[i] = (double)start;
        if (strcmp(name, "kv_lengths") == 0) values[i] = start < pass->tokens ? pass->usual_keys : 0;
    }
    return (lab_data){LAB_CYCLE, values, .value_count = count};
}

// Small bytes make quantized blocks whose scales are finite.
static void give_values(lab_tensor *tensor, uint64_t seed) {
    if (tensor->output || tensor->dtype == WGF_I32) return;
    tensor->data = tensor->dtype == WGF_U8 ? (lab_data){LAB_RANDINT, .high = 31, .seed = seed}
                                           : (lab_data){LAB_NORMAL, .scale = 1, .seed = seed};
}

// In bytes moved. A GPU does some hundred operations in the time of one, and moves megabytes in that of a dispatch.
static wgf_status estimate_cost(const lab_case *source, double *cost, wgf_error *error) {
    lab_call call;
    WGF_TRY(lab_call_init(&call, source, error));
    lab_inputs inputs;
    wgf_status status = lab_inputs_init(&inputs, &call, error);
    lab_work work = status == WGF_OK ? call.op->count(&inputs) : (lab_work){0};
    *cost = 2e6 + work.bytes + work.flops / 100;
    lab_inputs_free(&inputs);
    lab_call_free(&call);
    return status;
}

static wgf_status make_case(const wgf_pass_roles *pass, const wgf_role *role, const wgf_problem *problem,
                            wgf_arena *arena, struct lab_model_case *made, wgf_error *error) {
    char name[128];
    snprintf(name, sizeof name, "%s %" PRIu32 ": %s", pass->name, pass->tokens, role->name);
    lab_tensor *tensors = wgf_arena_alloc(arena, WGF_MAX_SLOTS * sizeof *tensors);
    lab_case *source = &made->source;
    *source = (lab_case){.name = wgf_arena_copy(arena, name, strlen(name)),
                         .op = role->op,
                         .source = "the model",
                         .tensors = tensors,
                         .desc = (const void *)wgf_arena_copy(arena, (const char *)role->desc, role->desc->size)};
    for (uint32_t slot = 0; tensors && problem->op->slots[slot].name; slot++) {
        const wgf_tensor *stored = &problem->stored[slot];
        if (!stored->dtype) continue;
        lab_tensor *tensor = &tensors[source->tensor_count++];
        *tensor = (lab_tensor){problem->op->slots[slot].name, problem->op->slots[slot].output, .dtype = stored->dtype,
                               .shape.rank = stored->rank};
        memcpy(tensor->shape.sizes, stored->shape, sizeof stored->shape);
        if (stored->dtype == WGF_I32) tensor->data = whole_numbers(pass, problem, slot, arena);
    }
    if (!tensors || arena->failed) return wgf_fail_memory(error);
    // Before the other values are given, which would take long to make.
    WGF_TRY(estimate_cost(source, &made->share, error));
    for (size_t i = 0; i < source->tensor_count; i++)
        give_values(&tensors[i], i);
    if (lacks_pages(problem)) {
        source->skip = "the cache has fewer pages than the pass has sequences";
    } else if (lab_validate(source, error) != WGF_OK) {
        source->skip = wgf_arena_copy(arena, error->message, strlen(error->message));
    }
    return WGF_OK;
}

static wgf_status add_role(lab_model_cases *cases, const wgf_pass_roles *pass, const wgf_role *role, wgf_error *error) {
    if (!WGF_RESERVE(cases->items, cases->capacity, cases->count + 1)) return wgf_fail_memory(error);
    wgf_problem problem;
    WGF_TRY(wgf_problem_init(&problem, wgf_op_by_name(role->op), role->desc, error));
    wgf_status status = make_case(pass, role, &problem, &cases->arena, &cases->items[cases->count], error);
    cases->count += status == WGF_OK;
    wgf_problem_free(&problem);
    return status;
}

wgf_status lab_add_model_cases(const wgf_pass_roles *pass, void *user, wgf_error *error) {
    const double least_share = 0.02;
    lab_model_cases *cases = user;
    size_t first = cases->count, kept = first;
    double total = 0;
    for (size_t i = 0; i < pass->count; i++) {
        if (!pass->roles[i].desc || !is_tuned(pass->roles[i].op)) continue;
        WGF_TRY(add_role(cases, pass, &pass->roles[i], error));
        if (i >= pass->first_of_layer && i <= pass->last_of_layer) cases->items[cases->count - 1].share *= pass->layers;
        total += cases->items[cases->count - 1].share;
    }
    for (size_t i = first; i < cases->count; i++) {
        double share = cases->items[i].share / total;
        cases->items[kept] = cases->items[i];
        cases->items[kept].share = pass->is_usual ? share : share / 4;
        kept += share >= least_share;
    }
    cases->count = kept;
    return WGF_OK;
}

void lab_model_cases_free(lab_model_cases *cases) {
    free(cases->items);
    wgf_arena_free(&cases->arena);
    *cases = (lab_model_cases){0};
}
