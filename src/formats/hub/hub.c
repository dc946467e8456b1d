#include "formats/hub/hub.h"

#include "formats/hub/remote.h"
#include "formats/output.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_NAME_PART = 96 };

struct wgf_hub {
    wgf_hub_environment environment;
    wgf_remote remote;
    char root[PATH_MAX], snapshot[PATH_MAX];
    char commit[WGF_HASH_BYTES];
    wgf_error unreachable; // why the hub gave no answer, so that each file does not wait for it again
};

static bool is_name_part(const char *part, size_t length) {
    for (size_t i = 0; i < length; i++) {
        bool inner = i > 0 && i + 1 < length && part[i] != part[i - 1];
        if (!isalnum((unsigned char)part[i]) && part[i] != '_' && !(inner && strchr(".-", part[i]))) return false;
    }
    return length > 0 && length <= MAX_NAME_PART;
}

bool wgf_hub_is_name(const char *name) {
    size_t first = strcspn(name, "/");
    return is_name_part(name, first) && (!name[first] || is_name_part(name + first + 1, strlen(name + first + 1)));
}

static wgf_status write_note(char *path, const char *text, wgf_error *error) {
    WGF_TRY(wgf_make_parents(path, error));
    return wgf_file_write(path, text, strlen(text), error);
}

static bool read_commit(const char *ref, char commit[WGF_HASH_BYTES]) {
    wgf_text text = {0};
    wgf_error ignored;
    if (wgf_file_read(ref, WGF_HASH_BYTES, &text, &ignored) == WGF_OK)
        snprintf(commit, WGF_HASH_BYTES, "%.*s", (int)strcspn(wgf_text_string(&text), "\r\n"), wgf_text_string(&text));
    wgf_text_free(&text);
    return wgf_is_hash(commit);
}

// All files come from one commit, even if the model changes meanwhile.
static wgf_status find_commit(wgf_hub *hub, wgf_error *error) {
    char ref[PATH_MAX];
    WGF_TRY(wgf_path(ref, error, "%s/refs/main", hub->root));
    if (read_commit(ref, hub->commit)) return WGF_OK;
    wgf_remote_file config;
    wgf_status status = wgf_remote_describe(&hub->remote, "main", "config.json", &config, error);
    if (status == WGF_OK && !config.exists)
        status = wgf_fail(error, WGF_INVALID, "%s has no such model with a config.json", hub->environment.endpoint);
    if (status != WGF_OK) {
        return wgf_fail(error, status, "%s is not a folder, is not in the cache at %s, and cannot be downloaded: %s",
                        hub->remote.model, hub->environment.cache, error->message);
    }
    memcpy(hub->commit, config.commit, sizeof hub->commit);
    return write_note(ref, hub->commit, error);
}

wgf_status wgf_hub_open(const char *name, wgf_hub **hub, wgf_error *error) {
    wgf_hub *made = *hub = calloc(1, sizeof *made);
    if (!made) return wgf_fail_memory(error);
    made->remote = (wgf_remote){.environment = &made->environment, .model = name};
    WGF_TRY(wgf_hub_environment_read(&made->environment, error));
    int owner = (int)strcspn(name, "/");
    WGF_TRY(wgf_path(made->root, error, "%s/models--%.*s%s%s", made->environment.cache, owner, name,
                     name[owner] ? "--" : "", name[owner] ? name + owner + 1 : ""));
    WGF_TRY(find_commit(made, error));
    return wgf_path(made->snapshot, error, "%s/snapshots/%s", made->root, made->commit);
}

void wgf_hub_close(wgf_hub *hub) {
    if (hub) wgf_http_close(hub->remote.http);
    free(hub);
}

const char *wgf_hub_snapshot(const wgf_hub *hub) {
    return hub->snapshot;
}

// The link is relative, so that the cache can be moved. Where there are no links, the blob itself moves.
static wgf_status link_blob(const char *file, const char *etag, const char *blob, char *path, wgf_error *error) {
    WGF_TRY(wgf_make_parents(path, error));
    wgf_text target = {0};
    for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/'))
        wgf_text_printf(&target, "../");
    wgf_text_printf(&target, "../../blobs/%s", etag);
    if (!target.failed) symlink(wgf_text_string(&target), path);
    wgf_text_free(&target);
    if (wgf_is_file(path) || rename(blob, path) == 0) return WGF_OK;
    return wgf_fail(error, WGF_FAILED, "%s: cannot be made: %s", path, strerror(errno));
}

static wgf_status store(wgf_hub *hub, const char *file, const wgf_remote_file *about, char *path, wgf_error *error) {
    char blob[PATH_MAX];
    WGF_TRY(wgf_path(blob, error, "%s/blobs/%s", hub->root, about->etag));
    struct stat held;
    if (stat(blob, &held) != 0 || (uint64_t)held.st_size != about->size) {
        WGF_TRY(wgf_make_parents(blob, error));
        WGF_TRY(wgf_remote_download(&hub->remote, file, about, blob, error));
    }
    return link_blob(file, about->etag, blob, path, error);
}

wgf_status wgf_hub_fetch(wgf_hub *hub, const char *file, bool optional, wgf_error *error) {
    char path[PATH_MAX];
    char absence[PATH_MAX];
    WGF_TRY(wgf_path(path, error, "%s/%s", hub->snapshot, file));
    WGF_TRY(wgf_path(absence, error, "%s/.no_exist/%s/%s", hub->root, hub->commit, file));
    if (wgf_is_file(path) || (optional && wgf_is_file(absence))) return WGF_OK;

    wgf_remote_file about = {0};
    if (hub->unreachable.status == WGF_OK)
        wgf_remote_describe(&hub->remote, hub->commit, file, &about, &hub->unreachable);
    *error = hub->unreachable;
    if (error->status != WGF_OK && optional) {
        fprintf(stderr, "wgflash: warning: assuming that %s has no %s, since the cache has none and %s\n",
                hub->remote.model, file, hub->environment.offline ? error->message : "the hub cannot be asked");
        return WGF_OK;
    }
    wgf_error ignored; // a cache that cannot be written only costs the same question next time
    if (error->status == WGF_OK && optional && !about.exists) write_note(absence, "", &ignored);
    wgf_status status = about.exists ? store(hub, file, &about, path, error) : error->status;
    if (status == WGF_OK) return WGF_OK;
    return wgf_fail(error, status, "%s of %s cannot be downloaded: %s", file, hub->remote.model, error->message);
}
