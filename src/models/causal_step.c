// All that differs from one step to the next. It lies in one buffer, so that a step costs one write.
#include "models/causal.h"

#include "base/array.h"
#include "base/sizes.h"

#include <string.h>

static uint64_t input_length(const wgf_causal_pass *pass, wgf_input input) {
    if (input == WGF_INPUT_PAGE_TABLE) return (uint64_t)pass->max_sequences * wgf_pages_for(pass->max_keys);
    if (input >= WGF_INPUT_IDS) return pass->max_tokens;
    return input >= WGF_INPUT_STARTS ? pass->max_sequences + 1 : 1;
}

wgf_status wgf_causal_make_input(const wgf_causal *model, wgf_causal_pass *pass, wgf_error *error) {
    enum { ALIGNMENT = 4 }; // 16 bytes, for the kernels' widest loads
    for (wgf_input input = 0; input < WGF_INPUTS; input++)
        pass->input_at[input + 1] = pass->input_at[input] + wgf_round_up(input_length(pass, input), ALIGNMENT);
    pass->staging = wgf_allocate(pass->input_at[WGF_INPUTS], sizeof(wgf_word));
    if (!pass->staging) return wgf_fail_memory(error);
    uint64_t bytes = pass->input_at[WGF_INPUTS] * sizeof(wgf_word);
    return wgf_relay(model->context, wgf_buffer_create(model->context, bytes, &pass->input), error);
}

static wgf_word *staged(const wgf_causal_pass *pass, wgf_input input) {
    return pass->staging + pass->input_at[input];
}

static void stage_tokens(const wgf_causal *model, const wgf_causal_pass *pass, const wgf_causal_row *row,
                         uint32_t start) {
    for (uint32_t i = 0; i < row->count; i++) {
        staged(pass, WGF_INPUT_POSITIONS)[start + i].whole = (int32_t)(row->first + i);
        if (!row->ids) continue;
        staged(pass, WGF_INPUT_IDS)[start + i].whole = row->ids[i];
        if (pass->kind == WGF_PASS_SCORE)
            staged(pass, WGF_INPUT_TARGETS)[i].whole = (int32_t)(i * model->config.vocab_size) + row->ids[i + 1];
    }
}

wgf_status wgf_causal_submit(const wgf_causal *model, wgf_causal_pass *pass, const wgf_causal_row *rows, uint32_t count,
                             wgf_error *error) {
    static const wgf_causal_row unused = {.top_p = 1};
    size_t table_row = wgf_pages_for(pass->max_keys);
    uint32_t tokens = 0;
    for (uint32_t i = 0; i < pass->max_sequences; i++) {
        const wgf_causal_row *row = i < count ? &rows[i] : &unused;
        uint32_t length = row->first + row->count;
        stage_tokens(model, pass, row, tokens);
        tokens += row->count;
        staged(pass, WGF_INPUT_STARTS)[i + 1].whole = (int32_t)tokens;
        staged(pass, WGF_INPUT_LENGTHS)[i].whole = (int32_t)length;
        staged(pass, WGF_INPUT_LAST_TOKENS)[i].whole = (int32_t)tokens - 1;
        staged(pass, WGF_INPUT_TEMPERATURES)[i].real = row->temperature;
        staged(pass, WGF_INPUT_RANDOMS)[i].real = row->random;
        staged(pass, WGF_INPUT_TOP_K)[i].whole = (int32_t)row->top_k;
        staged(pass, WGF_INPUT_TOP_P)[i].real = row->top_p;
        if (row->pages)
            memcpy(staged(pass, WGF_INPUT_PAGE_TABLE) + i * table_row, row->pages,
                   wgf_pages_for(length) * sizeof(int32_t));
    }
    staged(pass, WGF_INPUT_TOKEN_COUNT)->whole = (int32_t)tokens;
    staged(pass, WGF_INPUT_RESULT_COUNT)->whole = (int32_t)(pass->kind == WGF_PASS_SCORE ? tokens : count);

    wgf_context *context = model->context;
    uint64_t words = pass->input_at[WGF_INPUT_PAGE_TABLE] + count * table_row;
    wgf_status status = wgf_write(context, wgf_whole(pass->input), pass->staging, words * sizeof(wgf_word));
    if (status == WGF_OK && pass->kind == WGF_PASS_DECODE && rows->ids)
        status = wgf_write(context, wgf_whole(model->results), staged(pass, WGF_INPUT_IDS), count * sizeof(wgf_word));
    if (status == WGF_OK) status = wgf_list_submit(pass->list);
    return wgf_relay(context, status, error);
}
