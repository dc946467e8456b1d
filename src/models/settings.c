#include "models/settings.h"

#include "base/sized.h"
#include "base/sizes.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const wgf_choice wgf_activation_choices[] = {
    {"gelu", WGF_ACTIVATION_GELU},
    {"gelu_python", WGF_ACTIVATION_GELU},
    {"gelu_new", WGF_ACTIVATION_GELU_TANH},
    {"gelu_fast", WGF_ACTIVATION_GELU_TANH},
    {"gelu_pytorch_tanh", WGF_ACTIVATION_GELU_TANH},
    {"relu", WGF_ACTIVATION_RELU},
    {"relu2", WGF_ACTIVATION_RELU_SQUARED},
    {"silu", WGF_ACTIVATION_SILU},
    {"swish", WGF_ACTIVATION_SILU},
    {NULL, 0},
};

const wgf_setting *wgf_settings_find(wgf_settings settings, const char *name) {
    for (size_t i = 0; i < settings.count; i++)
        if (settings.items[i].name && strcmp(settings.items[i].name, name) == 0) return &settings.items[i];
    return NULL;
}

// Opens the sentence in `error` with the setting and its value.
static wgf_status refuse(const wgf_setting *setting, wgf_status status, wgf_error *error) {
    if (setting->text)
        return wgf_fail(error, status, "%s is \"%.100s\"; %s", setting->name, setting->text, error->message);
    return wgf_fail(error, status, "%s is %.15g; %s", setting->name, setting->number, error->message);
}

wgf_status wgf_settings_size(wgf_settings settings, const char *name, uint32_t most, uint32_t *size, wgf_error *error) {
    const wgf_setting *setting = wgf_settings_find(settings, name);
    if (!setting) return WGF_OK;
    bool in_range = !setting->text && setting->number >= 1 && setting->number <= most;
    if (!in_range || setting->number != (uint32_t)setting->number)
        return refuse(setting, wgf_fail(error, WGF_INVALID, "it must be a whole number from 1 to %" PRIu32, most),
                      error);
    *size = (uint32_t)setting->number;
    return WGF_OK;
}

wgf_status wgf_settings_number(wgf_settings settings, const char *name, double least, double most, float *number,
                               wgf_error *error) {
    const wgf_setting *setting = wgf_settings_find(settings, name);
    if (!setting) return WGF_OK;
    if (setting->text || !(setting->number >= least && setting->number <= most))
        return refuse(setting, wgf_fail(error, WGF_INVALID, "it must be a number from %g to %g", least, most), error);
    *number = (float)setting->number;
    return WGF_OK;
}

wgf_status wgf_settings_fraction(wgf_settings settings, const char *name, float *fraction, wgf_error *error) {
    return wgf_settings_number(settings, name, 1e-37, 1, fraction, error);
}

wgf_status wgf_settings_flag(wgf_settings settings, const char *name, bool *flag, wgf_error *error) {
    const wgf_setting *setting = wgf_settings_find(settings, name);
    if (!setting) return WGF_OK;
    if (setting->text || (setting->number != 0 && setting->number != 1))
        return refuse(setting, wgf_fail(error, WGF_INVALID, "it must be true or false"), error);
    *flag = setting->number != 0;
    return WGF_OK;
}

wgf_status wgf_settings_require(wgf_settings settings, const char *name, bool wanted, wgf_error *error) {
    static const char *const words[] = {"false", "true"};
    bool flag = wanted;
    WGF_TRY(wgf_settings_flag(settings, name, &flag, error));
    if (flag == wanted) return WGF_OK;
    return wgf_fail(error, WGF_UNSUPPORTED, "%s is %s; wgflash supports only %s", name, words[flag], words[wanted]);
}

