/* A saved program is the source and the driver's binary of each of its kernels, in turn. Each is a 64-bit
 * size and that many bytes. The steps are worked out again on load, which costs little. */
#include "backends/opencl/program.h"

typedef struct entry {
    struct entry *next;
    const nt_cl_kernel *kernel;
    nt_string binary;
} entry;

static nt_status add_once(nt_cl_arena *arena, entry **link, const nt_cl_kernel *kernel)
{
    while (*link && (*link)->kernel != kernel)
        link = &(*link)->next;
    if (*link || !kernel)
        return NT_OK;
    *link = nt_cl_take(arena, 1, sizeof **link);
    if (!*link)
        return NT_ERR_MEMORY;
    (*link)->kernel = kernel;
    return nt_cl_kernel_binary(kernel, arena, &(*link)->binary);
}

/* With NULL `bytes` it only counts. */
static size_t write_field(char *bytes, size_t offset, nt_string field)
{
    uint64_t size = field.size;
    if (bytes) {
        memcpy(bytes + offset, &size, sizeof size);
        memcpy(bytes + offset + sizeof size, field.data, field.size);
    }
    return offset + sizeof size + field.size;
}

static size_t write_entries(char *bytes, const entry *entries)
{
    size_t size = 0;
    for (const entry *e = entries; e; e = e->next) {
        size = write_field(bytes, size, (nt_string){ e->kernel->source, strlen(e->kernel->source) });
        size = write_field(bytes, size, e->binary);
    }
    return size;
}

static nt_status save_in(nt_cl_arena *arena, const nt_cl_program *program, void **bytes, size_t *size)
{
    entry *entries = NULL;
    for (const nt_cl_step *step = program->steps; step; step = step->next) {
        NT_CL_TRY(add_once(arena, &entries, step->kernel));
        NT_CL_TRY(add_once(arena, &entries, step->unfold));
    }
    *size = write_entries(NULL, entries);
    *bytes = nt_host_allocate(arena->host, *size + 1);
    if (!*bytes)
        return NT_ERR_MEMORY;
    write_entries(*bytes, entries);
    return NT_OK;
}

nt_status nt_cl_save(void *self, const nt_graph *graph, void *program, void **bytes, size_t *size)
{
    (void)self;
    nt_cl_arena arena = { .host = graph->host };
    nt_status status = save_in(&arena, program, bytes, size);
    nt_cl_arena_free(arena);
    return status;
}

static bool read_field(nt_string *rest, nt_string *field)
{
    uint64_t size = 0;
    if (rest->size < sizeof size)
        return false;
    memcpy(&size, rest->data, sizeof size);
    if (size > rest->size - sizeof size)
        return false;
    *field = (nt_string){ rest->data + sizeof size, size };
    *rest = (nt_string){ field->data + size, rest->size - sizeof size - size };
    return true;
}

nt_string nt_cl_saved_binary(nt_string saved, const char *source)
{
    nt_string text;
    nt_string binary;
    while (read_field(&saved, &text) && read_field(&saved, &binary)) {
        if (text.size == strlen(source) && memcmp(text.data, source, text.size) == 0)
            return binary;
    }
    return (nt_string){ 0 };
}
