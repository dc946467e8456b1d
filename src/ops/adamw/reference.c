// One element of the new weights or moments.
#include "lab/adamw.h"
#include "lab/op.h"

typedef struct bounded {
    double value, error;
} bounded;

typedef struct parameter {
    bounded w, m, v;
} parameter;

static bounded blend(double beta, double old, double fresh) {
    double kept = beta * old, added = (1 - beta) * fresh;
    return (bounded){kept + added, 5 * LAB_F32_ERROR * (fabs(kept) + fabs(added))};
}

static void take_step(const lab_inputs *inputs, const wgf_adamw_state *state, uint64_t i, parameter *p) {
    const wgf_adamw_desc *desc = inputs->desc;
    double g = LAB_AT(inputs, WGF_ADAMW_GRADIENTS, i) * state->factors[0] * state->factors[1];
    p->m = blend(desc->beta1, p->m.value, g);
    p->v = blend(desc->beta2, p->v.value, g * g);
    double size = sqrt(p->v.value / (1 - pow(desc->beta2, state->steps))) + desc->epsilon;
    double gain = 1 / (1 - pow(desc->beta1, state->steps)) / size;
    double decay = i < desc->count - desc->undecayed ? desc->weight_decay * p->w.value : 0;
    double rate = LAB_AT(inputs, WGF_ADAMW_LEARNING_RATE, 0);
    p->w.value -= rate * (p->m.value * gain + decay);
    // Most of this is the corrections': an exponential near 0.8, taken from 1.
    p->w.error = fabs(rate) * (p->m.error * gain + LAB_F32_ERROR * (32 * fabs(p->m.value) * gain + 3 * fabs(decay)));
}

bool lab_adamw_reference(const lab_inputs *inputs, const lab_row *row) {
    uint64_t i = row->index[0];
    parameter p = {.w.value = LAB_AT(inputs, WGF_ADAMW_WEIGHTS, i),
                   .m.value = LAB_AT(inputs, WGF_ADAMW_M, i),
                   .v.value = LAB_AT(inputs, WGF_ADAMW_V, i)};
    wgf_adamw_state state = lab_adamw_state(LAB_ROW(inputs, WGF_ADAMW_STATE, 0));
    if (!state.was_skipped && state.steps > 0) take_step(inputs, &state, i, &p);
    bounded result = p.w;
    if (row->slot == WGF_ADAMW_NEW_M) result = p.m;
    if (row->slot == WGF_ADAMW_NEW_V) result = p.v;
    if (row->slot == WGF_ADAMW_COPY) result.error += LAB_F32_ERROR * fabs(result.value); // it is rounded twice
    row->want[0] = result.value;
    row->slack[0] = result.error;
    return true;
}
