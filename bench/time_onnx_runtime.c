/* ONNX Runtime as a contender, through its C API. Our library only reads and writes the .npy files.
 *
 *     time_onnx_runtime LIBRARY MODEL THREADS OUTPUT_DIR [input NAME FILE | size SYMBOL N]... */
#include <dlfcn.h>
#include <stdlib.h>

#include "onnx_runtime_api.h"
#include "turns.h"

enum {
    MAX_PORTS = 64,
    MAX_OUTPUT_RANK = 8
};

enum {
    WORD_LIBRARY = 1,
    WORD_MODEL,
    WORD_THREADS,
    WORD_OUTPUT_DIR,
    WORD_FIRST_TRIPLE
};

typedef struct ports {
    char *names[MAX_PORTS];
    void *values[MAX_PORTS];
    size_t count;
} ports;

typedef struct rival {
    const ort_api *api;
    nt_context *ctx;
    void *options;
    void *session;
    ports inputs;
    ports outputs; /* later runs write into the values of the first, as ours do */
} rival;

static void require(bool holds, const char *complaint)
{
    if (holds)
        return;
    complain("%s", complaint);
    exit(OUTCOME_FAILED);
}

static void must(const rival *r, void *status)
{
    if (status)
        require(false, r->api->get_error_message(status));
}

static void must_ours(nt_status status)
{
    require(status == NT_OK, nt_last_error());
}

static int64_t number_in(const char *word)
{
    int64_t number = 0;
    require(parse_number(word, &number), "expected a whole number");
    return number;
}

static const ort_api *open_api(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    void *symbol = library ? dlsym(library, "OrtGetApiBase") : NULL;
    require(symbol != NULL, dlerror());
    const ort_api_base *(*get_base)(void) = NULL;
    memcpy((void *)&get_base, (void *)&symbol, sizeof symbol);
    return get_base()->get_api(ORT_API_VERSION);
}

static void add_input(rival *r, char *name, const char *path)
{
    require(r->inputs.count < MAX_PORTS, "there are too many inputs");
    nt_tensor *tensor = NULL;
    must_ours(nt_tensor_load(r->ctx, path, &tensor));
    const nt_view *view = nt_tensor_view(tensor);

    void *memory_info = NULL;
    must(r, r->api->create_cpu_memory_info(ORT_ARENA_ALLOCATOR, ORT_DEFAULT_MEMORY, &memory_info));
    must(r, r->api->wrap_tensor(memory_info, view->data, nt_dtype_bytes(view->dtype, view->count), view->dims,
                                (size_t)view->rank, (int)view->dtype, &r->inputs.values[r->inputs.count]));
    r->inputs.names[r->inputs.count++] = name;
}

static void list_outputs(rival *r)
{
    void *allocator = NULL;
    must(r, r->api->get_default_allocator(&allocator));
    must(r, r->api->get_output_count(r->session, &r->outputs.count));
    require(r->outputs.count <= MAX_PORTS, "there are too many outputs");
    for (size_t i = 0; i < r->outputs.count; i++)
        must(r, r->api->get_output_name(r->session, i, allocator, &r->outputs.names[i]));
}

static void open_session(rival *r, char **words, int n_words)
{
    void *env = NULL;
    must(r, r->api->create_env(ORT_LOG_ERRORS, "bench", &env));
    must(r, r->api->disable_telemetry_events(env));
    must(r, r->api->create_session_options(&r->options));
    must(r, r->api->set_optimization_level(r->options, ORT_ALL_OPTIMIZATIONS));
    must(r, r->api->set_intra_op_threads(r->options, (int)number_in(words[WORD_THREADS])));
    for (int i = WORD_FIRST_TRIPLE; i + 2 < n_words; i += 3) {
        if (strcmp(words[i], "input") == 0)
            add_input(r, words[i + 1], words[i + 2]);
        else
            must(r, r->api->fix_named_dimension(r->options, words[i + 1], number_in(words[i + 2])));
    }
    must(r, r->api->create_session(env, words[WORD_MODEL], r->options, &r->session));
    list_outputs(r);
}

static outcome run(void *state)
{
    rival *r = state;
    must(r, r->api->run(r->session, NULL, r->inputs.names, r->inputs.values, r->inputs.count,
                        r->outputs.names, r->outputs.count, r->outputs.values));
    return OUTCOME_DONE;
}

static outcome save_output(const rival *r, const char *folder, size_t index)
{
    void *shape = NULL;
    void *data = NULL;
    int type = 0;
    size_t rank = 0;
    int64_t dims[MAX_OUTPUT_RANK];
    must(r, r->api->get_tensor_data(r->outputs.values[index], &data));
    must(r, r->api->get_type_and_shape(r->outputs.values[index], &shape));
    must(r, r->api->get_element_type(shape, &type));
    must(r, r->api->get_rank(shape, &rank));
    require(rank <= MAX_OUTPUT_RANK, "an output has too many axes");
    must(r, r->api->get_dims(shape, dims, rank));

    nt_tensor *tensor = NULL;
    must_ours(nt_tensor_wrap(r->ctx, (nt_dtype)type, (int)rank, dims, data, &tensor));
    outcome result = save_answer(tensor, folder, index);
    nt_tensor_release(tensor);
    return result;
}

int main(int argc, char **argv)
{
    require(argc >= WORD_FIRST_TRIPLE, "expected LIBRARY MODEL THREADS OUTPUT_DIR");
    rival r = { .api = open_api(argv[WORD_LIBRARY]) };
    must_ours(nt_context_create(NULL, &r.ctx));

    double start_ms = now_ms();
    open_session(&r, argv, argc);
    outcome result = take_turns((stopwatch){ .call = run, .state = &r }, start_ms);
    for (size_t i = 0; i < r.outputs.count && result == OUTCOME_DONE; i++)
        result = save_output(&r, argv[WORD_OUTPUT_DIR], i);
    r.api->release_session(r.session); /* which ends its threads; the rest goes with the process */
    return (int)result;
}
