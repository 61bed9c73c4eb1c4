/* What is saved, and how files are replaced. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "ir/tensor.h"
#include "tests/formats/samples.h"

static fixture *begin_with_sample(nt_format format)
{
    fixture *f = fixture_begin(format);
    assert_ok(format == NT_FORMAT_ONNX ? try_fields(f, sample_onnx, NULL)
                                       : try_fields(f, sample_predict, sample_init));
    return f;
}

START_TEST(saves_the_bytes_that_it_loaded)
{
    fixture *f = begin_with_sample(format_at(_i));
    const char *fields = _i == 0 ? sample_onnx : text_of(f, "%s %s", sample_predict, sample_init);
    ck_assert(same_bytes(saved_bytes(f), encode(f, fields)));

    nt_tensor *equal;
    assert_ok(nt_tensor_clone(&f->memory.allocator, nt_tensor_view(weight_of(f, "w")), &equal));
    add_weight(f, "w", equal);
    nt_tensor_release(equal);
    add_weight(f, "unread", tensor_of(f, "1", NULL));
    ck_assert(same_bytes(saved_bytes(f), encode(f, fields)));
    fixture_end(f);
}
END_TEST

START_TEST(saves_what_the_workspace_holds)
{
    fixture *f = begin_with_sample(format_at(_i));
    add_weight(f, "w", tensor_of(f, "2", FLOATS(7, 8)));
    add_weight(f, "added", tensor_of(f, "1,int64", INT64S(INT64_MIN)));
    add_op(f, "b = Gather(w, added)");
    ck_assert_uint_lt(saved_bytes(f).size, 1000); /* the old weight is gone */
    save_and_load(f);
    assert_tensor(weight_of(f, "w"), "2", FLOATS(7, 8));
    assert_tensor(weight_of(f, "added"), "1,int64", INT64S(INT64_MIN));
    fixture_end(f);
}
END_TEST

/* Each shape with the fields of its TensorProto, as Caffe2's serializer writes them. */
static const struct {
    const char *shape;
    const void *data;
    const char *fields;
} tensor_arguments[] = {
    { "1", FLOATS(2), "1:1 2:1 3:'~~~@'" },
    { "1,float64", (const double[]){ 2 }, "1:1 2:13 9:'~~~~~~~@'" },
    { "2,int64", INT64S(65, 66), "1:2 2:10 10:'AB'" },
    { "2,uint8", "AB", "1:2 2:6 4:'AB'" },
    { "1,float16", (const uint16_t[]){ 65 }, "1:1 2:12 4:'A'" },
};

START_TEST(a_caffe2_argument_may_be_a_tensor)
{
    fixture *f = fixture_begin(NT_FORMAT_CAFFE2);
    const nt_view *view = nt_tensor_view(tensor_of(f, tensor_arguments[_i].shape, tensor_arguments[_i].data));
    nt_attr attr = { .name = "t", .kind = NT_ATTR_TENSOR, .tensor = view };
    nt_net_op op = { .struct_size = sizeof op, .type = "Mine", .attrs = &attr, .n_attrs = 1 };
    assert_ok(nt_net_add_op(f->net, &op));
    nt_string expected = encode(f, text_of(f, "1:'t' 10{ %s }", tensor_arguments[_i].fields));
    nt_string saved = saved_bytes(f);
    ck_assert_ptr_nonnull(memmem(saved.data, saved.size, expected.data, expected.size));
    save_and_load(f);
    const nt_view *read = nt_net_op_at(f->net, 0)->attrs[0].tensor;
    ck_assert(read->dtype == view->dtype && read->count == view->count);
    ck_assert_mem_eq(read->data, view->data, nt_dtype_bytes(view->dtype, view->count));
    fixture_end(f);
}
END_TEST

START_TEST(keeps_a_fill_that_another_weight_needs)
{
    fixture *f = fixture_begin(NT_FORMAT_CAFFE2);
    const char *init = "2{ 2:'v' 4:'ConstantFill' 5{ 1:'shape' 6:1 } 5{ 1:'value' 2:2.0 } }"
                       "2{ 1:'v' 1:'v' 2:'w' 4:'Add' } 2{ 2:'gone' 4:'ConstantFill' } 8:'gone' 8:'w'";
    assert_ok(try_fields(f, sample_predict, init));
    add_weight(f, "v", tensor_of(f, "1", FLOATS(9)));
    assert_ok(nt_workspace_remove(f->ws, "gone"));
    ck_assert(!contains(saved_bytes(f), "gone"));
    save_and_load(f);
    assert_tensor(weight_of(f, "v"), "1", FLOATS(9));
    assert_tensor(weight_of(f, "w"), "1", FLOATS(4));
    fixture_end(f);
}
END_TEST

