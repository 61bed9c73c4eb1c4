#include "tests/cpu/trial.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ir/tensor.h"
#include "tests/support/random.h"

#define TOLERANCE 2e-5 /* of the largest finite output */

typedef struct mapping {
    void *start;
    size_t size;
} mapping;

typedef struct results {
    nt_binding outputs[MAX_TRIAL_PORTS];
    size_t count;
} results;

void trial_begin(trial *t, nt_format format, trial_mode mode, uint64_t seed)
{
    *t = (trial){ .f = fixture_begin(format), .title = "the net", .mode = mode, .random = seed };
    spy_register(t->f, &t->spy);
}

static void unmap(void *user, void *data)
{
    (void)data;
    mapping pages = *(mapping *)user;
    munmap(pages.start, pages.size);
}

/* The tensor ends where an unreadable page begins, so it is aligned only as its size makes it. The first page
 * records the mapping. */
static nt_tensor *guarded_like(trial *t, const nt_view *like)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t bytes = nt_dtype_bytes(like->dtype, like->count);
    size_t size = nt_cpu_round_up(bytes, page) + 2 * page;
    char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert(start != MAP_FAILED && mprotect(start + size - page, page, PROT_NONE) == 0);
    *(mapping *)start = (mapping){ start, size };

    nt_tensor_memory memory = { .struct_size = sizeof memory,
                                .data = start + size - page - bytes,
                                .capacity = bytes,
                                .release = unmap,
                                .user = start };
    nt_tensor *tensor = NULL;
    assert_ok(nt_tensor_wrap_memory(t->f->ctx, like->dtype, like->rank, like->dims, &memory, &tensor));
    assert_ok(nt_arena_keep_tensor(&t->f->kept, tensor));
    return tensor;
}

static nt_tensor *guarded_tensor(trial *t, const char *shape)
{
    return guarded_like(t, nt_tensor_view(tensor_of(t->f, shape, NULL)));
}

static void draw(trial *t, const nt_view *view, float centre, float reach)
{
    for (size_t i = 0; view->dtype == NT_FLOAT32 && i < view->count; i++)
        ((float *)view->data)[i] = centre + reach * ((float)random_below(&t->random, 20001) / 10000 - 1);
}

/* Equal sizes get the same symbol. */
static const char *symbolic_shape(trial *t, const nt_view *view)
{
    const char *shape = "";
    for (int axis = 0; axis < view->rank; axis++)
        shape = text_of(t->f, "%sd%d,", shape, (int)view->dims[axis]);
    return text_of(t->f, "%s%s", shape, nt_dtype_name(view->dtype));
}

void *trial_input(trial *t, const char *name, const char *shape)
{
    ck_assert_uint_lt(t->n_inputs, MAX_TRIAL_PORTS);
    nt_tensor *tensor = guarded_tensor(t, shape);
    const nt_view *view = nt_tensor_view(tensor);
    draw(t, view, 0, 1);
    for (int i = 0; t->mode == WITH_NANS && view->dtype == NT_FLOAT32 && view->count > 8 && i < 2; i++)
        ((float *)view->data)[random_below(&t->random, view->count)] = NAN;
    add_input(t->f, name, t->mode == SYMBOLIC_SIZES ? symbolic_shape(t, view) : shape);
    t->inputs[t->n_inputs++].tensor = tensor;
    return view->data;
}

static nt_tensor *listed_constant(trial *t, char *text)
{
    if (*text != '[')
        return tensor_of(t->f, "", FLOATS(strtof(text, NULL)));
    int64_t items[NT_MAX_RANK];
    size_t count = 0;
    while (*text != ']')
        items[count++] = strtoll(text + 1, &text, 10);
    return tensor_of(t->f, text_of(t->f, "%zu,int64", count), items);
}

static nt_tensor *drawn_constant(trial *t, char sigil, const char *shape)
{
    nt_tensor *tensor = guarded_tensor(t, shape);
    const nt_view *view = nt_tensor_view(tensor);
    if (sigil == '+')
        draw(t, view, 1, 0.5F);
    else
        draw(t, view, 0, sigil == '~' ? sqrtf((float)view->dims[0] / (float)view->count) : 1);
    return tensor;
}

