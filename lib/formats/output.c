#include "formats/output.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "formats/pack.h"
#include "formats/text.h"

enum {
    BUFFER_SIZE = 256 * 1024,
    MAX_TEMPORARY_NAMES = 10000
};

typedef struct destination {
    char path[PATH_MAX];      /* with links resolved, so that a link stays one */
    char temporary[PATH_MAX]; /* "" unless that file exists */
    char backup[PATH_MAX];    /* likewise: a second name for the file that is replaced */
    bool exists;
    struct stat info;
    nt_measured measured; /* of its message */
} destination;

typedef struct stream {
    ProtobufCBuffer base;
    const nt_measured *measured;
    int fd;
    int error; /* the first errno; a packer can't be told to stop */
    uint8_t *buffer;
    size_t used;
} stream;

static void write_through(stream *s, const uint8_t *data, size_t size)
{
    while (size > 0 && !s->error) {
        ssize_t written = write(s->fd, data, size);
        if (written >= 0) {
            data += written;
            size -= (size_t)written;
        } else if (errno != EINTR) {
            s->error = errno;
        }
    }
}

static void flush(stream *s)
{
    write_through(s, s->buffer, s->used);
    s->used = 0;
}

static void append(ProtobufCBuffer *base, size_t size, const uint8_t *data)
{
    stream *s = (stream *)base;
    if (size > BUFFER_SIZE - s->used)
        flush(s);
    if (size > BUFFER_SIZE) {
        write_through(s, data, size);
    } else if (size > 0) {
        memcpy(s->buffer + s->used, data, size);
        s->used += size;
    }
}

static void write_content(stream *s, const nt_output *output)
{
    if (output->is_text && !nt_text_write(output->message, &s->base))
        s->error = ENOMEM;
    if (output->message && !output->is_text)
        nt_message_stream(s->measured, &s->base);
    append(&s->base, output->header.size, output->header.data);
    append(&s->base, output->data.size, output->data.data);
    for (size_t i = 0; i < output->n_pieces; i++)
        append(&s->base, output->pieces[i].size, output->pieces[i].data);
    flush(s);
}

/* A pipe whose reader has gone must give an error, not a signal that ends the process. */
static void write_without_sigpipe(stream *s, const nt_output *output)
{
    sigset_t pipe_only;
    sigset_t before;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    write_content(s, output);
    if (s->error == EPIPE && !sigismember(&before, SIGPIPE))
        sigtimedwait(&pipe_only, NULL, &(struct timespec){ 0 });
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool is_written_in_place(const destination *to)
{
    return to->exists && !S_ISREG(to->info.st_mode);
}

static nt_status resolve_new_file(nt_arena *scratch, const char *path, destination *to)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *folder = slash ? nt_arena_strndup(scratch, path, (size_t)(name - path)) : ".";
    if (!folder)
        return NT_ERR_MEMORY;
    if (!realpath(folder, to->path))
        return nt_fail_errno("can't create the file");
    size_t used = strlen(to->path);
    if (!*name || strlen(name) + 2 > sizeof to->path - used)
        return nt_fail(NT_ERR_IO, "can't create the file: the path is empty or too long");
    snprintf(to->path + used, sizeof to->path - used, "/%s", name);
    return NT_OK;
}

static nt_status resolve(nt_arena *scratch, const char *path, destination *to)
{
    to->exists = stat(path, &to->info) == 0;
    if (!to->exists)
        return errno == ENOENT ? resolve_new_file(scratch, path, to) : nt_fail_errno("can't create the file");
    if (S_ISDIR(to->info.st_mode))
        return nt_fail(NT_ERR_IO, "it is a directory, not a file");
    if (!is_written_in_place(to) && !realpath(path, to->path))
        return nt_fail_errno("can't replace the file");
    return NT_OK;
}

/* Returns -1 with errno set on failure. */
static int create_temporary(destination *to)
{
    int folder_length = (int)(strrchr(to->path, '/') - to->path);
    mode_t mode = to->exists ? to->info.st_mode & 0777 : 0666;
    for (int attempt = 0; attempt < MAX_TEMPORARY_NAMES; attempt++) {
        char name[PATH_MAX];
        int length = snprintf(name, sizeof name, "%.*s/.nt-%ld-%d.tmp", folder_length, to->path,
                              (long)getpid(), attempt);
        if (length >= PATH_MAX) {
            errno = ENAMETOOLONG;
            break;
        }
        int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (fd >= 0) {
            memcpy(to->temporary, name, (size_t)length + 1);
            if (to->exists)
                fchmod(fd, mode); /* undoes the umask, where the file system has modes */
            return fd;
        }
        if (errno != EEXIST)
            break;
    }
    return -1;
}

