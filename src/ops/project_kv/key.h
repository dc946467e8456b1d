// What project_kv's tuned rows are found by.
#ifndef WGF_OPS_PROJECT_KV_KEY_H
#define WGF_OPS_PROJECT_KV_KEY_H

#include "kernel/key.h"

void wgf_project_kv_key(const wgf_problem *problem, wgf_key *key);

#endif
