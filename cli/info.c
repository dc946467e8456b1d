// `wgflash info`: the runtime, the adapters, and what the device in use offers.
#include "base/array.h"
#include "device.h"
#include "ops/registry.h"
#include "report.h"
#include "tuning.h"

#include <jansson.h>
#include <stdio.h>

// A device that was opened, or a profile, which has no context.
typedef struct subject {
    const wgf_context *context;
    wgf_device_info info;
    char profile[64]; // the one that fits it most closely
} subject;

static const wgf_adapter *adapter_of(const subject *s, uint32_t number) {
    if (s->context) return wgf_context_adapter(s->context, number);
    return number == 0 ? s->info.adapter : NULL;
}

static json_t *describe_adapters(const subject *s) {
    json_t *adapters = json_array();
    const wgf_adapter *adapter = NULL;
    for (uint32_t number = 0; (adapter = adapter_of(s, number)); number++) {
        json_array_append_new(adapters,
                              json_pack("{si ss ss ss ss ss ss sI sI sb}", "number", (int)number, "name", adapter->name,
                                        "kind", wgf_adapter_kind_names[adapter->kind], "backend", adapter->backend,
                                        "vendor", adapter->vendor, "architecture", adapter->architecture, "driver",
                                        adapter->driver, "vendor_id", (json_int_t)adapter->vendor_id, "device_id",
                                        (json_int_t)adapter->device_id, "in_use", number == s->info.adapter_number));
    }
    return adapters;
}

static json_t *describe_limits(const wgf_caps *caps) {
    json_t *limits = json_object();
#define LIMIT(name) json_object_set_new(limits, #name, json_integer((json_int_t)caps->name))
    LIMIT(max_buffer_bytes);
    LIMIT(max_binding_bytes);
    LIMIT(max_storage_buffers);
    LIMIT(storage_alignment);
    LIMIT(uniform_alignment);
    LIMIT(max_workgroup_bytes);
    LIMIT(max_workgroup_size);
    LIMIT(max_workgroups_per_axis);
#undef LIMIT
    return limits;
}

static json_t *describe_fragments(const wgf_caps *caps) {
    json_t *fragments = json_array();
    for (const wgf_fragment *f = caps->fragments; f < caps->fragments + caps->fragment_count; f++) {
        json_array_append_new(fragments,
                              json_pack("{ss ss si si si}", "input", wgf_dtype_names[f->input], "result",
                                        wgf_dtype_names[f->result], "m", (int)f->m, "n", (int)f->n, "k", (int)f->k));
    }
    return fragments;
}

static json_t *list_profiles(void) {
    json_t *names = json_array();
    wgf_shipped walk = {0};
    for (wgf_section section; wgf_next_shipped(&walk, NULL, &section);)
        json_array_append_new(names, json_string(section.name));
    return names;
}

// {operator: {variant: {knob: [values]}}}
static json_t *describe_operators(void) {
    json_t *operators = json_object();
    for (const wgf_op *const *op = wgf_ops; *op; op++) {
        json_t *variants = json_object();
        for (const wgf_variant *const *variant = (*op)->variants; *variant; variant++) {
            json_t *knobs = json_object();
            for (const wgf_knob *knob = (*variant)->knobs; knob && knob->name; knob++) {
                json_t *values = json_array();
                for (size_t i = 0; i < WGF_COUNT(knob->values) && knob->values[i]; i++)
                    json_array_append_new(values, json_integer(knob->values[i]));
                json_object_set_new(knobs, knob->name, values);
            }
            json_object_set_new(variants, (*variant)->name, knobs);
        }
        json_object_set_new(operators, (*op)->name, variants);
    }
    return operators;
}

static json_t *describe(const subject *s) {
    const wgf_device_info *info = &s->info;
    const wgf_caps *caps = info->caps;
    return json_pack("{ss ss so? ss so so s{si si} so sb so ss so so}", "version", wgf_version(), "runtime",
                     info->runtime, "runtime_path", json_string(info->runtime_path), "device", info->adapter->name,
                     "adapters", describe_adapters(s), "features", cli_json_features(caps), "subgroup_sizes", "min",
                     (int)caps->min_subgroup_size, "max", (int)caps->max_subgroup_size, "fragments",
                     describe_fragments(caps), "checks", (int)caps->checks, "limits", describe_limits(caps), "profile",
                     s->profile, "profiles", list_profiles(), "operators", describe_operators());
}

