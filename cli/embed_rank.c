// Ranking by cosine similarity. Matches pile up to twice the number wanted, and then the worse half is dropped.
#include "embed.h"

#include "base/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct cli_match {
    cli_row row;
    double score;
    float embedding[]; // then the text
} cli_match;

static double cosine(const float *a, const float *b, uint32_t width) {
    double ab = 0;
    double aa = 0;
    double bb = 0;
    for (uint32_t i = 0; i < width; i++) {
        ab += (double)a[i] * b[i];
        aa += (double)a[i] * a[i];
        bb += (double)b[i] * b[i];
    }
    return ab == 0 ? 0 : ab / sqrt(aa * bb);
}

static int best_first(const void *left, const void *right) {
    const cli_match *a = *(cli_match *const *)left;
    const cli_match *b = *(cli_match *const *)right;
    if (a->score != b->score) return a->score > b->score ? -1 : 1;
    return (a->row.line > b->row.line) - (a->row.line < b->row.line);
}

static void keep_best(cli_ranking *ranking, size_t count) {
    if (ranking->count > 0) qsort(ranking->matches, ranking->count, sizeof(cli_match *), best_first);
    while (ranking->count > count)
        free(ranking->matches[--ranking->count]);
}

wgf_status cli_ranking_add(cli_ranking *ranking, const cli_row *row, wgf_error *error) {
    if (ranking->count == 2 * ranking->top) keep_best(ranking, ranking->top);
    if (!wgf_reserve(&ranking->matches, &ranking->capacity, ranking->count + 1, sizeof(cli_match *)))
        return wgf_fail_memory(error);
    size_t bytes = row->width * sizeof(float);
    cli_match *match = malloc(sizeof *match + bytes + row->length);
    if (!match) return wgf_fail_memory(error);
    match->score = cosine(ranking->query, row->embedding, row->width);
    match->row = *row;
    match->row.score = &match->score;
    match->row.embedding = memcpy(match->embedding, row->embedding, bytes);
    match->row.text = memcpy(match->embedding + row->width, row->text, row->length);
    ranking->matches[ranking->count++] = match;
    return WGF_OK;
}

wgf_status cli_ranking_print(cli_ranking *ranking, bool json, wgf_error *error) {
    keep_best(ranking, ranking->top);
    for (size_t i = 0; i < ranking->count; i++)
        WGF_TRY(cli_print_row(&ranking->matches[i]->row, json, error));
    return WGF_OK;
}

void cli_ranking_free(cli_ranking *ranking) {
    keep_best(ranking, 0);
    free(ranking->matches);
}
