#include "models/settings.h"

#include "base/text.h"

#include <inttypes.h>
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

wgf_status wgf_settings_fraction(wgf_settings settings, const char *name, float *fraction, wgf_error *error) {
    const wgf_setting *setting = wgf_settings_find(settings, name);
    if (!setting) return WGF_OK;
    if (setting->text || !(setting->number >= 1e-37 && setting->number <= 1))
        return refuse(setting, wgf_fail(error, WGF_INVALID, "it must be a number from 1e-37 to 1"), error);
    *fraction = (float)setting->number;
    return WGF_OK;
}

wgf_status wgf_settings_flag(wgf_settings settings, const char *name, bool *flag, wgf_error *error) {
    const wgf_setting *setting = wgf_settings_find(settings, name);
    if (!setting) return WGF_OK;
    if (setting->text || (setting->number != 0 && setting->number != 1))
        return refuse(setting, wgf_fail(error, WGF_INVALID, "it must be true or false"), error);
    *flag = setting->number != 0;
    return WGF_OK;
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
