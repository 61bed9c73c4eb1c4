/* ONNXIFI, the C interface between a framework and a backend library, in the foxi flavour that
 * Caffe2 and Glow use. ONNX's own flavour has the same names and tags but other layouts, so the
 * two cannot be mixed, nor told apart at run time.
 *
 * This header stands alone, and nettransform.h does not include it. */
#ifndef NETTRANSFORM_ONNXIFI_H
#define NETTRANSFORM_ONNXIFI_H

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define ONNXIFI_PUBLIC __attribute__((visibility("default")))
#else
#define ONNXIFI_PUBLIC
#endif

typedef void *onnxBackendID;
typedef void *onnxBackend;
typedef void *onnxGraph;
typedef void *onnxEvent;
typedef int32_t onnxStatus;
typedef int32_t onnxEventState;
typedef int32_t onnxBackendInfo;
typedef uint64_t onnxEnum;
typedef uint64_t onnxBitfield;
typedef uint64_t onnxPointer;

/* onnxStatus. FALLBACK is the answer to a buffer that is NULL or too short. */
enum {
    ONNXIFI_STATUS_SUCCESS = 0,
    ONNXIFI_STATUS_FALLBACK = 1,
    ONNXIFI_STATUS_INVALID_ID = 0x101,
    ONNXIFI_STATUS_INVALID_SIZE = 0x102,
    ONNXIFI_STATUS_INVALID_POINTER = 0x103,
    ONNXIFI_STATUS_INVALID_PROTOBUF = 0x104,
    ONNXIFI_STATUS_INVALID_MODEL = 0x105,
    ONNXIFI_STATUS_INVALID_BACKEND = 0x106,
    ONNXIFI_STATUS_INVALID_GRAPH = 0x107,
    ONNXIFI_STATUS_INVALID_EVENT = 0x108,
    ONNXIFI_STATUS_INVALID_STATE = 0x109,
    ONNXIFI_STATUS_INVALID_NAME = 0x10A,
    ONNXIFI_STATUS_INVALID_SHAPE = 0x10B,
    ONNXIFI_STATUS_INVALID_DATATYPE = 0x10C,
    ONNXIFI_STATUS_INVALID_MEMORY_TYPE = 0x10D,
    ONNXIFI_STATUS_INVALID_MEMORY_LOCATION = 0x10E,
    ONNXIFI_STATUS_INVALID_FENCE_TYPE = 0x10F,
    ONNXIFI_STATUS_INVALID_PROPERTY = 0x110,
    ONNXIFI_STATUS_UNSUPPORTED_TAG = 0x201,
    ONNXIFI_STATUS_UNSUPPORTED_VERSION = 0x202,
    ONNXIFI_STATUS_UNSUPPORTED_OPERATOR = 0x203,
    ONNXIFI_STATUS_UNSUPPORTED_ATTRIBUTE = 0x204,
    ONNXIFI_STATUS_UNSUPPORTED_SHAPE = 0x205,
    ONNXIFI_STATUS_UNSUPPORTED_DATATYPE = 0x206,
    ONNXIFI_STATUS_UNSUPPORTED_MEMORY_TYPE = 0x207,
    ONNXIFI_STATUS_UNSUPPORTED_FENCE_TYPE = 0x208,
    ONNXIFI_STATUS_UNSUPPORTED_PROPERTY = 0x209,
    ONNXIFI_STATUS_UNIDENTIFIED_NAME = 0x301,
    ONNXIFI_STATUS_MISMATCHING_SHAPE = 0x302,
    ONNXIFI_STATUS_MISMATCHING_DATATYPE = 0x303,
    ONNXIFI_STATUS_NO_SYSTEM_MEMORY = 0x401,
    ONNXIFI_STATUS_NO_DEVICE_MEMORY = 0x402,
    ONNXIFI_STATUS_NO_SYSTEM_RESOURCES = 0x403,
    ONNXIFI_STATUS_NO_DEVICE_RESOURCES = 0x404,
    ONNXIFI_STATUS_BACKEND_UNAVAILABLE = 0x405,
    ONNXIFI_STATUS_INTERNAL_ERROR = 0x406,
    ONNXIFI_STATUS_FATAL_ERROR = 0x407,
};

