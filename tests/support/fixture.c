#include "tests/support/fixture.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "ir/hints.h"
#include "ir/tensor.h"

static void *keep(fixture *f, size_t count, size_t size)
{
    void *memory = nt_arena_alloc(&f->kept, count, size);
    if (!memory)
        ck_abort_msg("the test ran out of memory");
    return memory;
}

fixture *fixture_begin_on(nt_format format, const nt_thread_pool *pool)
{
    fixture *f = calloc(1, sizeof *f);
    ck_assert_ptr_nonnull(f);
    test_allocator_init(&f->memory);
    nt_arena_init(&f->kept, &nt_system_allocator);
    nt_context_config config = { .struct_size = sizeof config,
                                 .allocator = &f->memory.allocator,
                                 .thread_pool = pool };
    assert_ok(nt_context_create(&config, &f->ctx));
    set_option(f, "validate_passes", "1");
    set_option(f, "strict_compile", "1"); /* so that no fallback hides a failed compile */
    assert_ok(nt_workspace_create(f->ctx, &f->ws));
    assert_ok(nt_net_create(f->ctx, format, "test", &f->net));
    assert_ok(nt_shape_hints_create(f->ctx, &f->hints));
    assert_ok(nt_blocklist_create(f->ctx, &f->blocklist));
    return f;
}

fixture *fixture_begin(nt_format format)
{
    return fixture_begin_on(format, NULL);
}

fixture *fixture_begin_with(nt_format format, test_backend *backend)
{
    fixture *f = fixture_begin(format);
    assert_ok(test_backend_register(f->ctx, backend));
    return f;
}

void fixture_end(fixture *f)
{
    nt_predictor_release(f->predictor);
    nt_report_release(f->report);
    nt_blocklist_release(f->blocklist);
    nt_shape_hints_release(f->hints);
    nt_net_release(f->net);
    nt_workspace_release(f->ws);
    nt_context_release(f->ctx);
    nt_arena_clear(&f->kept);
    size_t leaked = f->memory.live;
    free(f);
    ck_assert_msg(leaked == 0, "%zu blocks were never freed", leaked);
}

void set_option(fixture *f, const char *key, const char *value)
{
    assert_ok(nt_context_set_option(f->ctx, key, value));
}

NT_PRINTF(2, 0) static const char *format_text(fixture *f, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, again) + 1;
    va_end(again);
    char *text = keep(f, bytes, 1);
    vsnprintf(text, bytes, format, arguments);
    return text;
}

const char *text_of(fixture *f, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_text(f, format, arguments);
    va_end(arguments);
    return text;
}

void add_input(fixture *f, const char *name, const char *shape)
{
    bool is_hinted = shape && nt_net_format(f->net) == NT_FORMAT_CAFFE2;
    assert_ok(nt_net_add_input(f->net, name, is_hinted ? NULL : shape));
    if (is_hinted)
        assert_ok(nt_shape_hints_parse(f->hints, text_of(f, "%s:%s", name, shape)));
}

void add_outputs(fixture *f, const char *names)
{
    nt_span name;
    for (const char *cursor = nt_first_item(names); nt_next_item(&cursor, &name);)
        assert_ok(nt_net_add_output(f->net, text_of(f, "%.*s", (int)name.size, name.start), NULL));
}

void add_weight(fixture *f, const char *name, nt_tensor *tensor)
{
    assert_ok(nt_workspace_set(f->ws, name, tensor));
}

void add_op(fixture *f, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_text(f, format, arguments);
    va_end(arguments);
    assert_ok(parse_op(f->net, text));
}

static nt_port parse_shape(nt_arena *arena, const char *shape)
{
    nt_port port = { 0 };
    assert_ok(nt_port_parse_shape(arena, shape, &port));
    if (port.dtype == NT_UNDEFINED)
        port.dtype = NT_FLOAT32;
    return port;
}

nt_tensor *tensor_of(fixture *f, const char *shape, const void *data)
{
    nt_port port = parse_shape(&f->kept, shape);
    nt_tensor *tensor = NULL;
    assert_ok(nt_tensor_create(f->ctx, port.dtype, port.rank, port.dims, &tensor));
    if (data)
        memcpy(nt_tensor_data(tensor), data, nt_tensor_capacity(tensor));
    assert_ok(nt_arena_keep_tensor(&f->kept, tensor));
    return tensor;
}

static void assert_floats_at(const float *got, const float *expected, size_t count, const char *file,
                             int line)
{
    for (size_t i = 0; i < count; i++) {
        if (!(fabsf(got[i] - expected[i]) <= 1e-5F * fmaxf(1, fabsf(expected[i]))))
            ck_abort_msg("%s:%d: element %zu is %.9g, not %.9g", file, line, i, got[i], expected[i]);
    }
}

void assert_tensor_at(const nt_tensor *tensor, const char *shape, const void *data, const char *file,
                      int line)
{
    ck_assert_msg(tensor != NULL, "%s:%d: the tensor is NULL", file, line);
    const nt_view *view = nt_tensor_view(tensor);
    nt_arena arena;
    nt_arena_init(&arena, &nt_system_allocator);
    nt_port port = parse_shape(&arena, shape);
    nt_shape_text got = nt_shape_format(view->rank, view->dims);
    nt_shape_text expected = nt_shape_format(port.rank, port.dims);
    nt_arena_clear(&arena);
    ck_assert_msg(view->dtype == port.dtype && strcmp(got.text, expected.text) == 0,
                  "%s:%d: expected %s but got %s %s", file, line, shape, nt_dtype_name(view->dtype),
                  got.text);
    if (view->dtype == NT_FLOAT32)
        assert_floats_at(view->data, data, view->count, file, line);
    else if (view->count > 0)
        ck_assert_msg(memcmp(view->data, data, nt_dtype_bytes(view->dtype, view->count)) == 0,
                      "%s:%d: the elements differ", file, line);
}

