// open_model MODEL: does all that `wgflash embed` does to a model's files, with no GPU, and prints what it found.
#include "formats/sentence_model.h"

#include <jansson.h>
#include <stdio.h>

static wgf_status describe(const wgf_sentence_model *model, wgf_error *error) {
    wgf_model_weights weights;
    wgf_status status = wgf_model_weights_open(&model->files, wgf_text_string(&model->transformer), &weights, error);
    if (status == WGF_OK) {
        const wgf_encoder_config *config = &model->config;
        json_t *found = json_pack("{ss si si si si si si}", "folder", model->files.folder, "tensors",
                                  (int)weights.count, "width", config->width, "layers", config->layers, "pooling",
                                  config->pooling, "normalize", config->normalize, "max_length", model->max_length);
        json_dumpf(found, stdout, 0);
        json_decref(found);
    }
    wgf_model_weights_close(&weights);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    wgf_error error;
    wgf_sentence_model model;
    wgf_status status = wgf_sentence_model_open(argv[1], &model, &error);
    if (status == WGF_OK) status = describe(&model, &error);
    wgf_sentence_model_close(&model);
    if (status == WGF_OK) return 0;
    fprintf(stderr, "%s\n", error.message);
    return status == WGF_INVALID || status == WGF_UNSUPPORTED ? 2 : 1;
}
