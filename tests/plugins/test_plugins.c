/* Loading plug-ins, and backends' options. */
#include <dlfcn.h>
#include <stdlib.h>

#include "tests/support/fixture.h"

#define CARDS PLUGIN_FOLDER "/cards.so"

static fixture *f;

static void set_up(void)
{
    f = fixture_begin(NT_FORMAT_ONNX);
    add_input(f, "x", "2");
    add_op(f, "y = Relu(x)");
    add_outputs(f, "y");
}

static bool is_loaded(const char *path)
{
    void *handle = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
    if (handle)
        dlclose(handle);
    return handle != NULL;
}

static void tear_down(void)
{
    fixture_end(f);
}

static const char *backend_names(void)
{
    const char *names = nt_backend_at(f->ctx, 0)->name;
    for (size_t i = 1; nt_backend_at(f->ctx, i); i++)
        names = text_of(f, "%s,%s", names, nt_backend_at(f->ctx, i)->name);
    return names;
}

static void assert_option(const char *key, const char *expected)
{
    char value[32];
    assert_ok(nt_context_get_option(f->ctx, key, value, sizeof value));
    ck_assert_str_eq(value, expected);
}

static void assert_gain(float gain)
{
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 1)))[0], "2", FLOATS(0, gain));
}

START_TEST(each_instance_has_its_own_options)
{
    assert_ok(nt_plugin_load(f->ctx, CARDS, "cards=2", NULL));
    ck_assert_str_eq(backend_names(), "cpu,card0,card1");
    ck_assert_ptr_null(nt_backend_at(f->ctx, 0)->plugin);
    ck_assert_str_eq(nt_backend_at(f->ctx, 2)->plugin, CARDS);
    ck_assert_str_eq(nt_backend_option_at(f->ctx, "card1", 0)->key, "gain");
    ck_assert_ptr_null(nt_backend_option_at(f->ctx, "card1", 2));
    ck_assert_ptr_null(nt_backend_option_at(f->ctx, "card2", 0));

    set_option(f, "card1.gain", "3");
    assert_option("card0.gain", "1");
    set_option(f, "backends", "card1");
    transform(f);
    ck_assert_str_eq(cut_of(f), "card1[0]");
    assert_gain(3);
    set_option(f, "card1.gain", NULL);
    assert_option("card1.gain", "1");
}

START_TEST(a_bare_key_changes_every_backend_or_none)
{
    const char *key = _i == 0 ? "gain" : "unlisted";
    char value[8];
    assert_ok(nt_plugin_load(f->ctx, CARDS, "cards=2", NULL));
    set_option(f, key, "4");
    assert_fails(nt_context_set_option(f->ctx, key, "9"), NT_ERR_ARGUMENT,
                 "backend 'card1': expected 1 to 8");
    assert_option("card0.gain", "4");
    assert_option(key, "4");
    assert_fails(nt_context_get_option(f->ctx, key, value, 1), NT_ERR_ARGUMENT, "needs 2 bytes");
    set_option(f, "card0.gain", "9");
    assert_fails(nt_context_get_option(f->ctx, key, value, sizeof value), NT_ERR_ARGUMENT, "differ");
}

START_TEST(unknown_keys_and_long_values_are_refused)
{
    static char text[NT_OPTION_VALUE_SIZE + 1];
    assert_ok(nt_plugin_load(f->ctx, CARDS, NULL, NULL));
    const char *keys[] = { "colour", "card0.colour", "card0.", "card1.gain", "cpu.gain", "" };
    for (size_t i = 0; i < sizeof keys / sizeof keys[0]; i++) {
        assert_fails(nt_context_set_option(f->ctx, keys[i], "1"), NT_ERR_NOT_FOUND, "unknown option");
        assert_fails(nt_context_get_option(f->ctx, keys[i], text, 8), NT_ERR_NOT_FOUND, "unknown option");
    }
    memset(text, '1', NT_OPTION_VALUE_SIZE);
    assert_fails(nt_context_set_option(f->ctx, "gain", text), NT_ERR_ARGUMENT, "at most 4095 bytes");
}

