/* The progress bar, and Ctrl-C. */
#ifndef NT_TOOLS_PROGRESS_H
#define NT_TOOLS_PROGRESS_H

#include <nettransform/nettransform.h>

/* From here on Ctrl-C cancels the work at hand, so that no file is left half written. A second one ends the
 * command at once. */
void progress_start(void);

/* Clears the bar. After Ctrl-C it ends the command, by that signal. */
void progress_finish(void);

/* An nt_progress_callback, which the command's own loops call too; `user` is unused. It draws the bar if
 * standard error is a terminal and the work has lasted a moment, and gives false after Ctrl-C. */
bool progress_show(void *user, const char *phase, uint64_t done, uint64_t total);

/* Takes the bar off the screen. Whatever prints calls this first. */
void progress_clear(void);

/* No bar is drawn from now on, and any thread may print. */
void progress_hide(void);

/* Ctrl-C requests `cancel`, until this is called with NULL. */
void progress_cancel_runs(nt_cancel *cancel);

bool progress_is_interrupted(void);

#endif
