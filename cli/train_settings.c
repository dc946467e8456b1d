// The options that a run remembers: reading them, storing them, and what they mean to the trainer.
#include "arguments.h"
#include "base/array.h"
#include "train.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SIZE = 1 << 24, MOST_STEPS = INT32_MAX, TEXT_ROOM = 32 };

static const cli_choice architectures[] = {
    {"v2", WGF_TRAINER_V2}, {"v1", WGF_TRAINER_V1}, {"gpt2", WGF_TRAINER_GPT2}, {0}};
static const cli_choice positions[] = {{"rotary", WGF_POSITIONS_ROTARY}, {"learned", WGF_POSITIONS_LEARNED}, {0}};

// What --resume does with another value.
typedef enum change { REFUSED, ANNOUNCED, TAKEN } change;

typedef struct setting {
    const char *name;
    size_t offset;
    bool is_real; // a double, and not a uint32_t
    change on_change;
    double least, most;
    const cli_choice *choices;
} setting;

#define FIELD(member) offsetof(wgf_recipe, member), _Generic(wgf_usual_recipe.member, double : true, default : false)

static const setting table[] = {
    {"arch", FIELD(arch), REFUSED, .choices = architectures},
    {"positions", FIELD(positions), REFUSED, .choices = positions},
    {"layers", FIELD(layers), REFUSED, 1, MOST_SIZE, NULL},
    {"heads", FIELD(heads), REFUSED, 1, MOST_SIZE, NULL},
    {"width", FIELD(width), REFUSED, 1, MOST_SIZE, NULL},
    {"inner-width", FIELD(inner_width), REFUSED, 1, 4 * MOST_SIZE, NULL},
    {"context", FIELD(context), REFUSED, 2, MOST_SIZE, NULL},
    {"batch", FIELD(batch), REFUSED, 1, MOST_SIZE, NULL},
    {"dtype", FIELD(dtype), REFUSED, .choices = cli_model_dtypes},
    {"seed", FIELD(seed), REFUSED, 0, UINT32_MAX, NULL},
    {"dropout", FIELD(dropout), REFUSED, 0, 0.99, NULL},
    {"label-smoothing", FIELD(label_smoothing), REFUSED, 0, 0.99, NULL},
    {"weight-decay", FIELD(weight_decay), REFUSED, 0, 1000, NULL},
    {"beta1", FIELD(beta1), REFUSED, 0, 0.999999, NULL},
    {"beta2", FIELD(beta2), REFUSED, 0, 0.999999, NULL},
    {"validation", FIELD(validation), REFUSED, 0, 0.9, NULL},
    {"lr", FIELD(lr), ANNOUNCED, 0, 1e38, NULL},
    {"warmup", FIELD(warmup), ANNOUNCED, 0, MOST_STEPS, NULL},
    {"decay-steps", FIELD(decay_steps), ANNOUNCED, 0, MOST_STEPS, NULL},
    {"decay-to", FIELD(decay_to), ANNOUNCED, 0, 1, NULL},
    {"clip", FIELD(clip), ANNOUNCED, 0, 1e9, NULL},
    {"validation-batches", FIELD(validation_batches), ANNOUNCED, 1, 1 << 16, NULL},
    {"validate-every", FIELD(validate_every), TAKEN, 1, MOST_STEPS, NULL},
    {"save-every", FIELD(save_every), TAKEN, 0, MOST_STEPS, NULL},
    {"steps", FIELD(steps), TAKEN, 1, MOST_STEPS, NULL},
};

// As a user would type it, and exact.
static const char *spell(const setting *row, const wgf_recipe *settings, char text[TEXT_ROOM]) {
    const void *field = (const char *)settings + row->offset;
    double value = row->is_real ? *(const double *)field : *(const uint32_t *)field;
    for (const cli_choice *choice = row->choices; choice && choice->name; choice++)
        if (choice->value == value) return choice->name;
    snprintf(text, TEXT_ROOM, "%.15g", value);
    if (strtod(text, NULL) != value) snprintf(text, TEXT_ROOM, "%.17g", value);
    return text;
}

static wgf_status read_given(const cli_arguments *arguments, wgf_recipe *settings, wgf_error *error) {
    for (const setting *row = table; row < table + WGF_COUNT(table); row++) {
        void *field = (char *)settings + row->offset;
        if (row->choices) {
            WGF_TRY(cli_choose(arguments, row->name, row->choices, field, error));
        } else if (row->is_real) {
            WGF_TRY(cli_real(arguments, row->name, row->least, row->most, field, error));
        } else {
            WGF_TRY(cli_number(arguments, row->name, (uint32_t)row->least, (uint32_t)row->most, field, error));
        }
    }
    return WGF_OK;
}

// Stored settings are checked as if they had been typed.
static wgf_status read_stored(json_t *stored, wgf_recipe *settings, wgf_error *error) {
    cli_word words[WGF_COUNT(table)];
    cli_arguments arguments = {.words = words};
    for (const setting *row = table; row < table + WGF_COUNT(table); row++) {
        const char *text = json_string_value(json_object_get(stored, row->name));
        if (text) words[arguments.count++] = (cli_word){row->name, text};
    }
    return wgf_blame("the checkpoint's settings", read_given(&arguments, settings, error), error);
}

