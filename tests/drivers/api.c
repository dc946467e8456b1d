// Scenarios for the C API, one for each run: api SCENARIO. The runtime is the one that WGFLASH_RUNTIME names.
#include "base/array.h"
#include "base/half.h"

#include <wgflash/ops/attention.h>
#include <wgflash/ops/copy.h>
#include <wgflash/ops/gather.h>
#include <wgflash/ops/layer_norm.h>
#include <wgflash/ops/matmul.h>

#include "expect.h"

#include <glob.h>
#include <math.h>

static wgf_view new_view(uint64_t bytes) {
    wgf_buffer *buffer = NULL;
    OK(wgf_buffer_create(context, bytes, &buffer));
    return wgf_view_at(buffer, 0);
}

static wgf_list *new_list(void) {
    wgf_list *list = NULL;
    OK(wgf_list_create(context, &list));
    return list;
}

static wgf_status add(wgf_list *list, const wgf_desc *desc, const wgf_view *views, size_t count) {
    wgf_plan *plan = NULL;
    wgf_status status = wgf_plan_create(context, desc, &plan);
    if (status == WGF_OK) status = wgf_list_add(list, plan, views, count);
    wgf_plan_release(plan);
    return status;
}

static void make_ready(wgf_list *list) {
    OK(wgf_list_finish(list, NULL, NULL));
    OK(wgf_wait(context));
}

static void read_now(wgf_view from, void *data, uint64_t bytes) {
    OK(wgf_read(context, from, data, bytes, NULL, NULL));
    OK(wgf_wait(context));
}

#define COPY_WORDS(count) WGF_COPY(.dtype = WGF_I32, .rows = 1, .columns = (count))

// ---- Bad input

#define REFUSED(desc, status, words) FAILS(wgf_plan_create(context, desc, &plan), status, words)
#define HEADS(...) WGF_ATTENTION(.dtype = WGF_F16, .heads = 4, __VA_ARGS__)

