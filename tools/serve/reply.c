#include "serve/reply.h"

#include <stdlib.h>

#include "console.h"
#include "text.h"

FILE *reply_begin(reply *r, unsigned status, const char *content_type)
{
    *r = (reply){ .status = status, .content_type = content_type };
    FILE *stream = open_memstream(&r->body, &r->size);
    if (!stream)
        exit_out_of_memory();
    return stream;
}

void reply_end(reply *r, FILE *stream)
{
    bool has_failed = ferror(stream);
    if (fclose(stream) == 0 && !has_failed)
        return;
    free(r->body);
    *r = (reply){ .status = HTTP_UNAVAILABLE };
}

json reply_begin_json(reply *r, unsigned status)
{
    return json_start_on(reply_begin(r, status, "application/json"));
}

void reply_end_json(reply *r, json *out)
{
    json_finish(out);
    reply_end(r, out->stream);
}

void reply_error(reply *r, unsigned status, const char *format, ...)
{
    text message = { 0 };
    va_list values;
    va_start(values, format);
    text_add_v(&message, format, values);
    va_end(values);
    json out = reply_begin_json(r, status);
    json_text(&out, "error", text_get(&message));
    reply_end_json(r, &out);
    text_free(&message);
}
