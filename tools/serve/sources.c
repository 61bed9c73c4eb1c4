#include "serve/sources.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#define ONNX_SUFFIX ".onnx"

static bool is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* Sets `path` only if FOLDER/NAMESUFFIX is a file. */
static bool find_file(text *path, const char *folder, const char *name, const char *suffix)
{
    struct stat info;
    text_add(path, "%s/%s%s", folder, name, suffix);
    bool is_found = stat(text_get(path), &info) == 0 && S_ISREG(info.st_mode);
    if (!is_found)
        text_free(path);
    return is_found;
}

static bool find_net(model_source *source, const char *folder)
{
    if (find_file(&source->path, folder, "model", ONNX_SUFFIX))
        return true;
    if (!find_file(&source->path, folder, "predict_net", ".pb"))
        return false;
    find_file(&source->init, folder, "init_net", ".pb");
    return true;
}

static int is_numbered(const struct dirent *entry)
{
    return parse_number(entry->d_name, &(int64_t){ 0 });
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool find_latest_version(model_source *source, const char *folder)
{
    struct dirent **entries = NULL;
    bool is_found = false;
    for (int i = scandir(folder, &entries, is_numbered, versionsort); i-- > 0;) {
        text inner = { 0 };
        text_add(&inner, "%s/%s", folder, entries[i]->d_name);
        if (!is_found && find_net(source, text_get(&inner))) {
            text_add(&source->version, "%s", entries[i]->d_name);
            is_found = true;
        }
        text_free(&inner);
        free(entries[i]);
    }
    free(entries);
    return is_found;
}

static bool describe_entry(model_source *source, const char *folder, const char *entry)
{
    text path = { 0 };
    text_add(&path, "%s/%s", folder, entry);
    const char *dot = strrchr(entry, '.');
    bool is_found = false;
    if (is_folder(text_get(&path))) {
        text_add(&source->name, "%s", entry);
        is_found = find_latest_version(source, text_get(&path)) || find_net(source, text_get(&path));
    } else if (dot && strcmp(dot, ONNX_SUFFIX) == 0) {
        text_add(&source->name, "%.*s", (int)(dot - entry), entry);
        is_found = find_file(&source->path, folder, entry, "");
    }
    find_file(&source->flags, folder, text_get(&source->name), ".flags");
    text_free(&path);
    return is_found;
}

static outcome append(model_source **link, model_source *source)
{
    for (; *link; link = &(*link)->next) {
        if (strcmp(text_get(&(*link)->name), text_get(&source->name)) != 0)
            continue;
        complain("both %s and %s would be the model '%s'", text_get(&(*link)->path), text_get(&source->path),
                 text_get(&source->name));
        sources_free(source);
        return OUTCOME_FAILED;
    }
    if (source->version.size == 0)
        text_add(&source->version, "1");
    *link = source;
    return OUTCOME_DONE;
}

static outcome scan(const char *folder, model_source **sources)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, alphasort);
    outcome result = count < 0 ? OUTCOME_FAILED : OUTCOME_DONE;
    if (count < 0)
        complain("can't read the folder %s: %s", folder, strerror(errno));
    for (int i = 0; i < count; i++) {
        model_source *source = allocate(1, sizeof *source);
        if (result == OUTCOME_DONE && describe_entry(source, folder, entries[i]->d_name))
            result = append(sources, source);
        else
            sources_free(source);
        free(entries[i]);
    }
    free(entries);
    return result;
}

static outcome describe_file(const arguments *args, model_source **sources)
{
    const char *name = arguments_get(args, FLAG_NAME);
    if (name && strchr(name, '/'))
        return reject_value(&(argument){ FLAG_NAME, name },
                            "a name is part of a URL, so it can't hold a '/'");
    const char *slash = strrchr(args->model, '/');
    const char *file = slash ? slash + 1 : args->model;
    const char *dot = strrchr(file, '.');
    model_source *source = allocate(1, sizeof *source);
    if (name)
        text_add(&source->name, "%s", name);
    else
        text_add(&source->name, "%.*s", (int)(dot && dot > file ? (size_t)(dot - file) : strlen(file)), file);
    text_add(&source->path, "%s", args->model);
    if (arguments_have(args, FLAG_INIT))
        text_add(&source->init, "%s", arguments_get(args, FLAG_INIT));
    return append(sources, source);
}

outcome sources_find(const arguments *args, model_source **sources)
{
    *sources = NULL;
    if (!is_folder(args->model))
        return describe_file(args, sources);
    if (arguments_have(args, FLAG_NAME) || arguments_have(args, FLAG_INIT)) {
        complain("--name and --init are for one model, but %s is a folder", args->model);
        return OUTCOME_USAGE;
    }
    return scan(args->model, sources);
}

void sources_free(model_source *sources)
{
    while (sources) {
        model_source *next = sources->next;
        text *texts[] = { &sources->name, &sources->version, &sources->path, &sources->init,
                          &sources->flags };
        for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
            text_free(texts[i]);
        free(sources);
        sources = next;
    }
}
