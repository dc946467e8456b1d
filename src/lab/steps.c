#include "lab/steps.h"

wgf_status lab_plans_create(lab_plans *plans, wgf_context *context, const lab_call *call) {
    *plans = (lab_plans){.call = call};
    for (uint32_t i = 0; i < call->step_count; i++) {
        WGF_TRY(wgf_plan_create(context, call->steps[i].desc, &plans->items[i]));
        plans->last = plans->items[i];
    }
    return WGF_OK;
}

void lab_plans_release(lab_plans *plans) {
    for (uint32_t i = 0; i < LAB_MOST_STEPS; i++)
        wgf_plan_release(plans->items[i]);
    *plans = (lab_plans){0};
}

wgf_status lab_plans_record(const lab_plans *plans, const wgf_view views[WGF_MAX_SLOTS], wgf_list *list) {
    for (uint32_t i = 0; i < plans->call->step_count; i++) {
        wgf_view own[WGF_MAX_SLOTS] = {0};
        for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
            const lab_argument *argument = &plans->call->steps[i].arguments[slot];
            if (!argument->is_used) continue;
            own[slot] = views[argument->slot];
            own[slot].offset += argument->offset;
            if (own[slot].size) own[slot].size -= argument->offset;
        }
        WGF_TRY(wgf_list_add(list, plans->items[i], own, WGF_MAX_SLOTS));
    }
    return WGF_OK;
}
