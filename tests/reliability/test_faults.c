/* Each allocation, backend call and write fails in turn, from loading a file to saving its cut. The call that
 * meets the fault must say so and change nothing, and must work when it is tried again. */
#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"
#include "tests/formats/samples.h"
#include "tests/support/simulated_device.h"

typedef enum stage {
    LOAD,
    TRANSFORM,
    COMPILE,
    RUN,
    SAVE,
    N_STAGES
} stage;

typedef struct fault {
    bool is_in_backend; /* or else in the allocator */
    bool persists;
    bool is_strict; /* so a failed compile does not fall back */
} fault;

static const fault faults[] = {
    { .is_strict = true },
    { .persists = true },
    { .is_in_backend = true },
    { .is_in_backend = true, .is_strict = true },
    { .is_in_backend = true, .persists = true },
};

static fixture *files; /* keeps the folder, and what a journey with no fault saves */
static const char *folder;
static const char *model_path;
static const char *init_path;
static const char *cut_path;
static const char *cut_init_path;
static nt_string cut_bytes;

static fixture *f;
static nt_binding x;
static nt_binding y;

/* A device whose calls are counted, so that any one of them can fail. */

static simulated_device device;
static nt_backend_vtable sound;
static size_t backend_calls;
static size_t failing_backend_call;
static bool backend_keeps_failing;

static nt_status count_call(nt_host *host)
{
    backend_calls++;
    bool fails = backend_calls == failing_backend_call ||
                 (backend_keeps_failing && failing_backend_call != 0 && backend_calls > failing_backend_call);
    return fails ? nt_host_fail(host, NT_ERR_BACKEND, "the card fell out") : NT_OK;
}

static nt_status supports(void *self, const nt_offer *offer)
{
    NT_TRY(count_call(offer->host));
    return sound.supports(self, offer);
}

static nt_status claim(void *self, const nt_offer *offer)
{
    (void)self;
    return count_call(offer->host);
}

static nt_status open_device(void *self, nt_host *host)
{
    (void)self;
    return count_call(host);
}

static nt_status state_costs(void *self, nt_host *host, nt_costs *costs)
{
    (void)self, (void)costs;
    return count_call(host);
}

static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    NT_TRY(count_call(graph->host));
    return sound.compile(self, graph, program);
}

static nt_status prepare(void *self, void *program, const nt_graph *sized, void **plan, size_t *scratch_bytes)
{
    NT_TRY(count_call(sized->host));
    return sound.prepare(self, program, sized, plan, scratch_bytes);
}

static nt_status run(void *self, void *program, nt_call *call)
{
    NT_TRY(count_call(call->host));
    return sound.run(self, program, call);
}

static nt_status allocate_buffer(void *self, nt_host *host, size_t bytes, void **buffer)
{
    NT_TRY(count_call(host));
    return sound.allocate_buffer(self, host, bytes, buffer);
}

static nt_status upload(void *self, nt_host *host, void *buffer, const void *data, size_t bytes)
{
    NT_TRY(count_call(host));
    return sound.upload(self, host, buffer, data, bytes);
}

static nt_status download(void *self, nt_host *host, void *buffer, void *data, size_t bytes)
{
    NT_TRY(count_call(host));
    return sound.download(self, host, buffer, data, bytes);
}

static void register_device(void)
{
    device = (simulated_device){ .name = "card", .types = "Relu,MatMul,Concat" };
    sound = simulated_vtable(&device);
    nt_backend_vtable vtable = sound;
    vtable.supports = supports;
    vtable.claim = claim;
    vtable.open = open_device;
    vtable.costs = state_costs;
    vtable.compile = compile;
    vtable.prepare = prepare;
    vtable.run = run;
    vtable.allocate_buffer = allocate_buffer;
    vtable.upload = upload;
    vtable.download = download;
    assert_ok(nt_backend_register(f->ctx, &vtable, &device));
}

/* The journey */

