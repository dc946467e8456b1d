// Typed reading of a Hugging Face config. Each reader leaves its result alone if the setting is absent.
#ifndef WGF_MODELS_SETTINGS_H
#define WGF_MODELS_SETTINGS_H

#include "base/error.h"

#include <stdbool.h>
#include <wgflash/models.h>

typedef struct wgf_settings {
    const wgf_setting *items;
    size_t count;
} wgf_settings;

typedef struct wgf_choice {
    const char *name; // NULL ends a table
    uint32_t value;
} wgf_choice;

// NULL if it is absent.
const wgf_setting *wgf_settings_find(wgf_settings settings, const char *name);

// A whole number from 1 to `most`.
wgf_status wgf_settings_size(wgf_settings settings, const char *name, uint32_t most, uint32_t *size, wgf_error *error);
wgf_status wgf_settings_fraction(wgf_settings settings, const char *name, float *fraction, wgf_error *error);
wgf_status wgf_settings_flag(wgf_settings settings, const char *name, bool *flag, wgf_error *error);

// A text that is not among the choices is WGF_UNSUPPORTED.
wgf_status wgf_settings_choice(wgf_settings settings, const char *name, const wgf_choice *choices, uint32_t *value,
                               wgf_error *error);

// The names that transformers gives to the wgf_activations.
extern const wgf_choice wgf_activation_choices[];

#endif
