// A status with its sentence.
#ifndef WGF_BASE_ERROR_H
#define WGF_BASE_ERROR_H

#include <wgflash/wgflash.h>

#if defined(__MINGW32__) && !defined(__clang__) // where plain `printf` means Microsoft's dialect
#define WGF_PRINTF(format_at) __attribute__((format(gnu_printf, format_at, (format_at) + 1)))
#elif defined(__GNUC__)
#define WGF_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#else
#define WGF_PRINTF(format_at)
#endif

typedef struct wgf_error {
    wgf_status status;
    char message[1024];
} wgf_error;

// The arguments may point into `error` itself, which is how a caller adds its own name to a sentence.
void wgf_error_set(wgf_error *error, wgf_status status, const char *format, ...) WGF_PRINTF(3);

// Records a failure and gives its status: `return wgf_fail(error, WGF_INVALID, "%s: ...", name);`.
// A macro, so that static analysis sees what is returned.
#define wgf_fail(error, status, ...) (wgf_error_set(error, status, __VA_ARGS__), (status))
#define wgf_fail_memory(error) wgf_fail(error, WGF_OUT_OF_MEMORY, "the host is out of memory")

#endif
