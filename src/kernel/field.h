// The fields of a desc as data, for checks, command lines, case files and bindings.
#ifndef WGF_KERNEL_FIELD_H
#define WGF_KERNEL_FIELD_H

#include "base/error.h"

typedef enum wgf_field_type {
    WGF_FIELD_SIZE,    // uint32_t, from `least` to `most`
    WGF_FIELD_FLAG,    // uint32_t, 0 or 1
    WGF_FIELD_ENUM,    // uint32_t, from `least` to `most`, named by `names`
    WGF_FIELD_FLOAT,   // float, finite. `least` is 1 if its default takes the place of a 0 that would make sense
    WGF_FIELD_STRIDES, // uint64_t[most]
} wgf_field_type;

typedef struct wgf_field {
    const char *name; // NULL ends a table
    wgf_field_type type;
    uint32_t offset;
    uint32_t least, most;
    const char *const *names;
} wgf_field;

// Sizes stay within an i32, so that a shader can subtract them, and add a tile to one.
#define WGF_MAX_SIZE (WGF_EMPTY - 1)

// The size that a field of a WGF_BATCH_FIELD stands for, and the reverse.
static inline uint32_t wgf_batch_size(uint32_t field) {
    return field == WGF_EMPTY ? 0 : field + (field == 0);
}

static inline uint32_t wgf_batch_field(uint32_t size) {
    return size == 0 ? WGF_EMPTY : size;
}

// Rows of a table. The file that uses them defines DESC as its desc's type.
// clang-format off
#define WGF_RANGE_FIELD(field, least, most) {#field, WGF_FIELD_SIZE, offsetof(DESC, field), least, most, NULL}
#define WGF_SIZE_FIELD(field) WGF_RANGE_FIELD(field, 0, WGF_MAX_SIZE)
#define WGF_BATCH_FIELD(field) WGF_RANGE_FIELD(field, 0, WGF_EMPTY)
#define WGF_FLAG_FIELD(field) {#field, WGF_FIELD_FLAG, offsetof(DESC, field), 0, 1, NULL}
#define WGF_ENUM_FIELD(field, names, least, most) {#field, WGF_FIELD_ENUM, offsetof(DESC, field), least, most, names}
#define WGF_FLOAT_DTYPE_FIELD(field) WGF_ENUM_FIELD(field, wgf_dtype_names, WGF_F32, WGF_BF16)
#define WGF_OPTIONAL_FLOAT_DTYPE_FIELD(field) WGF_ENUM_FIELD(field, wgf_dtype_names, 0, WGF_BF16)
#define WGF_FLOAT_FIELD(field) {#field, WGF_FIELD_FLOAT, offsetof(DESC, field), 0, 0, NULL}
#define WGF_NONZERO_FLOAT_FIELD(field) {#field, WGF_FIELD_FLOAT, offsetof(DESC, field), 1, 0, NULL}
#define WGF_STRIDES_FIELD(field) \
    {#field, WGF_FIELD_STRIDES, offsetof(DESC, field), 0, sizeof((DESC *)0)->field / sizeof(uint64_t), NULL}
// clang-format on

// NULL if there is none of that name.
const wgf_field *wgf_field_find(const wgf_field *fields, const char *name);

// The strides of a slot are the field "<slot>_strides". NULL for a slot of one element.
const wgf_field *wgf_field_of_strides(const wgf_field *fields, const char *slot);

// Checks every field of `desc` against its range. `op` opens the sentence.
wgf_status wgf_fields_check(const wgf_field *fields, const void *desc, const char *op, wgf_error *error);

#endif
