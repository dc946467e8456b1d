// A call from the words of a command line.
#ifndef WGF_LAB_EXPORT_WORDS_H
#define WGF_LAB_EXPORT_WORDS_H

#include "base/arena.h"
#include "lab/call.h"

// `words` are tensors, as q=f16:2x64x8 or ids=i32:3:7,0,2, with the operator's attributes; or else the fields of a
// desc. Inputs get random values, or LAB_NO_DATA if only the user could choose them. The case lives in `arena`.
wgf_status lab_call_from_words(lab_call *call, const char *op, const lab_attr *words, size_t count, wgf_arena *arena,
                               wgf_error *error);

#endif
