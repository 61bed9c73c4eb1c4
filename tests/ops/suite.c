#include "tests/ops/formula.h"

Suite *test_suite(void)
{
    Suite *suite = suite_create("ops");
    suite_add_tcase(suite, convert_tests());
    suite_add_tcase(suite, checks_tests());
    suite_add_tcase(suite, symbol_tests());
    suite_add_tcase(suite, kernel_tests());
    return suite;
}
