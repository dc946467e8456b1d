#include "lab/models/bench.h"

#include "lab/stage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const lab_model_kind *const lab_model_kinds[] = {&lab_embed_kind, &lab_generate_kind, &lab_train_kind, NULL};

const lab_model_kind *lab_model_kind_of(const char *op) {
    const lab_model_kind *const *kind = lab_model_kinds;
    while (*kind && strcmp((*kind)->op, op) != 0)
        kind++;
    return *kind;
}

static void settle(lab_model_bench *bench, wgf_status status, const char *message) {
    if (status == WGF_OK) return;
    bench->result.outcome = status == WGF_UNSUPPORTED ? LAB_SKIPPED : LAB_FAILED;
    wgf_error_set(&bench->result.why, status, "%s", message);
}

// ---- Timing

static void on_repeat(wgf_status status, const char *message, void *user) {
    if (status == WGF_CANCELLED) return; // `user` is being released, or has been
    lab_model_bench *bench = user;
    if (status == WGF_OK && --bench->repeats_left > 0) {
        status = bench->kind->run(bench, on_repeat);
        if (status == WGF_OK) return;
        message = wgf_context_error(bench->context);
    }
    bench->on_repeated(status, message, bench->user);
}

static wgf_status start_repeats(void *work, uint32_t repeats, double *seconds, wgf_callback on_done, void *user) {
    lab_model_bench *bench = work;
    *seconds = 0;
    bench->repeats_left = repeats;
    bench->on_repeated = on_done;
    bench->user = user;
    return bench->kind->run(bench, on_repeat);
}

static void on_timed(wgf_status status, const char *message, void *user) {
    lab_model_bench *bench = user;
    settle(bench, status, message);
    bench->result.timing = bench->timer.timing;
    const char *variants = NULL;
    bench->kind->describe(bench, &variants, &bench->result.explanation); // a later run may have added to it
}

// ---- Checking

static void on_first_run(wgf_status status, const char *message, void *user) {
    if (status == WGF_CANCELLED) return; // `user` is being released, or has been
    lab_model_bench *bench = user;
    const char *variants = NULL;
    bench->kind->describe(bench, &variants, &bench->result.explanation);
    const char *matmul = strstr(variants, "matmul ");
    if (matmul && sscanf(matmul, "matmul %31[^,]", bench->variant) == 1) bench->result.choice.variant = bench->variant;
    settle(bench, status, message);
    if (status != WGF_OK) return;
    wgf_error error = {0};
    status = bench->kind->check(bench, &error);
    if (status == WGF_OK) {
        lab_workload workload = {.start = start_repeats, .work = bench, .runs = bench->parts};
        status = lab_timer_start(&bench->timer, bench->context, workload, on_timed, bench);
        status = lab_context_status(bench->context, status, &error);
    }
    settle(bench, status, error.message);
}

lab_model_bench *lab_model_bench_start(wgf_context *context, const lab_case *source) {
    const lab_model_kind *kind = lab_model_kind_of(source->op);
    lab_model_bench *bench = malloc(sizeof *bench);
    void *state = calloc(1, kind->state_size);
    if (!bench || !state) {
        free(bench);
        free(state);
        return NULL;
    }
    *bench = (lab_model_bench){.context = context,
                               .result = {.name = source->name, .op = source->op},
                               .state = state,
                               .parts = 1,
                               .kind = kind};
    wgf_status status = kind->start(bench, source, on_first_run);
    settle(bench, status, wgf_context_error(context));
    return bench;
}

void lab_model_bench_release(lab_model_bench *bench) {
    if (!bench) return;
    bench->kind->release(bench);
    free(bench->state);
    free(bench);
}
