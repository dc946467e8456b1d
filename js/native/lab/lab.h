// What the files of the lab's module share. An instance of the module serves one run of check, bench or tune, and is
// then dropped with all its memory: so the run's state is global, and only what lies on the device is released.
#ifndef WGF_JS_LAB_LAB_H
#define WGF_JS_LAB_LAB_H

#include "base/text.h"
#include "lab/files/case_file.h"
#include "lab/trial.h"
#include "web.h"

// All that have been read. JavaScript knows a case by its place here.
extern lab_cases web_cases;

// Appends a JSON string; "" for NULL.
void web_write_string(wgf_text *json, const char *string);

// Appends `, "key": "string"`.
void web_write_member(wgf_text *json, const char *key, const char *string);

// Opens a JSON object with what every result has.
void web_open_result(wgf_text *json, const char *name, const char *op, lab_outcome outcome, const char *message);

#endif