static void bad_descs(void) {
    wgf_plan *plan = NULL;
    REFUSED(NULL, WGF_INVALID, "desc is NULL");
    REFUSED(&(wgf_desc){0}, WGF_INVALID, "op is 0");
    REFUSED((&(wgf_desc){8, 999}), WGF_UNSUPPORTED, "op is 999");
    REFUSED((&(wgf_desc){0, WGF_OP_COPY}), WGF_INVALID, "copy: size is 0");
    REFUSED(WGF_MATMUL(.m = 1), WGF_INVALID, "matmul: dtype is 0, but must be one of 1 (f32), 2 (f16), 3 (bf16)");
    REFUSED(HEADS(.head_dim = 257), WGF_INVALID, "attention: head_dim is 257, but must be from 1 to 256");
    REFUSED(HEADS(.head_dim = 8, .kv_heads = 3), WGF_INVALID, "kv_heads is 3, which does not divide heads, 4");
    REFUSED(HEADS(.head_dim = 8, .mask = 7), WGF_INVALID, "mask is 7");
    REFUSED(HEADS(.head_dim = 8, .scale = NAN), WGF_INVALID, "scale is nan");
    REFUSED(HEADS(.head_dim = 8, .max_tokens = 5), WGF_INVALID, "max_tokens is 5, but must be 0 without max_seqs");
    REFUSED(HEADS(.head_dim = 8, .max_seqs = 1, .batch = 2), WGF_INVALID, "batch is 2");
    REFUSED(HEADS(.head_dim = 8, .max_seqs = 1, .max_tokens = 2, .with_bias = 1), WGF_INVALID, "size of bias");
    REFUSED(HEADS(.head_dim = 8, .value_dim = 4, .layout = WGF_LAYOUT_PACKED_QKV), WGF_INVALID, "value_dim is 4");
    REFUSED(WGF_GATHER(.dtype = WGF_F32, .rows = 2), WGF_INVALID, "gather: table_rows is 0");
    REFUSED(WGF_LAYER_NORM(.dtype = WGF_F32, .epsilon = -1), WGF_INVALID, "layer_norm: epsilon is -1");
    REFUSED(WGF_MATMUL(.dtype = WGF_F32, .m = UINT32_MAX), WGF_INVALID, "m is 4294967295");
    REFUSED(WGF_MATMUL(.dtype = WGF_F32, .batch = 1 << 30, .m = 1 << 30, .k = 1 << 30), WGF_INVALID, "2^48 bytes");
    REFUSED(WGF_COPY(.dtype = WGF_F32, .rows = 3, .columns = 2, .x_strides = {UINT64_C(1) << 63}), WGF_INVALID,
            "2^48 bytes");
    REFUSED(WGF_COPY(.dtype = WGF_F32, .rows = 2, .columns = 4, .out_strides = {3}), WGF_INVALID,
            "out, of shape [2, 4] and strides [3, 1], is an output that overlaps itself");
    REFUSED(WGF_COPY(.dtype = WGF_F32, .rows = 2, .columns = 4, .out_strides = {WGF_BROADCAST}), WGF_INVALID,
            "overlaps itself");
    EXPECT(plan == NULL);

    FAILS(wgf_context_force(context, "softmin", NULL, NULL), WGF_INVALID, "no operator \"softmin\"");
    FAILS(wgf_context_force(context, "matmul", "fast", NULL), WGF_INVALID, "only rows, matrix, tiled");
    FAILS(wgf_context_force(context, "matmul", "tiled", "depth=9"), WGF_INVALID, "depth of 8, 16, 32");
    FAILS(wgf_context_force(context, "matmul", "tiled", "depth"), WGF_INVALID, "depth of 8, 16, 32");
    FAILS(wgf_context_force(context, "copy", NULL, "speed=11"), WGF_INVALID, "has the knobs threads");
    OK(wgf_context_force(context, "matmul", "matrix", NULL));
    REFUSED(WGF_MATMUL(.dtype = WGF_F32), WGF_UNSUPPORTED, "matmul: no variant can run: not matrix");
    OK(wgf_context_force(context, "matmul", NULL, NULL));
    OK(wgf_plan_create(context, WGF_MATMUL(.dtype = WGF_F32), &plan));
    wgf_plan_release(plan);
}

static void other_versions(void) {
    struct {
        wgf_copy_desc desc;
        uint64_t later;
    } newer = {{{sizeof newer, WGF_OP_COPY}, .dtype = WGF_F32, .rows = 2, .columns = 2}, 0};
    wgf_plan *plan = NULL;
    OK(wgf_plan_create(context, &newer.desc.base, &plan));
    wgf_plan_release(plan);
    newer.later = 1;
    REFUSED(&newer.desc.base, WGF_UNSUPPORTED, "newer than wgflash");

    // An older program's desc ends sooner, and what follows it is not ours to read.
    newer.desc.base.size = offsetof(wgf_copy_desc, x_strides);
    newer.desc.out_strides[0] = WGF_BROADCAST;
    OK(wgf_plan_create(context, &newer.desc.base, &plan));
    wgf_plan_release(plan);
}

