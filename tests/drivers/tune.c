// The tuner's parts, for tests/test_tune_search.py and test_tune.py.
//
//   search OP MOST TABLES [told]  times at most so many candidates in each of some made-up tables, with noise
//   finals                        reads a finalist's times from each line of its input, and prints the winner
//   lanes                         tunes small cases as it would on a GPU: several at once, and keeping it warm
#include "base/array.h"
#include "base/scramble.h"
#include "lab/tune/tuner.h"
#include "ops/registry.h"
#include "planner/profile.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wgflash/ops/attention.h>
#include <wgflash/ops/matmul.h>

enum { UNDER_WAY = 6 };

static void require(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "%s\n", what);
    exit(1);
}

static double uniform(uint64_t *state) {
    *state = wgf_scramble(*state);
    return (double)(*state >> 11) * 0x1p-53;
}

// ---- A made-up device

// Knobs count alone and in pairs, each about an ideal of its own. One pair has a cliff, as spilled registers make, and
// each candidate has a few percent that nothing explains.
static double true_seconds(const lab_space *space, size_t candidate, uint64_t seed) {
    const wgf_choice *choice = &space->items[candidate].choice;
    uint64_t state = seed, own = seed ^ space->items[candidate].digest;
    size_t count = 0;
    while (choice->variant->knobs[count].name)
        count++;
    const wgf_choice *ideal = &space->items[(size_t)(uniform(&state) * (double)space->count)].choice;
    if (ideal->variant != choice->variant) return 2 + 4 * uniform(&own);
    double off[WGF_MAX_KNOBS], penalty = 0.04 * uniform(&own);
    for (size_t i = 0; i < count; i++) {
        off[i] = log2((double)choice->knobs[i] / ideal->knobs[i]);
        penalty += 0.1 * uniform(&state) * fabs(off[i]);
    }
    for (size_t i = 1; i < count; i++) {
        double together = off[i] + (uniform(&state) < 0.5 ? off[i - 1] : -off[i - 1]);
        penalty += 0.12 * uniform(&state) * together * together + (i == count / 2 && together > 1 ? 2.5 : 0);
    }
    return exp(fmin(penalty, 4));
}

static double disturb(double seconds, uint64_t *state) {
    return seconds * (1 + 0.02 * uniform(state)) * (uniform(state) < 0.05 ? 2 + 3 * uniform(state) : 1);
}

static size_t run_search(lab_search *search, size_t most, uint64_t seed, size_t *timings) {
    size_t queue[UNDER_WAY], first = 0, waiting = 0;
    uint64_t noise = ~seed;
    for (;; first++, waiting--) {
        for (size_t next = 0; waiting < UNDER_WAY && search->proposed < most; waiting++) {
            if ((next = lab_search_propose(search)) == LAB_NO_CANDIDATE) break;
            queue[(first + waiting) % UNDER_WAY] = next;
        }
        if (waiting == 0) break;
        for (size_t candidate = queue[first % UNDER_WAY]; lab_search_wants_timing(search, candidate); ++*timings)
            lab_search_record(search, candidate, disturb(true_seconds(search->space, candidate, seed), &noise));
    }
    lab_finals finals = {0};
    for (size_t i = 0; i < search->space->count; i++) {
        if (lab_search_is_finalist(search, i)) finals.candidates[finals.count++] = i;
    }
    require(finals.count > 0, "there is no finalist");
    while (lab_finals_rounds(&finals) < LAB_MOST_ROUNDS) {
        size_t candidate = finals.candidates[lab_finals_next(&finals)];
        lab_finals_record(&finals, disturb(true_seconds(search->space, candidate, seed), &noise));
    }
    return finals.candidates[lab_finals_winner(&finals)];
}

// With 0 for `most`, it is exhaustive. With `is_told`, another shape has found the best already.
static void search_table(const lab_space *space, size_t most, uint64_t seed, bool is_told) {
    size_t best = 0, timings = 0;
    for (size_t i = 0; i < space->count; i++)
        best = true_seconds(space, i, seed) < true_seconds(space, best, seed) ? i : best;
    lab_search search;
    require(lab_search_init(&search, space, most == 0), "out of memory");
    if (is_told) lab_search_suggest(&search, &space->items[best].choice);
    size_t winner = run_search(&search, most ? most : SIZE_MAX, seed, &timings);
    printf("{\"space\": %zu, \"timed\": %zu, \"timings\": %zu, \"loss\": %g}\n", space->count, search.timed, timings,
           true_seconds(space, winner, seed) / true_seconds(space, best, seed));
    lab_search_free(&search);
}