static nt_status write_one(const nt_output *output, destination *to, uint8_t *buffer)
{
    bool in_place = is_written_in_place(to);
    stream s = { .base = { append }, .measured = &to->measured, .buffer = buffer };
    s.fd = in_place ? open(output->path, O_WRONLY | O_CLOEXEC) : create_temporary(to);
    if (s.fd < 0)
        return nt_fail_errno("can't create the file");

    write_without_sigpipe(&s, output);
    if (!in_place && !s.error && fsync(s.fd) != 0 && errno != EINVAL)
        s.error = errno;
    if (close(s.fd) != 0 && !s.error)
        s.error = errno;
    errno = s.error;
    return s.error ? nt_fail_errno("can't write the file") : NT_OK;
}

static nt_status prepare(nt_arena *scratch, const nt_output *output, destination *all, size_t index)
{
    if (output->message)
        NT_TRY(nt_message_measure(scratch, output->message, &all[index].measured));
    if (output->is_text)
        NT_TRY(nt_text_check_writable(output->message));
    NT_TRY(resolve(scratch, output->path, &all[index]));
    for (size_t i = 0; i < index; i++) {
        if (!is_written_in_place(&all[index]) && strcmp(all[i].path, all[index].path) == 0)
            return nt_fail(NT_ERR_ARGUMENT, "both outputs would go to the same file");
    }
    return NT_OK;
}

static nt_status commit(destination *to)
{
    if (*to->temporary && rename(to->temporary, to->path) != 0)
        return nt_fail_errno("can't replace the file");
    *to->temporary = '\0';
    return NT_OK;
}

/* On a file system without hard links there is none. */
static void make_backup(destination *to)
{
    if (!to->exists || !*to->temporary)
        return;
    int length = snprintf(to->backup, sizeof to->backup, "%s.old", to->temporary);
    if (length >= PATH_MAX || link(to->path, to->backup) != 0)
        *to->backup = '\0';
}

static void put_back(const destination *to)
{
    if (*to->backup)
        rename(to->backup, to->path);
    else if (!to->exists)
        unlink(to->path);
}

static nt_status naming(const nt_output *output, nt_status status)
{
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "%s", output->path);
}

static nt_status commit_all(const nt_output *outputs, destination *to, size_t count)
{
    for (size_t i = 0; i + 1 < count; i++)
        make_backup(&to[i]);
    for (size_t i = 0; i < count; i++) {
        nt_status status = commit(&to[i]);
        if (status == NT_OK)
            continue;
        for (size_t done = 0; done < i; done++)
            put_back(&to[done]);
        return naming(&outputs[i], status);
    }
    return NT_OK;
}

nt_status nt_write_outputs(nt_arena *scratch, const nt_output *outputs, size_t count)
{
    destination *to = nt_arena_alloc(scratch, count, sizeof *to);
    uint8_t *buffer = nt_alloc_buffer(&scratch->allocator, BUFFER_SIZE);
    nt_status status = to && buffer ? NT_OK : NT_ERR_MEMORY;
    for (size_t i = 0; i < count && status == NT_OK; i++)
        status = naming(&outputs[i], prepare(scratch, &outputs[i], to, i));
    for (size_t i = 0; i < count && status == NT_OK; i++)
        status = naming(&outputs[i], write_one(&outputs[i], &to[i], buffer));
    if (status == NT_OK)
        status = commit_all(outputs, to, count);

    for (size_t i = 0; to && i < count; i++) {
        if (*to[i].temporary)
            unlink(to[i].temporary);
        if (*to[i].backup)
            unlink(to[i].backup);
    }
    nt_free(&scratch->allocator, buffer);
    return status;
}

nt_status nt_make_folders(nt_arena *arena, const char *folder)
{
    char *path = nt_arena_printf(arena, "%s/", folder);
    if (!path)
        return NT_ERR_MEMORY;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        struct stat info;
        if (stat(path, &info) != 0 && mkdir(path, S_IRWXU | S_IRWXG | S_IRWXO) != 0 && errno != EEXIST) {
            nt_status status = nt_fail_errno("can't create the folder");
            return nt_error_wrap(status, "%s", path);
        }
        *slash = '/';
    }
    return NT_OK;
}
