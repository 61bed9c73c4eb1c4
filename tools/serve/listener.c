#include "serve/listener.h"

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LOOPBACK_NETWORK = 127
};

static bool try_address(listener *l, const struct addrinfo *address)
{
    struct sockaddr_storage own;
    socklen_t size = sizeof own;
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    listener_close(l);
    l->socket = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (l->socket < 0 || setsockopt(l->socket, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) != 0 ||
        bind(l->socket, address->ai_addr, address->ai_addrlen) != 0 ||
        getsockname(l->socket, (struct sockaddr *)&own, &size) != 0 ||
        getnameinfo((struct sockaddr *)&own, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return false;
    bool needs_brackets = address->ai_family == AF_INET6;
    text_add(&l->url, "http://%s%s%s:%s", needs_brackets ? "[" : "", host, needs_brackets ? "]" : "", port);
    l->port = (int)strtol(port, NULL, 10);
    return true;
}

outcome listener_bind(listener *l, const serve_settings *settings)
{
    *l = (listener){ .socket = -1 };
    char port[NI_MAXSERV];
    snprintf(port, sizeof port, "%" PRId64, settings->port);
    const struct addrinfo wanted = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
    struct addrinfo *addresses = NULL;
    int error = getaddrinfo(settings->host, port, &wanted, &addresses);
    if (error)
        return reject_value(&(argument){ FLAG_HOST, settings->host }, gai_strerror(error));
    const struct addrinfo *address = addresses;
    while (address && !try_address(l, address))
        address = address->ai_next;
    bool is_bound = address != NULL;
    if (!is_bound)
        complain("can't listen on port %s of %s: %s", port, settings->host, strerror(errno));
    freeaddrinfo(addresses);
    return is_bound ? OUTCOME_DONE : OUTCOME_FAILED;
}

outcome listener_listen(const listener *l)
{
    if (listen(l->socket, SOMAXCONN) == 0)
        return OUTCOME_DONE;
    complain("can't listen on %s: %s", text_get(&l->url), strerror(errno));
    return OUTCOME_FAILED;
}

void listener_close(listener *l)
{
    if (l->socket >= 0)
        close(l->socket);
    l->socket = -1;
    text_free(&l->url);
}

bool is_loopback(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == LOOPBACK_NETWORK;
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    return address->sa_family == AF_INET6 &&
           (IN6_IS_ADDR_LOOPBACK(six) || (IN6_IS_ADDR_V4MAPPED(six) && six->s6_addr[12] == LOOPBACK_NETWORK));
}