START_TEST(the_cpu_backend_lists_its_option)
{
    ck_assert_str_eq(nt_backend_option_at(f->ctx, "cpu", 0)->key, "isa");
    set_option(f, "isa", "baseline");
    assert_option("cpu.isa", "baseline");
    set_option(f, "cpu.isa", NULL);
    assert_option("isa", "auto");
}

START_TEST(a_plugin_loads_again_under_another_name)
{
    assert_ok(nt_plugin_load(f->ctx, CARDS, "gain=2", "left"));
    assert_ok(nt_plugin_load(f->ctx, CARDS, "cards=2,gain=5", "left.b"));
    assert_fails(nt_plugin_load(f->ctx, CARDS, NULL, "left"), NT_ERR_ARGUMENT, "registered already");
    assert_fails(nt_plugin_load(f->ctx, CARDS, NULL, "a,b"), NT_ERR_ARGUMENT, "comma");
    ck_assert_str_eq(backend_names(), "cpu,left,left.b0,left.b1");
    assert_option("left.gain", "2");
    assert_option("left.b1.gain", "5");
}

START_TEST(slots_past_a_shorter_vtable_are_not_read)
{
    assert_ok(nt_plugin_load(f->ctx, CARDS, "fault=old", NULL));
    assert_fails(nt_context_set_option(f->ctx, "card0.gain", "2"), NT_ERR_NOT_FOUND, "'card0' has none");
    transform(f);
    ck_assert_str_eq(cut_of(f), "card0[0]");
    assert_gain(1);
}

START_TEST(a_name_is_looked_for_in_the_search_path)
{
    ck_assert_int_eq(setenv("NETTRANSFORM_PLUGIN_PATH", PLUGIN_FOLDER "/none::" PLUGIN_FOLDER, 1), 0);
    assert_fails(nt_plugin_load(f->ctx, "abacus", NULL, NULL), NT_ERR_NOT_FOUND, "abacus.so is not in");
    assert_ok(nt_plugin_load(f->ctx, "cards", NULL, NULL));
    ck_assert_str_eq(nt_backend_at(f->ctx, 1)->plugin, CARDS);
}

static const struct {
    const char *path;
    const char *arguments;
    nt_status status;
    const char *message;
} bad_loads[] = {
    { "", NULL, NT_ERR_ARGUMENT, "needs a name" },
    { PLUGIN_FOLDER "/none.so", NULL, NT_ERR_IO, "none.so': No such file" },
    { PLUGIN_FOLDER, NULL, NT_ERR_IO, "not a file" },
    { PLUGIN_FOLDER "/no_entry.so", NULL, NT_ERR_FORMAT, "exports no nt_plugin_entry" },
    { PLUGIN_FOLDER "/newer_abi.so", NULL, NT_ERR_UNSUPPORTED, "needs plug-in ABI 2" },
    { CARDS, "cards", NT_ERR_ARGUMENT, "not KEY=VALUE" },
    { CARDS, "cards=1,cards=2", NT_ERR_ARGUMENT, "twice" },
    { CARDS, "cards=0", NT_ERR_BACKEND, "added no backend" },
    { CARDS, "colour=red", NT_ERR_NOT_FOUND, "unknown option 'colour'" },
    { CARDS, "cards=2,gain=9", NT_ERR_ARGUMENT, "expected 1 to 8" },
    { CARDS, "cards=2,fault=fail", NT_ERR_BACKEND, "cards.so': card 1 is unplugged" },
    { CARDS, "cards=2,fault=twins", NT_ERR_ARGUMENT, "'card0' is registered already" },
    { CARDS, "cards=2,fault=half", NT_ERR_ARGUMENT, "`get_option`, or none" },
    { CARDS, "cards=2,fault=newer", NT_ERR_UNSUPPORTED, "uses members" },
};

