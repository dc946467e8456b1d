// Case files in Hugging Face's format, read into plain cases. Of the lab, only this folder and export/ need Jansson.
#ifndef WGF_LAB_FILES_CASE_FILE_H
#define WGF_LAB_FILES_CASE_FILE_H

#include "base/arena.h"
#include "base/error.h"
#include "lab/case.h"

#include <jansson.h>

// Start from {0}.
typedef struct lab_cases {
    lab_case *items;
    size_t count, capacity;
    wgf_arena arena;
} lab_cases;

// Appends the cases of the file `path`, whose JSON is `root`. Their `op` is NULL unless the file states it.
wgf_status lab_cases_read(lab_cases *cases, json_t *root, const char *path, wgf_error *error);
void lab_cases_free(lab_cases *cases);

#endif
