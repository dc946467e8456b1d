#include "lab/verify.h"

#include "base/array.h"
#include "base/sizes.h"
#include "lab/op.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

// The reference's budgets, in arithmetic operations: some seconds when thorough, and a tenth of a second when not.
static const double thorough_budget = 4e9, quick_budget = 1e8;
enum { LEAST_SAMPLES = 8, MOST_QUICK_SAMPLES = 64 };

// An output, as the rows that its reference computes.
typedef struct output {
    uint32_t slot, dtype;
    const wgf_tensor *dense;
    uint64_t rows, length, samples;
    uint64_t step; // elements from one to the next in a row
} output;

// It has no rows if the slot is not an output in use.
static output output_of(const lab_verifier *verifier, uint32_t slot) {
    const lab_call *call = verifier->layout->call;
    output out = {.slot = slot, .dense = &verifier->inputs->slots[slot].dense};
    if (!lab_call_writes(call, slot) || wgf_tensor_elements(out.dense) == 0) return out;
    uint32_t last = out.dense->rank - 1;
    out.dtype = out.dense->dtype;
    out.length = call->op->elementwise & (1U << slot) ? 1 : out.dense->shape[last];
    out.rows = wgf_tensor_elements(out.dense) / out.length;
    out.samples = wgf_min(out.rows, verifier->samples);
    out.step = call->problem.stored[slot].strides[last];
    return out;
}

// The first row, the last, and between them one at random from each equal share of the rows.
static uint64_t sampled_row(const output *out, uint64_t sample) {
    if (sample == 0) return 0;
    if (sample + 1 >= out->samples) return out->rows - 1;
    uint64_t first = sample * out->rows / out->samples, end = (sample + 1) * out->rows / out->samples;
    return first + lab_hash(sample) % (end - first);
}

// ---- Windows

static uint64_t count_samples(const lab_verifier *verifier, bool thorough) {
    uint64_t rows = 0;
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++)
        rows = wgf_max(rows, output_of(verifier, slot).rows);
    double flops = verifier->layout->call->op->count(verifier->inputs).flops;
    double share = fmin(1, (thorough ? thorough_budget : quick_budget) / fmax(flops, 1));
    uint64_t samples = wgf_max((uint64_t)(share * (double)rows), LEAST_SAMPLES);
    return thorough ? samples : wgf_min(samples, MOST_QUICK_SAMPLES);
}

static bool add_window(lab_verifier *verifier, uint32_t buffer, uint64_t first, uint64_t end) {
    // WebGPU writes whole words.
    first = wgf_round_down(first, 4);
    lab_window *window = &verifier->windows[verifier->window_count++];
    window->range = (lab_range){buffer, first, wgf_round_up(end, 4) - first};
    window->bytes = wgf_allocate(window->range.size, 2);
    if (window->bytes) window->expected = window->bytes + window->range.size;
    return window->bytes != NULL;
}

wgf_status lab_verifier_init(lab_verifier *verifier, const lab_layout *layout, const lab_inputs *inputs, bool thorough,
                             wgf_error *error) {
    *verifier = (lab_verifier){.layout = layout, .inputs = inputs, .whole = thorough};
    verifier->samples = count_samples(verifier, thorough);
    // A row whose elements lie apart may span most of its buffer.
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        output out = output_of(verifier, slot);
        verifier->whole |= out.length > 1 && out.step != 1;
    }
    verifier->windows = calloc((size_t)WGF_MAX_SLOTS * MOST_QUICK_SAMPLES, sizeof(lab_window));
    bool made = verifier->windows != NULL;
    for (uint32_t buffer = 0; verifier->whole && made && buffer < layout->buffer_count; buffer++)
        made = add_window(verifier, buffer, 0, layout->buffer_sizes[buffer]);
    for (uint32_t slot = 0; !verifier->whole && slot < WGF_MAX_SLOTS; slot++) {
        output out = output_of(verifier, slot);
        for (uint64_t sample = 0, index[WGF_MAX_RANK]; made && sample < out.samples; sample++) {
            uint64_t row = sampled_row(&out, sample),
                     first = lab_locate(layout, slot, out.dense, row * out.length, index);
            uint64_t elements = lab_place_in_byte(layout, slot, index) + out.length;
            made = add_window(verifier, layout->tensors[slot].buffer, first,
                              first + wgf_elements_bytes(out.dtype, elements));
        }
    }
    return made ? WGF_OK : wgf_fail_memory(error);
}