/* Element types, numbered as in ONNX. There is no bool and no string. */
enum {
    ONNXIFI_DATATYPE_UNDEFINED = 0,
    ONNXIFI_DATATYPE_FLOAT32 = 1,
    ONNXIFI_DATATYPE_UINT8 = 2,
    ONNXIFI_DATATYPE_INT8 = 3,
    ONNXIFI_DATATYPE_UINT16 = 4,
    ONNXIFI_DATATYPE_INT16 = 5,
    ONNXIFI_DATATYPE_INT32 = 6,
    ONNXIFI_DATATYPE_INT64 = 7,
    ONNXIFI_DATATYPE_FLOAT16 = 10,
    ONNXIFI_DATATYPE_FLOAT64 = 11,
    ONNXIFI_DATATYPE_UINT32 = 12,
    ONNXIFI_DATATYPE_UINT64 = 13,
    ONNXIFI_DATATYPE_COMPLEX64 = 14,
    ONNXIFI_DATATYPE_COMPLEX128 = 15,
    ONNXIFI_DATATYPE_BFLOAT16 = 16,
};

/* onnxEventState. */
enum {
    ONNXIFI_EVENT_STATE_INVALID = 0,
    ONNXIFI_EVENT_STATE_NONSIGNALLED = 0x16BD,
    ONNXIFI_EVENT_STATE_SIGNALLED = 0x3395,
};

/* Where a tensor's buffer is. */
enum {
    ONNXIFI_MEMORY_TYPE_CPU = 0,
    ONNXIFI_MEMORY_TYPE_CUDA_BUFFER = 1,
    ONNXIFI_MEMORY_TYPE_OPENCL_BUFFER = 2,
    ONNXIFI_MEMORY_TYPE_OPENGLES_TEXTURE_2D = 4,
    ONNXIFI_MEMORY_TYPE_D3D_RESOURCE = 8,
};

/* The type of a fence. */
enum {
    ONNXIFI_SYNCHRONIZATION_EVENT = 0,
    ONNXIFI_SYNCHRONIZATION_IMPLICIT = 2,
};

/* The answer to ONNXIFI_BACKEND_DEVICE_TYPE. */
enum {
    ONNXIFI_DEVICE_TYPE_NPU = 1,
    ONNXIFI_DEVICE_TYPE_DSP = 2,
    ONNXIFI_DEVICE_TYPE_GPU = 4,
    ONNXIFI_DEVICE_TYPE_CPU = 8,
    ONNXIFI_DEVICE_TYPE_FPGA = 0x10,
    ONNXIFI_DEVICE_TYPE_HETEROGENEOUS = 0x20,
};

/* Bits of the answer to ONNXIFI_BACKEND_CAPABILITIES. */
enum {
    ONNXIFI_CAPABILITY_THREAD_SAFE = 1,
    ONNXIFI_CAPABILITY_SYMBOLIC_BATCH_SIZE = 2,
    ONNXIFI_CAPABILITY_SYMBOLIC_SIZE_TENSORS = 4,
    ONNXIFI_CAPABILITY_VARIABLE_BATCH_SIZE = 8,
    ONNXIFI_CAPABILITY_VARIABLE_SIZE_OUTPUTS = 0x10,
    ONNXIFI_CAPABILITY_HOT_PLUGGABLE = 0x20,
};

/* Keys in the property list of onnxInitBackend: key and value pairs, ended by NONE. */
enum {
    ONNXIFI_BACKEND_PROPERTY_NONE = 0,
    ONNXIFI_BACKEND_PROPERTY_OPTIMIZATION = 1,
    ONNXIFI_BACKEND_PROPERTY_LOG_LEVEL = 2,
    ONNXIFI_BACKEND_CUDA_STREAM = 4,
    ONNXIFI_BACKEND_OPENCL_CONTEXT = 8,
};

/* Entries in the property list of onnxInitGraph, ended by NONE. */
enum {
    ONNXIFI_GRAPH_PROPERTY_NONE = 0,
    ONNXIFI_GRAPH_PROPERTY_AUTO_INSTRUMENT_NODES = 1,
};

/* Values of ONNXIFI_BACKEND_PROPERTY_OPTIMIZATION. */
enum {
    ONNXIFI_OPTIMIZATION_HIGH_THROUGHPUT = 0,
    ONNXIFI_OPTIMIZATION_LOW_LATENCY = 1,
    ONNXIFI_OPTIMIZATION_LOW_POWER = 2,
    ONNXIFI_OPTIMIZATION_LOW_DELAY = 3,
    ONNXIFI_OPTIMIZATION_AOT = 4,
};

