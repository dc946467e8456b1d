// The encoder's bench cases: all-MiniLM-L6-v2's shape with random weights, checked against float64 and then timed on
// the host's clock, from token ids to embeddings in host memory. Like a trial, this opens no files and never waits.
#ifndef WGF_LAB_ENCODER_BENCH_H
#define WGF_LAB_ENCODER_BENCH_H

#include "lab/trial.h"

// The `op` of these cases, which is no operator's name.
#define LAB_ENCODER_OP "embed"

// Ended by one with no name.
extern const lab_case lab_encoder_cases[];

bool lab_is_encoder_case(const lab_case *source);

typedef struct lab_encoder_bench lab_encoder_bench;

// Starts one of those cases, under the choices that the context forces. NULL if the host is out of memory.
lab_encoder_bench *lab_encoder_bench_start(wgf_context *context, const lab_case *source);

// Final once the context has nothing pending; and only then may the bench be released.
lab_result *lab_encoder_bench_result(lab_encoder_bench *bench);
void lab_encoder_bench_release(lab_encoder_bench *bench);

#endif
