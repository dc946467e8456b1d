// The host's side of appending.wgsl.jinja.
#include "ops/append_kv/append_kv.h"

uint32_t wgf_append_kv_share(const wgf_stored *s) {
    if (s->format) return WGF_GROUP;
    if (wgf_append_kv_chooses_scales(s)) return s->scaling == WGF_SCALES_MX ? WGF_MX_BLOCK : s->channels;
    return wgf_dtype_is_float(s->dtype) ? WGF_RUN : wgf_vector_elements(s->dtype);
}

// Whether a share is scattered, or ends within a byte.
static bool needs_elements(const wgf_stored *s, const wgf_tensor *tensor) {
    if (s->layout == WGF_CACHE_VECTORIZED) return s->is_value || s->dtype == WGF_F32;
    return s->dtype == WGF_E2M1 && (s->channels % 2 != 0 || tensor->strides[3] != 1);
}

static void launch_cache(wgf_launch *launch, const wgf_stored *s) {
    static const char *const names[2][3] = {{"k_channels", "k_share", "k_scale_tokens"},
                                            {"v_channels", "v_share", "v_scale_tokens"}};
    launch->operands[s->slot].by_elements = needs_elements(s, &launch->operands[s->slot].tensor);
    wgf_launch_stored(launch, s);
    wgf_launch_u32(launch, names[s->is_value][0], s->channels);
    wgf_launch_u32(launch, names[s->is_value][1], wgf_append_kv_share(s));
    wgf_launch_u32(launch, names[s->is_value][2], s->scale_tokens ? s->scale_tokens : WGF_MAX_SIZE);
    if (!wgf_append_kv_chooses_scales(s)) return;
    // The shader has one name for the scales, whether it reads or writes them.
    wgf_operand *scales = &launch->operands[WGF_APPEND_KV_K_SCALES + s->is_value];
    scales->tensor = launch->operands[s->scales_slot].tensor;
    scales->written = true;
    launch->operands[s->scales_slot].tensor = (wgf_tensor){0};
}

void wgf_append_kv_launch(wgf_launch *launch, const wgf_problem *problem) {
    const wgf_append_kv_desc *d = problem->desc;
    for (uint32_t slot = WGF_APPEND_KV_K; slot <= WGF_APPEND_KV_V; slot++) {
        wgf_stored stored = wgf_append_kv_stored(d, slot);
        launch_cache(launch, &stored);
    }
    if (d->with_cos) {
        wgf_launch_rotation(launch, (wgf_rotary){d->head_dim, d->rotary_dim, d->pairing});
        wgf_launch_flag(launch, "pairs_fill_runs", d->rotary_dim / 2 % WGF_RUN == 0);
        wgf_launch_u32(launch, "table_rows", d->table_rows);
    }
    if (d->with_q) wgf_launch_u32(launch, "q_at_first", d->q_at_first);
    wgf_pages pages = wgf_append_kv_pages(d);
    const wgf_axis *axes = problem->axes;
    wgf_launch_pages(launch, &pages);
    wgf_launch_name(launch, "new_type", wgf_dtype_names[d->dtype]);
    wgf_launch_u32(launch, "first_page", axes[WGF_APPEND_KV_AXIS_PAGES].first);
    wgf_launch_u32(launch, "own_pages", axes[WGF_APPEND_KV_AXIS_PAGES].count);
    wgf_launch_u32(launch, "batch", axes[WGF_APPEND_KV_AXIS_BATCH].count);
    wgf_launch_u32(launch, "tokens", axes[WGF_APPEND_KV_AXIS_TOKENS].count);
    wgf_launch_u32(launch, "kv_heads", axes[WGF_APPEND_KV_AXIS_KV_HEADS].count);
    wgf_launch_u32(launch, "first_sequence", axes[WGF_APPEND_KV_AXIS_BATCH].first);
    wgf_launch_u32(launch, "first_token", axes[WGF_APPEND_KV_AXIS_TOKENS].first);
    wgf_launch_u32(launch, "all_tokens", axes[WGF_APPEND_KV_AXIS_TOKENS].total);
    wgf_launch_u32(launch, "sequences", pages.sequences);
    wgf_launch_u32(launch, "keys", d->keys);
    wgf_launch_u32(launch, "lengths_before", d->lengths_before);
}