void lab_verifier_free(lab_verifier *verifier) {
    for (size_t i = 0; i < verifier->window_count; i++)
        free(verifier->windows[i].bytes);
    free(verifier->windows);
    *verifier = (lab_verifier){0};
}

uint64_t lab_verifier_digest(const lab_verifier *verifier) {
    uint64_t digest = 0;
    for (const lab_window *window = verifier->windows; window < verifier->windows + verifier->window_count; window++) {
        for (uint64_t at = 0; at < window->range.size; at += sizeof(uint32_t)) {
            uint32_t word = 0;
            memcpy(&word, window->bytes + at, sizeof word);
            digest = lab_hash(digest ^ word);
        }
    }
    return digest;
}

// ---- Values

bool lab_may_flush(uint32_t dtype, double want, double slack) {
    return fabs(want) - slack < (dtype == WGF_F16 ? 0x1p-14 : 0x1p-126);
}

// WGSL may round to either neighbour. A value that needs no rounding, from a reference that gives no slack, is exact.
double lab_allowed_error(uint32_t dtype, double want, double slack, lab_tolerance tolerance) {
    if (tolerance.stated) return tolerance.absolute + tolerance.relative * fabs(want);
    return slack == 0 && want == lab_round(dtype, want) ? 0 : slack + lab_spacing(dtype, fabs(want) + slack);
}

// Written so that a NaN fails every comparison. Sets *allowed unless the value is exact.
static bool passes(uint32_t dtype, double got, double want, double slack, lab_tolerance tolerance, double *allowed) {
    if (got == want || got == lab_round(dtype, want) || (isnan(got) && isnan(want))) return true;
    *allowed = 0;
    if (!isfinite(want)) return false;
    // A narrower type is rounded exactly, but perhaps from a number that has an error.
    if (!wgf_dtype_is_float(dtype))
        return !wgf_dtype_is_integer(dtype) && got >= lab_round(dtype, want - slack) &&
               got <= lab_round(dtype, want + slack);
    *allowed = lab_allowed_error(dtype, want, slack, tolerance);
    if (tolerance.stated) return fabs(got - want) <= *allowed;
    return fabs(got - want) < *allowed || (got == 0 && *allowed > 0 && lab_may_flush(dtype, want, slack));
}

typedef struct comparison {
    const lab_verifier *verifier;
    uint64_t compared, wrong;
    wgf_error *first_wrong;
} comparison;

static lab_text name_element(const lab_call *call, uint32_t slot, uint64_t element) {
    lab_shape index = {.rank = call->shapes[slot].rank};
    lab_unravel(element, call->shapes[slot].sizes, index.rank, index.sizes);
    return lab_shape_text(&index);
}

// `after` and `before` point to the row's first byte.
static void compare_row(comparison *c, const output *out, uint64_t number, const lab_row *row, const uint8_t *after,
                        const uint8_t *before) {
    const lab_call *call = c->verifier->layout->call;
    const lab_tensor *given = call->given[out->slot];
    memset(row->want, 0, out->length * sizeof(double));
    memset(row->slack, 0, out->length * sizeof(double));
    uint64_t start = lab_place_in_byte(c->verifier->layout, out->slot, row->index);
    for (uint64_t i = 0; i < out->length; i++)
        row->got[i] = lab_load_at(out->dtype, after, start + i * out->step);
    bool has_values = call->op->reference(c->verifier->inputs, row);
    for (uint64_t i = 0; i < out->length; i++) {
        uint64_t element = number * out->length + i, place = start + i * out->step;
        bool unchanged = lab_load_code(out->dtype, after, place) == lab_load_code(out->dtype, before, place);
        double got = row->got[i], want = row->want[i], allowed = 0;
        if (given && given->data.kind != LAB_NO_DATA) {
            want = lab_data_at(&given->data, out->dtype, element, out->rows * out->length);
        }
        // Poison is no answer, even where a NaN is expected; but a float8 has too few NaNs to tell them apart.
        bool poison = unchanged && isnan(got) && wgf_dtype_is_float(out->dtype) && !(given && given->anchor);
        lab_tolerance tolerance = given ? given->tolerance : (lab_tolerance){0};
        bool written = has_values && row->slack[i] != LAB_LEFT_ALONE;
        c->compared++;
        if (written ? !poison && passes(out->dtype, got, want, row->slack[i], tolerance, &allowed) : unchanged)
            continue;
        if (c->wrong++ > 0) continue;
        const char *name = lab_call_name(call, out->slot);
        lab_text index = name_element(call, out->slot, element);
        if (!written) {
            wgf_error_set(c->first_wrong, WGF_FAILED, "%s%s was set to %.7g, but must be left alone", name, index.text,
                          got);
        } else if (poison) {
            wgf_error_set(c->first_wrong, WGF_FAILED, "%s%s was not written, but must be %.7g", name, index.text, want);
        } else {
            wgf_error_set(c->first_wrong, WGF_FAILED, "%s%s is %.7g, but must be %.7g to within %.2g", name, index.text,
                          got, want, allowed);
        }
    }
}

