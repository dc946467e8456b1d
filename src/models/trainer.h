// The trainer, as its files share it.
#ifndef WGF_MODELS_TRAINER_H
#define WGF_MODELS_TRAINER_H

#include "models/gpt.h"

// A step or an evaluation that is under way.
typedef struct wgf_trainer_job {
    wgf_trainer *trainer; // NULL while this is free
    bool trains;
    float *shares; // each chunk's, of the labels
    wgf_gpt_report *report;
    wgf_step_result *result;
    wgf_callback on_done;
    void *user;
} wgf_trainer_job;

struct wgf_trainer {
    wgf_gpt model;
    wgf_list *lists[WGF_GPT_LISTS];
    wgf_trainer_job jobs[WGF_TRAINER_QUEUE];
    wgf_gpt_random random; // as on the device
    bool stale_halves;     // the host has written weights since the last pass

    wgf_trainer_info info;
    wgf_view *places; // of info.tensors
    wgf_plan_log log;
    wgf_text config_json;

    uint32_t compiling; // lists
    wgf_error state;    // WGF_PENDING until all are ready; then WGF_OK, or why they are not
    wgf_callback on_ready;
    void *user;

    uint32_t references; // the user's, and one for each callback to come
    bool released;
};

// ---- trainer.c

void wgf_trainer_unreference(wgf_trainer *trainer);

// Ends a public function: gives `status`, and leaves a failure's sentence in the context.
wgf_status wgf_trainer_return(const wgf_trainer *trainer, wgf_status status, const wgf_error *error);

// ---- trainer_state.c

// Lists the tensors of a model whose buffers are made, and writes their first values.
wgf_status wgf_trainer_make_state(wgf_trainer *trainer, wgf_error *error);

// Sends `random` to the device.
wgf_status wgf_trainer_write_random(wgf_trainer *trainer);

#endif