static void forget_predictor(fixture *f)
{
    nt_predictor_release(f->predictor);
    f->predictor = NULL;
}

nt_status try_transform(fixture *f)
{
    forget_predictor(f);
    nt_report_release(f->report);
    f->report = NULL;
    return nt_transform_with(f->ws, f->net, f->hints, f->blocklist, NULL, &f->report);
}

void transform(fixture *f)
{
    assert_ok(try_transform(f));
}

const char *cut_of(fixture *f)
{
    enum {
        CAPACITY = 4096
    };
    nt_text_buffer buffer = nt_text_begin(keep(f, CAPACITY, 1), CAPACITY);
    for (size_t i = 0; i < nt_net_op_count(f->net); i++) {
        const nt_net_op *op = nt_net_op_at(f->net, i);
        nt_text_append(&buffer, "%s", i ? " " : "");
        if (!op->backend) {
            nt_text_append(&buffer, "%" PRId64, op->net_pos);
            continue;
        }
        nt_text_append(&buffer, "%s[", op->backend);
        for (size_t j = 0; j < op->n_body; j++)
            nt_text_append(&buffer, "%s%" PRId64, j ? "," : "", op->body[j]->net_pos);
        nt_text_append(&buffer, "]");
    }
    ck_assert(!buffer.is_cut);
    return buffer.text;
}

const char *joined(fixture *f, const char *const *names, size_t count)
{
    const char *text = "";
    for (size_t i = 0; i < count; i++)
        text = text_of(f, "%s%s%s", text, i ? "," : "", names[i]);
    return text;
}

const nt_placement *placement_of(fixture *f, int64_t net_pos)
{
    const nt_placement *found = NULL;
    for (size_t i = 0; !found && i < nt_report_op_count(f->report); i++) {
        if (nt_report_op_at(f->report, i)->net_pos == net_pos)
            found = nt_report_op_at(f->report, i);
    }
    ck_assert_msg(found != NULL, "the report lacks op %" PRId64, net_pos);
    return found;
}

const char *boundary_of(fixture *f, size_t partition)
{
    const nt_partition *found = nt_report_partition_at(f->report, partition);
    ck_assert_ptr_nonnull(found);
    return text_of(f, "%s -> %s", joined(f, found->inputs, found->n_inputs),
                   joined(f, found->outputs, found->n_outputs));
}

static nt_source take_file(fixture *f, const char *path)
{
    FILE *file = fopen(path, "rb");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_eq(fseek(file, 0, SEEK_END), 0);
    size_t size = (size_t)ftell(file);
    ck_assert_int_eq(fseek(file, 0, SEEK_SET), 0);
    void *data = keep(f, size, 1);
    ck_assert_uint_eq(fread(data, 1, size, file), size);
    fclose(file);
    ck_assert_int_eq(unlink(path), 0);
    return (nt_source){ .data = data, .size = size };
}

/* `init` has no data for an ONNX model. */
static void save_to_memory(fixture *f, nt_source *model, nt_source *init)
{
    const char *base = getenv("TMPDIR");
    char *folder = (char *)text_of(f, "%s/nettransform-XXXXXX", base && *base ? base : "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    const char *model_path = text_of(f, "%s/model", folder);
    const char *init_path = nt_net_format(f->net) == NT_FORMAT_CAFFE2 ? text_of(f, "%s/init", folder) : NULL;
    assert_ok(nt_net_save(f->ws, f->net, model_path, init_path));
    *model = take_file(f, model_path);
    *init = init_path ? take_file(f, init_path) : (nt_source){ 0 };
    ck_assert_int_eq(rmdir(folder), 0);
}

nt_string saved_bytes(fixture *f)
{
    nt_source model;
    nt_source init;
    save_to_memory(f, &model, &init);
    char *bytes = keep(f, model.size + init.size, 1);
    memcpy(bytes, model.data, model.size);
    if (init.data)
        memcpy(bytes + model.size, init.data, init.size);
    return (nt_string){ .data = bytes, .size = model.size + init.size };
}

void save_and_load(fixture *f)
{
    nt_source model;
    nt_source init;
    save_to_memory(f, &model, &init);
    forget_predictor(f);
    nt_net_release(f->net);
    nt_workspace_release(f->ws);
    assert_ok(nt_workspace_create(f->ctx, &f->ws));
    assert_ok(nt_net_load_from(f->ws, &model, init.data ? &init : NULL, NULL, &f->net));
}

nt_predictor *predictor_of(fixture *f)
{
    if (!f->predictor)
        assert_ok(nt_predictor_create(f->ws, f->net, NULL, &f->predictor));
    return f->predictor;
}

nt_tensor **run_with(fixture *f, nt_tensor *const *inputs)
{
    size_t n_inputs = nt_predictor_input_count(predictor_of(f));
    size_t n_outputs = nt_predictor_output_count(f->predictor);
    nt_binding *given = keep(f, n_inputs, sizeof *given);
    nt_binding *taken = keep(f, n_outputs, sizeof *taken);
    for (size_t i = 0; i < n_inputs; i++)
        given[i].tensor = inputs[i];
    assert_ok(nt_predictor_run(f->predictor, given, n_inputs, taken, n_outputs, NULL));
    nt_tensor **outputs = keep(f, n_outputs, sizeof *outputs);
    for (size_t i = 0; i < n_outputs; i++) {
        outputs[i] = taken[i].tensor;
        assert_ok(nt_arena_keep_tensor(&f->kept, outputs[i]));
    }
    return outputs;
}