/* Calls `add` on a copy of each item. */
static void for_each_item(trial *t, const char *text, const char *separator,
                          void (*add)(trial *t, char *item))
{
    char *state = NULL;
    char *copy = (char *)text_of(t->f, "%s", text);
    for (char *item = strtok_r(copy, separator, &state); item; item = strtok_r(NULL, separator, &state))
        add(t, item);
}

static void add_constant_item(trial *t, char *item)
{
    char *mark = item + strcspn(item, ":=");
    nt_tensor *tensor = *mark == '=' ? listed_constant(t, mark + 1) : drawn_constant(t, *item, mark + 1);
    *mark = '\0';
    add_weight(t->f, item + strspn(item, "+~"), tensor);
}

static void add_input_item(trial *t, char *item)
{
    char *mark = item + strcspn(item, ":");
    *mark = '\0';
    trial_input(t, item, mark + 1);
}

static void add_op_item(trial *t, char *item)
{
    add_op(t->f, "%s", item);
}

void trial_constants(trial *t, const char *text)
{
    for_each_item(t, text, " ", add_constant_item);
}

void trial_build(trial *t, const net_case *net)
{
    t->title = net->ops;
    for_each_item(t, net->inputs, " ", add_input_item);
    trial_constants(t, net->constants);
    for_each_item(t, net->ops, ";", add_op_item);
    add_outputs(t->f, net->outputs);
}

static bool lacks_isa(nt_status status)
{
    return status != NT_OK && strstr(nt_last_error(), "this processor lacks");
}

/* It also finds the scratch as the first run left it. */
static void run_warm(trial *t, nt_predictor *predictor, results *got)
{
    size_t calls = t->f->memory.calls;
    assert_ok(nt_predictor_run(predictor, t->inputs, t->n_inputs, got->outputs, got->count, NULL));
    ck_assert_msg(t->f->memory.calls == calls, "%s: a warm run allocates", t->title);
}

/* Outputs go into guarded tensors like those of `model`, if there is one. False if the processor lacks the
 * instruction set that the options ask for. */
static bool try_run(trial *t, const results *model, results *got)
{
    nt_predictor *predictor = NULL;
    nt_status status = nt_predictor_create(t->f->ws, t->f->net, NULL, &predictor);
    if (lacks_isa(status))
        return false;
    assert_ok(status);
    *got = (results){ .count = nt_predictor_output_count(predictor) };
    ck_assert_uint_le(got->count, MAX_TRIAL_PORTS);
    for (size_t i = 0; model && i < got->count; i++)
        got->outputs[i].tensor = guarded_like(t, nt_tensor_view(model->outputs[i].tensor));
    status = nt_predictor_run(predictor, t->inputs, t->n_inputs, got->outputs, got->count, NULL);
    if (status == NT_OK && model && t->checks_warm_run)
        run_warm(t, predictor, got);
    nt_predictor_release(predictor);
    if (lacks_isa(status)) /* an op that waits for sizes is compiled only now */
        return false;
    assert_ok(status);
    for (size_t i = 0; !model && i < got->count; i++)
        assert_ok(nt_arena_keep_tensor(&t->f->kept, got->outputs[i].tensor));
    return true;
}

/* Which of two NaNs an instruction passes on is the compiler's choice, so all NaNs count as one. */
static bool have_same_bits(const nt_view *a, const nt_view *b)
{
    if (a->dtype != NT_FLOAT32)
        return a->count == 0 || memcmp(a->data, b->data, nt_dtype_bytes(a->dtype, a->count)) == 0;
    const float *x = a->data;
    const float *y = b->data;
    for (size_t i = 0; i < a->count; i++) {
        if (isnan(x[i]) ? !isnan(y[i]) : x[i] != y[i] || !signbit(x[i]) != !signbit(y[i]))
            return false;
    }
    return true;
}

/* The index of the first element that is wrong, or the count if none is. */
static size_t first_difference(const trial *t, const float *got, const float *expected, size_t count)
{
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = isfinite(expected[i]) ? fmax(largest, fabsf(expected[i])) : largest;

    /* Winograd spreads a NaN over each tile that reads it. */
    bool may_spread_nans = t->mode == WITH_NANS && strstr(t->spy.steps, "winograd");
    for (size_t i = 0; i < count; i++) {
        bool is_right = isnan(got[i])
                            ? isnan(expected[i]) || may_spread_nans
                            : got[i] == expected[i] || fabsf(got[i] - expected[i]) <= TOLERANCE * largest;
        if (!is_right)
            return i;
    }
    return count;
}

