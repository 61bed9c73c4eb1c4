/* An ONNXIFI library, as one of its backend ids sees it. */
#ifndef NT_ONNXIFI_LIBRARY_H
#define NT_ONNXIFI_LIBRARY_H

#include <nettransform/backend.h>
#include <nettransform/onnxifi.h>

typedef struct nt_onnxifi_library {
    void *handle;
    onnxGetBackendIDsFunction get_ids;
    onnxReleaseBackendIDFunction release_id;
    onnxGetBackendInfoFunction get_info;
    onnxGetBackendCompatibilityFunction get_compatibility;
    onnxInitBackendFunction init_backend;
    onnxReleaseBackendFunction release_backend;
    onnxInitEventFunction init_event;
    onnxSignalEventFunction signal_event;
    onnxGetEventStateFunction get_event_state;
    onnxWaitEventFunction wait_event;
    onnxReleaseEventFunction release_event;
    onnxInitGraphFunction init_graph;
    onnxSetGraphIOFunction set_graph_io;
    onnxRunGraphFunction run_graph;
    onnxReleaseGraphFunction release_graph;

    /* Any of these may be NULL. */
    onnxGetExtensionFunctionAddressFunction get_extension;
    onnxSetIOAndRunGraphFunction set_io_and_run;
    onnxWaitEventForFunction wait_event_for;
    onnxSetOptionFunction set_option;
    onnxGetOptionFunction get_option;
} nt_onnxifi_library;

/* Leaves the extensions NULL. On failure nothing is left to close. */
nt_status nt_onnxifi_open(nt_host *host, const char *path, nt_onnxifi_library *library);
void nt_onnxifi_close(nt_onnxifi_library *library);

void nt_onnxifi_find_extensions(nt_onnxifi_library *library, onnxBackendID id);

/* NT_OK for SUCCESS. Otherwise the message names `function` and the code, and ends in `detail` if there is
 * any. */
nt_status nt_onnxifi_check(nt_host *host, const char *function, onnxStatus status, const char *detail);

#endif
