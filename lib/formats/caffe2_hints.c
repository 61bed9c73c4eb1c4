/* Shape hints from Caffe2's messages: a TensorBoundShapes, and the shape records in a net's arguments. */
#include "base/error.h"
#include "formats/caffe2.h"
#include "formats/identify.h"
#include "formats/text.h"
#include "ir/attr.h"
#include "ir/bound_shape.h"
#include "ir/free_names.h"
#include "ir/quantization.h"

/* What the three kinds of message have in common. */
typedef struct record {
    const char *name;
    NtCaffe2__Dtype dtype;
    size_t rank;
    const int64_t *dims;
    size_t n_dim_types;
    const void *dim_types; /* each takes four bytes */
    const NtCaffe2__QuantizedTensor *quantized;
} record;

/* The shape points into the record's message. */
static nt_status to_bound_shape(nt_arena *arena, const record *from, nt_bound_shape **shape)
{
    nt_dtype dtype = from->dtype == NT_CAFFE2__DTYPE__BYTE ? NT_UINT8 : nt_dtype_from_caffe2(from->dtype);
    if (dtype == NT_UNDEFINED)
        return nt_fail(NT_ERR_UNSUPPORTED, "its data_type %d is not a type of numbers", (int)from->dtype);
    if (from->rank > NT_MAX_RANK)
        return nt_fail(NT_ERR_UNSUPPORTED, "it has %zu axes, and the limit is %d", from->rank, NT_MAX_RANK);
    if (from->n_dim_types != from->rank)
        return nt_fail(NT_ERR_FORMAT, "it has %zu dims but %zu dim types", from->rank, from->n_dim_types);
    _Static_assert(sizeof(nt_dim_type) == sizeof(int32_t), "dim types are used as the messages hold them");
    nt_bound_shape filled = { .struct_size = sizeof filled,
                              .name = from->name,
                              .dtype = dtype,
                              .rank = (int)from->rank,
                              .dims = from->dims,
                              .dim_types = from->dim_types };
    *shape = nt_arena_copy(arena, &filled, 1, sizeof filled);
    if (!*shape)
        return NT_ERR_MEMORY;
    return nt_bound_shape_check(*shape) == NT_OK ? NT_OK : NT_ERR_FORMAT;
}

/* A TensorBoundShapes message. */

static nt_status read_entry(nt_arena *arena, const NtCaffe2__BoundShape *entry, nt_bound_shape **shape)
{
    const NtCaffe2__Shape *m = entry->shape;
    if (!m || m->unknown_shape || m->n_unknown_dims > 0)
        return nt_fail(NT_ERR_FORMAT, "its shape is missing, or marked as unknown");
    record from = { entry->name, m->data_type, m->n_dims, m->dims, entry->n_dim_type, entry->dim_type, NULL };
    return to_bound_shape(arena, &from, shape);
}

static nt_status read_entries(nt_arena *arena, const NtCaffe2__BoundShapes *message, nt_list *shapes)
{
    if (message->max_batch_size < 0 || message->max_feature_len < 0)
        return nt_fail(NT_ERR_FORMAT, "max_batch_size and max_feature_len can't be negative");
    for (size_t i = 0; i < message->n_shapes; i++) {
        const NtCaffe2__BoundShape *entry = message->shapes[i];
        if (!entry->name)
            return nt_fail(NT_ERR_FORMAT, "shape %zu has no name", i);
        nt_bound_shape *shape = NULL;
        nt_status status = read_entry(arena, entry, &shape);
        if (status != NT_OK)
            return nt_error_wrap(status, "shape hint for '%s'", entry->name);
        shape->max_batch_size = message->max_batch_size;
        shape->max_seq_size = message->max_feature_len;
        NT_TRY(nt_list_push(arena, shapes, shape));
    }
    return NT_OK;
}

