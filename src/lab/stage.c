#include "lab/stage.h"

#include "base/array.h"
#include "base/sizes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { UPLOAD_BYTES = 32 << 20 };

wgf_status lab_context_status(wgf_context *context, wgf_status status, wgf_error *error) {
    return status == WGF_OK ? WGF_OK : wgf_fail(error, status, "%s", wgf_context_error(context));
}

static wgf_status check_limit(const wgf_caps *caps, lab_limit needed, wgf_error *error) {
    const lab_limit offered[] = {
        {"maxBufferSize", caps->max_buffer_bytes},
        {"maxStorageBufferBindingSize", UINT64_MAX}, // the planner splits what is larger
        {"maxStorageBuffersPerShaderStage", caps->max_storage_buffers},
        {"maxComputeWorkgroupStorageSize", caps->max_workgroup_bytes},
        {"maxComputeInvocationsPerWorkgroup", caps->max_workgroup_size},
        {"maxComputeWorkgroupSizeX", caps->max_workgroup_size},
        {"maxComputeWorkgroupsPerDimension", caps->max_workgroups_per_axis},
    };
    for (size_t i = 0; i < WGF_COUNT(offered); i++) {
        if (strcmp(offered[i].name, needed.name) != 0) continue;
        if (offered[i].least >= needed.least) return WGF_OK;
        return wgf_fail(error, WGF_UNSUPPORTED, "it needs a %s of %" PRIu64 ", but the device has %" PRIu64,
                        needed.name, needed.least, offered[i].least);
    }
    return wgf_fail(error, WGF_UNSUPPORTED, "it needs the limit %s, which wgflash does not read", needed.name);
}

uint32_t lab_sets_for_timing(wgf_context *context, const lab_layout *layout) {
    enum { ROTATION_BYTES = 200 << 20 }; // four times an H100's L2 cache
    if (wgf_context_info(context)->caps->kind == WGF_ADAPTER_SOFTWARE) return 1;
    return (uint32_t)wgf_min(wgf_ceil_div(ROTATION_BYTES, layout->bytes), LAB_MOST_SETS);
}

wgf_status lab_stage_init(lab_stage *stage, wgf_context *context, const lab_layout *layout, uint32_t set_count,
                          wgf_error *error) {
    *stage = (lab_stage){.context = context, .layout = layout, .set_count = set_count};
    const wgf_caps *caps = wgf_context_info(context)->caps;
    const lab_case *source = layout->call->source;
    for (size_t i = 0; i < source->limit_count; i++)
        WGF_TRY(check_limit(caps, source->limits[i], error));
    for (uint32_t buffer = 0; buffer < layout->buffer_count; buffer++) {
        WGF_TRY(check_limit(caps, (lab_limit){"maxBufferSize", layout->buffer_sizes[buffer]}, error));
        for (uint32_t set = 0; set < set_count; set++) {
            wgf_status status = wgf_buffer_create(context, layout->buffer_sizes[buffer], &stage->buffers[set][buffer]);
            WGF_TRY(lab_context_status(context, status, error));
        }
    }
    return WGF_OK;
}

void lab_stage_free(lab_stage *stage) {
    for (uint32_t set = 0; set < stage->set_count; set++) {
        for (uint32_t buffer = 0; buffer < WGF_MAX_SLOTS; buffer++)
            wgf_buffer_release(stage->context, stage->buffers[set][buffer]);
    }
    stage->set_count = 0;
}

wgf_view lab_stage_view(const lab_stage *stage, uint32_t set, lab_range range) {
    return (wgf_view){stage->buffers[set][range.buffer], range.first, range.size};
}

wgf_status lab_stage_record(const lab_stage *stage, const lab_plans *plans, wgf_list *list) {
    const wgf_problem *problem = &stage->layout->call->problem;
    for (uint32_t set = 0; set < stage->set_count; set++) {
        wgf_view views[WGF_MAX_SLOTS] = {0};
        for (uint32_t slot = 0; problem->op->slots[slot].name; slot++) {
            if (problem->stored[slot].dtype) views[slot] = lab_stage_view(stage, set, stage->layout->tensors[slot]);
        }
        WGF_TRY(lab_plans_record(plans, views, list));
    }
    return WGF_OK;
}

static bool holds_input(const lab_layout *layout, uint32_t buffer) {
    for (uint32_t slot = 0; slot < WGF_MAX_SLOTS; slot++) {
        if (lab_call_reads(layout->call, slot) && layout->tensors[slot].buffer == buffer) return true;
    }
    return false;
}

static wgf_status upload_buffer(const lab_stage *stage, const lab_inputs *inputs, uint32_t buffer, uint8_t *piece) {
    uint64_t size = stage->layout->buffer_sizes[buffer];
    for (uint64_t first = 0; first < size; first += UPLOAD_BYTES) {
        lab_range range = {buffer, first, wgf_min(size - first, UPLOAD_BYTES)};
        lab_paint(stage->layout, inputs, range, piece);
        for (uint32_t set = 0; set < stage->set_count; set++)
            WGF_TRY(wgf_write(stage->context, lab_stage_view(stage, set, range), piece, range.size));
    }
    return WGF_OK;
}

wgf_status lab_stage_upload(const lab_stage *stage, const lab_inputs *inputs, wgf_error *error) {
    uint8_t *piece = malloc(wgf_min(stage->layout->bytes, UPLOAD_BYTES));
    if (!piece) return wgf_fail_memory(error);
    wgf_status status = WGF_OK;
    for (uint32_t buffer = 0; buffer < stage->layout->buffer_count && status == WGF_OK; buffer++) {
        if (holds_input(stage->layout, buffer)) status = upload_buffer(stage, inputs, buffer, piece);
    }
    free(piece);
    return lab_context_status(stage->context, status, error);
}

static bool overwrites_inputs(const lab_case *source) {
    for (size_t i = 0; i < source->tensor_count; i++) {
        if (source->tensors[i].anchor) return true;
    }
    return false;
}

// Windows on whole buffers cover the inputs. Otherwise they are uploaded apart, and again only if they change.
wgf_status lab_stage_run_afresh(const lab_stage *stage, const lab_verifier *verifier, wgf_list *list,
                                wgf_error *error) {
    if (!verifier->whole && overwrites_inputs(stage->layout->call->source))
        WGF_TRY(lab_stage_upload(stage, verifier->inputs, error));
    for (size_t i = 0; i < verifier->window_count; i++) {
        const lab_window *window = &verifier->windows[i];
        lab_paint(stage->layout, verifier->inputs, window->range, window->bytes);
        wgf_view view = lab_stage_view(stage, 0, window->range);
        WGF_TRY(lab_context_status(stage->context, wgf_write(stage->context, view, window->bytes, view.size), error));
    }
    return lab_context_status(stage->context, wgf_list_submit(list), error);
}

bool lab_stage_uses_timestamps(const lab_stage *stage) {
    return (wgf_context_info(stage->context)->caps->features & WGF_FEATURE_TIMESTAMPS) && !stage->keeps_parts;
}

wgf_status lab_stage_time(lab_stage *stage, wgf_list *list, uint32_t repeats, double *seconds, wgf_callback on_done,
                          void *user) {
    if (lab_stage_uses_timestamps(stage)) return wgf_list_time(list, repeats, seconds, on_done, user);
    for (uint32_t i = 0; i < repeats; i++)
        WGF_TRY(wgf_list_submit(list));
    wgf_view word = lab_stage_view(stage, 0, (lab_range){.size = sizeof stage->last_word});
    return wgf_read(stage->context, word, &stage->last_word, word.size, on_done, user);
}
