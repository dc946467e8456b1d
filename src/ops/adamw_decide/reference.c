// The next state. Its words are compared exactly, so a float that is near enough is wanted as the kernel gave it.
#include "lab/adamw.h"
#include "lab/op.h"

static bool is_near(const wgf_adamw_decide_desc *desc, double got, double want) {
    return fabs(got - want) <= want * (lab_sum_error(desc->tensors) + 8 * LAB_F32_ERROR);
}

// With the loss scale still in it.
static double norm_of(const lab_inputs *inputs) {
    const wgf_adamw_decide_desc *desc = inputs->desc;
    double sum = 0;
    for (uint32_t i = 0; i < desc->tensors; i++) {
        const double *squares = LAB_ROW(inputs, WGF_ADAMW_DECIDE_SQUARES, i);
        sum += squares[3] != 0 ? INFINITY : squares[0] * 0x1p-176 + squares[1] + squares[2] * 0x1p176;
    }
    return sqrt(sum);
}

static void count_step(const wgf_adamw_decide_desc *desc, double scale, wgf_adamw_state *state) {
    bool skips = state->was_skipped;
    state->steps += !skips;
    state->skipped_steps += skips;
    state->good_steps = skips ? 0 : state->good_steps + 1;
    if (desc->growth_interval == 0 || (!skips && state->good_steps < desc->growth_interval)) return;
    state->loss_scale = (float)fmin(fmax(skips ? scale / 2 : scale * 2, desc->min_loss_scale), desc->max_loss_scale);
    state->good_steps = 0;
}

bool lab_adamw_decide_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_adamw_decide_desc *desc = inputs->desc;
    wgf_adamw_state state = lab_adamw_state(LAB_ROW(inputs, WGF_ADAMW_DECIDE_STATE, 0));
    double scale = isnormal(state.loss_scale) && state.loss_scale > 0 ? state.loss_scale : 0;
    double norm = scale > 0 ? norm_of(inputs) / scale : INFINITY;
    bool clips = desc->max_norm > 0 && norm > desc->max_norm;
    state.was_skipped = isinf(norm) || (clips ? desc->max_norm : norm) > 0x1p63;
    double factor = state.was_skipped ? 0 : (clips ? desc->max_norm / norm : 1) / scale;
    count_step(desc, scale, &state);

    wgf_adamw_state got = lab_adamw_state(row->got);
    if (norm < 0x1p-126) norm = 0;
    if (norm >= 0x1p128) norm = INFINITY;
    state.gradient_norm = isfinite(norm) && is_near(desc, got.gradient_norm, norm) ? got.gradient_norm : (float)norm;
    bool has_factor = !state.was_skipped && is_near(desc, (double)got.factors[0] * got.factors[1], factor);
    state.factors[0] = has_factor ? got.factors[0] : 1;
    state.factors[1] = has_factor ? got.factors[1] : (float)factor;

    int32_t words[WGF_ADAMW_STATE_WORDS];
    memcpy(words, &state, sizeof words);
    for (size_t i = 0; i < WGF_ADAMW_STATE_WORDS; i++)
        row->want[i] = words[i];
    return true;
}
