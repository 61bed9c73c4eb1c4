/* The server's limits, from its flags. */
#ifndef NT_SERVE_SETTINGS_H
#define NT_SERVE_SETTINGS_H

#include "flags.h"

typedef struct serve_settings {
    const char *host;
    int64_t port;
    int64_t max_connections;
    int64_t max_body_bytes;
    int64_t max_queue;
    int64_t timeout_ms;
    int64_t io_timeout_ms;
    int64_t batch_rows;
    int64_t batch_wait_us;
    int64_t runners;
} serve_settings;

outcome settings_read(const arguments *args, serve_settings *settings);

#endif
