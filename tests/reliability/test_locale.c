/* The host's locale has a decimal comma. tests/formats/test_text.c does the same to the text formats. */
#include <locale.h>

#include "tests/support/fixture.h"

static const char *report_of(fixture *f)
{
    char *json = NULL;
    char *dot = NULL;
    transform(f);
    assert_ok(nt_report_to_json(f->report, &json));
    assert_ok(nt_report_to_dot(f->report, &dot));
    const char *both = text_of(f, "%s%s", json, dot);
    nt_report_free_text(f->report, json);
    nt_report_free_text(f->report, dot);
    return both;
}

START_TEST(a_report_is_the_same)
{
    test_backend backend = { .costs = { .struct_size = sizeof(nt_costs), .partition_seconds = 0.0015 } };
    fixture *f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    add_input(f, "x", "30,110");
    add_op(f, "y = Relu(x)");
    add_outputs(f, "y");
    const char *plain = report_of(f);
    assert_contains(plain, "1.5 ms");
    use_comma_locale();
    ck_assert_str_eq(report_of(f), plain);
    ck_assert_str_eq(localeconv()->decimal_point, ",");
    fixture_end(f);
}
END_TEST

START_TEST(casts_and_messages_have_a_point)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    add_input(f, "x", "1");
    add_op(f, "text = Cast(x) to=8");
    add_op(f, "y = Cast(text) to=1");
    add_outputs(f, "text,y");
    use_comma_locale();
    nt_tensor **outputs = RUN(f, tensor_of(f, "1", FLOATS(1234.5F)));
    ck_assert_str_eq(((const nt_string *)nt_tensor_data(outputs[0]))->data, "1234.5");
    assert_tensor(outputs[1], "1", FLOATS(1234.5F));
    assert_fails(nt_custom_fail(NT_ERR_DATA, "%g", 0.25), NT_ERR_DATA, "0.25");
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("locale", &tests);
    tcase_add_test(tests, a_report_is_the_same);
    tcase_add_test(tests, casts_and_messages_have_a_point);
    return suite;
}
