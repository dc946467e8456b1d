#include "formats/loss_curve.h"

#include "base/sizes.h"
#include "formats/encoding.h"

#include <math.h>
#include <string.h>

// ---- The table

static void add_cell(wgf_text *out, float value) {
    wgf_text_append(out, ",", 1);
    if (isfinite(value)) wgf_text_printf(out, "%.9g", value);
}

void wgf_loss_csv(const wgf_step_record *steps, size_t count, wgf_text *out) {
    wgf_text_printf(out, "step,loss,validation_loss,learning_rate,gradient_norm\n");
    for (size_t i = 0; i < count; i++) {
        wgf_text_printf(out, "%zu", i + 1);
        add_cell(out, steps[i].loss);
        add_cell(out, steps[i].validation_loss);
        add_cell(out, steps[i].learning_rate);
        add_cell(out, steps[i].gradient_norm);
        wgf_text_append(out, "\n", 1);
    }
}

// ---- The picture

enum { WIDTH = 800, HEIGHT = 450, LEFT = 64, RIGHT = WIDTH - 36, TOP = 76, BOTTOM = HEIGHT - 52 };
enum { MOST_POINTS = 700, SMOOTH_POINTS = 100, MOST_DOTS = 60, TITLE_CHARACTERS = 60 };

static const char training_colour[] = "#2563eb";
static const char validation_colour[] = "#ea580c";

typedef struct axis {
    double least, most, tick;
} axis;

typedef struct plot {
    const wgf_step_record *steps;
    size_t count;
    axis x, y;
    wgf_text *out;
} plot;

// 1, 2 or 5 times a power of ten, which cuts `range` into at most eight parts.
static double round_tick(double range) {
    double power = pow(10, floor(log10(range / 8)));
    double factor = range / 8 / power;
    return power * (factor <= 1 ? 1 : factor <= 2 ? 2 : factor <= 5 ? 5 : 10);
}

// A spike far above the first loss is cut off, or it would flatten all the rest.
static axis loss_axis(const wgf_step_record *steps, size_t count) {
    double least = steps[0].loss;
    double most = least;
    for (size_t i = 0; i < count; i++) {
        least = fmin(least, fminf(steps[i].loss, steps[i].validation_loss));
        most = fmax(most, fmaxf(steps[i].loss, steps[i].validation_loss));
    }
    most = fmin(most, 2.0 * steps[0].loss + 1);
    double tick = round_tick(fmax(most - least, 0.01 * fmax(most, 1)));
    return (axis){floor(least / tick) * tick, (floor(most / tick) + 1) * tick, tick};
}

static double x_of(const plot *p, double step) {
    return LEFT + (RIGHT - LEFT) * step / p->x.most;
}

static double y_of(const plot *p, double loss) {
    return BOTTOM - (BOTTOM - TOP) * (fmin(loss, p->y.most) - p->y.least) / (p->y.most - p->y.least);
}

// As the text of an element, with U+FFFD for what XML cannot hold.
static void add_title(wgf_text *out, const char *title) {
    size_t length = strlen(title);
    size_t at = 0;
    for (int shown = 0; at < length && shown < TITLE_CHARACTERS; shown++) {
        int32_t character = wgf_utf8_next(title, length, &at);
        if (character == '<' || character == '>' || character == '&') {
            wgf_text_printf(out, "&#%d;", character);
        } else {
            wgf_utf8_append(out, character < ' ' || character == 0xFFFE || character == 0xFFFF ? 0xFFFD : character);
        }
    }
    if (at < length) wgf_text_printf(out, "...");
}

static void draw_axes(const plot *p) {
    for (long i = 0; i <= lround((p->y.most - p->y.least) / p->y.tick); i++) {
        double loss = p->y.least + (double)i * p->y.tick;
        wgf_text_printf(p->out,
                        "<path d='M%d %.1fH%d' stroke='%s'/><text x='%d' y='%.1f' text-anchor='end'>%g</text>\n", LEFT,
                        y_of(p, loss), RIGHT, i == 0 ? "#9ca3af" : "#e5e7eb", LEFT - 8, y_of(p, loss) + 4, loss);
    }
    for (size_t step = 0; step <= p->count; step += (size_t)p->x.tick) {
        double x = x_of(p, (double)step);
        wgf_text_printf(
            p->out, "<path d='M%.1f %dv5' stroke='#9ca3af'/><text x='%.1f' y='%d' text-anchor='middle'>%zu</text>\n", x,
            BOTTOM, x, BOTTOM + 20, step);
    }
    wgf_text_printf(p->out, "<text x='%d' y='%d' text-anchor='middle'>step</text>\n", (LEFT + RIGHT) / 2, HEIGHT - 12);
    wgf_text_printf(p->out,
                    "<text transform='translate(18 %d) rotate(-90)' text-anchor='middle'>loss (nats a token)</text>\n",
                    (TOP + BOTTOM) / 2);
}

