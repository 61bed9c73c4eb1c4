#include "formats/identify.h"

#include "base/checked.h"
#include "base/error.h"
#include "base/options.h"
#include "formats/caffe2.pb-c.h"
#include "formats/onnx.pb-c.h"
#include "formats/text.h"

enum {
    TEXT_SAMPLE_SIZE = 1024
};

static const struct {
    const char *magic;
    nt_identity identity;
} signatures[] = {
    { NT_NPY_MAGIC, { .content = NT_CONTENT_NPY, .description = "a NumPy array (.npy)" } },
    { "version https://git-lfs",
      { .description = "a Git LFS pointer (`git lfs pull` fetches the content)" } },
    { "PK\x03\x04", { .description = "a zip archive (as .pt and .npz files are)" } },
    { "\x1f\x8b", { .description = "a gzip archive" } },
    { "\x89PNG", { .description = "a PNG image" } },
    { "\xff\xd8\xff", { .description = "a JPEG image" } },
    { "\xff\xfe", { .description = "UTF-16 text (only UTF-8 is read)" } },
    { "\xfe\xff", { .description = "UTF-16 text (only UTF-8 is read)" } },
    { "\x89HDF", { .description = "an HDF5 file" } },
    { "\177ELF", { .description = "a program or shared library" } },
};

static bool is_space(uint8_t byte)
{
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

/* The tags that every net and tensor has near its start are control characters. */
static const char *describe_text(nt_bytes bytes)
{
    for (size_t i = 0; i < bytes.size && i < TEXT_SAMPLE_SIZE; i++) {
        if (bytes.data[i] < ' ' && !is_space(bytes.data[i]))
            return NULL;
    }
    while (bytes.size > 0 && is_space(bytes.data[0]))
        bytes = nt_bytes_after(bytes, 1);
    return nt_bytes_start_with(bytes, "<") ? "an HTML or XML page" : "a text file";
}

/* Whether the message knows the first field and each later one that it knows has the right wire type, as far
 * as the fields go. */
static bool could_be(const ProtobufCMessageDescriptor *descriptor, nt_bytes rest)
{
    nt_wire_step step = NT_WIRE_OK;
    for (bool is_first = true; rest.size > 0 && step == NT_WIRE_OK; is_first = false) {
        nt_wire_field field;
        step = nt_wire_next(&rest, &field);
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(descriptor, field.number);
        if (known ? !nt_wire_fits(&field, known) : is_first)
            return false;
    }
    return true;
}

/* Whether the outermost message has that field, as a varint. */
static bool has_number(nt_bytes rest, uint32_t number)
{
    nt_wire_step step = NT_WIRE_OK;
    while (rest.size > 0 && step == NT_WIRE_OK) {
        nt_wire_field field;
        step = nt_wire_next(&rest, &field);
        if (field.number == number && field.type == PROTOBUF_C_WIRE_TYPE_VARINT)
            return true;
    }
    return false;
}

/* Field 2 is a number only in a tensor (data_type); failing that, field 1 is one only in a model
 * (ir_version). */
static nt_identity identify_message(nt_bytes bytes)
{
    if (has_number(bytes, 2)) {
        if (could_be(&nt_onnx__tensor__descriptor, bytes))
            return (nt_identity){ .content = NT_CONTENT_TENSOR_PB,
                                  .description = "a tensor (an ONNX TensorProto)" };
    } else if (has_number(bytes, 1)) {
        if (could_be(&nt_onnx__model__descriptor, bytes))
            return (nt_identity){ .content = NT_CONTENT_ONNX, .description = "an ONNX model" };
    } else if (could_be(&nt_caffe2__net__descriptor, bytes)) {
        return (nt_identity){ .content = NT_CONTENT_CAFFE2, .description = "a Caffe2 net" };
    }
    return (nt_identity){ .content = NT_CONTENT_OTHER };
}

static const nt_identity text_formats[] = {
    { .content = NT_CONTENT_CAFFE2, .description = "a Caffe2 net", .text_of = &nt_caffe2__net__descriptor },
    { .content = NT_CONTENT_ONNX, .description = "an ONNX model", .text_of = &nt_onnx__model__descriptor },
    { .description = "a list of shape hints (TensorBoundShapes)",
      .text_of = &nt_caffe2__bound_shapes__descriptor },
};

static bool is_at_field(nt_scanner s)
{
    if (s.kind != NT_TOKEN_WORD)
        return false;
    nt_scanner_advance(&s);
    return nt_scanner_is_at(&s, ':') || nt_scanner_is_at(&s, '{') || nt_scanner_is_at(&s, '<');
}

/* No two of these messages have a field's name in common. */
static const nt_identity *find_text_format(const nt_scanner *first)
{
    for (size_t i = 0; first->kind == NT_TOKEN_WORD && i < NT_COUNT_OF(text_formats); i++) {
        if (nt_text_find_field(text_formats[i].text_of, first->token))
            return &text_formats[i];
    }
    return NULL;
}

/* A name that starts a binary message may itself look like text. */
static bool is_whole_binary(nt_bytes bytes)
{
    return bytes.data[0] == '\n' &&
           (nt_wire_check(&nt_caffe2__net__descriptor, bytes, NT_DEEPEST_NESTING) == NT_OK ||
            nt_wire_check(&nt_caffe2__bound_shapes__descriptor, bytes, NT_DEEPEST_NESTING) == NT_OK);
}

nt_identity nt_identify(nt_bytes bytes)
{
    for (size_t i = 0; i < NT_COUNT_OF(signatures); i++) {
        if (nt_bytes_start_with(bytes, signatures[i].magic))
            return signatures[i].identity;
    }
    nt_identity identity = identify_message(bytes);
    const char *text = describe_text(bytes);
    nt_scanner first = nt_scanner_begin(bytes);
    const nt_identity *format = find_text_format(&first);
    if (format && (text || (is_at_field(first) && !is_whole_binary(bytes))))
        return *format;

    /* A net with no ops can be all printable: the tag of its name is a newline. */
    bool is_bare_net = text && identity.content == NT_CONTENT_CAFFE2 && bytes.data[0] == '\n' &&
                       nt_wire_check(&nt_caffe2__net__descriptor, bytes, NT_DEEPEST_NESTING) == NT_OK;
    if (!text || is_bare_net)
        return identity;
    return (nt_identity){ .description = text,
                          .unknown_field = is_at_field(first) ? first : (nt_scanner){ 0 } };
}

nt_status nt_fail_identity(nt_identity identity, const char *expected)
{
    if (!identity.description)
        return nt_fail(NT_ERR_FORMAT, "it is not %s", expected);
    const nt_scanner *s = &identity.unknown_field;
    if (s->kind == NT_TOKEN_WORD)
        return nt_fail_at(s, s->token.start, "unknown field '%.*s', so it is %s, not %s",
                          nt_span_width(s->token), s->token.start, identity.description, expected);
    return nt_fail(NT_ERR_FORMAT, "it is %s, not %s", identity.description, expected);
}
