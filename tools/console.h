/* What the command says, and how it ends. Names come from files and may hold anything, so every line is
 * printed with its control characters escaped. */
#ifndef NT_TOOLS_CONSOLE_H
#define NT_TOOLS_CONSOLE_H

#include <stddef.h>

#include <nettransform/status.h>

typedef enum outcome {
    OUTCOME_DONE = 0,
    OUTCOME_FAILED = 1, /* bad input, or a failed run */
    OUTCOME_USAGE = 2
} outcome;

/* To standard output. */
void print_line(const char *format, ...) NT_PRINTF(1, 2);
void print_gap(void);

/* "nettransform: ..." to standard error. */
void complain(const char *format, ...) NT_PRINTF(1, 2);

/* That of the calling thread, perhaps cut short. */
const char *last_complaint(void);

/* Complains with the library's message if a call into it failed. */
outcome check(nt_status status);

/* Fails if anything written to standard output was lost. */
outcome finish_output(void);

_Noreturn void exit_out_of_memory(void);

/* Zeroed memory for free(). Never NULL: the command exits instead. */
void *allocate(size_t count, size_t size);

#endif
