/* The public calls that load and save tensors. */
#include "base/context.h"
#include "base/error.h"
#include "formats/identify.h"
#include "formats/npy.h"
#include "formats/onnx.h"
#include "formats/output.h"

/* The reader is given no mapping, so the tensor is aligned and doesn't depend on the file. */
static nt_status read_message(nt_arena *arena, nt_bytes bytes, nt_tensor **tensor)
{
    nt_reader reader = nt_reader_create(arena, arena, NULL);
    ProtobufCMessage *unpacked;
    NT_TRY(nt_unpack(&reader.unpacker, &nt_onnx__tensor__descriptor, bytes, &unpacked));
    const NtOnnx__Tensor *message = (const NtOnnx__Tensor *)unpacked;
    nt_tensor *read;
    NT_TRY(nt_onnx_read_tensor(&reader, message, &read));
    if (message->data_type == NT_STRING)
        return nt_fail(NT_ERR_UNSUPPORTED, "it holds strings, and only tensors of numbers can be read");
    if (!read)
        return nt_fail(NT_ERR_UNSUPPORTED,
                       "it is a segment, has more than %d axes, or is of an unknown type (%d)", NT_MAX_RANK,
                       (int)message->data_type);
    *tensor = nt_tensor_retain(read);
    return NT_OK;
}

static nt_status load(nt_context *ctx, nt_arena *arena, nt_input *input, const char *path, nt_tensor **tensor)
{
    nt_settings settings;
    NT_TRY(nt_settings_resolve(ctx, NULL, arena, &settings));
    NT_TRY(
        nt_input_open(&ctx->allocator, &(nt_source){ .path = path }, settings.number[NT_OPTION_MMAP], input));
    nt_identity identity = nt_identify(input->bytes);
    if (identity.content == NT_CONTENT_NPY)
        return nt_npy_read(&ctx->allocator, input->bytes, tensor);
    if (identity.content != NT_CONTENT_TENSOR_PB)
        return nt_fail_identity(identity, "a .npy file or an ONNX TensorProto");
    nt_status status = read_message(arena, input->bytes, tensor);
    /* These start with a name where a tensor may have packed dims, so only reading tells them apart. */
    if (status != NT_OK && status != NT_ERR_MEMORY && nt_bytes_start_with(input->bytes, "\n"))
        return nt_error_wrap(status, "it may be an ONNX sequence or optional; it can't be read as a tensor");
    return status;
}

nt_status nt_tensor_load(nt_context *ctx, const char *path, nt_tensor **tensor)
{
    NT_REQUIRE(tensor);
    *tensor = NULL;
    NT_REQUIRE(ctx);
    NT_REQUIRE(path);
    nt_arena arena;
    nt_input input = { 0 };
    nt_arena_init(&arena, &ctx->allocator);
    nt_status status = load(ctx, &arena, &input, path, tensor);
    nt_input_close(&input);
    nt_arena_clear(&arena);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "%s", path);
}

static nt_status encode(nt_arena *arena, const nt_view *view, const char *name, nt_tensor_format format,
                        nt_output *output)
{
    if (view->location.kind != NT_MEMORY_HOST)
        return nt_fail(NT_ERR_UNSUPPORTED, "the tensor is not in host memory");
    if (format == NT_TENSOR_NPY) {
        output->data = (nt_bytes){ view->data, nt_dtype_bytes(view->dtype, view->count) };
        return nt_npy_header(arena, view, &output->header);
    }
    if (format != NT_TENSOR_PB)
        return nt_fail(NT_ERR_ARGUMENT, "%d is not a tensor format", (int)format);
    NtOnnx__Tensor *message;
    NT_TRY(nt_onnx_write_tensor(arena, view, name, &message));
    output->message = &message->base;
    return NT_OK;
}

nt_status nt_tensor_save(const nt_tensor *tensor, const char *name, nt_tensor_format format, const char *path)
{
    NT_REQUIRE(tensor);
    NT_REQUIRE(path);
    nt_arena arena;
    nt_output output = { .path = path };
    nt_arena_init(&arena, &tensor->allocator);
    nt_status status = encode(&arena, &tensor->view, name, format, &output);
    status = status == NT_OK ? nt_write_outputs(&arena, &output, 1) : nt_error_wrap(status, "%s", path);
    nt_arena_clear(&arena);
    return status;
}
