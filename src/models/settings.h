// Typed reading of a Hugging Face config, and the checks that the models share. Each reader leaves its result alone if
// the setting is absent.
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

wgf_status wgf_settings_number(wgf_settings settings, const char *name, double least, double most, float *number,
                               wgf_error *error);

// A flag that is WGF_UNSUPPORTED unless it is `wanted`, or absent.
wgf_status wgf_settings_require(wgf_settings settings, const char *name, bool wanted, wgf_error *error);

// A text that is not among the choices is WGF_UNSUPPORTED.
wgf_status wgf_settings_choice(wgf_settings settings, const char *name, const wgf_choice *choices, uint32_t *value,
                               wgf_error *error);

// The model_type, which must be given; and the weights must be plain floats.
wgf_status wgf_settings_model_type(wgf_settings settings, const wgf_choice *types, uint32_t *type, wgf_error *error);

// The body of a public function that fills in a config. `config` is room for this version's, of `size` bytes, and
// `given` changes only on success.
typedef wgf_status (*wgf_config_reader)(void *config, wgf_settings settings, wgf_error *error);
wgf_status wgf_configure(wgf_config_reader read, void *config, size_t size, void *given, wgf_settings settings,
                         char *message, size_t message_size);

#define WGF_NANOGPT_EPSILON 1e-8F // of its norms

// Beyond any real model, and small enough that no product of two sizes overflows.
enum {
    WGF_MOST_WORDS = 1 << 24,
    WGF_MOST_POSITIONS = 1 << 20,
    WGF_MOST_LAYERS = 1 << 10,
    WGF_MOST_HEADS = 1 << 10,
    WGF_MOST_WIDTH = 1 << 16,
    WGF_MOST_INNER_WIDTH = 1 << 20,
    WGF_MOST_HEAD_DIM = 256, // attention's limit
};

wgf_status wgf_check_range(const char *field, uint32_t value, uint32_t least, uint32_t most, wgf_error *error);
wgf_status wgf_check_epsilon(float epsilon, wgf_error *error);
wgf_status wgf_check_divides(const char *part_name, uint32_t part, const char *whole_name, uint32_t whole,
                             wgf_error *error);

// That a width can be shared out among heads.
wgf_status wgf_check_heads(const char *width_name, uint32_t width, const char *heads_name, uint32_t heads,
                           wgf_error *error);

// That ids[first] to ids[end - 1] are in the vocabulary.
wgf_status wgf_check_ids(const char *name, const int32_t *ids, uint32_t first, uint32_t end, uint32_t vocab_size,
                         wgf_error *error);

// The names that transformers gives to the wgf_activations.
extern const wgf_choice wgf_activation_choices[];

#endif
