#include "formats/hub/remote.h"

#include "formats/hub/progress.h"
#include "formats/output.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_REDIRECTS = 10 };

typedef struct download {
    wgf_output *output;
    wgf_progress progress;
    uint64_t size, received;
} download;

bool wgf_is_hash(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '-' || text[length] == '_')
        length++;
    return length > 0 && length < WGF_HASH_BYTES && text[length] == '\0';
}

static void write_url(const wgf_remote *remote, const char *revision, const char *name, wgf_text *url) {
    wgf_text_printf(url, "%s/%s/resolve/%s/", remote->environment->endpoint, remote->model, revision);
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        wgf_text_printf(url, isalnum(*at) || strchr("/._-", *at) ? "%c" : "%%%02X", *at);
}

// Large files lie on other hosts, which must never see the token.
static const char *token_for(const wgf_hub_environment *environment, const char *url) {
    size_t length = strlen(environment->endpoint);
    bool at_endpoint = strncmp(url, environment->endpoint, length) == 0 && url[length] == '/';
    return at_endpoint && environment->token[0] ? environment->token : NULL;
}

// Keeps the first value that a chain of responses gives for a header, without an ETag's quotes.
static void note_header(const wgf_http *http, const char *name, char value[WGF_HASH_BYTES]) {
    const char *found = wgf_http_header(http, name);
    if (!found || value[0]) return;
    if (strncmp(found, "W/", 2) == 0) found += 2;
    found += *found == '"';
    snprintf(value, WGF_HASH_BYTES, "%.*s", (int)strcspn(found, "\""), found);
}

// The hub describes a large file in the response that redirects to it. True once there is no more to learn.
static bool note_headers(const wgf_http *http, long code, wgf_remote_file *file, char size[WGF_HASH_BYTES]) {
    note_header(http, "X-Repo-Commit", file->commit);
    note_header(http, "X-Linked-ETag", file->etag);
    note_header(http, "X-Linked-Size", size);
    if (code == 200) {
        note_header(http, "ETag", file->etag);
        note_header(http, "Content-Length", size);
    }
    return file->commit[0] && file->etag[0] && size[0];
}

// Puts in `url` where the latest response redirects to, which it must.
static wgf_status redirect(const wgf_http *http, int redirects, wgf_text *url, wgf_error *error) {
    const char *next = wgf_http_redirect(http);
    if (redirects == MAX_REDIRECTS)
        return wgf_fail(error, WGF_FAILED, "the server redirects more than %d times", MAX_REDIRECTS);
    if (strncmp(wgf_text_string(url), "https:", 6) == 0 && strncmp(next, "https:", 6) != 0)
        return wgf_fail(error, WGF_FAILED, "the server redirects from https to an address that is not secure");
    wgf_text_clear(url);
    wgf_text_append(url, next, strlen(next));
    return WGF_OK;
}

static wgf_status ask(wgf_remote *remote, const wgf_text *url, wgf_request request, long *code, wgf_error *error) {
    if (url->failed) return wgf_fail_memory(error);
    if (remote->environment->offline) return wgf_fail(error, WGF_INVALID, "HF_HUB_OFFLINE is set");
    if (!remote->http) WGF_TRY(wgf_http_open(remote->environment->patience, &remote->http, error));
    request.url = wgf_text_string(url);
    request.token = token_for(remote->environment, request.url);
    return wgf_http_send(remote->http, &request, code, error);
}

static wgf_status refusal(const wgf_remote *remote, long code, wgf_error *error) {
    if (code != 401 && code != 403 && code != 404)
        return wgf_fail(error, WGF_FAILED, "%s answers with HTTP status %ld", remote->environment->endpoint, code);
    return wgf_fail(error, WGF_INVALID, "%s has no such model, or %s (HTTP status %ld)", remote->environment->endpoint,
                    remote->environment->token[0] ? "the token gives no access to it" : "it needs HF_TOKEN", code);
}

static wgf_status describe(wgf_remote *remote, wgf_text *url, wgf_remote_file *file, wgf_error *error) {
    char size[WGF_HASH_BYTES] = "";
    long code = 0;
    for (int redirects = 0;; redirects++) {
        WGF_TRY(ask(remote, url, (wgf_request){0}, &code, error));
        if (note_headers(remote->http, code, file, size) || !wgf_http_redirect(remote->http)) break;
        WGF_TRY(redirect(remote->http, redirects, url, error));
    }
    const char *reason = wgf_http_header(remote->http, "X-Error-Code");
    if (code == 404 && (!reason || strcmp(reason, "EntryNotFound") == 0)) return WGF_OK;
    if (code != 200 && !wgf_http_redirect(remote->http)) return refusal(remote, code, error);
    if (!wgf_is_hash(file->commit))
        return wgf_fail(error, WGF_FAILED, "the server gives the commit as \"%s\"", file->commit);
    if (!wgf_is_hash(file->etag)) return wgf_fail(error, WGF_FAILED, "the server gives the ETag as \"%s\"", file->etag);
    char *end = NULL;
    file->size = strtoull(size, &end, 10);
    if (!isdigit((unsigned char)size[0]) || *end)
        return wgf_fail(error, WGF_FAILED, "the server gives the size as \"%s\"", size);
    file->exists = true;
    return WGF_OK;
}

wgf_status wgf_remote_describe(wgf_remote *remote, const char *revision, const char *name, wgf_remote_file *file,
                               wgf_error *error) {
    *file = (wgf_remote_file){0};
    wgf_text url = {0};
    write_url(remote, revision, name, &url);
    wgf_status status = describe(remote, &url, file, error);
    wgf_text_free(&url);
    return status;
}

static wgf_status take(const void *bytes, size_t length, void *user, wgf_error *error) {
    download *to = user;
    to->received += length;
    if (to->received > to->size)
        return wgf_fail(error, WGF_FAILED, "the server sends more than the %" PRIu64 " bytes that it stated", to->size);
    wgf_progress_update(&to->progress, to->received);
    return wgf_output_write(to->output, bytes, length, error);
}

static wgf_status receive(wgf_remote *remote, wgf_text *url, download *to, wgf_error *error) {
    long code = 0;
    for (int redirects = 0;; redirects++) {
        WGF_TRY(ask(remote, url, (wgf_request){.take = take, .user = to}, &code, error));
        if (!wgf_http_redirect(remote->http)) break;
        WGF_TRY(redirect(remote->http, redirects, url, error));
    }
    if (code != 200) return refusal(remote, code, error);
    if (to->received != to->size)
        return wgf_fail(error, WGF_FAILED, "only %" PRIu64 " of its %" PRIu64 " bytes arrived", to->received, to->size);
    return wgf_output_commit(to->output, error);
}

wgf_status wgf_remote_download(wgf_remote *remote, const char *name, const wgf_remote_file *file, const char *path,
                               wgf_error *error) {
    download to = {.size = file->size};
    WGF_TRY(wgf_output_open(path, &to.output, error));
    wgf_text url = {0};
    write_url(remote, file->commit, name, &url);
    to.progress = wgf_progress_start(name, file->size);
    wgf_status status = receive(remote, &url, &to, error);
    wgf_progress_end(&to.progress);
    wgf_text_free(&url);
    wgf_output_close(to.output);
    return status;
}
