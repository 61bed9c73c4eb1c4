#include "serve/connections.h"

#include <math.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <utlist.h>

#include "job.h"

enum {
    WATCH_INTERVAL_MS = 50,
    LINGER_MS = 1000 /* of silence */
};

struct connection {
    connection *prev;
    connection *next;
    connections *all;
    int socket;
    _Atomic double deadline_ms;
    bool has_request;
};

struct connections {
    double io_timeout_ms;
    pthread_t watcher;
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    connection *open;
    size_t n_requests;
    atomic_bool is_draining;
    bool is_stopping;
};

static void *watch(void *state)
{
    connections *all = state;
    pthread_mutex_lock(&all->lock);
    while (!all->is_stopping) {
        double now = now_ms();
        double next_ms = now + all->io_timeout_ms; /* no deadline that is set from now on comes sooner */
        for (connection *c = all->open; c; c = c->next) {
            double deadline_ms = c->deadline_ms;
            if (deadline_ms <= now)
                shutdown(c->socket, SHUT_RDWR); /* its own thread then closes it */
            else
                next_ms = fmin(next_ms, deadline_ms);
        }
        const struct timespec until = moment_at(fmax(next_ms, now + WATCH_INTERVAL_MS));
        pthread_cond_clockwait(&all->has_changed, &all->lock, CLOCK_MONOTONIC, &until);
    }
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

connections *connections_start(int64_t io_timeout_ms)
{
    connections *all = allocate(1, sizeof *all);
    *all = (connections){ .io_timeout_ms = (double)io_timeout_ms,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .has_changed = PTHREAD_COND_INITIALIZER };
    int error = pthread_create(&all->watcher, NULL, watch, all);
    if (!error)
        return all;
    complain("can't start a thread: %s", strerror(error));
    free(all);
    return NULL;
}

void connections_stop(connections *all)
{
    pthread_mutex_lock(&all->lock);
    all->is_stopping = true;
    pthread_cond_broadcast(&all->has_changed);
    pthread_mutex_unlock(&all->lock);
    pthread_join(all->watcher, NULL);
    pthread_cond_destroy(&all->has_changed);
    pthread_mutex_destroy(&all->lock);
    free(all);
}

void connections_refuse_more(connections *all)
{
    all->is_draining = true;
}

void connections_drain(connections *all)
{
    pthread_mutex_lock(&all->lock);
    while (all->n_requests > 0)
        pthread_cond_wait(&all->has_changed, &all->lock);
    pthread_mutex_unlock(&all->lock);
}

bool connections_are_draining(const connections *all)
{
    return all->is_draining;
}

connection *connection_open(connections *all, int socket)
{
    connection *c = allocate(1, sizeof *c);
    c->all = all;
    c->socket = socket;
    connection_await_client(c);
    pthread_mutex_lock(&all->lock);
    DL_APPEND(all->open, c);
    pthread_mutex_unlock(&all->lock);
    return c;
}

void connection_close(connection *c)
{
    connection_end_request(c);
    pthread_mutex_lock(&c->all->lock);
    DL_DELETE(c->all->open, c);
    pthread_mutex_unlock(&c->all->lock);
    free(c);
}

bool connection_begin_request(connection *c)
{
    connection_await_client(c);
    pthread_mutex_lock(&c->all->lock);
    c->all->n_requests += !c->has_request;
    c->has_request = true;
    bool is_welcome = !c->all->is_draining;
    pthread_mutex_unlock(&c->all->lock);
    return is_welcome;
}

void connection_end_request(connection *c)
{
    connection_await_client(c);
    pthread_mutex_lock(&c->all->lock);
    c->all->n_requests -= c->has_request;
    c->has_request = false;
    if (c->all->is_draining)
        pthread_cond_broadcast(&c->all->has_changed);
    pthread_mutex_unlock(&c->all->lock);
}

void connection_await_client(connection *c)
{
    c->deadline_ms = now_ms() + c->all->io_timeout_ms;
}

void connection_await_server(connection *c)
{
    c->deadline_ms = INFINITY;
}

void connection_linger(const connection *c)
{
    char dropped[16384];
    shutdown(c->socket, SHUT_WR);
    struct pollfd waiting = { .fd = c->socket, .events = POLLIN };
    while (now_ms() < c->deadline_ms && poll(&waiting, 1, LINGER_MS) > 0 &&
           recv(c->socket, dropped, sizeof dropped, 0) > 0)
        continue;
}
