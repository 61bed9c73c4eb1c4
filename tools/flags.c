#include "flags.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const flag flags[FLAG_COUNT] = {
    [FLAG_INIT] = {
        .name = "--init", .value = "FILE", .group = GROUP_MODEL,
        .help = "The init net that holds a Caffe2 net's weights.",
    },
    [FLAG_INPUT] = {
        .name = "--input", .value = "NAME=FILE", .group = GROUP_INPUTS,
        .help = "An input, as a .npy file or an ONNX TensorProto. Its type and shape serve as a hint. "
                "Repeatable.",
    },
    [FLAG_INPUT_DIR] = {
        .name = "--input-dir", .value = "DIR", .group = GROUP_INPUTS,
        .help = "Read input_0.pb or input_0.npy, input_1.pb and so on, in the order of the net's inputs.",
    },
    [FLAG_OUTPUT] = {
        .name = "--output", .short_name = "-o", .value = "FILE", .group = GROUP_SAVE,
        .help = "Save the cut net, in the model's own format. A Caffe2 net's weights stay in its init net.",
    },
    [FLAG_EXPORT_ONNX] = {
        .name = "--export-onnx", .value = "FILE", .group = GROUP_SAVE,
        .help = "Write the whole net and its weights as a standard ONNX model, with no cut.",
    },
    [FLAG_DOT] = {
        .name = "--dot", .value = "FILE", .group = GROUP_SAVE,
        .help = "Draw the cut for Graphviz: dot -Tsvg FILE -o cut.svg",
    },
    [FLAG_COMPILE] = {
        .name = "--compile", .group = GROUP_SAVE,
        .help = "Compile the partitions into --cache-dir, and run nothing.",
    },
    [FLAG_COMPILE_FOR] = {
        .name = "--compile-for", .value = "SYMBOL=N,...", .group = GROUP_SAVE,
        .help = "The same at one set of sizes, for a backend with fixed shapes. A symbol that is left out is "
                "at its bound. Repeatable.",
    },
    [FLAG_OUTPUT_DIR] = {
        .name = "--output-dir", .value = "DIR", .group = GROUP_OUTPUTS,
        .help = "Write output_0.npy, output_1.npy and so on, in the order of the net's outputs. "
                "The folder is created if need be.",
    },
    [FLAG_OUTPUT_FORMAT] = {
        .name = "--output-format", .value = "npy|pb", .group = GROUP_OUTPUTS,
        .help = "Write the outputs as .npy files (the default) or as ONNX TensorProtos.",
    },
    [FLAG_RUNS] = {
        .name = "--runs", .value = "N", .group = GROUP_TIMING,
        .help = "How many runs to time, after the warm-up. Default: 50.",
    },
    [FLAG_PROFILE] = {
        .name = "--profile", .group = GROUP_TIMING,
        .help = "Make as many runs again, and show their time by partition, op type, kernel and step.",
    },
    [FLAG_PROFILE_STEPS] = {
        .name = "--profile-steps", .group = GROUP_TIMING,
        .help = "As --profile, but list every step in order, and not only the slowest.",
    },
    [FLAG_TRACE] = {
        .name = "--trace", .value = "FILE", .group = GROUP_TIMING,
        .help = "Write the profiled runs as a Chrome trace, for Perfetto or chrome://tracing.",
    },
    [FLAG_ROUNDS] = {
        .name = "--rounds", .value = "N", .group = GROUP_TUNING,
        .help = "How many times each side of a comparison is timed. Default: 9.",
    },
    [FLAG_BUDGET] = {
        .name = "--budget", .value = "SECONDS", .group = GROUP_TUNING,
        .help = "After this long, try nothing more but cpu alone. Default: 60.",
    },
    [FLAG_NAME] = {
        .name = "--name", .value = "NAME", .group = GROUP_SERVE,
        .help = "The model's name in URLs. Default: that of its file, without the suffix.",
    },
    [FLAG_HOST] = {
        .name = "--host", .value = "ADDRESS", .group = GROUP_SERVE,
        .help = "Where to listen. Default: 127.0.0.1. The server has no TLS and no authentication.",
    },
    [FLAG_PORT] = {
        .name = "--port", .value = "N", .group = GROUP_SERVE,
        .help = "The port; 0 takes a free one. Default: 8000.",
    },
    [FLAG_BATCH_ROWS] = {
        .name = "--batch-rows", .value = "N", .group = GROUP_SERVE,
        .help = "Join requests into runs of up to this many rows; 1 turns that off. Default: 64.",
    },
    [FLAG_BATCH_WAIT] = {
        .name = "--batch-wait", .value = "MICROSECONDS", .group = GROUP_SERVE,
        .help = "How long a request may wait for others, though a runner is free. Default: 0.",
    },
    [FLAG_RUNNERS] = {
        .name = "--runners", .value = "N", .group = GROUP_SERVE,
        .help = "How many runs of each model may be in progress at once. Default: 1.",
    },
    [FLAG_MAX_QUEUE] = {
        .name = "--max-queue", .value = "N", .group = GROUP_SERVE,
        .help = "How many requests may wait for each model; more get 503. Default: 256.",
    },
    [FLAG_MAX_BODY] = {
        .name = "--max-body", .value = "BYTES", .group = GROUP_SERVE,
        .help = "The largest request; a larger one gets 413. Default: 67108864.",
    },
    [FLAG_MAX_CONNECTIONS] = {
        .name = "--max-connections", .value = "N", .group = GROUP_SERVE,
        .help = "How many clients may be connected. Default: 512.",
    },
    [FLAG_REQUEST_TIMEOUT] = {
        .name = "--request-timeout", .value = "MS", .group = GROUP_SERVE,
        .help = "The longest that a request may wait and run before it gets 503. Default: 30000.",
    },
    [FLAG_IO_TIMEOUT] = {
        .name = "--io-timeout", .value = "MS", .group = GROUP_SERVE,
        .help = "The longest that a client may idle, send a request or read a response. Default: 60000.",
    },
    [FLAG_SHAPE] = {
        .name = "--shape", .value = "NAME:D0,D1[,TYPE]", .group = GROUP_CUT,
        .help = "A shape hint for an input, such as ids:batch,128,int64. A dim is a number, a symbol or '?'. "
                "The type defaults to the one declared, or float32. Repeatable.",
    },
    [FLAG_SHAPE_HINTS] = {
        .name = "--shape-hints", .value = "TEXT", .group = GROUP_CUT,
        .help = "Largest shapes, as Caffe2's onnxifi_shape_hints takes them: 'x,8,4#ids,80,int64' or "
                "'x:8,4;y:8'. Repeatable.",
    },
    [FLAG_SHAPE_HINTS_FILE] = {
        .name = "--shape-hints-file", .value = "FILE", .group = GROUP_CUT,
        .help = "Largest shapes, as a Caffe2 TensorBoundShapes message, binary or text. Repeatable.",
    },
    [FLAG_QUANTIZE] = {
        .name = "--quantize", .value = "NAME:SCALE,ZERO_POINT", .group = GROUP_CUT,
        .help = "The quantization of an integer input that has a shape hint, such as data:0.02,128. "
                "Repeatable.",
    },
    [FLAG_MAX_BATCH] = {
        .name = "--max-batch", .value = "N", .group = GROUP_CUT, .option = "max_batch_size",
        .help = "The largest batch. In a Caffe2 net, a hint's leading dim that equals N is the batch.",
    },
    [FLAG_MAX_SEQ] = {
        .name = "--max-seq", .value = "N", .group = GROUP_CUT, .option = "max_seq_size",
        .help = "The longest sequence.",
    },
    [FLAG_BOUND] = {
        .name = "--bound", .value = "SYMBOL=N", .group = GROUP_CUT,
        .help = "The largest size of a symbol in a hint or in the model's inputs. Repeatable.",
    },
    [FLAG_BLOCK] = {
        .name = "--block", .value = "0,3,5-9", .group = GROUP_CUT,
        .help = "Keep the ops at these positions (net_pos) on the host. Repeatable.",
    },
    [FLAG_BLOCK_OP] = {
        .name = "--block-op", .value = "TYPE,...", .group = GROUP_CUT,
        .help = "Keep the ops of these types on the host. Repeatable.",
    },
    [FLAG_BLOCK_INPUT] = {
        .name = "--block-input", .value = "NAME,...", .group = GROUP_CUT,
        .help = "Keep the ops whose first input is one of these tensors on the host. Repeatable.",
    },
    [FLAG_BACKEND] = {
        .name = "--backend", .value = "NAME_OR_PATH", .group = GROUP_CUT | GROUP_BACKEND,
        .help = "A backend to offer ops to, or a plug-in to load for that, in full "
                "[NEW_NAME=]NAME_OR_PATH[:KEY=VALUE,...]. Repeatable, in order of priority. Default: cpu.",
    },
    [FLAG_REQUIRE] = {
        .name = "--require", .value = "NAME,...", .group = GROUP_CUT, .option = "required_backends",
        .help = "Fail if one of these backends is absent, fails to start, or has no op to run.",
    },
    [FLAG_MIN_OFFLOAD] = {
        .name = "--min-offload", .value = "PERCENT", .group = GROUP_CUT, .option = "min_offload_percent",
        .help = "Fail if backends other than cpu get less than this share of the FLOPs.",
    },
    [FLAG_STRICT] = {
        .name = "--strict", .group = GROUP_CUT, .option = "strict_compile",
        .help = "Fail if a backend can't start or compile, rather than move its ops elsewhere.",
    },
    [FLAG_CACHE_DIR] = {
        .name = "--cache-dir", .value = "DIR", .group = GROUP_CUT, .option = "program_cache_dir",
        .help = "Save compiled programs there, and load them from there.",
    },
    [FLAG_CACHE_MODE] = {
        .name = "--cache-mode", .value = "MODE", .group = GROUP_CUT, .option = "program_cache_mode",
        .help = "auto compiles what that folder lacks, build compiles everything, and load_only fails on a "
                "miss. Default: auto.",
    },
    [FLAG_THREADS] = {
        .name = "--threads", .value = "N", .group = GROUP_CUT, .option = "threads",
        .help = "The threads that a run may use. Default: as many as the process has cores.",
    },
    [FLAG_REFERENCE] = {
        .name = "--reference", .group = GROUP_CUT, .option = "reference",
        .help = "Run the plain reference kernels alone: slow, but a check on every backend.",
    },
    [FLAG_OPS] = {
        .name = "--ops", .value = "OP,...", .group = GROUP_CHECK,
        .help = "Check only these ops, in both formats.",
    },
    [FLAG_SEED] = {
        .name = "--seed", .value = "N", .group = GROUP_CHECK,
        .help = "The seed of the data. Default: 0.",
    },
    [FLAG_TOLERANCE_SCALE] = {
        .name = "--tolerance-scale", .value = "N", .group = GROUP_CHECK | GROUP_VERIFY,
        .help = "Multiply the tolerances of float types, for a device that computes in less precision.",
    },
    [FLAG_ATOL] = {
        .name = "--atol", .value = "N", .group = GROUP_VERIFY,
        .help = "A float may be off by atol + rtol * |expected|. If only one is given, the other is 0. "
                "Default: by type, 1e-4 each for float32.",
    },
    [FLAG_RTOL] = {
        .name = "--rtol", .value = "N", .group = GROUP_VERIFY,
        .help = "The relative part of that tolerance.",
    },
    [FLAG_MAX_FAULTS] = {
        .name = "--max-faults", .value = "N", .group = GROUP_VERIFY,
        .help = "Stop after finding this many faults; 0 only compares the outputs. Default: 4.",
    },
    [FLAG_REPRODUCER_DIR] = {
        .name = "--reproducer-dir", .value = "DIR", .group = GROUP_VERIFY,
        .help = "For each fault, write a small model with its inputs and expected outputs into DIR/fault_1, "
                "DIR/fault_2 and so on.",
    },
    [FLAG_AS_SAVED] = {
        .name = "--as-saved", .group = GROUP_VERIFY,
        .help = "Verify the cut that the file holds, and don't cut the net afresh.",
    },
    [FLAG_OPTION] = {
        .name = "--option", .value = "KEY=VALUE", .group = GROUP_GENERAL,
        .help = "Set one of the library's options, or a backend's as BACKEND.KEY. Repeatable.",
    },
    [FLAG_JSON] = {
        .name = "--json", .group = GROUP_GENERAL,
        .help = "Print one JSON object, and nothing else, on standard output.",
    },
    [FLAG_HELP] = {
        .name = "--help", .short_name = "-h", .group = GROUP_GENERAL,
        .help = "Print this help.",
    },
};

