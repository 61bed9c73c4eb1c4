/* The least ONNXIFI library that Caffe2's transform accepts. It has one backend, runs nothing, and passes
 * each question about an op on to a judge. real_transform.py builds and loads it. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes" /* Caffe2 looks the functions up by name */

enum {
    SUCCESS = 0,
    FALLBACK = 1,
    UNSUPPORTED_OPERATOR = 0x203,
    UNSUPPORTED_ATTRIBUTE = 0x204,
    BACKEND_UNAVAILABLE = 0x405,
    INFO_DEVICE = 5
};

/* Given a serialized NetDef or ModelProto, returns whether the backend takes it. */
typedef int (*probe_judge)(const void *model, size_t size);

static probe_judge judge; /* with none, it takes everything */

void probe_set_judge(probe_judge new_judge)
{
    judge = new_judge;
}

int32_t onnxGetBackendIDs(void **ids, size_t *count)
{
    static int backend;
    size_t capacity = ids ? *count : 0;
    *count = 1;
    if (capacity == 0)
        return FALLBACK;
    ids[0] = &backend;
    return SUCCESS;
}

int32_t onnxReleaseBackendID(void *id)
{
    (void)id;
    return SUCCESS;
}

int32_t onnxGetBackendInfo(void *id, int32_t what, void *value, size_t *size)
{
    static const char device[] = "Probe Caffe2";
    (void)id;
    if (what != INFO_DEVICE)
        return UNSUPPORTED_ATTRIBUTE;
    size_t capacity = value ? *size : 0;
    *size = sizeof device;
    if (capacity < sizeof device)
        return FALLBACK;
    memcpy(value, device, sizeof device);
    return SUCCESS;
}

int32_t onnxGetBackendCompatibility(void *id, size_t size, const void *model)
{
    (void)id;
    return !judge || judge(model, size) ? SUCCESS : UNSUPPORTED_OPERATOR;
}

/* Caffe2 wants these to exist, and calls them only to run a net. Their parameters are never read. */
#define UNAVAILABLE(name)                                                                                    \
    int32_t name(void)                                                                                       \
    {                                                                                                        \
        return BACKEND_UNAVAILABLE;                                                                          \
    }

UNAVAILABLE(onnxInitBackend)
UNAVAILABLE(onnxReleaseBackend)
UNAVAILABLE(onnxInitEvent)
UNAVAILABLE(onnxSignalEvent)
UNAVAILABLE(onnxWaitEvent)
UNAVAILABLE(onnxReleaseEvent)
UNAVAILABLE(onnxGetEventState)
UNAVAILABLE(onnxInitGraph)
UNAVAILABLE(onnxSetGraphIO)
UNAVAILABLE(onnxRunGraph)
UNAVAILABLE(onnxReleaseGraph)
UNAVAILABLE(onnxGetExtensionFunctionAddress)
