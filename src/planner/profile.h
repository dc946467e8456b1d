// Devices that are only described: the files in tuning/.
#ifndef WGF_PLANNER_PROFILE_H
#define WGF_PLANNER_PROFILE_H

#include "planner/tuning_text.h"

// Indexed by the number of a WGF_FEATURE_ bit, and by wgf_adapter_kind. Both are ended by NULL.
extern const char *const wgf_feature_names[], *const wgf_adapter_kind_names[];

typedef struct wgf_profile {
    char name[64];
    wgf_adapter adapter; // one that the profile recognises
    wgf_caps caps;       // with all its features and its best limits, and without bounds checks
} wgf_profile;

// Reads the built-in profile of that name. The sentence of a failure lists those that there are.
wgf_status wgf_profile_find(const char *name, wgf_profile *profile, wgf_error *error);

// Appends the built-in profiles' names, joined by ", ".
void wgf_profile_list(wgf_text *names);

// The name of the built-in profile that fits an adapter most closely.
void wgf_profile_recognise(const wgf_adapter *adapter, char name[64]);

// A walk over the sections of all built-in files. Start from {0}.
typedef struct wgf_shipped {
    size_t files;
    wgf_span rest;
} wgf_shipped;

bool wgf_next_shipped(wgf_shipped *walk, const wgf_adapter *adapter, wgf_section *section);

// Reads any line of a section but a row. False if it is damaged.
bool wgf_profile_read_line(const wgf_tuning_line *line, wgf_caps *caps);

// Whether a workgroup has no more memory than WebGPU promises, which rules out the tiles that are best otherwise.
bool wgf_has_default_limits(const wgf_caps *caps);

// Takes from `caps` what opening a device with these options would.
void wgf_profile_restrict(wgf_caps *caps, const wgf_open_options *options);

// Appends the opening of a tuning text: the version, how to recognise this very device, and its capabilities.
void wgf_profile_write(wgf_text *text, const wgf_adapter *adapter, const wgf_caps *caps);

#endif
