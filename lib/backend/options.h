/* Backends' own options. nt_context_set_option and nt_context_get_option route to them from here. */
#ifndef NT_BACKEND_OPTIONS_H
#define NT_BACKEND_OPTIONS_H

#include "backend/registry.h"

nt_status nt_check_option_slots(const nt_backend_vtable *vtable);

/* Sets an option on each backend that has it, of a chain that is in no context yet. */
nt_status nt_backends_set_option(nt_context *ctx, const nt_backend *first, const char *key,
                                 const char *value);

#endif
