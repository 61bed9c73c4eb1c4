#include "base/error.h"

#include <string.h>

#include "base/checked.h"
#include "base/text.h"

/* What a prefix may take even if the message behind it must then be cut. */
enum {
    LEAST_PREFIX_ROOM = 256
};

static _Thread_local char message[NT_MESSAGE_SIZE];
static _Thread_local size_t cause_offset; /* the bytes of the prefixes so far */

void nt_error_set(const char *format, ...)
{
    char text[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(text, sizeof text);
    va_list arguments;
    va_start(arguments, format);
    nt_text_append_list(&buffer, format, arguments);
    va_end(arguments);
    memcpy(message, text, buffer.size + 1);
    cause_offset = 0;
}

void nt_error_clear(void)
{
    message[0] = '\0';
    cause_offset = 0;
}

void nt_error_prefix(const char *format, ...)
{
    /* The cause comes last, so earlier prefixes give way to it, and then a long new one. */
    if (cause_offset > LEAST_PREFIX_ROOM && strlen(message) + LEAST_PREFIX_ROOM >= NT_MESSAGE_SIZE) {
        nt_error_set("...: %s", message + cause_offset);
        cause_offset = strlen("...: ");
    }
    size_t taken = strlen(message) + strlen(": ");
    size_t room = taken + LEAST_PREFIX_ROOM < NT_MESSAGE_SIZE ? NT_MESSAGE_SIZE - taken : LEAST_PREFIX_ROOM;
    char prefix[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(prefix, room);
    va_list arguments;
    va_start(arguments, format);
    nt_text_append_list(&buffer, format, arguments);
    va_end(arguments);
    size_t new_offset = buffer.size + strlen(": ") + cause_offset;
    nt_error_set("%s: %s", prefix, message);
    cause_offset = new_offset <= strlen(message) ? new_offset : 0;
}

const char *nt_last_error(void)
{
    return message;
}

const char *nt_status_name(nt_status status)
{
    static const char *const names[] = {
        [NT_OK] = "ok",
        [NT_ERR_ARGUMENT] = "bad argument",
        [NT_ERR_MEMORY] = "out of memory",
        [NT_ERR_IO] = "input or output failed",
        [NT_ERR_FORMAT] = "bad file",
        [NT_ERR_GRAPH] = "malformed net",
        [NT_ERR_SHAPE] = "shape or type mismatch",
        [NT_ERR_UNSUPPORTED] = "unsupported",
        [NT_ERR_NOT_FOUND] = "not found",
        [NT_ERR_DATA] = "bad tensor data",
        [NT_ERR_BACKEND] = "backend failure",
        [NT_ERR_TIMEOUT] = "timed out",
        [NT_ERR_CANCELLED] = "cancelled",
    };
    return (size_t)status < NT_COUNT_OF(names) ? names[status] : "unknown status";
}

#define QUOTE(text) #text
#define VERSION_TEXT(major, minor, patch) QUOTE(major) "." QUOTE(minor) "." QUOTE(patch)

const char *nt_version(void)
{
    return VERSION_TEXT(NT_VERSION_MAJOR, NT_VERSION_MINOR, NT_VERSION_PATCH);
}
