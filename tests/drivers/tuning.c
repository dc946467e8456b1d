// `tuning api` tests the public functions on tuned rows. `tuning save FILE PROFILE` merges the text on standard input
// into a file, for that profile's adapter, and writes any warning.
#include "expect.h"
#include "lab/files/tuning_file.h"
#include "planner/profile.h"

#include <wgflash/ops/matmul.h>

#define OPENING "wgflash tuning 1\ndevice mine\nmatch any\n"
#define ROW(choice) "row unchecked matmul f32,nn batch=1,m=64,n=64,k=64 " choice "\n"

static wgf_status add(const char *text) {
    return wgf_context_add_tuning(context, text, strlen(text));
}

static bool plan_says(const char *words) {
    wgf_plan *plan = NULL;
    OK(wgf_plan_create(context, WGF_MATMUL(.dtype = WGF_F32, .m = 64, .n = 64, .k = 64), &plan));
    bool says = strstr(wgf_plan_explain(plan), words);
    wgf_plan_release(plan);
    return says;
}

static void test_a_device_outranks_its_architecture(void) {
    const wgf_device_info *info = wgf_context_info(context);
    wgf_text text = {0};
    wgf_text_printf(&text, WGF_TUNING_HEADER "device family\nmatch device_id=0-0xffffffff\n" ROW("tiled threads_m=4"));
    wgf_profile_write(&text, info->adapter, info->caps);
    wgf_text_printf(&text, "row unchecked matmul f32,nn batch=1,m=80,n=64,k=64 tiled threads_m=16\n");
    OK(wgf_context_reset_tuning(context, 0));
    OK(add(text.data));
    EXPECT(plan_says("threads_m=16,"));
    wgf_text_free(&text);
}

static void test_a_zero_byte_loses_no_row(void) {
    static const char damaged[] = OPENING "\0\n" ROW("rows");
    OK(wgf_context_reset_tuning(context, 0));
    FAILS(wgf_context_add_tuning(context, damaged, sizeof damaged - 1), WGF_INVALID, "line 4");
    EXPECT(strstr(wgf_context_tuning(context), ROW("rows")) != NULL);
}

static void test_api(void) {
    OK(wgf_context_open(WGF_OPEN(.without = WGF_FEATURE_F16 | WGF_FEATURE_SUBGROUPS), NULL, NULL, &context));
    FAILS(add(OPENING), WGF_PENDING, "still being opened");
    OK(wgf_wait(context));
    EXPECT(plan_says("untuned") && strcmp(wgf_context_tuning(context), "") == 0);
    FAILS(wgf_context_add_tuning(context, NULL, 1), WGF_INVALID, "text is NULL");

    OK(add(OPENING ROW("tiled threads_m=4")));
    EXPECT(plan_says("threads_m=4,"));
    FAILS(add("wgflash tuning 2\n"), WGF_UNSUPPORTED, "version 2");
    FAILS(add(OPENING ROW("woven") ROW("tiled threads_m=16")), WGF_INVALID, "line 4 is left out");
    EXPECT(plan_says("threads_m=16,") && !strstr(wgf_context_tuning(context), "threads_m=4"));
    OK(wgf_context_force(context, "matmul", "rows", NULL));
    EXPECT(plan_says("matmul: rows"));
    OK(wgf_context_force(context, "matmul", NULL, NULL));

    // Text with no end mark, as it comes back from storage.
    size_t size = strlen(wgf_context_tuning(context));
    void *bytes = malloc(size);
    EXPECT(bytes != NULL);
    memcpy(bytes, wgf_context_tuning(context), size);
    OK(wgf_context_reset_tuning(context, 0));
    EXPECT(plan_says("untuned"));
    FAILS(wgf_context_add_tuning(context, bytes, size), WGF_INVALID, "woven");
    EXPECT(plan_says("threads_m=16,"));
    free(bytes);
    test_a_device_outranks_its_architecture();
    test_a_zero_byte_loses_no_row();
    wgf_context_release(context);
}

static int save(const char *path, const char *name) {
    wgf_text found = {0};
    wgf_profile profile;
    wgf_error warning = {0}, error = {0};
    wgf_status status = wgf_profile_find(name, &profile, &error);
    if (status == WGF_OK) status = lab_tuning_read("/dev/stdin", &found, &error);
    if (status == WGF_OK)
        status = lab_tuning_save(path, &profile.adapter, wgf_span_of(found.data, found.length), &warning, &error);
    printf("%s", status == WGF_OK ? warning.message : error.message);
    wgf_text_free(&found);
    return status != WGF_OK;
}

int main(int argc, char **argv) {
    if (argc == 4) return save(argv[2], argv[3]);
    test_api();
    return 0;
}
