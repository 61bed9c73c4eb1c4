#include "console.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "progress.h"
#include "text.h"

static _Thread_local char complaint[1024];

static bool is_control(const unsigned char *character)
{
    bool is_c1 = character[0] == 0xC2 && character[1] < 0xA0;
    return character[0] < 0x20 || character[0] == 0x7F || is_c1;
}

NT_PRINTF(3, 0)
static void write_line(FILE *stream, const char *prefix, const char *format, va_list arguments)
{
    text raw = { 0 };
    text_add_v(&raw, format, arguments);

    text escaped = { 0 };
    for (const char *at = text_get(&raw); *at;) {
        size_t length = utf8_length(at);
        if (length == 0 || is_control((const unsigned char *)at)) {
            text_add(&escaped, "\\x%02x", (unsigned char)*at++);
        } else {
            text_add(&escaped, "%.*s", (int)length, at);
            at += length;
        }
    }
    progress_clear();
    fprintf(stream, "%s%s\n", prefix, text_get(&escaped));
    text_free(&escaped);
    text_free(&raw);
}

void print_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stdout, "", format, arguments);
    va_end(arguments);
}

void print_gap(void)
{
    progress_clear();
    putchar('\n');
}

void complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(stderr, "nettransform: ", format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    vsnprintf(complaint, sizeof complaint, format, arguments);
    va_end(arguments);
}

const char *last_complaint(void)
{
    return complaint;
}

outcome check(nt_status status)
{
    if (status == NT_OK)
        return OUTCOME_DONE;
    if (!progress_is_interrupted())
        complain("%s", nt_last_error());
    return OUTCOME_FAILED;
}

outcome finish_output(void)
{
    errno = 0;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return OUTCOME_DONE;
    complain("cannot write to standard output: %s", strerror(errno != 0 ? errno : EIO));
    return OUTCOME_FAILED;
}

_Noreturn void exit_out_of_memory(void)
{
    progress_clear();
    fputs("nettransform: out of memory\n", stderr);
    exit(OUTCOME_FAILED);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count > 0 ? count : 1, size);
    if (!memory)
        exit_out_of_memory();
    return memory;
}
