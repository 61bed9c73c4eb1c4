/* ONNX external data, through the calls that the command doesn't make. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "tests/formats/samples.h"

enum {
    DATA_SIZE = 4096
};

/* `a` and `b` are 1024 bytes of one file, under two names for it. */
static const char two_weights[] = "5{ 1:1024 2:2 8:'a' 13{ 1:'location' 2:'w.bin' } 14:1 } "
                                  "5{ 1:1024 2:2 8:'b' 13{ 1:'location' 2:'./w.bin' } "
                                  "13{ 1:'offset' 2:'2000' } 14:1 } "
                                  "5{ 1:1 2:2 8:'c' 13{ 1:'location' 2:'w.bin' } 14:1 } "
                                  "15{ 1{ 1:1 2:1 4:1.5 8:'sparse' } 2{ 1:1 2:7 7:3 } 3:300000 }";

static const uint8_t *data_of(fixture *f, const char *name)
{
    return nt_tensor_data(weight_of(f, name));
}

static const char *write_model(fixture *f, const char *folder)
{
    static const char data[DATA_SIZE] = { [2000] = 7 };
    write_file(f, folder, "w.bin", (nt_string){ data, sizeof data });
    return write_file(f, folder, "model", encode(f, onnx_with(f, two_weights, "")));
}

START_TEST(holds_each_file_once)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    set_option(f, "mmap", _i ? "1" : "0");
    const char *folder = new_folder(f);
    assert_ok(try_path(f, write_model(f, folder)));
    ck_assert_ptr_eq(data_of(f, "b"), data_of(f, "a") + 2000);
    if (_i == 0)
        ck_assert_int_eq(truncate(text_of(f, "%s/w.bin", folder), 0), 0);
    ck_assert_uint_eq(*data_of(f, "b"), 7);

    /* A file that has changed no longer serves a saved model. */
    const char *saved = text_of(f, "%s/saved", folder);
    assert_ok(nt_net_save(f->ws, f->net, saved, NULL));
    ck_assert_uint_eq(count_files(folder), _i ? 3 : 4);
    assert_ok(try_path(f, saved));
    ck_assert_uint_eq(*data_of(f, "b"), 7);
    fixture_end(f);
}
END_TEST

typedef struct store {
    nt_tensor *content;
    nt_status status;
    int n_calls;
} store;

static nt_status resolve(void *user, const char *location, nt_tensor **content)
{
    store *s = user;
    ck_assert_ptr_nonnull(strstr(location, "w.bin"));
    s->n_calls++;
    if (s->status == NT_OK)
        *content = nt_tensor_retain(s->content);
    return s->status;
}

static nt_status try_resolving(fixture *f, const char *graph, store *s)
{
    nt_source source = source_of(encode(f, onnx_with(f, graph, "")));
    nt_net_release(f->net);
    return nt_net_load_resolving(f->ws, &source, resolve, s, NULL, &f->net);
}

START_TEST(takes_data_from_a_resolver)
{
    static const uint8_t data[DATA_SIZE] = { [2000] = 7 };
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    store s = { .content = tensor_of(f, "4096,uint8", data) };
    assert_ok(try_resolving(f, two_weights, &s));
    ck_assert_int_eq(s.n_calls, 2);
    ck_assert_ptr_eq(data_of(f, "b"), (uint8_t *)nt_tensor_data(s.content) + 2000);

    const char *path = text_of(f, "%s/saved", new_folder(f));
    assert_ok(nt_net_save(f->ws, f->net, path, NULL));
    assert_ok(try_path(f, path));
    ck_assert_uint_eq(*data_of(f, "b"), 7);
    fixture_end(f);
}
END_TEST

