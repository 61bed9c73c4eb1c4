/* Recognising protobuf text, which even a build that can't read it does. */
#include "base/checked.h"
#include "formats/text.h"

const ProtobufCFieldDescriptor *nt_text_find_field(const ProtobufCMessageDescriptor *descriptor, nt_span name)
{
    for (unsigned i = 0; i < descriptor->n_fields; i++) {
        const char *known = descriptor->fields[i].name;
        if (strlen(known) == name.size && memcmp(known, name.start, name.size) == 0)
            return &descriptor->fields[i];
    }
    return NULL;
}

bool nt_is_text_path(const char *path)
{
    static const char *const suffixes[] = { ".pbtxt", ".prototxt", ".pb_txt", ".textproto", ".txtpb" };
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; suffix && i < NT_COUNT_OF(suffixes); i++) {
        if (strcmp(suffix, suffixes[i]) == 0)
            return true;
    }
    return false;
}
