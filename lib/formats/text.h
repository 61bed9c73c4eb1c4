/* Protobuf's text format, for any message that has a descriptor. Nothing here depends on the locale. */
#ifndef NT_FORMATS_TEXT_H
#define NT_FORMATS_TEXT_H

#include "base/text.h"
#include "formats/wire.h"

/* text_read.c */

/* Replaces the input's text with the same message in the wire format. Errors give the line and column. */
nt_status nt_text_to_wire(const ProtobufCMessageDescriptor *descriptor, int max_depth, nt_input *input);

/* text_names.c */

/* NULL if the message has no field of that name. */
const ProtobufCFieldDescriptor *nt_text_find_field(const ProtobufCMessageDescriptor *descriptor,
                                                   nt_span name);

/* Whether the path ends in one of the suffixes that protobuf text goes by. */
bool nt_is_text_path(const char *path);

/* text_write.c */

/* Fails if text can't hold the message: a field that we don't know has no name. */
nt_status nt_text_check_writable(const ProtobufCMessage *message);

/* Returns false if the C locale is not to be had. */
bool nt_text_write(const ProtobufCMessage *message, ProtobufCBuffer *out);

#endif
