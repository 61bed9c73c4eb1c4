/* Device memory: what is transferred and allocated, and when. */
#include "base/checked.h"
#include "base/error.h"
#include "tests/support/fixture.h"
#include "tests/support/simulated_device.h"

static const float x_data[] = { -1, 2, 3, -4 };

static fixture *begin_on(simulated_device *device)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_ok(simulated_register(f->ctx, device));
    set_option(f, "min_ops", "1");
    add_input(f, "x", "n,2");
    add_weight(f, "w", tensor_of(f, "2", FLOATS(10, 100)));
    return f;
}

static void end_on(fixture *f, const simulated_device *device)
{
    fixture_end(f);
    assert_device_is_clean(device);
}

/* The host needs `b`, while `a` goes from one partition to the next. Both read `x` and `w`. */
static fixture *begin_split(simulated_device *device)
{
    fixture *f = begin_on(device);
    add_op(f, "a = Mul(x, w)");
    add_op(f, "b = Relu(a)");
    add_op(f, "c = Neg(b)");
    add_op(f, "d = Add(c, a)");
    add_op(f, "e = Add(d, x)");
    add_op(f, "y = Add(e, w)");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), "card[0,1] 2 card[3,4,5]");
    return f;
}

static const float split_answer[] = { -1, 102, 13, -304 };

static nt_status run_one(fixture *f, nt_tensor *x, nt_tensor **y, uint64_t flags)
{
    nt_binding output = { NULL, *y };
    nt_status status =
        nt_predictor_run(predictor_of(f), &(nt_binding){ NULL, x }, 1, &output, 1,
                         &(nt_run_options){ .struct_size = sizeof(nt_run_options), .flags = flags });
    *y = output.tensor;
    return status;
}

/* Since the last look. */
static void assert_transfers(simulated_device *device, size_t uploads, size_t downloads)
{
    ck_assert_uint_eq(atomic_exchange(&device->uploads, 0), uploads);
    ck_assert_uint_eq(atomic_exchange(&device->downloads, 0), downloads);
}

static nt_tensor *on_device(fixture *f, const char *backend, const nt_tensor *from)
{
    nt_tensor *tensor = NULL;
    assert_ok(nt_tensor_create_on_device(f->ctx, backend, NT_FLOAT32, 1, INT64S(0), &tensor));
    if (from)
        assert_ok(nt_tensor_copy(f->ctx, tensor, from));
    return tensor;
}

static nt_tensor *on_host(fixture *f, const nt_tensor *from)
{
    nt_tensor *tensor = tensor_of(f, "0", NULL);
    assert_ok(nt_tensor_copy(f->ctx, tensor, from));
    return tensor;
}

START_TEST(only_what_is_read_elsewhere_is_transferred)
{
    simulated_device card = { .name = "card", .types = "Mul,Relu,Add", .is_async = _i };
    fixture *f = begin_split(&card);
    predictor_of(f);
    assert_transfers(&card, 1, 0); /* w */
    assert_tensor(RUN(f, tensor_of(f, "2,2", x_data))[0], "2,2", split_answer);
    assert_transfers(&card, 2, 2); /* x and c; b and y */
    assert_tensor(RUN(f, tensor_of(f, "1,2", x_data + 2))[0], "1,2", split_answer + 2);
    assert_transfers(&card, 2, 2);
    assert_tensor(RUN(f, tensor_of(f, "0,2", NULL))[0], "0,2", split_answer);
    assert_transfers(&card, 0, 0);
    end_on(f, &card);
}

/* With fixed shapes, three rows are padded to four. */
START_TEST(a_port_may_be_in_host_memory)
{
    simulated_device card = { .name = "card",
                              .types = "Mul,Relu,Add",
                              .flags = _i / 2 ? NT_BACKEND_FIXED_SHAPES : 0,
                              .on_host = _i % 2 ? "b" : "c" };
    fixture *f = begin_split(&card);
    nt_tensor *x = tensor_of(f, "3,2", FLOATS(-1, 2, 3, -4, -1, 2));
    RUN(f, x);
    card.uploads = card.downloads = 0;
    assert_tensor(RUN(f, x)[0], "3,2", FLOATS(-1, 102, 13, -304, -1, 102));
    size_t for_padding = _i / 2; /* a goes down and up again, and x up once more */
    assert_transfers(&card, 2 + 2 * for_padding - (_i % 2 == 0), 2 + for_padding - _i % 2);
    end_on(f, &card);
}

