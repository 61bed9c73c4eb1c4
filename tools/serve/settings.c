#include "serve/settings.h"

#include <inttypes.h>

enum {
    MS_PER_DAY = 24 * 3600 * 1000
};

outcome settings_read(const arguments *args, serve_settings *s)
{
    const struct {
        flag_id id;
        int64_t *value;
        int64_t usual;
        int64_t least;
        int64_t most;
    } numbers[] = {
        { FLAG_PORT, &s->port, 8000, 0, 65535 },
        { FLAG_MAX_CONNECTIONS, &s->max_connections, 512, 1, 100000 },
        { FLAG_MAX_BODY, &s->max_body_bytes, 64 << 20, 1, INT64_C(1) << 40 },
        { FLAG_MAX_QUEUE, &s->max_queue, 256, 1, 100000 },
        { FLAG_REQUEST_TIMEOUT, &s->timeout_ms, 30000, 1, MS_PER_DAY },
        { FLAG_IO_TIMEOUT, &s->io_timeout_ms, 60000, 1, MS_PER_DAY },
        { FLAG_BATCH_ROWS, &s->batch_rows, 64, 1, 1000000 },
        { FLAG_BATCH_WAIT, &s->batch_wait_us, 0, 0, 10000000 },
        { FLAG_RUNNERS, &s->runners, 1, 1, 1024 },
    };
    s->host = arguments_have(args, FLAG_HOST) ? arguments_get(args, FLAG_HOST) : "127.0.0.1";
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        const char *given = arguments_get(args, numbers[i].id);
        int64_t *value = numbers[i].value;
        *value = numbers[i].usual;
        if (given && (!parse_number(given, value) || *value < numbers[i].least || *value > numbers[i].most)) {
            complain("%s %s: expected a whole number from %" PRId64 " to %" PRId64, flags[numbers[i].id].name,
                     given, numbers[i].least, numbers[i].most);
            return OUTCOME_USAGE;
        }
    }
    return OUTCOME_DONE;
}
