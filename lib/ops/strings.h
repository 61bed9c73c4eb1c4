/* What other operators do with strings. */
#ifndef NT_OPS_STRINGS_H
#define NT_OPS_STRINGS_H

#include "ops/kernel.h"

/* The kernel of a Cast to or from strings. It doesn't depend on the locale. */
nt_status nt_run_string_cast(const nt_kernel_call *call);

#endif
