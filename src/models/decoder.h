// The decoder's state. decoder.c sets it up, requests.c keeps the queue and the pages, and steps.c runs the batches.
#ifndef WGF_MODELS_DECODER_H
#define WGF_MODELS_DECODER_H

#include "models/causal.h"

// A request, and how far it has come.
typedef struct wgf_sequence {
    struct wgf_sequence *next;
    uint64_t ticket;
    wgf_request request; // with its own copies of the prompt and the stop ids
    uint32_t limit;      // tokens that it has at most, prompt included. The last of them is never fed to the model
    uint32_t known;      // tokens that the host has
    uint32_t fed;        // tokens submitted. This reaches `known` while the next one is still on the GPU
    int32_t latest;      // of the reply
    bool running, cancelled;
    int32_t *pages; // if it is running
    int32_t memory[];
} wgf_sequence;

// A batch that the GPU has, or is about to be given.
typedef struct wgf_step {
    struct wgf_decoder *decoder;
    uint32_t kind; // a wgf_pass_kind
    uint32_t count, tokens;
    bool has_prompt, arrived;
    double started;
    wgf_sequence *sequences[WGF_MOST_RESULTS]; // NULL for one that has ended since
    wgf_causal_row rows[WGF_MOST_RESULTS];
    wgf_word results[WGF_RESULT_COLUMNS][WGF_MOST_RESULTS];
} wgf_step;

// The host encodes one step while the GPU runs the one before.
enum { WGF_STEPS_AT_ONCE = 2 };
enum { WGF_MOST_PASSES = 20 };

struct wgf_decoder {
    wgf_causal model;
    wgf_causal_pass passes[WGF_MOST_PASSES]; // by kind, then by keys, and then by tokens
    uint32_t pass_count;
    wgf_plan_log log;
    wgf_decoder_info info;

    wgf_sequence *queue; // oldest first, so those that run come before those that wait
    wgf_sequence **queue_end;
    bool must_sweep;  // some request may be due to end without a further step
    uint64_t tickets; // given so far
    int32_t *free_pages;
    uint32_t free_page_count;

    wgf_step steps[WGF_STEPS_AT_ONCE]; // step n is at n % WGF_STEPS_AT_ONCE
    uint64_t submitted, accepted;
    double accepted_at;
    bool scored_last;
    wgf_causal_pass *compiling;
    wgf_error broken; // a failure to quantize the weights, which no later request can get past

    // Its user's, and one for each callback that is due or running. While any request is unfinished, one is.
    uint32_t references;
    bool waking, released;
};

// ---- decoder.c

void wgf_decoder_unreference(wgf_decoder *decoder);

// ---- requests.c. Ending a request calls its user, who may change the queue in any way, or release the decoder

void wgf_requests_end(wgf_decoder *decoder, wgf_sequence *sequence, wgf_status status, const char *message);

// All but those that are added meanwhile.
void wgf_requests_end_all(wgf_decoder *decoder, wgf_status status, const char *message);

// Ends those that need no further step, and starts those that there is room for.
void wgf_requests_update(wgf_decoder *decoder);

// ---- steps.c

// Has the decoder look at its queue in the next poll.
wgf_status wgf_steps_wake(wgf_decoder *decoder);

// Compiles and runs the model's quantizing list, ahead of any step.
wgf_status wgf_steps_quantize(wgf_decoder *decoder);

#endif
