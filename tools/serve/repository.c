#include "serve/repository.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>

/* It stays when its model is unloaded. */
typedef struct entry {
    struct entry *next;
    text name;
    deployment *current;
    text failure; /* of the latest load */
    model_metrics metrics;
} entry;

struct repository {
    const job *server;
    const serve_settings *settings;
    pthread_mutex_t change_lock; /* held through a load or unload, and enough for reading the entries */
    pthread_mutex_t lock;        /* for the entries and the counts of users */
    pthread_cond_t is_given_back;
    entry *entries;
};

repository *repository_create(const job *server, const serve_settings *settings)
{
    repository *repo = allocate(1, sizeof *repo);
    *repo = (repository){ .server = server,
                          .settings = settings,
                          .change_lock = PTHREAD_MUTEX_INITIALIZER,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .is_given_back = PTHREAD_COND_INITIALIZER };
    return repo;
}

static entry *find_entry(const repository *repo, const char *name)
{
    entry *e = repo->entries;
    while (e && strcmp(text_get(&e->name), name) != 0)
        e = e->next;
    return e;
}

static entry *find_or_add_entry(repository *repo, const char *name)
{
    entry *last = NULL;
    for (entry *e = repo->entries; e; e = e->next) {
        if (strcmp(text_get(&e->name), name) == 0)
            return e;
        last = e;
    }
    entry *made = allocate(1, sizeof *made);
    text_add(&made->name, "%s", name);
    made->metrics.model = text_get(&made->name);
    pthread_mutex_lock(&repo->lock);
    *(last ? &last->next : &repo->entries) = made;
    if (last)
        last->metrics.next = &made->metrics;
    pthread_mutex_unlock(&repo->lock);
    return made;
}

static void swap_in(repository *repo, entry *e, deployment *fresh)
{
    pthread_mutex_lock(&repo->lock);
    deployment *old = e->current;
    e->current = fresh;
    text_free(&e->failure);
    while (old && old->n_users > 0)
        pthread_cond_wait(&repo->is_given_back, &repo->lock);
    pthread_mutex_unlock(&repo->lock);
    if (old) {
        scheduler_stop(old->scheduler);
        model_free(old->model);
        free(old);
    }
#ifdef __GLIBC__
    malloc_trim(0); /* each thread that has loaded a model would otherwise keep that much memory */
#endif
}

static outcome load(repository *repo, const model_source *source)
{
    entry *e = find_or_add_entry(repo, text_get(&source->name));
    model *m = model_load(repo->server, repo->settings, source);
    scheduler *s = m ? scheduler_start(m, repo->settings, &e->metrics) : NULL;
    if (s) {
        deployment *fresh = allocate(1, sizeof *fresh);
        *fresh = (deployment){ .model = m, .scheduler = s, .metrics = &e->metrics };
        swap_in(repo, e, fresh);
        e->metrics.loads++;
        return OUTCOME_DONE;
    }
    if (m)
        model_free(m);
    e->metrics.failed_loads++;
    pthread_mutex_lock(&repo->lock);
    text_free(&e->failure);
    text_add(&e->failure, "%s", last_complaint());
    pthread_mutex_unlock(&repo->lock);
    complain("the model '%s' is not %s", text_get(&e->name),
             e->current ? "reloaded, and serves as before" : "loaded");
    return OUTCOME_FAILED;
}

static const model_source *find_source(const model_source *sources, const char *name)
{
    while (sources && strcmp(text_get(&sources->name), name) != 0)
        sources = sources->next;
    return sources;
}

outcome repository_load_all(repository *repo)
{
    pthread_mutex_lock(&repo->change_lock);
    model_source *sources = NULL;
    outcome found = sources_find(repo->server->args, &sources);
    outcome result = found;
    if (found == OUTCOME_DONE && !sources && !repo->entries) {
        complain("%s has no NAME.onnx, NAME/model.onnx or NAME/predict_net.pb", repo->server->args->model);
        result = OUTCOME_FAILED;
    }
    for (entry *e = repo->entries; e && found == OUTCOME_DONE; e = e->next) {
        if (!find_source(sources, text_get(&e->name)))
            swap_in(repo, e, NULL);
    }
    for (const model_source *source = sources; source && found == OUTCOME_DONE; source = source->next)
        result = load(repo, source) == OUTCOME_DONE ? result : OUTCOME_FAILED;
    sources_free(sources);
    pthread_mutex_unlock(&repo->change_lock);
    return result;
}

