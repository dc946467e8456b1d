#include "ops/cross_entropy/cross_entropy.h"

#include <inttypes.h>

#define DESC wgf_cross_entropy_desc

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_SIZE_FIELD(rows),
    WGF_RANGE_FIELD(columns, 1, WGF_MAX_SIZE),
    WGF_SIZE_FIELD(classes),
    WGF_FLOAT_FIELD(smoothing),
    WGF_NONZERO_FLOAT_FIELD(scale),
    WGF_FLAG_FIELD(with_ignored_label),
    WGF_RANGE_FIELD(ignored_label, 0, INT32_MAX),
    WGF_FLAG_FIELD(with_losses),
    WGF_FLAG_FIELD(with_d_logits),
    WGF_FLAG_FIELD(with_loss_scale),
    WGF_RANGE_FIELD(reserved, 0, 0),
    WGF_STRIDES_FIELD(logits_strides),
    WGF_STRIDES_FIELD(labels_strides),
    WGF_STRIDES_FIELD(losses_strides),
    WGF_STRIDES_FIELD(d_logits_strides),
    {0},
};

static const wgf_slot slots[] = {
    [WGF_CROSS_ENTROPY_LOGITS] = {"logits", .in_place = 1 << WGF_CROSS_ENTROPY_D_LOGITS},
    [WGF_CROSS_ENTROPY_LABELS] = {"labels", .by_elements = true},
    [WGF_CROSS_ENTROPY_LOSS] = {"loss", .output = true, .by_elements = true},
    [WGF_CROSS_ENTROPY_LOSSES] = {"losses", .output = true, .by_elements = true},
    [WGF_CROSS_ENTROPY_D_LOGITS] = {"d_logits", .output = true},
    [WGF_CROSS_ENTROPY_LOSS_SCALE] = {"loss_scale", .by_elements = true},
    {0},
};

static wgf_status check_fields(const wgf_problem *problem, wgf_error *error) {
    const DESC *d = problem->desc;
    if (d->classes > d->columns) {
        return wgf_invalid(problem, error, "classes is %" PRIu32 ", but there are only %" PRIu32 " columns", d->classes,
                           d->columns);
    }
    if (d->smoothing < 0 || d->smoothing > 1)
        return wgf_invalid(problem, error, "smoothing is %g, but must be from 0 to 1", d->smoothing);
    if (!d->with_ignored_label)
        WGF_TRY(wgf_require(problem, "ignored_label", d->ignored_label, 0, "without with_ignored_label", error));
    if (d->with_d_logits) return WGF_OK;
    return wgf_require(problem, "with_loss_scale", d->with_loss_scale, 0, "without d_logits", error);
}

// Only the logits and their gradient are cut: the count and the mean need every label and every loss.
static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->classes) d->classes = d->columns;
    if (d->scale == 0) d->scale = 1;
    WGF_TRY(check_fields(problem, error));
    wgf_problem_axis(problem, AXIS_ROWS, d->rows);
    WGF_FOLLOW(WGF_DECLARE(problem, WGF_CROSS_ENTROPY_LOGITS, d->dtype, d->rows, d->columns), AXIS_ROWS);
    WGF_DECLARE(problem, WGF_CROSS_ENTROPY_LABELS, WGF_I32, d->rows);
    WGF_DECLARE(problem, WGF_CROSS_ENTROPY_LOSS, WGF_F32, 1);
    if (d->with_losses) WGF_DECLARE(problem, WGF_CROSS_ENTROPY_LOSSES, WGF_F32, d->rows);
    if (d->with_d_logits)
        WGF_FOLLOW(WGF_DECLARE(problem, WGF_CROSS_ENTROPY_D_LOGITS, d->dtype, d->rows, d->columns), AXIS_ROWS);
    if (d->with_loss_scale) WGF_DECLARE(problem, WGF_CROSS_ENTROPY_LOSS_SCALE, WGF_F32, 1);
    return WGF_OK;
}

static const wgf_variant *const variants[] = {&wgf_cross_entropy_teams, NULL};

const wgf_op wgf_cross_entropy_op = {"cross_entropy", WGF_OP_CROSS_ENTROPY, sizeof(DESC), fields, slots, describe,
                                     variants};
