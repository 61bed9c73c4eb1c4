/* HTTP, by libmicrohttpd. Each connection has a thread, which reads its requests and waits for their answers.
 * So a large body never holds up another client. */
#ifndef NT_SERVE_HTTP_H
#define NT_SERVE_HTTP_H

#include "serve/listener.h"
#include "serve/repository.h"

typedef struct http_server http_server;

/* On failure it has complained, and gives NULL. */
http_server *http_start(listener *l, repository *repo, const serve_settings *settings);

/* Takes no more connections, and returns once the requests that have begun are answered. */
void http_stop(http_server *server);

#endif