static void bad_views(void) {
    wgf_view x = new_view(64);
    wgf_view out = new_view(64);
    wgf_list *list = new_list();
    FAILS(add(list, COPY_WORDS(4), WGF_VIEWS(x)), WGF_INVALID, "copy: out has no buffer");
    FAILS(add(list, COPY_WORDS(17), WGF_VIEWS(x, out)), WGF_INVALID, "copy: x needs 68 bytes, but its view has 64");
    FAILS(add(list, COPY_WORDS(4), WGF_VIEWS(x, {out.buffer, 0, 12})), WGF_INVALID, "its view has 12");
    FAILS(add(list, COPY_WORDS(4), WGF_VIEWS({x.buffer, UINT64_MAX, 8}, out)), WGF_INVALID, "its buffer has 64 bytes");
    FAILS(add(list, COPY_WORDS(4), WGF_VIEWS({x.buffer, 2, 0}, out)), WGF_INVALID, "x has offset 2");
    FAILS(add(list, COPY_WORDS(4), WGF_VIEWS(x, out, x)), WGF_INVALID, "no slot 2");
    FAILS(add(list, WGF_LAYER_NORM(.dtype = WGF_F32, .rows = 1, .columns = 4), WGF_VIEWS(x, out, x)), WGF_INVALID,
          "gain has a view");
    FAILS(add(list, WGF_LAYER_NORM(.dtype = WGF_F32, .rows = 1, .columns = 4, .with_sum = 1),
              WGF_VIEWS({x.buffer, 0, 0}, {x.buffer, 4, 0}, [WGF_LAYER_NORM_SUM] = {x.buffer, 8, 0})),
          WGF_INVALID, "the outputs out and sum overlap");
    FAILS(wgf_list_submit(list), WGF_INVALID, "call wgf_list_finish first");

    // None of that left a trace, not even the copy of x that was planned before the last refusal.
    OK(add(list, COPY_WORDS(0), NULL, 0));
    make_ready(list);
    OK(wgf_list_submit(list));
    EXPECT(wgf_context_stats(context)->dispatches == 0);
    FAILS(add(list, COPY_WORDS(4), WGF_VIEWS(x, out)), WGF_INVALID, "the list is finished");

    char bytes[68] = {0};
    wgf_buffer *huge = NULL;
    FAILS(wgf_buffer_create(context, UINT64_MAX, &huge), WGF_UNSUPPORTED, "maxBufferSize");
    FAILS(wgf_write(context, x, bytes, 68), WGF_INVALID, "needs 68 bytes");
    FAILS(wgf_write(context, wgf_view_at(x.buffer, 60), bytes, 2), WGF_INVALID, "whole words");
    FAILS(wgf_write(context, x, bytes, 6), WGF_INVALID, "whole words");
    FAILS(wgf_write(context, wgf_view_at(x.buffer, 2), bytes, 4), WGF_INVALID, "offset is 2");
    FAILS(wgf_read(context, wgf_view_at(x.buffer, 60), bytes, 8, NULL, NULL), WGF_INVALID, "needs 8 bytes");
    OK(wgf_wait(context));
    wgf_list_release(list);
    wgf_buffer_release(context, x.buffer);
    wgf_buffer_release(context, out.buffer);
}

// ---- Buffers

static void odd_sizes(void) {
    const uint16_t halves[3] = {0x7D01, 0x0001, 0xFC00}; // a signalling NaN, a subnormal, an infinity
    uint16_t result[4] = {0};
    wgf_view x = new_view(sizeof halves);
    wgf_view out = new_view(sizeof result);
    OK(wgf_write(context, x, halves, sizeof halves));
    OK(wgf_write(context, out, (uint16_t[4]){7}, sizeof result));
    wgf_list *list = new_list();
    OK(add(list, WGF_COPY(.dtype = WGF_F16, .rows = 1, .columns = 3), WGF_VIEWS(x, {out.buffer, 2, 0})));
    wgf_buffer_release(context, x.buffer); // the list keeps it alive
    make_ready(list);
    OK(wgf_list_submit(list));
    wgf_list_release(list); // and so does submitted work
    read_now(wgf_view_at(out.buffer, 2), result + 1, sizeof halves);
    read_now(out, result, 2);
    EXPECT(result[0] == 7 && memcmp(result + 1, halves, sizeof halves) == 0);
    wgf_buffer_release(context, out.buffer);
}

// For real GPUs. adopted.c imitates this for a software adapter, whose memory has no end that it reports.
static void out_of_memory(void) {
    static wgf_buffer *buffers[1024];
    wgf_status status = WGF_OK;
    size_t count = 0;
    for (; count < WGF_COUNT(buffers) && status == WGF_OK; count++)
        status = wgf_buffer_create(context, 1 << 30, &buffers[count]);
    FAILS(status, WGF_OUT_OF_MEMORY, "no buffer of 1073741824 bytes");
    for (size_t i = 0; i < count; i++)
        wgf_buffer_release(context, buffers[i]);
    OK(wgf_wait(context));
    odd_sizes();
}

