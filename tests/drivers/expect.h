// Assertions for the drivers that test the C API. The first that fails ends the program.
#ifndef WGF_TESTS_EXPECT_H
#define WGF_TESTS_EXPECT_H

#include <wgflash/wgflash.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static wgf_context *context;

static inline void expect_at(bool holds, const char *what, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\nthe context says: %s\n", line, what, wgf_context_error(context));
    _Exit(1);
}

#define EXPECT(condition) expect_at(condition, #condition, __LINE__)
#define OK(...) expect_at((__VA_ARGS__) == WGF_OK, #__VA_ARGS__, __LINE__)
#define FAILS(call, status, words) EXPECT((call) == (status) && strstr(wgf_context_error(context), words))

typedef struct scenario {
    const char *name;
    void (*run)(void);
} scenario;

// clang-format off
#define SCENARIO(function) {#function, function}
// clang-format on

static inline void run_scenario(const scenario *scenarios, int argc, char **argv) {
    while (scenarios->name && (argc != 2 || strcmp(scenarios->name, argv[1]) != 0))
        scenarios++;
    EXPECT(scenarios->run != NULL);
    scenarios->run();
}

#endif
