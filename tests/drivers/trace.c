// Scenarios for wgflash/trace.h, one for each run: trace SCENARIO.
#include <wgflash/ops/scale.h>
#include <wgflash/trace.h>

#include "expect.h"

typedef struct tally {
    uint64_t spans[2], submissions; // `spans` by track
    double end[2];
    char activities[4096];
} tally;

static tally seen;
static wgf_view counter;

static void on_span(const wgf_trace_span *span, void *user) {
    EXPECT(user == &seen && span->track <= WGF_TRACE_GPU);
    EXPECT(span->seconds >= 0 && span->start >= seen.end[span->track] - 1e-9);
    seen.end[span->track] = span->start + span->seconds;
    seen.spans[span->track]++;
    if (span->track == WGF_TRACE_GPU) {
        EXPECT(strcmp(span->name, "scale") == 0 && *span->variant && *span->shader && span->workgroups == 1);
        EXPECT(strcmp(span->shapes, "x:f32[1,1,1,16] out:f32[1,1,1,16]") == 0);
        EXPECT(span->submission > 0 && span->submission - seen.submissions <= 1);
        seen.submissions = span->submission;
        return;
    }
    EXPECT(!*span->variant && !*span->shader && !*span->shapes && span->submission == 0);
    size_t length = strlen(seen.activities);
    if (!strstr(seen.activities, span->name))
        snprintf(seen.activities + length, sizeof seen.activities - length, "%s ", span->name);
}

// Each of its two dispatches adds 1 to the counter.
static wgf_list *counting_list(void) {
    wgf_plan *plan = NULL;
    wgf_list *list = NULL;
    OK(wgf_buffer_create(context, sizeof(float[16]), &counter.buffer));
    OK(wgf_write(context, counter, (float[16]){0}, sizeof(float[16])));
    OK(wgf_plan_create(context, WGF_SCALE(.dtype = WGF_F32, .rows = 1, .columns = 16, .scale = 1, .bias = 1), &plan));
    OK(wgf_list_create(context, &list));
    for (int i = 0; i < 2; i++)
        OK(wgf_list_add(list, plan, WGF_VIEWS([WGF_SCALE_X] = counter, [WGF_SCALE_OUT] = counter)));
    wgf_plan_release(plan);
    OK(wgf_list_finish(list, NULL, NULL));
    OK(wgf_wait(context));
    return list;
}

static void expect_count(float dispatches) {
    float count = 0;
    OK(wgf_read(context, counter, &count, sizeof count, NULL, NULL));
    OK(wgf_wait(context));
    EXPECT(count == dispatches);
}

static void keep_status(wgf_status status, const char *message, void *user) {
    (void)message;
    *(wgf_status *)user = status;
}

static void every_way_of_running(void) {
    OK(wgf_context_trace(context, on_span, &seen));
    wgf_list *list = counting_list();
    OK(wgf_list_submit(list));
    OK(wgf_lists_submit(context, (wgf_list *const[]){list, list}, 2));
    double seconds = -1;
    wgf_status timed = WGF_PENDING;
    OK(wgf_list_time(list, 1025, &seconds, keep_status, &timed)); // more than one query set holds
    wgf_list_release(list);                                       // its spans still come
    expect_count(2056);
    EXPECT(timed == WGF_OK && seconds >= 0);
    EXPECT(seen.spans[WGF_TRACE_GPU] == 2056 && seen.submissions == 4);
    EXPECT(strcmp(seen.activities, "allocate write plan record compile submit read wait trace ") == 0);
}

static void on_and_off(void) {
    EXPECT(wgf_context_trace(NULL, on_span, NULL) == WGF_INVALID);
    wgf_list *list = counting_list();
    OK(wgf_context_trace(context, on_span, &seen));
    OK(wgf_list_submit(list));
    expect_count(2);
    EXPECT(seen.spans[WGF_TRACE_GPU] == 2);

    OK(wgf_list_submit(list));
    OK(wgf_context_trace(context, NULL, NULL));
    uint64_t host_spans = seen.spans[WGF_TRACE_HOST], passes = wgf_context_stats(context)->passes;
    OK(wgf_list_submit(list));
    expect_count(6);
    EXPECT(seen.spans[WGF_TRACE_GPU] == 2 && seen.spans[WGF_TRACE_HOST] == host_spans);
    EXPECT(wgf_context_stats(context)->passes == passes + 1);
    wgf_list_release(list);
}

static void released_meanwhile(void) {
    wgf_list *list = counting_list();
    OK(wgf_context_trace(context, on_span, &seen));
    double seconds = 0;
    wgf_status timed = WGF_PENDING;
    OK(wgf_list_submit(list));
    OK(wgf_list_time(list, 1, &seconds, keep_status, &timed));
    wgf_list_release(list);
    wgf_buffer_release(context, counter.buffer);
    wgf_context_release(context);
    context = NULL;
    EXPECT(timed == WGF_CANCELLED && seen.spans[WGF_TRACE_GPU] == 0);
}

int main(int argc, char **argv) {
    static const scenario scenarios[] = {
        SCENARIO(every_way_of_running),
        SCENARIO(on_and_off),
        SCENARIO(released_meanwhile),
        {0},
    };
    OK(wgf_context_open(NULL, NULL, NULL, &context));
    OK(wgf_wait(context));
    run_scenario(scenarios, argc, argv);
    wgf_buffer_release(context, counter.buffer);
    wgf_context_release(context);
    return 0;
}