// ---- Callbacks

static void count_call(wgf_status status, const char *message, void *calls) {
    EXPECT(status == WGF_OK && *message == '\0');
    FAILS(wgf_wait(context), WGF_INVALID, "in a callback");
    ++*(int *)calls;
}

static void count_cancelled(wgf_status status, const char *message, void *calls) {
    EXPECT(status == WGF_CANCELLED && *message);
    ++*(int *)calls;
}

static void submit_list(wgf_status status, const char *message, void *list) {
    (void)message;
    OK(status);
    OK(wgf_list_submit(list));
}

static void callbacks(void) {
    wgf_view x = new_view(64);
    wgf_view out = new_view(64);
    wgf_list *lists[3];
    for (size_t i = 0; i < WGF_COUNT(lists); i++) {
        lists[i] = new_list();
        OK(add(lists[i], COPY_WORDS(8), WGF_VIEWS(x, out)));
    }
    int calls = 0;
    int cancelled = 0;
    OK(wgf_list_finish(lists[0], count_call, &calls));
    OK(wgf_list_finish(lists[1], count_cancelled, &cancelled));
    OK(wgf_list_finish(lists[2], submit_list, lists[2]));
    OK(wgf_read(context, x, NULL, 0, count_call, &calls));
    FAILS(wgf_list_submit(lists[0]), WGF_PENDING, "being compiled");
    EXPECT(calls == 0);
    wgf_list_release(lists[1]);
    EXPECT(cancelled == 1);
    while (wgf_poll(context) == WGF_PENDING) {
    }
    EXPECT(calls == 2 && wgf_context_stats(context)->passes == 1 && wgf_context_stats(context)->pipelines_made == 1);
    wgf_list_release(lists[0]);
    wgf_list_release(lists[2]);

    // The context is released first, with a compilation and a read under way.
    char unread[4];
    wgf_list *list = new_list();
    OK(add(list, COPY_WORDS(3), WGF_VIEWS(x, out)));
    OK(wgf_list_finish(list, count_cancelled, &cancelled));
    OK(wgf_read(context, x, unread, sizeof unread, count_cancelled, &cancelled));
    wgf_context_release(context);
    EXPECT(cancelled == 3);
    FAILS(wgf_list_submit(list), WGF_INVALID, "the context was released");
    wgf_buffer_release(context, x.buffer);
    wgf_buffer_release(context, out.buffer);
    wgf_list_release(list);
    context = NULL;
}

static int count_threads(void) {
    glob_t found;
    EXPECT(glob("/proc/self/task/*", 0, NULL, &found) == 0);
    int count = (int)found.gl_pathc;
    globfree(&found);
    return count;
}

// A driver's threads show whether its device is still there.
static void released_while_opening(void) {
    wgf_context *opened = context;
    int threads = count_threads();
    for (int polls = 0; polls < 8; polls++) {
        OK(wgf_context_open(NULL, NULL, NULL, &context));
        for (int i = 0; i < polls % 4; i++)
            wgf_poll(context);
        wgf_context_release(context);
    }
    context = opened;
    EXPECT(count_threads() <= threads + 2);
}

static void foreign_buffers(void) {
    wgf_context *first = context;
    wgf_view view = new_view(16);
    OK(wgf_context_open(NULL, NULL, NULL, &context));
    OK(wgf_wait(context));
    FAILS(wgf_write(context, view, "abc", 4), WGF_INVALID, "another context's");
    wgf_context_release(context);
    context = first;
    wgf_buffer_release(context, view.buffer);
    FAILS(wgf_write(context, view, "abc", 4), WGF_INVALID, "was released");
}

