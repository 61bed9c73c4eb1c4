/* Which of two partitions gets an op that could be in either. The backend refuses Sin. */
#include <math.h>

#include "tests/support/fixture.h"

static test_backend backend;
static fixture *f;

/* Op 0 must be in the first partition, and op 2 in the second. */
static void set_up(void)
{
    backend = (test_backend){ .refused_types = "Sin" };
    f = fixture_begin_with(NT_FORMAT_ONNX, &backend);
    add_input(f, "x", "2");
    add_input(f, "z", "2");
    add_op(f, "a = Relu(x)");
    add_op(f, "b = Sin(a)");
    add_op(f, "c = Neg(b)");
}

static void tear_down(void)
{
    fixture_end(f);
}

static void check_cut(const char *outputs, const char *cut)
{
    add_outputs(f, outputs);
    transform(f);
    ck_assert_str_eq(cut_of(f), cut);
}

static nt_tensor **run_net(void)
{
    return RUN(f, tensor_of(f, "2", FLOATS(-1, 2)), tensor_of(f, "2", FLOATS(-3, 4)));
}

START_TEST(an_op_joins_its_only_reader)
{
    add_op(f, "d = Abs(z)");
    add_op(f, "y = Add(c, d)");
    check_cut("y", "test[0] 1 test[2,3,4]");
    assert_tensor(run_net()[0], "2", FLOATS(3, 4 - sinf(2)));
}

START_TEST(a_tie_stays_early)
{
    add_op(f, "d = Abs(z)");
    check_cut("c, d", "test[0,3] 1 test[2]");
}

/* Passing `sum` on costs 8 bytes, out and in. Reading `a` again costs 8 too, and `x` another 8. */
START_TEST(a_chain_is_cut_where_it_is_narrowest)
{
    add_op(f, "d = Mul(x, a)");
    add_op(f, "sum = ReduceSum(d)");
    add_op(f, "wide = Concat(sum, sum) axis=0");
    add_op(f, "y = Add(c, wide)");
    check_cut("y", "test[0,3,4] 1 test[2,5,6]");
    assert_tensor(run_net()[0], "2", FLOATS(4, 4 - sinf(2)));
}

START_TEST(a_host_reader_goes_behind_the_op_that_it_reads)
{
    add_op(f, "d = Abs(z)");
    add_op(f, "e = Sin(d)");
    add_op(f, "y = Add(c, d)");
    check_cut("y, e", "test[0] 1 test[2,3,5] 4");
    assert_tensor(run_net()[1], "2", FLOATS(sinf(3), sinf(4)));
}

START_TEST(an_op_stays_if_the_second_partition_needs_its_host_reader)
{
    add_op(f, "d = Abs(z)");
    add_op(f, "e = Sin(d)");
    add_op(f, "y = Sum(c, d, e)");
    check_cut("y", "test[0,3] 1 4 test[2,5]");
}

START_TEST(no_partition_falls_under_min_ops)
{
    set_option(f, "min_ops", "2");
    add_op(f, "d = Abs(z)");
    add_op(f, "y = Add(c, d)");
    check_cut("y", "test[0,3] 1 test[2,4]");
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("traffic", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, an_op_joins_its_only_reader);
    tcase_add_test(tests, a_tie_stays_early);
    tcase_add_test(tests, a_chain_is_cut_where_it_is_narrowest);
    tcase_add_test(tests, a_host_reader_goes_behind_the_op_that_it_reads);
    tcase_add_test(tests, an_op_stays_if_the_second_partition_needs_its_host_reader);
    tcase_add_test(tests, no_partition_falls_under_min_ops);
    return suite;
}
