#include "whole_file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "text.h"

typedef struct content {
    void (*write)(FILE *stream, const void *user);
    const void *user;
} content;

/* These give 0 or an errno. */

static int fill_and_close(FILE *stream, const content *c)
{
    errno = 0;
    c->write(stream, c->user);
    bool is_written = fflush(stream) == 0 && !ferror(stream);
    if (is_written && fsync(fileno(stream)) != 0 && errno != EINVAL)
        is_written = false;
    int error = errno != 0 ? errno : EIO;
    if (fclose(stream) != 0 && is_written)
        return errno;
    return is_written ? 0 : error;
}

static int write_in_place(const char *path, const content *c)
{
    FILE *stream = fopen(path, "w");
    return stream ? fill_and_close(stream, c) : errno;
}

/* `old` is NULL if there is no such file yet. */
static int replace(const char *path, const struct stat *old, const content *c)
{
    const char *slash = strrchr(path, '/');
    text temporary = { 0 };
    text_add(&temporary, "%.*s.nt-%ld.tmp", slash ? (int)(slash + 1 - path) : 0, path, (long)getpid());
    FILE *stream = fopen(text_get(&temporary), "wx");
    int error = errno;
    if (stream) {
        if (old)
            fchmod(fileno(stream), old->st_mode & 0777);
        error = fill_and_close(stream, c);
        if (!error && rename(text_get(&temporary), path) != 0)
            error = errno;
        if (error)
            unlink(text_get(&temporary));
    }
    text_free(&temporary);
    return error;
}

static int write_file(const char *path, const content *c)
{
    struct stat old;
    if (stat(path, &old) != 0)
        return replace(path, NULL, c);
    if (!S_ISREG(old.st_mode))
        return write_in_place(path, c);
    char *target = realpath(path, NULL); /* so that a link stays one */
    int error = target ? replace(target, &old, c) : errno;
    free(target);
    return error;
}

outcome write_whole_file(const char *path, void (*write_content)(FILE *stream, const void *user),
                         const void *user)
{
    int error = write_file(path, &(content){ write_content, user });
    if (error)
        complain("%s: can't write the file: %s", path, strerror(error));
    return error ? OUTCOME_FAILED : OUTCOME_DONE;
}
