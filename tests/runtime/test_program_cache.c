/* Saved programs: what hits and what misses, damage, the modes, and writers that share a folder. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nettransform/groups.h>

#include "backend/registry.h"
#include "tests/support/fixture.h"

#define FOLDER_PATTERN "/tmp/nt-cache-XXXXXX"
#define TARGET "test 1.0"

enum {
    ENTRY_SIZE = 128 + sizeof TARGET - 1,
    WRITERS = 4,
    WRITES = 10
};

static char folder[] = FOLDER_PATTERN;
static atomic_size_t warnings;

/* One process's use of the folder. A zeroed member means the usual. */
typedef struct use {
    const char *target;
    const char *instance;
    const char *shape;
    const char *last_op;
    const char *group_tag;
    const char *key;
    const char *value;
    const char *mode;
    bool changes_weight;
    bool is_reloaded;
    nt_format format;
} use;

typedef struct tally {
    nt_status status;
    size_t compiles;
    size_t loads;
} tally;

static glob_t find_files(const char *pattern)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, pattern);
    glob_t found = { 0 };
    glob(path, 0, NULL, &found);
    return found;
}

static size_t count_files(const char *pattern)
{
    glob_t found = find_files(pattern);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void remove_files(const char *pattern)
{
    glob_t found = find_files(pattern);
    for (size_t i = 0; i < found.gl_pathc; i++)
        ck_assert_int_eq(remove(found.gl_pathv[i]), 0);
    globfree(&found);
}

static FILE *open_entry(void)
{
    glob_t found = find_files("*.ntprog");
    ck_assert_uint_eq(found.gl_pathc, 1);
    FILE *file = fopen(found.gl_pathv[0], "r+b");
    globfree(&found);
    ck_assert_ptr_nonnull(file);
    return file;
}

static void make_folder(void)
{
    memcpy(folder, FOLDER_PATTERN, sizeof folder);
    ck_assert_ptr_nonnull(mkdtemp(folder));
    warnings = 0;
}

static void remove_folder(void)
{
    remove_files("*");
    ck_assert_msg(rmdir(folder) == 0, "a temporary file was left in %s", folder);
}

static void count_warning(void *user, nt_log_level level, const char *message)
{
    (void)user;
    (void)message;
    warnings += level == NT_LOG_WARNING;
}

static nt_status claim_alone(test_backend *self, const nt_offer *offer)
{
    return nt_claim_group(offer, &offer, 1, self->user);
}

static test_backend backend_for(const use *u)
{
    return (test_backend){ .name = u->instance,
                           .target = u->target ? u->target : TARGET,
                           .on_claim = u->group_tag ? claim_alone : NULL,
                           .user = (void *)u->group_tag };
}

static fixture *begin(const use *u, test_backend *backend)
{
    fixture *f = fixture_begin_with(u->format ? u->format : NT_FORMAT_ONNX, backend);
    f->ctx->log = count_warning;
    set_option(f, "program_cache_dir", folder);
    set_option(f, "program_cache_mode", u->mode);
    set_option(f, "max_batch_size", "4");
    if (u->key)
        set_option(f, u->key, u->value);
    add_input(f, "x", u->shape ? u->shape : "batch,2");
    float last_weight = u->changes_weight ? 0x1.000002p1F : 2;
    add_weight(f, "w", tensor_of(f, "2", FLOATS(-1, last_weight)));
    add_op(f, "size = Abs(w)");
    add_op(f, "sum = Add(x, size)");
    add_op(f, "y = %s", u->last_op ? u->last_op : "LeakyRelu(sum) alpha=0.5");
    add_outputs(f, "y");
    transform(f);
    if (u->is_reloaded)
        save_and_load(f);
    return f;
}

static nt_status try_predictor(fixture *f)
{
    return nt_predictor_create(f->ws, f->net, NULL, &f->predictor);
}

static tally serve_on(const use *u, test_backend *backend)
{
    fixture *f = begin(u, backend);
    nt_status status = try_predictor(f);
    if (status == NT_OK)
        assert_tensor(RUN(f, tensor_of(f, "1,2", FLOATS(3, 4)))[0], "1,2", FLOATS(4, 6));
    fixture_end(f);
    ck_assert_uint_eq(backend->releases, backend->compiles + backend->loads);
    return (tally){ status, backend->compiles, backend->loads };
}

static tally serve(const use *u)
{
    test_backend backend = backend_for(u);
    return serve_on(u, &backend);
}

static bool compiles(const use *u)
{
    tally result = serve(u);
    assert_ok(result.status);
    ck_assert_uint_eq(result.compiles + result.loads, 1);
    return result.compiles == 1;
}

static const use usual = { 0 };
static const use building = { .mode = "build" };
static const use load_only = { .mode = "load_only" };

START_TEST(each_change_misses_once)
{
    static const use changes[] = {
        { 0 },
        { .changes_weight = true },
        { .key = "max_batch_size", .value = "5" },
        { .target = "test 1.1" },
        { .shape = "1,2" },
        { .last_op = "LeakyRelu(sum) alpha=0.25" },
        { .last_op = "Relu(sum)" },
        { .last_op = "Max(sum, x)" },
        { .last_op = "Max(x, sum)" },
        { .group_tag = "one" },
        { .group_tag = "other" },
    };
    size_t count = sizeof changes / sizeof changes[0];
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(compiles(&changes[i]), "change %zu hit", i);
    for (size_t i = 0; i < count; i++)
        ck_assert_msg(!compiles(&changes[i]), "change %zu missed again", i);
    ck_assert_uint_eq(count_files("*.ntprog"), count);
    ck_assert_uint_eq(warnings, 0);
}

START_TEST(nothing_else_is_in_the_key)
{
    nt_format format = format_at(_i);
    ck_assert(compiles(&(use){ .format = format }));
    ck_assert(!compiles(&(use){ .format = format, .instance = "card1" }));
    ck_assert(!compiles(&(use){ .format = format, .key = "threads", .value = "3" }));
    ck_assert(!compiles(&(use){ .format = format, .is_reloaded = true }));

    char first[sizeof folder];
    memcpy(first, folder, sizeof first);
    make_folder();
    ck_assert_int_eq(rename(first, folder), 0);
    ck_assert(!compiles(&(use){ .format = format, .mode = "load_only" }));
}

static void assert_is_rebuilt(void)
{
    warnings = 0;
    tally result = serve(&load_only);
    assert_fails(result.status, NT_ERR_FORMAT, ".ntprog: it");
    ck_assert_uint_eq(result.compiles + result.loads, 0);
    ck_assert(compiles(&usual));
    ck_assert_uint_eq(warnings, 1);
    ck_assert(!compiles(&load_only));
}

START_TEST(an_entry_of_another_length_is_rebuilt)
{
    static const off_t sizes[] = { 0, 7, 127, 128, ENTRY_SIZE - 1, ENTRY_SIZE + 1 };
    ck_assert(compiles(&usual));
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        FILE *entry = open_entry();
        ck_assert_int_eq(ftruncate(fileno(entry), sizes[i]), 0);
        fclose(entry);
        assert_is_rebuilt();
    }
}