// *next_window counts windows on single rows, which come in the order of those rows.
static wgf_status compare_output(comparison *c, const output *out, size_t *next_window, wgf_error *error) {
    const lab_verifier *verifier = c->verifier;
    lab_row row = lab_row_create(out->slot, out->length);
    if (!row.want) return wgf_fail_memory(error);
    for (uint64_t number = 0, sample = 0; number < out->rows; number++) {
        if (!verifier->whole) number = sampled_row(out, sample);
        size_t window = verifier->whole ? verifier->layout->tensors[out->slot].buffer : (*next_window)++;
        uint64_t at = lab_locate(verifier->layout, out->slot, out->dense, number * out->length, row.index) -
                      verifier->windows[window].range.first;
        const uint8_t *after = verifier->windows[window].bytes + at;
        uint8_t *expected = verifier->windows[window].expected + at;
        if (number == sampled_row(out, sample)) {
            compare_row(c, out, number, &row, after, expected);
            sample++;
        }
        uint64_t start = lab_place_in_byte(verifier->layout, out->slot, row.index);
        for (uint64_t i = 0; i < out->length; i++) {
            uint64_t place = start + i * out->step;
            lab_store_code(out->dtype, lab_load_code(out->dtype, after, place), expected, place);
        }
    }
    free(row.want);
    return WGF_OK;
}

// ---- Everything else

static uint64_t distance(lab_range range, uint64_t byte) {
    if (byte < range.first) return range.first - byte;
    return byte < range.first + range.size ? 0 : byte + 1 - range.first - range.size;
}

static wgf_status report_damage(const lab_layout *layout, uint32_t buffer, uint64_t byte, wgf_error *error) {
    uint32_t nearest = 0;
    uint64_t least = UINT64_MAX;
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        lab_range range = layout->tensors[slot];
        if (!layout->call->problem.stored[slot].dtype || range.buffer != buffer) continue;
        if (distance(range, byte) < least) nearest = slot;
        least = wgf_min(least, distance(range, byte));
    }
    const char *name = lab_call_name(layout->call, nearest);
    uint64_t first = layout->tensors[nearest].first;
    if (least > 0) {
        return wgf_fail(error, WGF_FAILED, "guard byte %" PRIu64 " %s %s was overwritten", least,
                        byte < first ? "before" : "after", name);
    }
    return wgf_fail(error, WGF_FAILED, "byte %" PRIu64 " of %s was overwritten, but it is %s", byte - first, name,
                    lab_call_reads(layout->call, nearest) ? "an input" : "in a gap between the elements");
}

wgf_status lab_verify(const lab_verifier *verifier, wgf_error *error) {
    comparison c = {.verifier = verifier, .first_wrong = error};
    for (size_t i = 0; i < verifier->window_count; i++)
        lab_paint(verifier->layout, verifier->inputs, verifier->windows[i].range, verifier->windows[i].expected);
    size_t next_window = 0;
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        output out = output_of(verifier, slot);
        if (out.rows > 0) WGF_TRY(compare_output(&c, &out, &next_window, error));
    }
    if (c.wrong > 0) {
        return wgf_fail(error, WGF_FAILED, "%s (%" PRIu64 " wrong of %" PRIu64 " compared)", error->message, c.wrong,
                        c.compared);
    }
    for (uint32_t i = 0; verifier->whole && i < verifier->window_count; i++) {
        const lab_window *window = &verifier->windows[i];
        if (memcmp(window->bytes, window->expected, window->range.size) == 0) continue;
        uint64_t byte = 0;
        while (window->bytes[byte] == window->expected[byte])
            byte++;
        return report_damage(verifier->layout, i, byte, error);
    }
    return WGF_OK;
}
