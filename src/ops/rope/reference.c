// One head of one token, rotated as ggml defines it.
#include "lab/op.h"

#include <wgflash/ops/rope.h>

typedef struct rotation {
    double cos, sin;
} rotation;

static double yarn_pair(const wgf_rope_desc *desc, double beta) {
    return desc->rotary_dim * log(desc->original_context / (2 * M_PI * beta)) / (2 * log((double)desc->freq_base));
}

static rotation computed(const lab_inputs *inputs, double position, uint32_t k) {
    const wgf_rope_desc *desc = inputs->desc;
    double factor = desc->with_factors ? LAB_AT(inputs, WGF_ROPE_FACTORS, k) : 1;
    double extrapolated = position * pow(desc->freq_base, -2.0 * k / desc->rotary_dim) / factor;
    double angle = desc->freq_scale * extrapolated, gain = desc->attn_factor;
    if (desc->ext_factor != 0) {
        double low = fmax(0, floor(yarn_pair(desc, desc->beta_fast)));
        double high = fmin(desc->rotary_dim - 1, ceil(yarn_pair(desc, desc->beta_slow)));
        double mix = desc->ext_factor * (1 - fmax(0, fmin(1, (k - low) / fmax(0.001, high - low))));
        angle = (1 - mix) * angle + mix * extrapolated;
        gain *= 1 + 0.1 * log(1 / (double)desc->freq_scale);
    }
    return (rotation){gain * cos(angle), gain * sin(angle)};
}

static rotation looked_up(const lab_inputs *inputs, uint64_t batch, double position, uint32_t k) {
    const wgf_rope_desc *desc = inputs->desc;
    uint64_t table = desc->with_positions ? 0 : batch;
    uint64_t row = (uint64_t)(desc->with_positions ? fmax(0, fmin(position, desc->table_rows - 1)) : position);
    return (rotation){LAB_AT(inputs, WGF_ROPE_COS, table, row, k), LAB_AT(inputs, WGF_ROPE_SIN, table, row, k)};
}

bool lab_rope_reference(const lab_inputs *inputs, const lab_row *row) {
    const wgf_rope_desc *desc = inputs->desc;
    uint64_t batch = row->index[0], token = row->index[desc->heads_first ? 2 : 1];
    double position = desc->with_positions ? LAB_AT(inputs, WGF_ROPE_POSITIONS, batch, token) : (double)token;
    const double *x = LAB_ROW(inputs, WGF_ROPE_X, batch, row->index[1], row->index[2]);
    for (uint32_t c = desc->rotary_dim; c < desc->head_dim; c++)
        row->want[c] = x[c];
    for (uint32_t k = 0; k < desc->rotary_dim / 2; k++) {
        bool interleaved = desc->pairing == WGF_PAIRING_INTERLEAVED;
        uint32_t a = interleaved ? 2 * k : k, b = interleaved ? a + 1 : a + desc->rotary_dim / 2;
        rotation r = desc->with_cos ? looked_up(inputs, batch, position, k) : computed(inputs, position, k);
        if (desc->backward) r.sin = -r.sin;
        row->want[a] = x[a] * r.cos - x[b] * r.sin;
        row->want[b] = x[a] * r.sin + x[b] * r.cos;
        // Two units for a cosine or sine, one for its gain and one for the product; and float64's own error in the
        // angle.
        double relative = 4 * LAB_F32_ERROR + fabs(position) * 0x1p-50;
        row->slack[a] = row->slack[b] = (fabs(x[a]) + fabs(x[b])) * hypot(r.cos, r.sin) * relative;
    }
    return true;
}