wgf_status wgf_settings_choice(wgf_settings settings, const char *name, const wgf_choice *choices, uint32_t *value,
                               wgf_error *error) {
    const wgf_setting *setting = wgf_settings_find(settings, name);
    if (!setting) return WGF_OK;
    for (const wgf_choice *choice = choices; setting->text && choice->name; choice++) {
        if (strcmp(choice->name, setting->text) != 0) continue;
        *value = choice->value;
        return WGF_OK;
    }
    wgf_text names = {0};
    for (const wgf_choice *choice = choices; choice->name; choice++)
        wgf_text_list(&names, choice->name);
    wgf_error_set(error, WGF_UNSUPPORTED, "wgflash supports only %s", wgf_text_string(&names));
    wgf_text_free(&names);
    return refuse(setting, WGF_UNSUPPORTED, error);
}

wgf_status wgf_settings_model_type(wgf_settings settings, const wgf_choice *types, uint32_t *type, wgf_error *error) {
    if (!wgf_settings_find(settings, "model_type")) return wgf_fail(error, WGF_INVALID, "model_type is missing");
    WGF_TRY(wgf_settings_choice(settings, "model_type", types, type, error));
    if (!wgf_settings_find(settings, "quantization_config")) return WGF_OK;
    return wgf_fail(error, WGF_UNSUPPORTED, "quantization_config is set; wgflash reads f32, f16 and bf16 weights");
}

wgf_status wgf_configure(wgf_config_reader read, void *config, size_t size, void *given, wgf_settings settings,
                         char *message, size_t message_size) {
    wgf_error error = {0};
    wgf_status status = wgf_read_sized(config, size, given, "config", &error);
    if (status == WGF_OK && !settings.items && settings.count > 0)
        status = wgf_fail(&error, WGF_INVALID, "settings is NULL");
    if (status == WGF_OK) status = read(config, settings, &error);
    if (status == WGF_OK) memcpy(given, config, wgf_min(*(const uint32_t *)given, size));
    if (message) snprintf(message, message_size, "%s", error.message);
    return status;
}

// ---- Checks

wgf_status wgf_check_range(const char *field, uint32_t value, uint32_t least, uint32_t most, wgf_error *error) {
    if (value >= least && value <= most) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "%s is %" PRIu32 "; it must be from %" PRIu32 " to %" PRIu32, field, value,
                    least, most);
}

wgf_status wgf_check_epsilon(float epsilon, wgf_error *error) {
    if (epsilon >= 0 && epsilon <= 1) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "epsilon is %g; it must be from 0 to 1", epsilon);
}

wgf_status wgf_check_divides(const char *part_name, uint32_t part, const char *whole_name, uint32_t whole,
                             wgf_error *error) {
    if (part > 0 && whole % part == 0) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "%s is %" PRIu32 ", which %s, %" PRIu32 ", does not divide", whole_name, whole,
                    part_name, part);
}

wgf_status wgf_check_heads(const char *width_name, uint32_t width, const char *heads_name, uint32_t heads,
                           wgf_error *error) {
    WGF_TRY(wgf_check_divides(heads_name, heads, width_name, width, error));
    if (width / heads <= WGF_MOST_HEAD_DIM) return WGF_OK;
    return wgf_fail(error, WGF_UNSUPPORTED, "%s / %s is %" PRIu32 "; the largest head has %d channels", width_name,
                    heads_name, width / heads, WGF_MOST_HEAD_DIM);
}

wgf_status wgf_check_ids(const char *name, const int32_t *ids, uint32_t first, uint32_t end, uint32_t vocab_size,
                         wgf_error *error) {
    for (uint32_t i = first; i < end; i++) {
        if (!ids) return wgf_fail(error, WGF_INVALID, "%s is NULL", name);
        if ((uint32_t)ids[i] >= vocab_size) {
            return wgf_fail(error, WGF_INVALID, "%s[%" PRIu32 "] is %" PRId32 ", but vocab_size is %" PRIu32, name, i,
                            ids[i], vocab_size);
        }
    }
    return WGF_OK;
}