/* Values of ONNXIFI_BACKEND_PROPERTY_LOG_LEVEL. */
enum {
    ONNXIFI_LOG_LEVEL_DEBUG = 1,
    ONNXIFI_LOG_LEVEL_INFO = 2,
    ONNXIFI_LOG_LEVEL_WARNING = 3,
    ONNXIFI_LOG_LEVEL_ERROR = 4,
};

/* onnxBackendInfo whose answer is a string; its size includes the NUL. */
enum {
    ONNXIFI_BACKEND_NAME = 1,
    ONNXIFI_BACKEND_VENDOR = 2,
    ONNXIFI_BACKEND_VERSION = 3,
    ONNXIFI_BACKEND_EXTENSIONS = 4,
    ONNXIFI_BACKEND_DEVICE = 5,
    ONNXIFI_BACKEND_ONNX_IR_VERSION = 7,
    ONNXIFI_BACKEND_OPSET_VERSION = 8,
};

/* onnxBackendInfo whose answer is a uint64_t. ONNXIFI_VERSION is (major << 32) + minor. */
enum {
    ONNXIFI_BACKEND_ONNXIFI_VERSION = 0,
    ONNXIFI_BACKEND_DEVICE_TYPE = 6,
    ONNXIFI_BACKEND_CAPABILITIES = 10,
    ONNXIFI_BACKEND_INIT_PROPERTIES = 11,
    ONNXIFI_BACKEND_MEMORY_TYPES = 12,
    ONNXIFI_BACKEND_GRAPH_INIT_PROPERTIES = 13,
    ONNXIFI_BACKEND_SYNCHRONIZATION_TYPES = 14,
    ONNXIFI_BACKEND_MEMORY_SIZE = 20,
    ONNXIFI_BACKEND_MAX_GRAPH_SIZE = 21,
    ONNXIFI_BACKEND_MAX_GRAPH_COUNT = 22,
    ONNXIFI_BACKEND_MACS_FP32 = 30,
    ONNXIFI_BACKEND_MACS_FP16 = 31,
    ONNXIFI_BACKEND_MEMORY_BANDWIDTH = 35,
    ONNXIFI_BACKEND_CPU_MEMORY_READ_BANDWIDTH = 36,
    ONNXIFI_BACKEND_CPU_MEMORY_WRITE_BANDWIDTH = 37,
    ONNXIFI_BACKEND_PCI_BUS_ID = 40,
    ONNXIFI_BACKEND_PCI_DEVICE_ID = 41,
    ONNXIFI_BACKEND_PCI_DOMAIN_ID = 42,
    ONNXIFI_BACKEND_CUDA_INDEX = 44,
};

/* onnxBackendInfo whose answer is another API's handle. */
enum {
    ONNXIFI_BACKEND_DIRECTX_ID = 43,
    ONNXIFI_BACKEND_OPENCL_PLATFORM_ID = 45,
    ONNXIFI_BACKEND_OPENCL_DEVICE_ID = 46,
};

/* The first field of a descriptor and of a fence. */
enum {
    ONNXIFI_TAG_TENSOR_DESCRIPTOR_V1 = 0x43DFBF69,
    ONNXIFI_TAG_MEMORY_FENCE_V1 = 0x23E08AAB,
};

enum {
    ONNXIFI_TRACE_EVENT_NAME_SIZE = 32
};

typedef struct onnxTensorDescriptorV1 {
    int32_t tag;
    const char *name;
    onnxEnum dataType;
    onnxEnum memoryType;
    uint32_t dimensions;
    const uint64_t *shape;
    uint32_t quantizationAxis;   /* split into equal groups, one per scale */
    uint64_t quantizationParams; /* when 0, the axis, scales and biases may be uninitialised */
    const float *scales;         /* for an output, the backend writes through this pointer */
    const int32_t *biases;       /* zero points; written like scales */
    uint8_t isOffline;           /* the data comes from a deferred reader, not from buffer */
    onnxPointer buffer;
} onnxTensorDescriptorV1;

typedef struct onnxMemoryFenceV1 {
    int32_t tag;
    onnxEnum type;
    onnxEvent event;
} onnxMemoryFenceV1;

typedef struct onnxTraceEvent {
    char eventName[ONNXIFI_TRACE_EVENT_NAME_SIZE + 1];
    char eventType;     /* 'B' begin, 'E' end, 'I' instant, 'X' complete */
    uint64_t timestamp; /* microseconds */
    uint32_t tid;
    uint64_t duration; /* microseconds */
} onnxTraceEvent;

