#include "lab/tune/ranking.h"

#include "lab/tune/track.h"
#include "planner/rows.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

lab_ranked lab_rank(const lab_case *source, double weight, size_t number, const wgf_caps *caps, wgf_arena *arena) {
    lab_ranked item = {*source, weight, number, NULL};
    lab_call call;
    wgf_error ignored;
    if (lab_tunable_call_init(&call, source, &ignored) == WGF_OK) {
        for (const wgf_knob *knob = call.problem.op->variants[0]->knobs; weight == 0 && knob->name; knob++)
            item.weight++;
        wgf_text key = {0};
        wgf_row_write_key(&key, &call.problem, caps);
        item.key = wgf_arena_copy(arena, wgf_text_string(&key), key.length);
        wgf_text_free(&key);
    }
    lab_call_free(&call);
    return item;
}

lab_ranked *lab_first_of_row(lab_ranked *items, lab_ranked *item) {
    while (items < item && !(items->key && item->key && strcmp(items->key, item->key) == 0))
        items++;
    return items;
}

void lab_skip_if_row_is_taken(lab_ranked *items, lab_ranked *item, wgf_arena *arena) {
    const lab_ranked *first = lab_first_of_row(items, item);
    if (first == item) return;
    char why[256];
    snprintf(why, sizeof why, "it shares a row with %s", first->source.name);
    item->source.skip = wgf_arena_copy(arena, why, strlen(why));
    item->weight = 0;
}

static int heaviest_first(const void *a, const void *b) {
    const lab_ranked *left = a, *right = b;
    if (left->weight != right->weight) return left->weight > right->weight ? -1 : 1;
    return left->number < right->number ? -1 : 1;
}

void lab_order_ranked(lab_ranked *items, size_t count, lab_case *cases, double *weights) {
    qsort(items, count, sizeof *items, heaviest_first);
    for (size_t i = 0; i < count; i++) {
        cases[i] = items[i].source;
        weights[i] = items[i].weight;
    }
}
