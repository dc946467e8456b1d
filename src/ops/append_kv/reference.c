// One row of the cache, of its chosen scales, or of Q. K is rotated in f32, as the kernel does it: a block's codes and
// an MX scale are steps, which the least error could tip.
#include "lab/appending.h"
#include "lab/blocks.h"
#include "lab/cache.h"
#include "lab/op.h"
#include "ops/append_kv/append_kv.h"

#include <float.h>
#include <string.h>

enum { MOST_CHANNELS = 256 };

typedef struct new_token {
    uint64_t sequence, batch, row;
    double position, first_position;
} new_token;

static lab_span rows_of(const lab_inputs *inputs, uint64_t sequence) {
    const wgf_append_kv_desc *d = inputs->desc;
    if (d->max_seqs) return lab_sequence(inputs, WGF_APPEND_KV_SEQ_STARTS, sequence, d->max_tokens);
    return (lab_span){0, d->tokens};
}

static double room_of(const lab_inputs *inputs, uint64_t sequence) {
    const wgf_append_kv_desc *d = inputs->desc;
    wgf_pages pages = wgf_append_kv_pages(d);
    return (double)(d->paging ? lab_paged_room(inputs, &pages, sequence) : d->keys);
}

static new_token token_at(const lab_inputs *inputs, uint64_t sequence, uint64_t row) {
    const wgf_append_kv_desc *d = inputs->desc;
    lab_span rows = rows_of(inputs, sequence);
    double length =
        d->with_kv_lengths ? fmax(LAB_AT(inputs, WGF_APPEND_KV_KV_LENGTHS, sequence), 0) : room_of(inputs, sequence);
    double first = d->lengths_before ? length : length - (double)rows.count;
    return (new_token){sequence, d->max_seqs ? 0 : sequence, row, first + (double)(row - rows.first), first};
}

// The new token that goes to this slot of this page, or of this row of a cache without pages.
static bool find_token(const lab_inputs *inputs, lab_place place, new_token *found) {
    const wgf_append_kv_desc *d = inputs->desc;
    wgf_pages pages = wgf_append_kv_pages(d);
    double period = d->paging ? d->page_size : d->keys;
    for (uint64_t sequence = 0; sequence < pages.sequences; sequence++) {
        lab_span rows = rows_of(inputs, sequence);
        double first = token_at(inputs, sequence, rows.first).position;
        double end = fmin(first + (double)rows.count, room_of(inputs, sequence));
        uint64_t key = place.token + (uint64_t)(ceil(fmax(first - (double)place.token, 0) / period) * period);
        for (; (double)key < end; key += (uint64_t)period) {
            double outer = d->paging ? lab_page_entry(inputs, &pages, sequence, key) : (double)sequence;
            if (outer != (double)place.outer) continue;
            *found = token_at(inputs, sequence, rows.first + (uint64_t)((double)key - first));
            return true;
        }
    }
    return false;
}

// ---- Values

typedef struct head {
    double values[MOST_CHANNELS], slack[MOST_CHANNELS], scales[MOST_CHANNELS];
} head;

// To f32's digits, but not its range.
static double rounded(double x) {
    return isfinite(x) ? rint(x / lab_spacing(WGF_F32, x)) * lab_spacing(WGF_F32, x) : x;
}

static void load_head(const lab_inputs *inputs, uint32_t slot, new_token token, uint64_t number, head *h) {
    const wgf_append_kv_desc *d = inputs->desc;
    if (d->base.op == WGF_OP_APPEND_KV) {
        memcpy(h->values, LAB_ROW(inputs, slot, token.batch, token.row, number),
               inputs->slots[slot].dense.shape[3] * sizeof(double));
        memset(h->slack, 0, sizeof h->slack);
    } else {
        lab_project_head(inputs, (lab_new_head){slot, token.batch, token.row, number}, h->values, h->slack);
    }
    if (slot == WGF_APPEND_KV_NEW_V) return;
    double position = slot == WGF_APPEND_KV_Q && d->q_at_first ? token.first_position : token.position;
    uint64_t row = (uint64_t)fmax(fmin(position, d->table_rows - 1.0), 0);
    for (uint32_t pair = 0; pair < d->rotary_dim / 2; pair++) {
        uint32_t a = d->pairing == WGF_PAIRING_INTERLEAVED ? 2 * pair : pair;
        uint32_t b = d->pairing == WGF_PAIRING_INTERLEAVED ? a + 1 : a + d->rotary_dim / 2;
        double c = LAB_AT(inputs, WGF_APPEND_KV_COS, row, pair), s = LAB_AT(inputs, WGF_APPEND_KV_SIN, row, pair);
        double x = h->values[a], y = h->values[b];
        double x_error = h->slack[a] + 2 * LAB_F32_ERROR * fabs(x), y_error = h->slack[b] + 2 * LAB_F32_ERROR * fabs(y);
        h->values[a] = rounded(rounded(x * c) - rounded(y * s));
        h->values[b] = rounded(rounded(x * s) + rounded(y * c));
        h->slack[a] = x_error * fabs(c) + y_error * fabs(s);
        h->slack[b] = x_error * fabs(s) + y_error * fabs(c);
    }
}

