#include "formats/data_files.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"

/* Paths */

static nt_status check_location(const char *location)
{
    if (*location == '/')
        return nt_fail(NT_ERR_FORMAT, "the path is absolute, and must stay in the model's folder");
    for (const char *part = location; *part; part += strspn(part, "/")) {
        size_t size = strcspn(part, "/");
        if (size == 2 && strncmp(part, "..", size) == 0)
            return nt_fail(NT_ERR_FORMAT, "the path has '..', and must stay in the model's folder");
        part += size;
    }
    return NT_OK;
}

/* With its last slash. */
static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

static nt_status resolve_beside(const char *model_path, const char *name, char *path)
{
    char joined[PATH_MAX];
    if (snprintf(joined, sizeof joined, "%.*s%s", (int)folder_length(model_path), model_path, name) >=
        PATH_MAX)
        return nt_fail(NT_ERR_IO, "can't open the file: the path is too long");
    return realpath(joined, path) ? NT_OK : nt_fail_errno("can't open the file");
}

static bool is_below(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    return strncmp(path, folder, size) == 0 && (path[size] == '/' || !path[size] || size == 1);
}

/* A hub's cache links the model and its data alike into one folder of blobs. */
static bool is_beside_real_model(const char *path, const char *model_path)
{
    char model[PATH_MAX];
    return realpath(model_path, model) && folder_length(model) == folder_length(path) &&
           strncmp(path, model, folder_length(model)) == 0;
}

nt_status nt_data_path_resolve(const char *model_path, const char *location, char *path, struct stat *info)
{
    if (stat(model_path, info) == 0 && !S_ISREG(info->st_mode))
        return nt_fail(NT_ERR_UNSUPPORTED, "the model comes through a pipe or device, so it has no folder");
    char folder[PATH_MAX];
    NT_TRY(resolve_beside(model_path, ".", folder));
    NT_TRY(resolve_beside(model_path, location, path));
    if (!is_below(path, folder) && !is_beside_real_model(path, model_path))
        return nt_fail(NT_ERR_FORMAT, "a link takes the path out of the model's folder");
    if (stat(path, info) != 0)
        return nt_fail_errno("can't open the file");
    return S_ISREG(info->st_mode) ? NT_OK : nt_fail(NT_ERR_IO, "it is not a regular file");
}

/* Files */

typedef struct inode {
    uint64_t device;
    uint64_t number;
} inode;

static inode inode_of(const struct stat *info)
{
    return (inode){ info->st_dev, info->st_ino };
}

const nt_data_file *nt_data_files_get(const nt_data_files *files, const struct stat *info)
{
    inode key = inode_of(info);
    return nt_name_map_get_bytes(&files->by_inode, &key, sizeof key);
}

static nt_status open_file(nt_arena *arena, nt_data_files *files, const nt_data_finder *finder,
                           const char *location, const nt_data_file **file)
{
    char path[PATH_MAX];
    struct stat info;
    NT_TRY(nt_data_path_resolve(finder->model_path, location, path, &info));
    *file = nt_data_files_get(files, &info);
    if (*file)
        return NT_OK;

    inode key = inode_of(&info);
    const inode *kept_key = nt_arena_copy(arena, &key, 1, sizeof key);
    nt_data_file *opened = nt_arena_alloc(arena, 1, sizeof *opened);
    if (!kept_key || !opened)
        return NT_ERR_MEMORY;
    *opened = (nt_data_file){ .is_on_disk = true, .info = info };
    NT_TRY(nt_file_content(&arena->allocator, path, finder->may_map, &opened->content));
    NT_TRY(nt_arena_keep_tensor(arena, opened->content));
    *file = opened;
    return nt_name_map_put_bytes(&files->by_inode, kept_key, sizeof key, opened);
}

static nt_status ask_resolver(nt_arena *arena, const nt_data_finder *finder, const char *location,
                              const nt_data_file **file)
{
    nt_data_file *given = nt_arena_alloc(arena, 1, sizeof *given);
    if (!given)
        return NT_ERR_MEMORY;
    nt_error_clear();
    nt_status status = finder->resolve(finder->user, location, &given->content);
    if (status != NT_OK)
        return nt_fail(status, "the resolver failed%s%s", *nt_last_error() ? ": " : "", nt_last_error());
    if (!given->content)
        return nt_fail(NT_ERR_NOT_FOUND, "the resolver gave no tensor");
    NT_TRY(nt_arena_keep_tensor(arena, given->content));
    const nt_view *view = &given->content->view;
    if (view->dtype != NT_UINT8 || view->location.kind != NT_MEMORY_HOST)
        return nt_fail(NT_ERR_ARGUMENT, "the resolver must give a uint8 tensor in host memory");
    atomic_store(&given->content->is_frozen, true);
    *file = given;
    return NT_OK;
}

