// tokenize TOKENIZER_JSON LIMIT: reads a JSON string from each line of standard input, and prints its ids.
// With "decode" for LIMIT, it reads lists of ids, and prints lists of the text that each id, and then the end, gives.
#include "formats/tokenizer/tokenizer.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static wgf_status print_ids(wgf_tokenizer *tokenizer, uint32_t limit, const char *line, wgf_error *error) {
    json_t *text = json_loads(line, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    if (!text) return wgf_fail(error, WGF_INVALID, "not JSON: %s", line);
    wgf_ids ids = {0};
    bool truncated = false;
    wgf_status status = wgf_tokenizer_encode(tokenizer, json_string_value(text), json_string_length(text), limit, &ids,
                                             &truncated, error);
    for (size_t i = 0; i < ids.count; i++)
        printf("%d ", ids.items[i]);
    putchar('\n');
    free(ids.items);
    json_decref(text);
    return status;
}

enum { DECODED_IDS = 1 << 17 };

static void print_pieces(const wgf_tokenizer *tokenizer, const char *line) {
    json_t *ids = json_loads(line, 0, NULL);
    json_t *pieces = json_array();
    wgf_partial_character partial = {0};
    for (size_t i = 0; i <= json_array_size(ids); i++) {
        wgf_text piece = {0};
        const json_t *id = json_array_get(ids, i);
        if (id) wgf_tokenizer_decode(tokenizer, (int32_t)json_integer_value(id), &partial, &piece);
        if (!id) wgf_partial_character_end(&partial, &piece);
        json_array_append_new(pieces, json_stringn(wgf_text_string(&piece), piece.length)); // drops invalid UTF-8
        wgf_text_free(&piece);
    }
    json_dumpf(pieces, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(pieces);
    json_decref(ids);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    wgf_error error;
    wgf_tokenizer *tokenizer = NULL;
    wgf_status status = wgf_tokenizer_load(argv[1], false, &tokenizer, &error);
    bool decodes = strcmp(argv[2], "decode") == 0;
    if (status == WGF_OK && decodes) status = wgf_tokenizer_prepare_decoding(tokenizer, DECODED_IDS, &error);
    char *line = NULL;
    size_t capacity = 0;
    while (status == WGF_OK && getline(&line, &capacity, stdin) > 0) {
        if (decodes) print_pieces(tokenizer, line);
        if (!decodes) status = print_ids(tokenizer, (uint32_t)strtoul(argv[2], NULL, 10), line, &error);
    }
    free(line);
    wgf_tokenizer_free(tokenizer);
    if (status != WGF_OK) fprintf(stderr, "%s\n", error.message);
    return status == WGF_OK ? 0 : 2;
}
