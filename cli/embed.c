// `wgflash embed`: one embedding for each line of a text, a batch at a time.
#include "embed.h"

#include "base/array.h"
#include "device.h"
#include "formats/lines.h"
#include "formats/npy.h"
#include "formats/sentence_model.h"
#include "lab/stage.h"
#include "print.h"
#include "trace.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DEFAULT_TOP = 10, MOST_TOP = 1 << 30, MOST_BATCH_TOKENS = 1 << 20 };

// Long enough for a busy writer to refill a pipe, and too short for someone at a terminal to notice.
enum { PATIENCE_MS = 20 };

typedef struct request {
    const char *model, *file, *query, *output, *prompt;
    uint32_t top, dtype, batch_tokens;
    bool json, explain;
} request;

// Lines that wait to be embedded. The last three arrays have room for the encoder's largest batch.
typedef struct batch {
    uint32_t count;
    wgf_text texts; // end to end
    wgf_ids ids;
    wgf_line *lines; // less their texts
    uint32_t *starts;
    float *embeddings;
} batch;

typedef struct job {
    request request;
    wgf_lines *input;
    wgf_npy output;
    wgf_sentence_model model;
    wgf_context *context;
    wgf_encoder *encoder;
    wgf_arena arena;
    batch batch;
    cli_ranking ranking;
    wgf_text prompted; // the text in hand, after its prompt
    wgf_ids ids;       // and its tokens
    uint64_t texts, last_line, truncated, first_truncated_line;
} job;

// ---- Set-up

static bool is_input(const request *asked, const char *path) {
    struct stat input;
    struct stat other;
    bool known =
        (asked->file ? stat(asked->file, &input) : fstat(STDIN_FILENO, &input)) == 0 && stat(path, &other) == 0;
    return known && S_ISREG(input.st_mode) && input.st_dev == other.st_dev && input.st_ino == other.st_ino;
}

static wgf_status read_request(const cli_arguments *arguments, request *asked, wgf_error *error) {
    size_t operands = cli_operand_count(arguments);
    if (operands == 0)
        return wgf_fail(error, WGF_INVALID,
                        "embed needs a MODEL: a folder, or a name such as sentence-transformers/all-MiniLM-L6-v2");
    if (operands > 2)
        return wgf_fail(error, WGF_INVALID, "embed reads one FILE, but \"%s\" is a second", cli_operand(arguments, 2));
    *asked = (request){.model = cli_operand(arguments, 0),
                       .output = cli_value(arguments, "output"),
                       .top = DEFAULT_TOP,
                       .json = cli_value(arguments, "json"),
                       .explain = cli_value(arguments, "explain")};
    if (operands == 2 && strcmp(cli_operand(arguments, 1), "-") != 0) asked->file = cli_operand(arguments, 1);
    if (asked->output && is_input(asked, asked->output))
        return wgf_fail(error, WGF_INVALID, "--output is %s, which would replace the input", asked->output);

    WGF_TRY(cli_text(arguments, "prompt", &asked->prompt, error));
    WGF_TRY(cli_text(arguments, "query", &asked->query, error));
    if (asked->query && !asked->query[strspn(asked->query, " \t\r\n")])
        return wgf_fail(error, WGF_INVALID, "--query is empty");
    if (!asked->query && cli_value(arguments, "top")) return wgf_fail(error, WGF_INVALID, "--top needs --query");
    WGF_TRY(cli_number(arguments, "top", 1, MOST_TOP, &asked->top, error));
    WGF_TRY(cli_number(arguments, "batch-tokens", 1, MOST_BATCH_TOKENS, &asked->batch_tokens, error));
    return cli_choose(arguments, "dtype", cli_model_dtypes, &asked->dtype, error);
}

static wgf_status load_encoder(job *work, wgf_error *error) {
    wgf_sentence_model *model = &work->model;
    model->config.dtype = work->request.dtype;
    model->config.batch_tokens = work->request.batch_tokens;
    wgf_model_weights weights;
    wgf_status status = wgf_model_weights_open(&model->files, wgf_text_string(&model->transformer), &weights, error);
    if (status == WGF_OK) {
        status = wgf_encoder_create(work->context, &model->config, weights.items, weights.count, &work->encoder);
        status = wgf_blame(model->files.name, lab_context_status(work->context, status, error), error);
    }
    wgf_model_weights_close(&weights);
    WGF_TRY(status);
    if (!work->request.dtype && wgf_encoder_describe(work->encoder)->dtype != WGF_F16)
        cli_message("computing in f32, since the model has weights beyond the range of f16");
    return lab_context_status(work->context, wgf_wait(work->context), error);
}

