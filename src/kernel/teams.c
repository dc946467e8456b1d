#include "kernel/teams.h"

#include "base/sizes.h"
#include "kernel/caps.h"

enum { THREADS, TEAM, NEIGHBOURS, MOST_HELD, MOST_PARTS, TURNS };
_Static_assert(WGF_TEAMS_HOST_KNOBS == (1 << MOST_HELD | 1 << MOST_PARTS | 1 << TURNS), "the header names other knobs");

enum { USUAL_RUNS = 2, MOST_RUNS = 8, MOST_THREADS = 512, BUSY_WORKGROUPS = 2048, MOST_PARTS_A_MEMBER = 4 };
enum { SMALL_TEAM = 128 };
enum { TINY_SHARE = 3, MOST_FOR_SMALL_TEAMS = 1 << 16 }; // elements

const char *const wgf_along_names[] = {"columns", "rows", NULL};

const wgf_knob wgf_teams_knobs[] = {
    [THREADS] = {"threads", {64, 128, 256, 512, 1024}},
    [TEAM] = {"team", {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024}},
    [NEIGHBOURS] = {"neighbours", {1, WGF_RUN}},
    [MOST_HELD] = {"most_held", {1, 2, 4, MOST_RUNS}},
    [MOST_PARTS] = {"most_parts", {1, 2, 4, 8, 16, 32, BUSY_WORKGROUPS}},
    [TURNS] = {"turns", {1, 2}},
    {0},
};

static uint64_t columns_of(const wgf_job *job) {
    const wgf_tensor *x = job->problem->tensors;
    return x->shape[x->rank - 1];
}

static uint64_t rows_of(const wgf_job *job) {
    wgf_tensor leading = job->problem->tensors[0];
    leading.rank--;
    return wgf_tensor_elements(&leading);
}

// Whether the next row is nearer in memory than the next element of a row.
static bool rows_interleave(const wgf_job *job) {
    const wgf_tensor *x = job->problem->tensors;
    uint32_t last = x->rank - 1;
    return x->shape[last - 1] > 1 && x->strides[last - 1] > 0 && x->strides[last - 1] < x->strides[last];
}

static bool has_whole_runs(const wgf_tensor *tensor) {
    uint32_t last = tensor->rank - 1;
    bool whole = tensor->strides[last] == 1 && tensor->shape[last] % WGF_RUN == 0;
    for (uint32_t axis = 0; axis < last; axis++)
        whole = whole && (tensor->shape[axis] == 1 || tensor->strides[axis] % WGF_RUN == 0);
    return whole;
}

// Whether some output takes atomics to be stored an element at a time.
static bool stores_half_words(const wgf_job *job) {
    const wgf_problem *problem = job->problem;
    for (uint32_t slot = 0; problem->op->slots[slot].name; slot++) {
        const wgf_tensor *out = &problem->tensors[slot];
        if (!problem->op->slots[slot].output || out->rank != problem->tensors[0].rank) continue;
        if (out->dtype == WGF_BF16 || (out->dtype == WGF_F16 && !(job->caps->features & WGF_FEATURE_F16))) return true;
    }
    return false;
}

static uint32_t choose_neighbours(const wgf_job *job) {
    const wgf_tensor *x = job->problem->tensors;
    // A run of f32 takes two loads, each of which would use half of every sector.
    if (x->dtype == WGF_F32 && !stores_half_words(job)) return 1;
    for (const wgf_tensor *tensor = x; tensor < x + WGF_MAX_SLOTS; tensor++) {
        if (tensor->dtype && tensor->rank == x->rank && !has_whole_runs(tensor)) return 1;
    }
    return WGF_RUN;
}

// Interleaved rows must share a workgroup, for its loads to take whole lines of the cache.
static uint32_t least_teams(const wgf_job *job, uint32_t line_elements) {
    const wgf_tensor *x = job->problem->tensors;
    return rows_interleave(job) ? (uint32_t)wgf_min(wgf_ceil_pow2(x->shape[x->rank - 2]), line_elements) : 1;
}

static uint64_t team_for(const wgf_job *job, uint64_t runs_each) {
    return wgf_ceil_pow2(wgf_ceil_div(columns_of(job), runs_each * WGF_RUN));
}

uint32_t wgf_teams_in_workgroup(const wgf_job *job) {
    return job->knobs[THREADS] / job->knobs[TEAM];
}