static nt_status load(nt_shape_hints *hints, const nt_source *source, nt_arena *arena, nt_input *input)
{
    static const char expected[] = "a TensorBoundShapes message";
    const ProtobufCMessageDescriptor *descriptor = &nt_caffe2__bound_shapes__descriptor;
    NT_TRY(nt_input_open(&arena->allocator, source, false, input));
    nt_identity identity = nt_identify(input->bytes);
    if (identity.text_of == descriptor)
        NT_TRY(nt_text_to_wire(descriptor, NT_WIRE_USUAL_DEPTH, input));

    nt_reader reader = nt_reader_create(arena, arena, NULL);
    ProtobufCMessage *message = NULL;
    nt_status status = nt_unpack(&reader.unpacker, descriptor, input->bytes, &message);
    if (status == NT_ERR_MEMORY)
        return status;
    if (status != NT_OK || message->n_unknown_fields > 0) {
        /* A damaged one starts as a net does. */
        bool is_doubtful = identity.content == NT_CONTENT_CAFFE2 && !identity.text_of;
        return nt_fail_identity(is_doubtful ? (nt_identity){ 0 } : identity, expected);
    }
    nt_list shapes = { 0 };
    NT_TRY(read_entries(arena, (const NtCaffe2__BoundShapes *)message, &shapes));
    return nt_shape_hints_add_first_of_each(hints, &shapes, arena);
}

nt_status nt_shape_hints_load(nt_shape_hints *hints, const nt_source *source)
{
    NT_REQUIRE(hints);
    NT_REQUIRE(source);
    nt_arena arena;
    nt_input input = { 0 };
    nt_arena_init(&arena, &hints->arena.allocator);
    nt_status status = load(hints, source, &arena, &input);
    nt_input_close(&input);
    nt_arena_clear(&arena);
    if (status != NT_OK)
        return nt_error_wrap(status, "%s", source->path ? source->path : "the shape hints in memory");
    return NT_OK;
}

/* The records in a net. */

typedef struct survey {
    nt_reader *r;
    nt_name_map records;    /* the first for each name */
    nt_name_map weights;    /* those that the net lists */
    nt_name_map cut_inputs; /* what Onnxifi ops take in each run */
} survey;

static nt_status note_record(survey *s, record found)
{
    if (!found.name || nt_name_map_get(&s->records, found.name))
        return NT_OK;
    const record *kept = nt_arena_copy(s->r->scratch, &found, 1, sizeof found);
    return kept ? nt_name_map_put(&s->records, found.name, kept) : NT_ERR_MEMORY;
}

static nt_status note_records(survey *s, const NtCaffe2__Net *net, const char *plain, const char *quantized)
{
    const NtCaffe2__Arg *arg = nt_caffe2_find_arg(net->arg, net->n_arg, plain);
    for (size_t i = 0; arg && i < arg->n_tensors; i++) {
        const NtCaffe2__Tensor *t = arg->tensors[i];
        NT_TRY(note_record(
            s, (record){ t->name, t->data_type, t->n_dims, t->dims, t->n_int32_data, t->int32_data, NULL }));
    }
    arg = nt_caffe2_find_arg(net->arg, net->n_arg, quantized);
    for (size_t i = 0; arg && i < arg->n_qtensors; i++) {
        const NtCaffe2__QuantizedTensor *t = arg->qtensors[i];
        NT_TRY(note_record(s, (record){ t->name, t->data_type, t->n_dims, t->dims, t->n_data, t->data, t }));
    }
    return NT_OK;
}

static nt_status note_weights(survey *s, NtCaffe2__Arg *const *args, size_t count)
{
    const NtCaffe2__Arg *arg = nt_caffe2_find_arg(args, count, NT_CAFFE2_CUT_WEIGHTS);
    for (size_t i = 0; arg && i < arg->n_strings; i++) {
        if (arg->strings[i].len > 0)
            NT_TRY(nt_name_map_put_bytes(&s->weights, arg->strings[i].data, arg->strings[i].len, arg));
    }
    return NT_OK;
}

static void take_limit(const NtCaffe2__Op *op, const char *name, int64_t *limit)
{
    const NtCaffe2__Arg *arg = nt_caffe2_find_arg(op->arg, op->n_arg, name);
    if (arg && arg->i > *limit)
        *limit = arg->i;
}