static void print_device(const subject *s, json_t *limits) {
    const wgf_device_info *info = &s->info;
    const wgf_caps *caps = info->caps;
    if (s->context) printf("Runtime: %s (%s), ", info->runtime, info->runtime_path);
    printf("%sbounds checks %s\nAdapters:\n", s->context ? "" : "No runtime, ", caps->checks ? "on" : "off");
    const wgf_adapter *adapter = NULL;
    for (uint32_t number = 0; (adapter = adapter_of(s, number)); number++) {
        printf("%c %u: %s (%s, %s) %s\n", number == info->adapter_number ? '*' : ' ', number, adapter->name,
               wgf_adapter_kind_names[adapter->kind], s->context ? adapter->backend : "described", adapter->driver);
    }
    wgf_text profiles = {0};
    wgf_profile_list(&profiles);
    printf("Profile: %s (there are %s)\n", s->profile, wgf_text_string(&profiles));
    wgf_text_free(&profiles);
    printf("Features:%s", caps->features ? "" : " none");
    for (uint32_t bit = 0; wgf_feature_names[bit]; bit++) {
        if (caps->features & (1U << bit)) printf(" %s", wgf_feature_names[bit]);
    }
    putchar('\n');
    if (caps->features & WGF_FEATURE_SUBGROUPS) {
        printf("Subgroup sizes: %u to %u\n", caps->min_subgroup_size, caps->max_subgroup_size);
    }
    printf("Matrix shapes (M x N x K):%s\n", caps->fragment_count ? "" : " none");
    for (const wgf_fragment *f = caps->fragments; f < caps->fragments + caps->fragment_count; f++)
        printf("  %u x %u x %u, %s to %s\n", f->m, f->n, f->k, wgf_dtype_names[f->input], wgf_dtype_names[f->result]);
    puts("Limits:");
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(limits, name, value) {
        printf("  %-24s %" JSON_INTEGER_FORMAT "\n", name, json_integer_value(value));
    }
}

static void print_variants(json_t *operators, bool with_knobs) {
    const char *op = NULL, *variant = NULL;
    json_t *variants = NULL, *knobs = NULL;
    puts("Variants:");
    json_object_foreach(operators, op, variants) {
        printf("  %-12s", op);
        json_object_foreach(variants, variant, knobs) {
            printf(with_knobs ? "\n    %s " : " %s", variant);
            if (with_knobs) json_dumpf(knobs, stdout, 0);
        }
        putchar('\n');
    }
}

static wgf_status print_as_profile(const subject *s, wgf_error *error) {
    wgf_text text = {0};
    wgf_profile_write(&text, s->info.adapter, s->info.caps);
    wgf_status status = text.failed ? wgf_fail_memory(error) : WGF_OK;
    if (status == WGF_OK) fputs(text.data, stdout);
    wgf_text_free(&text);
    return status;
}

static wgf_status print_info(const cli_arguments *arguments, subject s, wgf_error *error) {
    if (cli_value(arguments, "as-profile")) return print_as_profile(&s, error);
    wgf_profile_recognise(s.info.adapter, s.profile);
    json_t *info = describe(&s);
    if (!info) return wgf_fail_memory(error);
    if (cli_value(arguments, "json")) {
        json_dumpf(info, stdout, JSON_INDENT(2));
        putchar('\n');
    } else {
        print_device(&s, json_object_get(info, "limits"));
        print_variants(json_object_get(info, "operators"), cli_value(arguments, "explain") != NULL);
    }
    json_decref(info);
    return WGF_OK;
}

static wgf_status run_info(const cli_arguments *arguments, wgf_error *error) {
    if (cli_operand_count(arguments) > 0) {
        return wgf_fail(error, WGF_INVALID, "info takes no operands, but was given \"%s\"", cli_operand(arguments, 0));
    }
    if (cli_value(arguments, "as-profile") && cli_value(arguments, "json"))
        return wgf_fail(error, WGF_INVALID, "--as-profile and --json exclude each other");
    if (cli_value(arguments, "profile")) {
        cli_target target;
        WGF_TRY(cli_find_target(arguments, &target, error));
        wgf_rows_free(&target.rows);
        return print_info(arguments, (subject){.info = cli_target_info(&target)}, error);
    }
    wgf_context *context = NULL;
    WGF_TRY(cli_open_context(arguments, &context, error));
    wgf_status status = print_info(arguments, (subject){.context = context, .info = *wgf_context_info(context)}, error);
    wgf_context_release(context);
    return status;
}

static const cli_option options[] = {
    {"as-profile", NULL, "write the device as a file for tuning/"},
    {0},
};

const cli_command cli_info = {"info", "", "Show the runtime, adapters, features, limits and matrix shapes", options,
                              run_info};