typedef struct parser {
    const char *command_name;
    unsigned groups;
    char **words;
    size_t n_words;
    size_t next;
} parser;

static bool spells(const char *word, size_t length, const char *name)
{
    return name && strlen(name) == length && strncmp(word, name, length) == 0;
}

/* FLAG_COUNT if there is none. */
static flag_id find_flag(const char *word, size_t length)
{
    flag_id id = 0;
    while (id < FLAG_COUNT && !spells(word, length, flags[id].name) &&
           !spells(word, length, flags[id].short_name))
        id++;
    return id;
}

static outcome read_flag(parser *p, const char *word, argument *result)
{
    int length = (int)strcspn(word, "=");
    flag_id id = find_flag(word, (size_t)length);
    if (id == FLAG_COUNT) {
        complain("unknown flag '%.*s'", length, word);
        return OUTCOME_USAGE;
    }
    if (!(flags[id].group & p->groups)) {
        complain("%.*s is not a flag of '%s'", length, word, p->command_name);
        return OUTCOME_USAGE;
    }

    const char *value = word[length] == '=' ? word + length + 1 : NULL;
    if (!flags[id].value) {
        *result = (argument){ id, "1" };
        if (value)
            complain("%.*s takes no value", length, word);
        return value ? OUTCOME_USAGE : OUTCOME_DONE;
    }

    /* In "--init --json", the value has been forgotten. */
    if (!value && p->next < p->n_words && strncmp(p->words[p->next], "--", 2) != 0)
        value = p->words[p->next++];
    if (!value || !*value) {
        complain("%.*s needs a value: %s", length, word, flags[id].value);
        return OUTCOME_USAGE;
    }
    *result = (argument){ id, value };
    return OUTCOME_DONE;
}

