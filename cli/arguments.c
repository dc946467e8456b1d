#include "arguments.h"

#include "base/array.h"
#include "device.h"
#include "formats/encoding.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const cli_option common_options[] = {
    {"json", NULL, "write the results as JSON"},
    {"help", NULL, "show this help"},
    {0},
};

bool cli_item_is(const char *item, size_t length, const char *text) {
    return strlen(text) == length && strncmp(item, text, length) == 0;
}

bool cli_next_item(const char **list, const char **item, size_t *length) {
    if (!*list) return false;
    *item = *list + strspn(*list, ", ");
    *length = strcspn(*item, ",");
    *list = *item + *length;
    return *length > 0;
}

static const cli_option *find_option(const cli_command *command, const char *name, size_t length) {
    const cli_option *tables[] = {command->options, common_options, cli_gpu_options};
    for (size_t i = 0; i < WGF_COUNT(tables); i++) {
        for (const cli_option *option = tables[i]; option && option->name; option++) {
            if (cli_item_is(name, length, option->name)) return option;
        }
    }
    return NULL;
}

// Reads the option at argv[*at], and moves *at on to its value if that is a word of its own.
static wgf_status parse_option(const cli_command *command, int argc, char **argv, int *at, cli_word *word,
                               wgf_error *error) {
    const char *text = strcmp(argv[*at], "-h") == 0 ? "--help" : argv[*at];
    size_t length = strcspn(text, "=");
    const cli_option *option = text[1] == '-' ? find_option(command, text + 2, length - 2) : NULL;
    if (!option) {
        return wgf_fail(error, WGF_INVALID, "%s has no option %.*s; see `wgflash %s --help`", command->name,
                        (int)length, text, command->name);
    }
    *word = (cli_word){option->name, ""};
    if (text[length] == '=') {
        if (!option->value) return wgf_fail(error, WGF_INVALID, "--%s takes no value", option->name);
        word->value = text + length + 1;
    } else if (option->value) {
        if (++*at == argc) return wgf_fail(error, WGF_INVALID, "--%s needs a value: %s", option->name, option->value);
        word->value = argv[*at];
    }
    return WGF_OK;
}

wgf_status cli_parse(const cli_command *command, int argc, char **argv, cli_arguments *arguments, wgf_error *error) {
    *arguments = (cli_arguments){command, calloc((size_t)argc + 1, sizeof(cli_word)), 0, NULL};
    if (!arguments->words) return wgf_fail_memory(error);
    bool options_ended = false;
    for (int at = 0; at < argc; at++) {
        const char *text = argv[at];
        if (options_ended || text[0] != '-' || text[1] == '\0') {
            arguments->words[arguments->count++].value = text;
        } else if (strcmp(text, "--") == 0) {
            options_ended = true;
        } else {
            WGF_TRY(parse_option(command, argc, argv, &at, &arguments->words[arguments->count++], error));
        }
    }
    return WGF_OK;
}

const char *cli_value_at(const cli_arguments *arguments, const char *name, size_t index) {
    for (size_t i = 0; i < arguments->count; i++) {
        const char *option = arguments->words[i].option;
        bool matches = option && name ? strcmp(option, name) == 0 : option == name;
        if (matches && index-- == 0) return arguments->words[i].value;
    }
    return NULL;
}

static size_t count_values(const cli_arguments *arguments, const char *name) {
    size_t count = 0;
    while (cli_value_at(arguments, name, count))
        count++;
    return count;
}

size_t cli_operand_count(const cli_arguments *arguments) {
    return count_values(arguments, NULL);
}

const char *cli_operand(const cli_arguments *arguments, size_t index) {
    return cli_value_at(arguments, NULL, index);
}

const char *cli_value(const cli_arguments *arguments, const char *name) {
    size_t count = count_values(arguments, name);
    return count > 0 ? cli_value_at(arguments, name, count - 1) : NULL;
}

wgf_status cli_number(const cli_arguments *arguments, const char *name, uint32_t least, uint32_t most, uint32_t *number,
                      wgf_error *error) {
    const char *text = cli_value(arguments, name);
    if (!text) return WGF_OK;
    char *end = NULL;
    long long value = strtoll(text, &end, 10);
    if (end == text || *end != '\0' || value < least || value > most) {
        return wgf_fail(error, WGF_INVALID, "--%s is \"%s\", but must be a whole number from %u to %u", name, text,
                        least, most);
    }
    *number = (uint32_t)value;
    return WGF_OK;
}

wgf_status cli_real(const cli_arguments *arguments, const char *name, double least, double most, double *number,
                    wgf_error *error) {
    const char *text = cli_value(arguments, name);
    if (!text) return WGF_OK;
    char *end = NULL;
    double value = strtod(text, &end);
    if (end == text || *end != '\0' || !(value >= least && value <= most))
        return wgf_fail(error, WGF_INVALID, "--%s is \"%s\", but must be a number from %g to %g", name, text, least,
                        most);
    *number = value;
    return WGF_OK;
}

wgf_status cli_text(const cli_arguments *arguments, const char *name, const char **text, wgf_error *error) {
    *text = cli_value(arguments, name);
    if (!*text || wgf_utf8_valid_length(*text, strlen(*text)) == strlen(*text)) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "--%s is not UTF-8", name);
}

const cli_choice cli_model_dtypes[] = {{"f16", WGF_F16}, {"f32", WGF_F32}, {0}};

wgf_status cli_choose(const cli_arguments *arguments, const char *name, const cli_choice *choices, uint32_t *value,
                      wgf_error *error) {
    const char *text = cli_value(arguments, name);
    if (!text) return WGF_OK;
    for (const cli_choice *choice = choices; choice->name; choice++) {
        if (strcmp(choice->name, text) != 0) continue;
        *value = choice->value;
        return WGF_OK;
    }
    wgf_error_set(error, WGF_INVALID, "--%s is \"%.100s\", but must be %s", name, text, choices->name);
    for (const cli_choice *choice = choices + 1; choice->name; choice++)
        wgf_error_set(error, WGF_INVALID, "%s or %s", error->message, choice->name);
    return WGF_INVALID;
}

void cli_message(const char *format, ...) {
    va_list values;
    va_start(values, format);
    fputs("wgflash: ", stderr);
    vfprintf(stderr, format, values);
    fputc('\n', stderr);
    va_end(values);
}

static void print_options(const cli_option *options) {
    for (const cli_option *option = options; option && option->name; option++) {
        char usage[64];
        snprintf(usage, sizeof usage, "--%s %s", option->name, option->value ? option->value : "");
        printf("  %-26s %s\n", usage, option->help);
    }
}

void cli_print_help(const cli_command *command) {
    printf("Usage: wgflash %s %s%s[options]\n\n%s\n\nOptions:\n", command->name, command->operands,
           *command->operands ? " " : "", command->summary);
    print_options(command->options);
    print_options(common_options);
    puts("\nGPU options:");
    print_options(cli_gpu_options);
}
