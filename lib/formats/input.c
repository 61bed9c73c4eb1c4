#include "formats/input.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/error.h"

enum {
    FIRST_READ_SIZE = 64 * 1024,
    LEAST_LAZY_SIZE = 1024 * 1024
};

nt_status nt_fail_errno(const char *action)
{
    int number = errno;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return nt_fail(NT_ERR_IO, "%s: system error %d", action, number);
    nt_error_set("%s: %s", action, strerror_l(number, plain));
    freelocale(plain);
    return NT_ERR_IO;
}

typedef struct mapped_range {
    nt_allocator allocator;
    size_t size;
} mapped_range;

static void unmap(void *user, void *data)
{
    mapped_range *range = user;
    munmap(data, range->size);
    nt_free(&range->allocator, range);
}

/* On failure `data` is unmapped. */
static nt_status own_mapping(nt_input *input, void *data, size_t size)
{
    mapped_range *range = nt_alloc(input->allocator, 1, sizeof *range);
    if (!range) {
        munmap(data, size);
        return NT_ERR_MEMORY;
    }
    *range = (mapped_range){ *input->allocator, size };

    nt_tensor_memory memory = {
        .struct_size = sizeof memory, .data = data, .capacity = size, .release = unmap, .user = range
    };
    int64_t length = (int64_t)size;
    nt_status status = nt_tensor_borrow(input->allocator, NT_UINT8, 1, &length, &memory, &input->mapping);
    if (status != NT_OK) {
        unmap(range, data);
        return status;
    }
    input->mapping->is_mapped = true;
    input->bytes = (nt_bytes){ data, size };
    return NT_OK;
}

nt_status nt_tensor_lazy_zeros(const nt_allocator *allocator, nt_dtype dtype, int rank, const int64_t *dims,
                               nt_tensor **tensor)
{
    size_t size;
    NT_TRY(nt_shape_measure(dtype, rank, dims, NULL, &size));
    if (size < LEAST_LAZY_SIZE) {
        NT_TRY(nt_tensor_new(allocator, dtype, rank, dims, tensor));
        memset((*tensor)->view.data, 0, size);
        return NT_OK;
    }
    void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return nt_fail(NT_ERR_MEMORY, "out of memory for %zu bytes", size);
    nt_input pages = { .allocator = allocator };
    NT_TRY(own_mapping(&pages, data, size));
    pages.mapping->is_mapped = false; /* no file is behind them, so they must never be dropped */
    nt_status status = nt_tensor_alias(pages.mapping, dtype, rank, dims, tensor);
    nt_tensor_release(pages.mapping);
    return status;
}

static nt_status reserve(nt_input *input, size_t capacity)
{
    uint8_t *larger = nt_alloc_buffer(input->allocator, capacity);
    if (!larger)
        return NT_ERR_MEMORY;
    if (input->buffer)
        memcpy(larger, input->buffer, input->bytes.size);
    nt_free(input->allocator, input->buffer);
    input->buffer = larger;
    input->bytes.data = larger;
    return NT_OK;
}

static nt_status read_to_end(nt_input *input, int fd, size_t expected)
{
    size_t capacity =
        expected ? expected + 1 : FIRST_READ_SIZE; /* one more, to see the end without growing */
    NT_TRY(reserve(input, capacity));
    for (;;) {
        if (input->bytes.size == capacity) {
            if (!nt_mul_size(capacity, 2, &capacity))
                return nt_fail(NT_ERR_MEMORY, "the file is too large to read");
            NT_TRY(reserve(input, capacity));
        }
        ssize_t got = read(fd, (uint8_t *)input->buffer + input->bytes.size, capacity - input->bytes.size);
        if (got == 0)
            return NT_OK;
        if (got > 0)
            input->bytes.size += (size_t)got;
        else if (errno != EINTR)
            return nt_fail_errno("can't read the file");
    }
}

static nt_status take_content(nt_input *input, int fd, bool may_map)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return nt_fail_errno("can't read the file");
    if (S_ISDIR(info.st_mode))
        return nt_fail(NT_ERR_IO, "it is a directory, not a file");
    if ((uint64_t)info.st_size > PTRDIFF_MAX)
        return nt_fail(NT_ERR_UNSUPPORTED, "the file is too large for this machine");

    size_t size = S_ISREG(info.st_mode) ? (size_t)info.st_size : 0;
    if (may_map && size > 0) {
        void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (data != MAP_FAILED)
            return own_mapping(input, data, size);
    }
    return read_to_end(input, fd, size);
}

static nt_status open_path(nt_input *input, const char *path, bool may_map)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return nt_fail_errno("can't open the file");
    nt_status status = take_content(input, fd, may_map);
    close(fd);
    return status;
}

nt_status nt_input_open(const nt_allocator *allocator, const nt_source *source, bool may_map, nt_input *input)
{
    *input = (nt_input){ .allocator = allocator };
    if (source->data)
        input->bytes = (nt_bytes){ source->data, source->size };
    else if (source->path)
        NT_TRY(open_path(input, source->path, may_map));
    else
        return nt_fail(NT_ERR_ARGUMENT, "the source has neither a path nor data");
    if (input->bytes.size == 0)
        return nt_fail(NT_ERR_FORMAT, "the file is empty");
    return NT_OK;
}

static nt_status take_buffer(nt_input *input, nt_tensor **content)
{
    nt_tensor_memory memory = { .data = input->buffer, .capacity = input->bytes.size };
    int64_t size = (int64_t)input->bytes.size;
    NT_TRY(nt_tensor_borrow(input->allocator, NT_UINT8, 1, &size, &memory, content));
    (*content)->owns_data = true;
    input->buffer = NULL;
    return NT_OK;
}

nt_status nt_file_content(const nt_allocator *allocator, const char *path, bool may_map, nt_tensor **content)
{
    nt_input input = { .allocator = allocator };
    nt_status status = open_path(&input, path, may_map);
    *content = nt_tensor_retain(input.mapping);
    if (status == NT_OK && !input.mapping)
        status = take_buffer(&input, content);
    nt_input_close(&input);
    return status;
}

void nt_input_close(nt_input *input)
{
    if (input->mapping) {
        nt_tensor_drop_pages(input->mapping); /* what parsing touched has been copied */
        nt_tensor_release(input->mapping);
    }
    if (input->buffer)
        nt_free(input->allocator, input->buffer);
    *input = (nt_input){ 0 };
}
