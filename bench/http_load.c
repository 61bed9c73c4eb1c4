/* Keeps connections to a server on this machine busy, and checks every answer.
 *
 *   http_load PORT CONNECTIONS SECONDS CASES
 *
 * CASES holds pairs of fields, each a 64-bit size and that many bytes: a whole HTTP request, and the float32
 * numbers that its response must end with. Prints the counts and latencies as JSON. */
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "job.h"

enum {
    MAX_CASES = 4096,
    RESPONSE_SIZE = 1 << 16,
    LATENCY_STEPS = 100000,
    STEPS_PER_MS = 100,
    PATIENCE_MS = 60000
};

static const float TOLERANCE = 1e-4F;

typedef struct load_case {
    nt_string request;
    nt_string expected;
} load_case;

typedef struct client {
    int socket;
    const load_case *asked;
    double asked_ms;
    size_t size;
    char response[RESPONSE_SIZE];
} client;

static load_case cases[MAX_CASES];
static size_t n_cases;
static size_t n_asked, n_right, n_wrong, n_errors;
static size_t latencies[LATENCY_STEPS];

static void must(bool holds, const char *what)
{
    if (holds)
        return;
    perror(what);
    exit(EXIT_FAILURE);
}

static bool read_field(FILE *file, nt_string *field)
{
    uint64_t size = 0;
    if (fread(&size, sizeof size, 1, file) != 1)
        return false;
    char *data = allocate(size, 1);
    *field = (nt_string){ data, size };
    return fread(data, 1, size, file) == size;
}

static void read_cases(const char *path)
{
    FILE *file = fopen(path, "rb");
    must(file, path);
    while (n_cases < MAX_CASES && read_field(file, &cases[n_cases].request) &&
           read_field(file, &cases[n_cases].expected))
        n_cases++;
    fclose(file);
    must(n_cases > 0, "there are no cases");
}

static void ask(client *c)
{
    c->asked = &cases[n_asked++ % n_cases];
    c->asked_ms = now_ms();
    c->size = 0;
    nt_string request = c->asked->request;
    must(send(c->socket, request.data, request.size, MSG_NOSIGNAL) == (ssize_t)request.size, "send");
}

static bool is_right(const client *c)
{
    nt_string expected = c->asked->expected;
    bool matches = c->size >= expected.size;
    for (size_t at = 0; matches && at < expected.size; at += sizeof(float)) {
        float got = 0;
        float wanted = 0;
        memcpy(&got, c->response + c->size - expected.size + at, sizeof got);
        memcpy(&wanted, expected.data + at, sizeof wanted);
        matches = fabsf(got - wanted) <= TOLERANCE * fmaxf(1, fabsf(wanted));
    }
    return matches;
}

/* Gives true once the whole response is there, and has then counted it. */
static bool receive(client *c)
{
    static const char length_header[] = "\r\nContent-Length: ";
    ssize_t size = recv(c->socket, c->response + c->size, sizeof c->response - 1 - c->size, 0);
    must(size > 0, "the server closed a connection");
    c->size += (size_t)size;
    c->response[c->size] = '\0';
    const char *gap = strstr(c->response, "\r\n\r\n");
    const char *length = strstr(c->response, length_header);
    if (!gap || !length ||
        c->size < (size_t)(gap + 4 - c->response) + strtoul(length + strlen(length_header), NULL, 10))
        return false;
    if (strncmp(c->response, "HTTP/1.1 200", strlen("HTTP/1.1 200")) != 0)
        n_errors++;
    else
        ++*(is_right(c) ? &n_right : &n_wrong);
    size_t step = (size_t)((now_ms() - c->asked_ms) * STEPS_PER_MS);
    latencies[step < LATENCY_STEPS ? step : LATENCY_STEPS - 1]++;
    return true;
}

static double latency_ms(double share)
{
    size_t step = 0;
    for (size_t seen = latencies[0]; (double)seen < share * (double)n_asked && step + 1 < LATENCY_STEPS;)
        seen += latencies[++step];
    return (double)step / STEPS_PER_MS;
}

static void open_client(client *c, int port, int poller)
{
    const struct sockaddr_in address = { .sin_family = AF_INET,
                                         .sin_port = htons((uint16_t)port),
                                         .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
    c->socket = socket(AF_INET, SOCK_STREAM, 0);
    must(connect(c->socket, (const struct sockaddr *)&address, sizeof address) == 0, "connect");
    setsockopt(c->socket, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
    must(epoll_ctl(poller, EPOLL_CTL_ADD, c->socket, &(struct epoll_event){ EPOLLIN, { .ptr = c } }) == 0,
         "epoll");
}

int main(int argc, char **argv)
{
    int64_t port = 0;
    int64_t count = 0;
    double seconds = 0;
    must(argc == 5 && parse_number(argv[1], &port) && parse_number(argv[2], &count) &&
             parse_real(argv[3], &seconds),
         "usage: http_load PORT CONNECTIONS SECONDS CASES");
    read_cases(argv[4]);
    int poller = epoll_create1(0);
    client *clients = allocate((size_t)count, sizeof *clients);
    struct epoll_event *events = allocate((size_t)count, sizeof *events);
    for (int64_t i = 0; i < count; i++)
        open_client(&clients[i], (int)port, poller);

    double start_ms = now_ms();
    for (int64_t i = 0; i < count; i++)
        ask(&clients[i]);
    while (n_right + n_wrong + n_errors < n_asked) {
        int ready = epoll_wait(poller, events, (int)count, PATIENCE_MS);
        must(ready > 0, "the server doesn't answer");
        for (int i = 0; i < ready; i++) {
            if (receive(events[i].data.ptr) && now_ms() < start_ms + seconds * 1000)
                ask(events[i].data.ptr);
        }
    }
    printf("{\"right\": %zu, \"wrong\": %zu, \"errors\": %zu, \"seconds\": %f, \"median_ms\": %g, "
           "\"p99_ms\": %g}\n",
           n_right, n_wrong, n_errors, (now_ms() - start_ms) / 1000, latency_ms(0.5), latency_ms(0.99));
    free(events);
    free(clients);
    return EXIT_SUCCESS;
}
