// What matmul's tuned rows are found by.
#ifndef WGF_OPS_MATMUL_KEY_H
#define WGF_OPS_MATMUL_KEY_H

#include "kernel/key.h"

void wgf_matmul_key(const wgf_problem *problem, wgf_key *key);

#endif