static void begin_journey(void)
{
    f = fixture_begin(NT_FORMAT_ONNX);
    nt_net_release(f->net);
    f->net = NULL;
    register_device();
    add_weight(f, "bystander", tensor_of(f, "1", NULL));
    assert_ok(nt_shape_hints_parse(f->hints, "x:batch,2"));
    assert_ok(nt_shape_hints_bound(f->hints, "batch", 4));
    x = (nt_binding){ .tensor = tensor_of(f, "2,2", FLOATS(1, 2, -3, 4)) };
    y = (nt_binding){ 0 };
    write_file(f, folder, "cut", BYTES("old"));
}

static nt_status take(stage s)
{
    nt_source model = { .path = model_path };
    nt_source init = { .path = init_path };
    switch (s) {
    case LOAD:
        return nt_net_load_from(f->ws, &model, init_path ? &init : NULL, NULL, &f->net);
    case TRANSFORM:
        return try_transform(f);
    case COMPILE:
        return nt_predictor_create(f->ws, f->net, NULL, &f->predictor);
    case RUN:
        return nt_predictor_run(f->predictor, &x, 1, &y, 1, NULL);
    default:
        return nt_net_save(f->ws, f->net, cut_path, cut_init_path);
    }
}

static void take_stages(stage first, stage end)
{
    for (stage s = first; s < end; s++)
        assert_ok(take(s));
}

static void end_journey(void)
{
    assert_tensor(y.tensor, "2,4", FLOATS(6, 8, 1, 2, 15, 12, 0, 4));
    nt_tensor_release(y.tensor);
    fixture_end(f);
    assert_device_is_clean(&device);
}

/* It has a folded op, two partitions on the card, and between them an op that the card refuses. */
static void write_model(nt_format format)
{
    bool is_onnx = format == NT_FORMAT_ONNX;
    files = fixture_begin(format);
    add_weight(files, "w", tensor_of(files, "2,2", FLOATS(1, -2, 3, -4)));
    add_input(files, "x", "batch,2");
    add_op(files, "size = Abs(w)");
    add_op(files, "a = Relu(x)");
    add_op(files, "b = MatMul(a, size)");
    add_op(files, is_onnx ? "c = Sub(b, x)" : "b = Sub(b, x)");
    add_op(files, is_onnx ? "y = Concat(c, a) axis=1" : "y, sizes = Concat(b, a) axis=1");
    add_outputs(files, "y");

    folder = new_folder(files);
    model_path = text_of(files, "%s/model", folder);
    init_path = is_onnx ? NULL : text_of(files, "%s/init", folder);
    cut_path = text_of(files, "%s/cut", folder);
    cut_init_path = is_onnx ? NULL : text_of(files, "%s/cut_init", folder);
    assert_ok(nt_net_save(files->ws, files->net, model_path, init_path));

    begin_journey();
    take_stages(LOAD, N_STAGES);
    ck_assert_str_eq(cut_of(f), "0 card[1,2] 3 card[4]");
    cut_bytes = read_file(files, cut_path);
    end_journey();
}

static void note_tensor(void *user, const char *name, const nt_view *view)
{
    const char **listing = user;
    *listing = text_of(f, "%s %s:%zu", *listing, name, view->count);
}

/* All that a failed stage must leave as it was. */
typedef struct state {
    const char *listing;
    nt_string net;
    nt_string file;
    size_t n_files;
} state;

static state take_stock(void)
{
    state now = { "", BYTES(""), read_file(f, cut_path), count_files(folder) };
    nt_workspace_each(f->ws, note_tensor, &now.listing);
    if (f->net)
        now.net = saved_bytes(f);
    return now;
}

static void assert_unchanged(state before)
{
    state now = take_stock();
    ck_assert_str_eq(now.listing, before.listing);
    ck_assert(same_bytes(now.net, before.net) && same_bytes(now.file, before.file));
    ck_assert_uint_eq(now.n_files, before.n_files);
}

