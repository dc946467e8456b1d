#include "formats/hub/http.h"

#include "base/array.h"

#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef struct curl_api {
    CURL *(*init)(void);
    CURLcode (*set)(CURL *, CURLoption, ...);
    CURLcode (*perform)(CURL *);
    CURLcode (*get)(CURL *, CURLINFO, ...);
    const char *(*describe)(CURLcode);
    void (*cleanup)(CURL *);
} curl_api;

struct wgf_http {
    curl_api curl;
    CURL *handle;
    char problem[CURL_ERROR_SIZE];
    wgf_text headers; // of the latest response, each ended by a zero byte
    const wgf_request *request;
    wgf_error refusal; // from the request's `take`
};

// The library is never unloaded: its TLS back end leaves handlers to run at exit.
static wgf_status load(curl_api *curl, wgf_error *error) {
    static const char *const files[] = {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"};
    const struct {
        const char *name;
        void *pointer;
    } functions[] = {
        {"curl_easy_init", &curl->init},         {"curl_easy_setopt", &curl->set},
        {"curl_easy_perform", &curl->perform},   {"curl_easy_getinfo", &curl->get},
        {"curl_easy_strerror", &curl->describe}, {"curl_easy_cleanup", &curl->cleanup},
    };
    void *library = NULL;
    for (size_t i = 0; i < WGF_COUNT(files) && !library; i++)
        library = dlopen(files[i], RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return wgf_fail(error, WGF_FAILED, "downloads need libcurl, which is not installed (on Debian, libcurl4)");
    for (size_t i = 0; i < WGF_COUNT(functions); i++) {
        void *address = dlsym(library, functions[i].name);
        if (!address) return wgf_fail(error, WGF_FAILED, "libcurl has no %s", functions[i].name);
        memcpy(functions[i].pointer, &address, sizeof address);
    }
    return WGF_OK;
}

static long response_code(const wgf_http *http) {
    long code = 0;
    http->curl.get(http->handle, CURLINFO_RESPONSE_CODE, &code);
    return code;
}

static size_t on_header(char *line, size_t size, size_t count, void *user) {
    wgf_http *http = user;
    size_t length = size * count;
    while (length > 0 && isspace((unsigned char)line[length - 1]))
        length--;
    if (length >= 5 && memcmp(line, "HTTP/", 5) == 0) wgf_text_clear(&http->headers); // after a proxy's own reply
    wgf_text_append(&http->headers, line, length);
    wgf_text_append(&http->headers, "", 1);
    return http->headers.failed ? 0 : size * count;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *user) {
    wgf_http *http = user;
    if (response_code(http) != 200) return size * count;
    return http->request->take(bytes, size * count, http->request->user, &http->refusal) == WGF_OK ? size * count : 0;
}

// libcurl reads none of these variables itself.
static void trust_certificates(const wgf_http *http) {
    const char *bundle = getenv("SSL_CERT_FILE");
    if (!bundle || !*bundle) bundle = getenv("CURL_CA_BUNDLE");
    if (bundle && *bundle) http->curl.set(http->handle, CURLOPT_CAINFO, bundle);
    const char *folder = getenv("SSL_CERT_DIR");
    if (folder && *folder) http->curl.set(http->handle, CURLOPT_CAPATH, folder);
}

wgf_status wgf_http_open(long patience, wgf_http **http, wgf_error *error) {
    curl_api curl;
    WGF_TRY(load(&curl, error));
    wgf_http *made = calloc(1, sizeof *made);
    CURL *handle = made ? curl.init() : NULL;
    if (!handle) {
        free(made);
        return wgf_fail_memory(error);
    }
    *made = (wgf_http){.curl = curl, .handle = handle};
    curl.set(handle, CURLOPT_USERAGENT, "wgflash/" WGF_VERSION);
    curl.set(handle, CURLOPT_ERRORBUFFER, made->problem);
    curl.set(handle, CURLOPT_HEADERFUNCTION, on_header);
    curl.set(handle, CURLOPT_HEADERDATA, made);
    curl.set(handle, CURLOPT_WRITEFUNCTION, on_body);
    curl.set(handle, CURLOPT_WRITEDATA, made);
    curl.set(handle, CURLOPT_ACCEPT_ENCODING, "identity"); // so that a stated length is the file's
    curl.set(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl.set(handle, CURLOPT_CONNECTTIMEOUT, patience);
    curl.set(handle, CURLOPT_LOW_SPEED_TIME, patience);
    curl.set(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    trust_certificates(made);
    *http = made;
    return WGF_OK;
}

void wgf_http_close(wgf_http *http) {
    if (!http) return;
    http->curl.cleanup(http->handle);
    wgf_text_free(&http->headers);
    free(http);
}

wgf_status wgf_http_send(wgf_http *http, const wgf_request *request, long *code, wgf_error *error) {
    if (strncmp(request->url, "https://", 8) != 0 && strncmp(request->url, "http://", 7) != 0)
        return wgf_fail(error, WGF_FAILED, "\"%.200s\" is not an http or https address", request->url);
    http->request = request;
    http->refusal.status = WGF_OK;
    http->problem[0] = '\0';
    http->curl.set(http->handle, CURLOPT_URL, request->url);
    http->curl.set(http->handle, CURLOPT_XOAUTH2_BEARER, request->token);
    http->curl.set(http->handle, request->take ? CURLOPT_HTTPGET : CURLOPT_NOBODY, 1L);
    CURLcode result = http->curl.perform(http->handle);
    if (http->refusal.status != WGF_OK) return wgf_fail(error, http->refusal.status, "%s", http->refusal.message);
    if (result != CURLE_OK)
        return wgf_fail(error, WGF_FAILED, "%s", http->problem[0] ? http->problem : http->curl.describe(result));
    *code = response_code(http);
    return WGF_OK;
}

const char *wgf_http_header(const wgf_http *http, const char *name) {
    size_t length = strlen(name);
    for (size_t at = 0; at < http->headers.length; at += strlen(http->headers.data + at) + 1) {
        const char *line = http->headers.data + at;
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

const char *wgf_http_redirect(const wgf_http *http) {
    char *url = NULL;
    http->curl.get(http->handle, CURLINFO_REDIRECT_URL, &url);
    return url;
}
