// The bench cases of whole models: a real model's shape with random weights, checked against float64 and then timed on
// the host's clock, from token ids to the result in host memory. Like a trial, this opens no files and never waits.
#ifndef WGF_LAB_MODELS_BENCH_H
#define WGF_LAB_MODELS_BENCH_H

#include "lab/trial.h"

typedef struct lab_model_bench lab_model_bench;

// What one kind of model does for its cases. A run calls back with the bench as `user`.
typedef struct lab_model_kind {
    const char *op;        // of its cases, which is no operator's name
    const lab_case *cases; // ended by one with no name
    size_t state_size;
    wgf_status (*start)(lab_model_bench *bench, const lab_case *source, wgf_callback on_done); // sets up, and runs
    wgf_status (*check)(lab_model_bench *bench, wgf_error *error);                             // that first run
    wgf_status (*run)(lab_model_bench *bench, wgf_callback on_done);
    void (*describe)(const lab_model_bench *bench, const char **variants, const char **explanation);
    void (*release)(lab_model_bench *bench);
} lab_model_kind;

struct lab_model_bench {
    wgf_context *context;
    lab_result result; // final once the context has nothing pending; and only then may the bench be released
    void *state;       // the kind's, and zeros at first
    uint32_t parts;    // the time of a run is divided by this

    const lab_model_kind *kind;
    char variant[32]; // matmul's, where most of the work is; the explanation gives all
    lab_timer timer;
    uint32_t repeats_left; // of the timer's batch, which ends with this callback
    wgf_callback on_repeated;
    void *user;
};

extern const lab_model_kind lab_embed_kind, lab_generate_kind, lab_train_kind;
extern const lab_model_kind *const lab_model_kinds[]; // ended by NULL

// NULL unless `op` is that of a model's cases.
const lab_model_kind *lab_model_kind_of(const char *op);

// Starts one of those cases, under the choices that the context forces. NULL if the host is out of memory.
lab_model_bench *lab_model_bench_start(wgf_context *context, const lab_case *source);
void lab_model_bench_release(lab_model_bench *bench);

#endif
