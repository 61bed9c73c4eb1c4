/* Finds the file of a plug-in. */
#ifndef NT_BACKEND_PLUGIN_PATH_H
#define NT_BACKEND_PLUGIN_PATH_H

#include "base/arena.h"

/* `path` names a regular file, and holds a '/', so that the dynamic linker does no search of its own. */
nt_status nt_plugin_find(const char *name_or_path, nt_arena *arena, const char **path);

/* The dynamic linker would crash on such a file, as a copy that was interrupted leaves. */
bool nt_plugin_is_cut_short(const char *path);

#endif