static nt_status find_file(nt_arena *arena, nt_data_files *files, const nt_data_finder *finder,
                           const char *location, const nt_data_file **file)
{
    *file = nt_name_map_get(&files->by_location, location);
    if (*file)
        return NT_OK;
    NT_TRY(check_location(location));
    if (!finder || (!finder->resolve && !finder->model_path))
        return nt_fail(NT_ERR_ARGUMENT,
                       "a model in memory has no folder; load it with nt_net_load_resolving");
    files->by_location.arena = arena;
    files->by_inode.arena = arena;
    NT_TRY(finder->resolve ? ask_resolver(arena, finder, location, file)
                           : open_file(arena, files, finder, location, file));
    return nt_name_map_put(&files->by_location, location, *file);
}

/* Ranges */

/* `value` has no data if the key is absent. */
static nt_status find_entry(const NtOnnx__Tensor *message, const char *key, nt_span *value)
{
    *value = (nt_span){ 0 };
    for (size_t i = 0; i < message->n_external_data; i++) {
        const NtOnnx__Entry *entry = message->external_data[i];
        if (!entry->key || strcmp(entry->key, key) != 0)
            continue;
        if (value->start)
            return nt_fail(NT_ERR_FORMAT, "the %s of its external data is given twice", key);
        *value = (nt_span){ entry->value.len ? (const char *)entry->value.data : "", entry->value.len };
    }
    return NT_OK;
}

/* 0 if the key is absent. */
static nt_status read_count(const NtOnnx__Tensor *message, const char *key, int64_t *count)
{
    nt_span text;
    NT_TRY(find_entry(message, key, &text));
    *count = 0;
    if (text.start && !nt_span_to_count(text, count))
        return nt_fail(NT_ERR_FORMAT, "the %s of its external data, '%.*s', is not a count of bytes", key,
                       nt_span_width(text), text.start);
    return NT_OK;
}

static nt_status read_location(nt_arena *arena, const NtOnnx__Tensor *message, const char **location)
{
    nt_span text;
    NT_TRY(find_entry(message, "location", &text));
    if (text.size == 0 || memchr(text.start, 0, text.size))
        return nt_fail(NT_ERR_FORMAT, "its external data has no valid location");
    *location = nt_arena_strndup(arena, text.start, text.size);
    return *location ? NT_OK : NT_ERR_MEMORY;
}

/* Some writers give a length of 0 for none. */
static nt_status read_size(const NtOnnx__Tensor *message, size_t *size)
{
    int64_t length;
    NT_TRY(read_count(message, "length", &length));
    nt_dtype dtype = (nt_dtype)message->data_type;
    if (dtype == NT_STRING || message->has_raw_data)
        return nt_fail(NT_ERR_FORMAT, "it has external data, and %s too",
                       message->has_raw_data ? "raw data" : "strings");
    if (!nt_onnx_is_readable(message)) {
        *size = (size_t)length;
        return length > 0 ? NT_OK : nt_fail(NT_ERR_UNSUPPORTED, "its external data needs a length");
    }
    int rank = (int)message->n_dims;
    if (nt_shape_measure(dtype, rank, message->dims, NULL, size) != NT_OK)
        return NT_ERR_FORMAT;
    if (length != 0 && (uint64_t)length != *size)
        return nt_fail(NT_ERR_FORMAT, "%s%s takes %zu bytes, but the length of its external data is %" PRId64,
                       nt_dtype_name(dtype), nt_shape_format(rank, message->dims).text, *size, length);
    return NT_OK;
}

nt_status nt_data_range_find(nt_arena *arena, nt_data_files *files, const nt_data_finder *finder,
                             const NtOnnx__Tensor *message, nt_data_range *range)
{
    int64_t offset;
    size_t size;
    NT_TRY(read_location(arena, message, &range->location));
    NT_TRY(read_count(message, "offset", &offset));
    NT_TRY(read_size(message, &size));
    nt_status status = find_file(arena, files, finder, range->location, &range->file);
    if (status != NT_OK)
        return nt_error_wrap(status, "data file '%s'", range->location);

    const nt_view *content = &range->file->content->view;
    if ((uint64_t)offset > content->count || size > content->count - (size_t)offset)
        return nt_fail(NT_ERR_FORMAT,
                       "data file '%s' has %zu bytes, too few for %zu at offset %" PRId64
                       "; is it truncated?",
                       range->location, content->count, size, offset);
    range->bytes = (nt_bytes){ (const uint8_t *)content->data + offset, size };
    return NT_OK;
}
