#include "lab/models/random_models.h"

#include "lab/data.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

bool lab_reserve_weights(lab_random_model *model, size_t count) {
    model->weights = wgf_arena_alloc(&model->arena, count * sizeof *model->weights);
    return model->weights != NULL;
}

void lab_add_weight(lab_random_model *model, const char *module, const char *member, uint32_t rows, uint32_t columns,
                    double mean, double spread) {
    char name[128];
    int length = snprintf(name, sizeof name, "%s.%s", module, member);
    size_t count = (size_t)rows * (columns > 0 ? columns : 1);
    float *values = wgf_arena_alloc(&model->arena, count * sizeof *values);
    uint64_t *shape = wgf_arena_alloc(&model->arena, 2 * sizeof *shape);
    if (!values || !shape) return;
    shape[0] = rows;
    shape[1] = columns;
    uint64_t seed = lab_hash(model->weight_count);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(mean + spread * ((double)(lab_hash(seed + i) >> 32) * 0x1p-31 - 1));
    model->weights[model->weight_count++] = (wgf_weight){wgf_arena_copy(&model->arena, name, (size_t)length),
                                                         "F32",
                                                         shape,
                                                         values,
                                                         columns > 0 ? 2 : 1,
                                                         count * sizeof *values};
}

void lab_add_product(const wgf_weight *matrix, size_t length, const double *in, double *out) {
    size_t outputs = matrix->shape[0];
    size_t inputs = matrix->shape[1];
    for (size_t i = 0; i < outputs; i++) {
        for (size_t token = 0; token < length; token++) {
            double sum = 0;
            for (size_t j = 0; j < inputs; j++)
                sum += in[token * inputs + j] * lab_values(matrix)[i * inputs + j];
            out[token * outputs + i] += sum;
        }
    }
}

void lab_layer_norm(const wgf_weight *gain, size_t length, double epsilon, const double *in, double *out) {
    size_t width = gain->shape[0];
    for (size_t row = 0; row < length; row++, in += width, out += width) {
        double mean = 0;
        double variance = 0;
        for (size_t i = 0; i < width; i++)
            mean += in[i] / width;
        for (size_t i = 0; i < width; i++)
            variance += (in[i] - mean) * (in[i] - mean) / width;
        for (size_t i = 0; i < width; i++)
            out[i] = (in[i] - mean) / sqrt(variance + epsilon) * lab_values(gain)[i] + lab_values(gain + 1)[i];
    }
}

// The scores of these weights are small, so their exponentials need no maximum taken off.
void lab_attend(lab_heads shape, const double *q, const double *k, const double *v, double *out) {
    size_t channels = shape.head_dim;
    memset(out, 0, shape.length * shape.heads * channels * sizeof *out);
    for (size_t row = 0; row < shape.length * shape.heads; row++, q += channels, out += channels) {
        size_t kv_head = row % shape.heads / (shape.heads / shape.kv_heads);
        size_t keys = shape.causal ? row / shape.heads + 1 : shape.length;
        double total = 0;
        for (size_t key = 0; key < keys; key++) {
            size_t at = (key * shape.kv_heads + kv_head) * channels;
            double score = 0;
            for (size_t i = 0; i < channels; i++)
                score += q[i] * k[at + i];
            double weight = exp(score / sqrt((double)channels));
            total += weight;
            for (size_t i = 0; i < channels; i++)
                out[i] += weight * v[at + i];
        }
        for (size_t i = 0; i < channels; i++)
            out[i] /= total;
    }
}
