// decode MODEL: runs the job on standard input through the decoder of models.h, and prints all that happened as JSON.
//
// A job has "settings" for wgf_decoder_configure, fields of the "config" and of the context's "device", and "requests".
// With "leave_after", the context is released ahead of the decoder, once that many tokens have come.
// Beside its fields, a request may have "score", and "on_token": {N: ACTION}, which is done at its Nth token. An action
// has any of "add" or "cancel", with a request's number, and "release". A request that is "held" waits to be added so.
#include "expect.h"
#include "formats/config.h"

enum { MOST = 1024 };

typedef struct reply {
    const json_t *request;
    json_t *seen;
    uint64_t ticket;
    float scores[MOST];
} reply;

static wgf_decoder *decoder;
static reply replies[32];
static json_t *order; // the number of the request that each token went to

static uint32_t count_in(const json_t *object, const char *name) {
    return (uint32_t)json_integer_value(json_object_get(object, name));
}

static float real_in(const json_t *object, const char *name) {
    return (float)json_number_value(json_object_get(object, name));
}

static uint32_t ids_in(const json_t *object, const char *name, int32_t ids[MOST]) {
    const json_t *list = json_object_get(object, name);
    EXPECT(json_array_size(list) <= MOST);
    for (size_t i = 0; i < json_array_size(list); i++)
        ids[i] = (int32_t)json_integer_value(json_array_get(list, i));
    return (uint32_t)json_array_size(list);
}

static void set_outcome(json_t *seen, wgf_status status, const char *message) {
    EXPECT(!json_object_get(seen, "status") && (status == WGF_OK) == (*message == '\0'));
    json_object_set_new(seen, "status", json_string(wgf_status_name(status)));
    json_object_set_new(seen, "message", json_string(message));
}

static void on_done(wgf_status status, const char *message, void *user) {
    const reply *own = user;
    set_outcome(own->seen, status, message);
    if (status != WGF_OK || !count_in(own->request, "score")) return;
    for (size_t i = 1; i < json_array_size(json_object_get(own->request, "prompt")); i++)
        json_array_append_new(json_object_get(own->seen, "scores"), json_real(own->scores[i - 1]));
}

static void add(reply *own);

static void on_token(int32_t id, uint32_t ending, void *user) {
    const reply *own = user;
    const wgf_stats *stats = wgf_context_stats(context);
    json_t *ids = json_object_get(own->seen, "ids");
    EXPECT(count_in(own->seen, "ending") == WGF_ENDING_NONE && !json_object_get(own->seen, "status"));
    json_array_append_new(ids, json_integer(id));
    json_array_append_new(order, json_integer(own - replies));
    json_object_set_new(own->seen, "ending", json_integer(ending));
    uint64_t made = stats->buffers_made + stats->bind_groups_made + stats->pipelines_made;
    json_array_append_new(json_object_get(own->seen, "made"), json_integer((json_int_t)made));

    char number[24];
    snprintf(number, sizeof number, "%zu", json_array_size(ids));
    const json_t *action = json_object_get(json_object_get(own->request, "on_token"), number);
    if (json_object_get(action, "add")) add(&replies[count_in(action, "add")]);
    if (json_object_get(action, "cancel")) wgf_decoder_cancel(decoder, replies[count_in(action, "cancel")].ticket);
    if (json_object_get(action, "release")) {
        wgf_decoder_release(decoder);
        decoder = NULL;
    }
}

static void add(reply *own) {
    const json_t *json = own->request;
    int32_t prompt[MOST];
    int32_t stop_ids[MOST];
    const wgf_request *request =
        WGF_REQUEST(.prompt = prompt, .prompt_length = ids_in(json, "prompt", prompt), .stop_ids = stop_ids,
                    .stop_count = ids_in(json, "stop_ids", stop_ids), .max_tokens = count_in(json, "max_tokens"),
                    .temperature = real_in(json, "temperature"), .top_p = real_in(json, "top_p"),
                    .top_k = count_in(json, "top_k"), .seed = count_in(json, "seed"),
                    .log_probabilities = count_in(json, "score") ? own->scores : NULL, .on_token = on_token,
                    .on_done = on_done, .user = own);
    wgf_status status = wgf_decoder_add(decoder, request, &own->ticket);
    if (status != WGF_OK) set_outcome(own->seen, status, wgf_context_error(context));
}