START_TEST(an_unread_input_is_not_moved)
{
    simulated_device card = { .name = "card", .types = "Shape", .unread = "x", .on_host = "y" };
    fixture *f = begin_on(&card);
    add_op(f, "y = Shape(x)");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), "card[0]");
    assert_tensor(RUN(f, tensor_of(f, "3,2", NULL))[0], "2,int64", INT64S(3, 2));
    assert_transfers(&card, 0, 0);

    card.unread = "y";
    card.on_host = NULL;
    nt_predictor *predictor = NULL;
    assert_fails(nt_predictor_create(f->ws, f->net, NULL, &predictor), NT_ERR_BACKEND,
                 "`place_of` gave 2 for the output 'y'");
    end_on(f, &card);
}

START_TEST(a_warm_run_allocates_nothing)
{
    simulated_device card = { .name = "card", .types = "Mul,Relu,Add", .is_async = _i };
    fixture *f = begin_split(&card);
    nt_tensor *x = tensor_of(f, "2,2", x_data);
    nt_tensor *y = NULL;
    assert_ok(run_one(f, x, &y, 0));
    size_t on_the_host = f->memory.calls;
    size_t on_the_device = card.allocations;
    assert_ok(run_one(f, x, &y, 0));
    ck_assert_uint_eq(f->memory.calls, on_the_host);
    ck_assert_uint_eq(card.allocations, on_the_device);
    assert_tensor(y, "2,2", split_answer);
    nt_tensor_release(y);
    end_on(f, &card);
}

START_TEST(state_stays_on_the_device_between_runs)
{
    simulated_device card = { .name = "card", .types = "Add", .flags = NT_BACKEND_ONE_AT_A_TIME };
    fixture *f = begin_on(&card);
    add_op(f, "y = Add(x, w)");
    add_outputs(f, "y");
    transform(f);
    nt_tensor *states[] = { NULL, on_device(f, "card", NULL) };
    assert_ok(run_one(f, tensor_of(f, "2,2", x_data), &states[0], NT_RUN_KEEP_ON_DEVICE));
    ck_assert_int_eq(nt_tensor_view(states[0])->location.kind, NT_MEMORY_DEVICE);
    assert_transfers(&card, 2, 0);
    for (size_t i = 0; i < 4; i++)
        assert_ok(run_one(f, states[i % 2], &states[1 - i % 2], 0));
    assert_transfers(&card, 0, 0);
    assert_tensor(on_host(f, states[0]), "2,2", FLOATS(49, 502, 53, 496));
    assert_fails(run_one(f, states[0], &states[0], 0), NT_ERR_ARGUMENT, "overlaps input 'x'");
    assert_fails(run_one(f, states[0], &states[1], 2), NT_ERR_UNSUPPORTED, "flags");

    nt_tensor_release(states[0]);
    nt_predictor_release(f->predictor);
    f->predictor = NULL;
    ck_assert_uint_eq(card.allocations - card.frees, 1);
    nt_tensor_release(states[1]);
    end_on(f, &card);
}

START_TEST(two_devices_meet_on_the_host)
{
    simulated_device one = { .name = "one", .types = "Mul" };
    simulated_device two = { .name = "two", .types = "Add" };
    fixture *f = begin_on(&one);
    assert_ok(simulated_register(f->ctx, &two));
    add_op(f, "a = Mul(x, w)");
    add_op(f, "b = Add(a, w)");
    add_op(f, "y = Mul(b, a)");
    add_outputs(f, "y,a");
    transform(f);
    ck_assert_str_eq(cut_of(f), "one[0] two[1] one[2]");
    nt_tensor **results = RUN(f, tensor_of(f, "1,2", x_data));
    assert_tensor(results[0], "1,2", FLOATS(0, 60000));
    assert_tensor(results[1], "1,2", FLOATS(-10, 200));
    assert_transfers(&one, 3, 2); /* w, x and b; a and y */
    assert_transfers(&two, 2, 1);
    end_on(f, &one);
    assert_device_is_clean(&two);
}

