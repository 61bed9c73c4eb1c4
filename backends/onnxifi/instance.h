/* One backend id of a library, as a backend of ours. */
#ifndef NT_ONNXIFI_INSTANCE_H
#define NT_ONNXIFI_INSTANCE_H

#include "library.h"

typedef struct nt_onnxifi_instance {
    nt_host *host;
    nt_onnxifi_library library;
    onnxBackendID id;
    uint64_t serialize_flags;
} nt_onnxifi_instance;

/* Its state is an instance from the host's allocator, which owns its id and its handle on the library. */
extern const nt_backend_vtable nt_onnxifi_vtable;

#endif
