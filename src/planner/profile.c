#include "planner/profile.h"

#include "base/array.h"
#include "base/sizes.h"
#include "kernel/tensor.h"
#include "planner/tuning_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *const wgf_feature_names[] = {"f16", "subgroups", "matrix", "immediates", "timestamps", NULL};
const char *const wgf_adapter_kind_names[] = {"discrete", "integrated", "unknown", "software", NULL};

// WebGPU's default limits, and its range of subgroup sizes.
static const wgf_caps defaults = {
    .max_buffer_bytes = 1 << 28,
    .max_binding_bytes = 1 << 27,
    .kind = WGF_ADAPTER_UNKNOWN,
    .max_storage_buffers = 8,
    .storage_alignment = 256,
    .uniform_alignment = 256,
    .max_workgroup_bytes = 16384,
    .max_workgroup_size = 256,
    .max_workgroups_per_axis = 65535,
    .min_subgroup_size = 4,
    .max_subgroup_size = 128,
};

// clang-format off
#define NUMBER(field) {#field, offsetof(wgf_caps, field), sizeof defaults.field}
// clang-format on
static const struct number {
    const char *name;
    size_t offset, size;
} numbers[] = {
    NUMBER(min_subgroup_size),       NUMBER(max_subgroup_size),   NUMBER(max_buffer_bytes),
    NUMBER(max_binding_bytes),       NUMBER(max_storage_buffers), NUMBER(storage_alignment),
    NUMBER(uniform_alignment),       NUMBER(max_workgroup_bytes), NUMBER(max_workgroup_size),
    NUMBER(max_workgroups_per_axis),
};

// ---- Reading

static bool read_name(const char *word, const char *const *names, uint32_t *index) {
    for (uint32_t i = 0; names[i]; i++) {
        if (!*word || strcmp(names[i], word) != 0) continue;
        *index = i;
        return true;
    }
    return false;
}

static bool read_size(const char *word, uint64_t most, uint64_t *size) {
    return wgf_read_number(&word, size) && !*word && *size > 0 && *size <= most;
}

static bool read_features(const wgf_tuning_line *line, wgf_caps *caps) {
    for (uint32_t i = 1, bit = 0; i < line->count; i++) {
        if (!read_name(line->words[i], wgf_feature_names, &bit)) return false;
        caps->features |= 1U << bit;
    }
    return true;
}

static bool read_fragment(const wgf_tuning_line *line, wgf_caps *caps) {
    wgf_fragment f = {0};
    uint64_t sides[3] = {0};
    bool is_sound = line->count == 6 && caps->fragment_count < WGF_MAX_FRAGMENTS &&
                    read_name(line->words[1], wgf_dtype_names, &f.input) &&
                    read_name(line->words[2], wgf_dtype_names, &f.result);
    for (size_t i = 0; i < WGF_COUNT(sides); i++)
        is_sound = is_sound && read_size(line->words[3 + i], UINT32_MAX, &sides[i]);
    if (is_sound)
        caps->fragments[caps->fragment_count++] = (wgf_fragment){f.input, f.result, sides[0], sides[1], sides[2]};
    return is_sound;
}

bool wgf_profile_read_line(const wgf_tuning_line *line, wgf_caps *caps) {
    if (wgf_line_is(line, "kind"))
        return line->count == 2 && read_name(line->words[1], wgf_adapter_kind_names, &caps->kind);
    if (wgf_line_is(line, "features")) return read_features(line, caps);
    if (wgf_line_is(line, "fragment")) return read_fragment(line, caps);
    if (wgf_line_is(line, "match")) return wgf_read_match(line, &(wgf_adapter){0});
    for (const struct number *number = numbers; number < numbers + WGF_COUNT(numbers); number++) {
        if (!wgf_line_is(line, number->name)) continue;
        uint64_t wide = 0;
        bool is_wide = number->size == sizeof wide;
        if (line->count != 2 || !read_size(line->words[1], is_wide ? INT64_MAX : UINT32_MAX, &wide)) return false;
        uint32_t narrow = (uint32_t)wide;
        memcpy((char *)caps + number->offset, is_wide ? (void *)&wide : &narrow, number->size);
        return true;
    }
    // The header comes again where files were joined.
    return line->count == 0 || wgf_line_is(line, "device") || wgf_line_is(line, "wgflash");
}

static wgf_status read_profile(const wgf_section *section, wgf_profile *profile, wgf_error *error) {
    *profile = (wgf_profile){.caps = defaults};
    bool has_adapter = false;
    wgf_span lines = section->lines;
    for (wgf_tuning_line line; wgf_next_line(&lines, &line);) {
        if (!has_adapter && wgf_line_is(&line, "match")) has_adapter = wgf_read_match(&line, &profile->adapter);
        if (wgf_line_is(&line, "row") || wgf_profile_read_line(&line, &profile->caps)) continue;
        return wgf_fail(error, WGF_INVALID, "the profile %s has a damaged line: %.*s", section->name,
                        (int)(line.whole.end - line.whole.start), line.whole.start);
    }
    memcpy(profile->name, section->name, sizeof profile->name);
    // The adapter is named after the profile, and still meets any condition on its name.
    wgf_adapter example = profile->adapter;
    snprintf(profile->adapter.name, sizeof example.name, example.name[0] ? "%s (%.60s)" : "%s", section->name,
             example.name);
    profile->adapter.kind = profile->caps.kind;
    return WGF_OK;
}

// ---- The built-in ones

