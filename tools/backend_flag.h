/* --backend [NEW_NAME=]NAME_OR_PATH[:KEY=VALUE,...] */
#ifndef NT_TOOLS_BACKEND_FLAG_H
#define NT_TOOLS_BACKEND_FLAG_H

#include "job.h"

/* Loads the plug-ins that the flags name, and sets the option `backends` to all the backends that they mean.
 */
outcome backend_flags_apply(job *j);

#endif
