/* Plug-ins: backends in a shared object that links to nothing of the library's. docs/backends.md is the
 * guide.
 */
#ifndef NETTRANSFORM_PLUGIN_H
#define NETTRANSFORM_PLUGIN_H

#include "backend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Raised only by a change that growing a struct can't express. Older plug-ins keep loading. */
#define NT_PLUGIN_ABI 1

/* One load of a plug-in. Valid only during `load`, but its host lasts until the last `destroy` returns. */
typedef struct nt_loader nt_loader;
struct nt_loader {
    size_t struct_size;
    nt_host *host;
    const char *(*argument)(nt_loader *loader, const char *key);
    nt_status (*add_backend)(nt_loader *loader, const char *name, const nt_backend_vtable *vtable,
                             void *state);
};

/* The value of a load argument, valid as long as the host; NULL if it was not given. Those that `load` never
 * asks for are set as options of the backends that it adds. */
static inline const char *nt_loader_argument(nt_loader *loader, const char *key)
{
    return loader->argument(loader, key);
}

/* Adds an instance, as nt_backend_register_as does; a NULL name means the vtable's. Once this has succeeded,
 * `destroy` is called for `state` even if the load fails later. */
static inline nt_status nt_loader_add_backend(nt_loader *loader, const char *name,
                                              const nt_backend_vtable *vtable, void *state)
{
    return loader->add_backend(loader, name, vtable, state);
}

typedef struct nt_plugin {
    size_t struct_size;
    uint32_t abi; /* NT_PLUGIN_ABI */

    /* Adds one backend or more. It is called for each load, in any context and perhaps on several threads at
     * once, so keep what changes in each instance's state. */
    nt_status (*load)(nt_loader *loader);
} nt_plugin;

#if defined(__GNUC__)
#define NT_PLUGIN_EXPORT __attribute__((visibility("default")))
#else
#define NT_PLUGIN_EXPORT
#endif

/* The one function that a plug-in exports. NT_DEFINE_PLUGIN(load) defines it. */
NT_PLUGIN_EXPORT const nt_plugin *nt_plugin_entry(void);

#define NT_DEFINE_PLUGIN(load)                                                                               \
    const nt_plugin *nt_plugin_entry(void)                                                                   \
    {                                                                                                        \
        static const nt_plugin nt_this_plugin = { sizeof(nt_plugin), NT_PLUGIN_ABI, load };                  \
        return &nt_this_plugin;                                                                              \
    }

/* Loads a plug-in, and registers its backends after those that the context has: all of them, or none. It
 * stays loaded until the context and all that was made from it are gone. Nothing else in the library loads
 * one.
 *
 * `name_or_path` is a path if it holds a '/' or ends in ".so". Otherwise NAME.so is looked for in the folders
 * of $NETTRANSFORM_PLUGIN_PATH, and then in LIBDIR/nettransform. `arguments` is "KEY=VALUE,..." or NULL.
 * `as_name`, unless NULL, names the backend; several become NAME0, NAME1 and so on.
 *
 * A name that leads to no file is NT_ERR_NOT_FOUND, a path that can't be read NT_ERR_IO, and a plug-in for a
 * newer library NT_ERR_UNSUPPORTED. Any thread may call this at any time. */
NT_API nt_status nt_plugin_load(nt_context *ctx, const char *name_or_path, const char *arguments,
                                const char *as_name);

#ifdef __cplusplus
}
#endif

#endif
