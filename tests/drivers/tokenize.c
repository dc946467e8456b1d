// tokenize TOKENIZER_JSON LIMIT: reads a JSON string from each line of standard input, and prints its ids.
#include "formats/tokenizer/tokenizer.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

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

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    wgf_error error;
    wgf_tokenizer *tokenizer = NULL;
    wgf_status status = wgf_tokenizer_load(argv[1], false, &tokenizer, &error);
    char *line = NULL;
    size_t capacity = 0;
    while (status == WGF_OK && getline(&line, &capacity, stdin) > 0)
        status = print_ids(tokenizer, (uint32_t)strtoul(argv[2], NULL, 10), line, &error);
    free(line);
    wgf_tokenizer_free(tokenizer);
    if (status != WGF_OK) fprintf(stderr, "%s\n", error.message);
    return status == WGF_OK ? 0 : 2;
}
