// The launches that every variant makes, and the ways in which a sum over k is taken in portions.
#include "base/array.h"
#include "ops/activations.h"
#include "ops/matmul/matmul.h"

enum { SHORTEST_PART = 512, RESULTS_AT_ONCE = 1 << 22 };

// What holds sums between launches. Either may be absent.
typedef struct sums {
    wgf_tensor carry;    // where the problem is cut along k: the sums of the pieces before, in the output's shape
    wgf_tensor partials; // where workgroups share out k: [parts, products, m, n]
} sums;

uint64_t wgf_matmul_tile_count(const wgf_problem *problem, uint32_t tile_m, uint32_t tile_n) {
    const wgf_axis *axes = problem->axes;
    return axes[AXIS_OUTER].count * axes[AXIS_BATCH].count * wgf_ceil_div(axes[AXIS_M].count, tile_m) *
           wgf_ceil_div(axes[AXIS_N].count, tile_n);
}

bool wgf_matmul_is_thin(const wgf_job *job) {
    const wgf_matmul_desc *d = job->problem->desc;
    return !wgf_is_software(job->caps) && d->m <= 64 && d->k >= 2048;
}

// A long sum with fewer results than a GPU works on at once, as the gradient of a layer's weights is.
static bool is_deep(const wgf_job *job) {
    const wgf_matmul_desc *d = job->problem->desc;
    return !wgf_is_software(job->caps) && d->m > 64 && d->k >= 2048 && !d->b_format && !d->with_live_rows &&
           wgf_matmul_tile_count(job->problem, 1, 1) < RESULTS_AT_ONCE;
}

// Workgroups run in waves, and a wave that is nearly empty takes as long as a full one. More parts fill the waves
// better, but each part's sums go to memory and back.
static uint32_t quickest_parts(uint64_t results, uint32_t k) {
    enum { ROUND_TRIP = 512 }; // of one sum, in multiply-adds
    static const uint32_t choices[] = {WGF_MATMUL_PARTS};
    uint32_t best = 1;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < WGF_COUNT(choices) && k / choices[i] >= SHORTEST_PART; i++) {
        uint64_t partials = results * choices[i];
        uint64_t cost =
            wgf_round_up(partials, RESULTS_AT_ONCE) * (k / choices[i]) + (i > 0 ? partials * ROUND_TRIP : 0);
        if (cost < least) best = choices[i];
        least = wgf_min(least, cost);
    }
    return best;
}

bool wgf_matmul_fills_gpu(const wgf_job *job, uint32_t tile_m, uint32_t tile_n) {
    uint32_t parts = is_deep(job) ? wgf_matmul_choose_parts(job, tile_m, tile_n) : 1;
    return wgf_matmul_tile_count(job->problem, tile_m, tile_n) * parts >= 96;
}

uint32_t wgf_matmul_choose_parts(const wgf_job *job, uint32_t tile_m, uint32_t tile_n) {
    enum { ENOUGH_WORKGROUPS = 192, MOST_PARTS = 16 };
    const wgf_matmul_desc *d = job->problem->desc;
    uint64_t tiles = wgf_matmul_tile_count(job->problem, tile_m, tile_n);
    if (is_deep(job)) return quickest_parts(tiles * tile_m * tile_n, d->k);
    uint32_t parts = 1;
    while (wgf_matmul_is_thin(job) && parts < MOST_PARTS && tiles * parts < ENOUGH_WORKGROUPS &&
           d->k / parts >= 2 * SHORTEST_PART)
        parts *= 2;
    return parts;
}

const char *wgf_matmul_prune_tile(const wgf_job *job, wgf_matmul_tile tile) {
    enum { LEAST_SIDE = 32, USUAL_SIDE = 64, PLENTY_OF_TILES = 2048 };
    const wgf_matmul_desc *d = job->problem->desc;
    if ((tile.m > LEAST_SIDE && tile.m / 2 >= d->m) || (tile.n > LEAST_SIDE && tile.n / 2 >= d->n))
        return "half of its tile or more would lie outside the output";
    uint64_t tiles = wgf_matmul_tile_count(job->problem, tile.m, tile.n);
    bool is_narrow = tile.m < wgf_min(USUAL_SIDE, d->m) || tile.n < wgf_min(USUAL_SIDE, d->n);
    if (is_narrow && tiles > PLENTY_OF_TILES && !wgf_is_software(job->caps))
        return "a larger tile would read less, and still fill a GPU";
    return wgf_prune_parts(tile.parts, tiles, d->k, SHORTEST_PART / 2);
}

static sums reserve_sums(const wgf_job *job, wgf_launches *launches, uint64_t parts) {
    const wgf_axis *k = &job->problem->axes[AXIS_K];
    const wgf_tensor *out = &job->problem->tensors[WGF_MATMUL_OUT];
    sums result = {0};
    if (k->count < k->total) result.carry = wgf_launch_scratch(launches, WGF_F32, out->shape, 4);
    uint64_t part_bytes = wgf_max(wgf_elements_bytes(WGF_F32, wgf_tensor_elements(out)), 1);
    parts = wgf_min(parts, wgf_min(job->caps->max_binding_bytes, INT32_MAX) / part_bytes); // all in one binding
    const uint64_t shape[] = {parts, out->shape[0] * out->shape[1], out->shape[2], out->shape[3]};
    if (parts > 1) result.partials = wgf_launch_scratch(launches, WGF_F32, shape, 4);
    return result;
}

