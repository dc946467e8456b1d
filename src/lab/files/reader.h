// Reading values out of a case file's JSON, with sentences that say where a wrong one is.
#ifndef WGF_LAB_FILES_READER_H
#define WGF_LAB_FILES_READER_H

#include "base/arena.h"
#include "base/error.h"
#include "lab/case.h"

#include <jansson.h>

// A value in the file, which may be absent, and the way to it.
typedef struct lab_node {
    json_t *json;
    const struct lab_node *parent; // NULL for the file, or a case: `key` then opens the sentence
    const char *key;               // NULL for an item of a list
    size_t index;
} lab_node;

typedef struct lab_reader {
    json_t *root;
    wgf_arena *arena; // holds all that is read
    wgf_error *error;
} lab_reader;

lab_node lab_member(const lab_node *object, const char *key);
lab_node lab_item(const lab_node *list, size_t index);

// "test.json: case "x": inputs.a.shape[1] is -3, but must be " and then the rest. Always WGF_INVALID.
void lab_explain_node(const lab_reader *reader, const lab_node *node, const char *format, ...) WGF_PRINTF(3);
#define lab_refuse(reader, node, ...) (lab_explain_node(reader, node, __VA_ARGS__), WGF_INVALID)

// Each of these accepts an absent value, and then leaves its result alone.
wgf_status lab_read_object(const lab_reader *reader, const lab_node *node);
wgf_status lab_read_string(const lab_reader *reader, const lab_node *node, const char **string);
wgf_status lab_read_number(const lab_reader *reader, const lab_node *node, double *number); // "NaN" and the like too
wgf_status lab_read_whole(const lab_reader *reader, const lab_node *node, int64_t least, int64_t most, int64_t *whole);

// One of `names`, which NULL ends; gives its index.
wgf_status lab_read_name(const lab_reader *reader, const lab_node *node, const char *const *names, uint32_t *index);

// A tensor of `inputs` or `outputs`. `tensor` comes with its name, direction and the case's tolerance. *skip is set
// if its type is one that we lack.
wgf_status lab_read_tensor(const lab_reader *reader, const lab_node *node, lab_tensor *tensor, const char **skip);
wgf_status lab_read_tolerance(const lab_reader *reader, const lab_node *owner, lab_tolerance *tolerance);

// The case's `bench.metrics`.
wgf_status lab_read_metrics(const lab_reader *reader, const lab_node *node, lab_work *metric);

#endif
