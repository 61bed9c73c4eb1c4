#include "serve/http.h"

#include <microhttpd.h>
#include <stdlib.h>

#include "serve/connections.h"
#include "serve/routes.h"

#define JSON_SIZE_HEADER "Inference-Header-Content-Length"

enum {
    CONNECTION_MEMORY = 16 * 1024 /* for the headers and a piece of the body; it is zeroed for each request */
};

struct http_server {
    listener *listener;
    repository *repo;
    const serve_settings *settings;
    connections *connections;
    struct MHD_Daemon *daemon;
};

/* One request, from its first line on. */
typedef struct exchange {
    connection *connection;
    bool is_welcome;
    bool has_headers;
    bool is_too_large;
    bool is_out_of_memory;
    bool has_unread_body;
    char *body;
    size_t size;
    size_t capacity;
} exchange;

static void on_connection(void *user, struct MHD_Connection *link, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    const http_server *server = user;
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *state =
            connection_open(server->connections,
                            MHD_get_connection_info(link, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    else
        connection_close(*state);
}

static void *on_first_line(void *user, const char *target, struct MHD_Connection *link)
{
    (void)user;
    (void)target;
    exchange *e = allocate(1, sizeof *e);
    e->connection = MHD_get_connection_info(link, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    e->is_welcome = connection_begin_request(e->connection);
    return e;
}

static void on_end(void *user, struct MHD_Connection *link, void **state, enum MHD_RequestTerminationCode why)
{
    (void)user;
    (void)link;
    exchange *e = *state;
    if (!e)
        return;
    if (e->has_unread_body && why == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        connection_linger(e->connection);
    connection_end_request(e->connection);
    free(e->body);
    free(e);
    *state = NULL;
}

static const char *header(struct MHD_Connection *link, const char *name)
{
    return MHD_lookup_connection_value(link, MHD_HEADER_KIND, name);
}

/* A response can't be sent in the middle of a body, so one that outgrows the limit is dropped as it comes. */
static void add_to_body(exchange *e, const char *data, size_t size, size_t limit)
{
    e->is_too_large = e->is_too_large || size > limit - e->size;
    if (e->is_too_large || e->is_out_of_memory)
        return;
    if (size > e->capacity - e->size) {
        size_t capacity = e->size + size > 2 * e->capacity ? e->size + size : 2 * e->capacity;
        char *body = realloc(e->body, capacity);
        e->is_out_of_memory = !body;
        if (!body)
            return;
        e->body = body;
        e->capacity = capacity;
    }
    memcpy(e->body + e->size, data, size);
    e->size += size;
}

static enum MHD_Result send_reply(const http_server *server, struct MHD_Connection *link, const reply *r)
{
    struct MHD_Response *response = MHD_create_response_from_buffer(r->size, r->body, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(r->body);
        return MHD_NO;
    }
    char json_size[32];
    snprintf(json_size, sizeof json_size, "%zu", r->json_size);
    const char *const headers[][2] = {
        { MHD_HTTP_HEADER_CONTENT_TYPE, r->content_type },
        { JSON_SIZE_HEADER, r->json_size > 0 ? json_size : NULL },
        { MHD_HTTP_HEADER_ALLOW, r->allowed_method },
        { MHD_HTTP_HEADER_CONNECTION, connections_are_draining(server->connections) ? "close" : NULL },
    };
    enum MHD_Result result = MHD_YES;
    for (size_t i = 0; i < sizeof headers / sizeof *headers && result == MHD_YES; i++)
        result = headers[i][1] ? MHD_add_response_header(response, headers[i][0], headers[i][1]) : MHD_YES;
    if (result == MHD_YES)
        result = MHD_queue_response(link, r->status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result answer(const http_server *server, struct MHD_Connection *link, exchange *e,
                              const char *method, const char *path)
{
    const struct sockaddr *client =
        MHD_get_connection_info(link, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    const http_call call = { .method = method,
                             .path = path,
                             .json_size = header(link, JSON_SIZE_HEADER),
                             .encoding = header(link, MHD_HTTP_HEADER_CONTENT_ENCODING),
                             .body = { e->body ? e->body : "", e->size },
                             .is_too_large = e->is_too_large,
                             .is_local = is_loopback(client) && !header(link, "Origin") };
    reply r = { 0 };
    connection_await_server(e->connection);
    if (!e->is_welcome)
        reply_error(&r, HTTP_UNAVAILABLE, "the server is shutting down");
    else if (e->is_out_of_memory)
        reply_error(&r, HTTP_UNAVAILABLE, "the server is out of memory");
    else
        routes_answer(server->repo, server->settings, &call, &r);
    connection_await_client(e->connection);
    return send_reply(server, link, &r);
}

/* Called for the headers, for each piece of the body, and once more at its end. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *link, const char *path,
                                  const char *method, const char *version, const char *piece,
                                  size_t *piece_size, void **state)
{
    (void)version;
    const http_server *server = user;
    size_t limit = (size_t)server->settings->max_body_bytes;
    exchange *e = *state;
    if (!e->has_headers) {
        const char *declared = header(link, MHD_HTTP_HEADER_CONTENT_LENGTH);
        e->has_headers = true;
        e->is_too_large = e->has_unread_body = declared && strtoull(declared, NULL, 10) > limit;
        return e->is_too_large ? answer(server, link, e, method, path) : MHD_YES;
    }
    if (*piece_size == 0)
        return answer(server, link, e, method, path);
    add_to_body(e, piece, *piece_size, limit);
    *piece_size = 0;
    return MHD_YES;
}

http_server *http_start(listener *l, repository *repo, const serve_settings *settings)
{
    connections *all = listener_listen(l) == OUTCOME_DONE ? connections_start(settings->io_timeout_ms) : NULL;
    if (!all)
        return NULL;
    http_server *server = allocate(1, sizeof *server);
    *server = (http_server){ .listener = l, .repo = repo, .settings = settings, .connections = all };
    struct MHD_OptionItem options[] = {
        { MHD_OPTION_LISTEN_SOCKET, l->socket, NULL },
        { MHD_OPTION_CONNECTION_LIMIT, settings->max_connections, NULL },
        { MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, NULL },
        { MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server },
        { MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)on_first_line, server },
        { MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_end, server },
        { MHD_OPTION_END, 0, NULL },
    };
    server->daemon =
        MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL,
                         NULL, on_request, server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (server->daemon)
        return server;
    complain("libmicrohttpd can't start");
    connections_stop(all);
    free(server);
    return NULL;
}

void http_stop(http_server *server)
{
    connections_refuse_more(server->connections);
    MHD_quiesce_daemon(server->daemon);
    shutdown(server->listener->socket, SHUT_RDWR); /* new clients are refused at once, and can go elsewhere */
    connections_drain(server->connections);
    MHD_stop_daemon(server->daemon);
    connections_stop(server->connections);
    free(server);
}
