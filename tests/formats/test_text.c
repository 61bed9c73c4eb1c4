/* Protobuf text: what is refused and where, and what damage and locales do. The conformance suites compare
 * what is accepted with protobuf's own parser. */

#include "tests/formats/samples.h"
#include "tests/support/random.h"

static const char sample[] = "\xef\xbb\xbf# comment\r\n# another\r"
                             "name: 'a' \"\\x62\\143\\u00e9\\ud83d\\ude00\"\r\n"
                             "op: [{ type: 'Foo' input: ['x', 'x'], output: 'y';\n"
                             "  arg < name: 'f' floats: [1.5f, -inf, 1e-3] >\n"
                             "  arg { name: 't' t { dims: 0x1 data_type: INT64 int64_data: -017 } }\n"
                             "  is_gradient_op: false }]\n"
                             "arg { name: 'shape_info' tensors { name: 'x' dims: 4 int32_data: 2 } }\n"
                             "external_output: 'y'";

static fixture *f;

static void set_up(void)
{
    f = fixture_begin(NT_FORMAT_CAFFE2);
}

static void tear_down(void)
{
    fixture_end(f);
}

static nt_status try_text(const char *text)
{
    return try_sources(f, &(nt_source){ .data = text, .size = strlen(text) }, NULL);
}

static const char *const faults[][2] = {
    { "op {\n  tpye: 'Relu' }", "line 2, column 3: unknown field 'tpye'; the fields here are input, output" },
    { "name: '\xc3\xa9' name: 'b'", "line 1, column 11: 'name' is given twice" },
    { "\xef\xbb\xbfname 'a'", "line 1, column 6: expected ':'" },
    { "name: Relu", "column 7: expected a string in quotes for 'name', but found 'Relu'" },
    { "name: \xe2\x80\x9cnet\xe2\x80\x9d", "but found '\xe2\x80\x9c'" },
    { "name: 'a\r\nop { }", "line 1, column 7: this string is not closed" },
    { "name: 'a\\'", "not closed" },
    { "name: 'C:\\models'", "column 10: this escape is not valid" },
    { "name: '\\400'", "escape" },
    { "name: '\\ud800'", "escape" },
    { "name: '\\U00110000'", "escape" },
    { "name: 'a\\0b'", "NUL" },
    { "name: ['a']", "one value, not a list" },
    { "op {\n arg { }\n", "line 1, column 4: the '{' of this 'op' is never closed" },
    { "op { >", "column 6: expected a field's name or '}'" },
    { "op { } }", "column 8: expected a field's name, but found '}'" },
    { "op { input: ['a' 1] }", "expected ',' or ']'" },
    { "op { is_gradient_op: 2 }", "true or false" },
    { "num_workers: 2147483648", "out of range" },
    { "num_workers:", "but the text ends" },
    { "device_option { random_seed: -1 }", "-1 is out of range" },
    { "arg { i: -9223372036854775809 }", "out of range" },
    { "arg { i: 18446744073709551616 }", "at most 64 bits" },
    { "arg { i: 1.0 }", "whole number" },
    { "arg { i: 08 }", "whole number" },
    { "arg { f: 0x10 }", "decimal number" },
    { "arg { f: 010 }", "decimal number" },
    { "arg { f: 1,5 }", "unknown field '5'" },
    { "arg { f: 1e }", "decimal number" },
    { "arg { t { data_type: float } }", "expected UNDEFINED, FLOAT, " },
    { "graph { input { type { tensor_type { } map_type { } } } }", "can't both be given" },
};

START_TEST(a_fault_is_named_and_placed)
{
    assert_fails(try_text(faults[_i][0]), NT_ERR_FORMAT, faults[_i][1]);
}

START_TEST(deep_nesting_is_refused)
{
    const char *text = "";
    for (int i = 0; i < 60; i++)
        text = text_of(f, "%sarg{n{\n", text);
    assert_fails(try_text(text), NT_ERR_FORMAT, "line 51, column 4: messages are nested more than 100 deep");
}

START_TEST(a_binary_net_whose_name_looks_like_text_is_binary)
{
    assert_ok(try_fields(f, "1:'op: {type}' 2{ 1:'x' 2:'y' 4:'Relu' }", NULL));
    ck_assert_str_eq(nt_net_name(f->net), "op: {type}");
}

START_TEST(an_unknown_field_cannot_be_saved_as_text)
{
    assert_ok(try_fields(f, "2{ 1:'x' 2:'y' 4:'Relu' 99:1 }", NULL));
    const char *folder = new_folder(f);
    assert_fails(nt_net_save(f->ws, f->net, text_of(f, "%s/net.pbtxt", folder), NULL), NT_ERR_UNSUPPORTED,
                 "field 99");
    ck_assert_uint_eq(count_files(folder), 0);
}

START_TEST(the_locale_changes_nothing)
{
    use_comma_locale();
    assert_ok(try_text(sample));
    ck_assert_str_eq(nt_net_name(f->net), "abc\xc3\xa9\xf0\x9f\x98\x80");
    ck_assert(nt_net_op_at(f->net, 0)->attrs[0].floats[0] == 1.5F);
    const char *path = text_of(f, "%s/net.txtpb", new_folder(f));
    assert_ok(nt_net_save(f->ws, f->net, path, NULL));
    ck_assert(contains(read_file(f, path), "floats: 1.5\n    floats: -inf\n    floats: 0.001\n"));
}

START_TEST(damaged_text_is_read_or_refused)
{
    static const char marks[] = "{}<>[]:,'\"\\#-0xe.\n";
    uint64_t seed = 1;
    for (size_t round = 0; round < 3 * sizeof sample; round++) {
        size_t size = round < sizeof sample - 1 ? round + 1 : sizeof sample - 1;
        char *text = nt_arena_copy(&f->kept, sample, size, 1);
        if (round >= sizeof sample)
            text[random_below(&seed, size)] = marks[random_below(&seed, sizeof marks)];
        nt_status status = try_sources(f, &(nt_source){ .data = text, .size = size }, NULL);
        ck_assert(status == NT_OK || status == NT_ERR_FORMAT);
    }
}

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_case("text", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, a_fault_is_named_and_placed, 0, NT_COUNT_OF(faults));
    tcase_add_test(tests, deep_nesting_is_refused);
    tcase_add_test(tests, a_binary_net_whose_name_looks_like_text_is_binary);
    tcase_add_test(tests, an_unknown_field_cannot_be_saved_as_text);
    tcase_add_test(tests, the_locale_changes_nothing);
    tcase_add_test(tests, damaged_text_is_read_or_refused);
    return suite;
}