// Adds a launch with all that results.wgsl.jinja reads. Only the last piece along k applies the ending.
static wgf_launch *add_launch(wgf_launches *launches, const char *shader, uint32_t threads, wgf_matmul_tile tile,
                              const sums *held, bool sums_a_part) {
    const wgf_problem *problem = launches->job->problem;
    const wgf_matmul_desc *d = problem->desc;
    const wgf_axis *k = &problem->axes[AXIS_K];
    bool is_last = k->first + k->count == k->total;
    uint64_t parts = held->partials.shape[0], tiles = wgf_matmul_tile_count(problem, tile.m, tile.n);
    wgf_launch *launch = wgf_launch_add(launches, shader, sums_a_part ? tiles * parts : tiles, threads);
    wgf_launch_operand(launch, "carry", sums_a_part ? (wgf_tensor){0} : held->carry, !is_last);
    wgf_launch_operand(launch, "partials", held->partials, sums_a_part);
    wgf_launch_flag(launch, "sums_a_part", sums_a_part);
    wgf_launch_flag(launch, "continues_sums", k->first > 0);
    wgf_launch_flag(launch, "ends_sums", is_last);
    wgf_launch_flag(launch, "has_outer_batch", d->outer_batch > 1);
    wgf_launch_int(launch, "tile_m", tile.m);
    wgf_launch_int(launch, "tile_n", tile.n);
    wgf_launch_int(launch, "depth", tile.depth);
    wgf_launch_name(launch, "activation", activation_names[d->activation]);
    wgf_launch_flag(launch, "with_slope", d->with_saved_sum);
    wgf_launch_rows(launch, &problem->axes[AXIS_M]);
    wgf_launch_u32(launch, "batches", problem->axes[AXIS_BATCH].count);
    wgf_launch_u32(launch, "columns", problem->axes[AXIS_N].count);
    wgf_launch_u32(launch, "k", k->count);
    wgf_launch_u32(launch, "parts", parts);
    return launch;
}

// Gives the ending to a launch of its own, after `product`. Each keeps only the tensors that it uses.
static void add_up_parts(wgf_launches *launches, wgf_launch *product, const sums *held) {
    const uint32_t threads = 64;
    wgf_matmul_tile tile = {1, threads * WGF_RUN, 1, 1};
    wgf_launch *ending = add_launch(launches, "ops/matmul/parts.wgsl.jinja", threads, tile, held, false);
    for (uint32_t slot = 0; slot <= WGF_MATMUL_SAVED_SUM; slot++) {
        bool is_of_ending =
            slot == WGF_MATMUL_OUT || slot == WGF_MATMUL_BIAS || slot == WGF_MATMUL_RESIDUAL || slot >= WGF_MATMUL_SUM;
        if (slot != WGF_MATMUL_LIVE_ROWS) (is_of_ending ? product : ending)->operands[slot].tensor = (wgf_tensor){0};
    }
}

wgf_launch *wgf_matmul_launch(const wgf_job *job, wgf_launches *launches, const char *shader, uint32_t threads,
                              wgf_matmul_tile tile, bool a_along_k) {
    const wgf_problem *problem = job->problem;
    const wgf_matmul_desc *d = problem->desc;
    sums held = reserve_sums(job, launches, tile.parts);
    wgf_launch *launch = add_launch(launches, shader, threads, tile, &held, held.partials.dtype);
    uint64_t steps = wgf_ceil_div(problem->axes[AXIS_K].count, tile.depth * wgf_max(held.partials.shape[0], 1));
    launch->workgroup_operations = 2 * steps * tile.depth * tile.m * tile.n;
    bool b_along_k = wgf_matmul_runs_along_k(problem, WGF_MATMUL_B);
    if (!a_along_k) launch->operands[WGF_MATMUL_A].tensor = wgf_tensor_swap(problem->tensors[WGF_MATMUL_A], 2, 3);
    if (!b_along_k) launch->operands[WGF_MATMUL_B].tensor = wgf_tensor_swap(problem->tensors[WGF_MATMUL_B], 2, 3);
    wgf_launch_flag(launch, "a_along_k", a_along_k);
    wgf_launch_flag(launch, "b_along_k", b_along_k);
    wgf_launch_flag(launch, "whole_steps", problem->axes[AXIS_K].count % tile.depth == 0);
    wgf_launch_flag(launch, "quantized", d->b_format != WGF_BLOCKS_NONE);
    if (d->b_format) {
        wgf_launch_quantized(launch, WGF_MATMUL_B, d->b_format, d->block_size, d->k);
        wgf_launch_u32(launch, "piece_k", problem->axes[AXIS_K].first);
    }
    if (held.partials.dtype) add_up_parts(launches, launch, &held);
    return launch;
}
