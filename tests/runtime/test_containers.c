/* Strings, sequences and optionals through the public API: who owns what, and what is refused. */
#include "base/checked.h"
#include "base/error.h"
#include "tests/support/fixture.h"

static const nt_string *strings_of(const nt_tensor *tensor)
{
    return nt_tensor_data(tensor);
}

START_TEST(a_string_tensor_owns_its_bytes)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_tensor *words = NULL;
    char bytes[] = "a\0b";
    assert_ok(nt_tensor_create(f->ctx, NT_STRING, 1, INT64S(2), &words));
    assert_ok(nt_tensor_set_string(words, 1, bytes, 3));
    bytes[0] = 'z';
    ck_assert_str_eq(strings_of(words)[0].data, "");
    ck_assert_uint_eq(strings_of(words)[1].size, 3);
    ck_assert_mem_eq(strings_of(words)[1].data, "a\0b", 4);

    assert_fails(nt_tensor_set_string(words, 2, "x", 1), NT_ERR_ARGUMENT, "out of range");
    assert_fails(nt_tensor_set_string(tensor_of(f, "2", NULL), 0, "x", 1), NT_ERR_ARGUMENT, "not string");
    add_weight(f, "words", words);
    assert_fails(nt_tensor_set_string(words, 0, "x", 1), NT_ERR_ARGUMENT, "must not change");
    nt_tensor_release(words);
    fixture_end(f);
}

START_TEST(a_container_copies_its_items_and_checks_them)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_tensor *items[] = { tensor_of(f, "2", FLOATS(1, 2)), tensor_of(f, "1,1", FLOATS(3)),
                           tensor_of(f, "1,int64", NULL) };
    nt_tensor *sequence = NULL;
    nt_tensor *optional = NULL;
    nt_tensor *refused = NULL;
    assert_ok(nt_tensor_create_sequence(f->ctx, items, 2, &sequence));
    assert_ok(nt_tensor_create_optional(f->ctx, sequence, &optional));
    *(float *)nt_tensor_data(items[0]) = 9;
    assert_tensor(nt_tensor_item(sequence, 0), "2", FLOATS(1, 2));
    ck_assert(!nt_tensor_item(sequence, 2) && !nt_tensor_item(items[0], 0));

    assert_fails(nt_tensor_create_sequence(f->ctx, items, 3, &refused), NT_ERR_SHAPE, "can't hold int64");
    assert_fails(nt_tensor_create_sequence(f->ctx, &sequence, 1, &refused), NT_ERR_UNSUPPORTED,
                 "sequence of sequence");
    assert_fails(nt_tensor_create(f->ctx, NT_SEQUENCE, 1, INT64S(1), &refused), NT_ERR_ARGUMENT,
                 "nt_tensor_create_sequence");
    assert_fails(nt_tensor_wrap(f->ctx, NT_OPTIONAL, 1, INT64S(1), (void *)items, &refused), NT_ERR_ARGUMENT,
                 "nt_tensor_create_optional");
    assert_fails(nt_workspace_set(f->ws, "w", sequence), NT_ERR_UNSUPPORTED, "can't be a weight");
    nt_tensor_release(sequence);
    assert_tensor(nt_tensor_item(nt_tensor_item(optional, 0), 1), "1,1", FLOATS(3));
    nt_tensor_release(optional);
    fixture_end(f);
}

typedef struct handles {
    nt_context *ctx;
    nt_workspace *ws;
    nt_net *net;
    nt_predictor *predictor;
    nt_binding input;
    nt_binding outputs[3];
} handles;

static nt_status compile(handles *h, const nt_allocator *allocator)
{
    static const char *const ops[] = {
        "parts = StringSplit(x) delimiter=','",
        "turned = Transpose(parts)",
        "rows = SplitToSequence(turned) keepdims=0",
        "upper = StringNormalizer(x) case_change_action='UPPER'",
        "joined = StringConcat(x, upper)",
        "longer = SequenceInsert(rows, joined)",
        "maybe = Optional(longer)",
        "items = OptionalGetElement(maybe)",
        "all = ConcatFromSequence(items) axis=0",
        "matches = RegexFullMatch(all) pattern='a|c+'",
    };
    nt_context_config config = { .struct_size = sizeof config, .allocator = allocator };
    NT_TRY(nt_context_create(&config, &h->ctx));
    NT_TRY(nt_workspace_create(h->ctx, &h->ws));
    NT_TRY(nt_net_create(h->ctx, NT_FORMAT_ONNX, "words", &h->net));
    NT_TRY(nt_net_add_input(h->net, "x", "n,string"));
    for (size_t i = 0; i < NT_COUNT_OF(ops); i++)
        NT_TRY(parse_op(h->net, ops[i]));
    NT_TRY(nt_net_add_output(h->net, "items", NULL));
    NT_TRY(nt_net_add_output(h->net, "all", NULL));
    NT_TRY(nt_net_add_output(h->net, "matches", NULL));
    return nt_predictor_create(h->ws, h->net, NULL, &h->predictor);
}

