// What a run says of its steps: a JSON line for each, and now and then a line of progress on standard error.
#include "base/clock.h"
#include "train.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

static const double seconds_between_redraws = 0.2;
static const double seconds_between_lines = 10;

void cli_progress_start(cli_training *job) {
    job->progress = (cli_progress){.origin_time = wgf_now(),
                                   .first_step = job->done + 1,
                                   .origin_step = job->done,
                                   .shown_step = job->done,
                                   .redraws = isatty(STDERR_FILENO) && !(job->json && isatty(STDOUT_FILENO))};
}

void cli_progress_break(cli_training *job) {
    if (job->progress.is_line_open) fputc('\n', stderr);
    job->progress.is_line_open = false;
}

static void print_json(uint32_t step, const wgf_step_record *record) {
    printf("{\"step\": %" PRIu32 ", \"loss\": %.9g, \"learning_rate\": %.9g", step, record->loss,
           record->learning_rate);
    if (isnan(record->gradient_norm)) {
        printf(", \"skipped\": true");
    } else {
        printf(", \"gradient_norm\": %.9g", record->gradient_norm);
    }
    if (!isnan(record->validation_loss)) printf(", \"validation_loss\": %.9g", record->validation_loss);
    puts("}");
}

static void describe(const cli_training *job, double steps_a_second, wgf_text *line) {
    const wgf_recipe *settings = &job->settings;
    double loss = 0;
    uint32_t skipped = 0;
    for (uint32_t i = job->progress.shown_step; i < job->done; i++) {
        loss += job->history[i].loss / (double)(job->done - job->progress.shown_step);
        skipped += isnan(job->history[i].gradient_norm) != 0;
    }
    wgf_text_printf(line, "step %" PRIu32 "/%" PRIu32 "  loss %.4f", job->done, settings->steps, loss);
    uint32_t validated = job->tokens.validation > 0 ? job->done : 0;
    while (validated > 0 && isnan(job->history[validated - 1].validation_loss))
        validated--;
    if (validated > 0) wgf_text_printf(line, "  validation %.4f", job->history[validated - 1].validation_loss);
    if (job->done > job->progress.first_step || job->done == settings->steps) {
        long long left = llround((settings->steps - job->done) / steps_a_second);
        wgf_text_printf(line, "  %.0f tokens/s  %lld:%02lld:%02lld left",
                        steps_a_second * settings->batch * settings->context, left / 3600, left / 60 % 60, left % 60);
    }
    if (skipped > 0) wgf_text_printf(line, "  %" PRIu32 " skipped", skipped);
}

void cli_progress_step(cli_training *job) {
    cli_progress *progress = &job->progress;
    const wgf_step_record *record = &job->history[job->done - 1];
    if (job->json) print_json(job->done, record);

    double now = wgf_now();
    bool is_first = job->done == progress->first_step;
    bool stays = is_first || job->done == job->settings.steps || !isnan(record->validation_loss);
    if (!stays && now - progress->shown_time < (progress->redraws ? seconds_between_redraws : seconds_between_lines))
        return;
    wgf_text line = {0};
    describe(job, (job->done - progress->origin_step) / fmax(now - progress->origin_time, 1e-6), &line);
    progress->is_line_open = progress->redraws && !stays;
    fprintf(stderr, "%s%s%s", progress->redraws ? "\r\033[K" : "", wgf_text_string(&line),
            progress->is_line_open ? "" : "\n");
    wgf_text_free(&line);
    progress->shown_time = now;
    progress->shown_step = job->done;
    if (!is_first) return;
    // A driver may put off some compiling until the first step, so rates leave that out.
    progress->origin_time = now;
    progress->origin_step = job->done;
}
