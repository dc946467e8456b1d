// Prompts go to the decoder as it has room, and replies come out in their order. The oldest streams; the rest wait.
#include "cli.h"
#include "generate.h"
#include "lab/stage.h"
#include "print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Bounds the replies that wait behind a long one.
enum { MOST_UNWRITTEN = 4096 };

typedef struct reply {
    struct queue *queue;
    uint64_t ticket, line;
    wgf_ids prompt_ids, ids;
    wgf_text text;
    wgf_partial_character partial;
    size_t streamed; // bytes of the text
    bool ended;
    struct reply *next;
} reply;

typedef struct queue {
    cli_generation *job;
    wgf_lines *input; // NULL once it has no more to give
    reply *oldest, *newest;
    uint64_t added, written, out_of_context;
    uint32_t running;
    wgf_error bad_input; // ends the run once the earlier prompts are answered
    wgf_error failure;   // ends it at once
} queue;

// ---- Prompts

static wgf_status blame_line(const cli_generation *job, uint64_t line, wgf_status status, wgf_error *error) {
    if (status == WGF_OK || line == 0) return status;
    const char *file = strcmp(job->prompts_file, "-") == 0 ? "standard input" : job->prompts_file;
    return wgf_fail(error, status, "%s: line %" PRIu64 ": %s", file, line, error->message);
}

static wgf_status tokenize(cli_generation *job, const wgf_line *line, wgf_ids *ids, wgf_error *error) {
    const wgf_decoder_config *config = &job->model.config;
    wgf_status status = wgf_language_model_prompt(&job->model, job->system, line->text, line->length, ids, error);
    if (status == WGF_OK && ids->count > config->context_length) {
        status =
            wgf_fail(error, WGF_INVALID, "the prompt has %zu tokens, but the context holds %" PRIu32 "%s", ids->count,
                     config->context_length, ids->count <= config->max_positions ? "; raise it with --context" : "");
    }
    return blame_line(job, line->number, status, error);
}

static wgf_line lone_prompt(const cli_generation *job) {
    return (wgf_line){.text = job->prompt, .length = strlen(job->prompt)};
}

static wgf_status check_file(cli_generation *job, wgf_ids *ids, wgf_error *error) {
    wgf_lines *lines = NULL;
    wgf_status status = wgf_lines_open(job->prompts_file, &lines, error);
    while (status == WGF_OK) {
        wgf_line line;
        status = wgf_lines_next(lines, WGF_NO_HURRY, &line, error);
        if (status != WGF_OK || !line.text) break;
        status = tokenize(job, &line, ids, error);
    }
    wgf_lines_close(lines);
    return status;
}

wgf_status cli_check_prompts(cli_generation *job, wgf_error *error) {
    wgf_ids ids = {0};
    wgf_status status = WGF_OK;
    if (job->prompt) {
        wgf_line line = lone_prompt(job);
        status = tokenize(job, &line, &ids, error);
    } else if (strcmp(job->prompts_file, "-") != 0 && wgf_is_file(job->prompts_file)) {
        status = check_file(job, &ids, error);
    }
    free(ids.items);
    return status;
}

// ---- Writing

static void append_ids(wgf_text *out, const char *name, const wgf_ids *ids) {
    wgf_text_printf(out, "\"%s\": [", name);
    for (size_t i = 0; i < ids->count; i++)
        wgf_text_printf(out, "%s%" PRId32, i > 0 ? ", " : "", ids->items[i]);
    wgf_text_printf(out, "], ");
}

static void append_json(wgf_text *out, const reply *whole) {
    wgf_text_printf(out, "{");
    append_ids(out, "prompt_ids", &whole->prompt_ids);
    append_ids(out, "ids", &whole->ids);
    wgf_text_printf(out, "\"text\": \"");
    cli_append_escaped(out, whole->text.data, whole->text.length, SIZE_MAX, CLI_JSON);
    wgf_text_printf(out, "\"}\n");
}

static void append_new_text(wgf_text *out, reply *oldest) {
    cli_append_escaped(out, wgf_text_string(&oldest->text) + oldest->streamed, oldest->text.length - oldest->streamed,
                       SIZE_MAX, CLI_LINES);
    oldest->streamed = oldest->text.length;
    if (oldest->ended) wgf_text_printf(out, oldest->line > 0 ? "\n\n" : "\n");
}

static void free_reply(reply *old) {
    free(old->prompt_ids.items);
    free(old->ids.items);
    wgf_text_free(&old->text);
    free(old);
}

static void drop_oldest(queue *replies) {
    reply *oldest = replies->oldest;
    replies->oldest = oldest->next;
    replies->written++;
    free_reply(oldest);
}

static wgf_status write_ready(queue *replies, wgf_error *error) {
    while (replies->oldest) {
        reply *oldest = replies->oldest;
        if (oldest->text.failed) return wgf_fail_memory(error);
        wgf_text out = {0};
        if (!replies->job->json) append_new_text(&out, oldest);
        if (replies->job->json && oldest->ended) append_json(&out, oldest);
        WGF_TRY(cli_write_and_free(&out, error));
        if (!oldest->ended) break;
        drop_oldest(replies);
    }
    return WGF_OK;
}

