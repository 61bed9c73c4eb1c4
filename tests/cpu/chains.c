/* Chains of elementwise nodes, on floats, booleans and integers. */
#include "tests/cpu/trial.h"
#include "tests/support/random.h"

#define TO_FLOAT "to=1"
#define TO_UINT8 "to=2"
#define TO_INT8 "to=3"
#define TO_INT32 "to=6"
#define TO_INT64 "to=7"
#define TO_BOOL "to=9"

static const net_case shapes[] = {
    { "x:91,301 z:91,301", "", "a = Tanh(x); b = Exp(z); c = Mul(a,b); d = Sub(c,a); y = Relu(d)", "y",
      "Tanh" },
    /* What another step or the caller reads ends a chain. */
    { "x:7,9", "", "a = Tanh(x); b = Exp(a); y = Add(a,b)", "b,y", "Tanh Exp Add" },
    { "x:7,9", "", "a = Add(x,x); r = Relu(a); y = Sub(r,a)", "y", "Add" },
    { "x:7,9", "top=0.5", "a = Add(x,x); r = Relu(a); y = Clip(r,,top)", "y", "Add" },
    { "x:7,9", "k=0.5", "a = Less(x,k); f = Cast(a) " TO_FLOAT "; c = Clip(f,k); y = Where(a,x,c)", "y",
      "Less" },
    /* So does a broadcast. */
    { "x:9,11 r:9,1", "", "a = Exp(r); b = Neg(a); s = Mul(b,x); y = Abs(s)", "y", "Exp Mul" },
    /* Short rows, long rows, and rows that repeat within each image. */
    { "x:5,700,13 r:13 c:700,1 s:5,1,13", "", "a = Add(x,r); b = Mul(a,c); y = Sub(s,b)", "y", "Add" },
    { "x:7,3,2500 r:2500 c:3,1 s:7,1,1", "", "a = Add(x,r); b = Mul(a,c); y = Sub(s,b)", "y", "Add" },
    { "x:300,3,37 s:300,1,37", "", "y = Mul(x,s)", "y", "Mul" },
    { "a:70,1,9,1 b:1,50,1,7", "", "s = Sub(a,b); y = Abs(s)", "y", "Sub" },
    { "x:3,21,9,7 s:3,21,1,1", "w:21,21,1,1 k:21,1,1", "c = Conv(x,w); m = Mul(c,s); y = PRelu(m,k)", "y",
      "layout Conv Mul layout" },
    { "x:2,5,4,3", "w:5,5,1,1", "c = Conv(x,w); n = Sub(c,x); p = Less(c,x); y = Where(p,n,x)", "p,y",
      "layout Conv layout Less Sub" },
    { "x:3,19", "", "a = Max(x); b = Cast(a) " TO_FLOAT "; c = Clip(b); y = Neg(c)", "y", "Neg" },
};

START_TEST(chains_of_any_shape)
{
    run_case(shapes, _i);
}
END_TEST

/* `x` and `z` are floats, `p` and `q` booleans, and the rest integers. */
static const char *const formulas[] = {
    "y = Neg(x)",
    "y = Abs(x)",
    "y = Reciprocal(x)",
    "y = Log(x)",
    "y = Softplus(x)",
    "y = Floor(x)",
    "y = Ceil(x)",
    "y = Round(x)",
    "y = Sin(x)",
    "y = Cos(x)",
    "y = Gelu(x)",
    "y = Gelu(x) approximate='tanh'",
    "y = LeakyRelu(x) alpha=0.3",
    "y = Elu(x) alpha=0.7",
    "y = Selu(x)",
    "y = HardSigmoid(x) alpha=0.3 beta=0.4",
    "y = HardSwish(x)",
    "y = PRelu(x,z)",
    "y = Min(x,z)",
    "y = Max(z,x,one)",
    "y = Mean(x,z,x)",
    "y = Pow(x,z)",
    "y = Pow(x,three)",
    "y = Pow(x,i)",
    "y = Clip(x,one,three)",
    "y = IsNaN(x)",
    "y = IsInf(x)",
    "y = IsInf(x) detect_negative=0",
    "y = IsInf(x) detect_positive=0",
    "y = Equal(x,z)",
    "y = Less(x,z)",
    "y = LessOrEqual(x,z)",
    "y = Greater(x,z)",
    "y = GreaterOrEqual(x,z)",
    "y = Where(p,x,z)",
    "y = Where(q,i,j)",
    "y = Where(p,q,p)",
    "y = Not(p)",
    "y = And(p,q)",
    "y = Or(p,q)",
    "y = Xor(p,q)",
    "y = Equal(p,q)",
    "y = Add(i,j)",
    "y = Sub(j,i)",
    "y = Mul(i,j)",
    "y = Min(i,j)",
    "y = Max(i,j)",
    "y = Neg(i)",
    "y = Abs(n)",
    "y = Equal(i,j)",
    "y = Less(i,j)",
    "y = GreaterOrEqual(i,j)",
    "s = Mul(n,n); y = Less(s,n)",
    "s = Add(u,u); y = Max(s,u)",
    "y = Cast(x) " TO_BOOL,
    "y = Cast(x) " TO_INT64,
    "y = Cast(x) " TO_INT32,
    "y = Cast(x) " TO_INT8,
    "y = Cast(x) " TO_UINT8,
    "y = Cast(p) " TO_FLOAT,
    "y = Cast(p) " TO_INT32,
    "y = Cast(i) " TO_FLOAT,
    "y = Cast(i) " TO_BOOL,
    "y = Cast(i) " TO_INT32,
    "y = Cast(n) " TO_FLOAT,
    "y = Cast(n) " TO_INT64,
    "y = Cast(u) " TO_FLOAT,
    "b = Cast(u) " TO_INT8 "; y = Cast(b) " TO_INT64,
    "b = Cast(n) " TO_INT8 "; y = Cast(b) " TO_FLOAT,
};

