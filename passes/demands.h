/* What the options required_backends and min_offload_percent demand of a cut. */
#ifndef NT_PASSES_DEMANDS_H
#define NT_PASSES_DEMANDS_H

#include <nettransform/report.h>

#include "backend/host.h"

bool nt_has_demands(const nt_settings *settings);

/* Fails, with the commonest reasons, unless the cut that the report describes meets them. */
nt_status nt_check_demands(const nt_env *env, const nt_report *report);

#endif
