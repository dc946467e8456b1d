// Causal attention on a device that wgflash opens, checked against a plain loop.
//
//   cc attention.c $(pkg-config --cflags --libs wgflash) -lm
#include <math.h>
#include <stdio.h>
#include <wgflash/ops/attention.h>

enum { TOKENS = 50, HEADS = 2, HEAD_DIM = 32 };
typedef float tensor[TOKENS][HEADS][HEAD_DIM];
static tensor q, k, v, out;

typedef struct {
    wgf_context *context;
    wgf_buffer *inputs, *output;
    wgf_plan *plan;
    wgf_list *list;
} app;

static wgf_status set_up(app *a) {
    WGF_TRY(wgf_context_open(NULL, NULL, NULL, &a->context));
    WGF_TRY(wgf_wait(a->context));

    // Tensors may share a buffer.
    WGF_TRY(wgf_buffer_create(a->context, 3 * sizeof(tensor), &a->inputs));
    WGF_TRY(wgf_buffer_create(a->context, sizeof(tensor), &a->output));
    wgf_view q_view = wgf_view_at(a->inputs, 0);
    wgf_view k_view = wgf_view_at(a->inputs, sizeof(tensor));
    wgf_view v_view = wgf_view_at(a->inputs, 2 * sizeof(tensor));
    WGF_TRY(wgf_write(a->context, q_view, q, sizeof q));
    WGF_TRY(wgf_write(a->context, k_view, k, sizeof k));
    WGF_TRY(wgf_write(a->context, v_view, v, sizeof v));

    // A plan knows the shapes; a list knows where the tensors are.
    WGF_TRY(wgf_plan_create(a->context,
                            WGF_ATTENTION(.dtype = WGF_F32, .batch = 1, .queries = TOKENS, .keys = TOKENS,
                                          .heads = HEADS, .head_dim = HEAD_DIM, .mask = WGF_MASK_CAUSAL),
                            &a->plan));
    WGF_TRY(wgf_list_create(a->context, &a->list));
    WGF_TRY(wgf_list_add(a->list, a->plan,
                         WGF_VIEWS([WGF_ATTENTION_Q] = q_view, [WGF_ATTENTION_K] = k_view, [WGF_ATTENTION_V] = v_view,
                                   [WGF_ATTENTION_OUT] = wgf_view_at(a->output, 0))));
    WGF_TRY(wgf_list_finish(a->list, NULL, NULL));
    return wgf_wait(a->context);
}

// The part to repeat: it compiles nothing.
static wgf_status run(app *a) {
    WGF_TRY(wgf_list_submit(a->list));
    WGF_TRY(wgf_read(a->context, wgf_view_at(a->output, 0), out, sizeof out, NULL, NULL));
    return wgf_wait(a->context);
}

static void tear_down(app *a) {
    wgf_list_release(a->list);
    wgf_plan_release(a->plan);
    wgf_buffer_release(a->context, a->inputs);
    wgf_buffer_release(a->context, a->output);
    wgf_context_release(a->context);
}

static void fill(tensor values, double frequency) {
    for (int i = 0; i < TOKENS * HEADS * HEAD_DIM; i++)
        values[i / (HEADS * HEAD_DIM)][i / HEAD_DIM % HEADS][i % HEAD_DIM] = (float)sin(frequency * i * i);
}

static int count_wrong(int query, int head) {
    double total = 0, sums[HEAD_DIM] = {0};
    for (int key = 0; key <= query; key++) {
        double score = 0;
        for (int c = 0; c < HEAD_DIM; c++)
            score += q[query][head][c] * k[key][head][c];
        double weight = exp(score / sqrt(HEAD_DIM));
        total += weight;
        for (int c = 0; c < HEAD_DIM; c++)
            sums[c] += weight * v[key][head][c];
    }
    int wrong = 0;
    for (int c = 0; c < HEAD_DIM; c++)
        wrong += !(fabs(out[query][head][c] - sums[c] / total) < 1e-4); // so that a NaN is wrong too
    return wrong;
}

int main(void) {
    fill(q, 0.1);
    fill(k, 0.2);
    fill(v, 0.3);

    app a = {0};
    wgf_status status = set_up(&a);
    if (status == WGF_OK) status = run(&a);
    if (status != WGF_OK) {
        fprintf(stderr, "%s: %s\n", wgf_status_name(status), a.context ? wgf_context_error(a.context) : "no context");
        tear_down(&a);
        return 1;
    }

    int wrong = 0;
    for (int row = 0; row < TOKENS * HEADS; row++)
        wrong += count_wrong(row / HEADS, row % HEADS);
    const wgf_device_info *info = wgf_context_info(a.context);
    printf("%s attention on %s, through %s: %d wrong values\n", wgf_plan_variant(a.plan), info->adapter->name,
           info->runtime_path, wrong);
    tear_down(&a);
    return wrong != 0;
}