static void describe(json_t *report) {
    const wgf_decoder_info *info = wgf_decoder_describe(decoder);
    if (!info) return;
#define REPORT(field) json_object_set_new(report, #field, json_real((double)info->field))
    REPORT(dtype), REPORT(cache_tokens), REPORT(unfinished), REPORT(prefill_tokens), REPORT(decode_tokens);
    REPORT(weight_bytes), REPORT(cache_bytes), REPORT(scratch_bytes), REPORT(prefill_seconds), REPORT(decode_seconds);
#undef REPORT
    json_object_set_new(report, "dispatches", json_real((double)wgf_context_stats(context)->dispatches));
    json_object_set_new(report, "device_bytes", json_real((double)wgf_context_stats(context)->buffer_bytes));
}

static void run_requests(const json_t *job, json_t *report) {
    const json_t *requests = json_object_get(job, "requests");
    EXPECT(json_array_size(requests) <= sizeof replies / sizeof *replies);
    for (size_t i = 0; i < json_array_size(requests); i++) {
        replies[i].request = json_array_get(requests, i);
        replies[i].seen = json_pack("{s[]s[]s[]}", "ids", "scores", "made");
        json_array_append_new(json_object_get(report, "replies"), replies[i].seen);
        if (!count_in(replies[i].request, "held")) add(&replies[i]);
    }
    EXPECT(json_array_size(order) == 0);
    if (json_object_get(job, "leave_after")) {
        while (json_array_size(order) < count_in(job, "leave_after"))
            EXPECT(wgf_poll(context) == WGF_PENDING);
        wgf_context_release(context);
        context = NULL;
    } else {
        OK(wgf_wait(context));
        describe(report);
    }
    wgf_decoder_release(decoder);
}

static bool configure(json_t *job, wgf_decoder_config *config, json_t *report) {
    const json_t *given = json_object_get(job, "config");
#define GIVEN(field) .field = count_in(given, #field)
    *config = *WGF_DECODER(GIVEN(dtype), GIVEN(weight_format), GIVEN(cache_dtype), GIVEN(context_length),
                           GIVEN(cache_tokens), GIVEN(max_sequences), GIVEN(batch_tokens), GIVEN(prefetch_bytes));
#undef GIVEN
    wgf_error error;
    wgf_settings settings = {0};
    OK(wgf_settings_list(json_object_get(job, "settings"), &settings, &error));
    wgf_status status =
        wgf_decoder_configure(config, settings.items, settings.count, error.message, sizeof error.message);
    wgf_settings_free(&settings);
    if (status != WGF_OK) set_outcome(report, status, error.message);
    return status == WGF_OK;
}

static void run_job(const char *folder, const json_t *job, const wgf_decoder_config *config, json_t *report) {
    wgf_error error;
    wgf_model_files files;
    wgf_model_weights weights;
    OK(wgf_model_files_open(folder, &files, &error));
    OK(wgf_model_weights_open(&files, "", &weights, &error));
    const json_t *device = json_object_get(job, "device");
    OK(wgf_context_open(WGF_OPEN(.without = count_in(device, "without"),
                                 .default_limits = count_in(device, "default_limits"),
                                 .binding_limit = count_in(device, "binding_limit")),
                        NULL, NULL, &context));
    OK(wgf_wait(context));
    wgf_status status = wgf_decoder_create(context, config, weights.items, weights.count, &decoder);
    wgf_model_weights_close(&weights);
    wgf_model_files_close(&files);
    set_outcome(report, status, status == WGF_OK ? "" : wgf_context_error(context));
    if (status == WGF_OK) run_requests(job, report);
    EXPECT(!context || wgf_context_stats(context)->bind_groups == 0);
    wgf_context_release(context);
}

int main(int argc, char **argv) {
    json_t *job = json_loadf(stdin, 0, NULL);
    EXPECT(argc == 2 && job);
    order = json_array();
    json_t *report = json_pack("{s[]so}", "replies", "order", order);
    wgf_decoder_config config;
    if (configure(job, &config, report)) run_job(argv[1], job, &config, report);
    json_dumpf(report, stdout, 0);
    json_decref(report);
    json_decref(job);
    return 0;
}