// ---- Running

static void add_prompts(queue *replies);

static void advance(queue *replies) {
    if (replies->failure.status == WGF_OK && write_ready(replies, &replies->failure) == WGF_OK) {
        add_prompts(replies);
        return;
    }
    for (const reply *each = replies->oldest; each; each = each->next)
        if (!each->ended) wgf_decoder_cancel(replies->job->decoder, each->ticket);
}

static void on_token(int32_t id, uint32_t ending, void *user) {
    reply *own = user;
    if (!wgf_ids_add(&own->ids, id)) own->text.failed = true;
    wgf_tokenizer_decode(own->queue->job->model.tokenizer, id, &own->partial, &own->text);
    own->queue->out_of_context += ending == WGF_ENDING_CONTEXT;
    advance(own->queue);
}

static void on_done(wgf_status status, const char *message, void *user) {
    reply *own = user;
    queue *replies = own->queue;
    wgf_partial_character_end(&own->partial, &own->text);
    own->ended = true;
    replies->running--;
    if (status != WGF_OK && replies->failure.status == WGF_OK) {
        wgf_error_set(&replies->failure, status, "%s", message);
        blame_line(replies->job, own->line, status, &replies->failure);
    }
    advance(replies);
}

static wgf_status submit(queue *replies, reply *own, wgf_error *error) {
    const cli_generation *job = replies->job;
    const wgf_request *request =
        WGF_REQUEST(.prompt = own->prompt_ids.items, .prompt_length = (uint32_t)own->prompt_ids.count,
                    .stop_ids = job->model.stop_ids.items, .stop_count = (uint32_t)job->model.stop_ids.count,
                    .max_tokens = job->max_tokens, .temperature = job->temperature, .top_k = job->top_k,
                    .top_p = job->top_p,
                    .seed = replies->added << 32 | job->seed, // so that a repeated prompt gets other replies
                    .on_token = on_token, .on_done = on_done, .user = own);
    wgf_status status = lab_context_status(job->context, wgf_decoder_add(job->decoder, request, &own->ticket), error);
    return blame_line(job, own->line, status, error);
}

static wgf_status add_prompt(queue *replies, const wgf_line *line, wgf_error *error) {
    reply *own = calloc(1, sizeof *own);
    if (!own) return wgf_fail_memory(error);
    *own = (reply){.queue = replies, .line = line->number};
    wgf_status status = tokenize(replies->job, line, &own->prompt_ids, error);
    if (status == WGF_OK) status = submit(replies, own, error);
    if (status != WGF_OK) {
        free_reply(own);
        return status;
    }
    *(replies->oldest ? &replies->newest->next : &replies->oldest) = own;
    replies->newest = own;
    replies->added++;
    replies->running++;
    return WGF_OK;
}

// Keeps a second batch waiting, so that no place stays empty. It waits for input only when nothing runs.
static void add_prompts(queue *replies) {
    uint32_t most_running = 2 * wgf_decoder_describe(replies->job->decoder)->max_sequences;
    while (replies->input && replies->running < most_running && replies->added - replies->written < MOST_UNWRITTEN) {
        wgf_line line;
        int patience = replies->running == 0 ? WGF_NO_HURRY : 0;
        wgf_status status = wgf_lines_next(replies->input, patience, &line, &replies->bad_input);
        if (status == WGF_PENDING) return;
        if (status != WGF_OK || !line.text || add_prompt(replies, &line, &replies->bad_input) != WGF_OK)
            replies->input = NULL;
    }
}

static void summarize(const queue *replies) {
    if (replies->added == 0) cli_message("warning: the input holds no prompt");
    const wgf_text *unapplied = &replies->job->model.unapplied;
    if (unapplied->length > 0)
        cli_message("warning: wgflash does not apply the model's %s, so transformers may reply otherwise",
                    wgf_text_string(unapplied));
    if (replies->out_of_context == 0) return;
    cli_message("warning: %" PRIu64 " of %" PRIu64 " replies ended because the context of %" PRIu32 " tokens was full",
                replies->out_of_context, replies->added, replies->job->model.config.context_length);
}

wgf_status cli_write_replies(cli_generation *job, wgf_lines *prompts, wgf_error *error) {
    queue replies = {.job = job, .input = prompts};
    if (job->prompt) {
        wgf_line line = lone_prompt(job);
        WGF_TRY(add_prompt(&replies, &line, error));
    } else if (strcmp(job->prompts_file, "-") == 0 && isatty(STDIN_FILENO)) {
        cli_message("type one prompt a line, and Ctrl-D to end");
    }
    add_prompts(&replies);
    // This returns once every request has ended, with those that the callbacks add.
    wgf_status status = lab_context_status(job->context, wgf_wait(job->context), error);
    while (replies.oldest)
        drop_oldest(&replies);
    const wgf_error *first = replies.failure.status != WGF_OK ? &replies.failure : &replies.bad_input;
    if (first->status != WGF_OK) return wgf_fail(error, first->status, "%s", first->message);
    if (status == WGF_OK) summarize(&replies);
    return status;
}
