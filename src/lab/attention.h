// Attention's sequences, queries and scores on the host, for the references of both passes.
#ifndef WGF_LAB_ATTENTION_H
#define WGF_LAB_ATTENTION_H

#include "lab/cache.h"
#include "ops/attention/attention.h"

enum { LAB_MOST_CHANNELS = 256 };

// One of attention's sequences: its tokens, and the diagonal of its first query.
typedef struct lab_attention_sequence {
    lab_span queries, keys;
    double diagonal;
} lab_attention_sequence;

lab_attention_sequence lab_attention_sequence_at(const lab_inputs *inputs, uint64_t number);

// The query in hand, and what it attends to.
typedef struct lab_query {
    const lab_inputs *inputs;
    const wgf_attention_desc *desc;
    wgf_stored stored[WGF_ATTENTION_V + 1];
    lab_place place;
    lab_attention_sequence sequence;
    uint64_t row; // within that
    double channels[LAB_MOST_CHANNELS];
} lab_query;

// A value, and the error that a kernel's own may have.
typedef struct lab_estimate {
    double value, error;
} lab_estimate;

// Finds the sequence of a token of `part`, which is the slot of Q, K or V; false if there is none. A query is taken in
// hand. For a key, lab_query_move must follow.
bool lab_query_find(lab_query *q, const lab_inputs *inputs, uint32_t part, lab_place place);

// Takes another query of the same sequence in hand.
void lab_query_move(lab_query *q, uint64_t head, uint64_t row);

// The sequence's key or value number j, with its bias.
void lab_load_key(const lab_query *q, uint32_t part, uint64_t j, double *channels);

// The score of key number j; minus infinity if it is hidden. Unless so, *capped, if asked for, is the scaled product
// after the soft cap.
lab_estimate lab_score(const lab_query *q, uint64_t j, lab_estimate *capped);

uint8_t lab_dropout_byte(const lab_inputs *inputs, uint64_t sequence, uint64_t head, uint64_t row, uint64_t j);

// What dropout multiplies the weight of key number j by.
double lab_dropout_factor(const lab_query *q, uint64_t j);

// Whether the matrix units may take the problem.
bool lab_query_may_use_f16(const lab_query *q);

// The error of a channel of a query, key or value: a kernel may round it after scaling it or adding the bias.
double lab_operand_error(const lab_query *q, uint32_t part, double value);

#endif