START_TEST(an_entry_with_a_wrong_bit_is_rebuilt)
{
    ck_assert(compiles(&usual));
    for (off_t at = 0; at < ENTRY_SIZE; at += 7) {
        FILE *entry = open_entry();
        unsigned char byte = 0;
        ck_assert_int_eq(pread(fileno(entry), &byte, 1, at), 1);
        byte ^= 4;
        ck_assert_int_eq(pwrite(fileno(entry), &byte, 1, at), 1);
        fclose(entry);
        assert_is_rebuilt();
    }
}

START_TEST(an_entry_that_the_backend_refuses_is_rebuilt)
{
    ck_assert(compiles(&usual));
    test_backend strict = { .target = TARGET, .fails_to_load = true };
    assert_fails(serve_on(&load_only, &strict).status, NT_ERR_BACKEND, "the loader is broken");
    assert_ok(serve_on(&usual, &strict).status);
    ck_assert_uint_eq(strict.compiles, 1);
    ck_assert_uint_eq(warnings, 1);
}

START_TEST(load_only_never_compiles_and_build_never_loads)
{
    tally result = serve(&load_only);
    assert_fails(result.status, NT_ERR_NOT_FOUND, "program_cache_mode is load_only");
    ck_assert_uint_eq(result.compiles + count_files("*"), 0);
    ck_assert(compiles(&building));
    ck_assert(compiles(&building));
    ck_assert(!compiles(&load_only));
}

