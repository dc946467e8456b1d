#include "lab/tune/space.h"

#include "base/array.h"
#include "base/scramble.h"
#include "base/sizes.h"
#include "kernel/caps.h"
#include "kernel/launch.h"
#include "planner/select.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SCRATCH = 128 << 20, MOST_CANDIDATES = 1 << 15, TABLE_SIZE = 2 * MOST_CANDIDATES };

typedef struct survey {
    lab_space *space;
    const wgf_problem *problem;
    const wgf_caps *caps;
    const lab_bounds *bounds;
    uint32_t *table; // a hash table by digest, of 1 + the items' numbers
    bool failed;     // for lack of memory
} survey;

lab_knobs lab_knobs_of(const wgf_choice *choice) {
    lab_knobs result = {""};
    for (size_t i = 0; choice->variant->knobs[i].name; i++) {
        size_t length = strlen(result.text);
        snprintf(result.text + length, sizeof result.text - length, "%s%s=%" PRIu32, i ? "," : "",
                 choice->variant->knobs[i].name, choice->knobs[i]);
    }
    return result;
}

static uint32_t count_values(const wgf_knob *knob) {
    uint32_t count = 1;
    while (count < WGF_MAX_KNOB_VALUES && knob->values[count])
        count++;
    return count;
}

// ---- Telling candidates apart, without rendering their shaders

static uint64_t mix_text(uint64_t digest, const char *text) {
    for (; *text; text++)
        digest = digest * 131 + (unsigned char)*text;
    return wgf_scramble(digest);
}

// Lists and dicts among a launch's values describe the problem, which all candidates share.
static uint64_t mix_launch(uint64_t digest, const wgf_launch *launch) {
    digest = mix_text(digest ^ launch->workgroups, launch->shader);
    const jinja_items *values = launch->values.items;
    for (const jinja_value *value = values->values; value < values->values + values->count; value++) {
        if (value->type == JINJA_INT) digest = wgf_scramble(digest ^ (uint64_t)value->integer);
        if (value->type == JINJA_BOOL) digest = wgf_scramble(digest ^ value->boolean);
        if (value->type == JINJA_STRING) digest = mix_text(digest, value->string);
    }
    for (uint32_t i = 0; i < launch->uniform_count; i++)
        digest = wgf_scramble(digest ^ launch->uniforms[i].bits);
    return digest;
}

static lab_candidate describe(survey *s, const wgf_variant *variant, const uint32_t *knobs) {
    lab_candidate candidate = {.choice.variant = variant};
    wgf_job job = {.problem = s->problem, .caps = s->caps};
    memcpy(job.knobs, knobs, sizeof job.knobs);
    memcpy(candidate.choice.knobs, knobs, sizeof job.knobs);
    wgf_launches launches = {.variant = variant, .job = &job};
    variant->build(&job, &launches);
    s->failed |= launches.arena.failed;
    candidate.scratch_bytes = launches.scratch_bytes;
    uint64_t most_operations = 0;
    for (const wgf_launch *launch = launches.items; launch < launches.items + launches.count && !s->failed; launch++) {
        candidate.digest = mix_launch(candidate.digest, launch);
        if (candidate.threads && launch->workgroup_operations <= most_operations) continue;
        most_operations = launch->workgroup_operations;
        candidate.workgroups = launch->workgroups;
        candidate.threads = (uint64_t)jinja_get(launch->values, "threads").integer;
    }
    wgf_arena_free(&launches.arena);
    return candidate;
}

// The number of the item with the same launches, which is added if there is none.
static size_t find_or_add(survey *s, const lab_candidate *candidate) {
    lab_space *space = s->space;
    size_t at = candidate->digest % TABLE_SIZE;
    for (; s->table[at]; at = (at + 1) % TABLE_SIZE) {
        if (space->items[s->table[at] - 1].digest == candidate->digest) return s->table[at] - 1;
    }
    s->failed |= !WGF_RESERVE(space->items, space->capacity, space->count + 1);
    if (s->failed) return 0;
    space->items[space->count] = *candidate;
    s->table[at] = (uint32_t)++space->count;
    return space->count - 1;
}

// ---- Dropping

static void drop(survey *s, const wgf_variant *variant, const char *reason, uint64_t count) {
    lab_space *space = s->space;
    for (size_t i = space->dropped_count; i-- > 0 && space->dropped[i].variant == variant;) {
        if (space->dropped[i].reason != reason) continue;
        space->dropped[i].count += count;
        return;
    }
    s->failed |= !WGF_RESERVE(space->dropped, space->dropped_capacity, space->dropped_count + 1);
    if (!s->failed) space->dropped[space->dropped_count++] = (lab_dropped){variant, reason, count};
}

// `settings` is "name=value,name=value", and is known to be well formed.
static bool is_set_otherwise(const char *settings, const char *name, uint32_t value) {
    size_t length = strlen(name);
    bool otherwise = false;
    for (const char *at = settings; at; at = strchr(at, ',')) {
        at += *at == ',';
        if (strncmp(at, name, length) == 0 && at[length] == '=')
            otherwise = strtoul(at + length + 1, NULL, 10) != value;
    }
    return otherwise;
}

static bool is_within(const lab_bounds *bounds, const char *name, uint32_t value) {
    for (const lab_tunable *tunable = bounds->tunables; tunable && tunable < bounds->tunables + bounds->tunable_count;
         tunable++) {
        size_t i = 0;
        while (i < tunable->count && tunable->values[i] != value)
            i++;
        if (i == tunable->count && strcmp(tunable->name, name) == 0) return false;
    }
    return !is_set_otherwise(bounds->forced.knobs, name, value);
}