/* Outputs from the device and from the host, an input and a weight, with each tensor in any of three places.
 */
START_TEST(any_tensor_may_lie_anywhere)
{
    simulated_device one = { .name = "one", .types = "Mul,Add" };
    simulated_device two = { .name = "two", .types = "" };
    const char *const places[] = { NULL, "one", "two" };
    fixture *f = begin_on(&one);
    assert_ok(simulated_register(f->ctx, &two));
    add_op(f, "a = Mul(x, w)");
    add_op(f, "b = Sub(a, x)");
    add_op(f, "c = Add(b, a)");
    add_outputs(f, "a,b,c,x,w");
    transform(f);
    for (size_t choice = 0; choice < 81; choice++) {
        nt_tensor *tensors[6];
        for (size_t i = 0, rest = choice; i < 6; i++, rest = i == 4 ? choice / 3 : rest / 3)
            tensors[i] = places[rest % 3] ? on_device(f, places[rest % 3], NULL)
                                          : nt_tensor_retain(tensor_of(f, "0", NULL));
        float k = (float)choice;
        assert_ok(nt_tensor_copy(f->ctx, tensors[0], tensor_of(f, "1,2", FLOATS(k, 2))));
        nt_binding outputs[5];
        for (size_t i = 0; i < 5; i++)
            outputs[i] = (nt_binding){ NULL, tensors[i + 1] };
        assert_ok(nt_predictor_run(predictor_of(f), &(nt_binding){ NULL, tensors[0] }, 1, outputs, 5, NULL));
        assert_tensor(on_host(f, tensors[1]), "1,2", FLOATS(10 * k, 200));
        assert_tensor(on_host(f, tensors[2]), "1,2", FLOATS(9 * k, 198));
        assert_tensor(on_host(f, tensors[3]), "1,2", FLOATS(19 * k, 398));
        assert_tensor(on_host(f, tensors[4]), "1,2", FLOATS(k, 2));
        assert_tensor(on_host(f, tensors[5]), "2", FLOATS(10, 100));
        for (size_t i = 0; i < 6; i++)
            nt_tensor_release(tensors[i]);
    }
    end_on(f, &one);
    assert_device_is_clean(&two);
}

START_TEST(data_that_sizes_a_plan_is_read_on_the_host)
{
    simulated_device card = { .name = "card", .types = "Shape,Relu,Reshape" };
    fixture *f = begin_on(&card);
    add_op(f, "shape = Shape(x)");
    add_op(f, "a = Relu(x)");
    add_op(f, "b = Transpose(a)");
    add_op(f, "y = Reshape(b, shape)");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), "card[0,1] 2 card[3]");
    assert_tensor(RUN(f, tensor_of(f, "2,2", x_data))[0], "2,2", FLOATS(0, 3, 2, 0));
    assert_transfers(&card, 2, 3); /* x and b; a, shape and y */
    assert_tensor(RUN(f, tensor_of(f, "1,2", x_data))[0], "1,2", FLOATS(0, 2));
    end_on(f, &card);
}

START_TEST(programs_for_fixed_shapes_share_weights_and_the_host_takes_empty_runs)
{
    simulated_device card = { .name = "card",
                              .types = "Mul,Relu,Add",
                              .flags = NT_BACKEND_FIXED_SHAPES | NT_BACKEND_NO_EMPTY_TENSORS };
    fixture *f = begin_split(&card);
    assert_tensor(RUN(f, tensor_of(f, "2,2", x_data))[0], "2,2", split_answer);
    assert_transfers(&card, 3, 2);
    assert_tensor(RUN(f, tensor_of(f, "1,2", x_data))[0], "1,2", split_answer);
    assert_transfers(&card, 2, 2);
    assert_tensor(RUN(f, tensor_of(f, "0,2", NULL))[0], "0,2", split_answer);
    ck_assert_uint_eq(card.starts, 4);
    end_on(f, &card);
}

static size_t compiles;

