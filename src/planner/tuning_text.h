// The text of tuning/*.txt and of a user's tuning file, line by line. docs/tuning.md gives the format.
#ifndef WGF_PLANNER_TUNING_TEXT_H
#define WGF_PLANNER_TUNING_TEXT_H

#include "base/embedded.h"
#include "base/text.h"

#define WGF_TUNING_HEADER "wgflash tuning 1\n"

enum { WGF_MAX_TUNING_BYTES = 4 << 20, WGF_MAX_TUNING_DEVICES = 256, WGF_MAX_WORDS = 12 };

// The words of a row.
enum { WGF_ROW_SETUP = 1, WGF_ROW_OP, WGF_ROW_OPTIONS, WGF_ROW_SIZES, WGF_ROW_VARIANT, WGF_ROW_KNOBS };

extern const wgf_embedded_file wgf_tuning_files[];

typedef struct wgf_span {
    const char *start, *end;
} wgf_span;

wgf_span wgf_span_of(const char *text, size_t length);

typedef struct wgf_tuning_line {
    wgf_span whole;                   // as written, without its line ending
    const char *words[WGF_MAX_WORDS]; // before any comment; "" past the last
    uint32_t count;
    char buffer[1024];
} wgf_tuning_line;

// Takes the next line off `rest`. One that is too long, or is not text, has the one word "?", or "device".
bool wgf_next_line(wgf_span *rest, wgf_tuning_line *line);
bool wgf_line_is(const wgf_tuning_line *line, const char *keyword);

// Reads a decimal or "0x" number, and moves *text past it.
bool wgf_read_number(const char **text, uint64_t *number);

// Checks a text's size and version, and gives what follows its first line.
wgf_status wgf_tuning_open(wgf_span text, wgf_span *body, wgf_error *error);

// ---- Devices

// How closely a `match` line picks out an adapter.
typedef enum wgf_fit { WGF_FIT_NONE, WGF_FIT_ANY, WGF_FIT_VENDOR, WGF_FIT_ARCHITECTURE, WGF_FIT_DEVICE } wgf_fit;

// A `device` line, and all up to the next one.
typedef struct wgf_section {
    wgf_span lines;
    char name[64];
    wgf_fit fit; // of its closest `match` line
} wgf_section;

// Takes the next section off `rest`. `adapter` may be NULL.
bool wgf_next_section(wgf_span *rest, const wgf_adapter *adapter, wgf_section *section);

// Whether every word of a `match` line is a condition. Makes `example` an adapter that meets them.
bool wgf_read_match(const wgf_tuning_line *line, wgf_adapter *example);

// Appends `name` as one word: lower case, with a dash for all that is neither letter nor digit.
void wgf_append_word(wgf_text *text, const char *name);

// ---- Merging

// Puts the rows of `added` into `text`, in place of those with the same key, and keeps every other line. Rows for
// `adapter`'s very device join a section that fits it at least as `loosest` says. After a failure `text` is as it was.
wgf_status wgf_tuning_merge(wgf_text *text, wgf_span added, const wgf_adapter *adapter, wgf_fit loosest,
                            wgf_error *error);

#endif
