#include "lab/tune/forecast.h"

#include <math.h>
#include <stdlib.h>

// Knobs act through their products, such as a tile's rows. The launch's size stands for those.
enum { WORKGROUPS = WGF_MAX_KNOBS, THREADS, AXES };

typedef struct lab_point {
    float at[AXES];
} lab_point;

static const float prior_mean = 0.5F, prior_variance = 0.09F, noise_variance = 0.0006F;

bool lab_forecast_init(lab_forecast *forecast, const lab_space *space) {
    *forecast = (lab_forecast){.space = space};
    forecast->mean = calloc(space->count, sizeof(float));
    forecast->variance = calloc(space->count, sizeof(float));
    forecast->points = calloc(space->count, sizeof(lab_point));
    if (!forecast->mean || !forecast->variance || !forecast->points) return false;
    for (size_t i = 0; i < space->count; i++) {
        const lab_candidate *candidate = &space->items[i];
        float *at = forecast->points[i].at;
        for (size_t knob = 0; candidate->choice.variant->knobs[knob].name; knob++)
            at[knob] = log2f((float)candidate->choice.knobs[knob]);
        at[WORKGROUPS] = log2f((float)candidate->workgroups + 1);
        at[THREADS] = log2f((float)candidate->threads + 1);
        forecast->mean[i] = prior_mean;
        forecast->variance[i] = prior_variance;
    }
    return true;
}

void lab_forecast_free(lab_forecast *forecast) {
    for (size_t i = 0; i < forecast->count; i++)
        free(forecast->columns[i]);
    free(forecast->mean);
    free(forecast->variance);
    free(forecast->points);
}

// A part of a speed is the variant's, a part is a sum over its knobs, and the largest lies in how those interact.
static float covariance(const lab_forecast *forecast, size_t a, size_t b) {
    if (forecast->space->items[a].choice.variant != forecast->space->items[b].choice.variant) return 0;
    float distance = 0, likeness = 0;
    for (size_t axis = 0; axis < AXES; axis++) {
        float doublings = fabsf(forecast->points[a].at[axis] - forecast->points[b].at[axis]);
        distance += doublings;
        likeness += 1 / (1 + 2 * doublings);
    }
    return prior_variance * (0.5F * likeness / AXES + 0.5F * expf(-0.2F * distance));
}

void lab_forecast_observe(lab_forecast *forecast, size_t candidate) {
    size_t all = forecast->space->count;
    float *column = forecast->count < LAB_MOST_OBSERVATIONS ? malloc(all * sizeof *column) : NULL;
    if (!column) return;
    for (size_t i = 0; i < all; i++)
        column[i] = covariance(forecast, i, candidate);
    for (size_t j = 0; j < forecast->count; j++) {
        const float *earlier = forecast->columns[j], weight = earlier[candidate];
        for (size_t i = 0; weight != 0 && i < all; i++)
            column[i] -= weight * earlier[i];
    }
    float pivot = sqrtf(forecast->variance[candidate] + noise_variance);
    for (size_t i = 0; i < all; i++) {
        column[i] /= pivot;
        forecast->variance[i] = fmaxf(forecast->variance[i] - column[i] * column[i], 0);
    }
    forecast->observed[forecast->count] = candidate;
    forecast->pivots[forecast->count] = pivot;
    forecast->columns[forecast->count++] = column;
}

void lab_forecast_update(lab_forecast *forecast, const float *speeds) {
    size_t all = forecast->space->count;
    for (size_t i = 0; i < all; i++)
        forecast->mean[i] = prior_mean;
    for (size_t j = 0; j < forecast->count; j++) {
        size_t candidate = forecast->observed[j];
        if (speeds[candidate] < 0) continue; // as if it had come out just as expected
        float surprise = (speeds[candidate] - forecast->mean[candidate]) / forecast->pivots[j];
        for (size_t i = 0; i < all; i++)
            forecast->mean[i] += surprise * forecast->columns[j][i];
    }
}
