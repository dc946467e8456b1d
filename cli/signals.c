#include "signals.h"

#include "base/array.h"
#include "base/clock.h"

#include <signal.h>
#include <stdatomic.h>

// Any of the runtime's threads may take a signal.
static atomic_int first_signal;
static atomic_llong second_counts_from_ms;

// A second Ctrl-C ends the program at once; but not one that `timeout` or a wrapper only passes on twice.
static void note_signal(int number) {
    long long now_ms = (long long)(wgf_now() * 1000); // NOLINT(bugprone-signal-handler): clock_gettime is safe here
    if (first_signal != 0 && number == SIGINT && now_ms > second_counts_from_ms) {
        first_signal = SIGINT;
        cli_obey_signal();
    }
    if (first_signal != 0) return;
    second_counts_from_ms = now_ms + 1000;
    first_signal = number;
}

void cli_catch_signals(void) {
    // Ctrl-C also ends a `tee` that reads the output, and the next line then brings SIGPIPE.
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (const int *number = numbers; number < numbers + WGF_COUNT(numbers); number++) {
        struct sigaction action;
        if (*number == SIGHUP && sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            continue; // nohup
        action = (struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART};
        sigaction(*number, &action, NULL);
    }
}

int cli_caught_signal(void) {
    return first_signal;
}

void cli_obey_signal(void) {
    if (first_signal == 0) return;
    signal(first_signal, SIG_DFL);
    raise(first_signal);
}
