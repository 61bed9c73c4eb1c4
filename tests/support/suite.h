/* What every test program has. main.c runs the suite that the program defines. */
#ifndef NT_TESTS_SUITE_H
#define NT_TESTS_SUITE_H

#include <check.h>

#include <nettransform/status.h>

Suite *test_suite(void);

/* A suite of one case, for test_suite to fill with tcase_add_test and return. */
Suite *suite_with_case(const char *name, TCase **tests);

/* Gives the rest of this test a locale that writes 1234.5 as 1234,5. */
void use_comma_locale(void);

void assert_status_at(nt_status got, nt_status expected, const char *words, const char *file, int line);

#define assert_ok(call) assert_status_at((call), NT_OK, "", __FILE__, __LINE__)

/* The call fails with `status`, and its message holds `words`. */
#define assert_fails(call, status, words) assert_status_at((call), (status), (words), __FILE__, __LINE__)

void assert_contains_at(const char *text, const char *words, const char *file, int line);

#define assert_contains(text, words) assert_contains_at((text), (words), __FILE__, __LINE__)

#endif
