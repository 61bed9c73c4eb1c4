#include "progress.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "job.h"

enum {
    QUIET_MS = 400, /* since the start, or since other output */
    REDRAW_MS = 80,
    BAR_COLUMNS = 30,
    LINE_SIZE = 80
};

static const char erase_line[] = "\r\033[K";

static bool has_terminal;
static double next_draw_ms;
static atomic_bool is_drawn;
static atomic_bool is_interrupted;
static nt_cancel *_Atomic run_cancel;

/* Safe in a signal handler. */
static void erase(void)
{
    if (atomic_exchange(&is_drawn, false) && write(STDERR_FILENO, erase_line, sizeof erase_line - 1) < 0)
        has_terminal = false;
}

static void end_by_interrupt(void)
{
    erase();
    signal(SIGINT, SIG_DFL);
    raise(SIGINT);
}

static void on_interrupt(int number)
{
    (void)number;
    if (atomic_exchange(&is_interrupted, true))
        end_by_interrupt();
    nt_cancel_request(run_cancel);
}

void progress_start(void)
{
    const char *term = getenv("TERM");
    has_terminal = isatty(STDERR_FILENO) && !(term && strcmp(term, "dumb") == 0);
    next_draw_ms = now_ms() + QUIET_MS;

    struct sigaction before;
    if (sigaction(SIGINT, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_interrupt, .sa_flags = SA_RESTART }, NULL);
}

void progress_finish(void)
{
    erase();
    if (!is_interrupted)
        return;
    fflush(stdout);
    end_by_interrupt();
}

/* A line that wrapped could not be erased. */
static int usable_columns(void)
{
    struct winsize size = { 0 };
    bool is_known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
    return (is_known ? size.ws_col : LINE_SIZE) - 1;
}

static void draw(const char *phase, uint64_t done, uint64_t total)
{
    char line[LINE_SIZE];
    if (total > 0) {
        double share = done < total ? (double)done / (double)total : 1;
        char bar[BAR_COLUMNS + 1] = { 0 };
        memset(bar, '.', BAR_COLUMNS);
        memset(bar, '#', (size_t)(share * BAR_COLUMNS));
        snprintf(line, sizeof line, "%-14s [%s] %3d%%", phase, bar, (int)(share * 100));
    } else {
        snprintf(line, sizeof line, "%s ...", phase);
    }
    is_drawn = true;
    fprintf(stderr, "%s%.*s", erase_line, usable_columns(), line);
}

/* A job in the background must not write over the prompt. */
static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

bool progress_show(void *user, const char *phase, uint64_t done, uint64_t total)
{
    (void)user;
    if (has_terminal && now_ms() >= next_draw_ms) {
        if (!is_in_background())
            draw(phase, done, total);
        next_draw_ms = now_ms() + REDRAW_MS;
    }
    return !is_interrupted;
}

void progress_clear(void)
{
    erase();
    if (has_terminal)
        next_draw_ms = now_ms() + QUIET_MS;
}

void progress_hide(void)
{
    erase();
    has_terminal = false;
}

void progress_cancel_runs(nt_cancel *cancel)
{
    run_cancel = cancel;
    if (is_interrupted)
        nt_cancel_request(cancel);
}

bool progress_is_interrupted(void)
{
    return is_interrupted;
}
