/* The server's life: load, listen, reload on SIGHUP, and drain on SIGTERM. */
#include "serve/serve.h"

#include <signal.h>

#include "progress.h"
#include "serve/document.h"
#include "serve/http.h"

static sem_t signalled;
static atomic_bool must_reload;
static atomic_bool must_stop;

/* A second Ctrl-C doesn't wait for the drain. */
static void on_signal(int number)
{
    if (number == SIGINT)
        signal(SIGINT, SIG_DFL);
    *(number == SIGHUP ? &must_reload : &must_stop) = true;
    sem_post(&signalled);
}

static void catch_signals(void)
{
    const struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
    sem_init(&signalled, 0, 0);
    sigaction(SIGHUP, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

/* People copy a new model over the old one, which would crash a server that had mapped it. */
static outcome read_files_by_default(const job *j)
{
    for (size_t i = 0; i < j->args->count; i++) {
        const argument *given = &j->args->items[i];
        if (given->id == FLAG_OPTION && strncmp(given->value, "mmap=", strlen("mmap=")) == 0)
            return OUTCOME_DONE;
    }
    return check(nt_context_set_option(j->ctx, "mmap", "0"));
}

static void announce(const job *j, const listener *l, repository *repo)
{
    if (job_wants_json(j)) {
        json out = json_start();
        json_text(&out, "url", text_get(&l->url));
        json_int(&out, "port", l->port);
        repository_write_index(repo, &out, "models");
        json_finish(&out);
    } else {
        repository_print(repo);
        print_line("Listening on %s", text_get(&l->url));
    }
    fflush(stdout);
}

static outcome listen_until_stopped(const job *j, listener *l, repository *repo,
                                    const serve_settings *settings)
{
    http_server *server = http_start(l, repo, settings);
    if (!server)
        return OUTCOME_FAILED;
    sigaction(SIGINT, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_RESTART }, NULL);
    announce(j, l, repo);
    while (!must_stop) {
        sem_wait(&signalled);
        if (atomic_exchange(&must_reload, false) && !must_stop && repository_load_all(repo) == OUTCOME_DONE)
            complain("the models are reloaded");
    }
    http_stop(server);
    return OUTCOME_DONE;
}

outcome serve(job *j)
{
    serve_settings settings;
    outcome result = settings_read(j->args, &settings);
    if (result != OUTCOME_DONE)
        return result;
    catch_signals();
    progress_hide();
    documents_start();

    listener l;
    repository *repo = repository_create(j, &settings);
    result = listener_bind(&l, &settings);
    if (result == OUTCOME_DONE)
        result = read_files_by_default(j);
    if (result == OUTCOME_DONE)
        result = repository_load_all(repo);
    if (result == OUTCOME_DONE && !must_stop && !progress_is_interrupted())
        result = listen_until_stopped(j, &l, repo, &settings);
    listener_close(&l);
    repository_destroy(repo);
    documents_stop();
    return result;
}
