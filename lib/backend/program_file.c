#include "backend/program_file.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/error.h"
#include "formats/output.h"

#define MAGIC "NTPROGRM"

enum {
    FORMAT_VERSION = 1
};

typedef struct header {
    char magic[sizeof MAGIC - 1];
    uint64_t version;
    uint64_t size; /* of the program */
    nt_digest key;
    nt_digest checksum; /* of the program */
    uint8_t zeros[40];
} header;

_Static_assert(sizeof(header) % NT_BUFFER_ALIGNMENT == 0, "the program that follows must be aligned");

static header header_for(const nt_program_file *entry, nt_bytes program)
{
    nt_sha256 hash = nt_sha256_begin();
    nt_sha256_add(&hash, program.data, program.size);
    header made = { .version = FORMAT_VERSION,
                    .size = program.size,
                    .key = entry->key,
                    .checksum = nt_sha256_finish(&hash) };
    memcpy(made.magic, MAGIC, sizeof made.magic);
    return made;
}

nt_status nt_program_file_init(nt_program_file *entry, nt_arena *arena, const char *folder,
                               const nt_digest *key)
{
    const char *path = nt_arena_printf(arena, "%s/%s.ntprog", folder, nt_digest_format(key).text);
    *entry = (nt_program_file){ .arena = arena, .folder = folder, .path = path, .key = *key };
    return path ? NT_OK : NT_ERR_MEMORY;
}

static nt_status unwrap(const nt_program_file *entry, nt_bytes file, nt_bytes *program)
{
    header found;
    if (file.size < sizeof found || !nt_bytes_start_with(file, MAGIC))
        return nt_fail(NT_ERR_FORMAT, "it is damaged: it has no header");
    memcpy(&found, file.data, sizeof found);
    if (found.version != FORMAT_VERSION)
        return nt_fail(NT_ERR_FORMAT, "its format is version %" PRIu64 ", not %d", found.version,
                       FORMAT_VERSION);
    *program = nt_bytes_after(file, sizeof found);
    if (found.size != program->size)
        return nt_fail(NT_ERR_FORMAT, "it is damaged: its program has %zu bytes, not %" PRIu64, program->size,
                       found.size);
    header expected = header_for(entry, *program);
    if (memcmp(&found, &expected, sizeof found) != 0)
        return nt_fail(NT_ERR_FORMAT, "it is damaged: its key or its checksum is wrong");
    return NT_OK;
}

static void release_content(void *content)
{
    nt_tensor_release(content);
}

nt_status nt_program_file_read(const nt_program_file *entry, nt_bytes *program)
{
    struct stat info;
    if (stat(entry->path, &info) != 0 && (errno == ENOENT || errno == ENOTDIR))
        return nt_fail(NT_ERR_NOT_FOUND, "there is no such entry");

    /* Not mapped: the bytes must stay those that were checked, even if the file is being copied over. */
    nt_tensor *content = NULL;
    NT_TRY(nt_file_content(&entry->arena->allocator, entry->path, false, &content));
    NT_TRY(nt_arena_defer(entry->arena, release_content, content));
    return unwrap(entry, (nt_bytes){ content->view.data, content->view.count }, program);
}

nt_status nt_program_file_write(const nt_program_file *entry, nt_bytes program)
{
    NT_TRY(nt_make_folders(entry->arena, entry->folder));
    header made = header_for(entry, program);
    nt_output output = { .path = entry->path,
                         .header = { (const uint8_t *)&made, sizeof made },
                         .data = program };
    return nt_write_outputs(entry->arena, &output, 1);
}