static void start_line(const plot *p, const char *colour, const char *style) {
    wgf_text_printf(p->out, "<polyline fill='none' stroke='%s' stroke-linejoin='round' %s points='", colour, style);
}

static void add_point(const plot *p, double step, double loss) {
    wgf_text_printf(p->out, "%.1f,%.1f ", x_of(p, step), y_of(p, loss));
}

static void add_dot(const plot *p, double step, double loss, const char *colour) {
    wgf_text_printf(p->out, "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>\n", x_of(p, step), y_of(p, loss), colour);
}

// Joins the means of at most `most_points` stretches of steps, and returns the last.
static double draw_training(const plot *p, size_t most_points, const char *style) {
    size_t points = wgf_min(p->count, most_points);
    double mean = 0;
    start_line(p, training_colour, style);
    for (size_t point = 0; point < points; point++) {
        size_t first = point * p->count / points;
        size_t end = (point + 1) * p->count / points;
        mean = 0;
        for (size_t i = first; i < end; i++)
            mean += p->steps[i].loss / (double)(end - first);
        add_point(p, (double)(first + 1 + end) / 2, mean);
    }
    wgf_text_printf(p->out, "'/>\n");
    return mean;
}

// Returns the last loss; NaN if none was measured.
static double draw_validation(const plot *p) {
    size_t measured = 0;
    double last = NAN;
    start_line(p, validation_colour, "stroke-width='2'");
    for (size_t i = 0; i < p->count; i++) {
        if (isnan(p->steps[i].validation_loss)) continue;
        last = p->steps[i].validation_loss;
        add_point(p, (double)i + 1, last);
        measured++;
    }
    wgf_text_printf(p->out, "'/>\n");
    for (size_t i = 0; i < p->count && measured <= MOST_DOTS; i++)
        if (!isnan(p->steps[i].validation_loss))
            add_dot(p, (double)i + 1, p->steps[i].validation_loss, validation_colour);
    return last;
}

static void draw_key(const plot *p, int x, const char *colour, const char *name, double loss) {
    wgf_text_printf(p->out, "<path d='M%d %dh20' stroke='%s' stroke-width='3'/><text x='%d' y='%d'>%s %.4g</text>\n", x,
                    TOP - 20, colour, x + 26, TOP - 16, name, loss);
}

void wgf_loss_svg(const wgf_step_record *steps, size_t count, const char *title, wgf_text *out) {
    wgf_text_printf(out,
                    "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d' "
                    "font-family='sans-serif' font-size='13' fill='#4b5563'>\n"
                    "<rect width='100%%' height='100%%' fill='white'/>\n"
                    "<text x='%d' y='32' font-size='17' font-weight='bold' fill='#111827'>Loss on ",
                    WIDTH, HEIGHT, WIDTH, HEIGHT, LEFT);
    add_title(out, title);
    wgf_text_printf(out, "</text>\n");
    if (count > 0) {
        plot p = {steps, count, {0, (double)count, fmax(round_tick((double)count), 1)}, loss_axis(steps, count), out};
        draw_axes(&p);
        if (count > SMOOTH_POINTS) draw_training(&p, MOST_POINTS, "stroke-opacity='0.3'");
        if (count == 1) add_dot(&p, 1, steps[0].loss, training_colour);
        draw_key(&p, LEFT, training_colour, "training", draw_training(&p, SMOOTH_POINTS, "stroke-width='2'"));
        double validation = draw_validation(&p);
        if (!isnan(validation)) draw_key(&p, LEFT + 150, validation_colour, "validation", validation);
    }
    wgf_text_printf(out, "</svg>\n");
}