// What is quick to check comes before what is slow to fetch.
static wgf_status set_up(const cli_arguments *arguments, job *work, wgf_error *error) {
    WGF_TRY(read_request(arguments, &work->request, error));
    WGF_TRY(wgf_lines_open(work->request.file, &work->input, error));
    if (work->request.output) WGF_TRY(wgf_npy_open(work->request.output, &work->output, error));
    WGF_TRY(wgf_sentence_model_open(work->request.model, &work->model, error));
    WGF_TRY(cli_open_context(arguments, &work->context, error));
    WGF_TRY(load_encoder(work, error));
    size_t texts = wgf_encoder_describe(work->encoder)->batch_texts;
    work->output.columns = work->model.config.width;
    work->batch.lines = wgf_arena_alloc(&work->arena, texts * sizeof(wgf_line));
    work->batch.starts = wgf_arena_alloc(&work->arena, (texts + 1) * sizeof(uint32_t));
    work->batch.embeddings = wgf_arena_alloc(&work->arena, texts * work->model.config.width * sizeof(float));
    return work->arena.failed ? wgf_fail_memory(error) : WGF_OK;
}

static void tear_down(job *work) {
    cli_ranking_free(&work->ranking);
    free(work->ids.items);
    free(work->batch.ids.items);
    wgf_text_free(&work->prompted);
    wgf_text_free(&work->batch.texts);
    wgf_encoder_release(work->encoder);
    wgf_context_release(work->context);
    wgf_arena_free(&work->arena);
    wgf_sentence_model_close(&work->model);
    wgf_output_close(work->output.output);
    wgf_lines_close(work->input);
}

// ---- Embedding

static wgf_status tokenize(job *work, const char *prompt, const char *text, size_t length, bool *truncated,
                           wgf_error *error) {
    wgf_text_clear(&work->prompted);
    wgf_text_append(&work->prompted, prompt, strlen(prompt));
    wgf_text_append(&work->prompted, text, length);
    if (work->prompted.failed) return wgf_fail_memory(error);
    work->ids.count = 0;
    return wgf_tokenizer_encode(work->model.tokenizer, work->prompted.data, work->prompted.length,
                                work->model.max_length, &work->ids, truncated, error);
}

static wgf_status encode(const job *work, const wgf_ids *ids, const uint32_t *starts, uint32_t count, float *embeddings,
                         wgf_error *error) {
    wgf_status status = wgf_encoder_run(work->encoder, ids->items, starts, count, embeddings, NULL, NULL);
    if (status == WGF_OK) status = wgf_wait(work->context);
    if (status == WGF_OK) status = wgf_encoder_outcome(work->encoder);
    return lab_context_status(work->context, status, error);
}

static wgf_status embed_query(job *work, wgf_error *error) {
    const char *query = work->request.query;
    bool truncated = false;
    WGF_TRY(tokenize(work, wgf_text_string(&work->model.query_prompt), query, strlen(query), &truncated, error));
    if (truncated) cli_message("warning: the query was cut to the model's %" PRIu32 " tokens", work->model.max_length);
    float *embedding = wgf_arena_alloc(&work->arena, work->model.config.width * sizeof *embedding);
    if (!embedding) return wgf_fail_memory(error);
    work->ranking = (cli_ranking){.query = embedding, .top = work->request.top};
    return encode(work, &work->ids, (uint32_t[]){0, (uint32_t)work->ids.count}, 1, embedding, error);
}

static wgf_status flush(job *work, wgf_error *error) {
    const request *asked = &work->request;
    batch *ready = &work->batch;
    if (ready->count == 0) return WGF_OK;
    wgf_status status = encode(work, &ready->ids, ready->starts, ready->count, ready->embeddings, error);
    if (status != WGF_OK) {
        return wgf_fail(error, status, "lines %" PRIu64 " to %" PRIu64 ": %s", ready->lines[0].number,
                        ready->lines[ready->count - 1].number, error->message);
    }
    if (asked->output) WGF_TRY(wgf_npy_append(&work->output, ready->embeddings, ready->count, error));
    cli_row row = {.text = ready->texts.data, .embedding = ready->embeddings, .width = work->model.config.width};
    for (uint32_t i = 0; i < ready->count; i++) {
        row.line = ready->lines[i].number;
        row.length = ready->lines[i].length;
        if (asked->query) WGF_TRY(cli_ranking_add(&work->ranking, &row, error));
        if (!asked->query && (asked->json || !asked->output)) WGF_TRY(cli_print_row(&row, asked->json, error));
        row.text += row.length;
        row.embedding += row.width;
    }
    ready->count = 0;
    ready->ids.count = 0;
    wgf_text_clear(&ready->texts);
    return WGF_OK;
}

