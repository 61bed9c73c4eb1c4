/* The inline functions of backend.h that a backend in Python needs, for ctypes to call. */
#include <nettransform/backend.h>

NT_API void nt_python_set_message(nt_host *host, const char *message);
NT_API nt_status nt_python_value_data(const nt_graph *graph, const nt_value *value, const void **data);
NT_API void nt_python_value_data_done(const nt_graph *graph, const nt_value *value);

void nt_python_set_message(nt_host *host, const char *message)
{
    nt_host_fail(host, NT_ERR_BACKEND, "%s", message);
}

nt_status nt_python_value_data(const nt_graph *graph, const nt_value *value, const void **data)
{
    return nt_value_data(graph, value, data);
}

void nt_python_value_data_done(const nt_graph *graph, const nt_value *value)
{
    nt_value_data_done(graph, value);
}
