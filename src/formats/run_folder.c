#include "formats/run_folder.h"

#include "base/array.h"
#include "formats/file.h"
#include "formats/output.h"
#include "formats/tokenizer/tokenizer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static const char checkpoint_file[] = "checkpoint.safetensors";

enum { WEIGHTS, CONFIG, GENERATION_CONFIG, CSV, SVG, TOKENIZER };
static const char *const files[] = {"model.safetensors", "config.json", "generation_config.json",
                                    "loss.csv",          "loss.svg",    "tokenizer.json"};

// ---- Holding it

static wgf_status hold(wgf_run_folder *folder, wgf_error *error) {
    folder->descriptor = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    folder->is_held = folder->descriptor >= 0;
    if (!folder->is_held || access(folder->path, W_OK) != 0)
        return wgf_fail(error, WGF_INVALID, "%s: cannot be the output folder: %s", folder->path, strerror(errno));
    // A file system without locks is no reason not to train.
    if (flock(folder->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return wgf_fail(error, WGF_INVALID, "%s: another `wgflash train` is running in this folder", folder->path);
    return WGF_OK;
}

wgf_status wgf_run_folder_open(const char *path, wgf_run_folder *folder, wgf_error *error) {
    *folder = (wgf_run_folder){.path = path};
    WGF_TRY(wgf_path(folder->checkpoint, error, "%s/%s", path, checkpoint_file));
    return access(path, F_OK) != 0 && errno == ENOENT ? WGF_OK : hold(folder, error);
}

void wgf_run_folder_close(wgf_run_folder *folder) {
    if (folder->is_held) close(folder->descriptor);
    folder->is_held = false;
}

wgf_status wgf_run_folder_make(wgf_run_folder *folder, wgf_error *error) {
    if (!folder->is_held) {
        if (wgf_make_parents(folder->checkpoint, error) != WGF_OK)
            return wgf_fail(error, WGF_INVALID, "%s", error->message);
        WGF_TRY(hold(folder, error));
    }
    wgf_output_sweep(folder->path);
    return WGF_OK;
}

// ---- What it holds

static bool holds(const wgf_run_folder *folder, const char *name) {
    struct stat about;
    return folder->is_held && fstatat(folder->descriptor, name, &about, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_link(const wgf_run_folder *folder, const char *name) {
    struct stat about;
    return fstatat(folder->descriptor, name, &about, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(about.st_mode);
}

// A write would follow it to a file that is not this run's: another's, or one in Hugging Face's cache.
static void drop_link(const wgf_run_folder *folder, const char *name) {
    if (is_link(folder, name)) unlinkat(folder->descriptor, name, 0);
}

static bool holds_tokenizer(const wgf_run_folder *folder, const json_t *tokenizer) {
    char path[PATH_MAX];
    wgf_error ignored;
    json_t *held = NULL;
    if (wgf_path(path, &ignored, "%s/%s", folder->path, files[TOKENIZER]) == WGF_OK && wgf_is_file(path))
        wgf_json_load(path, &held, &ignored);
    bool is_same = json_equal(held, tokenizer);
    json_decref(held);
    return is_same;
}

wgf_status wgf_run_folder_check_free(const wgf_run_folder *folder, const json_t *tokenizer, wgf_error *error) {
    if (holds(folder, checkpoint_file)) {
        return wgf_fail(error, WGF_INVALID,
                        "%s already holds a run; --resume continues it, and --overwrite replaces it", folder->path);
    }
    for (size_t i = 0; i < WGF_COUNT(files); i++) {
        if (!holds(folder, files[i]) || (i == TOKENIZER && holds_tokenizer(folder, tokenizer))) continue;
        return wgf_fail(error, WGF_INVALID,
                        "%s already holds %s, and no %s to resume from; choose another --output, or add --overwrite",
                        folder->path, files[i], checkpoint_file);
    }
    return WGF_OK;
}

static wgf_status check_replaceable(const wgf_run_folder *folder, const char *name, const struct stat *text,
                                    wgf_error *error) {
    struct stat about;
    if (fstatat(folder->descriptor, name, &about, 0) != 0) return WGF_OK;
    const char *obstacle = NULL;
    if (about.st_dev == text->st_dev && about.st_ino == text->st_ino) {
        obstacle = "the text to train on";
    } else if (is_link(folder, name)) {
        return WGF_OK;
    } else if (!S_ISREG(about.st_mode)) {
        obstacle = "not a regular file";
    } else if (name != files[TOKENIZER] && faccessat(folder->descriptor, name, W_OK, 0) != 0) {
        obstacle = "read-only";
    }
    if (!obstacle) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "%s: a run must replace its %s, but that is %s", folder->path, name, obstacle);
}

wgf_status wgf_run_folder_check_writable(const wgf_run_folder *folder, const char *text_path, bool resumes,
                                         wgf_error *error) {
    if (!folder->is_held) return WGF_OK;
    if (resumes && is_link(folder, checkpoint_file)) {
        return wgf_fail(error, WGF_INVALID,
                        "%s is a link, and saving would change what it points to; resume from a copy",
                        folder->checkpoint);
    }
    struct stat text;
    if (stat(text_path, &text) != 0) text = (struct stat){0};
    for (size_t i = 0; i < WGF_COUNT(files); i++)
        WGF_TRY(check_replaceable(folder, files[i], &text, error));
    return check_replaceable(folder, checkpoint_file, &text, error);
}

void wgf_run_folder_clear(const wgf_run_folder *folder) {
    for (size_t i = 0; i < WGF_COUNT(files); i++)
        if (i != TOKENIZER) unlinkat(folder->descriptor, files[i], 0); // that one may be what --tokenizer named
}

// ---- Results

wgf_status wgf_run_folder_save(const wgf_run_folder *folder, const wgf_checkpoint *checkpoint, wgf_error *error) {
    drop_link(folder, checkpoint_file);
    return wgf_checkpoint_write(folder->checkpoint, checkpoint, error);
}

static wgf_status make_way(const wgf_run_folder *folder, int file, char path[PATH_MAX], wgf_error *error) {
    drop_link(folder, files[file]);
    return wgf_path(path, error, "%s/%s", folder->path, files[file]);
}

// Leaves `text` empty.
static wgf_status write_text(const wgf_run_folder *folder, int file, wgf_text *text, wgf_error *error) {
    char path[PATH_MAX];
    wgf_status status = text->failed ? wgf_fail_memory(error) : make_way(folder, file, path, error);
    if (status == WGF_OK) status = wgf_file_write(path, text->data, text->length, error);
    wgf_text_free(text);
    return status;
}

static wgf_status write_tokenizer(const wgf_run_folder *folder, json_t *given, wgf_error *error) {
    json_t *tokenizer = given ? json_incref(given) : wgf_tokenizer_of_bytes();
    wgf_status status = WGF_OK;
    if (!holds_tokenizer(folder, tokenizer)) {
        char *json = json_dumps(tokenizer, JSON_COMPACT);
        wgf_text text = {.data = json, .length = json ? strlen(json) : 0, .failed = !json};
        unlinkat(folder->descriptor, files[TOKENIZER], 0); // it alone may be read-only
        status = write_text(folder, TOKENIZER, &text, error);
    }
    json_decref(tokenizer);
    return status;
}

static wgf_status write_weights(const wgf_run_folder *folder, const wgf_weight *weights, size_t count,
                                wgf_error *error) {
    char path[PATH_MAX];
    WGF_TRY(make_way(folder, WEIGHTS, path, error));
    wgf_stored_tensor *tensors = calloc(count, sizeof *tensors);
    if (!tensors) return wgf_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        tensors[i] = wgf_stored_tensor_of(&weights[i]);
    wgf_note format = {"format", "pt"}; // transformers asks for this
    wgf_safetensors contents = {.tensors = tensors, .count = count, .notes = &format, .note_count = 1};
    wgf_status status = wgf_safetensors_write_all(path, &contents, error);
    free(tensors);
    return status;
}

wgf_status wgf_run_folder_publish(const wgf_run_folder *folder, const wgf_checkpoint *checkpoint,
                                  const wgf_run_results *results, wgf_error *error) {
    wgf_text text = {0};
    wgf_loss_csv(checkpoint->history, checkpoint->steps, &text);
    WGF_TRY(write_text(folder, CSV, &text, error));
    wgf_loss_svg(checkpoint->history, checkpoint->steps, results->title, &text);
    WGF_TRY(write_text(folder, SVG, &text, error));

    WGF_TRY(write_tokenizer(folder, checkpoint->tokenizer, error));
    wgf_text_append(&text, results->config_json, strlen(results->config_json));
    WGF_TRY(write_text(folder, CONFIG, &text, error));
    if (results->start_id >= 0) {
        wgf_text_printf(&text, "{\"bos_token_id\": %d}\n", results->start_id);
        WGF_TRY(write_text(folder, GENERATION_CONFIG, &text, error));
    }
    return write_weights(folder, checkpoint->tensors, results->weight_count, error);
}
