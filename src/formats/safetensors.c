#include "formats/safetensors.h"

#include "base/array.h"
#include "base/sizes.h"
#include "formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PREFIX_BYTES = 8, MAX_HEADER_BYTES = 100000000 }; // the format's own limit

static const struct {
    const char *name;
    uint32_t bits;
} dtypes[] = {
    {"F4", 4},      {"F6_E2M3", 6}, {"F6_E3M2", 6},     {"BOOL", 8},        {"U8", 8},   {"I8", 8},   {"F8_E5M2", 8},
    {"F8_E4M3", 8}, {"F8_E8M0", 8}, {"F8_E4M3FNUZ", 8}, {"F8_E5M2FNUZ", 8}, {"I16", 16}, {"U16", 16}, {"F16", 16},
    {"BF16", 16},   {"I32", 32},    {"U32", 32},        {"F32", 32},        {"I64", 64}, {"U64", 64}, {"F64", 64},
    {"C64", 64},    {"U2", 2},      {"I2", 2},          {"U4", 4},          {"I4", 4}, // our own, packed as in ONNX
};

wgf_weight wgf_weight_of(const wgf_stored_tensor *tensor) {
    return (wgf_weight){tensor->name, tensor->dtype, tensor->shape, tensor->data, tensor->rank, tensor->bytes};
}

wgf_stored_tensor wgf_stored_tensor_of(const wgf_weight *weight) {
    wgf_stored_tensor tensor = {weight->name, weight->dtype, (uint32_t)weight->rank, {0}, weight->data, weight->bytes};
    for (uint32_t axis = 0; axis < tensor.rank; axis++)
        tensor.shape[axis] = weight->shape[axis];
    return tensor;
}

