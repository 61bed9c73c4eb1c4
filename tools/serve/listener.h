/* The listening socket. */
#ifndef NT_SERVE_LISTENER_H
#define NT_SERVE_LISTENER_H

#include <sys/socket.h>

#include "serve/settings.h"
#include "text.h"

typedef struct listener {
    int socket;
    int port; /* the one that it got */
    text url;
} listener;

/* Takes the address, so that a clash shows before any model is loaded, but doesn't listen yet. Close it
 * whatever the outcome. */
outcome listener_bind(listener *l, const serve_settings *settings);
outcome listener_listen(const listener *l);
void listener_close(listener *l);

bool is_loopback(const struct sockaddr *address);

#endif