bool wgf_teams_move_runs(const wgf_job *job) {
    return job->knobs[NEIGHBOURS] == WGF_RUN;
}

static uint64_t workgroups_a_part(const wgf_job *job) {
    return wgf_ceil_div(rows_of(job), wgf_teams_in_workgroup(job));
}

static void choose(wgf_job *job, uint64_t runs_each) {
    uint32_t threads = job->knobs[THREADS] = wgf_usual_threads(job->caps);
    job->knobs[MOST_HELD] = 4;
    job->knobs[TURNS] = 1;
    job->knobs[MOST_PARTS] = BUSY_WORKGROUPS;
    // A team's every store should fill a sector of the cache, 32 bytes.
    uint64_t least = job->knobs[NEIGHBOURS] == 1 ? 32 / wgf_dtype_bytes(job->problem->tensors[0].dtype) : 4;
    uint64_t team = wgf_max(team_for(job, runs_each), rows_interleave(job) ? 1 : least);
    job->knobs[TEAM] = (uint32_t)wgf_min(team, threads / least_teams(job, 32));
}

void wgf_teams_choose_to_stream(wgf_job *job) {
    job->knobs[NEIGHBOURS] = choose_neighbours(job);
    // Smaller teams spend less on meeting, but need many rows to fill a GPU.
    choose(job, rows_of(job) >= BUSY_WORKGROUPS ? 8 * USUAL_RUNS : USUAL_RUNS);
}

void wgf_teams_choose_to_hold(wgf_job *job) {
    job->knobs[NEIGHBOURS] = choose_neighbours(job);
    // Loads of two bytes need more of them in flight.
    bool has_narrow_loads = job->knobs[NEIGHBOURS] == 1 && job->problem->tensors[0].dtype != WGF_F32;
    choose(job, has_narrow_loads && !wgf_is_software(job->caps) ? 2 * USUAL_RUNS : USUAL_RUNS);
    bool is_tiny_share = job->knobs[NEIGHBOURS] == 1 && columns_of(job) <= (uint64_t)TINY_SHARE * job->knobs[TEAM];
    if (is_tiny_share && workgroups_a_part(job) >= BUSY_WORKGROUPS) job->knobs[TURNS] = 2;
    if (wgf_teams_held(job) || wgf_is_software(job->caps)) return;
    // More registers and a larger workgroup cost less than reading the row again.
    uint64_t team = team_for(job, MOST_RUNS);
    uint64_t threads = wgf_max(team * least_teams(job, 16), job->knobs[THREADS]);
    if (threads > wgf_min(MOST_THREADS, job->caps->max_workgroup_size)) return;
    job->knobs[THREADS] = (uint32_t)threads;
    job->knobs[TEAM] = (uint32_t)team;
    job->knobs[MOST_HELD] = MOST_RUNS;
}

void wgf_teams_choose_to_hold_or_cut(wgf_job *job) {
    wgf_teams_choose_to_hold(job);
    // Rows of a vocabulary's length fill a GPU better in more and smaller parts.
    bool is_cut = wgf_teams_parts(job) > 1 && !rows_interleave(job);
    if (is_cut && columns_of(job) <= MOST_FOR_SMALL_TEAMS && job->knobs[TEAM] > SMALL_TEAM)
        job->knobs[THREADS] = job->knobs[TEAM] = SMALL_TEAM;
}

void wgf_teams_choose_to_hold_several(wgf_job *job) {
    job->knobs[NEIGHBOURS] = choose_neighbours(job);
    choose(job, USUAL_RUNS);
}

static const char *refuse(const wgf_job *job, uint64_t floats_each) {
    if (job->knobs[TEAM] > job->knobs[THREADS]) return "its team is larger than its workgroup";
    return wgf_refuse_workgroup(job->caps, job->knobs[THREADS], sizeof(float) * floats_each * job->knobs[THREADS]);
}

const char *wgf_teams_refuse(const wgf_job *job) {
    return refuse(job, 4);
}

const char *wgf_teams_refuse_several(const wgf_job *job) {
    return refuse(job, 13);
}

void wgf_teams_choose_to_hold_or_reread(wgf_job *job) {
    wgf_teams_choose_to_hold(job);
    if (wgf_teams_held(job) || wgf_is_software(job->caps) || rows_interleave(job)) return;
    // The larger the teams, the fewer rows are under way at once, and the likelier each is to stay in the cache.
    uint32_t threads = 1024;
    do {
        job->knobs[THREADS] = job->knobs[TEAM] = threads;
        threads /= 2;
    } while (threads >= wgf_usual_threads(job->caps) && wgf_teams_refuse(job));
}

