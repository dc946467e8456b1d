// Statements.
#include "template/interpreter.h"

// A template that this run has imported. Its top level ran once, and saw the globals alone.
typedef struct jinja_module {
    const jinja_node *tree;
    const jinja_scope *scope;
    struct jinja_module *next;
} jinja_module;

static void assign(jinja_run *run, jinja_scope *scope, const jinja_node *target, jinja_value value) {
    if (target->kind == NODE_NAME) {
        jinja_bind(run, scope, target->name, value);
        return;
    }
    if (target->kind == NODE_ATTRIBUTE) {
        jinja_value object = jinja_evaluate_node(run, scope, target->left);
        if (object.type == JINJA_NAMESPACE) {
            jinja_bind(run, object.attributes, target->name, value);
        } else {
            jinja_fail(run, WGF_INVALID, "only a namespace has attributes to set, not %s", jinja_describe(object));
        }
        return;
    }
    jinja_items items = jinja_iterate(run, value);
    size_t count = 0;
    for (const jinja_node *part = target->items; part; part = part->next, count++) {
        if (count < items.count) assign(run, scope, part, items.values[count]);
    }
    if (count != items.count) jinja_fail(run, WGF_INVALID, "cannot unpack %zu values into %zu", items.count, count);
}

static bool holds(jinja_run *run, const jinja_scope *scope, const jinja_node *condition) {
    const jinja_place *outer = run->place;
    run->place = &condition->place;
    bool is_true = jinja_is_true(run, jinja_evaluate_node(run, scope, condition));
    run->place = outer;
    return is_true;
}

static void execute_if(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
    while (!holds(run, scope, node->condition)) {
        node = node->otherwise;
        // Walking a chain of elifs here keeps it from counting as depth.
        if (node && node->kind == NODE_IF && !node->next) continue;
        jinja_execute(run, scope, node);
        return;
    }
    jinja_execute(run, scope, node->body);
}

// The filter runs ahead of the loop, since loop.length and loop.last count only the items that pass.
static jinja_items filter_items(jinja_run *run, jinja_scope *inner, const jinja_node *node, jinja_items items) {
    jinja_items kept = {.values = jinja_allocate(run, items.count, sizeof(jinja_value))};
    for (size_t i = 0; i < items.count && kept.values && run->status == WGF_OK; i++) {
        assign(run, inner, node->left, items.values[i]);
        if (holds(run, inner, node->condition)) kept.values[kept.count++] = items.values[i];
    }
    return kept;
}

static void execute_for(jinja_run *run, const jinja_scope *scope, const jinja_node *node) {
    jinja_items items = jinja_iterate(run, jinja_evaluate_node(run, scope, node->right));
    jinja_scope *inner = jinja_new_scope(run, scope);
    jinja_loop *loop = jinja_allocate(run, 1, sizeof *loop);
    if (!inner || !loop) return;
    if (node->condition) items = filter_items(run, inner, node, items);
    for (size_t i = 0; i < items.count && run->status == WGF_OK; i++) {
        *loop = (jinja_loop){.index = (int64_t)i, .length = (int64_t)items.count};
        jinja_clear_scope(run, inner);
        assign(run, inner, node->left, items.values[i]);
        if (node->binds_implicit) jinja_bind(run, inner, "loop", (jinja_value){.type = JINJA_LOOP, .loop = loop});
        jinja_execute(run, inner, node->body);
    }
    if (items.count == 0) jinja_execute(run, jinja_new_scope(run, scope), node->otherwise);
}

static const jinja_node *load_named(jinja_run *run, const jinja_scope *scope, const jinja_node *expression) {
    jinja_value name = jinja_evaluate_node(run, scope, expression);
    if (!jinja_require(run, name)) return NULL;
    if (name.type == JINJA_STRING) return jinja_load(run, name.string);
    jinja_fail(run, WGF_UNSUPPORTED, "naming a template by %s is not supported", jinja_describe(name));
    return NULL;
}

// NULL after a failure.
static const jinja_scope *import_module(jinja_run *run, const jinja_node *tree) {
    for (const jinja_module *module = run->modules; module; module = module->next) {
        if (module->tree == tree) return module->scope;
    }
    jinja_scope *scope = jinja_new_scope(run, NULL);
    jinja_capture(run, scope, tree);
    jinja_module *module = jinja_allocate(run, 1, sizeof *module);
    if (!module) return NULL;
    *module = (jinja_module){.tree = tree, .scope = scope, .next = run->modules};
    run->modules = module;
    return scope;
}

static void execute_import(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
    const jinja_scope *module = import_module(run, load_named(run, scope, node->right));
    if (!module) return;
    if (node->kind == NODE_IMPORT) {
        jinja_bind_import(run, scope, node->name, (jinja_value){.type = JINJA_MODULE, .module = module});
    }
    for (const jinja_node *item = node->items; item && run->status == WGF_OK; item = item->next) {
        jinja_value value = jinja_look_up_export(run, module, item->name);
        jinja_bind_import(run, scope, item->left->name, value.type == JINJA_UNDEFINED ? item->value : value);
    }
}

static void execute_include(jinja_run *run, const jinja_scope *scope, const jinja_node *node) {
    const jinja_node *tree = load_named(run, scope, node->right);
    jinja_execute(run, jinja_new_scope(run, scope), tree);
}

static void execute_statement(jinja_run *run, jinja_scope *scope, const jinja_node *node) {
    switch (node->kind) {
    case NODE_TEXT: jinja_write(run, node->name, (size_t)node->value.integer); break;
    case NODE_PRINT: jinja_print(run, jinja_evaluate_node(run, scope, node->right)); break;
    case NODE_IF: execute_if(run, scope, node); break;
    case NODE_FOR: execute_for(run, scope, node); break;
    case NODE_SET: assign(run, scope, node->left, jinja_evaluate_node(run, scope, node->right)); break;
    case NODE_INCLUDE: execute_include(run, scope, node); break;
    default: execute_import(run, scope, node); break;
    }
}

void jinja_execute(jinja_run *run, jinja_scope *scope, const jinja_node *body) {
    if (!jinja_descend(run)) return;
    const jinja_place *outer = run->place;
    for (const jinja_node *node = body; node && run->status == WGF_OK; node = node->next) {
        run->place = &node->place;
        execute_statement(run, scope, node);
    }
    run->place = outer;
    run->depth--;
}

jinja_value jinja_capture(jinja_run *run, jinja_scope *scope, const jinja_node *body) {
    size_t mark = run->text.length;
    jinja_execute(run, scope, body);
    return jinja_take_text(run, mark);
}