static outcome read_model(const char *word, arguments *args)
{
    if (args->model) {
        complain("one MODEL is expected, but both '%s' and '%s' are given (an init net goes after --init)",
                 args->model, word);
        return OUTCOME_USAGE;
    }
    args->model = word;
    return OUTCOME_DONE;
}

static outcome read_backend(const char *word, arguments *args)
{
    if (arguments_have(args, FLAG_BACKEND)) {
        complain("one BACKEND is expected, but both '%s' and '%s' are given",
                 arguments_get(args, FLAG_BACKEND), word);
        return OUTCOME_USAGE;
    }
    args->items[args->count++] = (argument){ FLAG_BACKEND, word };
    return OUTCOME_DONE;
}

outcome arguments_parse(const char *command_name, unsigned groups, char **words, size_t n_words,
                        arguments *args)
{
    *args = (arguments){ .items = allocate(n_words, sizeof(argument)) };
    parser p = { .command_name = command_name, .groups = groups, .words = words, .n_words = n_words };
    bool flags_have_ended = false;
    while (p.next < n_words) {
        const char *word = words[p.next++];
        outcome result = OUTCOME_DONE;
        if (flags_have_ended || word[0] != '-')
            result = groups & GROUP_CHECK ? read_backend(word, args) : read_model(word, args);
        else if (strcmp(word, "--") == 0)
            flags_have_ended = true;
        else
            result = read_flag(&p, word, &args->items[args->count++]);
        if (result != OUTCOME_DONE)
            return result;
    }

    if (args->model && !(groups & GROUP_MODEL)) {
        complain("'%s' takes only flags, not '%s'", command_name, args->model);
        return OUTCOME_USAGE;
    }
    if (!args->model && (groups & GROUP_MODEL) && !arguments_have(args, FLAG_HELP)) {
        complain("'%s' needs a MODEL: an ONNX model or a Caffe2 net", command_name);
        return OUTCOME_USAGE;
    }
    return OUTCOME_DONE;
}

void arguments_free(arguments *args)
{
    free(args->items);
}

const char *arguments_get(const arguments *args, flag_id id)
{
    for (size_t i = args->count; i-- > 0;) {
        if (args->items[i].id == id)
            return args->items[i].value;
    }
    return NULL;
}

bool arguments_have(const arguments *args, flag_id id)
{
    return arguments_get(args, id) != NULL;
}

outcome reject_value(const argument *given, const char *why)
{
    complain("%s %s: %s", flags[given->id].name, given->value, why);
    return OUTCOME_USAGE;
}

bool parse_number(const char *digits, int64_t *number)
{
    if (!*digits || digits[strspn(digits, "0123456789")] != '\0')
        return false;
    errno = 0;
    *number = strtoll(digits, NULL, 10);
    return errno == 0;
}

bool parse_real(const char *digits, double *number)
{
    char *end = NULL;
    errno = 0;
    *number = strtod(digits, &end);
    return strspn(digits, "0123456789.") > 0 && !*end && errno == 0;
}
