// One row's token, by sorting. Where a cut or the draw lies within rounding of a boundary, either side is right.
#include "lab/op.h"

#include <wgflash/ops/sample.h>

typedef struct token {
    double logit;
    uint64_t id;
} token;

// A row with a finite peak, and its settings.
typedef struct lottery {
    const double *logits;
    uint64_t columns;
    double peak, temperature, random, top_k, top_p;
} lottery;

static int most_likely_first(const void *a, const void *b) {
    double x = ((const token *)a)->logit, y = ((const token *)b)->logit;
    return (x < y) - (x > y);
}

static double weight(const lottery *l, double logit) {
    return exp((logit - l->peak) / l->temperature);
}

// The token at which the running weight of those that are kept passes `goal`, or else the last that has any.
static uint64_t token_at(const lottery *l, double least, double goal) {
    uint64_t last = 0;
    for (uint64_t id = 0; id < l->columns && goal >= 0; id++) {
        if (l->logits[id] < least || weight(l, l->logits[id]) == 0) continue;
        goal -= weight(l, l->logits[id]);
        last = id;
    }
    return last;
}

// Returns `got` if a right kernel may draw it, and otherwise the exact answer.
static double draw(const lottery *l, const token *sorted, double got) {
    uint64_t kept = l->top_k > 0 && l->top_k < (double)l->columns ? (uint64_t)l->top_k : l->columns;
    while (kept < l->columns && sorted[kept].logit == sorted[kept - 1].logit)
        kept++;
    // A kernel's weights have the error of an exponential, and are then whole multiples of 2^-40.
    double total = 0, error = 0;
    for (const token *t = sorted; t < sorted + kept && weight(l, t->logit) > 0; t++) {
        double w = weight(l, t->logit);
        total += w;
        error += 2 * (w * (6 - 6 * log(w)) * LAB_F32_ERROR + 0x1p-40);
    }

    // Try each place where top-p may cut, with the weights of all tokens so far, of those before `got`, and of itself.
    double exact = -1, sum = 0, before = 0, own = 0, share = l->top_p < 1 ? l->top_p * total : INFINITY;
    for (uint64_t i = 0; i < kept; i++) {
        double w = weight(l, sorted[i].logit);
        sum += w;
        if ((double)sorted[i].id < got) before += w;
        if ((double)sorted[i].id == got) own = w;
        bool is_last = i + 1 == kept;
        if (!is_last && (sorted[i + 1].logit == sorted[i].logit || sum < share - error)) continue;
        double goal = l->random * sum;
        if (own > 0 && goal >= before - error && goal <= before + own + error) return got;
        if (exact < 0 && (is_last || sum >= share)) exact = (double)token_at(l, sorted[i].logit, goal);
        if (sum >= share + error) break;
    }
    return exact;
}

static double bounded(double x, double most, double for_nan) {
    return isnan(x) ? for_nan : fmin(fmax(x, 0), most);
}

static double choose(const lab_inputs *inputs, uint64_t row, double got) {
    const wgf_sample_desc *desc = inputs->desc;
    lottery l = {.logits = LAB_ROW(inputs, WGF_SAMPLE_LOGITS, row), .columns = desc->columns};
    uint64_t best = 0;
    for (uint64_t id = 0; id < l.columns; id++) {
        if (isnan(l.logits[id])) return WGF_NO_TOKEN;
        if (l.logits[id] > l.logits[best]) best = id;
    }
    l.peak = l.logits[best];
    if (isinf(l.peak)) return WGF_NO_TOKEN;
    if (desc->with_temperatures) l.temperature = bounded(LAB_AT(inputs, WGF_SAMPLE_TEMPERATURES, row), 1e30F, 0);
    if (l.temperature < 1e-30F) return (double)best;

    l.random = bounded(LAB_AT(inputs, WGF_SAMPLE_RANDOMS, row), 1, 0);
    l.top_k = desc->with_top_k ? LAB_AT(inputs, WGF_SAMPLE_TOP_K, row) : 0;
    l.top_p = desc->with_top_p ? bounded(LAB_AT(inputs, WGF_SAMPLE_TOP_P, row), 1, 1) : 1;
    token *sorted = l.columns > 0 ? calloc(l.columns, sizeof(token)) : NULL;
    if (!sorted) return NAN;
    for (uint64_t id = 0; id < l.columns; id++)
        sorted[id] = (token){l.logits[id], id};
    qsort(sorted, l.columns, sizeof(token), most_likely_first);
    double drawn = draw(&l, sorted, got);
    free(sorted);
    return drawn;
}

bool lab_sample_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_sample_desc *desc = inputs->desc;
    if (row->index[0] >= lab_live_rows(inputs, WGF_SAMPLE_LIVE_ROWS, desc->rows)) return false;
    row->want[0] = choose(inputs, row->index[0], row->got[0]);
    return true;
}
