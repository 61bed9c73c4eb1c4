#include <stdarg.h>
#include <stdio.h>

#include "server.h"

static _Thread_local char failure[MESSAGE_SIZE];

onnxStatus fail(onnxStatus status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(failure, sizeof failure, format, arguments);
    va_end(arguments);
    return status;
}

onnxStatus fail_memory(void)
{
    return fail(ONNXIFI_STATUS_NO_SYSTEM_MEMORY, "out of memory");
}

onnxStatus fail_null(const char *what)
{
    return fail(ONNXIFI_STATUS_INVALID_POINTER, "%s is NULL", what);
}

const char *last_failure(void)
{
    return failure;
}

static onnxStatus nearest_code(nt_status status)
{
    switch (status) {
    case NT_ERR_MEMORY:
        return ONNXIFI_STATUS_NO_SYSTEM_MEMORY;
    case NT_ERR_FORMAT:
        return ONNXIFI_STATUS_INVALID_PROTOBUF;
    case NT_ERR_ARGUMENT:
    case NT_ERR_GRAPH:
        return ONNXIFI_STATUS_INVALID_MODEL;
    case NT_ERR_SHAPE:
        return ONNXIFI_STATUS_MISMATCHING_SHAPE;
    case NT_ERR_UNSUPPORTED:
        return ONNXIFI_STATUS_UNSUPPORTED_OPERATOR;
    case NT_ERR_NOT_FOUND:
        return ONNXIFI_STATUS_UNIDENTIFIED_NAME;
    default:
        return ONNXIFI_STATUS_INTERNAL_ERROR;
    }
}

onnxStatus from_core(nt_status status)
{
    return status == NT_OK ? ONNXIFI_STATUS_SUCCESS : fail(nearest_code(status), "%s", nt_last_error());
}

onnxStatus report(const char *call, onnxStatus status)
{
    if (status != ONNXIFI_STATUS_SUCCESS)
        (void)fprintf(stderr, "nettransform: %s: %s\n", call, failure);
    return status;
}
