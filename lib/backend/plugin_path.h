/* Finds the file of a plug-in. */
#ifndef NT_BACKEND_PLUGIN_PATH_H
#define NT_BACKEND_PLUGIN_PATH_H

#include "base/arena.h"

/* `path` names a regular file, and holds a '/', so that the dynamic linker does no search of its own. */
nt_status nt_plugin_find(const char *name_or_path, nt_arena *arena, const char **path);

#endif