static void reply_done(reply *out)
{
    json empty = reply_begin_json(out, HTTP_OK);
    reply_end_json(out, &empty);
}

/* The name is only compared with those that the folder lists, and never becomes part of a path. */
void repository_load(repository *repo, const char *name, reply *out)
{
    pthread_mutex_lock(&repo->change_lock);
    model_source *sources = NULL;
    if (sources_find(repo->server->args, &sources) != OUTCOME_DONE)
        reply_error(out, HTTP_BAD_REQUEST, "%s", last_complaint());
    else if (!find_source(sources, name))
        reply_error(out, HTTP_NOT_FOUND, "there are no files for a model '%s'", name);
    else if (load(repo, find_source(sources, name)) != OUTCOME_DONE)
        reply_error(out, HTTP_BAD_REQUEST, "%s", text_get(&find_entry(repo, name)->failure));
    else
        reply_done(out);
    sources_free(sources);
    pthread_mutex_unlock(&repo->change_lock);
}

void repository_unload(repository *repo, const char *name, reply *out)
{
    pthread_mutex_lock(&repo->change_lock);
    entry *e = find_entry(repo, name);
    if (e) {
        swap_in(repo, e, NULL);
        reply_done(out);
    } else {
        reply_error(out, HTTP_NOT_FOUND, "there is no model '%s'", name);
    }
    pthread_mutex_unlock(&repo->change_lock);
}

deployment *repository_borrow(repository *repo, const char *name)
{
    pthread_mutex_lock(&repo->lock);
    const entry *e = find_entry(repo, name);
    deployment *d = e ? e->current : NULL;
    if (d)
        d->n_users++;
    pthread_mutex_unlock(&repo->lock);
    return d;
}

void repository_give_back(repository *repo, deployment *d)
{
    pthread_mutex_lock(&repo->lock);
    if (--d->n_users == 0)
        pthread_cond_signal(&repo->is_given_back);
    pthread_mutex_unlock(&repo->lock);
}

void repository_write_index(repository *repo, json *out, const char *key)
{
    pthread_mutex_lock(&repo->lock);
    json_begin_array(out, key);
    for (const entry *e = repo->entries; e; e = e->next) {
        json_begin_object(out, NULL);
        json_text(out, "name", text_get(&e->name));
        if (e->current)
            json_text(out, "version", text_get(&e->current->model->version));
        json_text(out, "state", e->current ? "READY" : "UNAVAILABLE");
        json_text(out, "reason", e->current || e->failure.size > 0 ? text_get(&e->failure) : "unloaded");
        json_end_object(out);
    }
    json_end_array(out);
    pthread_mutex_unlock(&repo->lock);
}

void repository_print(repository *repo)
{
    pthread_mutex_lock(&repo->lock);
    for (const entry *e = repo->entries; e; e = e->next) {
        const model *m = e->current ? e->current->model : NULL;
        if (m && m->batch_rows > 1)
            print_line("Serving '%s', in batches of up to %" PRId64 " rows", text_get(&m->name),
                       m->batch_rows);
        else if (m)
            print_line("Serving '%s', without batching: %s", text_get(&m->name), text_get(&m->why_unbatched));
    }
    pthread_mutex_unlock(&repo->lock);
}

void repository_write_metrics(repository *repo, FILE *out)
{
    pthread_mutex_lock(&repo->lock);
    metrics_write(out, repo->entries ? &repo->entries->metrics : NULL);
    pthread_mutex_unlock(&repo->lock);
}

void repository_destroy(repository *repo)
{
    while (repo->entries) {
        entry *e = repo->entries;
        swap_in(repo, e, NULL);
        repo->entries = e->next;
        text_free(&e->name);
        free(e);
    }
    pthread_mutex_destroy(&repo->change_lock);
    pthread_mutex_destroy(&repo->lock);
    pthread_cond_destroy(&repo->is_given_back);
    free(repo);
}
