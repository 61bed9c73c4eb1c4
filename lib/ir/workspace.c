#include "ir/workspace.h"

#include "base/context.h"
#include "base/error.h"

/* Entries come and go, so this table is on the allocator, not on an arena. `ws` is in scope where these
 * expand. */
#define HASH_NONFATAL_OOM 1
#define uthash_malloc(bytes) nt_alloc(&ws->ctx->allocator, 1, bytes)
#define uthash_free(memory, bytes) nt_free(&ws->ctx->allocator, memory)
#include <uthash.h>

typedef struct entry {
    nt_tensor *tensor;
    UT_hash_handle hh;
    char name[];
} entry;

/* A tensor's last reference is never released under the lock, as that may call the host's code. */
struct nt_workspace {
    nt_context *ctx;
    pthread_mutex_t lock;
    entry *entries; /* oldest first */
};

static entry *find_entry(const nt_workspace *ws, const char *name)
{
    entry *found = NULL;
    HASH_FIND(hh, ws->entries, name, (unsigned)strlen(name), found);
    return found;
}

static nt_status add_entry(nt_workspace *ws, const char *name, nt_tensor *tensor)
{
    size_t size = strlen(name);
    entry *added = nt_alloc(&ws->ctx->allocator, 1, sizeof *added + size + 1);
    if (!added)
        return NT_ERR_MEMORY;
    memcpy(added->name, name, size + 1);
    HASH_ADD_KEYPTR(hh, ws->entries, added->name, (unsigned)size, added);
    if (!added->hh.tbl) {
        nt_free(&ws->ctx->allocator, added);
        return NT_ERR_MEMORY;
    }
    added->tensor = nt_tensor_retain(tensor);
    return NT_OK;
}

/* Returns the entry's reference to its tensor. */
static nt_tensor *remove_entry(nt_workspace *ws, entry *removed)
{
    nt_tensor *tensor = removed->tensor;
    HASH_DELETE(hh, ws->entries, removed);
    nt_free(&ws->ctx->allocator, removed);
    return tensor;
}

static void keep_oldest(nt_workspace *ws, size_t count)
{
    while (HASH_COUNT(ws->entries) > count) {
        const UT_hash_table *table = ws->entries->hh.tbl;
        nt_tensor_release(remove_entry(ws, ELMT_FROM_HH(table, table->tail)));
    }
}

static nt_status fail_absent(const char *name)
{
    return nt_fail(NT_ERR_NOT_FOUND, "the workspace has no tensor '%s'", name);
}

nt_status nt_workspace_create(nt_context *ctx, nt_workspace **ws)
{
    NT_REQUIRE(ws);
    *ws = NULL;
    NT_REQUIRE(ctx);
    *ws = nt_alloc(&ctx->allocator, 1, sizeof **ws);
    if (!*ws)
        return NT_ERR_MEMORY;
    (*ws)->ctx = nt_context_retain(ctx);
    (*ws)->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return NT_OK;
}

void nt_workspace_release(nt_workspace *ws)
{
    if (!ws)
        return;
    nt_context *ctx = ws->ctx;
    keep_oldest(ws, 0);
    pthread_mutex_destroy(&ws->lock);
    nt_free(&ctx->allocator, ws);
    nt_context_release(ctx);
}

nt_context *nt_workspace_context(const nt_workspace *ws)
{
    return ws->ctx;
}

nt_status nt_workspace_set(nt_workspace *ws, const char *name, nt_tensor *tensor)
{
    NT_REQUIRE(ws);
    NT_REQUIRE(name);
    NT_REQUIRE(tensor);
    if (!*name)
        return nt_fail(NT_ERR_ARGUMENT, "a tensor in a workspace needs a name that is not empty");
    if (nt_dtype_is_container(tensor->view.dtype))
        return nt_fail(NT_ERR_UNSUPPORTED, "'%s' is a sequence or an optional, which can't be a weight",
                       name);
    nt_status status = NT_OK;
    nt_tensor *replaced = NULL;
    pthread_mutex_lock(&ws->lock);
    entry *found = find_entry(ws, name);
    if (found) {
        replaced = found->tensor;
        found->tensor = nt_tensor_retain(tensor);
    } else {
        status = add_entry(ws, name, tensor);
    }
    if (status == NT_OK)
        atomic_store(&tensor->is_frozen, true);
    pthread_mutex_unlock(&ws->lock);
    nt_tensor_release(replaced);
    return status;
}