static nt_status count_compile(void *self, const nt_graph *graph, void **program)
{
    compiles++;
    return simulated_vtable(self).compile(self, graph, program);
}

/* _i says whether the caller's tensors are on the device. */
START_TEST(sizes_of_one_bucket_share_a_program)
{
    static const float rows[] = { -1, 2, 3, -4, -1, 2, 3, -4 };
    static const float answer[] = { 0, 200, 30, 0, 0, 200, 30, 0 };
    simulated_device card = { .name = "card", .types = "Mul,Relu", .flags = NT_BACKEND_FIXED_SHAPES };
    nt_backend_vtable vtable = simulated_vtable(&card);
    vtable.compile = count_compile;
    compiles = 0;
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_ok(nt_backend_register(f->ctx, &vtable, &card));
    set_option(f, "shape_buckets", "4");
    add_input(f, "x", "n,2");
    add_weight(f, "w", tensor_of(f, "2", FLOATS(10, 100)));
    add_op(f, "a = Mul(x, w)");
    add_op(f, "y = Relu(a)");
    add_outputs(f, "y");
    transform(f);
    for (int n = 1; n <= 4; n++) {
        const char *shape = text_of(f, "%d,2", n);
        nt_tensor *x = tensor_of(f, shape, rows);
        nt_tensor *device_x = on_device(f, "card", x);
        nt_tensor *y = NULL;
        assert_ok(run_one(f, _i ? device_x : x, &y, _i ? NT_RUN_KEEP_ON_DEVICE : 0));
        ck_assert_int_eq(nt_tensor_view(y)->location.kind, _i ? NT_MEMORY_DEVICE : NT_MEMORY_HOST);
        nt_tensor *on_host = tensor_of(f, shape, NULL);
        assert_ok(nt_tensor_copy(f->ctx, on_host, y));
        assert_tensor(on_host, shape, answer);
        nt_tensor_release(device_x);
        nt_tensor_release(y);
    }
    ck_assert_uint_eq(compiles, 1);
    ck_assert_uint_eq(card.starts, 4);
    end_on(f, &card);
}

START_TEST(a_padded_value_reaches_the_next_partition)
{
    static const float rows[] = { -1, 2, 3, -4, -1, 2 };
    simulated_device card = { .name = "card", .types = "Mul,Relu,Add", .flags = NT_BACKEND_FIXED_SHAPES };
    fixture *f = begin_split(&card);
    assert_tensor(RUN(f, tensor_of(f, "3,2", rows))[0], "3,2", FLOATS(-1, 102, 13, -304, -1, 102));
    size_t allocations = card.allocations;
    assert_tensor(RUN(f, tensor_of(f, "3,2", rows))[0], "3,2", FLOATS(-1, 102, 13, -304, -1, 102));
    ck_assert_uint_eq(card.allocations, allocations);
    end_on(f, &card);
}

static nt_status compile_without_weights(void *self, const nt_graph *graph, void **program)
{
    (void)self;
    *program = (void *)graph;
    return NT_OK;
}

START_TEST(compiling_listed_shapes_needs_no_device)
{
    simulated_device card = { .name = "card", .types = "Mul", .flags = NT_BACKEND_FIXED_SHAPES };
    nt_backend_vtable vtable = simulated_vtable(&card);
    vtable.compile = compile_without_weights;
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_ok(nt_backend_register(f->ctx, &vtable, &card));
    set_option(f, "min_ops", "1");
    add_input(f, "x", "n,2");
    add_weight(f, "w", tensor_of(f, "2", FLOATS(10, 100)));
    add_op(f, "y = Mul(x, w)");
    add_outputs(f, "y");
    transform(f);
    nt_predictor *predictor = predictor_of(f);
    ck_assert(card.allocations == 1 && card.frees == 1); /* to see that it has started */
    assert_ok(nt_predictor_prepare(predictor,
                                   &(nt_input_shape){ .name = "x", .rank = 2, .dims = INT64S(2, 2) }, 1));
    ck_assert_uint_eq(card.allocations, 1);
    assert_tensor(RUN(f, tensor_of(f, "2,2", x_data))[0], "2,2", FLOATS(-10, 200, 30, -400));
    ck_assert_uint_eq(card.starts, 1);
    end_on(f, &card);
}

