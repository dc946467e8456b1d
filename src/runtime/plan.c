// The public functions on plans.
#include "ops/registry.h"
#include "runtime/context.h"

#include <inttypes.h>
#include <stdlib.h>

static wgf_forcing *forcing_of(wgf_context *context, const wgf_op *op) {
    size_t index = 0;
    while (wgf_ops[index] != op)
        index++;
    return &context->forcings[index];
}

wgf_status wgf_context_force(wgf_context *context, const char *op_name, const char *variant, const char *knobs) {
    if (!context || !context->driver) return wgf_context_check(context);
    if (!op_name) return wgf_refuse_null(context, "wgf_context_force", "op");
    const wgf_op *op = wgf_op_by_name(op_name);
    if (!op) return wgf_fail(&context->error, WGF_INVALID, "wgf_context_force: there is no operator \"%s\"", op_name);
    WGF_TRY(wgf_forced_check(op, (wgf_forced){variant, knobs}, &context->error));

    wgf_forcing *forcing = forcing_of(context, op);
    wgf_text_free(&forcing->variant);
    wgf_text_free(&forcing->knobs);
    if (variant) wgf_text_printf(&forcing->variant, "%s", variant);
    if (knobs) wgf_text_printf(&forcing->knobs, "%s", knobs);
    return forcing->variant.failed || forcing->knobs.failed ? wgf_fail_memory(&context->error) : WGF_OK;
}

static wgf_status make_plan(wgf_plan *plan, const wgf_desc *desc, wgf_error *error) {
    const wgf_op *op = wgf_op_by_tag(desc->op);
    if (!op && desc->op == 0)
        return wgf_fail(error, WGF_INVALID, "wgf_plan_create: op is 0; build a desc with its macro");
    if (!op) {
        return wgf_fail(error, WGF_UNSUPPORTED, "wgf_plan_create: op is %" PRIu32 ", which wgflash %s does not have",
                        desc->op, WGF_VERSION);
    }
    WGF_TRY(wgf_problem_init(&plan->problem, op, desc, error));
    const wgf_forcing *forcing = forcing_of(plan->context, op);
    WGF_TRY(wgf_select_tuned(&plan->problem, wgf_context_info(plan->context)->caps, wgf_context_rows(plan->context),
                             (wgf_forced){forcing->variant.data, forcing->knobs.data}, &plan->choice,
                             &plan->explanation, error));
    return plan->explanation.failed ? wgf_fail_memory(error) : WGF_OK;
}

wgf_status wgf_plan_create(wgf_context *context, const wgf_desc *desc, wgf_plan **plan) {
    if (plan) *plan = NULL;
    WGF_TRY(wgf_context_check(context));
    if (!desc || !plan) return wgf_refuse_null(context, "wgf_plan_create", desc ? "plan" : "desc");
    wgf_plan *made = calloc(1, sizeof *made);
    if (!made) return wgf_fail_memory(&context->error);
    made->context = context;
    context->references++;
    wgf_status status = WGF_TRACED(context, "plan", make_plan(made, desc, &context->error));
    if (status == WGF_OK) {
        *plan = made;
    } else {
        wgf_plan_release(made);
    }
    return status;
}

void wgf_plan_release(wgf_plan *plan) {
    if (!plan) return;
    wgf_problem_free(&plan->problem);
    wgf_text_free(&plan->explanation);
    wgf_context_unreference(plan->context);
    free(plan);
}

const char *wgf_plan_variant(const wgf_plan *plan) {
    return plan ? plan->choice.variant->name : "";
}

const char *wgf_plan_explain(const wgf_plan *plan) {
    return plan ? wgf_text_string(&plan->explanation) : "";
}
