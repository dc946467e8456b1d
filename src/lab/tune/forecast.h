// Guessing every candidate's speed from those that were timed: a Gaussian process over the logarithms of the knobs.
// A speed is a fraction of the best so far, so that hopeless candidates all lie near 0 and cannot skew the rest. Pure.
#ifndef WGF_LAB_TUNE_FORECAST_H
#define WGF_LAB_TUNE_FORECAST_H

#include "lab/tune/space.h"

// Each observation costs a float for every candidate. Those past this many are ignored.
enum { LAB_MOST_OBSERVATIONS = 512 };

typedef struct lab_forecast {
    float *mean, *variance; // of each candidate's speed; the rest is private
    const lab_space *space;
    struct lab_point *points;
    size_t count, observed[LAB_MOST_OBSERVATIONS];
    float pivots[LAB_MOST_OBSERVATIONS], *columns[LAB_MOST_OBSERVATIONS]; // of the covariance's Cholesky factor
} lab_forecast;

// False if out of memory. Free the forecast even then.
bool lab_forecast_init(lab_forecast *forecast, const lab_space *space);
void lab_forecast_free(lab_forecast *forecast);

// Notes that a candidate is to be timed. The variances fall at once, which spreads out those that compile together.
void lab_forecast_observe(lab_forecast *forecast, size_t candidate);

// Sets the means from the speeds of the observed candidates, by candidate. A negative one is yet to come.
void lab_forecast_update(lab_forecast *forecast, const float *speeds);

#endif
