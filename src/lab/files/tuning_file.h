// Tuning texts in files.
#ifndef WGF_LAB_FILES_TUNING_FILE_H
#define WGF_LAB_FILES_TUNING_FILE_H

#include "planner/tuning_text.h"

// Appends the file to `text`, as UTF-8 however it was saved.
wgf_status lab_tuning_read(const char *path, wgf_text *text, wgf_error *error);

// Makes the file's folder, and fails if the file could not be written, before any time goes to finding rows.
wgf_status lab_tuning_prepare(const char *path, wgf_error *error);

// Merges a text into the file, atomically and under a lock, making its folder if need be. A file that cannot take it
// is first moved aside, to PATH.kept-N; `warning` then says so, and is otherwise left alone.
wgf_status lab_tuning_save(const char *path, const wgf_adapter *adapter, wgf_span found, wgf_error *warning,
                           wgf_error *error);

#endif
