/* Attention in the forms that exporters write. A fused one runs as the one step "Softmax". */
#include "tests/cpu/trial.h"
#include "tests/support/random.h"

#define HEADS(name, order)                                                                                   \
    name "4 = Reshape(" name ",split); " name "h = Transpose(" name "4) perm=" order "; "
#define QKV_HEADS HEADS("q", "[0,2,1,3]") HEADS("k", "[0,2,3,1]") HEADS("v", "[0,2,1,3]")
#define MERGE "t = Transpose(o) perm=[0,2,1,3]; y = Reshape(t,join)"
#define BERT                                                                                                 \
    QKV_HEADS "s = MatMul(qh,kh); d = Div(s,root); a = Add(d,m); p = Softmax(a); o = MatMul(p,vh); " MERGE
#define SHAPES(heads) "split=[0,0," #heads ",-1] join=[0,0,-1] root=0.75 "
#define BARE "s = MatMul(q,k); p = Softmax(s); y = MatMul(p,v)"
#define TURNED "u = Transpose(k) perm=[0,1,3,2]; "

static const net_case sizes[] = {
    { "q:2,37,96 k:2,37,96 v:2,37,96 m:2,1,1,37", SHAPES(3), BERT, "y", "Softmax" },
    { "q:1,101,128 k:1,130,128 v:1,130,166 m:101,130", SHAPES(2), BERT, "y", "Softmax" },
    { "q:3,5,21 k:3,16,21 v:3,16,9 m:3,3,5,16", SHAPES(3), BERT, "y", "Softmax" },
    { "q:2,1,256 k:2,131,256 v:2,131,256 m:2,1,1,131", SHAPES(4), BERT, "y", "Softmax" },
    { "q:2,3,38 k:2,7,38 v:2,7,106 m:3,1", SHAPES(2), BERT, "y", "Softmax" },
    { "q:2,7,8 k:2,1,8 v:2,1,2 m:", SHAPES(2), BERT, "y", "Softmax" },
    { "q:200,17 k:17,90 v:90,48", "", BARE, "y", "Softmax" },
    { "q:1,17 k:17,90 v:90,48", "", BARE, "y", "Softmax" },
    { "q:2,1,9,5 k:3,5,11 v:4,1,1,11,6", "", BARE, "y", "Softmax" },
    { "q:2,9,5 k:2,5,0 v:2,0,6", "", BARE, "y", "Softmax" },
    { "q:2,9,0 k:2,0,4 v:2,4,6", "", BARE, "y", "Softmax" },
    { "q:2,0,5 k:2,5,4 v:2,4,6", "", BARE, "y", "" },
};

static const net_case forms[] = {
    /* PyTorch's scaled_dot_product_attention. */
    { "q:2,3,9,8 k:2,3,20,8 v:2,3,20,8 m:2,1,9,20", "flat=[-1,20,8] back=[2,3,8,20] f=0.6 zero=0",
      "k3 = Reshape(k,flat); kt = Transpose(k3) perm=[0,2,1]; k4 = Reshape(kt,back); qs = Mul(q,f);"
      "ks = Mul(k4,f); s = MatMul(qs,ks); a = Add(s,m); p = Softmax(a); n = IsNaN(p); g = Where(n,zero,p);"
      "y = MatMul(g,v)",
      "y", "Softmax" },
    /* One projection for all three, and a scale that comes with the run. */
    { "x:2,19,72 f:1", "split=[0,0,3,-1] join=[0,0,-1]",
      "q, k, v = Split(x) axis=2 num_outputs=3; " QKV_HEADS
      "s = MatMul(qh,kh); d = Mul(f,s); p = Softmax(d); o = MatMul(p,vh); " MERGE,
      "y", "Softmax" },
    /* A cache. */
    { "q:2,3,1,20 k:2,3,1,20 v:2,3,1,20 pk:2,3,18,20 pv:2,3,18,20", "",
      "ck = Concat(pk,k) axis=2; cv = Concat(pv,v) axis=2; u = Transpose(ck) perm=[0,1,3,2];"
      "s = MatMul(q,u); p = Softmax(s); y = MatMul(p,cv)",
      "y,ck,cv", "Concat Concat Softmax" },
    /* Heads that share their keys, and a mask that was expanded. */
    { "q:2,6,9,8 k:2,2,1,11,8 v:2,6,11,8 m:2,1,1,11", "wide=[2,2,3,11,8] all=[2,6,11,8] full=[2,1,9,11]",
      "e = Expand(k,wide); r = Reshape(e,all); u = Transpose(r) perm=[0,1,3,2]; f = Expand(m,full);"
      "s = MatMul(q,u); a = Add(f,s); p = Softmax(a); y = MatMul(p,v)",
      "y", "Softmax" },
    /* Channels first: no operand has contiguous rows. */
    { "a:2,7,33 k:2,7,35 b:2,18,35 c:35,33", "",
      "q = Transpose(a) perm=[0,2,1]; v = Transpose(b) perm=[0,2,1]; m = Transpose(c); s = MatMul(q,k);"
      "d = Add(s,m); p = Softmax(d); o = MatMul(p,v); y = Transpose(o) perm=[0,2,1]",
      "y", "Softmax Transpose" },
    /* Rows that are not evenly spaced in the source. */
    { "x:3,4,5 k:5,7 v:7,6", "flat=[12,5]", "t = Transpose(x) perm=[1,0,2]; q = Reshape(t,flat); " BARE, "y",
      "Transpose Softmax" },
    /* What has another use still runs. */
    { "q:2,3,9,8 k:2,3,11,8 v:2,3,11,8", "f=3",
      TURNED "w = Mul(u,f); s = MatMul(q,w); p = Softmax(s); y = MatMul(p,v)", "y,u", "Transpose Softmax" },
    { "q:9,5 k:5,11 v:11,6", "", BARE, "y,p", "MatMul Softmax MatMul" },
    { "q:9,5 k:5,11 v:11,6", "", BARE, "y,s", "MatMul Softmax MatMul" },
    { "q:9,5 k:5,11 v:6,9", "", "s = MatMul(q,k); p = Softmax(s); y = MatMul(v,p)", "y",
      "MatMul Softmax MatMul" },
    { "q:9,5 k:5,11 v:11,6", "f=2", "s = MatMul(q,k); d = Div(f,s); p = Softmax(d); y = MatMul(p,v)", "y",
      "MatMul Div Softmax MatMul" },
    { "q:2,19,24 k:2,21,24 v:2,21,30", "", "y = Attention(q,k,v) q_num_heads=3 kv_num_heads=3", "y",
      "Softmax" },
};