typedef struct onnxTraceEventList {
    uint64_t numEvents;
    onnxTraceEvent **traceEvents; /* the backend's, until onnxReleaseTraceEventsFunction */
} onnxTraceEventList;

#if UINTPTR_MAX == UINT64_MAX
static_assert(sizeof(onnxTensorDescriptorV1) == 96, "foxi layout");
static_assert(offsetof(onnxTensorDescriptorV1, name) == 8, "foxi layout");
static_assert(offsetof(onnxTensorDescriptorV1, dataType) == 16, "foxi layout");
static_assert(offsetof(onnxTensorDescriptorV1, memoryType) == 24, "foxi layout");
static_assert(offsetof(onnxTensorDescriptorV1, dimensions) == 32, "foxi layout");
static_assert(offsetof(onnxTensorDescriptorV1, shape) == 40, "foxi layout");
static_assert(offsetof(onnxTensorDescriptorV1, quantizationAxis) == 48, "foxi layout");
static_assert(offsetof(onnxTensorDescriptorV1, quantizationParams) == 56, "foxi layout");
static_assert(offsetof(onnxTensorDescriptorV1, scales) == 64, "foxi layout");
static_assert(offsetof(onnxTensorDescriptorV1, biases) == 72, "foxi layout");
static_assert(offsetof(onnxTensorDescriptorV1, isOffline) == 80, "foxi layout");
static_assert(offsetof(onnxTensorDescriptorV1, buffer) == 88, "foxi layout");
static_assert(sizeof(onnxMemoryFenceV1) == 24, "foxi layout");
static_assert(offsetof(onnxMemoryFenceV1, type) == 8, "foxi layout");
static_assert(offsetof(onnxMemoryFenceV1, event) == 16, "foxi layout");
static_assert(sizeof(onnxTraceEvent) == 64, "foxi layout");
static_assert(offsetof(onnxTraceEvent, eventType) == 33, "foxi layout");
static_assert(offsetof(onnxTraceEvent, timestamp) == 40, "foxi layout");
static_assert(offsetof(onnxTraceEvent, tid) == 48, "foxi layout");
static_assert(offsetof(onnxTraceEvent, duration) == 56, "foxi layout");
static_assert(sizeof(onnxTraceEventList) == 16, "foxi layout");
static_assert(offsetof(onnxTraceEventList, traceEvents) == 8, "foxi layout");
#endif

typedef onnxStatus (*onnxExtensionFunctionPointer)(void);

/* The 16 functions that a library exports. `count` and `size` are the capacity going in and the
 * need coming out. onnxInitGraph copies the model and the weights. onnxRunGraph does not wait for
 * its input fence, and creates the event of its output fence, which the caller releases. */
ONNXIFI_PUBLIC onnxStatus onnxGetBackendIDs(onnxBackendID *ids, size_t *count);
ONNXIFI_PUBLIC onnxStatus onnxReleaseBackendID(onnxBackendID id);
ONNXIFI_PUBLIC onnxStatus onnxGetBackendInfo(onnxBackendID id, onnxBackendInfo what, void *value,
                                             size_t *size);
ONNXIFI_PUBLIC onnxStatus onnxGetBackendCompatibility(onnxBackendID id, size_t model_size, const void *model);
ONNXIFI_PUBLIC onnxStatus onnxInitBackend(onnxBackendID id, const uint64_t *properties, onnxBackend *out);
ONNXIFI_PUBLIC onnxStatus onnxReleaseBackend(onnxBackend backend);
ONNXIFI_PUBLIC onnxStatus onnxInitEvent(onnxBackend backend, onnxEvent *out);
ONNXIFI_PUBLIC onnxStatus onnxSignalEvent(onnxEvent event);
ONNXIFI_PUBLIC onnxStatus onnxGetEventState(onnxEvent event, onnxEventState *state);
ONNXIFI_PUBLIC onnxStatus onnxWaitEvent(onnxEvent event);
ONNXIFI_PUBLIC onnxStatus onnxReleaseEvent(onnxEvent event);
ONNXIFI_PUBLIC onnxStatus onnxInitGraph(onnxBackend backend, const uint64_t *properties, size_t model_size,
                                        const void *model, uint32_t weight_count,
                                        const onnxTensorDescriptorV1 *weights, onnxGraph *out,
                                        uint32_t max_seq_length, void *deferred_weight_reader);