START_TEST(refuses_what_a_format_cannot_hold)
{
    fixture *f = begin_with_sample(NT_FORMAT_CAFFE2);
    const char *folder = new_folder(f);
    const char *path = text_of(f, "%s/net", folder);
    const char *init = text_of(f, "%s/init", folder);
    add_weight(f, "w", tensor_of(f, "2,float64", (const double[]){ 0.5, 0.1 }));
    assert_fails(nt_net_save(f->ws, f->net, path, init), NT_ERR_UNSUPPORTED,
                 "weight 'w': an init net stores");
    add_weight(f, "w", tensor_of(f, "1,bfloat16", NULL));
    assert_fails(nt_net_save(f->ws, f->net, path, init), NT_ERR_UNSUPPORTED, "no fill for bfloat16");

    assert_ok(try_fields(f, sample_onnx, NULL));
    assert_fails(nt_net_save(f->ws, f->net, path, init), NT_ERR_ARGUMENT, "has no init net");
    assert_ok(nt_workspace_remove(f->ws, "w"));
    assert_fails(nt_net_save(f->ws, f->net, path, NULL), NT_ERR_NOT_FOUND, "reads 'w'");
    ck_assert_uint_eq(count_files(folder), 0);
    fixture_end(f);
}
END_TEST

START_TEST(refuses_more_than_2_gb_in_one_file)
{
    const int64_t size = INT32_MAX;
    fixture *f = begin_with_sample(NT_FORMAT_ONNX);
    const char *folder = new_folder(f);
    void *unreadable =
        mmap(NULL, (size_t)size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ck_assert_ptr_ne(unreadable, MAP_FAILED);
    nt_tensor *huge;
    assert_ok(nt_tensor_wrap(f->ctx, NT_UINT8, 1, &size, unreadable, &huge));
    add_weight(f, "w", huge);
    nt_tensor_release(huge);
    assert_ok(nt_context_set_option(f->ctx, "external_data", "never"));
    assert_fails(nt_net_save(f->ws, f->net, text_of(f, "%s/m", folder), NULL), NT_ERR_UNSUPPORTED, "2 GB");
    ck_assert_uint_eq(count_files(folder), 0);
    fixture_end(f);
    munmap(unreadable, (size_t)size);
}
END_TEST

START_TEST(streams_weights_without_a_copy)
{
    fixture *f = begin_with_sample(format_at(_i));
    add_weight(f, "w", tensor_of(f, "1000000", NULL));
    const char *folder = new_folder(f);
    size_t before = f->memory.bytes;
    assert_ok(nt_net_save(f->ws, f->net, text_of(f, "%s/net", folder),
                          _i == 0 ? NULL : text_of(f, "%s/init", folder)));
    ck_assert_uint_lt(f->memory.bytes - before, 1000000);
    fixture_end(f);
}
END_TEST

START_TEST(replaces_the_mapped_source_through_a_link)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    const char *folder = new_folder(f);
    nt_string original = encode(f, sample_onnx);
    const char *path = write_file(f, folder, "model", original);
    const char *link = text_of(f, "%s/link", folder);
    ck_assert(chmod(path, 0660) == 0 && symlink("model", link) == 0);
    assert_ok(try_path(f, link));
    assert_ok(nt_net_save(f->ws, f->net, link, NULL));

    struct stat info;
    ck_assert(lstat(link, &info) == 0 && S_ISLNK(info.st_mode));
    ck_assert(stat(path, &info) == 0 && (info.st_mode & 0777) == 0660);
    ck_assert(same_bytes(read_file(f, path), original) && same_bytes(saved_bytes(f), original));
    ck_assert_uint_eq(count_files(folder), 2);
    fixture_end(f);
}
END_TEST

START_TEST(replaces_neither_file_if_one_fails)
{
    fixture *f = begin_with_sample(NT_FORMAT_CAFFE2);
    const char *folder = new_folder(f);
    const char *path = write_file(f, folder, "net", BYTES("old"));
    const char *init = write_file(f, folder, "init", BYTES("old"));
    assert_fails(nt_net_save(f->ws, f->net, path, text_of(f, "%s/absent/init", folder)), NT_ERR_IO,
                 "absent/init");
    assert_fails(nt_net_save(f->ws, f->net, path, folder), NT_ERR_IO, "directory");
    assert_fails(nt_net_save(f->ws, f->net, path, text_of(f, "%s/./net", folder)), NT_ERR_ARGUMENT,
                 "same file");
    assert_fails(nt_net_save(f->ws, f->net, "", NULL), NT_ERR_IO, "empty");

    /* As on a full disk: the net fits, and its init net doesn't. */
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1000, limit.rlim_max });
    nt_status status = nt_net_save(f->ws, f->net, path, init);
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_fails(status, NT_ERR_IO, "init: can't write the file");

    ck_assert(same_bytes(read_file(f, path), BYTES("old")) && same_bytes(read_file(f, init), BYTES("old")));
    ck_assert_uint_eq(count_files(folder), 2);
    fixture_end(f);
}
END_TEST

