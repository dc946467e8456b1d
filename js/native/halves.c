// 16-bit floats for js/src/arrays.ts, since many engines have no Float16Array.
#include "base/half.h"
#include "web.h"

#include <string.h>

// Both convert in place, in memory that holds `count` floats.
WEB_EXPORT void web_narrow(void *values, size_t count, wgf_dtype dtype) {
    unsigned char *bytes = values;
    for (size_t i = 0; i < count; i++) {
        float value;
        memcpy(&value, bytes + i * sizeof value, sizeof value);
        uint16_t bits = dtype == WGF_F16 ? wgf_float_to_f16(value) : wgf_float_to_bf16(value);
        memcpy(bytes + i * sizeof bits, &bits, sizeof bits);
    }
}

WEB_EXPORT void web_widen(void *values, size_t count, wgf_dtype dtype) {
    unsigned char *bytes = values;
    for (size_t i = count; i-- > 0;) {
        uint16_t bits;
        memcpy(&bits, bytes + i * sizeof bits, sizeof bits);
        float value = dtype == WGF_F16 ? wgf_f16_to_float(bits) : wgf_bf16_to_float(bits);
        memcpy(bytes + i * sizeof value, &value, sizeof value);
    }
}