START_TEST(a_caller_wraps_its_own_buffer)
{
    simulated_device card = { .name = "card", .types = "Mul,Relu,Add" };
    fixture *f = begin_split(&card);
    nt_tensor *owner = on_device(f, "card", tensor_of(f, "1,2", x_data));
    nt_tensor_memory memory = { .struct_size = sizeof memory, .data = nt_tensor_data(owner), .capacity = 8 };
    assert_ok(nt_backend_location(f->ctx, "card", &memory.location));
    nt_tensor *wrapped = NULL;
    assert_ok(nt_tensor_wrap_memory(f->ctx, NT_FLOAT32, 2, INT64S(1, 2), &memory, &wrapped));
    assert_tensor(RUN(f, wrapped)[0], "1,2", split_answer);
    assert_fails(run_one(f, owner, &wrapped, 0), NT_ERR_ARGUMENT, "overlaps");
    assert_fails(run_one(f, tensor_of(f, "2,2", x_data), &wrapped, 0), NT_ERR_ARGUMENT, "holds only 8");
    nt_tensor_release(wrapped);

    memory.location.device = 7;
    assert_ok(nt_tensor_wrap_memory(f->ctx, NT_FLOAT32, 2, INT64S(1, 2), &memory, &wrapped));
    assert_fails(run_one(f, wrapped, &(nt_tensor *){ NULL }, 0), NT_ERR_UNSUPPORTED,
                 "no backend has device 7");
    nt_tensor_release(wrapped);
    nt_tensor_release(owner);
    end_on(f, &card);
}

START_TEST(a_device_tensor_belongs_to_its_context)
{
    simulated_device card = { .name = "card", .types = "Mul,Relu,Add" };
    simulated_device stranger = { .name = "card", .types = "" };
    fixture *f = begin_split(&card);
    nt_context *other = NULL;
    nt_tensor *x = NULL;
    assert_ok(nt_context_create(NULL, &other));
    assert_ok(simulated_register(other, &stranger));
    assert_fails(nt_tensor_create_on_device(other, "cpu", NT_FLOAT32, 0, NULL, &x), NT_ERR_UNSUPPORTED,
                 "no device memory");
    assert_fails(nt_tensor_create_on_device(other, "card", NT_STRING, 0, NULL, &x), NT_ERR_UNSUPPORTED,
                 "string");
    assert_ok(nt_tensor_create_on_device(other, "card", NT_FLOAT32, 2, INT64S(2, 2), &x));
    nt_context_release(other);
    assert_fails(run_one(f, x, &(nt_tensor *){ NULL }, 0), NT_ERR_ARGUMENT, "another context");
    nt_tensor_release(x);
    assert_device_is_clean(&stranger);
    end_on(f, &card);
}

static const char *const slots[] = { "allocate_buffer", "upload", "download", "start", "run" };

START_TEST(a_failure_names_its_cause_and_the_next_run_works)
{
    simulated_device card = { .name = "card", .types = "Mul,Relu,Add", .is_async = true, .call_us = 100 };
    fixture *f = begin_split(&card);
    predictor_of(f);
    nt_tensor *x = tensor_of(f, "2,2", x_data);
    card.broken_slot = slots[_i];
    assert_fails(run_one(f, x, &(nt_tensor *){ NULL }, 0), NT_ERR_BACKEND,
                 text_of(f, "backend 'card': its %s is broken", slots[_i]));
    card.broken_slot = NULL;
    assert_tensor(RUN(f, x)[0], "2,2", split_answer);
    end_on(f, &card);
}

START_TEST(slots_come_in_whole_sets)
{
    simulated_device card = { .name = "card", .is_async = true };
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_backend_vtable vtable = simulated_vtable(&card);
    vtable.download = NULL;
    assert_fails(nt_backend_register(f->ctx, &vtable, &card), NT_ERR_ARGUMENT, "`upload` and `download`");
    vtable = simulated_vtable(&card);
    vtable.flags = NT_BACKEND_HOST_VALUES;
    assert_fails(nt_backend_register(f->ctx, &vtable, &card), NT_ERR_UNSUPPORTED, "only in host memory");
    vtable = simulated_vtable(&card);
    vtable.run = vtable.start;
    vtable.start = NULL;
    assert_fails(nt_backend_register(f->ctx, &vtable, &card), NT_ERR_ARGUMENT, "needs `start`");
    fixture_end(f);
}

