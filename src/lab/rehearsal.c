#include "lab/rehearsal.h"

#include "lab/layout.h"
#include "lab/op.h"
#include "ops/registry.h"

#include <inttypes.h>

static wgf_status discard(const wgf_dispatch *dispatch, void *user, wgf_error *error) {
    (void)dispatch, (void)user, (void)error;
    return WGF_OK;
}

// To the planner a buffer is only an identity, so the address of its size will do.
static void place_views(lab_layout *layout, const lab_step *step, wgf_place *views) {
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        const lab_argument *argument = &step->arguments[slot];
        if (!argument->is_used) continue;
        const lab_range *range = &layout->tensors[argument->slot];
        uint64_t *size = &layout->buffer_sizes[range->buffer];
        views[slot] = (wgf_place){WGF_CALLERS_BUFFER, (wgf_buffer *)size, range->first + argument->offset,
                                  wgf_round_up(*size, 4)};
    }
}

static wgf_status rehearse_step(lab_rehearsal *r, lab_layout *layout, const lab_step *step, lab_choice choice,
                                wgf_error *error) {
    const wgf_op *op = wgf_op_by_tag(step->desc->op);
    wgf_forced forced = op == layout->call->op->core ? (wgf_forced){choice.variant, choice.knobs} : (wgf_forced){0};
    WGF_TRY(wgf_forced_check(op, forced, error));
    wgf_problem problem;
    WGF_TRY(wgf_problem_init(&problem, op, step->desc, error));
    wgf_choice chosen;
    wgf_text_clear(&r->explanation);
    wgf_status status = wgf_select_tuned(&problem, r->lowering.caps, r->rows, forced, &chosen, &r->explanation, error);
    if (status == WGF_OK) {
        r->variant = chosen.variant->name;
        wgf_place views[WGF_MAX_SLOTS] = {0};
        place_views(layout, step, views);
        wgf_lowering lowering = r->lowering;
        if (!lowering.emit) lowering.emit = discard;
        status = wgf_lower(&lowering, &problem, &chosen, views, error);
    }
    wgf_problem_free(&problem);
    return status;
}

static wgf_status check_buffers(const lab_layout *layout, const wgf_caps *caps, wgf_error *error) {
    for (uint32_t i = 0; i < layout->buffer_count; i++) {
        if (layout->buffer_sizes[i] <= caps->max_buffer_bytes) continue;
        return wgf_fail(error, WGF_UNSUPPORTED,
                        "a buffer of %" PRIu64 " bytes is beyond this device's maxBufferSize of %" PRIu64,
                        layout->buffer_sizes[i], caps->max_buffer_bytes);
    }
    return WGF_OK;
}

wgf_status lab_rehearse(lab_rehearsal *rehearsal, const lab_case *source, lab_choice choice, wgf_error *error) {
    rehearsal->variant = choice.variant;
    wgf_text_clear(&rehearsal->explanation);
    lab_call call;
    WGF_TRY(lab_call_init(&call, source, error));
    lab_layout layout;
    lab_layout_init(&layout, &call, rehearsal->guarded);
    wgf_status status = check_buffers(&layout, rehearsal->lowering.caps, error);
    for (uint32_t i = 0; i < call.step_count && status == WGF_OK; i++)
        status = rehearse_step(rehearsal, &layout, &call.steps[i], choice, error);
    lab_call_free(&call);
    return status;
}
