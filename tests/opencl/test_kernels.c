/* What check-backend doesn't reach: fusion, sizes that follow from others, large shapes and bad data. */
#include <math.h>

#include "base/checked.h"
#include "tests/opencl/rig.h"
#include "tests/support/random.h"

/* The steps of a run: "conv_gemm:Conv+Relu pool:MaxPool". */
static const char *steps_of(fixture *f, nt_tensor *input)
{
    nt_profile *profile = NULL;
    assert_ok(nt_profile_create(f->ctx, 0, &profile));
    assert_ok(
        try_run(f, input, &(nt_run_options){ .struct_size = sizeof(nt_run_options), .profile = profile }));
    const char *text = "";
    for (size_t i = 0; i < nt_profile_entry_count(profile); i++) {
        const nt_profile_entry *entry = nt_profile_entry_at(profile, i);
        if (entry->kind != NT_PROFILE_STEP)
            continue;
        text = text_of(f, "%s%s%s:", text, *text ? " " : "", entry->kernel);
        for (size_t k = 0; k < entry->n_nodes; k++)
            text = text_of(f, "%s%s%s", text, k > 0 ? "+" : "", entry->nodes[k]);
    }
    nt_profile_release(profile);
    return text;
}

static void offload_whole(fixture *f, const char *outputs)
{
    add_outputs(f, outputs);
    transform(f);
    ck_assert_uint_eq(nt_net_op_count(f->net), 1);
    ck_assert_str_eq(nt_net_op_at(f->net, 0)->backend, "opencl");
}

START_TEST(a_residual_block_is_two_steps)
{
    fixture *f = rig_begin();
    add_input(f, "x", "n,4,6,6");
    add_weight(f, "w", drawn(f, "4,4,3,3"));
    add_weight(f, "depthwise", drawn(f, "4,1,3,3"));
    add_weight(f, "b", drawn(f, "4"));
    add_weight(f, "variance", tensor_of(f, "4", FLOATS(1, 2, 3, 4)));
    add_op(f, "c = Conv(x, depthwise, b) group=4 pads=[1,1,1,1]");
    add_op(f, "d = Relu(c)");
    add_op(f, "e = Conv(d, w) pads=[1,1,1,1]");
    add_op(f, "g = BatchNormalization(e, b, b, b, variance)");
    add_op(f, "h = Add(g, x)");
    add_op(f, "y = Relu(h)");
    offload_whole(f, "y");
    ck_assert_str_eq(steps_of(f, drawn(f, "3,4,6,6")),
                     "grouped_conv:Conv+Relu conv_gemm:Conv+BatchNormalization+Add+Relu");
    MATCH(f, drawn(f, "3,4,6,6"));
    rig_end(f);
}

START_TEST(a_chain_may_fork_and_join_but_what_others_read_is_stored)
{
    fixture *f = rig_begin();
    add_input(f, "x", "n,8");
    add_weight(f, "w", drawn(f, "8,8"));
    add_weight(f, "b", drawn(f, "8"));
    add_op(f, "p = MatMul(x, w)");
    add_op(f, "q = Add(p, b)");
    add_op(f, "r = Erf(q)");
    add_op(f, "s = Mul(q, r)");
    add_op(f, "t = Softmax(s)");
    add_op(f, "y = Sub(t, s)");
    offload_whole(f, "y");
    ck_assert_str_eq(steps_of(f, drawn(f, "5,8")), "gemm:MatMul+Add+Erf+Mul softmax:Softmax+Sub");
    MATCH(f, drawn(f, "5,8"));
    rig_end(f);
}

START_TEST(a_long_chain_is_divided)
{
    fixture *f = rig_begin();
    add_input(f, "v0", "n,3");
    for (int i = 0; i < 60; i++) {
        add_weight(f, text_of(f, "w%d", i), drawn(f, "3"));
        if (i < 30)
            add_op(f, "v%d = Add(v%d, w%d)", i + 1, i, i);
        else
            add_op(f, "v%d = Neg(v%d)", i + 1, i);
    }
    offload_whole(f, "v60");
    MATCH(f, drawn(f, "2,3"));
    rig_end(f);
}

START_TEST(an_axis_may_broadcast_in_some_runs)
{
    fixture *f = rig_begin();
    add_input(f, "a", "n,3,k");
    add_input(f, "b", "m,3,1");
    add_op(f, "c = Tanh(b)");
    add_op(f, "d = Mul(a, c)");
    add_op(f, "y = Sub(d, a)");
    offload_whole(f, "y");
    MATCH(f, drawn(f, "2,3,5"), drawn(f, "2,3,1"));
    MATCH(f, drawn(f, "2,3,5"), drawn(f, "1,3,1"));
    MATCH(f, drawn(f, "1,3,4"), drawn(f, "2,3,1"));
    rig_end(f);
}