/* The input is the caller's memory, which changes once the run is over. */
static nt_status run(handles *h)
{
    char bytes[] = "a,bc";
    nt_string strings[] = { { bytes, 3 }, { bytes + 3, 1 }, { NULL, 0 } };
    NT_TRY(nt_tensor_wrap(h->ctx, NT_STRING, 1, INT64S(3), strings, &h->input.tensor));
    nt_status status =
        nt_predictor_run(h->predictor, &h->input, 1, h->outputs, NT_COUNT_OF(h->outputs), NULL);
    nt_tensor_release(h->input.tensor);
    memset(bytes, 0, sizeof bytes);
    NT_TRY(status);

    static const char *const all[] = { "a", "c", "", "b", "", "", "a,bA,B", "cC", "" };
    ck_assert_uint_eq(nt_tensor_view(h->outputs[1].tensor)->count, NT_COUNT_OF(all));
    for (size_t i = 0; i < NT_COUNT_OF(all); i++) {
        ck_assert_str_eq(strings_of(nt_tensor_item(h->outputs[0].tensor, i / 3))[i % 3].data, all[i]);
        ck_assert_str_eq(strings_of(h->outputs[1].tensor)[i].data, all[i]);
        ck_assert(((const bool *)nt_tensor_data(h->outputs[2].tensor))[i] == (i < 2));
    }
    return NT_OK;
}

static void release_all(handles *h)
{
    nt_predictor_release(h->predictor);
    nt_net_release(h->net);
    nt_workspace_release(h->ws);
    nt_context_release(h->ctx);
    for (size_t i = 0; i < NT_COUNT_OF(h->outputs); i++)
        nt_tensor_release(h->outputs[i].tensor);
}

static nt_status compile_and_run_twice(const nt_allocator *allocator, void *unused)
{
    (void)unused;
    handles h = { 0 };
    nt_status status = compile(&h, allocator);
    for (int i = 0; status == NT_OK && i < 2; i++)
        status = run(&h);
    release_all(&h);
    return status;
}

START_TEST(any_allocation_may_fail)
{
    fail_each_allocation(compile_and_run_twice, NULL);
}

START_TEST(an_item_or_the_memory_of_a_caller_is_no_place_for_a_sequence)
{
    test_allocator counter;
    test_allocator_init(&counter);
    handles h = { 0 };
    assert_ok(compile(&h, &counter.allocator));
    const nt_port *port = nt_predictor_output_at(h.predictor, 0);
    ck_assert(port->dtype == NT_SEQUENCE && port->item->dtype == NT_STRING && port->item->rank == 1);
    assert_ok(run(&h));

    nt_tensor *sequence = h.outputs[0].tensor;
    h.outputs[0].tensor = nt_tensor_item(sequence, 0);
    assert_fails(run(&h), NT_ERR_ARGUMENT, "or a container");
    int64_t room[8];
    assert_ok(nt_tensor_wrap(h.ctx, NT_INT64, 1, INT64S(8), room, &h.outputs[0].tensor));
    assert_fails(run(&h), NT_ERR_ARGUMENT, "memory of its own");
    nt_tensor_release(sequence);
    release_all(&h);
    ck_assert_uint_eq(counter.live, 0);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("containers", &tests);
    tcase_add_test(tests, a_string_tensor_owns_its_bytes);
    tcase_add_test(tests, a_container_copies_its_items_and_checks_them);
    tcase_add_test(tests, any_allocation_may_fail);
    tcase_add_test(tests, an_item_or_the_memory_of_a_caller_is_no_place_for_a_sequence);
    return suite;
}
