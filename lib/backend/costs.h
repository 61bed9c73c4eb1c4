/* The costs that a backend states. */
#ifndef NT_BACKEND_COSTS_H
#define NT_BACKEND_COSTS_H

#include "backend/host.h"

/* Fails if a figure is negative or not finite. */
nt_status nt_ask_for_costs(const nt_env *env, const nt_backend *backend, nt_costs *costs);

/* Whether any figure but the memory limit is stated. */
bool nt_costs_have_speeds(const nt_costs *costs);

#endif
