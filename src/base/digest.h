// A 64-bit hash that tells accidents apart, and is no defence against design. Checkpoints hold its values, and batches
// are drawn with it, so it must never change.
#ifndef WGF_BASE_DIGEST_H
#define WGF_BASE_DIGEST_H

#include "base/scramble.h"

#include <stdint.h>
#include <string.h>

// Adds a word with a step of SplitMix64, which is one-to-one: a change to any single word changes the result.
static inline uint64_t wgf_digest_word(uint64_t digest, uint64_t word) {
    return wgf_scramble(digest ^ word);
}

static inline uint64_t wgf_digest_bytes(uint64_t digest, const void *bytes, size_t length) {
    digest = wgf_digest_word(digest, length);
    size_t at = 0;
    for (uint64_t word = 0; length - at >= sizeof word; at += sizeof word) {
        memcpy(&word, (const char *)bytes + at, sizeof word);
        digest = wgf_digest_word(digest, word);
    }
    uint64_t rest = 0;
    if (at < length) memcpy(&rest, (const char *)bytes + at, length - at);
    return wgf_digest_word(digest, rest);
}

#endif