static nt_status survey_cut(survey *s, const NtCaffe2__Op *op)
{
    take_limit(op, "max_batch_size", &s->r->model->max_batch_size);
    take_limit(op, "max_seq_size", &s->r->model->max_seq_size);
    NT_TRY(note_weights(s, op->arg, op->n_arg));
    for (size_t i = 0; i < op->n_input; i++)
        NT_TRY(nt_name_map_put(&s->cut_inputs, op->input[i], op));

    const NtCaffe2__Arg *use_onnx = nt_caffe2_find_arg(op->arg, op->n_arg, NT_CAFFE2_CUT_USE_ONNX);
    const NtCaffe2__Arg *embedded = nt_caffe2_find_arg(op->arg, op->n_arg, NT_CAFFE2_CUT_NET);
    if (!embedded || (use_onnx && use_onnx->i != 0))
        return NT_OK;
    nt_reader temporary = nt_reader_create(s->r->scratch, s->r->scratch, NULL);
    temporary.unpacker.max_depth = s->r->unpacker.max_depth;
    ProtobufCMessage *net;
    NT_TRY(nt_unpack(&temporary.unpacker, &nt_caffe2__net__descriptor, nt_bytes_of(embedded->s), &net));
    return note_records(s, (const NtCaffe2__Net *)net, "input_shape_info", "input_qshape_info");
}

static nt_status read_quantization(nt_arena *arena, const NtCaffe2__QuantizedTensor *m, nt_bound_shape *shape)
{
    size_t count = m->is_multiparam ? m->n_scales : 1;
    const double *given_scales = m->is_multiparam ? m->scales : &m->scale;
    const double *biases = m->is_multiparam ? m->biases : &m->bias;
    if (m->is_multiparam && m->n_biases != count)
        return NT_ERR_FORMAT;
    float *scales = nt_arena_alloc(arena, count, sizeof *scales);
    int32_t *zero_points = nt_arena_alloc(arena, count, sizeof *zero_points);
    nt_quantization *checked = nt_arena_alloc(arena, 1, sizeof *checked);
    if (!scales || !zero_points || !checked)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        if (!(biases[i] >= INT32_MIN && biases[i] <= INT32_MAX))
            return NT_ERR_FORMAT;
        scales[i] = (float)given_scales[i];
        zero_points[i] = (int32_t)biases[i];
    }
    nt_quantization given = { sizeof given, count, scales, zero_points, m->axis };
    shape->quantization = checked;
    return nt_quantization_read(&given, shape->dtype, shape->rank, shape->dims, checked);
}

/* When Caffe2 invents the input of an Int8FC, it gives it the scale and zero point of the op's result. */
static void forget_invented_quantization(survey *s, const nt_net_op *op)
{
    for (size_t i = 0; i < op->n_body; i++)
        forget_invented_quantization(s, op->body[i]);
    record *input = op->n_inputs > 0 ? nt_name_map_get(&s->records, op->inputs[0]) : NULL;
    if (!input || !input->quantized || input->quantized->n_scales != 1 || input->quantized->n_biases != 1 ||
        strcmp(op->type, "Int8FC") != 0)
        return;
    const nt_attr *scale = nt_attr_find(op->attrs, op->n_attrs, "Y_scale");
    const nt_attr *zero_point = nt_attr_find(op->attrs, op->n_attrs, "Y_zero_point");
    if ((float)input->quantized->scales[0] == (scale ? scale->f : 1) &&
        input->quantized->biases[0] == (double)(zero_point ? zero_point->i : 0))
        input->quantized = NULL;
}

static nt_status list_shape(survey *s, const char *name, bool is_surely_input, nt_list *shapes)
{
    const record *found = nt_name_map_get(&s->records, name);
    if (!found || nt_name_map_get_bytes(&s->weights, name, strlen(name)))
        return NT_OK;
    nt_bound_shape *shape = NULL;
    nt_status status = to_bound_shape(s->r->scratch, found, &shape);
    if (status == NT_OK && found->quantized)
        status = read_quantization(s->r->scratch, found->quantized, shape);
    if (status != NT_OK)
        return status == NT_ERR_MEMORY ? status : NT_OK; /* the net runs without the hint */
    bool is_input = is_surely_input || nt_name_map_get(&s->cut_inputs, name);
    for (int axis = 0; axis < shape->rank; axis++)
        is_input |= shape->dim_types[axis] != NT_DIM_CONSTANT;
    return is_input ? nt_list_push(s->r->scratch, shapes, shape) : NT_OK;
}