START_TEST(outputs_that_share_memory_are_all_written)
{
    fixture *f = rig_begin();
    add_input(f, "x", "n,2,3");
    add_op(f, "a = Relu(x)");
    add_op(f, "b = Flatten(a)");
    add_op(f, "c = Identity(b)");
    add_op(f, "d = Flatten(x)");
    add_op(f, "e = Add(b, d)");
    offload_whole(f, "c,a,b,d,e");
    MATCH(f, drawn(f, "4,2,3"));
    rig_end(f);
}

START_TEST(what_follows_from_sizes_is_worked_out_for_each_plan)
{
    fixture *f = rig_begin();
    add_input(f, "x", "n,k");
    add_weight(f, "zero", tensor_of(f, "int64", INT64S(0)));
    add_weight(f, "one", tensor_of(f, "int64", INT64S(1)));
    add_op(f, "shape = Shape(x)");
    add_op(f, "width = Gather(shape, one)");
    add_op(f, "positions = Range(zero, width, one)");
    add_op(f, "ramp = Cast(positions) to=1");
    add_op(f, "filled = ConstantOfShape(shape)");
    add_op(f, "y = Sum(x, ramp, filled)");
    offload_whole(f, "y,shape,positions");
    MATCH(f, drawn(f, "2,5"));
    MATCH(f, drawn(f, "3,2"));
    rig_end(f);
}

static const struct {
    const char *op;
    const char *x;
    const char *w;
} shapes[] = {
    { "y = Conv(x, w) pads=[3,3,3,3]", "3,2,240,241", "1,2,7,7" }, /* unfolded in bands */
    { "y = Conv(x, w)", "1,5,4,3", "7,5,1,1" },                    /* not unfolded */
    { "y = Conv(x, w)", "2,0,4,3", "7,0,1,1" },
    { "y = MatMul(x, w)", "2,1,3,4,5", "1,3,3,5,2" },
    { "y = MatMul(x, w)", "5", "2,3,5,2" },
    { "y = MatMul(x, w)", "3,0", "0,2" },
    { "y = MatMul(x, w)", "700,30", "30,6700" }, /* large enough for CLBlast to use its workspace */
    { "y = GlobalAveragePool(x)", "1,2,700,701", "1" },
    { "y = Softmax(x) axis=1", "3,1000,5", "1" },
};

START_TEST(kinds_of_shape)
{
    fixture *f = rig_begin();
    add_input(f, "x", shapes[_i].x);
    add_weight(f, "w", drawn(f, shapes[_i].w));
    add_op(f, "%s", shapes[_i].op);
    offload_whole(f, "y");
    MATCH(f, drawn(f, shapes[_i].x));
    rig_end(f);
}

static const char *const meeting_nan[] = {
    "y = Relu(x)",      "y = Clip(x, low, high)", "y = Max(low, x)",   "y = MaxPool(x) kernel_shape=[2]",
    "y = ReduceMax(x)", "y = Cast(x) to=6",       "y = Cast(x) to=10",
};

START_TEST(nan_and_infinity_are_treated_as_the_reference_does)
{
    fixture *f = rig_begin();
    add_input(f, "x", "1,1,6");
    add_weight(f, "low", tensor_of(f, "", FLOATS(0)));
    add_weight(f, "high", tensor_of(f, "", FLOATS(6)));
    add_op(f, "%s", meeting_nan[_i]);
    offload_whole(f, "y");
    MATCH(f, tensor_of(f, "1,1,6", FLOATS(1, NAN, -1e30F, INFINITY, -INFINITY, 70000)));
    rig_end(f);
}

START_TEST(a_cast_to_float16_rounds_inside_a_chain)
{
    fixture *f = rig_begin();
    add_input(f, "x", "2");
    add_op(f, "half = Cast(x) to=10");
    add_op(f, "y = Cast(half) to=1");
    offload_whole(f, "y");
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(2049, 2051)))[0], "2", FLOATS(2048, 2052));
    rig_end(f);
}

START_TEST(bad_data_fails_that_run_alone)
{
    fixture *f = rig_begin();
    add_input(f, "i", "2,int64");
    add_weight(f, "table", tensor_of(f, "3,int64", INT64S(0, -1, 5)));
    add_weight(f, "top", tensor_of(f, "2,int64", INT64S(INT64_MIN, INT64_C(5) << 40)));
    add_op(f, "row = Gather(table, i)");
    add_op(f, "y = Div(top, row)");
    offload_whole(f, "y");
    const int64_t outside[] = { 3, -4, INT64_C(1) << 32, INT64_MIN };
    for (size_t i = 0; i < NT_COUNT_OF(outside); i++)
        assert_fails(try_run(f, tensor_of(f, "2,int64", INT64S(1, outside[i])), NULL), NT_ERR_DATA,
                     "op 0 (Gather): an index is out of range");
    assert_fails(try_run(f, tensor_of(f, "2,int64", INT64S(1, 0)), NULL), NT_ERR_DATA,
                 "op 1 (Div): integer division by zero");
    assert_tensor(RUN(f, tensor_of(f, "2,int64", INT64S(1, -1)))[0], "2,int64",
                  INT64S(INT64_MIN, INT64_C(1) << 40));
    rig_end(f);
}

