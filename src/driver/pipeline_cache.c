// Dawn's cache of compiled shaders and pipelines, passed on to the user's functions. Each goes to Dawn as a callback's
// own data, so that a compilation which outlasts the driver needs nothing of it.
#include "driver/internal.h"

// Earlier builds of Dawn lay the descriptor out differently, and would call `load` to store, with a
// pointer where the key's size belongs. They then go without a cache.
enum { MOST_KEY_BYTES = 1 << 22 };

static size_t load(size_t key_size, const uint8_t *key, size_t room, uint8_t *value, void *function, void *user) {
    return key_size > MOST_KEY_BYTES ? 0 : ((wgf_load_pipeline)function)(key, key_size, value, room, user);
}

static void store(size_t key_size, const uint8_t *key, size_t size, const uint8_t *value, void *function, void *user) {
    ((wgf_store_pipeline)function)(key, key_size, value, size, user);
}

wgf_dawn_cache wgf_dawn_cache_for(const wgf_open_options *options) {
    void *user = options->pipeline_user;
    return (wgf_dawn_cache){
        .chain.sType = (WGPUSType)WGF_DAWN_STYPE_CACHE,
        .isolation_key = wgf_string_view(NULL), // even "" would rename entry points, and miss the driver's own cache
        .load = {NULL, options->load_pipeline ? load : NULL, (void *)options->load_pipeline, user},
        .store = {NULL, options->store_pipeline ? store : NULL, (void *)options->store_pipeline, user},
    };
}
