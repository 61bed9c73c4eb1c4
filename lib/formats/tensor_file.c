/* The public calls that load and save tensors. */
#include "base/context.h"
#include "base/error.h"
#include "formats/identify.h"
#include "formats/npy.h"
#include "formats/onnx.h"
#include "formats/output.h"

/* The reader is given no mapping, so the tensor is aligned and doesn't depend on the file. */
static nt_status read_message(nt_arena *arena, nt_bytes bytes, const ProtobufCMessageDescriptor *kind,
                              nt_tensor **tensor)
{
    nt_reader reader = nt_reader_create(arena, arena, NULL);
    ProtobufCMessage *message;
    NT_TRY(nt_unpack(&reader.unpacker, kind, bytes, &message));
    nt_tensor *read = NULL;
    if (kind == &nt_onnx__sequence__descriptor)
        NT_TRY(nt_onnx_read_sequence(&reader, (const NtOnnx__Sequence *)message, &read));
    else if (kind == &nt_onnx__optional__descriptor)
        NT_TRY(nt_onnx_read_optional(&reader, (const NtOnnx__Optional *)message, &read));
    else
        NT_TRY(nt_onnx_require_tensor(&reader, (const NtOnnx__Tensor *)message, &read));
    *tensor = nt_tensor_retain(read);
    return NT_OK;
}

static nt_status read_bytes(nt_arena *arena, nt_bytes bytes, const ProtobufCMessageDescriptor *kind,
                            nt_tensor **tensor)
{
    if (kind != &nt_onnx__tensor__descriptor) {
        if (nt_wire_check(kind, bytes, NT_WIRE_USUAL_DEPTH) == NT_OK)
            return read_message(arena, bytes, kind, tensor);
        return nt_fail(NT_ERR_FORMAT, "it is not a whole ONNX %sProto", kind->short_name);
    }
    nt_identity identity = nt_identify(bytes);
    if (identity.content == NT_CONTENT_NPY)
        return nt_npy_read(&arena->allocator, bytes, tensor);
    if (identity.content != NT_CONTENT_TENSOR_PB)
        return nt_fail_identity(identity, "a .npy file or an ONNX TensorProto");
    return read_message(arena, bytes, kind, tensor);
}

static nt_status load(nt_context *ctx, const char *path, const ProtobufCMessageDescriptor *kind,
                      nt_tensor **tensor)
{
    NT_REQUIRE(tensor);
    *tensor = NULL;
    NT_REQUIRE(ctx);
    NT_REQUIRE(path);
    nt_arena arena;
    nt_input input = { 0 };
    nt_settings settings;
    nt_arena_init(&arena, &ctx->allocator);
    nt_status status = nt_settings_resolve(ctx, NULL, &arena, &settings);
    if (status == NT_OK)
        status = nt_input_open(&ctx->allocator, &(nt_source){ .path = path }, settings.number[NT_OPTION_MMAP],
                               &input);
    if (status == NT_OK)
        status = read_bytes(&arena, input.bytes, kind, tensor);
    nt_input_close(&input);
    nt_arena_clear(&arena);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "%s", path);
}

nt_status nt_tensor_load(nt_context *ctx, const char *path, nt_tensor **tensor)
{
    return load(ctx, path, &nt_onnx__tensor__descriptor, tensor);
}

nt_status nt_tensor_load_sequence(nt_context *ctx, const char *path, nt_tensor **tensor)
{
    return load(ctx, path, &nt_onnx__sequence__descriptor, tensor);
}

nt_status nt_tensor_load_optional(nt_context *ctx, const char *path, nt_tensor **tensor)
{
    return load(ctx, path, &nt_onnx__optional__descriptor, tensor);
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
    if (nt_dtype_is_container(view->dtype))
        return nt_onnx_write_container(arena, view, name, &output->message);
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