static const struct {
    const char *op;
    const char *x;
    const char *reason;
} refusals[] = {
    { "y = Tan(x)", "2", "it has no kernel for Tan" },
    { "y = Relu(x)", "2,float16", "it has no Relu for float16" },
    { "y = MatMul(x, x)", "2,2,float64", "it has MatMul for float32 only, not float64" },
    { "y = Cast(x) to=11", "2", "it has no Cast from float32 to float64" },
    { "y = Conv(x, x)", "1,1,2,2,2", "it has Conv along 1 or 2 axes, not 3" },
    { "y, i = MaxPool(x) kernel_shape=[1]", "1,1,2", "it computes only the first output of MaxPool" },
    { "y = Relu(x)", "1,1,1,1,1,1,1,1,1", "a tensor has rank 9" },
    { "y = Relu(x)", "65536,65536", "a tensor has 4294967296 elements" },
    { "y = Identity(x)", "2,complex128", "it can't hold the type complex128" },
};

START_TEST(a_refusal_has_its_reason)
{
    fixture *f = rig_begin();
    add_input(f, "x", refusals[_i].x);
    add_op(f, "%s", refusals[_i].op);
    add_outputs(f, strchr(refusals[_i].op, ',') == refusals[_i].op + 1 ? "y,i" : "y");
    transform(f);
    assert_contains(placement_of(f, 0)->reason, refusals[_i].reason);
    rig_end(f);
}

/* Each op reads recent values, so that chains form, fork and meet heads and views. Atan stays on the host. */
START_TEST(random_nets_match_the_reference)
{
    static const char *const unary[] = { "Tanh", "Relu", "Softmax", "Identity", "Atan" };
    static const char *const binary[] = { "Add", "Sub", "Max" };
    uint64_t state = (uint64_t)_i;
    fixture *f = rig_begin();
    add_input(f, "v0", "n,4,4");
    add_input(f, "v1", "n,1,4");
    add_input(f, "v2", "4");
    add_weight(f, "w", drawn(f, "4,4"));
    const size_t count = 16;
    for (size_t i = 3; i < count; i++) {
        size_t a = i - 1 - random_below(&state, 3);
        size_t kind = random_below(&state, 10);
        if (kind < NT_COUNT_OF(unary))
            add_op(f, "v%zu = %s(v%zu)", i, unary[kind], a);
        else if (kind == NT_COUNT_OF(unary))
            add_op(f, "v%zu = MatMul(v%zu, w)", i, a);
        else
            add_op(f, "v%zu = %s(v%zu, v%zu)", i, binary[kind % NT_COUNT_OF(binary)], a,
                   random_below(&state, i));
    }
    add_outputs(f, text_of(f, "v%zu,v%zu,v%zu", count - 1, count - 2, 3 + random_below(&state, count - 5)));
    transform(f);
    assert_contains(cut_of(f), "opencl");
    MATCH(f, drawn(f, "3,4,4"), drawn(f, "3,1,4"), drawn(f, "4"));
    rig_end(f);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("opencl_kernels", &tests);
    tcase_add_test(tests, a_residual_block_is_two_steps);
    tcase_add_test(tests, a_chain_may_fork_and_join_but_what_others_read_is_stored);
    tcase_add_test(tests, a_long_chain_is_divided);
    tcase_add_test(tests, an_axis_may_broadcast_in_some_runs);
    tcase_add_test(tests, outputs_that_share_memory_are_all_written);
    tcase_add_test(tests, what_follows_from_sizes_is_worked_out_for_each_plan);
    tcase_add_loop_test(tests, kinds_of_shape, 0, NT_COUNT_OF(shapes));
    tcase_add_loop_test(tests, nan_and_infinity_are_treated_as_the_reference_does, 0,
                        NT_COUNT_OF(meeting_nan));
    tcase_add_test(tests, a_cast_to_float16_rounds_inside_a_chain);
    tcase_add_test(tests, bad_data_fails_that_run_alone);
    tcase_add_loop_test(tests, a_refusal_has_its_reason, 0, NT_COUNT_OF(refusals));
    tcase_add_loop_test(tests, random_nets_match_the_reference, 0, 8);
    return suite;
}
