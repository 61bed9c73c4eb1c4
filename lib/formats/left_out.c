/* Stands in for the text formats and the exporter in a minimal build. */
#include "base/error.h"
#include "formats/export.h"
#include "formats/text.h"

static nt_status refuse(const char *what)
{
    return nt_fail(NT_ERR_UNSUPPORTED, "this is a minimal build of the library, which can't %s", what);
}

nt_status nt_text_to_wire(const ProtobufCMessageDescriptor *descriptor, int max_depth, nt_input *input)
{
    (void)descriptor, (void)max_depth, (void)input;
    return refuse("read protobuf text");
}

nt_status nt_text_check_writable(const ProtobufCMessage *message)
{
    (void)message;
    return refuse("write protobuf text");
}

bool nt_text_write(const ProtobufCMessage *message, ProtobufCBuffer *out)
{
    (void)message, (void)out;
    return false;
}

nt_status nt_export_part_bytes(nt_arena *arena, const nt_lowered *lowered, const nt_export_spec *spec,
                               nt_string *bytes)
{
    (void)arena, (void)lowered, (void)spec, (void)bytes;
    return refuse("export to ONNX");
}

/* No op is to blame, so the export itself is left to fail. */
nt_status nt_export_check_op(const nt_lowered *lowered, const nt_vertex *vertex)
{
    (void)lowered, (void)vertex;
    return NT_OK;
}

nt_status nt_export_file(const nt_lowered *lowered, const nt_settings *settings, const char *path)
{
    (void)lowered, (void)settings, (void)path;
    return refuse("export to ONNX");
}