// Adds the job's setting, or gives the reason against it.
static const char *admit(survey *s, const wgf_variant *variant, const wgf_job *job, const uint32_t *start) {
    const char *reason = wgf_job_object(job, variant, s->bounds->forced.variant ? WGF_HEED_GUARD : WGF_HEED_AVOID);
    if (!reason && variant->prune) reason = variant->prune(job);
    if (reason) return reason;
    lab_space *space = s->space;
    if (space->count == MOST_CANDIDATES) return "there are too many candidates";
    lab_candidate candidate = describe(s, variant, job->knobs);
    if (s->failed) return NULL;
    if (candidate.scratch_bytes > wgf_max(MOST_SCRATCH, space->items[0].scratch_bytes))
        return "it needs more than 128 MiB of scratch";
    size_t found = find_or_add(s, &candidate);
    lab_candidate *item = &space->items[found];
    item->is_start |= memcmp(job->knobs, start, sizeof job->knobs) == 0;
    bool is_itself = item->choice.variant == variant && memcmp(item->choice.knobs, job->knobs, sizeof job->knobs) == 0;
    return is_itself ? NULL : "it makes the same dispatches as a candidate";
}

static void survey_variant(survey *s, const wgf_variant *variant) {
    uint32_t values[WGF_MAX_KNOBS][WGF_MAX_KNOB_VALUES], counts[WGF_MAX_KNOBS] = {0}, knob_count = 0;
    uint64_t all = 1, within = 1;
    for (const wgf_knob *knob = variant->knobs; knob->name; knob++, knob_count++) {
        for (uint32_t i = 0; i < count_values(knob); i++) {
            if (is_within(s->bounds, knob->name, knob->values[i]))
                values[knob_count][counts[knob_count]++] = knob->values[i];
        }
        all *= count_values(knob);
        within *= counts[knob_count];
    }
    lab_choice forced = s->bounds->forced;
    wgf_job start = {.problem = s->problem, .caps = s->caps}, job = start;
    const char *reason = wgf_job_prepare(&start, variant, forced.knobs);
    if (forced.variant && strcmp(forced.variant, variant->name) != 0) reason = "another variant was asked for";
    if (reason || within < all)
        drop(s, variant, reason ? reason : "it is outside the values that were asked for", reason ? all : all - within);
    if (reason) return;

    uint32_t digits[WGF_MAX_KNOBS] = {0};
    for (uint64_t number = 0; number < within && !s->failed; number++) {
        for (uint32_t i = 0; i < knob_count; i++)
            job.knobs[i] = values[i][digits[i]];
        reason = admit(s, variant, &job, start.knobs);
        if (reason) drop(s, variant, reason, 1);
        for (uint32_t i = knob_count; i-- > 0 && ++digits[i] == counts[i];)
            digits[i] = 0;
    }
}

static size_t add_start(survey *s, const wgf_choice *choice) {
    lab_candidate candidate = describe(s, choice->variant, choice->knobs);
    candidate.is_start = true;
    return find_or_add(s, &candidate);
}

wgf_status lab_space_init(lab_space *space, const wgf_problem *problem, const wgf_caps *caps, const lab_bounds *bounds,
                          wgf_error *error) {
    *space = (lab_space){0};
    WGF_TRY(wgf_forced_check(problem->op, (wgf_forced){bounds->forced.variant, bounds->forced.knobs}, error));
    for (const wgf_tensor *tensor = problem->stored; tensor < problem->stored + WGF_MAX_SLOTS; tensor++) {
        if (tensor->dtype && wgf_tensor_elements(tensor) == 0)
            return wgf_fail(error, WGF_UNSUPPORTED, "it has an empty tensor");
    }
    wgf_choice usual;
    wgf_text explanation = {0};
    wgf_status status = wgf_select(problem, caps, (wgf_forced){0}, &usual, &explanation, error);
    wgf_text_free(&explanation);
    WGF_TRY(status);

    survey s = {space, problem, caps, bounds, calloc(TABLE_SIZE, sizeof(uint32_t)), false};
    if (!s.table) return wgf_fail_memory(error);
    add_start(&s, &usual);
    if (bounds->in_use) space->in_use = add_start(&s, bounds->in_use);
    for (const wgf_variant *const *variant = problem->op->variants; *variant; variant++)
        survey_variant(&s, *variant);
    free(s.table);
    return s.failed ? wgf_fail_memory(error) : WGF_OK;
}

void lab_space_free(lab_space *space) {
    free(space->items);
    free(space->dropped);
    *space = (lab_space){0};
}

bool lab_draw_choice(const wgf_problem *problem, const wgf_caps *caps, const wgf_variant *variant, uint64_t seed,
                     wgf_choice *choice) {
    enum { MOST_DRAWS = 1 << 17 };
    wgf_job job = {.problem = problem, .caps = caps};
    for (uint32_t draw = 0; draw < MOST_DRAWS && !(variant->features & ~caps->features); draw++) {
        for (size_t i = 0; variant->knobs[i].name; i++) {
            seed = wgf_scramble(seed);
            job.knobs[i] = variant->knobs[i].values[seed % count_values(&variant->knobs[i])];
        }
        if (variant->refuse && variant->refuse(&job)) continue;
        if (variant->prune && variant->prune(&job) == wgf_too_many_registers) continue;
        choice->variant = variant;
        memcpy(choice->knobs, job.knobs, sizeof job.knobs);
        return true;
    }
    return false;
}
