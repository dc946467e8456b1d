// For the C files that serve JavaScript. Each file in js/native is part of the main module; those in js/native/runtime
// are part of every module. The functions of the public headers are exported as they are.
#ifndef WGF_JS_WEB_H
#define WGF_JS_WEB_H

#include <wgflash/wgflash.h>

// Exports a function under its own name: WEB_EXPORT wgf_status web_thing(wgf_context *context) {...}
#define WEB_EXPORT __attribute__((visibility("default")))

#endif