static nt_status put_shapes(nt_reader *r, const nt_list *shapes)
{
    if (r->model->max_batch_size == 0)
        r->model->max_batch_size = nt_implied_batch(r->model, shapes);
    for (size_t i = 0; i < shapes->count; i++)
        NT_TRY(nt_model_put_bound_shape(r->model, r->scratch, shapes->items[i]));
    return NT_OK;
}

nt_status nt_caffe2_take_recorded_shapes(nt_reader *r, nt_workspace *ws)
{
    if (r->file->has_markers)
        return NT_OK;
    const NtCaffe2__Net *net = (const NtCaffe2__Net *)r->file->message;
    nt_name_map empty = { .arena = r->scratch };
    survey s = { r, empty, empty, empty };
    NT_TRY(note_records(&s, net, "shape_info", "qshape_info"));
    NT_TRY(note_weights(&s, net->arg, net->n_arg));
    for (size_t i = 0; i < r->file->cuts.count; i++)
        NT_TRY(survey_cut(&s, ((const nt_net_op *)r->file->cuts.items[i])->detail->file));
    if (s.records.count == 0)
        return NT_OK;
    for (size_t i = 0; i < r->model->graph.ops.count; i++)
        forget_invented_quantization(&s, r->model->graph.ops.items[i]);

    nt_name_map made = empty;
    for (size_t i = 0; i < r->model->graph.initializers.count; i++) {
        const nt_named_tensor *weight = r->model->graph.initializers.items[i];
        NT_TRY(nt_name_map_put(&made, weight->name, weight));
    }
    nt_list reads = { 0 };
    nt_list shapes = { 0 };
    NT_TRY(nt_find_free_names(r->scratch, NT_FORMAT_CAFFE2, &r->model->graph, &reads));
    for (size_t i = 0; i < reads.count; i++) {
        const char *name = ((const nt_free_name *)reads.items[i])->name;
        /* Without an init net, the weights may be yet to come. */
        bool is_surely_input = r->file->init && !nt_name_map_get(&made, name) && !nt_workspace_has(ws, name);
        NT_TRY(list_shape(&s, name, is_surely_input, &shapes));
    }
    return put_shapes(r, &shapes);
}

static nt_status list_handed_over(survey *s, nt_workspace *ws, const nt_onnxifi_load *hand_over,
                                  const char *name, nt_list *shapes)
{
    bool is_weight = nt_name_map_get_bytes(&s->weights, name, strlen(name)) != NULL;
    if (is_weight && !hand_over->supply)
        return nt_fail(NT_ERR_NOT_FOUND, "it is listed as a weight, but was not given");
    const record *found = nt_name_map_get(&s->records, name);
    if (!found)
        return NT_OK;
    nt_bound_shape *shape = NULL;
    NT_TRY(to_bound_shape(s->r->scratch, found, &shape));
    nt_status status = found->quantized ? read_quantization(s->r->scratch, found->quantized, shape) : NT_OK;
    if (status == NT_ERR_MEMORY)
        return status;
    if (status != NT_OK)
        shape->quantization =
            NULL; /* Caffe2 records one that it doesn't know, and each run gives the real one */
    if (is_weight)
        NT_TRY(hand_over->supply(hand_over->user, shape));
    return nt_workspace_has(ws, name) ? NT_OK : nt_list_push(s->r->scratch, shapes, shape);
}

nt_status nt_caffe2_take_input_shapes(nt_reader *r, nt_workspace *ws, const nt_onnxifi_load *hand_over)
{
    const NtCaffe2__Net *net = (const NtCaffe2__Net *)r->file->message;
    nt_name_map empty = { .arena = r->scratch };
    survey s = { r, empty, empty, empty };
    NT_TRY(note_records(&s, net, "input_shape_info", "input_qshape_info"));
    NT_TRY(note_weights(&s, net->arg, net->n_arg));
    for (size_t i = 0; i < r->model->graph.ops.count; i++)
        forget_invented_quantization(&s, r->model->graph.ops.items[i]);

    nt_list shapes = { 0 };
    for (size_t i = 0; i < net->n_external_input; i++) {
        const char *name = net->external_input[i];
        nt_status status =
            nt_workspace_has(ws, name) ? NT_OK : list_handed_over(&s, ws, hand_over, name, &shapes);
        if (status != NT_OK)
            return nt_error_wrap(status, "'%s'", name);
    }
    return put_shapes(r, &shapes);
}