START_TEST(a_failed_load_leaves_nothing)
{
    assert_fails(nt_plugin_load(f->ctx, bad_loads[_i].path, bad_loads[_i].arguments, NULL),
                 bad_loads[_i].status, bad_loads[_i].message);
    ck_assert_str_eq(backend_names(), "cpu");
    ck_assert(!is_loaded(CARDS));
}

START_TEST(a_plugin_outlives_the_handle_of_its_context)
{
    assert_ok(nt_plugin_load(f->ctx, CARDS, NULL, NULL));
    nt_context *ctx = NULL;
    nt_workspace *ws = NULL;
    assert_ok(nt_context_create(NULL, &ctx));
    assert_ok(nt_plugin_load(ctx, CARDS, NULL, NULL));
    assert_ok(nt_workspace_create(ctx, &ws));
    tear_down();
    nt_context_release(ctx);
    ck_assert(is_loaded(CARDS));
    nt_workspace_release(ws);
    ck_assert(!is_loaded(CARDS));
    set_up();
}

START_TEST(a_saved_cut_never_loads_the_backend_that_it_names)
{
    const char *name = _i == 0 ? CARDS : "cards";
    if (strpbrk(name, ", "))
        name = "./cards.so"; /* a backend's name holds no blank */
    ck_assert_int_eq(setenv("NETTRANSFORM_PLUGIN_PATH", PLUGIN_FOLDER, 1), 0);
    assert_ok(nt_plugin_load(f->ctx, CARDS, NULL, name));
    transform(f);
    nt_string bytes = saved_bytes(f);

    fixture *other = fixture_begin(NT_FORMAT_ONNX);
    nt_net *net = NULL;
    nt_predictor *predictor = NULL;
    assert_ok(nt_net_load_from(other->ws, &(nt_source){ .data = bytes.data, .size = bytes.size }, NULL, NULL,
                               &net));
    assert_fails(nt_predictor_create(other->ws, net, NULL, &predictor), NT_ERR_NOT_FOUND,
                 "there is no backend");
    ck_assert_ptr_null(nt_backend_at(other->ctx, 1));
    nt_net_release(net);
    fixture_end(other);
}

static nt_status load_and_set(const nt_allocator *allocator, void *user)
{
    (void)user;
    nt_context *ctx = NULL;
    nt_context_config config = { .struct_size = sizeof config, .allocator = allocator };
    nt_status status = nt_context_create(&config, &ctx);
    if (status == NT_OK)
        status = nt_plugin_load(ctx, CARDS, "cards=2,gain=2", "slot");
    if (status == NT_OK)
        status = nt_context_set_option(ctx, "gain", "3");
    nt_context_release(ctx);
    return status;
}

START_TEST(any_allocation_may_fail)
{
    fail_each_allocation(load_and_set, NULL);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("plugins", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, each_instance_has_its_own_options);
    tcase_add_loop_test(tests, a_bare_key_changes_every_backend_or_none, 0, 2);
    tcase_add_test(tests, unknown_keys_and_long_values_are_refused);
    tcase_add_test(tests, the_cpu_backend_lists_its_option);
    tcase_add_test(tests, a_plugin_loads_again_under_another_name);
    tcase_add_test(tests, slots_past_a_shorter_vtable_are_not_read);
    tcase_add_test(tests, a_name_is_looked_for_in_the_search_path);
    tcase_add_loop_test(tests, a_failed_load_leaves_nothing, 0, sizeof bad_loads / sizeof bad_loads[0]);
    tcase_add_test(tests, a_plugin_outlives_the_handle_of_its_context);
    tcase_add_loop_test(tests, a_saved_cut_never_loads_the_backend_that_it_names, 0, 2);
    tcase_add_test(tests, any_allocation_may_fail);
    return suite;
}
