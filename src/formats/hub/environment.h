// The environment variables of huggingface_hub, with the same meanings.
#ifndef WGF_FORMATS_HUB_ENVIRONMENT_H
#define WGF_FORMATS_HUB_ENVIRONMENT_H

#include "formats/file.h"

typedef struct wgf_hub_environment {
    char cache[PATH_MAX];
    char endpoint[PATH_MAX]; // with no slash at its end
    char token[PATH_MAX];    // "" if there is none
    bool offline;
    long patience; // seconds
} wgf_hub_environment;

wgf_status wgf_hub_environment_read(wgf_hub_environment *environment, wgf_error *error);

#endif
