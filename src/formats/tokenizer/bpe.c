// Byte-pair encoding: a word starts as its bytes, and neighbours are merged in the order that training found them.
#include "formats/tokenizer/stages.h"

#include <stdlib.h>
#include <string.h>

typedef struct wgf_merge {
    int32_t left, right, merged;
    uint32_t rank; // from 1; 0 marks a free slot
} wgf_merge;

// A word is a linked list of these, each at the index of its first byte.
typedef struct wgf_symbol {
    int32_t id; // NONE once it is merged into the one before
    int32_t previous, next;
} wgf_symbol;

enum { NONE = -1 };

// The slot of a pair, or the free one where it would go.
static wgf_merge *find_merge(const wgf_bpe *model, int32_t left, int32_t right) {
    uint64_t hash = ((uint64_t)left << 32 | (uint32_t)right) * UINT64_C(0x9E3779B97F4A7C15);
    for (size_t slot = (size_t)(hash >> 32);; slot++) {
        wgf_merge *merge = &model->merges[slot % model->slots];
        if (merge->rank == 0 || (merge->left == left && merge->right == right)) return merge;
    }
}

// Looks up, and then empties, the key.
static int32_t take_key(wgf_bpe *model) {
    const json_t *id = json_object_get(model->vocab, wgf_text_string(&model->key));
    wgf_text_clear(&model->key);
    return id ? (int32_t)json_integer_value(id) : NONE;
}

// ---- Reading

static int32_t id_of(wgf_bpe *model, wgf_span start, wgf_span end) {
    wgf_text_append(&model->key, start.start, start.length);
    wgf_text_append(&model->key, end.start, end.length);
    return take_key(model);
}

// A merge is written "left right" or ["left", "right"].
static bool split_merge(const json_t *json, wgf_span sides[2]) {
    const char *text = json_string_value(json);
    const char *space = text ? strchr(text, ' ') : NULL;
    if (space) {
        sides[0] = (wgf_span){text, (size_t)(space - text)};
        sides[1] = (wgf_span){space + 1, strlen(space + 1)};
        return true;
    }
    for (size_t i = 0; i < 2; i++)
        sides[i] = (wgf_span){json_string_value(json_array_get(json, i)), json_string_length(json_array_get(json, i))};
    return json_array_size(json) == 2 && sides[0].start && sides[1].start;
}

static wgf_status read_merges(const json_t *list, wgf_bpe *model, wgf_error *error) {
    if (!json_is_array(list)) return wgf_json_refuse("merges", list, "a list", error);
    model->slots = 2 * json_array_size(list) + 1;
    model->merges = calloc(model->slots, sizeof *model->merges);
    if (!model->merges) return wgf_fail_memory(error);
    const wgf_span nothing = {"", 0};
    for (uint32_t i = 0; i < json_array_size(list); i++) {
        const json_t *json = json_array_get(list, i);
        wgf_span sides[2];
        if (!split_merge(json, sides)) return wgf_json_refuse("a merge", json, "two tokens", error);
        wgf_merge merge = {.left = id_of(model, sides[0], nothing), .rank = i + 1};
        merge.right = id_of(model, sides[1], nothing);
        merge.merged = id_of(model, sides[0], sides[1]);
        if (merge.left == NONE || merge.right == NONE || merge.merged == NONE)
            return wgf_json_refuse("a merge", json, "two tokens that are in vocab, apart and joined", error);
        *find_merge(model, merge.left, merge.right) = merge;
    }
    return WGF_OK;
}

static wgf_status refuse_options(const json_t *json, wgf_error *error) {
    static const char *const names[] = {"dropout", "continuing_subword_prefix", "end_of_word_suffix", "fuse_unk",
                                        "byte_fallback"};
    for (size_t i = 0; i < WGF_COUNT(names); i++) {
        const json_t *value = json_object_get(json, names[i]);
        if (json_is_true(value) || json_number_value(value) != 0 || json_string_length(value) > 0)
            return wgf_fail(error, WGF_UNSUPPORTED, "%s is set; wgflash supports only byte-level BPE without it",
                            names[i]);
    }
    return WGF_OK;
}

