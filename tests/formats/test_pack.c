/* Our packer against protobuf-c's, on random messages of both formats. */
#include "formats/caffe2.pb-c.h"
#include "formats/onnx.pb-c.h"
#include "formats/pack.h"
#include "formats/wire.h"
#include "formats/writer.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"

enum {
    SEEDS = 200,
    MAX_DEPTH = 5,
    LONG_BYTES = 20000
};

static void *draw_message(nt_arena *arena, const ProtobufCMessageDescriptor *descriptor, int depth,
                          uint64_t *seed);

static char *draw_text(nt_arena *arena, uint64_t *seed)
{
    int length = (int)random_below(seed, random_below(seed, 30) ? 200 : LONG_BYTES);
    return nt_arena_printf(arena, "%*zu", length, random_below(seed, 1000));
}

/* Returns the item's size. */
static size_t draw_item(nt_arena *arena, const ProtobufCFieldDescriptor *field, int depth, uint64_t *seed,
                        void *item)
{
    uint64_t bits = random_below(seed, 1000);
    bits = (bits - 300) << random_below(seed, 55);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        *(void **)item = draw_message(arena, field->descriptor, depth + 1, seed);
        return sizeof(void *);
    }
    if (field->type == PROTOBUF_C_TYPE_STRING) {
        *(char **)item = draw_text(arena, seed);
        return sizeof(char *);
    }
    if (field->type == PROTOBUF_C_TYPE_BYTES) {
        const char *text = draw_text(arena, seed);
        *(ProtobufCBinaryData *)item = nt_binary(text, strlen(text) - 1);
        return sizeof(ProtobufCBinaryData);
    }
    bool is_wide = field->type == PROTOBUF_C_TYPE_INT64 || field->type == PROTOBUF_C_TYPE_UINT64 ||
                   field->type == PROTOBUF_C_TYPE_DOUBLE;
    memcpy(item, &bits, is_wide ? 8 : 4);
    return is_wide ? 8 : 4;
}

static void draw_field(nt_arena *arena, const ProtobufCFieldDescriptor *field, int depth, uint64_t *seed,
                       char *message)
{
    void *quantifier = message + field->quantifier_offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        draw_item(arena, field, depth, seed, message + field->offset);
        if (field->quantifier_offset)
            *(uint32_t *)quantifier = field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF ? field->id : 1;
        return;
    }
    bool is_long = nt_wire_number_size(field) > 0 && random_below(seed, 20) == 0;
    size_t count = random_below(seed, is_long ? LONG_BYTES / 4 : 3);
    char *items = nt_arena_alloc(arena, count, sizeof(ProtobufCBinaryData));
    memcpy(message + field->offset, &items, sizeof items);
    *(size_t *)quantifier = count;
    for (size_t i = 0; i < count; i++)
        items += draw_item(arena, field, depth, seed, items);
}

static void *draw_message(nt_arena *arena, const ProtobufCMessageDescriptor *descriptor, int depth,
                          uint64_t *seed)
{
    static ProtobufCMessageUnknownField unknown = { 3000, PROTOBUF_C_WIRE_TYPE_32BIT, 4, (uint8_t *)"abcd" };
    ProtobufCMessage *message = nt_message_edit(arena, descriptor, NULL);
    for (size_t i = 0; i < descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        if (random_below(seed, 2) && (depth < MAX_DEPTH || field->type != PROTOBUF_C_TYPE_MESSAGE))
            draw_field(arena, field, depth, seed, (char *)message);
    }
    message->unknown_fields = &unknown;
    message->n_unknown_fields = (unsigned)random_below(seed, 2);
    return message;
}

START_TEST(a_message_has_the_bytes_that_protobuf_c_gives_it)
{
    nt_arena arena;
    nt_arena_init(&arena, &nt_system_allocator);
    uint64_t seed = (uint64_t)_i;
    const ProtobufCMessage *message =
        draw_message(&arena, _i % 2 ? &nt_onnx__model__descriptor : &nt_caffe2__net__descriptor, 0, &seed);
    uint8_t *expected = nt_arena_alloc(&arena, protobuf_c_message_get_packed_size(message), 1);
    size_t size = protobuf_c_message_pack(message, expected);
    nt_bytes packed;
    assert_ok(nt_message_pack(&arena, message, &packed));
    ck_assert_uint_eq(packed.size, size);
    ck_assert(memcmp(packed.data, expected, size) == 0);
    nt_arena_clear(&arena);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("pack", &tests);
    tcase_add_loop_test(tests, a_message_has_the_bytes_that_protobuf_c_gives_it, 0, SEEDS);
    return suite;
}
