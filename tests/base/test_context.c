#include "base/checked.h"
#include "base/context.h"
#include "base/error.h"
#include "tests/support/allocator.h"
#include "tests/support/suite.h"

static nt_context *ctx;

static void set_up(void)
{
    assert_ok(nt_context_new(NULL, &ctx));
}

static void tear_down(void)
{
    nt_context_release(ctx);
}

static const char *value_of(const char *key)
{
    static char value[64];
    assert_ok(nt_context_get_option(ctx, key, value, sizeof value));
    return value;
}

START_TEST(every_option_is_described_and_takes_its_default)
{
    for (size_t i = 0; i < NT_OPTION_COUNT; i++) {
        const nt_option_info *info = nt_option_at(i);
        ck_assert(*info->values && *info->help);
        ck_assert_str_eq(value_of(info->key), info->default_value);
        assert_ok(nt_context_set_option(ctx, info->key, info->default_value));
    }
    ck_assert_ptr_null(nt_option_at(NT_OPTION_COUNT));
}

START_TEST(an_option_is_set_and_restored)
{
    assert_ok(nt_context_set_option(ctx, "min_ops", "123"));
    ck_assert_str_eq(value_of("min_ops"), "123");
    char small[3];
    assert_fails(nt_context_get_option(ctx, "min_ops", small, sizeof small), NT_ERR_ARGUMENT,
                 "needs 4 bytes");
    assert_ok(nt_context_set_option(ctx, "min_ops", NULL));
    ck_assert_str_eq(value_of("min_ops"), "1");
    assert_fails(nt_context_set_option(ctx, "minops", "1"), NT_ERR_NOT_FOUND, "unknown option 'minops'");
}

static const struct {
    const char *key;
    const char *value;
    const char *message;
} bad_values[] = {
    { "min_ops", "", "'min_ops' takes a whole number" },
    { "min_ops", "-1", "'min_ops' takes a whole number" },
    { "min_ops", "2x", "not '2x'" },
    { "max_batch_size", "9223372036854775808", "'max_batch_size' takes a whole number" },
    { "plan_cache_size", "0", "from 1 up" },
    { "threads", "1025", "from 0 to 1024" },
    { "mmap", "2", "'mmap' takes 0|1" },
    { "mmap", "0|1", "'mmap' takes 0|1" },
    { "cpu.isa", "avx", "takes auto|baseline|avx2|avxvnni|avx512|avx512vnni|neon|neondot" },
    { "backends", "a,,b", "names separated by commas" },
};

START_TEST(a_bad_value_is_refused_and_changes_nothing)
{
    const char *key = bad_values[_i].key;
    char before[64];
    assert_ok(nt_context_get_option(ctx, key, before, sizeof before));
    assert_fails(nt_context_set_option(ctx, key, bad_values[_i].value), NT_ERR_ARGUMENT,
                 bad_values[_i].message);
    ck_assert_str_eq(value_of(key), before);
}

static nt_status resolve_settings(nt_context *context, nt_options *options, nt_arena *arena)
{
    NT_TRY(nt_context_set_option(context, "min_ops", "2"));
    NT_TRY(nt_context_set_option(context, "max_seq_size", "7"));
    NT_TRY(nt_options_set(options, "min_ops", "3"));
    nt_settings settings;
    NT_TRY(nt_settings_resolve(context, options, arena, &settings));
    NT_TRY(nt_context_set_option(context, "max_seq_size", "8"));
    ck_assert_int_eq(settings.number[NT_OPTION_MIN_OPS], 3);
    ck_assert_int_eq(settings.number[NT_OPTION_MMAP], 1);
    ck_assert_int_ge(settings.number[NT_OPTION_THREADS], 1);
    ck_assert_str_eq(nt_settings_find(&settings, "max_seq_size"), "7");
    ck_assert_ptr_null(nt_settings_find(&settings, "nothing"));
    return NT_OK;
}

static nt_status use_options(const nt_allocator *allocator, void *user)
{
    (void)user;
    nt_context *context = NULL;
    NT_TRY(nt_context_new(
        &(nt_context_config){ .struct_size = sizeof(nt_context_config), .allocator = allocator }, &context));
    nt_arena arena;
    nt_arena_init(&arena, allocator);
    nt_options *options = NULL;
    nt_status status = nt_options_create(context, &options);
    if (status == NT_OK)
        status = resolve_settings(context, options, &arena);
    nt_context_release(context);
    nt_options_release(options);
    nt_arena_clear(&arena);
    return status;
}

START_TEST(settings_take_overrides_then_the_context_then_defaults)
{
    fail_each_allocation(use_options, NULL);
}

START_TEST(an_incomplete_config_is_refused)
{
    nt_context *other = NULL;
    nt_context_config config = { 0 };
    assert_fails(nt_context_new(&config, &other), NT_ERR_ARGUMENT, "nt_context_config.struct_size");
    config.struct_size = sizeof config;
    config.allocator = &(nt_allocator){ .struct_size = sizeof(nt_allocator) };
    assert_fails(nt_context_new(&config, &other), NT_ERR_ARGUMENT, "`allocate` and `free`");
    config.allocator = NULL;
    config.thread_pool = &(nt_thread_pool){ .struct_size = sizeof(nt_thread_pool) };
    assert_fails(nt_context_new(&config, &other), NT_ERR_ARGUMENT, "`run`");
    ck_assert_ptr_null(other);
}

static void count_warning(void *count, nt_log_level level, const char *message)
{
    *(int *)count += level == NT_LOG_WARNING && strcmp(message, "op 3") == 0;
}

START_TEST(the_log_goes_to_the_host)
{
    int count = 0;
    nt_context_config config = { .struct_size = sizeof config, .log = count_warning, .log_user = &count };
    nt_context *logged = NULL;
    assert_ok(nt_context_new(&config, &logged));
    nt_log(logged, NT_LOG_WARNING, "op %d", 3);
    nt_log(ctx, NT_LOG_WARNING, "op %d", 3);
    ck_assert_int_eq(count, 1);
    nt_context_release(logged);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("context", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, every_option_is_described_and_takes_its_default);
    tcase_add_test(tests, an_option_is_set_and_restored);
    tcase_add_loop_test(tests, a_bad_value_is_refused_and_changes_nothing, 0, NT_COUNT_OF(bad_values));
    tcase_add_test(tests, settings_take_overrides_then_the_context_then_defaults);
    tcase_add_test(tests, an_incomplete_config_is_refused);
    tcase_add_test(tests, the_log_goes_to_the_host);
    return suite;
}