START_TEST(the_strict_modes_need_a_folder_and_a_backend_that_saves)
{
    const char *mode = _i == 0 ? "build" : "load_only";
    assert_fails(serve(&(use){ .mode = mode, .key = "program_cache_dir" }).status, NT_ERR_ARGUMENT,
                 "no program_cache_dir");
    test_backend plain = { 0 };
    assert_fails(serve_on(&(use){ .mode = mode }, &plain).status, NT_ERR_UNSUPPORTED,
                 "'test' can't save or load");
    assert_ok(serve_on(&usual, &plain).status);
    assert_ok(serve(&(use){ .mode = mode, .key = "backends", .value = "cpu" }).status);
    ck_assert_uint_eq(count_files("*"), 0);
}

START_TEST(a_failure_to_save_warns_a_server_and_stops_a_build)
{
    use unwritable = { .key = "program_cache_dir", .value = "/dev/null/cache" };
    ck_assert(compiles(&unwritable));
    ck_assert_uint_eq(warnings, 1);
    unwritable.mode = "build";
    assert_fails(serve(&unwritable).status, NT_ERR_IO, "/dev/null/cache: can't create the folder");

    test_backend broken = { .target = TARGET, .fails_to_save = true };
    assert_ok(serve_on(&usual, &broken).status);
    ck_assert_uint_eq(warnings, 2);
    assert_fails(serve_on(&building, &broken).status, NT_ERR_BACKEND, "the saver is broken");
    ck_assert_uint_eq(count_files("*"), 0);
}

START_TEST(an_empty_target_is_refused)
{
    assert_fails(serve(&(use){ .target = "" }).status, NT_ERR_BACKEND, "`target` is empty");
}

static nt_status find_no_card(test_backend *self, nt_host *host)
{
    (void)self;
    return nt_host_fail(host, NT_ERR_BACKEND, "no card");
}

static nt_status change_target(void *self, const nt_graph *graph, void **program)
{
    ((test_backend *)self)->target = "test 2.0";
    *program = (void *)graph;
    return NT_OK;
}

START_TEST(a_program_is_not_saved_under_a_stale_key)
{
    test_backend backend = { .target = TARGET };
    fixture *f = begin(&building, &backend);
    const nt_backend *registered = NULL;
    assert_ok(nt_backend_find(f->ctx, "test", &registered));
    ((nt_backend *)registered)->vtable.compile = change_target;
    assert_fails(try_predictor(f), NT_ERR_BACKEND, "changed while it compiled");
    fixture_end(f);
    ck_assert_uint_eq(backend.releases, 2); /* a second compile shows that no op is at fault */
    ck_assert_uint_eq(count_files("*"), 0);
}

START_TEST(a_build_does_not_open_the_device)
{
    test_backend backend = { .target = TARGET, .on_open = find_no_card };
    fixture *f = begin(&building, &backend);
    assert_ok(try_predictor(f));
    fixture_end(f);
    ck_assert_uint_gt(count_files("*"), 0);
}