static void opening(void) {
    wgf_context *opened = context;
    wgf_list *list = NULL;
    OK(wgf_context_open(NULL, NULL, NULL, &context));
    EXPECT(wgf_context_info(context) == NULL);
    FAILS(wgf_list_create(context, &list), WGF_PENDING, "still being opened");
    wgf_context_release(context);

    FAILS(wgf_context_open(WGF_OPEN(.runtime = "/nowhere/libwebgpu.so"), NULL, NULL, &context), WGF_FAILED, "install");
    FAILS(wgf_wait(context), WGF_FAILED, "/nowhere/libwebgpu.so");
    FAILS(wgf_list_create(context, &list), WGF_FAILED, "install");
    wgf_context_release(context);

    OK(wgf_context_open(WGF_OPEN(.device = "abacus"), NULL, NULL, &context));
    FAILS(wgf_wait(context), WGF_INVALID, "no adapter matches \"abacus\"");
    wgf_context_release(context);
    context = opened;
}

// ---- Replay

// With Q and K zero and V[key] = key, one query's result is the mean of 0 to keys - 1.
static void replay(void) {
    enum { KEYS = 512, DIM = 8 };
    static float values[KEYS][DIM];
    for (int key = 0; key < KEYS; key++)
        values[key][0] = (float)key;
    wgf_view zeros = new_view(sizeof values);
    wgf_view v = new_view(sizeof values);
    wgf_view starts = new_view(4 * sizeof(int32_t));
    wgf_view out = new_view(sizeof values[0]);
    OK(wgf_write(context, v, values, sizeof values));
    wgf_list *list = new_list();
    OK(add(list,
           WGF_ATTENTION(.dtype = WGF_F32, .heads = 1, .head_dim = DIM, .max_seqs = 1, .max_tokens = 1,
                         .with_kv_starts = 1, .max_kv_tokens = KEYS, .mask = WGF_MASK_CAUSAL),
           WGF_VIEWS(zeros, zeros, v, out, starts, wgf_view_at(starts.buffer, 8))));
    make_ready(list);

    wgf_stats warm = {0};
    for (int32_t keys = 1; keys <= KEYS; keys++) {
        float mean = -1;
        OK(wgf_write(context, starts, (int32_t[]){0, 1, 0, keys}, 4 * sizeof(int32_t)));
        OK(wgf_list_submit(list));
        read_now(out, &mean, sizeof mean);
        EXPECT(fabs(mean - (keys - 1) / 2.0) < 1e-3);
        if (keys == 1) warm = *wgf_context_stats(context);
    }
    const wgf_stats *stats = wgf_context_stats(context);
    EXPECT(stats->pipelines_made == warm.pipelines_made && stats->buffers_made == warm.buffers_made);
    EXPECT(stats->bind_groups_made == warm.bind_groups_made);
    wgf_list_release(list);
    const wgf_view made[] = {zeros, v, starts, out};
    for (size_t i = 0; i < WGF_COUNT(made); i++)
        wgf_buffer_release(context, made[i].buffer);
}

// Each step copies the word that the last one wrote, so the final word shows that all ran, in order.
static void one_pass(void) {
    enum { STEPS = 1000 };
    wgf_view words = new_view(4 * (STEPS + 1));
    int32_t word = 42;
    OK(wgf_write(context, words, &word, sizeof word));
    wgf_list *list = new_list();
    for (uint64_t i = 0; i < STEPS; i++)
        OK(add(list, COPY_WORDS(1), WGF_VIEWS({words.buffer, 4 * i, 0}, {words.buffer, 4 * i + 4, 0})));
    make_ready(list);
    OK(wgf_list_submit(list));
    word = 0;
    read_now(wgf_view_at(words.buffer, 4 * STEPS), &word, sizeof word);
    EXPECT(word == 42 && wgf_context_stats(context)->passes == 1 && wgf_context_stats(context)->dispatches == STEPS);
    wgf_list_release(list);
    wgf_buffer_release(context, words.buffer);
}

