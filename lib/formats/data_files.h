/* The files that hold an ONNX model's external data: finding them, and the part of one that a tensor names.
 */
#ifndef NT_FORMATS_DATA_FILES_H
#define NT_FORMATS_DATA_FILES_H

#include <sys/stat.h>

#include "base/name_map.h"
#include "formats/input.h"
#include "formats/onnx.pb-c.h"

typedef struct nt_data_file {
    nt_tensor *content;
    bool is_on_disk; /* else a resolver gave it */
    struct stat info;
} nt_data_file;

/* Those that a model was loaded with. */
typedef struct nt_data_files {
    nt_name_map by_location; /* of nt_data_file; two locations may lead to one */
    nt_name_map by_inode;
} nt_data_files;

/* Where a load looks for them: it asks the resolver if there is one, and else goes by the model's path. */
typedef struct nt_data_finder {
    nt_data_resolver resolve;
    void *user;
    const char *model_path; /* NULL for a model in memory */
    bool may_map;
} nt_data_finder;

typedef struct nt_data_range {
    const char *location;
    const nt_data_file *file;
    nt_bytes bytes;
} nt_data_range;

static inline bool nt_onnx_is_external(const NtOnnx__Tensor *message)
{
    return message->data_location == NT_ONNX__TENSOR__LOCATION__EXTERNAL;
}

/* Whether its elements are numbers that a tensor of ours can hold. */
static inline bool nt_onnx_is_readable(const NtOnnx__Tensor *message)
{
    nt_dtype dtype = (nt_dtype)message->data_type;
    return nt_dtype_is_defined(dtype) && dtype != NT_STRING && message->n_dims <= NT_MAX_RANK &&
           !message->segment;
}

/* Finds an external tensor's bytes, without touching them. A file that `files` lacks is added to it, and kept
 * by `arena`. With no `finder`, nothing is added. */
nt_status nt_data_range_find(nt_arena *arena, nt_data_files *files, const nt_data_finder *finder,
                             const NtOnnx__Tensor *message, nt_data_range *range);

/* Gives the real path, in PATH_MAX bytes, of what a model at `model_path` would mean by `location`. It fails
 * if that is no file, or one that the model may not read. The model need not exist yet. */
nt_status nt_data_path_resolve(const char *model_path, const char *location, char *path, struct stat *info);

/* The one that is this file on disk, or NULL. */
const nt_data_file *nt_data_files_get(const nt_data_files *files, const struct stat *info);

#endif
