#include "formats/checkpoint.h"

#include "base/array.h"
#include "base/digest.h"
#include "formats/file.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// Raise it for any change that an older program would misread, and go on reading the older ones.
#define FORMAT_VERSION "1"

static const char format_name[] = "wgflash checkpoint";
static const char history_name[] = "run.history";
static const char tokenizer_name[] = "run.tokenizer";

enum { RECORD_FIELDS = sizeof(wgf_step_record) / sizeof(float), NUMBER_ROOM = 24 };

static uint64_t digest_of(uint64_t digest, const char *text) {
    return wgf_digest_bytes(digest, text, strlen(text));
}

// A sum over the notes and tensors, so that their order in the file does not matter.
static uint64_t checksum_of(const wgf_safetensors *file) {
    uint64_t sum = 0;
    for (size_t i = 0; i < file->note_count; i++) {
        const wgf_note *note = &file->notes[i];
        if (strcmp(note->name, "checksum") != 0) sum += digest_of(digest_of(0, note->name), note->text);
    }
    for (size_t i = 0; i < file->count; i++) {
        const wgf_stored_tensor *tensor = &file->tensors[i];
        sum += wgf_digest_bytes(digest_of(0, tensor->name), tensor->data, tensor->bytes);
    }
    return sum;
}

// ---- Reading

static uint64_t number_noted(const wgf_safetensors *file, const char *name, int base) {
    const char *text = wgf_safetensors_note(file, name);
    return text ? strtoull(text, NULL, base) : 0;
}

static wgf_status damaged(const char *cause, wgf_error *error) {
    return wgf_fail(error, WGF_INVALID, "the checkpoint is damaged: %s", cause);
}

static wgf_status check_whole(const wgf_safetensors *file, wgf_error *error) {
    const char *format = wgf_safetensors_note(file, "format");
    const char *version = wgf_safetensors_note(file, "format_version");
    if (!format || !version || strcmp(format, format_name) != 0)
        return wgf_fail(error, WGF_INVALID, "this is not a checkpoint of `wgflash train`");
    if (strcmp(version, FORMAT_VERSION) != 0) {
        return wgf_fail(error, WGF_UNSUPPORTED,
                        "the checkpoint has format version %.20s, but this wgflash reads version " FORMAT_VERSION
                        "; use a newer wgflash",
                        version);
    }
    if (number_noted(file, "checksum", 16) != checksum_of(file)) return damaged("its checksum does not match", error);
    return WGF_OK;
}

static wgf_status read_contents(wgf_checkpoint *checkpoint, wgf_error *error) {
    wgf_safetensors *file = &checkpoint->file;
    WGF_TRY(check_whole(file, error));
    checkpoint->text_bytes = number_noted(file, "text_bytes", 10);
    checkpoint->text_digest = number_noted(file, "text_digest", 16);
    checkpoint->settings = json_loads(wgf_safetensors_note(file, "settings"), 0, NULL);
    if (!json_is_object(checkpoint->settings)) return damaged("its settings cannot be read", error);

    const wgf_stored_tensor *history = wgf_safetensors_find(file, history_name);
    checkpoint->steps = number_noted(file, "step", 10);
    if (!history || history->bytes / sizeof(wgf_step_record) != checkpoint->steps)
        return damaged("its history does not match its step", error);
    checkpoint->history = history->data;

    const wgf_stored_tensor *tokenizer = wgf_safetensors_find(file, tokenizer_name);
    if (tokenizer) checkpoint->tokenizer = json_loadb(tokenizer->data, tokenizer->bytes, 0, NULL);
    if (tokenizer && !checkpoint->tokenizer) return damaged("its tokenizer cannot be read", error);

    wgf_weight *tensors = wgf_arena_alloc(&file->arena, file->count * sizeof *tensors);
    if (!tensors) return wgf_fail_memory(error);
    checkpoint->tensors = tensors;
    for (const wgf_stored_tensor *tensor = file->tensors; tensor < file->tensors + file->count; tensor++)
        if (tensor != history && tensor != tokenizer) tensors[checkpoint->tensor_count++] = wgf_weight_of(tensor);
    return WGF_OK;
}

wgf_status wgf_checkpoint_open(const char *path, wgf_checkpoint *checkpoint, wgf_error *error) {
    *checkpoint = (wgf_checkpoint){0};
    wgf_status status = wgf_safetensors_open(path, &checkpoint->file, error);
    if (status != WGF_OK) return wgf_fail(error, status, "the checkpoint is damaged or unreadable: %s", error->message);
    return wgf_blame(path, read_contents(checkpoint, error), error);
}

void wgf_checkpoint_close(wgf_checkpoint *checkpoint) {
    json_decref(checkpoint->settings);
    json_decref(checkpoint->tokenizer);
    wgf_safetensors_close(&checkpoint->file);
    *checkpoint = (wgf_checkpoint){0};
}

// ---- Writing

// `tensors` has room for the trainer's and two more.
static wgf_status write_contents(const char *path, const wgf_checkpoint *checkpoint, const char *settings,
                                 const char *tokenizer, wgf_stored_tensor *tensors, wgf_error *error) {
    size_t count = 0;
    for (; count < checkpoint->tensor_count; count++)
        tensors[count] = wgf_stored_tensor_of(&checkpoint->tensors[count]);
    tensors[count++] = (wgf_stored_tensor){history_name,
                                           "F32",
                                           2,
                                           {checkpoint->steps, RECORD_FIELDS},
                                           checkpoint->history,
                                           checkpoint->steps * sizeof(wgf_step_record)};
    if (tokenizer)
        tensors[count++] =
            (wgf_stored_tensor){tokenizer_name, "U8", 1, {strlen(tokenizer)}, tokenizer, strlen(tokenizer)};

    char step[NUMBER_ROOM];
    char text_bytes[NUMBER_ROOM];
    char text_digest[NUMBER_ROOM];
    char checksum[NUMBER_ROOM];
    wgf_note notes[] = {{"format", format_name}, {"format_version", FORMAT_VERSION}, {"step", step},
                        {"settings", settings},  {"text_bytes", text_bytes},         {"text_digest", text_digest},
                        {"checksum", checksum}};
    wgf_safetensors contents = {.tensors = tensors, .count = count, .notes = notes, .note_count = WGF_COUNT(notes)};
    snprintf(step, sizeof step, "%" PRIu64, checkpoint->steps);
    snprintf(text_bytes, sizeof text_bytes, "%" PRIu64, checkpoint->text_bytes);
    snprintf(text_digest, sizeof text_digest, "%016" PRIx64, checkpoint->text_digest);
    snprintf(checksum, sizeof checksum, "%016" PRIx64, checksum_of(&contents));
    return wgf_safetensors_write_all(path, &contents, error);
}

wgf_status wgf_checkpoint_write(const char *path, const wgf_checkpoint *checkpoint, wgf_error *error) {
    char *settings = json_dumps(checkpoint->settings, JSON_COMPACT);
    char *tokenizer = checkpoint->tokenizer ? json_dumps(checkpoint->tokenizer, JSON_COMPACT) : NULL;
    wgf_stored_tensor *tensors = calloc(checkpoint->tensor_count + 2, sizeof *tensors);
    wgf_status status = settings && tensors && (tokenizer || !checkpoint->tokenizer)
                            ? write_contents(path, checkpoint, settings, tokenizer, tensors, error)
                            : wgf_fail_memory(error);
    free(settings);
    free(tokenizer);
    free(tensors);
    return status;
}
