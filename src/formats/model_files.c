#include "formats/model_files.h"

#include "base/array.h"
#include "formats/json.h"

#include <stdlib.h>
#include <string.h>

static const char single_file[] = "model.safetensors";
static const char index_file[] = "model.safetensors.index.json";

typedef enum effort { AT_HAND, FETCH_OPTIONAL, FETCH } effort;

wgf_status wgf_model_files_open(const char *name, wgf_model_files *files, wgf_error *error) {
    *files = (wgf_model_files){.name = name, .folder = name};
    if (wgf_is_folder(name)) return WGF_OK;
    if (wgf_is_file(name))
        return wgf_fail(error, WGF_INVALID, "%s is a file; a model is a folder or a Hugging Face name", name);
    if (!wgf_hub_is_name(name))
        return wgf_fail(error, WGF_INVALID, "\"%s\" is neither a folder nor a Hugging Face name of the form OWNER/NAME",
                        name);
    WGF_TRY(wgf_hub_open(name, &files->hub, error));
    files->folder = wgf_hub_snapshot(files->hub);
    return WGF_OK;
}

void wgf_model_files_close(wgf_model_files *files) {
    wgf_hub_close(files->hub);
    *files = (wgf_model_files){0};
}

// `path` is "" if there is no such file.
static wgf_status look_for(const wgf_model_files *files, const char *within, const char *file, effort how,
                           char path[PATH_MAX], wgf_error *error) {
    char name[PATH_MAX];
    WGF_TRY(wgf_path(name, error, "%s%s%s", within, *within ? "/" : "", file));
    if (!wgf_is_inner_path(name))
        return wgf_fail(error, WGF_INVALID, "%s names the file \"%.200s\", which is not a plain path within its folder",
                        files->name, name);
    if (files->hub && how != AT_HAND) WGF_TRY(wgf_hub_fetch(files->hub, name, how == FETCH_OPTIONAL, error));
    WGF_TRY(wgf_path(path, error, "%s%s%s", files->folder, strrchr(files->folder, '\0')[-1] == '/' ? "" : "/", name));
    if (!wgf_is_file(path)) path[0] = '\0';
    return WGF_OK;
}

wgf_status wgf_model_files_find(const wgf_model_files *files, const char *within, const char *file, bool optional,
                                char path[PATH_MAX], wgf_error *error) {
    WGF_TRY(look_for(files, within, file, optional ? FETCH_OPTIONAL : FETCH, path, error));
    if (path[0] || optional) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "%s has no %s%s%s", files->name, within, *within ? "/" : "", file);
}

static wgf_status add_shard(wgf_model_weights *weights, const char *path, wgf_error *error) {
    if (!WGF_RESERVE(weights->shards, weights->shard_capacity, weights->shard_count + 1)) return wgf_fail_memory(error);
    wgf_safetensors *shard = &weights->shards[weights->shard_count++];
    WGF_TRY(wgf_safetensors_open(path, shard, error));
    if (!WGF_RESERVE(weights->items, weights->capacity, weights->count + shard->count + 1))
        return wgf_fail_memory(error);
    for (const wgf_stored_tensor *tensor = shard->tensors; tensor < shard->tensors + shard->count; tensor++)
        weights->items[weights->count++] = wgf_weight_of(tensor);
    return WGF_OK;
}

// Gives the distinct files of an index as the keys of `shards`.
static wgf_status list_shards(const json_t *index, json_t *shards, wgf_error *error) {
    json_t *map = json_object_get(index, "weight_map");
    if (json_object_size(map) == 0) return wgf_json_refuse("weight_map", map, "an object that is not empty", error);
    const char *tensor = NULL;
    json_t *file = NULL;
    json_object_foreach(map, tensor, file) {
        if (!json_is_string(file)) return wgf_json_refuse(tensor, file, "the name of a file", error);
        if (json_object_set(shards, json_string_value(file), file) != 0) return wgf_fail_memory(error);
    }
    return WGF_OK;
}

static wgf_status add_shards(const wgf_model_files *files, const char *within, const char *index_path,
                             wgf_model_weights *weights, wgf_error *error) {
    json_t *index = NULL;
    WGF_TRY(wgf_json_load(index_path, &index, error));
    json_t *shards = json_object();
    wgf_status status = wgf_blame(index_path, list_shards(index, shards, error), error);
    for (void *at = json_object_iter(shards); at && status == WGF_OK; at = json_object_iter_next(shards, at)) {
        char path[PATH_MAX];
        status = wgf_model_files_find(files, within, json_object_iter_key(at), false, path, error);
        if (status == WGF_OK) status = add_shard(weights, path, error);
    }
    json_decref(shards);
    json_decref(index);
    return status;
}

wgf_status wgf_model_weights_open(const wgf_model_files *files, const char *within, wgf_model_weights *weights,
                                  wgf_error *error) {
    static const effort efforts[] = {AT_HAND, FETCH}; // either form in the cache wins over asking the hub for the other
    *weights = (wgf_model_weights){0};
    for (size_t i = 0; i < WGF_COUNT(efforts); i++) {
        char path[PATH_MAX];
        WGF_TRY(look_for(files, within, single_file, efforts[i], path, error));
        if (path[0]) return add_shard(weights, path, error);
        WGF_TRY(look_for(files, within, index_file, efforts[i], path, error));
        if (path[0]) return add_shards(files, within, path, weights, error);
    }
    return wgf_fail(error, WGF_UNSUPPORTED,
                    "%s has no %s, and wgflash reads no other weights, such as pytorch_model.bin or ONNX; "
                    "save the model again with transformers",
                    files->name, single_file);
}

void wgf_model_weights_close(wgf_model_weights *weights) {
    for (size_t i = 0; i < weights->shard_count; i++)
        wgf_safetensors_close(&weights->shards[i]);
    free(weights->shards);
    free(weights->items);
    *weights = (wgf_model_weights){0};
}