static bool read_size(const json_t *value, uint64_t *size) {
    *size = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

static wgf_status read_tensor(const json_t *entry, const uint8_t *data, uint64_t data_bytes, wgf_stored_tensor *tensor,
                              wgf_error *error) {
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    if (!dtype) return wgf_fail(error, WGF_INVALID, "dtype is missing");
    uint64_t bits = 0;
    for (size_t i = 0; i < WGF_COUNT(dtypes); i++) {
        if (strcmp(dtype, dtypes[i].name) != 0) continue;
        tensor->dtype = dtypes[i].name;
        bits = dtypes[i].bits;
    }
    if (!tensor->dtype) return wgf_fail(error, WGF_UNSUPPORTED, "dtype \"%s\" is unknown", dtype);

    const json_t *shape = json_object_get(entry, "shape");
    if (!json_is_array(shape) || json_array_size(shape) > WGF_SAFETENSORS_MAX_RANK)
        return wgf_fail(error, WGF_INVALID, "shape must be a list of at most %d sizes", WGF_SAFETENSORS_MAX_RANK);
    tensor->rank = (uint32_t)json_array_size(shape);
    for (uint32_t axis = 0; axis < tensor->rank; axis++) {
        if (!read_size(json_array_get(shape, axis), &tensor->shape[axis]))
            return wgf_fail(error, WGF_INVALID, "shape[%" PRIu32 "] is not a size", axis);
        bits = wgf_mul_sat(bits, tensor->shape[axis]);
    }
    if (bits == UINT64_MAX) return wgf_fail(error, WGF_INVALID, "shape has more elements than can be counted");

    const json_t *offsets = json_object_get(entry, "data_offsets");
    uint64_t begin = 0;
    uint64_t end = 0;
    if (json_array_size(offsets) != 2 || !read_size(json_array_get(offsets, 0), &begin) ||
        !read_size(json_array_get(offsets, 1), &end) || begin > end)
        return wgf_fail(error, WGF_INVALID, "data_offsets must be a start and an end");
    if (end > data_bytes) {
        return wgf_fail(error, WGF_INVALID, "data_offsets end at %" PRIu64 ", but the file is cut short at %" PRIu64,
                        end, data_bytes);
    }
    if (end - begin != wgf_ceil_div(bits, 8)) {
        return wgf_fail(error, WGF_INVALID, "data_offsets span %" PRIu64 " bytes, but its shape needs %" PRIu64,
                        end - begin, wgf_ceil_div(bits, 8));
    }
    tensor->data = data + begin;
    tensor->bytes = end - begin;
    return WGF_OK;
}

// False if out of memory.
static bool read_notes(wgf_safetensors *file, json_t *metadata) {
    file->notes = wgf_arena_alloc(&file->arena, (json_object_size(metadata) + 1) * sizeof *file->notes);
    if (!file->notes) return false;
    const char *name = NULL;
    json_t *text = NULL;
    json_object_foreach(metadata, name, text) {
        if (!json_is_string(text)) continue;
        file->notes[file->note_count++] =
            (wgf_note){wgf_arena_copy(&file->arena, name, strlen(name)),
                       wgf_arena_copy(&file->arena, json_string_value(text), json_string_length(text))};
    }
    return !file->arena.failed;
}

static wgf_status read_tensors(wgf_safetensors *file, json_t *header, uint64_t data_start, wgf_error *error) {
    if (!json_is_object(header)) return wgf_fail(error, WGF_INVALID, "the header is not a JSON object");
    if (!read_notes(file, json_object_get(header, "__metadata__"))) return wgf_fail_memory(error);
    json_object_del(header, "__metadata__");
    file->tensors = wgf_arena_alloc(&file->arena, json_object_size(header) * sizeof *file->tensors);
    const uint8_t *data = (const uint8_t *)file->mapping + data_start;
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(header, name, entry) {
        const char *copy = wgf_arena_copy(&file->arena, name, strlen(name));
        if (!file->tensors || !copy) return wgf_fail_memory(error);
        wgf_stored_tensor *tensor = &file->tensors[file->count++];
        tensor->name = copy;
        wgf_status status = read_tensor(entry, data, file->mapping_bytes - data_start, tensor, error);
        if (status != WGF_OK) return wgf_fail(error, status, "tensor \"%.200s\": %s", name, error->message);
    }
    return WGF_OK;
}

static wgf_status read_header(wgf_safetensors *file, wgf_error *error) {
    static const char pointer[] = "version https://git-lfs";
    const char *bytes = file->mapping;
    if (file->mapping_bytes >= sizeof pointer && memcmp(bytes, pointer, sizeof pointer - 1) == 0)
        return wgf_fail(error, WGF_INVALID, "this is a Git LFS pointer; `git lfs pull` fetches the file itself");
    uint64_t length = 0;
    memcpy(&length, bytes, PREFIX_BYTES);
    if (length > MAX_HEADER_BYTES || length > file->mapping_bytes - PREFIX_BYTES) {
        return wgf_fail(error, WGF_INVALID, "not a whole safetensors file: it has %zu bytes, and a header of %" PRIu64,
                        file->mapping_bytes, length);
    }
    json_error_t problem;
    json_t *header = json_loadb(bytes + PREFIX_BYTES, length, JSON_REJECT_DUPLICATES, &problem);
    if (!header)
        return wgf_fail(error, WGF_INVALID, "the header is not valid JSON at byte %d: %s", problem.position,
                        problem.text);
    wgf_status status = read_tensors(file, header, PREFIX_BYTES + length, error);
    json_decref(header);
    return status;
}

static wgf_status map(int descriptor, wgf_safetensors *file, wgf_error *error) {
    struct stat about;
    if (descriptor < 0 || fstat(descriptor, &about) != 0)
        return wgf_fail(error, WGF_INVALID, "cannot be read: %s", strerror(errno));
    if (!S_ISREG(about.st_mode)) return wgf_fail(error, WGF_INVALID, "not a regular file");
    size_t size = (size_t)about.st_size;
    if (size < PREFIX_BYTES) return wgf_fail(error, WGF_INVALID, "not a safetensors file: it has %zu bytes", size);
    void *mapping = mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (mapping == MAP_FAILED) return wgf_fail(error, WGF_FAILED, "cannot be mapped: %s", strerror(errno));
    file->mapping = mapping;
    file->mapping_bytes = size;
    return WGF_OK;
}

wgf_status wgf_safetensors_open(const char *path, wgf_safetensors *file, wgf_error *error) {
    *file = (wgf_safetensors){0};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a pipe would otherwise wait for a writer
    wgf_status status = map(descriptor, file, error);
    if (descriptor >= 0) close(descriptor);
    if (status == WGF_OK) status = read_header(file, error);
    if (status == WGF_OK) return WGF_OK;
    wgf_safetensors_close(file);
    return wgf_fail(error, status, "%s: %s", path, error->message);
}

void wgf_safetensors_close(wgf_safetensors *file) {
    if (file->mapping) munmap(file->mapping, file->mapping_bytes);
    wgf_arena_free(&file->arena);
    *file = (wgf_safetensors){0};
}

const wgf_stored_tensor *wgf_safetensors_find(const wgf_safetensors *file, const char *name) {
    for (size_t i = 0; i < file->count; i++)
        if (strcmp(file->tensors[i].name, name) == 0) return &file->tensors[i];
    return NULL;
}

const char *wgf_safetensors_note(const wgf_safetensors *file, const char *name) {
    for (size_t i = 0; i < file->note_count; i++)
        if (strcmp(file->notes[i].name, name) == 0) return file->notes[i].text;
    return NULL;
}

// NULL if out of memory.
static char *describe(const wgf_safetensors *contents) {
    json_t *header = contents->note_count > 0 ? json_pack("{s{}}", "__metadata__") : json_object();
    int failed = 0;
    for (size_t i = 0; i < contents->note_count; i++) {
        const wgf_note *note = &contents->notes[i];
        failed |= json_object_set_new(json_object_get(header, "__metadata__"), note->name, json_string(note->text));
    }
    json_int_t begin = 0;
    for (size_t i = 0; i < contents->count; i++) {
        const wgf_stored_tensor *tensor = &contents->tensors[i];
        json_t *shape = json_array();
        for (uint32_t axis = 0; axis < tensor->rank; axis++)
            failed |= json_array_append_new(shape, json_integer((json_int_t)tensor->shape[axis]));
        json_int_t end = begin + (json_int_t)tensor->bytes;
        json_t *entry = json_pack("{ss so s[II]}", "dtype", tensor->dtype, "shape", shape, "data_offsets", begin, end);
        failed |= json_object_set_new(header, tensor->name, entry);
        begin = end;
    }
    char *text = failed ? NULL : json_dumps(header, JSON_COMPACT);
    json_decref(header);
    return text;
}

static wgf_status write_parts(wgf_output *output, const char *header, const wgf_stored_tensor *tensors, size_t count,
                              wgf_error *error) {
    size_t length = strlen(header);
    uint64_t padded = wgf_round_up(length, 8); // so that the data starts aligned
    WGF_TRY(wgf_output_write(output, &padded, PREFIX_BYTES, error));
    WGF_TRY(wgf_output_write(output, header, length, error));
    WGF_TRY(wgf_output_write(output, "        ", padded - length, error));
    for (size_t i = 0; i < count; i++)
        WGF_TRY(wgf_output_write(output, tensors[i].data, tensors[i].bytes, error));
    return wgf_output_commit(output, error);
}

wgf_status wgf_safetensors_write(const char *path, const wgf_stored_tensor *tensors, size_t count, wgf_error *error) {
    return wgf_safetensors_write_all(path, &(wgf_safetensors){.tensors = (wgf_stored_tensor *)tensors, .count = count},
                                     error);
}

wgf_status wgf_safetensors_write_all(const char *path, const wgf_safetensors *contents, wgf_error *error) {
    char *header = describe(contents);
    if (!header) return wgf_fail_memory(error);
    wgf_output *output = NULL;
    wgf_status status = wgf_output_open(path, &output, error);
    if (status == WGF_OK) status = write_parts(output, header, contents->tensors, contents->count, error);
    wgf_output_close(output);
    free(header);
    return status;
}
