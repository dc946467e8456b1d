#include "ops/attention/key.h"

#include "ops/attention/attention.h"

// Up to this many queries in a sequence, the time goes to reading K and V.
enum { FEW_QUERIES = 4 };

static const char *type_name(uint32_t dtype, uint32_t format) {
    return format ? wgf_block_format_names[format] : wgf_dtype_names[dtype];
}

static void add_types(const wgf_attention_desc *d, wgf_key *key) {
    wgf_key_option(key, "%s", wgf_dtype_names[d->dtype]);
    if (d->k_dtype != d->dtype) wgf_key_option(key, "k:%s", type_name(d->k_dtype, d->k_format));
    if (d->v_dtype != d->dtype) wgf_key_option(key, "v:%s", type_name(d->v_dtype, d->v_format));
    unsigned head_dim = (unsigned)wgf_round_up(d->head_dim, 16), value_dim = (unsigned)wgf_round_up(d->value_dim, 16);
    wgf_key_option(key, "d%u", head_dim);
    if (value_dim != head_dim) wgf_key_option(key, "v%u", value_dim);
    if (d->head_dim % WGF_RUN || d->value_dim % WGF_RUN) wgf_key_option(key, "ragged");
    if (wgf_attention_allows_f16_runs(d)) wgf_key_option(key, "f16_runs");
    if (d->q_scaling || d->k_scaling || d->v_scaling) wgf_key_option(key, "scaled");
}

// Those that add work to every step, or that change how the work is shared out.
static void add_options(const wgf_attention_desc *d, wgf_key *key) {
    wgf_attention_reach reach = wgf_attention_reach_of(d);
    if (reach.left != WGF_UNBOUNDED || reach.right != WGF_UNBOUNDED) wgf_key_option(key, "masked");
    if (d->with_bias || d->with_visible) wgf_key_option(key, "bias");
    if (d->dropout > 0) wgf_key_option(key, "dropout");
    if (d->max_seqs) wgf_key_option(key, d->paging || d->with_kv_starts ? "mixed" : "varlen");
}

// With variable lengths, a sequence is taken to have an equal share of the capacity.
void wgf_attention_key(const wgf_problem *problem, wgf_key *key) {
    const wgf_attention_desc *d = problem->desc;
    uint64_t sequences = wgf_attention_sequences(d), keys = wgf_attention_most_keys(d);
    uint64_t queries = d->max_seqs ? wgf_ceil_div(d->max_tokens, d->max_seqs) : d->queries;
    if (d->max_seqs && !d->paging) keys = wgf_min(keys, wgf_ceil_div(d->max_kv_tokens, d->max_seqs));
    uint32_t group = d->heads / d->kv_heads;
    add_types(d, key);
    if (queries <= FEW_QUERIES) {
        // A causal mask hides next to nothing here, and a window has cut `keys` already.
        wgf_key_option(key, "decode,group%u", (unsigned)wgf_min(wgf_ceil_pow2(group), 16));
        if (d->max_seqs) wgf_key_option(key, "varlen");
    } else {
        if (group % 2 == 0) wgf_key_option(key, "grouped");
        add_options(d, key);
    }
    wgf_key_add_size(key, "heads", WGF_SIZE_PARALLEL, sequences * d->heads, 1);
    wgf_key_add_size(key, "queries", WGF_SIZE_PARALLEL, queries, 1024);
    wgf_key_add_size(key, "keys", WGF_SIZE_SUMMED, keys, queries <= FEW_QUERIES ? 1 << 15 : 2048);
    key->plenty = queries <= FEW_QUERIES ? 1 << 12 : 1 << 16;
}
