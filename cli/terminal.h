// Results go to stdout; messages and a progress bar go to stderr.
#pragma once
#include "fewfit.h"

/// Starts as {0}.
typedef struct {
    bool has_bar, bar_is_drawn;
    few_bar bar;
    double last_drawn;
} few_terminal;

/// Also makes Ctrl-C and SIGTERM ask the library to stop.
few_callbacks few_terminal_open(few_terminal *t);
/// Clears the bar. If a signal stopped the work, ends the process by that signal.
void few_terminal_close(few_terminal *t, few_status status);

/// `user` is the terminal.
bool few_terminal_write(void *user, const char *text, size_t size);
void few_terminal_say(few_terminal *t, const char *prefix, const char *message);