static uint64_t runs_of_a_member(const wgf_job *job) {
    return wgf_ceil_div(columns_of(job), (uint64_t)job->knobs[TEAM] * WGF_RUN);
}

const char *wgf_teams_prune(const wgf_job *job) {
    uint64_t team = job->knobs[TEAM], columns = columns_of(job);
    if (team > 1 && team * job->knobs[NEIGHBOURS] >= 4 * columns) return "most of its team would have no element";
    bool reads_apart = team < 4 && runs_of_a_member(job) > MOST_RUNS && !rows_interleave(job);
    return reads_apart && !wgf_is_software(job->caps) ? "neighbouring invocations would read far apart" : NULL;
}

uint32_t wgf_teams_held(const wgf_job *job) {
    uint64_t runs = runs_of_a_member(job);
    return runs <= job->knobs[MOST_HELD] ? (uint32_t)runs : 0;
}

uint32_t wgf_teams_parts(const wgf_job *job) {
    if (wgf_teams_held(job) || columns_of(job) == 0) return 1;
    uint64_t runs = runs_of_a_member(job);
    uint64_t wanted = wgf_min(wgf_ceil_div(BUSY_WORKGROUPS, workgroups_a_part(job)), job->knobs[MOST_PARTS]);
    wanted = wgf_min(wanted, (uint64_t)MOST_PARTS_A_MEMBER * job->knobs[TEAM]);
    return (uint32_t)wgf_ceil_div(runs, wgf_max(wgf_ceil_div(runs, wanted), USUAL_RUNS));
}

wgf_tensor wgf_teams_partials(wgf_launches *launches, uint32_t parts) {
    return wgf_launch_scratch(launches, WGF_I32, (const uint64_t[]){rows_of(launches->job), parts, 2}, 3);
}

static bool is_contiguous(const wgf_problem *problem) {
    for (const wgf_tensor *tensor = problem->tensors; tensor < problem->tensors + WGF_MAX_SLOTS; tensor++) {
        if (tensor->dtype && tensor->strides[tensor->rank - 1] != 1) return false;
    }
    return true;
}

// Short rows are bound by arithmetic, so it pays to leave out the elements that no member has.
static uint64_t run_length(const wgf_job *job, uint32_t held) {
    bool is_short = held == 1 && job->knobs[NEIGHBOURS] == 1;
    return is_short ? wgf_ceil_div(columns_of(job), job->knobs[TEAM]) : WGF_RUN;
}

wgf_launch *wgf_teams_launch(wgf_launches *launches, const char *shader, uint32_t held, uint32_t parts) {
    const wgf_job *job = launches->job;
    const wgf_tensor *x = job->problem->tensors;
    uint32_t threads = job->knobs[THREADS], turns = held && job->knobs[TURNS] == 2 ? 2 : 1;
    uint64_t workgroups = wgf_ceil_div(workgroups_a_part(job), turns) * parts;
    wgf_launch *launch = wgf_launch_add(launches, shader, workgroups, threads);
    for (uint32_t i = 0; i < launch->operand_count; i++)
        launch->operands[i].by_elements |= job->knobs[NEIGHBOURS] == 1;
    wgf_launch_int(launch, "held", held);
    wgf_launch_int(launch, "turns", turns);
    wgf_launch_int(launch, "run_length", run_length(job, held));
    wgf_launch_flag(launch, "contiguous", is_contiguous(job->problem));
    wgf_launch_int(launch, "row_axes", x->rank - 1);
    wgf_launch_int(launch, "member_stride", rows_interleave(job) ? threads / job->knobs[TEAM] : 1);
    wgf_launch_int(launch, "shuffle_width", wgf_shuffle_width(job->caps, threads));
    wgf_launch_u32(launch, "rows", rows_of(job));
    wgf_launch_u32(launch, "size_z", x->shape[x->rank - 2]);
    wgf_launch_u32(launch, "size_y", x->rank > 2 ? x->shape[x->rank - 3] : 1);
    wgf_launch_u32(launch, "columns", columns_of(job));
    wgf_launch_u32(launch, "parts", parts);
    wgf_launch_u32(launch, "part_columns", wgf_ceil_div(runs_of_a_member(job), parts) * job->knobs[TEAM] * WGF_RUN);
    return launch;
}