static nt_status add_unless_present(nt_workspace *ws, const nt_named_tensor *named)
{
    const entry *found = find_entry(ws, named->name);
    if (!found)
        return add_entry(ws, named->name, named->tensor);
    if (!nt_tensor_equal(found->tensor, named->tensor))
        return nt_fail(NT_ERR_ARGUMENT, "the workspace already holds a different tensor called '%s'",
                       named->name);
    return NT_OK;
}

nt_status nt_workspace_add_all(nt_workspace *ws, const nt_named_tensor *tensors, size_t count)
{
    nt_status status = NT_OK;
    pthread_mutex_lock(&ws->lock);
    size_t count_before = HASH_COUNT(ws->entries);
    for (size_t i = 0; i < count && status == NT_OK; i++) {
        if (tensors[i].tensor)
            status = add_unless_present(ws, &tensors[i]);
    }
    if (status != NT_OK)
        keep_oldest(ws, count_before);
    for (size_t i = 0; i < count && status == NT_OK; i++) {
        if (tensors[i].tensor)
            atomic_store(&tensors[i].tensor->is_frozen, true);
    }
    pthread_mutex_unlock(&ws->lock);
    return status;
}

nt_tensor *nt_workspace_find(nt_workspace *ws, const char *name)
{
    pthread_mutex_lock(&ws->lock);
    const entry *found = find_entry(ws, name);
    nt_tensor *tensor = found ? nt_tensor_retain(found->tensor) : NULL;
    pthread_mutex_unlock(&ws->lock);
    return tensor;
}

nt_status nt_workspace_get(nt_workspace *ws, const char *name, nt_tensor **tensor)
{
    NT_REQUIRE(tensor);
    *tensor = NULL;
    NT_REQUIRE(ws);
    NT_REQUIRE(name);
    nt_tensor *stored = nt_workspace_find(ws, name);
    if (!stored)
        return fail_absent(name);
    nt_status status = nt_tensor_aligned(stored, tensor);
    if (status == NT_OK) /* a copy must behave as the stored tensor would */
        atomic_store(&(*tensor)->is_frozen, true);
    nt_tensor_release(stored);
    return status;
}

bool nt_workspace_has(nt_workspace *ws, const char *name)
{
    if (!ws || !name)
        return false;
    pthread_mutex_lock(&ws->lock);
    bool is_present = find_entry(ws, name) != NULL;
    pthread_mutex_unlock(&ws->lock);
    return is_present;
}

nt_status nt_workspace_remove(nt_workspace *ws, const char *name)
{
    NT_REQUIRE(ws);
    NT_REQUIRE(name);
    pthread_mutex_lock(&ws->lock);
    entry *found = find_entry(ws, name);
    nt_tensor *removed = found ? remove_entry(ws, found) : NULL;
    pthread_mutex_unlock(&ws->lock);
    if (!removed)
        return fail_absent(name);
    nt_tensor_release(removed);
    return NT_OK;
}

void nt_workspace_each(nt_workspace *ws, void (*visit)(void *user, const char *name, const nt_view *view),
                       void *user)
{
    if (!ws || !visit)
        return;
    pthread_mutex_lock(&ws->lock);
    for (const entry *each = ws->entries; each; each = each->hh.next) {
        nt_view view = each->tensor->view;
        view.data = NULL;
        visit(user, each->name, &view);
    }
    pthread_mutex_unlock(&ws->lock);
}
