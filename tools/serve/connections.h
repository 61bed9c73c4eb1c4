/* The open connections: cutting off those that dawdle, and waiting for those that are at work.
 *
 * libmicrohttpd's own timeout only counts silence, so a client that sends a byte now and then would hold its
 * thread for ever. */
#ifndef NT_SERVE_CONNECTIONS_H
#define NT_SERVE_CONNECTIONS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct connections connections;
typedef struct connection connection;

/* On failure it has complained, and gives NULL. */
connections *connections_start(int64_t io_timeout_ms);
void connections_stop(connections *all);

/* The first starts the drain, and the second returns once every request that has begun has ended. */
void connections_refuse_more(connections *all);
void connections_drain(connections *all);
bool connections_are_draining(const connections *all);

connection *connection_open(connections *all, int socket);
void connection_close(connection *c);

/* Each of these gives the client its time afresh. The first gives false if the server is draining. */
bool connection_begin_request(connection *c);
void connection_await_client(connection *c);
void connection_end_request(connection *c);

/* The server's own work has a deadline of its own. */
void connection_await_server(connection *c);

/* Reads and drops what the client is still sending, until it closes. Closing on unread data would reset the
 * connection, and the client would never see the response. */
void connection_linger(const connection *c);

#endif