// Lists the differences of one kind, and says whether there are any. `old` are those of the `owner`.
static bool list_changes(const char *owner, const wgf_recipe *old, const wgf_recipe *new, change kind,
                         wgf_error *list) {
    *list = (wgf_error){0};
    for (const setting *row = table; row < table + WGF_COUNT(table); row++) {
        char texts[2][TEXT_ROOM];
        const char *was = spell(row, old, texts[0]);
        const char *is = spell(row, new, texts[1]);
        if (row->on_change != kind || strcmp(was, is) == 0) continue;
        wgf_error_set(list, WGF_INVALID, "%s%s--%s is %s, but the %s has %s", list->message, *list->message ? "; " : "",
                      row->name, is, owner, was);
    }
    return *list->message;
}

static wgf_status complete(const cli_arguments *arguments, wgf_recipe *settings, wgf_error *error) {
    if (settings->inner_width == 0) settings->inner_width = 4 * settings->width;
    uint32_t own = settings->arch == WGF_TRAINER_GPT2 ? WGF_POSITIONS_LEARNED : WGF_POSITIONS_ROTARY;
    if (!cli_value(arguments, "positions")) settings->positions = own;
    if (settings->positions == own || settings->arch == WGF_TRAINER_V1) return WGF_OK;
    return wgf_fail(error, WGF_INVALID, "--positions %s needs --arch v1", cli_value(arguments, "positions"));
}

wgf_status cli_settings_read(const cli_arguments *arguments, json_t *stored, wgf_recipe *settings, wgf_error *error) {
    wgf_recipe old = wgf_usual_recipe;
    WGF_TRY(read_stored(stored, &old, error));
    *settings = old;
    WGF_TRY(read_given(arguments, settings, error));
    if (settings->decay_steps > 0 && settings->decay_steps <= settings->warmup) {
        return wgf_fail(error, WGF_INVALID, "--decay-steps is %" PRIu32 ", but must be more than --warmup, %" PRIu32,
                        settings->decay_steps, settings->warmup);
    }
    if (!stored) return complete(arguments, settings, error);
    wgf_error changes;
    if (list_changes("run", &old, settings, REFUSED, &changes))
        return wgf_fail(error, WGF_INVALID, "cannot resume: %s", changes.message);
    if (list_changes("run", &old, settings, ANNOUNCED, &changes))
        cli_message("%s; taking the new from here on", changes.message);
    return WGF_OK;
}

// config.json can vary GPT-2 in ways that the trainer does not.
static bool is_trainable(const wgf_decoder_config *model) {
    if (model->architecture == WGF_ARCHITECTURE_LLAMA || !model->tied_head) return false;
    return model->architecture != WGF_ARCHITECTURE_GPT2 ||
           (model->activation == WGF_ACTIVATION_GELU_TANH && (model->epsilon == 0 || model->epsilon == 1e-5F));
}

wgf_status cli_settings_check_model(const wgf_recipe *settings, uint32_t vocab_size, const wgf_decoder_config *model,
                                    wgf_error *error) {
    static const uint32_t archs[] = {[WGF_ARCHITECTURE_GPT2] = WGF_TRAINER_GPT2,
                                     [WGF_ARCHITECTURE_NANOGPT_V1] = WGF_TRAINER_V1,
                                     [WGF_ARCHITECTURE_NANOGPT_V2] = WGF_TRAINER_V2};
    if (!is_trainable(model)) {
        return wgf_fail(error, WGF_UNSUPPORTED,
                        "wgflash trains only nanogpt, and gpt2 with gelu_new and an epsilon of 1e-5, both with "
                        "tie_word_embeddings");
    }
    wgf_recipe own = *settings;
    own.arch = archs[model->architecture];
    own.positions = model->without_rope || own.arch == WGF_TRAINER_GPT2 ? WGF_POSITIONS_LEARNED : WGF_POSITIONS_ROTARY;
    own.layers = model->layers;
    own.heads = model->heads;
    own.width = model->width;
    own.inner_width = model->inner_width;
    if (own.positions == WGF_POSITIONS_LEARNED) own.context = model->max_positions;
    if (list_changes("model", &own, settings, REFUSED, error)) return error->status;
    if (model->vocab_size == vocab_size) return WGF_OK;
    return wgf_fail(error, WGF_INVALID,
                    "the model has a vocabulary of %" PRIu32 ", but the run one of %" PRIu32
                    "; --tokenizer must name the model's",
                    model->vocab_size, vocab_size);
}

json_t *cli_settings_store(const wgf_recipe *settings) {
    json_t *stored = json_object();
    for (const setting *row = table; row < table + WGF_COUNT(table); row++) {
        char text[TEXT_ROOM];
        if (json_object_set_new(stored, row->name, json_string(spell(row, settings, text))) == 0) continue;
        json_decref(stored);
        return NULL;
    }
    return stored;
}