static void search_tables(const char *op, size_t most, uint64_t tables, bool is_told) {
    const wgf_desc *desc = strcmp(op, "matmul") == 0 ? WGF_MATMUL(.dtype = WGF_F16, .m = 8192, .n = 768, .k = 3072)
                                                     : WGF_ATTENTION(.dtype = WGF_F16, .queries = 4096, .keys = 4096,
                                                                     .heads = 32, .kv_heads = 8, .head_dim = 128);
    wgf_error error = {0};
    wgf_profile profile;
    wgf_problem problem;
    lab_space space;
    require(wgf_profile_find("nvidia-hopper", &profile, &error) == WGF_OK &&
                wgf_problem_init(&problem, wgf_op_by_name(op), desc, &error) == WGF_OK &&
                lab_space_init(&space, &problem, &profile.caps, &(lab_bounds){0}, &error) == WGF_OK,
            error.message);
    for (uint64_t table = 0; table < tables; table++)
        search_table(&space, most, wgf_scramble(table), is_told);
    lab_space_free(&space);
    wgf_problem_free(&problem);
}

static void judge_finals(void) {
    lab_finals finals = {0};
    for (char line[512]; finals.count < LAB_MOST_FINALISTS && fgets(line, sizeof line, stdin); finals.count++) {
        char *at = line;
        finals.is_out[finals.count] = strstr(line, "out") != NULL;
        for (size_t round = 0; round < LAB_MOST_ROUNDS; round++, finals.timings++)
            finals.seconds[finals.count][round] = strtod(at, &at);
    }
    require(finals.count > 0, "there is no finalist");
    printf("%zu\n", lab_finals_winner(&finals));
}

// ---- The whole engine

static void on_tuned(const lab_tuned *tuned, void *user) {
    (void)user;
    printf("%s %s %zu %s\n", tuned->source->name, tuned->outcome == LAB_PASSED ? "passed" : "not-passed",
           tuned->search ? tuned->search->timed : 0, tuned->why.message);
}

static void on_fault(const lab_case *source, const wgf_choice *choice, const char *why, void *user) {
    (void)user;
    printf("fault %s %s %s\n", source->name, lab_knobs_of(choice).text, why);
}

static void run_lanes(void) {
    enum { CASES = 5, CONTEXTS = 3 };
    static const char *const names[CASES] = {"a", "b", "c", "d", "e"};
    lab_tensor inputs[CASES];
    lab_case cases[CASES];
    for (uint32_t i = 0; i < CASES; i++) {
        inputs[i] = (lab_tensor){"x", .dtype = WGF_F32, .shape = {2, {4 << i, 64}}, .data = {LAB_NORMAL, .scale = 1}};
        cases[i] = (lab_case){names[i], "copy", .tensors = &inputs[i], .tensor_count = 1};
    }
    wgf_context *contexts[CONTEXTS];
    for (size_t i = 0; i < CONTEXTS; i++) {
        require(wgf_context_open(WGF_OPEN(0), NULL, NULL, &contexts[i]) == WGF_OK && wgf_wait(contexts[i]) == WGF_OK,
                "no device");
        ((wgf_caps *)wgf_context_info(contexts[i])->caps)->kind = WGF_ADAPTER_DISCRETE;
    }
    lab_tuner *tuner =
        lab_tuner_create(&(lab_tuner_options){contexts, CONTEXTS, cases, NULL, CASES, .exhaustive = true,
                                              .budget = INFINITY, .on_tuned = on_tuned, .on_fault = on_fault});
    require(tuner != NULL, "out of memory");
    while (lab_tuner_advance(tuner) != LAB_TUNER_DONE) {
        for (size_t i = 0; i < CONTEXTS; i++)
            wgf_wait(contexts[i]);
    }
    lab_tuner_release(tuner);
    for (size_t i = 0; i < CONTEXTS; i++)
        wgf_context_release(contexts[i]);
}

int main(int argc, char **argv) {
    if (argc >= 5 && strcmp(argv[1], "search") == 0) {
        search_tables(argv[2], strtoul(argv[3], NULL, 10), strtoul(argv[4], NULL, 10), argc > 5);
    } else if (argc == 2 && strcmp(argv[1], "finals") == 0) {
        judge_finals();
    } else {
        require(argc == 2 && strcmp(argv[1], "lanes") == 0, "unknown arguments");
        run_lanes();
    }
    return 0;
}
