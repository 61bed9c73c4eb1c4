/* Matrix products. */
#include "tests/cpu/trial.h"

static const net_case constant_right[] = {
    { "x:1,700", "w:203,700 b:203", "y = Gemm(x,w,b) transB=1", "y", "Gemm" },
    { "x:13,37", "w:37,45 b:1,45", "y = Gemm(x,w,b) alpha=0.5 beta=-2.0", "y", "Gemm" },
    { "x:5,1", "w:1,1 b=3", "y = Gemm(x,w,b)", "y", "Gemm" },
    { "x:251,19", "w:19,49", "y = MatMul(x,w)", "y", "MatMul" },
    { "x:2,3,7,530", "w:530,131", "y = MatMul(x,w)", "y", "MatMul" },
    { "x:33", "w:33,9", "y = MatMul(x,w)", "y", "MatMul" },
    { "x:0,33", "w:33,9", "y = MatMul(x,w)", "y", "" },
    { "x:2,9,300 r:2,9,41", "w:300,41 b:41 k:41",
      "t = Tanh(r); a = MatMul(x,w); c = Add(b,a); m = Mul(c,k); s = Add(m,t); y = Relu(s)", "y",
      "Tanh MatMul" },
    { "x:4,6", "w:6,5 g:5 h:5 m:5 +v:5", "a = MatMul(x,w); y = BatchNormalization(a,g,h,m,v)", "y",
      "MatMul" },
    /* Here BatchNormalization's channels are not the product's columns. */
    { "x:2,5,6", "w:6,5 g:5 h:5 m:5 +v:5", "a = MatMul(x,w); y = BatchNormalization(a,g,h,m,v)", "y",
      "MatMul BatchNormalization" },
    /* One matrix, packed as it is, transposed and scaled. */
    { "x:3,7", "w:7,7 k:7",
      "a = MatMul(x,w); b = Gemm(a,w) transB=1; c = MatMul(b,w); d = Mul(c,k); y = MatMul(d,w)", "y",
      "MatMul Gemm MatMul MatMul" },
    /* Weights enough to share blocks of huge pages, and to outgrow the first of them. */
    { "x:2,500", "~a:500,500 ~b:500,500 ~c:500,500 ~d:500,500 ~e:500,500 ~f:500,500 g:500",
      "h = MatMul(x,a); i = MatMul(h,b); j = MatMul(i,c); k = Gemm(j,d,g); l = MatMul(k,e); y = MatMul(l,f)",
      "y", "MatMul MatMul MatMul Gemm MatMul MatMul" },
    { "x:7,3", "w:7,5", "y = Gemm(x,w) transA=1", "y", "Gemm" },
    { "x:5,7", "w:7,5 c:5,1", "y = Gemm(x,w,c)", "y", "Gemm" },
};

static const net_case variable_right[] = {
    { "a:2,3,29,33 b:2,3,33,29", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:3,1,5,7 b:4,7,18", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:4,3,5,7 b:4,1,7,9", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:5,7 b:3,7,2", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:250,9 b:9,270", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:1,300 b:300,150", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:6,4,16", "", "t = Transpose(a) perm=[0,2,1]; y = MatMul(a,t)", "y", "Transpose MatMul" },
    { "a:2,5,7", "b:2,7,3", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:9,21 b:35,21 c:35", "", "y = Gemm(a,b,c) transB=1", "y", "Gemm" },
    { "a:2,3,0 b:2,0,5", "", "y = MatMul(a,b)", "y", "MatMul" },
    { "a:3,5 b:5", "", "y = MatMul(a,b)", "y", "MatMul" },
};

START_TEST(products_with_weights)
{
    run_case(constant_right, _i);
}
END_TEST

START_TEST(products_of_activations)
{
    run_case(variable_right, _i);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("dense");
    tcase_add_loop_test(tests, products_with_weights, 0, CASE_RUNS(constant_right));
    tcase_add_loop_test(tests, products_of_activations, 0, CASE_RUNS(variable_right));
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