START_TEST(writes_into_a_pipe)
{
    fixture *f = begin_with_sample(NT_FORMAT_ONNX);
    const char *path = text_of(f, "%s/pipe", new_folder(f));
    ck_assert_int_eq(mkfifo(path, 0600), 0);
    int reader = open(path, O_RDONLY | O_NONBLOCK);
    assert_ok(nt_net_save(f->ws, f->net, path, NULL));
    char data[4096];
    nt_string piped = { data, (size_t)read(reader, data, sizeof data) };
    ck_assert(same_bytes(piped, encode(f, sample_onnx)));
    close(reader);

    /* A reader that leaves early gives an error, and no SIGPIPE. */
    add_weight(f, "w", tensor_of(f, "1000000", NULL));
    if (fork() == 0)
        _exit(open(path, O_RDONLY) < 0);
    assert_fails(nt_net_save(f->ws, f->net, path, NULL), NT_ERR_IO, "Broken pipe");
    fixture_end(f);
}
END_TEST

typedef struct paths {
    const char *model;
    const char *init; /* NULL for ONNX */
    const char *saved;
    const char *saved_init;
} paths;

static nt_status load_edit_save(nt_context *ctx, const paths *files, nt_workspace **ws, nt_net **net)
{
    NT_TRY(nt_workspace_create(ctx, ws));
    nt_source init = { .path = files->init };
    nt_status status =
        nt_net_load_from(*ws, &(nt_source){ .path = files->model }, init.path ? &init : NULL, NULL, net);
    ck_assert(nt_workspace_has(*ws, "w") == (status == NT_OK));
    NT_TRY(status);
    nt_tensor *half;
    NT_TRY(nt_tensor_create(ctx, NT_FLOAT16, 0, NULL, &half));
    status = nt_workspace_set(*ws, "x", half);
    nt_tensor_release(half);
    NT_TRY(status);
    return nt_net_save(*ws, *net, files->saved, files->saved_init);
}

static nt_status round_trip(const nt_allocator *allocator, void *files)
{
    nt_context *ctx;
    nt_workspace *ws = NULL;
    nt_net *net = NULL;
    NT_TRY(nt_context_create(
        &(nt_context_config){ .struct_size = sizeof(nt_context_config), .allocator = allocator }, &ctx));
    nt_status status = load_edit_save(ctx, files, &ws, &net);
    nt_net_release(net);
    nt_workspace_release(ws);
    nt_context_release(ctx);
    return status;
}

START_TEST(survives_each_failed_allocation)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    const char *folder = new_folder(f);
    paths files = { .model =
                        write_file(f, folder, "model", encode(f, _i == 0 ? sample_onnx : sample_predict)) };
    files.saved = text_of(f, "%s/saved", folder);
    if (format_at(_i) == NT_FORMAT_CAFFE2) {
        files.init = write_file(f, folder, "init", encode(f, sample_init));
        files.saved_init = text_of(f, "%s/saved_init", folder);
    }
    fail_each_allocation(round_trip, &files);
    ck_assert_uint_eq(count_files(folder), files.init ? 4 : 2); /* no temporary file is left */
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_case("save", &tests);
    tcase_add_loop_test(tests, saves_the_bytes_that_it_loaded, 0, 2);
    tcase_add_loop_test(tests, saves_what_the_workspace_holds, 0, 2);
    tcase_add_loop_test(tests, a_caffe2_argument_may_be_a_tensor, 0, NT_COUNT_OF(tensor_arguments));
    tcase_add_test(tests, keeps_a_fill_that_another_weight_needs);
    tcase_add_test(tests, refuses_what_a_format_cannot_hold);
    tcase_add_test(tests, refuses_more_than_2_gb_in_one_file);
    tcase_add_loop_test(tests, streams_weights_without_a_copy, 0, 2);
    tcase_add_test(tests, replaces_the_mapped_source_through_a_link);
    tcase_add_test(tests, replaces_neither_file_if_one_fails);
    tcase_add_test(tests, writes_into_a_pipe);
    tcase_add_loop_test(tests, survives_each_failed_allocation, 0, 2);
    return suite;
}