START_TEST(half_of_the_slots_are_refused)
{
    test_backend backend = { .target = TARGET };
    fixture *f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    const nt_backend *whole = NULL;
    assert_ok(nt_backend_find(f->ctx, "test", &whole));
    nt_backend_vtable half = whole->vtable;
    half.load = NULL;
    assert_fails(nt_backend_register_as(f->ctx, "half", &half, NULL), NT_ERR_ARGUMENT, "`load`, or none");
    fixture_end(f);
}

/* Rewrites the entry and reads it back, again and again. Gives NULL unless either fails. */
static void *write_and_read(void *argument)
{
    fixture *f = argument;
    nt_options *options = NULL;
    nt_status status = nt_options_create(f->ctx, &options);
    for (int i = 0; i < 2 * WRITES && status == NT_OK; i++) {
        nt_predictor *predictor = NULL;
        status = nt_options_set(options, "program_cache_mode", i % 2 ? "load_only" : "build");
        if (status == NT_OK)
            status = nt_predictor_create(f->ws, f->net, options, &predictor);
        nt_predictor_release(predictor);
    }
    nt_options_release(options);
    return status == NT_OK ? NULL : f;
}

static bool write_on_threads(void)
{
    test_backend backend = { .target = TARGET };
    fixture *f = begin(&usual, &backend);
    pthread_t threads[WRITERS];
    for (size_t i = 0; i < WRITERS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, write_and_read, f), 0);
    bool is_right = true;
    for (size_t i = 0; i < WRITERS; i++) {
        void *failure = NULL;
        pthread_join(threads[i], &failure);
        is_right &= !failure;
    }
    fixture_end(f);
    return is_right && backend.loads == (size_t)WRITERS * WRITES;
}

START_TEST(threads_and_processes_share_a_folder)
{
    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    bool is_right = write_on_threads();
    if (child == 0)
        _exit(!is_right);
    int child_status = -1;
    waitpid(child, &child_status, 0);
    ck_assert(is_right && child_status == 0);
    ck_assert_uint_eq(count_files("*"), 1);
}

START_TEST(any_allocation_may_fail)
{
    test_backend backend = { .target = TARGET };
    fixture *f = begin(_i == 0 ? &building : &load_only, &backend);
    ck_assert(compiles(&usual));
    nt_status status = NT_ERR_MEMORY;
    for (size_t call = 1; status == NT_ERR_MEMORY; call++) {
        f->memory.failing_call = f->memory.calls + call;
        status = try_predictor(f);
    }
    f->memory.failing_call = 0;
    assert_ok(status);
    fixture_end(f);
    ck_assert_uint_eq(backend.releases, backend.compiles + backend.loads);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("program_cache", &tests);
    tcase_add_checked_fixture(tests, make_folder, remove_folder);
    tcase_add_test(tests, each_change_misses_once);
    tcase_add_loop_test(tests, nothing_else_is_in_the_key, 0, 2);
    tcase_add_test(tests, an_entry_of_another_length_is_rebuilt);
    tcase_add_test(tests, an_entry_with_a_wrong_bit_is_rebuilt);
    tcase_add_test(tests, an_entry_that_the_backend_refuses_is_rebuilt);
    tcase_add_test(tests, load_only_never_compiles_and_build_never_loads);
    tcase_add_loop_test(tests, the_strict_modes_need_a_folder_and_a_backend_that_saves, 0, 2);
    tcase_add_test(tests, a_failure_to_save_warns_a_server_and_stops_a_build);
    tcase_add_test(tests, an_empty_target_is_refused);
    tcase_add_test(tests, a_program_is_not_saved_under_a_stale_key);
    tcase_add_test(tests, a_build_does_not_open_the_device);
    tcase_add_test(tests, half_of_the_slots_are_refused);
    tcase_add_test(tests, threads_and_processes_share_a_folder);
    tcase_add_loop_test(tests, any_allocation_may_fail, 0, 2);
    return suite;
}
