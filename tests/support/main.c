#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/suite.h"

void assert_contains_at(const char *text, const char *words, const char *file, int line)
{
    if (!text || !strstr(text, words))
        ck_abort_msg("%s:%d: expected \"%s\" in: %s", file, line, words, text ? text : "NULL");
}

void assert_status_at(nt_status got, nt_status expected, const char *words, const char *file, int line)
{
    if (got != expected)
        ck_abort_msg("%s:%d: expected '%s' but got '%s': %s", file, line, nt_status_name(expected),
                     nt_status_name(got), got == NT_OK ? "" : nt_last_error());
    assert_contains_at(nt_last_error(), words, file, line);
}

void use_comma_locale(void)
{
    setenv("LOCPATH", LOCALE_FOLDER, 1);
    ck_assert_msg(setlocale(LC_NUMERIC, "comma"), "%s has no locale called comma", LOCALE_FOLDER);
    ck_assert_str_eq(localeconv()->decimal_point, ",");
}

Suite *suite_with_case(const char *name, TCase **tests)
{
    Suite *suite = suite_create(name);
    *tests = tcase_create(name);
    suite_add_tcase(suite, *tests);
    return suite;
}

int main(void)
{
    /* Check's 4 seconds are too few under a sanitizer on a busy machine. */
    setenv("CK_DEFAULT_TIMEOUT", "120", 0);
    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
