#include "tuning.h"

#include "device.h"
#include "formats/cache_folder.h"
#include "formats/file.h"
#include "lab/files/tuning_file.h"
#include "lab/stage.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// ---- Reading

const char *cli_wanted_tuning(const cli_arguments *arguments) {
    const char *wanted = cli_value(arguments, "tuning");
    if (!wanted) wanted = getenv("WGFLASH_TUNING");
    return wanted && *wanted ? wanted : NULL;
}

static bool wants(const cli_arguments *arguments, const char *word) {
    const char *wanted = cli_wanted_tuning(arguments);
    return wanted && strcmp(wanted, word) == 0;
}

static bool wants_file(const cli_arguments *arguments) {
    return !wants(arguments, "none") && !wants(arguments, "shipped");
}

wgf_status cli_tuning_path(const cli_arguments *arguments, char path[PATH_MAX], wgf_error *error) {
    const char *wanted = cli_wanted_tuning(arguments);
    if (wanted && wants_file(arguments)) return wgf_path(path, error, "%s", wanted);
    return wgf_cache_path("tuning.txt", path, error);
}

// Leaves `text` empty if no file is wanted, or if the one in the cache is absent or unreadable.
static void read_wanted_file(const cli_arguments *arguments, char path[PATH_MAX], wgf_text *text) {
    wgf_error error;
    path[0] = '\0';
    if (!wants_file(arguments) || cli_tuning_path(arguments, path, &error) != WGF_OK) return;
    if (!cli_wanted_tuning(arguments) && access(path, F_OK) != 0) return;
    if (lab_tuning_read(path, text, &error) == WGF_OK) return;
    cli_message("warning: %s; going on without it", error.message);
    wgf_text_free(text);
}

wgf_status cli_load_tuning(const cli_arguments *arguments, wgf_context *context, wgf_error *error) {
    WGF_TRY(lab_context_status(context, wgf_context_reset_tuning(context, !wants(arguments, "none")), error));
    char path[PATH_MAX];
    wgf_text text = {0};
    read_wanted_file(arguments, path, &text);
    if (text.length > 0 && wgf_context_add_tuning(context, text.data, text.length) != WGF_OK)
        cli_message("warning: %s: %s", path, wgf_context_error(context));
    wgf_text_free(&text);
    return WGF_OK;
}

// ---- Saving

wgf_status cli_save_tuning(const char *path, const wgf_adapter *adapter, const wgf_text *found, wgf_error *error) {
    wgf_error warning = {0};
    wgf_status status = lab_tuning_save(path, adapter, wgf_span_of(found->data, found->length), &warning, error);
    if (warning.status != WGF_OK) cli_message("warning: %s", warning.message);
    return status;
}

// ---- Planning without running

static wgf_status describe_live_device(const cli_arguments *arguments, wgf_profile *profile, wgf_error *error) {
    wgf_context *context = NULL;
    WGF_TRY(cli_open_untuned(arguments, &context, error));
    const wgf_device_info *info = wgf_context_info(context);
    *profile = (wgf_profile){.adapter = *info->adapter, .caps = *info->caps};
    wgf_profile_recognise(info->adapter, profile->name);
    wgf_context_release(context);
    return WGF_OK;
}

wgf_device_info cli_target_info(const cli_target *target) {
    return (wgf_device_info){"no runtime", "", &target->profile.caps, &target->profile.adapter, 0, 1};
}

wgf_status cli_find_target(const cli_arguments *arguments, cli_target *target, wgf_error *error) {
    *target = (cli_target){0};
    const char *name = cli_value(arguments, "profile");
    if (name) {
        wgf_open_options options;
        WGF_TRY(cli_read_open_options(arguments, &options, error));
        WGF_TRY(wgf_profile_find(name, &target->profile, error));
        wgf_profile_restrict(&target->profile.caps, &options);
    } else {
        WGF_TRY(describe_live_device(arguments, &target->profile, error));
    }

    const wgf_adapter *adapter = &target->profile.adapter;
    if (!wants(arguments, "none") && wgf_rows_add_shipped(&target->rows, adapter, error) != WGF_OK)
        cli_message("warning: %s", error->message);
    // What is planned for a profile must not depend on the cache of whoever asks.
    if (name && !cli_wanted_tuning(arguments)) return WGF_OK;
    char path[PATH_MAX];
    wgf_text text = {0};
    read_wanted_file(arguments, path, &text);
    if (wgf_rows_add(&target->rows, adapter, text.data, text.length, error) != WGF_OK)
        cli_message("warning: %s: %s", path, error->message);
    wgf_text_free(&text);
    return WGF_OK;
}