// Copies that differ only in their offsets share a pipeline, unless the list is specialized.
static void specialized_lists(void) {
    enum { STEPS = 3 };
    wgf_view words = new_view(4 * (STEPS + 1));
    for (int32_t specialized = 0; specialized < 2; specialized++) {
        int32_t word = 42 + specialized;
        OK(wgf_write(context, words, &word, sizeof word));
        uint64_t pipelines = wgf_context_stats(context)->pipelines_made;
        wgf_list *list = new_list();
        if (specialized) OK(wgf_list_specialize(list));
        for (uint64_t i = 0; i < STEPS; i++)
            OK(add(list, COPY_WORDS(1), WGF_VIEWS({words.buffer, 4 * i, 0}, {words.buffer, 4 * i + 4, 0})));
        make_ready(list);
        EXPECT(wgf_context_stats(context)->pipelines_made - pipelines == (specialized ? STEPS : 1));
        EXPECT(wgf_list_specialize(list) == WGF_INVALID && wgf_list_specialize(NULL) == WGF_INVALID);
        OK(wgf_list_submit(list));
        read_now(wgf_view_at(words.buffer, 4 * STEPS), &word, sizeof word);
        EXPECT(word == 42 + specialized);
        wgf_list_release(list);
    }
    wgf_buffer_release(context, words.buffer);
}

// Runs a prefetch between two copies, which must not notice it, and gives the dispatches that it added.
static uint64_t run_prefetch(const wgf_upcoming *upcoming, size_t count, uint64_t most_bytes) {
    wgf_view words = new_view(12);
    int32_t word = 42;
    OK(wgf_write(context, words, &word, sizeof word));
    wgf_list *list = new_list();
    OK(add(list, COPY_WORDS(1), WGF_VIEWS(words, {words.buffer, 4, 0})));
    OK(wgf_list_prefetch(list, upcoming, count, most_bytes));
    OK(add(list, COPY_WORDS(1), WGF_VIEWS({words.buffer, 4, 0}, {words.buffer, 8, 0})));
    make_ready(list);
    FAILS(wgf_list_prefetch(list, upcoming, count, most_bytes), WGF_INVALID, "the list is finished");
    uint64_t before = wgf_context_stats(context)->dispatches;
    OK(wgf_list_submit(list));
    word = 0;
    read_now(wgf_view_at(words.buffer, 8), &word, sizeof word);
    EXPECT(word == 42);
    wgf_list_release(list);
    wgf_buffer_release(context, words.buffer);
    return wgf_context_stats(context)->dispatches - before - 2;
}

static void prefetching(void) {
    enum { BYTES = 3 << 20, MANY = 100 };
    const int32_t pages[] = {3, -1, INT32_MAX, 0, 1 << 20};
    wgf_view data = new_view(BYTES), table = new_view(sizeof pages);
    OK(wgf_write(context, table, pages, sizeof pages));
    wgf_upcoming some[MANY] = {{.data = {data.buffer, 7, 1001}}, {.page_bytes = 0}, {data, table, 333}};
    for (size_t i = 3; i < MANY; i++)
        some[i].data = (wgf_view){data.buffer, 0, i == 3 ? 0 : 4096};
    EXPECT(run_prefetch(some, 4, UINT64_MAX) == 1);
    EXPECT(run_prefetch(some, 4, 1100) == 1);
    EXPECT(run_prefetch(some, MANY, UINT64_MAX) == 1);
    EXPECT(run_prefetch(some, MANY, 1) == 0 && run_prefetch(NULL, 0, BYTES) == 0);
    EXPECT(run_prefetch(&(wgf_upcoming){.data = {data.buffer, BYTES, 0}}, 1, BYTES) == 0);
    EXPECT(run_prefetch(&(wgf_upcoming){data, {table.buffer, 0, 3}, 64}, 1, BYTES) == 0);
    for (size_t i = 0; i < MANY - 1; i++)
        some[i] = (wgf_upcoming){.data = {data.buffer, BYTES, 0}};
    EXPECT(run_prefetch(some, MANY, BYTES) == 1);

    wgf_list *list = new_list();
    EXPECT(wgf_list_prefetch(NULL, some, 1, BYTES) == WGF_INVALID);
    FAILS(wgf_list_prefetch(list, NULL, 1, BYTES), WGF_INVALID, "upcoming is NULL");
    FAILS(wgf_list_prefetch(list, &(wgf_upcoming){data, table, 0}, 1, BYTES), WGF_INVALID,
          "upcoming[0]: page_bytes is 0");
    FAILS(wgf_list_prefetch(list, &(wgf_upcoming){data, {table.buffer, 2, 0}, 8}, 1, BYTES), WGF_INVALID,
          "page_table has offset 2");
    some[MANY - 1].data.size = BYTES + 1;
    FAILS(wgf_list_prefetch(list, some, MANY, BYTES), WGF_INVALID, "upcoming[99]: data has offset 0 and size 3145729");
    wgf_list_release(list);
    wgf_buffer_release(context, data.buffer);
    wgf_buffer_release(context, table.buffer);
}

