/* Random convolutional nets, whole and cut apart, with random values as outputs. */
#include "tests/cpu/trial.h"
#include "tests/support/random.h"

enum {
    NETS = 150,
    OPS = 14
};

typedef struct image {
    size_t channels;
    size_t height;
    size_t width;
} image;

/* Op i makes the value "v<i + 1>". */
typedef struct builder {
    trial t;
    image values[OPS + 1];
    size_t count;
} builder;

static size_t below(builder *b, size_t count)
{
    return random_below(&b->t.random, count);
}

static const char *constant(builder *b, const char *prefix, const char *shape)
{
    const char *name = text_of(b->t.f, "%s%zu", prefix, b->count);
    trial_constants(&b->t, text_of(b->t.f, "%s:%s", name, shape));
    return name + strspn(name, "+~");
}

static void emit(builder *b, image result, const char *op)
{
    add_op(b->t.f, "v%zu = %s", b->count, op);
    b->values[b->count++] = result;
}

/* The attributes of a window that is padded to keep the size, but for its stride. */
static const char *window(builder *b, size_t kernel, image *size)
{
    size_t stride = below(b, 6) == 0 ? 2 : 1;
    size_t pad = kernel / 2;
    size->height = nt_cpu_divide_up(size->height, stride);
    size->width = nt_cpu_divide_up(size->width, stride);
    return text_of(b->t.f, "kernel_shape=[%zu,%zu] strides=[%zu,%zu] pads=[%zu,%zu,%zu,%zu]", kernel, kernel,
                   stride, stride, pad, pad, pad, pad);
}

static void add_conv(builder *b, size_t in)
{
    image size = b->values[in];
    size_t groups = below(b, 4) == 0 ? size.channels : 1;
    size_t depth = size.channels / groups;
    size_t kernel = below(b, 2) ? 3 : 1;
    if (groups == 1 && below(b, 2))
        size.channels = 1 + below(b, 24);
    const char *shape = text_of(b->t.f, "%zu,%zu,%zu,%zu", size.channels, depth, kernel, kernel);
    const char *weights = constant(b, "~w", shape);
    const char *bias = constant(b, "b", text_of(b->t.f, "%zu", size.channels));
    const char *attrs = window(b, kernel, &size);
    emit(b, size, text_of(b->t.f, "Conv(v%zu,%s,%s) group=%zu %s", in, weights, bias, groups, attrs));
}

static void add_pool(builder *b, size_t in)
{
    image size = b->values[in];
    const char *attrs = window(b, 3, &size);
    emit(b, size, text_of(b->t.f, "%sPool(v%zu) %s", below(b, 2) ? "Max" : "Average", in, attrs));
}

static void add_normalization(builder *b, size_t in)
{
    const char *shape = text_of(b->t.f, "%zu", b->values[in].channels);
    const char *scale = constant(b, "+g", shape);
    const char *shift = constant(b, "h", shape);
    emit(b, b->values[in],
         text_of(b->t.f, "BatchNormalization(v%zu,%s,%s,%s,%s)", in, scale, shift, shift, scale));
}

static void add_channel_arithmetic(builder *b, size_t in)
{
    const char *operand = constant(b, "k", text_of(b->t.f, "%zu,1,1", b->values[in].channels));
    emit(b, b->values[in], text_of(b->t.f, "%s(v%zu,%s)", below(b, 2) ? "Mul" : "Add", in, operand));
}

static void add_function(builder *b, size_t in)
{
    static const char *const ops[] = { "Relu", "Relu", "Tanh", "Identity", "Abs" };
    emit(b, b->values[in], text_of(b->t.f, "%s(v%zu)", ops[below(b, sizeof ops / sizeof *ops)], in));
}

/* Joins `in` with a value of the same height and width, which may be itself. */
static void add_join(builder *b, size_t in)
{
    image size = b->values[in];
    size_t other = below(b, b->count);
    while (b->values[other].height != size.height || b->values[other].width != size.width)
        other = (other + 1) % b->count;
    if (b->values[other].channels == size.channels) {
        emit(b, size, text_of(b->t.f, "%s(v%zu,v%zu)", below(b, 4) ? "Add" : "Sub", other, in));
        return;
    }
    size.channels += b->values[other].channels;
    emit(b, size, text_of(b->t.f, "Concat(v%zu,v%zu) axis=1", in, other));
}

static void add_random_op(builder *b)
{
    static void (*const adders[])(builder * b, size_t in) = {
        add_conv,     add_conv,     add_conv, add_pool, add_normalization, add_channel_arithmetic,
        add_function, add_function, add_join, add_join,
    };
    size_t in = below(b, 5) == 0 ? below(b, b->count) : b->count - 1;
    adders[below(b, sizeof adders / sizeof *adders)](b, in);
}

START_TEST(random_nets_match_the_reference)
{
    builder b = { .count = 1 };
    trial_begin(&b.t, NT_FORMAT_ONNX, _i % 2 ? FIXED_SIZES : SYMBOLIC_SIZES, (uint64_t)_i);
    image *input = &b.values[0];
    input->channels = 1 + below(&b, 24);
    input->height = 1 + below(&b, 14);
    input->width = 1 + below(&b, 14);
    size_t batch = 1 + below(&b, 2);
    trial_input(&b.t, "v0",
                text_of(b.t.f, "%zu,%zu,%zu,%zu", batch, input->channels, input->height, input->width));

    for (int op = 0; op < OPS; op++) {
        add_random_op(&b);
        if (op == OPS - 1 || below(&b, 8) == 0)
            add_outputs(b.t.f, text_of(b.t.f, "v%d", op + 1));
        if (_i % 3 == 0 && below(&b, 5) == 0)
            assert_ok(nt_blocklist_add_range(b.t.f->blocklist, op, op));
    }
    trial_compare(&b.t);
    fixture_end(b.t.f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("random_nets");
    tcase_add_loop_test(tests, random_nets_match_the_reference, 0, NETS);
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