bool wgf_next_shipped(wgf_shipped *walk, const wgf_adapter *adapter, wgf_section *section) {
    while (!wgf_next_section(&walk->rest, adapter, section)) {
        const char *text = wgf_tuning_files[walk->files].text;
        if (!text) return false;
        walk->files++;
        walk->rest = wgf_span_of(text, strlen(text));
    }
    return true;
}

void wgf_profile_list(wgf_text *names) {
    wgf_shipped walk = {0};
    size_t count = 0;
    for (wgf_section section; wgf_next_shipped(&walk, NULL, &section);)
        wgf_text_printf(names, "%s%s", count++ ? ", " : "", section.name);
}

wgf_status wgf_profile_find(const char *name, wgf_profile *profile, wgf_error *error) {
    wgf_shipped walk = {0};
    for (wgf_section section; wgf_next_shipped(&walk, NULL, &section);) {
        if (strcmp(section.name, name) == 0) return read_profile(&section, profile, error);
    }
    wgf_text names = {0};
    wgf_profile_list(&names);
    wgf_error_set(error, WGF_INVALID, "there is no profile \"%.100s\", only %s", name, wgf_text_string(&names));
    wgf_text_free(&names);
    return WGF_INVALID;
}

void wgf_profile_recognise(const wgf_adapter *adapter, char name[64]) {
    wgf_shipped walk = {0};
    wgf_section best = {0};
    for (wgf_section section; wgf_next_shipped(&walk, adapter, &section);) {
        if (section.fit > best.fit) best = section;
    }
    memcpy(name, best.name, sizeof best.name);
}

void wgf_profile_restrict(wgf_caps *caps, const wgf_open_options *options) {
    caps->features &= ~options->without;
    if (~caps->features & (WGF_FEATURE_F16 | WGF_FEATURE_SUBGROUPS)) caps->features &= ~(uint32_t)WGF_FEATURE_MATRIX;
    if (!(caps->features & WGF_FEATURE_MATRIX)) caps->fragment_count = 0;
    caps->checks = options->checks;
    if (options->default_limits) {
        caps->max_buffer_bytes = defaults.max_buffer_bytes;
        caps->max_binding_bytes = defaults.max_binding_bytes;
        caps->max_storage_buffers = defaults.max_storage_buffers;
        caps->storage_alignment = defaults.storage_alignment;
        caps->uniform_alignment = defaults.uniform_alignment;
        caps->max_workgroup_bytes = defaults.max_workgroup_bytes;
        caps->max_workgroup_size = (uint32_t)wgf_min(caps->max_workgroup_size, defaults.max_workgroup_size);
        caps->max_workgroups_per_axis = defaults.max_workgroups_per_axis;
    }
    if (options->binding_limit) caps->max_binding_bytes = wgf_min(caps->max_binding_bytes, options->binding_limit);
}

bool wgf_has_default_limits(const wgf_caps *caps) {
    return caps->max_workgroup_bytes <= defaults.max_workgroup_bytes;
}

// ---- Writing

static void write_condition(wgf_text *text, const char *name, const char *value) {
    wgf_text word = {0};
    wgf_append_word(&word, value);
    if (word.length > 0) wgf_text_printf(text, " %s=%s", name, word.data);
    text->failed |= word.failed;
    wgf_text_free(&word);
}

// By the ids where there are any, since runtimes spell names differently. Browsers give only names, if that.
static void write_match(wgf_text *text, const wgf_adapter *adapter) {
    wgf_text_printf(text, "match");
    size_t length = text->length;
    if (adapter->vendor_id) wgf_text_printf(text, " vendor_id=0x%" PRIx32, adapter->vendor_id);
    if (adapter->device_id) wgf_text_printf(text, " device_id=0x%" PRIx32, adapter->device_id);
    if (!adapter->vendor_id) write_condition(text, "vendor", adapter->vendor);
    if (!adapter->vendor_id) write_condition(text, "architecture", adapter->architecture);
    if (!adapter->device_id) write_condition(text, "name", adapter->name);
    wgf_text_printf(text, "%s\n", text->length == length ? " any" : "");
}

void wgf_profile_write(wgf_text *text, const wgf_adapter *adapter, const wgf_caps *caps) {
    wgf_text_printf(text, WGF_TUNING_HEADER "\ndevice ");
    size_t length = text->length;
    wgf_append_word(text, adapter->name[0] ? adapter->name : adapter->vendor);
    wgf_text_printf(text, "%s\n", text->length == length ? "unnamed" : "");
    if (adapter->driver[0])
        wgf_text_printf(text, "# Read from the device, under %.*s\n", (int)strcspn(adapter->driver, "\r\n"),
                        adapter->driver);
    write_match(text, adapter);
    wgf_text_printf(text, "kind %s\nfeatures", wgf_adapter_kind_names[caps->kind]);
    for (uint32_t bit = 0; wgf_feature_names[bit]; bit++) {
        if (caps->features & (1U << bit)) wgf_text_printf(text, " %s", wgf_feature_names[bit]);
    }
    wgf_text_printf(text, "\n");
    for (const wgf_fragment *f = caps->fragments; f < caps->fragments + caps->fragment_count; f++) {
        wgf_text_printf(text, "fragment %s %s %" PRIu32 " %" PRIu32 " %" PRIu32 "\n", wgf_dtype_names[f->input],
                        wgf_dtype_names[f->result], f->m, f->n, f->k);
    }
    for (const struct number *number = numbers; number < numbers + WGF_COUNT(numbers); number++) {
        uint64_t wide = 0;
        uint32_t narrow = 0;
        memcpy(number->size == sizeof wide ? (void *)&wide : &narrow, (const char *)caps + number->offset,
               number->size);
        wgf_text_printf(text, "%s %" PRIu64 "\n", number->name, wide + narrow);
    }
}