START_TEST(checks_a_resolver_and_what_it_is_asked)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_fails(try_resolving(f, two_weights, &(store){ .status = NT_ERR_IO }), NT_ERR_IO,
                 "tensor 'a': data file 'w.bin': the resolver failed");
    assert_fails(try_resolving(f, two_weights, &(store){ 0 }), NT_ERR_NOT_FOUND, "gave no tensor");
    assert_fails(try_resolving(f, two_weights, &(store){ .content = tensor_of(f, "4096", NULL) }),
                 NT_ERR_ARGUMENT, "uint8");
    assert_fails(try_resolving(f, two_weights, &(store){ .content = tensor_of(f, "3000,uint8", NULL) }),
                 NT_ERR_FORMAT, "tensor 'b'");
    ck_assert(!nt_workspace_has(f->ws, "a"));

    store s = { 0 };
    assert_fails(try_resolving(f, "5{ 2:2 8:'a' 13{ 1:'location' 2:'../w.bin' } 14:1 }", &s), NT_ERR_FORMAT,
                 "'..'");
    ck_assert_int_eq(s.n_calls, 0);
    fixture_end(f);
}
END_TEST

/* One tensor under many names makes the message too large, and the data file stays small. */
START_TEST(moves_weights_out_past_2_gb)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_tensor *shared = tensor_of(f, "1048576", NULL);
    ((float *)nt_tensor_data(shared))[1048575] = 3;
    add_input(f, "x0", "1048576");
    for (int i = 0; i < 520; i++) {
        add_weight(f, text_of(f, "w%d", i), shared);
        add_op(f, "x%d = Add(x%d, w%d)", i + 1, i, i);
    }
    add_outputs(f, "x520");
    const char *path = text_of(f, "%s/model", new_folder(f));
    assert_ok(_i ? nt_net_export_onnx(f->ws, f->net, NULL, NULL, path)
                 : nt_net_save(f->ws, f->net, path, NULL));
    struct stat info;
    ck_assert_int_eq(stat(text_of(f, "%s.data", path), &info), 0);
    ck_assert_int_eq(info.st_size, 4194304);
    assert_ok(try_path(f, path));
    ck_assert_float_eq(((const float *)nt_tensor_data(weight_of(f, "w519")))[1048575], 3);
    fixture_end(f);
}
END_TEST

START_TEST(keeps_the_old_data_if_the_model_cannot_be_written)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_ok(try_path(f, write_model(f, new_folder(f))));
    const char *folder = new_folder(f);
    const char *path = text_of(f, "%s/taken", folder);
    ck_assert_int_eq(symlink(new_folder(f), path), 0);
    const char *data = write_file(f, folder, "taken.data", BYTES("old"));
    assert_fails(nt_net_save(f->ws, f->net, path, NULL), NT_ERR_IO, "directory");
    ck_assert(same_bytes(read_file(f, data), BYTES("old")));
    ck_assert_uint_eq(count_files(folder), 2);
    fixture_end(f);
}
END_TEST

static void ignore_op(void *user, const nt_net_op *op, const char *reason)
{
    (void)user;
    (void)op;
    (void)reason;
}

static nt_status load_and_save(const nt_allocator *allocator, void *user)
{
    const char *const *paths = user;
    nt_context *ctx;
    nt_workspace *ws = NULL;
    nt_net *net = NULL;
    nt_context_config config = { .struct_size = sizeof config, .allocator = allocator };
    NT_TRY(nt_context_create(&config, &ctx));
    nt_status status = nt_workspace_create(ctx, &ws);
    if (status == NT_OK)
        status = nt_net_load(ws, paths[0], &net);
    if (status == NT_OK)
        status = nt_net_each_unsupported_op(ws, net, ignore_op, NULL);
    if (status == NT_OK)
        status = nt_net_save(ws, net, paths[1], NULL);
    nt_net_release(net);
    nt_workspace_release(ws);
    nt_context_release(ctx);
    return status;
}

START_TEST(survives_each_failed_allocation)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    const char *folder = new_folder(f);
    const char *paths[] = { write_model(f, new_folder(f)), text_of(f, "%s/saved", folder) };
    fail_each_allocation(load_and_save, (void *)paths);
    ck_assert_uint_eq(count_files(folder), 2);
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_case("external", &tests);
    tcase_add_loop_test(tests, holds_each_file_once, 0, 2);
    tcase_add_test(tests, takes_data_from_a_resolver);
    tcase_add_test(tests, checks_a_resolver_and_what_it_is_asked);
    tcase_add_loop_test(tests, moves_weights_out_past_2_gb, 0, 2);
    tcase_add_test(tests, keeps_the_old_data_if_the_model_cannot_be_written);
    tcase_add_test(tests, survives_each_failed_allocation);
    return suite;
}
