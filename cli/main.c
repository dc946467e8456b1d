// The wgflash program: finds the command, runs it, and turns its status into an exit code.
#include "arguments.h"
#include "signals.h"
#include "trace.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const cli_command *const commands[] = {&cli_info,     &cli_check, &cli_bench,  &cli_tune,   &cli_run, &cli_embed,
                                              &cli_generate, &cli_train, &cli_export, &cli_verify, NULL};

static void print_usage(FILE *stream) {
    fputs("wgflash: transformer kernels on WebGPU\n\nUsage: wgflash COMMAND [options]\n\n", stream);
    for (const cli_command *const *command = commands; *command; command++)
        fprintf(stream, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fputs("\n`wgflash COMMAND --help` lists a command's options, and `wgflash --version` gives the version.\n", stream);
}

static wgf_status run_command(const cli_command *command, int argc, char **argv, wgf_error *error) {
    cli_arguments arguments;
    wgf_status status = cli_parse(command, argc, argv, &arguments, error);
    if (status == WGF_OK && cli_value(&arguments, "help")) {
        cli_print_help(command);
    } else if (status == WGF_OK) {
        status = cli_trace_open(&arguments, &arguments.trace, error);
        if (status == WGF_OK) status = cli_trace_finish(arguments.trace, command->run(&arguments, error), error);
    }
    cli_trace_close(arguments.trace);
    free(arguments.words);
    if (status == WGF_OK) cli_obey_signal();
    return status;
}

static wgf_status dispatch(int argc, char **argv, wgf_error *error) {
    const char *name = argv[1];
    for (const cli_command *const *command = commands; *command; command++) {
        if (strcmp((*command)->name, name) == 0) return run_command(*command, argc - 2, argv + 2, error);
    }
    if (strcmp(name, "--version") == 0) {
        printf("wgflash %s\n", wgf_version());
    } else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_usage(stdout);
    } else {
        return wgf_fail(error, WGF_INVALID, "there is no command \"%s\"; see `wgflash --help`", name);
    }
    return WGF_OK;
}

int main(int argc, char **argv) {
    // A closed pipe ends the program quietly, even if the parent ignores this signal.
    signal(SIGPIPE, SIG_DFL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc < 2) {
        print_usage(stderr);
        return CLI_BAD_INPUT;
    }
    wgf_error error = {0};
    wgf_status status = dispatch(argc, argv, &error);
    if (status == WGF_OK && (fflush(stdout) != 0 || ferror(stdout))) {
        status = wgf_fail(&error, WGF_FAILED, "standard output could not be written");
    }
    if (status == WGF_OK) return CLI_DONE;
    cli_message("%s", error.message);
    return status == WGF_INVALID || status == WGF_UNSUPPORTED ? CLI_BAD_INPUT : CLI_FAILED;
}
