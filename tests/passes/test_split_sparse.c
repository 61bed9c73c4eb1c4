#include "tests/support/fixture.h"

static test_backend backend;
static fixture *f;

/* Two rows of 4-bit codes: 1,2 with scale 1 and bias 0, and 3,4 with scale 2 and bias 1. */
static const uint8_t TABLE[] = { 0x21, 0x00, 0x3C, 0x00, 0x00, 0x43, 0x00, 0x40, 0x00, 0x3C };

static void set_up(void)
{
    backend = (test_backend){ 0 };
    f = fixture_begin_with(NT_FORMAT_CAFFE2, &backend);
    add_weight(f, "table", tensor_of(f, "2,5,uint8", TABLE));
    add_input(f, "w", "n");
    add_input(f, "ids", "n,int64");
    add_input(f, "lengths", "batch,int32");
}

static void tear_down(void)
{
    fixture_end(f);
}

static void add_lookups(void)
{
    add_op(f, "y = SparseLengthsSum4BitRowwiseSparse(table, ids, lengths, mapping)");
    add_op(f, "z = SparseLengthsWeightedSum4BitRowwiseSparse(table, w, ids, lengths, mapping)");
    add_outputs(f, "y, z");
}

static void add_pruned_lookups(void)
{
    add_weight(f, "mapping", tensor_of(f, "3,int32", INT32S(1, -1, 0)));
    add_lookups();
}

/* `mapping` is NULL if it is not an input. */
static nt_tensor **run_on_ids_0_1_0(nt_tensor *mapping)
{
    return RUN(f, tensor_of(f, "3", FLOATS(10, 100, 0.5F)), tensor_of(f, "3,int64", INT64S(0, 1, 0)),
               tensor_of(f, "2,int32", INT32S(2, 1)), mapping);
}

static void check_pruned_answers(void)
{
    nt_tensor **outputs = run_on_ids_0_1_0(NULL);
    assert_tensor(outputs[0], "2,2", FLOATS(7, 9, 7, 9));
    assert_tensor(outputs[1], "2,2", FLOATS(70, 90, 3.5F, 4.5F));
}

static void check_unpruned_answers(nt_tensor *mapping)
{
    nt_tensor **outputs = run_on_ids_0_1_0(mapping);
    assert_tensor(outputs[0], "2,2", FLOATS(8, 11, 1, 2));
    assert_tensor(outputs[1], "2,2", FLOATS(710, 920, 0.5F, 1));
}

START_TEST(the_host_renumbers_and_the_backend_sums)
{
    add_pruned_lookups();
    check_pruned_answers();
    transform(f);
    ck_assert_str_eq(cut_of(f), "2 3 test[0,1]");
    ck_assert_str_eq(placement_of(f, 0)->type, "SparseLengthsSumFused4BitRowwise");
    ck_assert_str_eq(placement_of(f, 1)->type, "SparseLengthsWeightedSumFused4BitRowwise");
    ck_assert_str_eq(placement_of(f, 3)->type, "SparseLengthsSumSparseLookup");
    ck_assert_str_eq(boundary_of(f, 0),
                     "ids_decomp,lengths_decomp,w_decomp,ids_decomp_1,lengths_decomp_1 -> y,z");
    check_pruned_answers();
}

START_TEST(a_mapping_of_one_zero_only_changes_the_type)
{
    add_weight(f, "mapping", tensor_of(f, "1,int32", INT32S(0)));
    add_lookups();
    check_unpruned_answers(NULL);
    transform(f);
    ck_assert_str_eq(cut_of(f), "test[0,1]");
    ck_assert_str_eq(placement_of(f, 0)->type, "SparseLengthsSumFused4BitRowwise");
    save_and_load(f);
    check_unpruned_answers(NULL);
}

START_TEST(an_op_stays_whole_if_a_run_may_give_that_mapping)
{
    add_input(f, "mapping", _i == 0 ? "1,int32" : "rows,int32");
    add_lookups();
    transform(f);
    ck_assert_str_eq(cut_of(f), "0 1");
    check_unpruned_answers(tensor_of(f, "1,int32", INT32S(0)));
}

START_TEST(a_computed_mapping_hides_a_weight_of_its_name)
{
    add_weight(f, "mapping", tensor_of(f, "1,int32", INT32S(0)));
    add_op(f, "mapping = GivenTensorIntFill() shape=[3] values=[1,-1,0]");
    add_lookups();
    transform(f);
    check_pruned_answers();
}

START_TEST(blocking_the_original_keeps_all_of_it_on_the_host)
{
    add_pruned_lookups();
    if (_i == 0)
        assert_ok(nt_blocklist_add_range(f->blocklist, 0, 0));
    else
        assert_ok(nt_blocklist_add_types(f->blocklist, "SparseLengthsSum4BitRowwiseSparse"));
    for (int round = 0; round < 2; round++) {
        transform(f);
        ck_assert_str_eq(cut_of(f), _i == 0 ? "2 0 3 test[1]" : "0 2 test[1]");
    }
    check_pruned_answers();
}

START_TEST(splitting_twice_changes_nothing)
{
    add_pruned_lookups();
    transform(f);
    nt_string once = saved_bytes(f);
    transform(f);
    ck_assert(same_bytes(saved_bytes(f), once));
    save_and_load(f);
    transform(f);
    ck_assert_str_eq(cut_of(f), "2 3 test[0,1]");
    check_pruned_answers();
}

START_TEST(a_malformed_op_is_reported_as_it_was_written)
{
    add_op(f, "y = SparseLengthsSum4BitRowwiseSparse(table, ids, lengths)");
    add_outputs(f, "y");
    ck_assert_int_eq(try_transform(f), NT_ERR_GRAPH);
    ck_assert_ptr_nonnull(strstr(nt_last_error(), "SparseLengthsSum4BitRowwiseSparse"));
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("split_sparse", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, the_host_renumbers_and_the_backend_sums);
    tcase_add_test(tests, a_mapping_of_one_zero_only_changes_the_type);
    tcase_add_loop_test(tests, an_op_stays_whole_if_a_run_may_give_that_mapping, 0, 2);
    tcase_add_test(tests, a_computed_mapping_hides_a_weight_of_its_name);
    tcase_add_loop_test(tests, blocking_the_original_keeps_all_of_it_on_the_host, 0, 2);
    tcase_add_test(tests, splitting_twice_changes_nothing);
    tcase_add_test(tests, a_malformed_op_is_reported_as_it_was_written);
    return suite;
}