static void assert_levels_close(const trial *t, const char *isa, const nt_view *got, const nt_view *expected)
{
    int flip = got->dtype == NT_INT8 ? 0x80 : 0;
    size_t n_off = 0;
    for (size_t i = 0; i < got->count; i++) {
        int error = (((const uint8_t *)got->data)[i] ^ flip) - (((const uint8_t *)expected->data)[i] ^ flip);
        n_off += error != 0;
        if (abs(error) > 1 || n_off > t->ties)
            ck_abort_msg("%s: on %s, level %zu is off by %d", t->title, isa, i, error);
    }
}

static void assert_close(const trial *t, const char *isa, size_t output, const nt_view *got,
                         const nt_view *expected)
{
    ck_assert_uint_eq(got->count, expected->count);
    if (got->dtype == NT_UINT8 || got->dtype == NT_INT8) {
        assert_levels_close(t, isa, got, expected);
        return;
    }
    if (got->dtype != NT_FLOAT32) {
        ck_assert_msg(have_same_bits(got, expected), "%s: output %zu differs on %s", t->title, output, isa);
        return;
    }
    size_t i = first_difference(t, got->data, expected->data, got->count);
    if (i < got->count)
        ck_abort_msg("%s: on %s, element %zu of output %zu is %g, not %g", t->title, isa, i, output,
                     ((const float *)got->data)[i], ((const float *)expected->data)[i]);
}

static bool compare_isa(trial *t, const char *isa, const results *expected)
{
    bool is_wide = strcmp(isa, "wide") == 0;
    t->spy.kernels = is_wide ? &nt_cpu_kernels_wide : NULL;
    set_option(t->f, "cpu.isa", is_wide ? NULL : isa);
    results alone;
    results shared;
    set_option(t->f, "threads", "1");
    t->checks_warm_run = false;
    if (!try_run(t, expected, &alone))
        return false;
    set_option(t->f, "threads", "3");
    t->checks_warm_run = t->mode == FIXED_SIZES;
    ck_assert(try_run(t, expected, &shared));
    for (size_t i = 0; i < expected->count; i++) {
        const nt_view *got = nt_tensor_view(alone.outputs[i].tensor);
        assert_close(t, isa, i, got, nt_tensor_view(expected->outputs[i].tensor));
        ck_assert_msg(have_same_bits(got, nt_tensor_view(shared.outputs[i].tensor)),
                      "%s: on %s, output %zu depends on the number of threads", t->title, isa, i);
    }
    return true;
}

void trial_compare(trial *t)
{
    transform(t->f);
    results expected;
    t->spy.steps[0] = '\0';
    set_option(t->f, "reference", "1");
    ck_assert(try_run(t, NULL, &expected));
    ck_assert_str_eq(t->spy.steps, ""); /* or the backend would be compared with itself */
    set_option(t->f, "reference", NULL);

    static const char *const optional[] = { "avx2", "avxvnni", "avx512", "avx512vnni", "neon", "neondot" };
    for (size_t i = 0; i < sizeof optional / sizeof *optional; i++)
        compare_isa(t, optional[i], &expected);
    ck_assert(compare_isa(t, "wide", &expected));
    ck_assert(compare_isa(t, "baseline", &expected));
}

void trial_finish(trial *t, const net_case *net)
{
    trial_compare(t);
    if (t->mode != SYMBOLIC_SIZES)
        ck_assert_msg(strcmp(t->spy.steps, net->steps) == 0, "%s: ran \"%s\", not \"%s\"", net->ops,
                      t->spy.steps, net->steps);
    fixture_end(t->f);
}

void run_case(const net_case *cases, int index)
{
    const net_case *net = &cases[index / TRIAL_MODES];
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, (trial_mode)(index % TRIAL_MODES), (uint64_t)index);
    trial_build(&t, net);
    trial_finish(&t, net);
}
