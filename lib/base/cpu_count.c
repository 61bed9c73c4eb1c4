#include "base/cpu_count.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum {
    TEXT_SIZE = 4096
};

static size_t lesser(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* A file that can't be read is as good as empty. stdio would allocate behind the host's back. */
static void read_small_file(const char *path, char *text, size_t capacity)
{
    text[0] = '\0';
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    ssize_t size = read(file, text, capacity - 1);
    if (size > 0)
        text[size] = '\0';
    close(file);
}

/* The first or second word of a file as a number; 0 if it is anything else, such as "max" or "-1". */
static int64_t read_number(const char *folder, const char *name, bool is_second)
{
    char path[TEXT_SIZE];
    nt_text_buffer buffer = nt_text_begin(path, sizeof path);
    nt_text_append(&buffer, "%s/%s", folder, name);
    char text[64];
    read_small_file(path, text, sizeof text);
    const char *word = is_second ? text + strcspn(text, " ") : text;
    int64_t number = 0;
    return nt_span_to_count(nt_span_trimmed(word, word + strcspn(word, is_second ? "\n" : " \n")), &number)
               ? number
               : 0;
}

static size_t quota_of(const char *folder)
{
    int64_t quota = read_number(folder, "cpu.max", false);
    int64_t period = quota ? read_number(folder, "cpu.max", true) : 0;
    if (!quota) {
        quota = read_number(folder, "cpu.cfs_quota_us", false);
        period = quota ? read_number(folder, "cpu.cfs_period_us", false) : 0;
    }
    return period ? (size_t)((quota - 1) / period + 1) : SIZE_MAX;
}

/* A container often sees its own cgroup at the top, under a path that doesn't exist: hence every ancestor. */
static size_t tightest_quota(const char *mount, const char *hierarchy, const char *group)
{
    char folder[TEXT_SIZE];
    nt_text_buffer buffer = nt_text_begin(folder, sizeof folder);
    nt_text_append(&buffer, "%s/%s", mount, hierarchy);
    char *below_top = folder + buffer.size;
    nt_text_append(&buffer, "%s", group);
    size_t limit = quota_of(folder);
    for (char *slash = strrchr(below_top, '/'); slash; slash = strrchr(below_top, '/')) {
        *slash = '\0';
        limit = lesser(limit, quota_of(folder));
    }
    return limit;
}

/* Version 2 has one hierarchy, which lists no controllers. */
static bool controls_cpu(const char *controllers)
{
    nt_span name;
    for (const char *cursor = nt_first_item(controllers); nt_next_item(&cursor, &name);) {
        if (name.size == 3 && memcmp(name.start, "cpu", 3) == 0)
            return true;
    }
    return *controllers == '\0';
}

size_t nt_cgroup_cpu_limit(const char *membership, const char *mount)
{
    char text[TEXT_SIZE];
    read_small_file(membership, text, sizeof text);
    size_t limit = SIZE_MAX;
    char *rest = NULL;
    /* Each line is "NUMBER:CONTROLLERS:PATH". */
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(controllers + 1, ':') : NULL;
        if (!group)
            continue;
        *group = '\0';
        if (controls_cpu(controllers + 1))
            limit = lesser(limit, tightest_quota(mount, controllers + 1, group + 1));
    }
    return limit;
}

static size_t cpus_in_affinity_mask(void)
{
#if defined(__linux__)
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) == 0)
        return (size_t)CPU_COUNT(&mask);
#endif
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (size_t)online : 1;
}

size_t nt_usable_cpus(void)
{
    return lesser(cpus_in_affinity_mask(), nt_cgroup_cpu_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
}
