// A model in the making: JavaScript adds the settings and weights that it reads, and needs no struct's layout.
#ifndef WGF_JS_DRAFT_H
#define WGF_JS_DRAFT_H

#include "base/arena.h"
#include "base/error.h"
#include "web.h"

#include <wgflash/models.h>

typedef struct web_draft {
    wgf_context *context; // which gets the sentence of any failure
    wgf_encoder_config encoder;
    wgf_decoder_config decoder;
    wgf_setting *settings; // since the last that were applied
    size_t setting_count, setting_capacity;
    wgf_weight *weights; // each owns its data
    size_t weight_count, weight_capacity;
    wgf_arena arena; // of names and shapes
} web_draft;

// Ends the use of the settings by a wgf_*_configure that left `status` and the message of `error`.
wgf_status web_draft_applied(web_draft *draft, wgf_status status, const wgf_error *error);

#endif
