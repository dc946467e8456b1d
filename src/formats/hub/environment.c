#include "formats/hub/environment.h"

#include "base/array.h"
#include "base/sizes.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { DEFAULT_PATIENCE = 30, MOST_PATIENCE = 3600 };

// NULL if it is unset or empty.
static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static bool is_on(const char *name) {
    static const char *const truths[] = {"1", "on", "yes", "true"};
    const char *value = variable(name);
    for (size_t i = 0; value && i < WGF_COUNT(truths); i++)
        if (strcasecmp(value, truths[i]) == 0) return true;
    return false;
}

// The path that `name` gives, else `member` of Hugging Face's home folder; "" if there is no home either.
static wgf_status find_path(const char *name, const char *member, char path[PATH_MAX], wgf_error *error) {
    const struct {
        const char *base, *rest, *member;
    } places[] = {
        {variable(name), "", ""},
        {variable("HF_HOME"), "/", member},
        {variable("XDG_CACHE_HOME"), "/huggingface/", member},
        {variable("HOME"), "/.cache/huggingface/", member},
    };
    path[0] = '\0';
    for (size_t i = 0; i < WGF_COUNT(places); i++) {
        const char *base = places[i].base;
        if (!base) continue;
        const char *home = base[0] == '~' && (base[1] == '/' || !base[1]) ? variable("HOME") : NULL;
        return wgf_path(path, error, "%s%s%s%s", home ? home : "", base + (home != NULL), places[i].rest,
                        places[i].member);
    }
    return WGF_OK;
}

static wgf_status keep_token(const char *text, const char *source, char token[PATH_MAX], wgf_error *error) {
    static const char spaces[] = " \t\r\n";
    text += strspn(text, spaces);
    size_t length = 0;
    while (isgraph((unsigned char)text[length]))
        length++;
    if (length >= PATH_MAX || text[length + strspn(text + length, spaces)] != '\0')
        return wgf_fail(error, WGF_INVALID, "%s: a token must be one word of ASCII", source);
    memcpy(token, text, length);
    token[length] = '\0';
    return WGF_OK;
}

static wgf_status find_token(char token[PATH_MAX], wgf_error *error) {
    if (is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return WGF_OK;
    const char *given = variable("HF_TOKEN");
    if (given) return keep_token(given, "HF_TOKEN", token, error);
    char path[PATH_MAX];
    WGF_TRY(find_path("HF_TOKEN_PATH", "token", path, error));
    wgf_text text = {0};
    // A shared cache may hold another user's token, which is then no more use than none.
    bool readable = wgf_file_read_text(path, PATH_MAX, &text, error) == WGF_OK;
    wgf_status status = readable ? keep_token(wgf_text_string(&text), path, token, error) : WGF_OK;
    wgf_text_free(&text);
    return status;
}

wgf_status wgf_hub_environment_read(wgf_hub_environment *environment, wgf_error *error) {
    *environment = (wgf_hub_environment){.offline = is_on("HF_HUB_OFFLINE") || is_on("TRANSFORMERS_OFFLINE")};
    const char *timeout = variable("HF_HUB_DOWNLOAD_TIMEOUT");
    long seconds = timeout ? strtol(timeout, NULL, 10) : 0;
    environment->patience = seconds > 0 ? (long)wgf_min((uint64_t)seconds, MOST_PATIENCE) : DEFAULT_PATIENCE;

    const char *endpoint = variable("HF_ENDPOINT");
    if (!endpoint) endpoint = "https://huggingface.co";
    size_t length = strlen(endpoint);
    while (length > 0 && endpoint[length - 1] == '/')
        length--;
    WGF_TRY(wgf_path(environment->endpoint, error, "%.*s", (int)length, endpoint));

    WGF_TRY(find_path(variable("HF_HUB_CACHE") ? "HF_HUB_CACHE" : "HUGGINGFACE_HUB_CACHE", "hub", environment->cache,
                      error));
    if (!environment->cache[0])
        return wgf_fail(error, WGF_INVALID, "there is no folder for downloads; set HOME or HF_HOME");
    return find_token(environment->token, error);
}