ONNXIFI_PUBLIC onnxStatus onnxSetGraphIO(onnxGraph graph, uint32_t input_count,
                                         const onnxTensorDescriptorV1 *inputs, uint32_t output_count,
                                         const onnxTensorDescriptorV1 *outputs);
ONNXIFI_PUBLIC onnxStatus onnxRunGraph(onnxGraph graph, const onnxMemoryFenceV1 *input,
                                       onnxMemoryFenceV1 *output);
ONNXIFI_PUBLIC onnxStatus onnxReleaseGraph(onnxGraph graph);
ONNXIFI_PUBLIC onnxStatus onnxGetExtensionFunctionAddress(onnxBackendID id, const char *name,
                                                          onnxExtensionFunctionPointer *out);

/* Their types, for a client that uses dlsym. */
typedef onnxStatus (*onnxGetBackendIDsFunction)(onnxBackendID *ids, size_t *count);
typedef onnxStatus (*onnxReleaseBackendIDFunction)(onnxBackendID id);
typedef onnxStatus (*onnxGetBackendInfoFunction)(onnxBackendID id, onnxBackendInfo what, void *value,
                                                 size_t *size);
typedef onnxStatus (*onnxGetBackendCompatibilityFunction)(onnxBackendID id, size_t model_size,
                                                          const void *model);
typedef onnxStatus (*onnxInitBackendFunction)(onnxBackendID id, const uint64_t *properties, onnxBackend *out);
typedef onnxStatus (*onnxReleaseBackendFunction)(onnxBackend backend);
typedef onnxStatus (*onnxInitEventFunction)(onnxBackend backend, onnxEvent *out);
typedef onnxStatus (*onnxSignalEventFunction)(onnxEvent event);
typedef onnxStatus (*onnxGetEventStateFunction)(onnxEvent event, onnxEventState *state);
typedef onnxStatus (*onnxWaitEventFunction)(onnxEvent event);
typedef onnxStatus (*onnxReleaseEventFunction)(onnxEvent event);
typedef onnxStatus (*onnxInitGraphFunction)(onnxBackend backend, const uint64_t *properties,
                                            size_t model_size, const void *model, uint32_t weight_count,
                                            const onnxTensorDescriptorV1 *weights, onnxGraph *out,
                                            uint32_t max_seq_length, void *deferred_weight_reader);
typedef onnxStatus (*onnxSetGraphIOFunction)(onnxGraph graph, uint32_t input_count,
                                             const onnxTensorDescriptorV1 *inputs, uint32_t output_count,
                                             const onnxTensorDescriptorV1 *outputs);
typedef onnxStatus (*onnxRunGraphFunction)(onnxGraph graph, const onnxMemoryFenceV1 *input,
                                           onnxMemoryFenceV1 *output);
typedef onnxStatus (*onnxReleaseGraphFunction)(onnxGraph graph);
typedef onnxStatus (*onnxGetExtensionFunctionAddressFunction)(onnxBackendID id, const char *name,
                                                              onnxExtensionFunctionPointer *out);

/* The extensions. The name to give to onnxGetExtensionFunctionAddress is that of the type. */

/* `traces` may be NULL. */
typedef onnxStatus (*onnxSetIOAndRunGraphFunction)(onnxGraph graph, uint32_t input_count,
                                                   const onnxTensorDescriptorV1 *inputs,
                                                   uint32_t output_count,
                                                   const onnxTensorDescriptorV1 *outputs,
                                                   onnxMemoryFenceV1 *output, onnxTraceEventList *traces);
/* A timeout of 0 waits for ever. Running out of time is SUCCESS with the state NONSIGNALLED. */
typedef onnxStatus (*onnxWaitEventForFunction)(onnxEvent event, uint32_t timeout_ms, onnxEventState *state,
                                               onnxStatus *run_status, char *message, size_t *message_length);
typedef onnxStatus (*onnxReleaseTraceEventsFunction)(onnxTraceEventList *traces);
typedef onnxStatus (*onnxGetCurrentBatchSizeFunction)(int64_t *out);
/* An unknown name is INVALID_NAME, and a bad value UNSUPPORTED_ATTRIBUTE. */
typedef onnxStatus (*onnxSetOptionFunction)(const char *name, const char *value);
/* `length` is the capacity going in, and the length without the NUL coming out. */
typedef onnxStatus (*onnxGetOptionFunction)(const char *name, char *value, size_t *length);

#ifdef __cplusplus
}
#endif

#endif