static double choose_scale(const wgf_stored *s, const double *values, uint32_t channel) {
    bool is_mx = s->scaling == WGF_SCALES_MX;
    double peak = 0;
    for (uint32_t i = 0; i < s->channels; i++) {
        if (isfinite(values[i]) && (!is_mx || i / WGF_MX_BLOCK == channel / WGF_MX_BLOCK))
            peak = fmax(peak, fabs(values[i]));
    }
    double scale = fmax(peak / lab_types[s->dtype].most, FLT_MIN);
    return is_mx ? exp2(ceil(log2(scale))) : scale;
}

// A head as it is stored, before rounding. False if no token comes to this place.
static bool cached_head(const lab_inputs *inputs, const wgf_stored *s, lab_place place, head *h) {
    new_token token;
    if (!find_token(inputs, place, &token)) return false;
    place.sequence = token.sequence;
    load_head(inputs, WGF_APPEND_KV_NEW_K + s->is_value, token, place.head, h);
    for (uint32_t i = 0; i < s->channels; i++)
        h->scales[i] =
            wgf_append_kv_chooses_scales(s) ? choose_scale(s, h->values, i) : lab_scale_at(inputs, s, place, i);
    double most = s->dtype == WGF_F32 || s->dtype == WGF_BF16 || s->format ? INFINITY : lab_types[s->dtype].most;
    const wgf_append_kv_desc *d = inputs->desc;
    bool keeps_infinity = d->dtype == WGF_F16 && s->dtype == WGF_F16 && !s->scaling;
    for (uint32_t i = 0; i < s->channels; i++) {
        double value = h->values[i] / h->scales[i];
        h->slack[i] = h->slack[i] / fabs(h->scales[i]) + (s->scaling ? 6 * LAB_F32_ERROR * fabs(value) : 0);
        h->values[i] = fabs(value) > most && !(keeps_infinity && isinf(value)) ? copysign(most, value) : value;
        if (!isfinite(h->slack[i])) h->slack[i] = 0;
    }
    return true;
}

// ---- Rows

static bool q_row(const lab_inputs *inputs, const lab_row *row) {
    const wgf_append_kv_desc *d = inputs->desc;
    uint64_t sequence = row->index[0];
    for (; sequence < d->max_seqs; sequence++) {
        lab_span rows = rows_of(inputs, sequence);
        if (row->index[1] - rows.first < rows.count) break;
    }
    if (d->max_seqs && sequence == d->max_seqs) return false;
    head h = {0};
    load_head(inputs, WGF_APPEND_KV_Q, token_at(inputs, sequence, row->index[1]), row->index[2], &h);
    for (uint64_t i = 0; i < row->length; i++) {
        row->want[i] = h.values[i];
        row->slack[i] = h.slack[i];
    }
    return true;
}

static bool scales_row(const lab_inputs *inputs, const wgf_stored *s, const lab_row *row) {
    bool is_mx = s->scaling == WGF_SCALES_MX;
    head h = {0};
    for (uint64_t i = 0; i < row->length; i++) {
        if (!cached_head(inputs, s, (lab_place){0, row->index[0], row->index[1], is_mx ? row->index[2] : i}, &h))
            return false;
        row->want[i] = h.scales[is_mx ? i * WGF_MX_BLOCK : 0];
        row->slack[i] = is_mx ? 0 : 3 * LAB_F32_ERROR * row->want[i];
    }
    return true;
}

// Such a row has x elements of one token, and then of the next; or for V, one of each of x tokens.
static bool vectorized_row(const lab_inputs *inputs, const wgf_stored *s, const lab_row *row) {
    uint64_t x = wgf_vector_elements(s->dtype), tokens = s->is_value ? x : s->tokens;
    head h = {0};
    for (uint64_t token = 0; token < tokens; token++) {
        lab_place place = {0, row->index[0], s->is_value ? row->index[2] * x + token : token, row->index[1]};
        bool is_written = cached_head(inputs, s, place, &h);
        for (uint64_t i = 0; i < row->length / tokens; i++) {
            uint64_t at = s->is_value ? i * x + token : token * x + i,
                     channel = s->is_value ? i : row->index[2] * x + i;
            row->want[at] = h.values[channel];
            row->slack[at] = is_written ? h.slack[channel] : LAB_LEFT_ALONE;
        }
    }
    return true;
}

bool lab_append_kv_reference(const lab_inputs *inputs, const lab_row *row) {
    if (row->slot == WGF_APPEND_KV_Q_OUT) return q_row(inputs, row);
    bool is_value = row->slot == WGF_APPEND_KV_V || row->slot == WGF_APPEND_KV_V_SCALES_OUT;
    wgf_stored s = wgf_append_kv_stored(inputs->desc, WGF_APPEND_KV_K + is_value);
    if (row->slot == s.scales_slot) return scales_row(inputs, &s, row);
    if (s.layout == WGF_CACHE_VECTORIZED) return vectorized_row(inputs, &s, row);

    bool heads_first = s.layout == WGF_CACHE_HEADS_FIRST;
    head h = {0};
    if (!cached_head(inputs, &s,
                     (lab_place){0, row->index[0], row->index[1 + heads_first], row->index[2 - heads_first]}, &h))
        return false;
    if (s.format) lab_encode_row(s.format, h.values, row);
    for (uint64_t i = 0; !s.format && i < row->length; i++) {
        row->want[i] = h.values[i];
        row->slack[i] = h.slack[i];
    }
    return true;
}