static const float floats[] = { 0,     -0.0F, 1,    -1,   0.5F,     2.5F,      -3.5F, 2,      1e-3F, -1e-3F,
                                -7.7F, 200,   -200, 3e9F, INFINITY, -INFINITY, NAN,   -1e19F, 1e-40F };
static const int64_t integers[] = { 0,   1,         -1,        2,         3,         -5,      127,
                                    200, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, 16777217 };

enum {
    N_FLOATS = sizeof floats / sizeof *floats,
    N_INTEGERS = sizeof integers / sizeof *integers
};

/* Every pair of values meets, since the second of each kind is a column. */
static void add_edge_inputs(trial *t)
{
    const char *square = text_of(t->f, "%d,%d", N_FLOATS, N_FLOATS);
    float *x = trial_input(t, "x", square);
    memcpy(trial_input(t, "z", text_of(t->f, "%d,1", N_FLOATS)), floats, sizeof floats);
    uint8_t *p = trial_input(t, "p", text_of(t->f, "%s,bool", square));
    uint8_t *q = trial_input(t, "q", text_of(t->f, "%d,1,bool", N_FLOATS));
    int64_t *i = trial_input(t, "i", text_of(t->f, "%s,int64", square));
    int64_t *j = trial_input(t, "j", text_of(t->f, "%d,1,int64", N_FLOATS));
    int32_t *n = trial_input(t, "n", text_of(t->f, "%s,int32", square));
    uint8_t *u = trial_input(t, "u", text_of(t->f, "%s,uint8", square));
    for (size_t k = 0; k < (size_t)N_FLOATS * N_FLOATS; k++) {
        x[k] = floats[k % N_FLOATS];
        p[k] = k % 2;
        q[k / N_FLOATS] = k / N_FLOATS % 3 == 0;
        i[k] = integers[k % N_INTEGERS];
        j[k / N_FLOATS] = integers[k / N_FLOATS % N_INTEGERS];
        n[k] = (int32_t)i[k];
        u[k] = (uint8_t)k;
    }
}

/* The trial's tolerance follows the largest output, which here is huge. So each element is also weighed
 * alone. */
static void assert_each_close(trial *t)
{
    nt_tensor *inputs[MAX_TRIAL_PORTS];
    for (size_t k = 0; k < t->n_inputs; k++)
        inputs[k] = t->inputs[k].tensor;
    const nt_view *results[2];
    for (int is_reference = 0; is_reference < 2; is_reference++) {
        set_option(t->f, "reference", is_reference ? "1" : NULL);
        transform(t->f);
        results[is_reference] = nt_tensor_view(run_with(t->f, inputs)[0]);
    }
    set_option(t->f, "reference", NULL);
    for (size_t k = 0; results[0]->dtype == NT_FLOAT32 && k < results[0]->count; k++) {
        float got = ((const float *)results[0]->data)[k];
        float expected = ((const float *)results[1]->data)[k];
        bool is_close = isfinite(expected) && fabsf(got - expected) <= 1e-6F * fmaxf(fabsf(expected), 1);
        if (!is_close && got != expected && !(isnan(got) && isnan(expected)))
            ck_abort_msg("%s: element %zu is %.9g, not %.9g", t->title, k, got, expected);
    }
}

START_TEST(operators_agree_at_the_edges)
{
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 0);
    add_edge_inputs(&t);
    trial_build(&t, &(net_case){ "", "one=1 three=3", formulas[_i], "y", NULL });
    assert_each_close(&t);
    trial_compare(&t);
    ck_assert_msg(!strpbrk(t.spy.steps, " :"), "%s: ran \"%s\"", formulas[_i], t.spy.steps);
    fixture_end(t.f);
}
END_TEST

enum {
    TREES = 40,
    TREE_INPUTS = 4,
    TREE_NODES = 40
};

static const char *any_value(trial *t, size_t count)
{
    size_t back = random_below(&t->random, 3) > 0 ? nt_cpu_min(count, 3) : count;
    return text_of(t->f, "v%zu", count - 1 - random_below(&t->random, back));
}

/* These functions keep errors small. The graphs are longer than a chain may be. */
START_TEST(random_graphs_match_the_reference)
{
    static const char *const inputs[] = { "5,67,31", "31", "67,1", "5,1,31" };
    static const char *const unary[] = { "Tanh", "Relu", "Abs", "Neg", "Sigmoid" };
    static const char *const binary[] = { "Mean", "Sub", "Mul", "Max", "Min" };
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, (trial_mode)(_i % TRIAL_MODES), (uint64_t)_i);
    for (size_t i = 0; i < TREE_INPUTS; i++)
        trial_input(&t, text_of(t.f, "v%zu", i), inputs[i]);
    for (size_t i = TREE_INPUTS; i < TREE_NODES; i++) {
        size_t op = random_below(&t.random, 5);
        const char *other = any_value(&t, i);
        if (random_below(&t.random, 2))
            add_op(t.f, "v%zu = %s(%s)", i, unary[op], other);
        else
            add_op(t.f, "v%zu = %s(v%zu,%s)", i, binary[op], i - 1, other);
    }
    add_op(t.f, "y = Add(v%d,v0)", TREE_NODES - 1);
    add_outputs(t.f, "y");
    trial_compare(&t);
    fixture_end(t.f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("chains");
    tcase_add_loop_test(tests, chains_of_any_shape, 0, CASE_RUNS(shapes));
    tcase_add_loop_test(tests, operators_agree_at_the_edges, 0, sizeof formulas / sizeof *formulas);
    tcase_add_loop_test(tests, random_graphs_match_the_reference, 0, TREES);
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