typedef struct handles {
    nt_context *ctx;
    nt_workspace *ws;
    nt_predictor *predictor;
    nt_tensor *x;
    nt_tensor *copy;
    nt_binding y;
} handles;

static nt_status use_device(handles *h, simulated_device *card, const fixture *f, const nt_tensor *w)
{
    NT_TRY(simulated_register(h->ctx, card));
    NT_TRY(nt_workspace_create(h->ctx, &h->ws));
    NT_TRY(nt_workspace_set(h->ws, "w", (nt_tensor *)w));
    NT_TRY(nt_predictor_create(h->ws, f->net, NULL, &h->predictor));
    NT_TRY(nt_tensor_create_on_device(h->ctx, "card", NT_FLOAT32, 2, INT64S(2, 2), &h->x));
    const nt_run_options options = { .struct_size = sizeof options, .flags = NT_RUN_KEEP_ON_DEVICE };
    NT_TRY(nt_predictor_run(h->predictor, &(nt_binding){ NULL, h->x }, 1, &h->y, 1, &options));
    NT_TRY(nt_tensor_create_on_device(h->ctx, "card", NT_FLOAT32, 0, NULL, &h->copy));
    return nt_tensor_copy(h->ctx, h->copy, h->y.tensor);
}

static nt_status use_device_with(const nt_allocator *allocator, void *user)
{
    fixture *f = user;
    simulated_device card = {
        .name = "card", .types = "Mul,Relu,Add", .flags = NT_BACKEND_ONE_AT_A_TIME, .is_async = true
    };
    handles h = { 0 };
    nt_status status = nt_context_create(
        &(nt_context_config){ .struct_size = sizeof(nt_context_config), .allocator = allocator }, &h.ctx);
    if (status == NT_OK)
        status = use_device(&h, &card, f, tensor_of(f, "2", NULL));
    nt_context_release(h.ctx);
    nt_workspace_release(h.ws);
    nt_predictor_release(h.predictor);
    nt_tensor_release(h.x);
    nt_tensor_release(h.copy);
    nt_tensor_release(h.y.tensor);
    assert_device_is_clean(&card);
    return status;
}

START_TEST(any_allocation_may_fail)
{
    simulated_device card = { .name = "card", .types = "Mul,Relu,Add" };
    fixture *f = begin_split(&card);
    fail_each_allocation(use_device_with, f);
    end_on(f, &card);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("device", &tests);
    tcase_add_loop_test(tests, only_what_is_read_elsewhere_is_transferred, 0, 2);
    tcase_add_loop_test(tests, a_port_may_be_in_host_memory, 0, 4);
    tcase_add_test(tests, an_unread_input_is_not_moved);
    tcase_add_loop_test(tests, a_warm_run_allocates_nothing, 0, 2);
    tcase_add_test(tests, state_stays_on_the_device_between_runs);
    tcase_add_test(tests, two_devices_meet_on_the_host);
    tcase_add_test(tests, any_tensor_may_lie_anywhere);
    tcase_add_test(tests, data_that_sizes_a_plan_is_read_on_the_host);
    tcase_add_test(tests, programs_for_fixed_shapes_share_weights_and_the_host_takes_empty_runs);
    tcase_add_loop_test(tests, sizes_of_one_bucket_share_a_program, 0, 2);
    tcase_add_test(tests, a_padded_value_reaches_the_next_partition);
    tcase_add_test(tests, compiling_listed_shapes_needs_no_device);
    tcase_add_test(tests, a_caller_wraps_its_own_buffer);
    tcase_add_test(tests, a_device_tensor_belongs_to_its_context);
    tcase_add_loop_test(tests, a_failure_names_its_cause_and_the_next_run_works, 0, NT_COUNT_OF(slots));
    tcase_add_test(tests, slots_come_in_whole_sets);
    tcase_add_test(tests, any_allocation_may_fail);
    return suite;
}
