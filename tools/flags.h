/* The table of flags, and the parser of a command's arguments. */
#ifndef NT_TOOLS_FLAGS_H
#define NT_TOOLS_FLAGS_H

#include <nettransform/nettransform.h>

#include "console.h"

/* A command takes the flags of some of these groups. */
typedef enum flag_group {
    GROUP_MODEL = 1 << 0,
    GROUP_CUT = 1 << 1,
    GROUP_SAVE = 1 << 2,
    GROUP_INPUTS = 1 << 3,
    GROUP_OUTPUTS = 1 << 4,
    GROUP_TIMING = 1 << 5,
    GROUP_GENERAL = 1 << 6,
    GROUP_BACKEND = 1 << 7,
    GROUP_SERVE = 1 << 8,
    GROUP_TUNING = 1 << 9,
    GROUP_VERIFY = 1 << 11,
    GROUP_CHECK = 1 << 12 /* the word that is no flag counts as --backend */
} flag_group;

/* In the order that the help lists them. */
typedef enum flag_id {
    FLAG_INIT,
    FLAG_INPUT,
    FLAG_INPUT_DIR,
    FLAG_OUTPUT,
    FLAG_EXPORT_ONNX,
    FLAG_DOT,
    FLAG_COMPILE,
    FLAG_COMPILE_FOR,
    FLAG_OUTPUT_DIR,
    FLAG_OUTPUT_FORMAT,
    FLAG_RUNS,
    FLAG_PROFILE,
    FLAG_PROFILE_STEPS,
    FLAG_TRACE,
    FLAG_ROUNDS,
    FLAG_BUDGET,
    FLAG_NAME,
    FLAG_HOST,
    FLAG_PORT,
    FLAG_BATCH_ROWS,
    FLAG_BATCH_WAIT,
    FLAG_RUNNERS,
    FLAG_MAX_QUEUE,
    FLAG_MAX_BODY,
    FLAG_MAX_CONNECTIONS,
    FLAG_REQUEST_TIMEOUT,
    FLAG_IO_TIMEOUT,
    FLAG_SHAPE,
    FLAG_SHAPE_HINTS,
    FLAG_SHAPE_HINTS_FILE,
    FLAG_QUANTIZE,
    FLAG_MAX_BATCH,
    FLAG_MAX_SEQ,
    FLAG_BOUND,
    FLAG_BLOCK,
    FLAG_BLOCK_OP,
    FLAG_BLOCK_INPUT,
    FLAG_BACKEND,
    FLAG_REQUIRE,
    FLAG_MIN_OFFLOAD,
    FLAG_STRICT,
    FLAG_CACHE_DIR,
    FLAG_CACHE_MODE,
    FLAG_THREADS,
    FLAG_REFERENCE,
    FLAG_OPS,
    FLAG_SEED,
    FLAG_TOLERANCE_SCALE,
    FLAG_ATOL,
    FLAG_RTOL,
    FLAG_MAX_FAULTS,
    FLAG_REPRODUCER_DIR,
    FLAG_AS_SAVED,
    FLAG_OPTION,
    FLAG_JSON,
    FLAG_HELP,
    FLAG_COUNT
} flag_id;

typedef struct flag {
    const char *name;
    const char *short_name; /* may be NULL */
    const char *value;      /* what it takes, as the help shows it; NULL for a switch */
    flag_group group;
    const char *option; /* the library's option that it sets, if it is only that */
    const char *help;
} flag;

extern const flag flags[FLAG_COUNT];

typedef struct argument {
    flag_id id;
    const char *value; /* "1" for a switch */
} argument;

typedef struct arguments {
    const char *model;
    argument *items; /* in the order given */
    size_t count;
} arguments;

/* Reads the words that follow the name of a command. Free `args` whatever the outcome. */
outcome arguments_parse(const char *command_name, unsigned groups, char **words, size_t n_words,
                        arguments *args);
void arguments_free(arguments *args);

/* The last value given for a flag, or NULL. */
const char *arguments_get(const arguments *args, flag_id id);
bool arguments_have(const arguments *args, flag_id id);

/* Complains about the value of a flag, and gives OUTCOME_USAGE. */
outcome reject_value(const argument *given, const char *why);

/* Reads decimal digits and nothing else. */
bool parse_number(const char *digits, int64_t *number);

/* Reads a finite number that is not negative, such as 0.5 or 1e-3. */
bool parse_real(const char *digits, double *number);

#endif