// List i copies word i to the next, so the last word shows that all ran, in order.
static void several_lists(void) {
    enum { LISTS = 5 };
    wgf_view words = new_view(4 * (LISTS + 1));
    int32_t word = 42;
    OK(wgf_write(context, words, &word, sizeof word));
    wgf_list *lists[LISTS];
    for (uint64_t i = 0; i < LISTS; i++) {
        lists[i] = new_list();
        OK(add(lists[i], COPY_WORDS(1), WGF_VIEWS({words.buffer, 4 * i, 0}, {words.buffer, 4 * i + 4, 0})));
        if (i < LISTS - 1) make_ready(lists[i]);
    }
    FAILS(wgf_lists_submit(context, lists, LISTS), WGF_INVALID, "call wgf_list_finish first");
    FAILS(wgf_lists_submit(context, (wgf_list *[]){lists[0], NULL}, 2), WGF_INVALID, "list 1 is not this context's");
    OK(wgf_lists_submit(context, NULL, 0));
    EXPECT(wgf_context_stats(context)->passes == 0);
    make_ready(lists[LISTS - 1]);
    OK(wgf_lists_submit(context, lists, LISTS));
    word = 0;
    read_now(wgf_view_at(words.buffer, 4 * LISTS), &word, sizeof word);
    EXPECT(word == 42 && wgf_context_stats(context)->passes == 1 && wgf_context_stats(context)->dispatches == LISTS);
    for (size_t i = 0; i < LISTS; i++)
        wgf_list_release(lists[i]);
    wgf_buffer_release(context, words.buffer);
}

// Two products of which the second reads the first, so that their parts must run in order.
static size_t multiply_twice(uint64_t limit, wgf_view a, float *result, uint64_t bytes) {
    const wgf_desc *desc = WGF_MATMUL(.dtype = WGF_F32, .m = 128, .n = 128, .k = 128);
    wgf_view square = new_view(bytes), cube = new_view(bytes);
    OK(wgf_context_limit_submissions(context, limit));
    wgf_list *list = new_list();
    OK(wgf_context_limit_submissions(context, 0));
    OK(add(list, desc, WGF_VIEWS(a, a, square)));
    OK(add(list, desc, WGF_VIEWS(square, a, cube)));
    EXPECT(wgf_list_parts(list) == 0);
    make_ready(list);
    size_t parts = wgf_list_parts(list);
    uint64_t passes = wgf_context_stats(context)->passes;
    OK(wgf_list_submit(list));
    EXPECT(wgf_context_stats(context)->passes == passes + parts);
    OK(wgf_lists_submit(context, (wgf_list *[]){list, list}, 2));
    EXPECT(wgf_context_stats(context)->passes == passes + parts + (limit > 0 ? 2 * parts : 1));
    read_now(cube, result, bytes);
    wgf_list_release(list);
    wgf_buffer_release(context, square.buffer);
    wgf_buffer_release(context, cube.buffer);
    return parts;
}

