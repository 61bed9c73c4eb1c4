/* The whole public API of libnettransform. These rules hold wherever a header doesn't say otherwise.
 *
 * Errors
 * - A call that can fail returns nt_status, and nt_last_error() says why. A failed call changes nothing.
 * - Any such call may give NT_ERR_MEMORY, and gives NT_ERR_ARGUMENT for a NULL that it doesn't allow or for
 *   malformed text. Each header names the other statuses of its calls.
 * - A call that returns no status can't fail, and needs a valid handle.
 * - What a callback or backend returns is passed on.
 *
 * Ownership
 * - A handle that a call stores through a `**` parameter is yours, to release once. Releasing NULL is fine.
 * - Handles keep alive what they depend on, so they can be released in any order.
 * - A pointer that a call returns belongs to the handle that it came from, or else is static.
 * - Strings, arrays and structs passed in are copied. A visitor is called only until the call returns.
 *
 * Threads
 * - A handle may be read from many threads at once, as by any call that takes it as const.
 * - A call that changes a handle needs it alone.
 *
 * Later releases (docs/reliability.md)
 * - A struct that starts with struct_size may grow at its end. Set that member to sizeof the struct, and
 *   zero what you don't use. Structs without it never change.
 * - Enums and sets of flags may gain values. Treat a status that you don't know as a failure.
 * - Members marked private, and the wording of messages, are no promise. */
#ifndef NETTRANSFORM_H
#define NETTRANSFORM_H

#include "backend.h"
#include "batching.h"
#include "check.h"
#include "context.h"
#include "costs.h"
#include "custom_op.h"
#include "device.h"
#include "graph.h"
#include "groups.h"
#include "net.h"
#include "options.h"
#include "plugin.h"
#include "predictor.h"
#include "profile.h"
#include "progress.h"
#include "report.h"
#include "serialize.h"
#include "shape_hints.h"
#include "status.h"
#include "tensor.h"
#include "transform.h"
#include "types.h"
#include "verify.h"
#include "workspace.h"

#endif
