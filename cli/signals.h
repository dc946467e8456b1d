// Letting a long command finish what it must after Ctrl-C.
#ifndef WGF_CLI_SIGNALS_H
#define WGF_CLI_SIGNALS_H

// From now on, a signal that would end the program is only noted.
void cli_catch_signals(void);

// The first that was caught, or 0.
int cli_caught_signal(void);

// Ends the program by that signal, if there was one. A shell stops its script only for a program that ends so.
void cli_obey_signal(void);

#endif