START_TEST(heads_of_any_size_match_the_reference)
{
    run_case(sizes, _i);
}
END_TEST

START_TEST(exported_forms_are_fused)
{
    run_case(forms, _i);
}
END_TEST

/* They read the mask `m` of bools. */
#define MASKED(masking) TURNED "s = MatMul(q,u); " masking "; p = Softmax(a); "

static const char *const masked_nets[] = {
    MASKED("a = Where(m,s,low)") "y = MatMul(p,v)",
    MASKED("a = Where(m,low,s)") "y = MatMul(p,v)",
    MASKED("a = Where(m,s,never)") "y = MatMul(p,v)",
    MASKED("a = Where(m,s,never)") "n = IsNaN(p); g = Where(n,zero,p); y = MatMul(g,v)",
    MASKED("a = Where(m,s,never)") "n = IsNaN(p); g = Where(n,one,p); y = MatMul(g,v)",
    MASKED("b = Add(s,bias); c = Where(m,b,one); a = Add(bias,c)") "y = MatMul(p,v)",
    MASKED("a = Add(s,bias)") "o = MatMul(p,v); y = Where(m,zero,o)",
    "y = Attention(q,k,v,m)",
    "y = Attention(q,k,v,m) is_causal=1",
};

enum {
    KEYS = 37,
    MASKED_NETS = sizeof masked_nets / sizeof *masked_nets
};

/* With few queries and with many. The second query's mask is all false. */
START_TEST(masks_of_bools_match_the_reference)
{
    int queries = _i / MASKED_NETS % 2 == 0 ? 2 : 29;
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, (trial_mode)(_i / MASKED_NETS / 2), (uint64_t)_i);
    trial_input(&t, "q", text_of(t.f, "2,3,%d,8", queries));
    bool *mask = trial_input(&t, "m", text_of(t.f, "%d,%d,bool", queries, KEYS));
    net_case net = { "k:2,3,37,8 v:2,3,37,37", "bias:3,1,37 low=-3.4e38 never=-inf zero=0 one=1",
                     masked_nets[_i % MASKED_NETS], "y", NULL };
    /* For such a query, the operator's expansion gives 0 where its reference kernel passes on a value's NaN.
     */
    bool has_blind_query = t.mode != WITH_NANS || !strstr(net.ops, "Attention");
    for (int i = 0; i < queries * KEYS; i++)
        mask[i] = i / KEYS == 1 ? !has_blind_query : i % KEYS == 0 || random_below(&t.random, 3) > 0;
    trial_build(&t, &net);
    trial_compare(&t);
    bool replaces_nans_with_one = strstr(net.ops, "Where(n,one");
    if (t.mode != SYMBOLIC_SIZES)
        ck_assert_msg(!strstr(t.spy.steps, "MatMul") != replaces_nans_with_one, "%s: ran %s", net.ops,
                      t.spy.steps);
    fixture_end(t.f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("attention");
    tcase_add_loop_test(tests, heads_of_any_size_match_the_reference, 0, CASE_RUNS(sizes));
    tcase_add_loop_test(tests, exported_forms_are_fused, 0, CASE_RUNS(forms));
    tcase_add_loop_test(tests, masks_of_bools_match_the_reference, 0, 2 * CASE_RUNS(masked_nets));
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