static void bounded_submissions(void) {
    static float values[128 * 128], whole[128 * 128], cut[128 * 128];
    const uint64_t product = UINT64_C(2) * 128 * 128 * 128;
    for (size_t i = 0; i < WGF_COUNT(values); i++)
        values[i] = sinf((float)i);
    wgf_view a = new_view(sizeof values);
    OK(wgf_write(context, a, values, sizeof values));
    EXPECT(multiply_twice(0, a, whole, sizeof whole) == 1 && whole[1] != 0);
    EXPECT(multiply_twice(2 * product, a, cut, sizeof cut) == 1);
    EXPECT(multiply_twice(2 * product - 1, a, cut, sizeof cut) == 2);
    EXPECT(multiply_twice(1, a, cut, sizeof cut) > 2);
    for (size_t i = 0; i < WGF_COUNT(values); i++)
        EXPECT(cut[i] == whole[i]);
    wgf_buffer_release(context, a.buffer);
}

static void changing_shapes(void) {
    wgf_stats early = {0};
    for (uint32_t call = 1; call <= 10000; call++) {
        uint32_t words = 1 + call * 37 % 1009;
        wgf_view x = new_view(4 * words);
        wgf_view out = new_view(4 * words);
        wgf_list *list = new_list();
        OK(add(list, COPY_WORDS(words), WGF_VIEWS(x, out)));
        make_ready(list);
        OK(wgf_list_submit(list));
        wgf_list_release(list);
        wgf_buffer_release(context, x.buffer);
        wgf_buffer_release(context, out.buffer);
        if (call == 100) early = *wgf_context_stats(context);
    }
    const wgf_stats *stats = wgf_context_stats(context);
    EXPECT(stats->pipelines_made == early.pipelines_made && stats->pipelines == early.pipelines);
    EXPECT(stats->buffers == 0 && stats->buffer_bytes == 0 && stats->bind_groups == 0);
}

// ---- The host's f16

static void half_floats(void) {
    for (uint32_t bits = 0; bits < 0x7C00; bits++) {
        float value = wgf_f16_to_float((uint16_t)bits);
        float next = bits == 0x7BFF ? 65536 : wgf_f16_to_float((uint16_t)(bits + 1));
        float tie = (value + next) / 2;
        EXPECT(value == (bits < 0x400 ? ldexpf(bits, -24) : ldexpf(0x400 + bits % 0x400, (int)(bits >> 10) - 25)));
        EXPECT(wgf_float_to_f16(value) == bits && wgf_float_to_f16(-value) == (bits | 0x8000));
        EXPECT(wgf_float_to_f16(tie) == bits + bits % 2);
        EXPECT(wgf_float_to_f16(nextafterf(tie, 0)) == bits && wgf_float_to_f16(nextafterf(tie, next)) == bits + 1);
    }
    EXPECT(isinf(wgf_f16_to_float(0x7C00)) && isnan(wgf_f16_to_float(wgf_float_to_f16(NAN))));
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        SCENARIO(bad_descs),
        SCENARIO(other_versions),
        SCENARIO(bad_views),
        SCENARIO(odd_sizes),
        SCENARIO(out_of_memory),
        SCENARIO(callbacks),
        SCENARIO(opening),
        SCENARIO(released_while_opening),
        SCENARIO(foreign_buffers),
        SCENARIO(replay),
        SCENARIO(one_pass),
        SCENARIO(specialized_lists),
        SCENARIO(prefetching),
        SCENARIO(several_lists),
        SCENARIO(changing_shapes),
        SCENARIO(half_floats),
        SCENARIO(bounded_submissions),
        {0},
    };
    OK(wgf_context_open(NULL, NULL, NULL, &context));
    OK(wgf_wait(context));
    run_scenario(scenarios, argc, argv);
    wgf_context_release(context);
    return 0;
}
