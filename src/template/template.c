#include "template/template.h"

#include "template/interpreter.h"

#include <stdlib.h>
#include <string.h>

// Each has its own arena, so that one that fails to parse leaves nothing behind.
typedef struct parsed_template {
    const char *name;
    jinja_node *tree;
    wgf_arena arena;
    struct parsed_template *next;
} parsed_template;

struct jinja_environment {
    jinja_loader load;
    void *user;
    bool is_chat;
    parsed_template *templates;
};

jinja_environment *jinja_environment_create(jinja_loader load, void *user) {
    jinja_environment *environment = malloc(sizeof *environment);
    if (environment) *environment = (jinja_environment){.load = load, .user = user};
    return environment;
}

jinja_environment *jinja_chat_environment_create(jinja_loader load, void *user) {
    jinja_environment *environment = jinja_environment_create(load, user);
    if (environment) environment->is_chat = true;
    return environment;
}

void jinja_environment_release(jinja_environment *environment) {
    if (!environment) return;
    while (environment->templates) {
        wgf_arena arena = environment->templates->arena;
        environment->templates = environment->templates->next;
        wgf_arena_free(&arena);
    }
    free(environment);
}

static wgf_status parse_and_keep(jinja_environment *environment, const char *name, const char *source,
                                 wgf_error *error) {
    wgf_arena arena = {0};
    jinja_node *tree = NULL;
    parsed_template *parsed = wgf_arena_alloc(&arena, sizeof *parsed);
    name = wgf_arena_copy(&arena, name, strlen(name));
    wgf_status status = parsed && name ? jinja_parse_template(name, source, environment->is_chat, &arena, &tree, error)
                                       : wgf_fail_memory(error);
    if (status != WGF_OK) {
        wgf_arena_free(&arena);
        return status;
    }
    *parsed = (parsed_template){.name = name, .tree = tree, .arena = arena, .next = environment->templates};
    environment->templates = parsed;
    return WGF_OK;
}

const jinja_node *jinja_load(jinja_run *run, const char *name) {
    jinja_environment *environment = run->environment;
    for (const parsed_template *parsed = environment->templates; parsed; parsed = parsed->next) {
        run->steps++;
        if (strcmp(parsed->name, name) == 0) return parsed->tree;
    }
    const char *source = environment->load(name, environment->user);
    if (source) {
        run->status = parse_and_keep(environment, name, source, run->error);
    } else if (run->depth > 0) {
        jinja_fail(run, WGF_INVALID, "there is no template '%s'", name);
    } else {
        run->status = wgf_fail(run->error, WGF_INVALID, "there is no template '%s'", name);
    }
    return run->status == WGF_OK ? environment->templates->tree : NULL;
}

wgf_status jinja_render(jinja_environment *environment, const char *name, jinja_value globals, wgf_text *output,
                        wgf_error *error) {
    wgf_arena arena = {0};
    jinja_place start = {.template_name = name, .line = 1};
    jinja_run run = {.environment = environment, .globals = globals, .arena = &arena, .place = &start, .error = error};
    run.is_chat = environment->is_chat;
    const jinja_node *tree = jinja_load(&run, name);
    jinja_execute(&run, jinja_new_scope(&run, NULL), tree);
    if (run.status == WGF_OK) {
        wgf_text_append(output, run.text.data, run.text.length);
        if (output->failed) run.status = wgf_fail_memory(error);
    }
    wgf_text_free(&run.text);
    wgf_arena_free(&arena);
    return run.status;
}

wgf_status jinja_evaluate(const char *expression, jinja_value globals, wgf_arena *arena, jinja_value *result,
                          wgf_error *error) {
    jinja_node *tree = NULL;
    WGF_TRY(jinja_parse_lone_expression(expression, arena, &tree, error));
    jinja_run run = {
        .globals = globals, .arena = arena, .arena_start = arena->total, .place = &tree->place, .error = error};
    *result = jinja_evaluate_node(&run, NULL, tree);
    jinja_require(&run, *result);
    wgf_text_free(&run.text);
    return run.status;
}
