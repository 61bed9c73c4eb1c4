/* Cast's rules for single elements. */
#include <math.h>

#include "tests/ops/formula.h"

static uint16_t bits_of(nt_dtype dtype, double number)
{
    uint16_t bits;
    nt_number_store(dtype, &bits, 0, number);
    return bits;
}

static double number_of(nt_dtype dtype, uint16_t bits)
{
    return nt_number_load(dtype, &bits, 0);
}

START_TEST(float16_has_ieee_754s_landmarks)
{
    ck_assert(number_of(NT_FLOAT16, 0x3c00) == 1);
    ck_assert(number_of(NT_FLOAT16, 0xc000) == -2);
    ck_assert(number_of(NT_FLOAT16, 0x7bff) == 65504);
    ck_assert(number_of(NT_FLOAT16, 0x0400) == 0x1p-14);
    ck_assert(number_of(NT_FLOAT16, 0x0001) == 0x1p-24);
    ck_assert(number_of(NT_FLOAT16, 0xfc00) == -INFINITY);
    ck_assert(isnan(number_of(NT_FLOAT16, 0x7c01)));

    ck_assert_uint_eq(bits_of(NT_FLOAT16, 65519.99), 0x7bff);
    ck_assert_uint_eq(bits_of(NT_FLOAT16, 65520), 0x7c00);
    ck_assert_uint_eq(bits_of(NT_FLOAT16, -1e300), 0xfc00);
    ck_assert_uint_eq(bits_of(NT_FLOAT16, INFINITY), 0x7c00);
    ck_assert_uint_eq(bits_of(NT_FLOAT16, -1e-320), 0x8000);
    ck_assert(isnan(number_of(NT_FLOAT16, bits_of(NT_FLOAT16, NAN))));
}
END_TEST

START_TEST(bfloat16_is_the_top_of_a_float)
{
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        uint32_t wide = bits << 16;
        float expected;
        memcpy(&expected, &wide, sizeof expected);
        double got = number_of(NT_BFLOAT16, (uint16_t)bits);
        if (isnan(expected) ? !isnan(got) : got != expected)
            ck_abort_msg("%#x gave %g", bits, got);
    }
}
END_TEST

START_TEST(half_floats_round_to_nearest_even)
{
    nt_dtype dtype = _i ? NT_BFLOAT16 : NT_FLOAT16;
    for (uint16_t low = 0; isfinite(number_of(dtype, low + 1)); low++) {
        double middle = (number_of(dtype, low) + number_of(dtype, low + 1)) / 2;
        bool is_right = bits_of(dtype, -number_of(dtype, low)) == (low | 0x8000) &&
                        bits_of(dtype, nextafter(middle, 0)) == low &&
                        bits_of(dtype, middle) == low + low % 2 &&
                        bits_of(dtype, nextafter(middle, INFINITY)) == low + 1;
        if (!is_right)
            ck_abort_msg("%s rounds wrongly above %#x", nt_dtype_name(dtype), low);
    }
}
END_TEST

START_TEST(a_large_integer_is_rounded_once)
{
    /* Just above half way between two floats, but exactly there once it is a double. */
    int64_t integers[] = { (INT64_C(1) << 60) + (INT64_C(1) << 36) + 1, INT64_MIN };
    float floats[2];
    nt_convert(NT_INT64, integers, NT_FLOAT32, floats, 2);
    ck_assert(floats[0] == 0x1p60 + 0x1p37);
    ck_assert(floats[1] == -0x1p63);
}
END_TEST

static const example casts[] = {
    { "Cast(float32[6]{1.9,-1.9,300,-300,nan,-inf}, to=3)", "int8[6]{1,-1,127,-128,0,-128}", NT_OK },
    { "Cast(float32[4]{-1,255.9,256,nan}, to=2)", "uint8[4]{0,255,255,0}", NT_OK },
    { "Cast(float64[2]{0x1p63,-1e30}, to=7)", "int64[2]{9223372036854775807,-9223372036854775808}", NT_OK },
    { "Cast(float64[2]{0x1p63,inf}, to=13)", "uint64[2]{9223372036854775808,18446744073709551615}", NT_OK },
    { "Cast(int16[2]{200,-1}, to=3)", "int8[2]{-56,-1}", NT_OK },
    { "Cast({9007199254740993,-1}, to=13)", "uint64[2]{9007199254740993,18446744073709551615}", NT_OK },
    { "Cast(uint64[1]{18446744073709551615}, to=1)", "float32[1]{1.84467e+19}", NT_OK },
    { "Cast(float32[4]{0,-0.0,0.1,nan}, to=9)", "bool[4]{0,0,1,1}", NT_OK },
    { "Cast({256,0}, to=9)", "bool[2]{1,0}", NT_OK },
    { "Cast(float64[1]{1e300}, to=1)", "float32[1]{inf}", NT_OK },
    { "Cast({70000}, to=10)", "float16[1]{inf}", NT_OK },
    { "Cast(float32[0]{}, to=1)", "float32[0]{}", NT_OK },
    { "Cast(float32[1], to=14)", "complex64", NT_ERR_UNSUPPORTED },
    { "Cast(float32[1], to=4294967297)", "to = 4294967297", NT_ERR_UNSUPPORTED },
    { "Cast(complex64[2], to=1)", "complex64", NT_ERR_UNSUPPORTED },
};

START_TEST(cast)
{
    check_example(&casts[_i]);
}
END_TEST

TCase *convert_tests(void)
{
    TCase *tests = tcase_create("convert");
    tcase_add_test(tests, float16_has_ieee_754s_landmarks);
    tcase_add_test(tests, bfloat16_is_the_top_of_a_float);
    tcase_add_loop_test(tests, half_floats_round_to_nearest_even, 0, 2);
    tcase_add_test(tests, a_large_integer_is_rounded_once);
    tcase_add_loop_test(tests, cast, 0, NT_COUNT_OF(casts));
    return tests;
}
