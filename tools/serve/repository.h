/* The models by name. A reload is swapped in once it is ready, and the old one serves what it has begun. */
#ifndef NT_SERVE_REPOSITORY_H
#define NT_SERVE_REPOSITORY_H

#include "serve/scheduler.h"

typedef struct deployment {
    model *model;
    scheduler *scheduler;
    model_metrics *metrics;
    size_t n_users;
} deployment;

typedef struct repository repository;

repository *repository_create(const job *server, const serve_settings *settings);

/* No other call may be in progress. */
void repository_destroy(repository *repo);

/* Loads every model afresh, and unloads those whose files are gone. One that fails keeps serving as it was.
 */
outcome repository_load_all(repository *repo);

void repository_load(repository *repo, const char *name, reply *out);
void repository_unload(repository *repo, const char *name, reply *out);

/* NULL if no such model is loaded. Otherwise give it back. */
deployment *repository_borrow(repository *repo, const char *name);
void repository_give_back(repository *repo, deployment *d);

/* An array, for /v2/repository/index. */
void repository_write_index(repository *repo, json *out, const char *key);
void repository_print(repository *repo);
void repository_write_metrics(repository *repo, FILE *out);

#endif
