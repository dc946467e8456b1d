#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void wgf_error_set(wgf_error *error, wgf_status status, const char *format, ...) {
    wgf_error next = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.message, sizeof next.message, format, arguments);
    va_end(arguments);
    *error = next;
}
