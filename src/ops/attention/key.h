// What attention's tuned rows, of both passes, are found by.
#ifndef WGF_OPS_ATTENTION_KEY_H
#define WGF_OPS_ATTENTION_KEY_H

#include "kernel/key.h"

void wgf_attention_key(const wgf_problem *problem, wgf_key *key);

#endif