wgf_status wgf_bpe_read(const json_t *json, wgf_bpe *model, wgf_error *error) {
    WGF_TRY(refuse_options(json, error));
    WGF_TRY(wgf_json_flag(json, "ignore_merges", &model->ignore_merges, error));
    const char *unknown = NULL;
    WGF_TRY(wgf_json_text(json, "unk_token", &unknown, error));
    model->vocab = json_object_get(json, "vocab");
    WGF_TRY(wgf_vocab_check(model->vocab, &model->greatest_id, error));
    const json_t *unknown_id = unknown ? json_object_get(model->vocab, unknown) : NULL;
    for (int byte = 0; byte <= UINT8_MAX; byte++) {
        wgf_bytes_spell((wgf_span){&(char){(char)byte}, 1}, &model->key);
        int32_t id = take_key(model);
        model->byte_ids[byte] = id == NONE && unknown_id ? (int32_t)json_integer_value(unknown_id) : id;
    }
    return read_merges(json_object_get(json, "merges"), model, error);
}

void wgf_bpe_free(wgf_bpe *model) {
    free(model->merges);
    free(model->symbols);
    free(model->queue);
    wgf_text_free(&model->key);
}

// ---- Encoding. Possible merges wait in a heap, by rank and then position, so a long word takes n log n steps

static const wgf_merge *merge_at(const wgf_bpe *model, int32_t at) {
    const wgf_symbol *symbol = at == NONE ? NULL : &model->symbols[at];
    if (!symbol || symbol->id == NONE || symbol->next == NONE) return NULL;
    const wgf_merge *merge = find_merge(model, symbol->id, model->symbols[symbol->next].id);
    return merge->rank > 0 ? merge : NULL;
}

static void offer(wgf_bpe *model, int32_t at) {
    const wgf_merge *merge = merge_at(model, at);
    if (!merge) return;
    uint64_t entry = (uint64_t)merge->rank << 32 | (uint32_t)at;
    size_t hole = model->queued++;
    for (; hole > 0 && model->queue[(hole - 1) / 2] > entry; hole = (hole - 1) / 2)
        model->queue[hole] = model->queue[(hole - 1) / 2];
    model->queue[hole] = entry;
}

static uint64_t take_least(wgf_bpe *model) {
    uint64_t *queue = model->queue;
    uint64_t least = queue[0];
    uint64_t last = queue[--model->queued];
    size_t hole = 0;
    for (size_t child = 1; child < model->queued; child = 2 * hole + 1) {
        if (child + 1 < model->queued && queue[child + 1] < queue[child]) child++;
        if (last <= queue[child]) break;
        queue[hole] = queue[child];
        hole = child;
    }
    queue[hole] = last;
    return least;
}

static void merge_all(wgf_bpe *model, int32_t count) {
    for (int32_t at = 0; at < count; at++)
        offer(model, at);
    while (model->queued > 0) {
        uint64_t entry = take_least(model);
        int32_t at = (int32_t)(entry & INT32_MAX);
        const wgf_merge *merge = merge_at(model, at);
        if (!merge || merge->rank != entry >> 32) continue; // one of the pair has been merged since
        wgf_symbol *left = &model->symbols[at];
        wgf_symbol *right = &model->symbols[left->next];
        left->id = merge->merged;
        left->next = right->next;
        right->id = NONE;
        if (left->next != NONE) model->symbols[left->next].previous = at;
        offer(model, left->previous);
        offer(model, at);
    }
}

bool wgf_bpe_encode(wgf_bpe *model, wgf_span word, wgf_ids *ids) {
    if (model->ignore_merges) {
        wgf_bytes_spell(word, &model->key);
        if (model->key.failed) return false;
        int32_t whole = take_key(model);
        if (whole != NONE) return wgf_ids_add(ids, whole);
    }
    // Each merge takes one entry from the queue, and adds at most two.
    if (word.length > INT32_MAX || !WGF_RESERVE(model->symbols, model->symbol_capacity, word.length) ||
        !WGF_RESERVE(model->queue, model->queue_capacity, 2 * word.length))
        return false;
    int32_t count = 0;
    for (size_t i = 0; i < word.length; i++) {
        int32_t id = model->byte_ids[(uint8_t)word.start[i]];
        model->missing_bytes += id == NONE;
        if (id == NONE) continue; // `tokenizers` drops a byte that has no token
        model->symbols[count] = (wgf_symbol){.id = id, .previous = count - 1, .next = count + 1};
        count++;
    }
    if (count == 0) return true;
    model->symbols[count - 1].next = NONE;
    merge_all(model, count);
    for (int32_t at = 0; at != NONE; at = model->symbols[at].next)
        if (!wgf_ids_add(ids, model->symbols[at].id)) return false;
    return true;
}