static wgf_status add_line(job *work, const char *prompt, const wgf_line *line, wgf_error *error) {
    bool truncated = false;
    WGF_TRY(tokenize(work, prompt, line->text, line->length, &truncated, error));
    if (truncated && work->truncated++ == 0) work->first_truncated_line = line->number;
    work->texts++;
    work->last_line = line->number;

    const wgf_encoder_info *room = wgf_encoder_describe(work->encoder);
    batch *next = &work->batch;
    if (next->count == room->batch_texts || next->ids.count + work->ids.count > room->batch_tokens ||
        next->texts.length + line->length > WGF_MAX_LINE_BYTES)
        WGF_TRY(flush(work, error));
    wgf_text_append(&next->texts, line->text, line->length);
    if (next->texts.failed || !wgf_ids_append(&next->ids, &work->ids)) return wgf_fail_memory(error);
    next->lines[next->count++] = (wgf_line){.length = line->length, .number = line->number};
    next->starts[next->count] = (uint32_t)next->ids.count;
    return WGF_OK;
}

static wgf_status embed_lines(job *work, wgf_error *error) {
    const request *asked = &work->request;
    const char *prompt = asked->prompt;
    if (prompt && *prompt && !work->model.pools_prompt)
        return wgf_fail(error, WGF_UNSUPPORTED,
                        "there is a --prompt, and the model's include_prompt is false; wgflash pools over all tokens");
    if (!prompt) prompt = wgf_text_string(asked->query ? &work->model.document_prompt : &work->model.default_prompt);
    if (!asked->file && isatty(STDIN_FILENO)) cli_message("type one text a line, and Ctrl-D to end");
    for (;;) {
        // When the input pauses, what has come so far is answered.
        wgf_line line;
        wgf_status status =
            wgf_lines_next(work->input, work->batch.count == 0 ? WGF_NO_HURRY : PATIENCE_MS, &line, error);
        if (status == WGF_PENDING) {
            WGF_TRY(flush(work, error));
            continue;
        }
        WGF_TRY(status);
        if (!line.text) return flush(work, error);
        WGF_TRY(add_line(work, prompt, &line, error));
    }
}

static void summarize(const job *work) {
    const wgf_encoder_info *ran = wgf_encoder_describe(work->encoder);
    const wgf_device_info *device = wgf_context_info(work->context);
    if (work->request.explain) fputs(ran->explanation, stderr);
    if (work->truncated > 0) {
        cli_message("warning: %" PRIu64 " of %" PRIu64 " texts %s cut to the model's %" PRIu32
                    " tokens, first at line %" PRIu64,
                    work->truncated, work->texts, work->truncated == 1 ? "was" : "were", work->model.max_length,
                    work->first_truncated_line);
    }
    if (work->request.output && work->last_line != work->texts) {
        cli_message("warning: blank lines have no row in %s (%" PRIu64 " skipped); --json gives each row's line number",
                    work->request.output, work->last_line - work->texts);
    }
    if (work->texts == 0) {
        cli_message("warning: the input holds no text");
        return;
    }
    cli_message("embedded %" PRIu64 " text%s in %s on %s, with runtime %s and variants: %s", work->texts,
                work->texts == 1 ? "" : "s", wgf_dtype_names[ran->dtype], device->adapter->name, device->runtime,
                ran->variants);
}

static wgf_status embed_all(job *work, wgf_error *error) {
    if (work->request.query) WGF_TRY(embed_query(work, error));
    WGF_TRY(embed_lines(work, error));
    if (work->request.output) WGF_TRY(wgf_npy_commit(&work->output, error));
    WGF_TRY(cli_ranking_print(&work->ranking, work->request.json, error));
    summarize(work);
    return WGF_OK;
}

static wgf_status run(const cli_arguments *arguments, wgf_error *error) {
    job work = {0};
    wgf_status status = set_up(arguments, &work, error);
    if (status == WGF_OK) status = embed_all(&work, error);
    if (status != WGF_OK) cli_make_printable(error);
    tear_down(&work);
    return status;
}

static const cli_option options[] = {
    {"query", "TEXT", "rank the lines by their cosine similarity to TEXT"},
    {"top", "N", "how many lines --query shows (default: 10)"},
    {"output", "F.npy", "write the embeddings as an f32 matrix, a row for each text"},
    {"prompt", "TEXT", "put TEXT before each line, in place of the model's own prompt"},
    {"dtype", "f16|f32", "the type to compute in (default: f16, if the weights fit it)"},
    {"batch-tokens", "N", "the most tokens on the GPU at once (default: by the device)"},
    CLI_TRACE_OPTION,
    {0},
};

const cli_command cli_embed = {
    "embed",
    "MODEL [FILE]",
    "Embed each line of FILE or standard input, with a model's folder or Hugging Face name",
    options,
    run,
};
