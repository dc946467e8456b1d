// What js/src/models/encoder.ts needs beside the functions of models.h.
#include "draft.h"

WEB_EXPORT wgf_status web_encoder_configure(web_draft *draft) {
    wgf_error error;
    wgf_status status = wgf_encoder_configure(&draft->encoder, draft->settings, draft->setting_count, error.message,
                                              sizeof error.message);
    return web_draft_applied(draft, status, &error);
}

WEB_EXPORT wgf_status web_encoder_configure_pooling(web_draft *draft) {
    wgf_error error;
    wgf_status status = wgf_encoder_configure_pooling(&draft->encoder, draft->settings, draft->setting_count,
                                                      error.message, sizeof error.message);
    return web_draft_applied(draft, status, &error);
}

WEB_EXPORT uint32_t web_encoder_vocab_size(const web_draft *draft) {
    return draft->encoder.vocab_size;
}

WEB_EXPORT uint32_t web_encoder_positions(const web_draft *draft) {
    return draft->encoder.max_positions;
}

WEB_EXPORT uint32_t web_encoder_width(const web_draft *draft) {
    return draft->encoder.width;
}

WEB_EXPORT wgf_status web_encoder_create(web_draft *draft, uint32_t dtype, bool normalize, wgf_encoder **encoder) {
    draft->encoder.dtype = dtype;
    draft->encoder.normalize = normalize;
    return wgf_encoder_create(draft->context, &draft->encoder, draft->weights, draft->weight_count, encoder);
}

WEB_EXPORT uint32_t web_encoder_batch_tokens(const wgf_encoder *encoder) {
    return wgf_encoder_describe(encoder)->batch_tokens;
}
