/* The whole public API of libnettransform.
 *
 * Rules that hold in every header:
 * - A call that can fail returns nt_status, and nt_last_error() says why. A failed call changes nothing.
 * - Handles keep alive what they depend on, so they can be released in any order. Releasing NULL is fine.
 * - Strings and arrays passed in are copied unless a function says otherwise.
 * - A struct that starts with struct_size may grow at its end. Set that member to sizeof the struct, and
 *   zero what you don't use. Structs without it never change.
 * - A handle may be read from many threads at once. A call that changes one needs it alone, unless its header
 *   says otherwise. */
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
#include "status.h"
#include "tensor.h"
#include "transform.h"
#include "types.h"
#include "verify.h"
#include "workspace.h"

#endif
