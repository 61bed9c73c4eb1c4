#include <pthread.h>
#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "tests/support/suite.h"

static const char *repeated(char *text, size_t capacity, const char *piece)
{
    nt_text_buffer buffer = nt_text_begin(text, capacity);
    while (!buffer.is_cut)
        nt_text_append(&buffer, "%s", piece);
    return text;
}

START_TEST(each_caller_adds_its_context)
{
    ck_assert_int_eq(nt_fail(NT_ERR_SHAPE, "rank %d", 3), NT_ERR_SHAPE);
    nt_error_prefix("op '%s'", "a");
    nt_error_set("(%s)", nt_last_error());
    ck_assert_str_eq(nt_last_error(), "(op 'a': rank 3)");
}

START_TEST(long_text_is_cut_at_a_whole_character)
{
    static const char *const characters[] = { "\xC3\xA9", "\xE2\x82\xAC", "\xF0\x9F\x99\x82" };
    size_t size = strlen(characters[_i]);
    char text[2 * NT_MESSAGE_SIZE];
    for (int padding = 1; padding <= 4; padding++) {
        nt_error_set("%*s%s", padding, "", repeated(text, sizeof text, characters[_i]));
        size_t room = NT_MESSAGE_SIZE - 1 - (size_t)padding;
        ck_assert_uint_eq(strlen(nt_last_error()), (size_t)padding + room / size * size);
    }
}

START_TEST(a_long_prefix_leaves_the_cause)
{
    char text[2 * NT_MESSAGE_SIZE];
    nt_error_set("the cause");
    nt_error_prefix("%s", repeated(text, sizeof text, "x"));
    ck_assert_ptr_nonnull(strstr(nt_last_error(), "xx: the cause"));
}

static void *fail_elsewhere(void *was_empty)
{
    *(bool *)was_empty = *nt_last_error() == '\0';
    nt_error_set("elsewhere");
    return NULL;
}

START_TEST(each_thread_has_its_own_message)
{
    nt_error_set("here");
    pthread_t thread;
    bool was_empty = false;
    ck_assert_int_eq(pthread_create(&thread, NULL, fail_elsewhere, &was_empty), 0);
    pthread_join(thread, NULL);
    ck_assert(was_empty);
    ck_assert_str_eq(nt_last_error(), "here");
}

START_TEST(every_status_has_a_name_of_its_own)
{
    for (nt_status a = NT_OK; a <= NT_ERR_CANCELLED; a++) {
        for (nt_status b = a + 1; b <= NT_ERR_CANCELLED + 1; b++)
            ck_assert_str_ne(nt_status_name(a), nt_status_name(b));
    }
    ck_assert_str_eq(nt_status_name((nt_status)-1), "unknown status");
}

START_TEST(the_version_is_that_of_the_header)
{
    char expected[32];
    snprintf(expected, sizeof expected, "%d.%d.%d", NT_VERSION_MAJOR, NT_VERSION_MINOR, NT_VERSION_PATCH);
    ck_assert_str_eq(nt_version(), expected);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("error", &tests);
    tcase_add_test(tests, each_caller_adds_its_context);
    tcase_add_loop_test(tests, long_text_is_cut_at_a_whole_character, 0, 3);
    tcase_add_test(tests, a_long_prefix_leaves_the_cause);
    tcase_add_test(tests, each_thread_has_its_own_message);
    tcase_add_test(tests, every_status_has_a_name_of_its_own);
    tcase_add_test(tests, the_version_is_that_of_the_header);
    return suite;
}
