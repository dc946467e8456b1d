// HTTP requests through libcurl, which is loaded when the first client is opened. Redirects are left to the caller,
// who decides where a token may go.
#ifndef WGF_FORMATS_HUB_HTTP_H
#define WGF_FORMATS_HUB_HTTP_H

#include "base/text.h"

typedef struct wgf_http wgf_http;

typedef struct wgf_request {
    const char *url;
    const char *token; // NULL: none
    // Takes the body of a response with status 200, a piece at a time. NULL asks for the headers alone.
    wgf_status (*take)(const void *bytes, size_t length, void *user, wgf_error *error);
    void *user;
} wgf_request;

// A request fails once it has made no progress for `patience` seconds.
wgf_status wgf_http_open(long patience, wgf_http **http, wgf_error *error);
void wgf_http_close(wgf_http *http);

// Any response is a success: *code is its status.
wgf_status wgf_http_send(wgf_http *http, const wgf_request *request, long *code, wgf_error *error);

// Of the latest response, until the next request; NULL if it has none. The second is a whole URL.
const char *wgf_http_header(const wgf_http *http, const char *name);
const char *wgf_http_redirect(const wgf_http *http);

#endif
