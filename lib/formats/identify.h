/* Telling a file's format from its content. */
#ifndef NT_FORMATS_IDENTIFY_H
#define NT_FORMATS_IDENTIFY_H

#include "formats/text_scan.h"
#include "formats/wire.h"

#define NT_NPY_MAGIC "\x93NUMPY"

typedef enum nt_content {
    NT_CONTENT_OTHER,
    NT_CONTENT_ONNX,
    NT_CONTENT_CAFFE2,
    NT_CONTENT_TENSOR_PB,
    NT_CONTENT_NPY
} nt_content;

typedef struct nt_identity {
    nt_content content;
    const char *description;                   /* "a zip archive"; NULL if it is nothing that we know */
    const ProtobufCMessageDescriptor *text_of; /* if it is protobuf text, of which message */
    nt_scanner unknown_field; /* if it looks like the text of no message of ours, at its first field */
} nt_identity;

/* A file that starts as one of ours is taken for one, though it may turn out to be damaged. */
nt_identity nt_identify(nt_bytes bytes);

/* Fails with "it is DESCRIPTION, not EXPECTED". */
nt_status nt_fail_identity(nt_identity identity, const char *expected);

#endif
