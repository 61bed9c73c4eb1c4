#include "backend/plugin_path.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "backend/plugin_folder.h"
#include "base/error.h"
#include "base/text.h"

#define SUFFIX ".so"
#define LIBRARY_STEM "libnettransform."

typedef struct search {
    const char *name;
    char path[PATH_MAX];
    nt_text_buffer tried;
} search;

static bool is_path(const char *text)
{
    const char *dot = strrchr(text, '.');
    return strchr(text, '/') || (dot && strcmp(dot, SUFFIX) == 0);
}

static bool look_in(search *s, const char *folder, size_t size, const char *subfolder)
{
    if (size == 0 || size >= PATH_MAX)
        return false;
    nt_text_append(&s->tried, "%s%.*s%s", s->tried.size ? ", " : "", (int)size, folder, subfolder);
    nt_text_buffer path = nt_text_begin(s->path, sizeof s->path);
    nt_text_append(&path, "%.*s%s/%s" SUFFIX, (int)size, folder, subfolder, s->name);
    struct stat info;
    return !path.is_cut && stat(s->path, &info) == 0 && S_ISREG(info.st_mode);
}

/* An empty entry does not mean the current folder, and a set-user-ID program ignores the variable. */
static bool look_in_search_path(search *s)
{
    for (const char *folder = secure_getenv("NETTRANSFORM_PLUGIN_PATH"); folder && *folder;) {
        size_t size = strcspn(folder, ":");
        if (look_in(s, folder, size, ""))
            return true;
        folder += size + (folder[size] == ':');
    }
    return false;
}

/* The shared library looks beside itself, so that an installation may be moved. */
static bool look_in_installation(search *s)
{
    static const char installed[] = NT_PLUGIN_FOLDER;
    Dl_info self;
    const char *slash = dladdr(installed, &self) && self.dli_fname ? strrchr(self.dli_fname, '/') : NULL;
    if (slash && strncmp(slash + 1, LIBRARY_STEM, strlen(LIBRARY_STEM)) == 0)
        return look_in(s, self.dli_fname, (size_t)(slash - self.dli_fname), "/nettransform");
    return look_in(s, installed, strlen(installed), "");
}

static nt_status check_file(const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0) {
        char reason[128];
        return nt_fail(NT_ERR_IO, "%s", strerror_r(errno, reason, sizeof reason));
    }
    return S_ISREG(info.st_mode) ? NT_OK : nt_fail(NT_ERR_IO, "it is not a file");
}

nt_status nt_plugin_find(const char *name_or_path, nt_arena *arena, const char **path)
{
    char tried[NT_MESSAGE_SIZE];
    search s = { .name = name_or_path, .tried = nt_text_begin(tried, sizeof tried) };
    if (is_path(name_or_path)) {
        if (check_file(name_or_path) != NT_OK)
            return nt_error_wrap(NT_ERR_IO, "plug-in '%s'", name_or_path);
        nt_text_buffer text = nt_text_begin(s.path, sizeof s.path);
        nt_text_append(&text, "%s%s", strchr(name_or_path, '/') ? "" : "./", name_or_path);
    } else if (!look_in_search_path(&s) && !look_in_installation(&s)) {
        return nt_fail(NT_ERR_NOT_FOUND, "there is no plug-in '%s': %s" SUFFIX " is not in %s", s.name,
                       s.name, tried);
    }
    *path = nt_arena_strdup(arena, s.path);
    return *path ? NT_OK : NT_ERR_MEMORY;
}

static bool lacks_a_segment(int file, uint64_t file_size)
{
    ElfW(Ehdr) header;
    ElfW(Phdr) segment;
    if (pread(file, &header, sizeof header, 0) != (ssize_t)sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof segment)
        return false; /* the dynamic linker says what is wrong */
    for (size_t i = 0; i < header.e_phnum; i++) {
        off_t at = (off_t)(header.e_phoff + i * sizeof segment);
        if (pread(file, &segment, sizeof segment, at) != (ssize_t)sizeof segment)
            return true;
        if (segment.p_type == PT_LOAD &&
            (segment.p_offset > file_size || segment.p_filesz > file_size - segment.p_offset))
            return true;
    }
    return false;
}

bool nt_plugin_is_cut_short(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    struct stat info;
    bool is_short = fstat(file, &info) == 0 && lacks_a_segment(file, (uint64_t)info.st_size);
    close(file);
    return is_short;
}
