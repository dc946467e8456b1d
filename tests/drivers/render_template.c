// Runs the template engine for tests. Each line of standard input is a JSON request, and gets a line of JSON in reply.
//
//   {"templates": {"a": "{{ x }}"}, "name": "a", "globals": {"x": 1}}  ->  {"text": "1"}
//   {"expression": "hypot(3, x)", "globals": {"x": 4}}                 ->  {"value": 5.0}
//   a request that fails                                               ->  {"error": "...", "unsupported": false}
//
// Expressions get the C function `hypot` as a global. With "chat": true, templates are rendered as chat templates.
#include "template/template.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static jinja_value from_json(wgf_arena *arena, json_t *json) {
    if (json_is_boolean(json)) return jinja_bool(json_is_true(json));
    if (json_is_integer(json)) return jinja_int(json_integer_value(json));
    if (json_is_real(json)) return jinja_float(json_real_value(json));
    if (json_is_string(json)) return jinja_string(json_string_value(json));
    if (json_is_array(json)) {
        jinja_value list = jinja_list(arena);
        for (size_t i = 0; i < json_array_size(json); i++)
            jinja_append(arena, list, from_json(arena, json_array_get(json, i)));
        return list;
    }
    if (!json_is_object(json)) return jinja_none();
    jinja_value dict = jinja_dict(arena);
    for (void *entry = json_object_iter(json); entry; entry = json_object_iter_next(json, entry))
        jinja_set(arena, dict, json_object_iter_key(entry), from_json(arena, json_object_iter_value(entry)));
    return dict;
}

static json_t *to_json(jinja_value value) {
    if (value.type == JINJA_BOOL) return json_boolean(value.boolean);
    if (value.type == JINJA_INT) return json_integer(value.integer);
    if (value.type == JINJA_FLOAT && isfinite(value.number)) return json_real(value.number);
    if (value.type == JINJA_STRING) return json_string(value.string);
    if (value.type != JINJA_LIST) return json_null();
    json_t *array = json_array();
    for (size_t i = 0; i < value.items->count; i++)
        json_array_append_new(array, to_json(value.items->values[i]));
    return array;
}

static wgf_status call_hypot(const jinja_value *arguments, size_t count, jinja_value *result, wgf_error *error) {
    if (count != 2 || arguments[0].type != JINJA_INT || arguments[1].type != JINJA_INT) {
        return wgf_fail(error, WGF_INVALID, "hypot takes two integers");
    }
    *result = jinja_float(hypot((double)arguments[0].integer, (double)arguments[1].integer));
    return WGF_OK;
}

static const char *load(const char *name, void *templates) {
    return json_string_value(json_object_get(templates, name));
}

static json_t *failure(const wgf_error *error) {
    return json_pack("{s:s, s:b}", "error", error->message, "unsupported", error->status == WGF_UNSUPPORTED);
}

static json_t *evaluate(const char *expression, jinja_value globals, wgf_arena *arena) {
    jinja_set(arena, globals, "hypot", jinja_callable(call_hypot));
    jinja_value result;
    wgf_error error;
    if (jinja_evaluate(expression, globals, arena, &result, &error) != WGF_OK) return failure(&error);
    return json_pack("{s:o}", "value", to_json(result));
}

static json_t *render(json_t *templates, const char *name, jinja_value globals, bool is_chat) {
    jinja_environment *environment =
        (is_chat ? jinja_chat_environment_create : jinja_environment_create)(load, templates);
    if (!environment) return NULL;
    wgf_text text = {0};
    wgf_error error;
    wgf_status status = jinja_render(environment, name, globals, &text, &error);
    json_t *reply = status == WGF_OK ? json_pack("{s:s}", "text", wgf_text_string(&text)) : failure(&error);
    wgf_text_free(&text);
    jinja_environment_release(environment);
    return reply;
}

static json_t *answer(json_t *request) {
    wgf_arena arena = {0};
    json_t *given = json_object_get(request, "globals");
    jinja_value globals = given ? from_json(&arena, given) : jinja_dict(&arena);
    const char *expression = json_string_value(json_object_get(request, "expression"));
    const char *name = json_string_value(json_object_get(request, "name"));
    json_t *reply = NULL;
    if (expression) {
        reply = evaluate(expression, globals, &arena);
    } else if (name) {
        reply = render(json_object_get(request, "templates"), name, globals,
                       json_is_true(json_object_get(request, "chat")));
    }
    wgf_arena_free(&arena);
    return reply;
}

int main(void) {
    char *line = NULL;
    size_t capacity = 0;
    bool answered = true;
    while (answered && getline(&line, &capacity, stdin) > 0) {
        json_t *request = json_loads(line, 0, NULL);
        json_t *reply = answer(request);
        answered = json_dumpf(reply, stdout, 0) == 0 && putchar('\n') != EOF && fflush(stdout) == 0;
        json_decref(reply);
        json_decref(request);
    }
    free(line);
    if (!answered) fputs("render_template: a request is malformed, or its reply is not UTF-8\n", stderr);
    return answered ? EXIT_SUCCESS : EXIT_FAILURE;
}
