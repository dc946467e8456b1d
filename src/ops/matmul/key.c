#include "ops/matmul/key.h"

#include "ops/matmul/matmul.h"

// Up to this many rows the time goes to reading B, and the best choice takes them all at once.
enum { FEW_ROWS = 8 };

// What is done to the sums afterwards costs too little to change the best choice, and is left out.
void wgf_matmul_key(const wgf_problem *problem, wgf_key *key) {
    const wgf_matmul_desc *d = problem->desc;
    bool a_along_k = wgf_matmul_runs_along_k(problem, WGF_MATMUL_A);
    bool b_along_k = wgf_matmul_runs_along_k(problem, WGF_MATMUL_B);
    wgf_key_option(key, "%s", wgf_dtype_names[d->dtype]);
    wgf_key_option(key, "%c%c", a_along_k ? 'n' : 't', b_along_k ? 't' : 'n');
    if (d->b_format) wgf_key_option(key, "%s", wgf_block_format_names[d->b_format]);
    if (wgf_matmul_allows_f16_runs(d)) wgf_key_option(key, "f16_runs");
    if (d->with_gain) wgf_key_option(key, "gain");
    if (d->with_gate) wgf_key_option(key, "gate");
    if ((a_along_k ? d->k : d->m) % WGF_RUN || (b_along_k ? d->k : d->n) % WGF_RUN) wgf_key_option(key, "ragged");

    bool has_few = d->m <= FEW_ROWS;
    wgf_key_add_size(key, "batch", WGF_SIZE_PARALLEL, (uint64_t)d->outer_batch * d->batch, 1);
    if (has_few) {
        wgf_key_option(key, "rows%u", (unsigned)wgf_ceil_pow2(d->m));
    } else {
        wgf_key_add_size(key, "m", WGF_SIZE_PARALLEL, d->m, 512);
    }
    wgf_key_add_size(key, "n", WGF_SIZE_PARALLEL, d->n, 512);
    wgf_key_add_size(key, "k", has_few ? WGF_SIZE_NEAR : WGF_SIZE_SUMMED, d->k, 8192);
    key->plenty = has_few ? 1 << 15 : 1 << 24;
}