/* Returns whether the stage got as far as that call. */
static bool take_with_fault(stage s, fault kind, size_t call, nt_status *status)
{
    backend_calls = 0;
    f->memory.calls = 0;
    backend_keeps_failing = f->memory.keeps_failing = kind.persists;
    *(kind.is_in_backend ? &failing_backend_call : &f->memory.failing_call) = call;
    *status = take(s);
    failing_backend_call = f->memory.failing_call = 0;
    return (kind.is_in_backend ? backend_calls : f->memory.calls) >= call;
}

static bool travel(stage s, fault kind, size_t call, size_t *n_failures)
{
    begin_journey();
    set_option(f, "strict_compile", kind.is_strict ? "1" : "0");
    take_stages(LOAD, s);
    state before = take_stock();
    nt_status status = NT_OK;
    bool met_fault = take_with_fault(s, kind, call, &status);
    if (status != NT_OK) {
        ck_assert_msg(met_fault, "%s", nt_last_error());
        assert_fails(status, kind.is_in_backend ? NT_ERR_BACKEND : NT_ERR_MEMORY,
                     kind.is_in_backend ? "the card fell out" : "out of memory");
        assert_unchanged(before);
        ck_assert_ptr_null(s == RUN ? y.tensor : NULL);
        ++*n_failures;
    }
    take_stages(status == NT_OK ? s + 1 : s, N_STAGES);
    ck_assert(same_bytes(read_file(f, cut_path), cut_bytes));
    end_journey();
    return met_fault;
}

START_TEST(any_call_may_fail)
{
    write_model(format_at(_i % 2));
    fault kind = faults[_i / 2];
    for (stage s = LOAD; s < N_STAGES; s++) {
        size_t call = 1;
        size_t n_failures = 0;
        while (travel(s, kind, call, &n_failures))
            call++;
        bool has_calls = !kind.is_in_backend || (s != LOAD && s != SAVE);
        bool falls_back = kind.is_in_backend && s == COMPILE && !kind.is_strict;
        ck_assert_msg((call > 1) == has_calls, "stage %d made %zu calls", s, call - 1);
        ck_assert_msg(!has_calls || falls_back || n_failures > 0, "stage %d never failed", s);
    }
    fixture_end(files);
}
END_TEST

/* A full disk */

enum {
    N_WRITERS = 6
};

static nt_status write_with(int writer)
{
    const char *text_path = text_of(f, "%s/cut.pbtxt", folder);
    switch (writer) {
    case 0:
        return take(SAVE);
    case 1:
        return nt_net_save(f->ws, f->net, text_path, cut_init_path);
    case 2:
        return nt_net_export_onnx(f->ws, f->net, NULL, NULL, cut_path);
    case 3:
        return nt_report_save_dot(f->report, cut_path);
    default:
        return nt_tensor_save(y.tensor, "y", writer == 4 ? NT_TENSOR_NPY : NT_TENSOR_PB, cut_path);
    }
}

static nt_status write_at_most(int writer, rlim_t bytes)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ bytes, usual.rlim_max });
    nt_status status = write_with(writer);
    setrlimit(RLIMIT_FSIZE, &usual);
    return status;
}

START_TEST(the_disk_may_fill_at_any_byte)
{
    write_model(format_at(_i % 2));
    begin_journey();
    take_stages(LOAD, SAVE);
    const char *others[] = { write_file(f, folder, "cut.pbtxt", BYTES("old")),
                             write_file(f, folder, "cut_init", BYTES("old")) };
    state before = take_stock();
    rlim_t room = 0;
    for (nt_status status; (status = write_at_most(_i / 2, room)) != NT_OK; room += 1 + room / 16) {
        assert_fails(status, NT_ERR_IO, "can't write the file");
        assert_unchanged(before);
        for (size_t i = 0; i < NT_COUNT_OF(others); i++)
            ck_assert(same_bytes(read_file(f, others[i]), BYTES("old")));
    }
    ck_assert_uint_gt(room, 0);
    end_journey();
    fixture_end(files);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("faults", &tests);
    tcase_add_loop_test(tests, any_call_may_fail, 0, 2 * NT_COUNT_OF(faults));
    tcase_add_loop_test(tests, the_disk_may_fill_at_any_byte, 0, 2 * N_WRITERS);
    return suite;
}
