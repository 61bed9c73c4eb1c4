/* An Onnxifi op, with the arguments that Caffe2's own has. */
#include "formats/caffe2.h"

#include <inttypes.h>

#include "base/checked.h"
#include "base/error.h"
#include "formats/pack.h"
#include "ir/attr.h"

static size_t count_fed_inputs(const nt_net_op *op)
{
    return op->n_inputs - op->detail->n_weights;
}

static nt_status add_names(nt_writer *w, nt_list *args, const char *arg_name, const char *const *names,
                           size_t first, size_t end)
{
    nt_string *strings = nt_arena_alloc(w->arena, end - first, sizeof *strings);
    if (!strings)
        return NT_ERR_MEMORY;
    for (size_t i = first; i < end; i++)
        strings[i - first] = (nt_string){ names[i], strlen(names[i]) };
    nt_attr attr = { .name = arg_name, .kind = NT_ATTR_STRINGS, .count = end - first, .strings = strings };
    return nt_caffe2_add_arg(w, args, attr);
}

static nt_status add_weight_names(nt_writer *w, nt_list *args, const nt_net_op *op)
{
    return add_names(w, args, NT_CAFFE2_CUT_WEIGHTS, op->inputs, count_fed_inputs(op), op->n_inputs);
}

static nt_status pack_net(nt_writer *w, const nt_net_op *op, nt_list args, nt_arena *arena, nt_bytes *packed)
{
    nt_list inputs = nt_list_of(op->inputs, op->n_inputs);
    nt_list ops = { 0 };
    for (size_t i = 0; i < op->n_body; i++)
        NT_TRY(nt_caffe2_add_op(w, &ops, op->body[i]));

    NtCaffe2__Net net = NT_CAFFE2__NET__INIT;
    const NtCaffe2__Net *outer = (const NtCaffe2__Net *)w->file->message;
    NT_SET_LIST(&net, op, ops);
    NT_SET_LIST(&net, arg, args);
    NT_SET_LIST(&net, external_input, inputs);
    NT_SET_LIST(&net, external_output, nt_list_of(op->outputs, op->n_outputs));
    if (outer)
        NT_SET_LIST(&net, partition_info, nt_list_of(outer->partition_info, outer->n_partition_info));
    return nt_message_pack(arena, &net.base, packed);
}

/* Only the bytes are kept, as the messages take many times the room. */
static nt_status pack_body(const nt_writer *w, const nt_net_op *op, nt_bytes *packed)
{
    nt_arena scratch;
    nt_arena_init(&scratch, &w->arena->allocator);
    nt_writer part = *w;
    part.arena = &scratch;
    part.is_binary = true;
    nt_list args = { 0 };
    nt_status status = nt_caffe2_add_shapes(&part, &args, "input_shape_info", "input_qshape_info",
                                            op->input_ports, op->n_inputs);
    if (status == NT_OK)
        status = add_weight_names(&part, &args, op);
    if (status == NT_OK)
        status = pack_net(&part, op, args, w->arena, packed);
    nt_arena_clear(&scratch);
    return status;
}

static const char **names_of_ports(nt_arena *arena, const nt_port *ports, size_t count)
{
    const char **names = nt_arena_alloc(arena, count, sizeof *names);
    for (size_t i = 0; names && i < count; i++)
        names[i] = ports[i].name;
    return names;
}

nt_status nt_caffe2_write_part(nt_arena *arena, const nt_model *model, const nt_caffe2_part *part,
                               nt_string *bytes)
{
    for (size_t i = 0; i < part->n_inputs; i++) {
        if (!nt_caffe2_has_bound_shape(&part->inputs[i]))
            return nt_fail(NT_ERR_UNSUPPORTED, "a NetDef needs a Caffe2 type and a bounded shape for '%s'",
                           part->inputs[i].name);
    }
    static const nt_model_file no_file;
    nt_writer w = { .arena = arena, .model = model, .file = model->file ? model->file : &no_file };
    nt_net_op op = { .inputs = names_of_ports(arena, part->inputs, part->n_inputs),
                     .n_inputs = part->n_inputs,
                     .outputs = names_of_ports(arena, part->outputs, part->n_outputs),
                     .n_outputs = part->n_outputs,
                     .body = (const nt_net_op *const *)part->ops.items,
                     .n_body = part->ops.count };
    if (!op.inputs || !op.outputs)
        return NT_ERR_MEMORY;
    nt_list args = { 0 };
    NT_TRY(
        nt_caffe2_add_shapes(&w, &args, "input_shape_info", "input_qshape_info", part->inputs, op.n_inputs));
    NT_TRY(nt_caffe2_add_shapes(&w, &args, "output_shape_info", "output_qshape_info", part->outputs,
                                op.n_outputs));
    NT_TRY(
        add_names(&w, &args, NT_CAFFE2_CUT_WEIGHTS, op.inputs, op.n_inputs - part->n_weights, op.n_inputs));
    nt_bytes packed;
    NT_TRY(pack_net(&w, &op, args, arena, &packed));
    *bytes = (nt_string){ (const char *)packed.data, packed.size };
    return NT_OK;
}

/* The model id. Caffe2 shares compiled graphs between nets that have the same one. */

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ (hash >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ (hash >> 32);
}

static uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const uint8_t *bytes = data;
    size_t done = 0;
    for (uint64_t word; size - done >= sizeof word; done += sizeof word) {
        memcpy(&word, bytes + done, sizeof word);
        hash = mix(hash, word);
    }
    for (; done < size; done++)
        hash = mix(hash, bytes[done]);
    return mix(hash, size);
}

static uint64_t hash_tensor(uint64_t hash, const nt_view *view)
{
    hash = hash_bytes(mix(hash, view->dtype), view->dims, (size_t)view->rank * sizeof *view->dims);
    const nt_quantization *q = view->quantization;
    if (q) {
        hash = hash_bytes(hash, q->scales, q->count * sizeof *q->scales);
        hash = hash_bytes(hash, q->zero_points, q->count * sizeof *q->zero_points);
    }
    return hash_bytes(hash, view->data, nt_dtype_bytes(view->dtype, view->count));
}

static nt_status hash_cuts(nt_writer *w, const nt_bytes *bodies, uint64_t *hash)
{
    nt_name_map hashed = { .arena = w->arena };
    *hash = 0;
    for (size_t i = 0; i < w->cuts.count; i++) {
        const nt_net_op *op = w->cuts.items[i];
        *hash =
            hash_bytes(hash_bytes(*hash, op->backend, strlen(op->backend)), bodies[i].data, bodies[i].size);
        if (op->detail->onnx_model.data)
            *hash = hash_bytes(*hash, op->detail->onnx_model.data, op->detail->onnx_model.size);
        for (size_t k = count_fed_inputs(op); k < op->n_inputs; k++) {
            if (nt_name_map_get(&hashed, op->inputs[k]))
                continue;
            nt_tensor *weight;
            NT_TRY(nt_name_map_put(&hashed, op->inputs[k], op));
            NT_TRY(nt_writer_find_tensor(w, op->inputs[k], &weight));
            if (weight)
                *hash = hash_tensor(*hash, &weight->view);
        }
    }
    return NT_OK;
}

static nt_attr bytes_attr(const char *name, nt_bytes bytes)
{
    return (
        nt_attr){ .name = name, .kind = NT_ATTR_STRING, .count = bytes.size, .s = (const char *)bytes.data };
}

static nt_status choose_model_id(nt_writer *w, const nt_bytes *bodies, nt_attr *id)
{
    if (w->model->hand_over.model_id) {
        *id = nt_attr_string("model_id", w->model->hand_over.model_id);
        return NT_OK;
    }
    const NtCaffe2__Net *net = (const NtCaffe2__Net *)w->file->message;
    const NtCaffe2__Arg *given = net ? nt_caffe2_find_arg(net->arg, net->n_arg, "model_id") : NULL;
    if (given && given->s.len > 0) {
        *id = bytes_attr("model_id", nt_bytes_of(given->s));
        return NT_OK;
    }
    const char *text;
    if (given && given->has_i) {
        text = nt_arena_printf(w->arena, "%" PRId64, given->i);
    } else {
        uint64_t hash;
        NT_TRY(hash_cuts(w, bodies, &hash));
        text = nt_arena_printf(w->arena, "nt_%016" PRIx64, hash);
    }
    if (!text)
        return NT_ERR_MEMORY;
    *id = nt_attr_string("model_id", text);
    return NT_OK;
}

/* The op */

/* The input that Caffe2 reads a run's batch size from, or NT_UNKNOWN. */
static int64_t find_batch_input(const nt_net_op *op)
{
    for (size_t i = 0; op->input_ports && i < count_fed_inputs(op); i++) {
        const nt_port *port = &op->input_ports[i];
        if (port->rank > 0 && nt_caffe2_dim_type(port, 0) == NT_DIM_BATCH)
            return (int64_t)i;
    }
    return NT_UNKNOWN;
}

static nt_status add_batch_shapes(nt_writer *w, nt_list *args, const nt_net_op *op)
{
    const int64_t *const *tables = op->detail->batch_shapes;
    NT_TRY(nt_caffe2_add_arg(w, args, nt_attr_int("use_passed_output_shapes", tables != NULL)));
    if (!tables)
        return NT_OK;
    nt_port *ports = nt_arena_copy(w->arena, op->output_ports, op->n_outputs, sizeof *ports);
    for (int64_t batch = 1; batch < w->model->max_batch_size; batch++) {
        const char *plain = nt_arena_printf(w->arena, "output_shapes_bs_%" PRId64, batch);
        const char *quantized = nt_arena_printf(w->arena, "output_qshapes_bs_%" PRId64, batch);
        if (!ports || !plain || !quantized)
            return NT_ERR_MEMORY;
        for (size_t i = 0; i < op->n_outputs; i++) {
            ports[i].bounds = tables[i] + (batch - 1) * ports[i].rank;
            ports[i].quantization =
                NULL; /* Caffe2 can't read a quantized record here, and needs only the dims */
        }
        NT_TRY(nt_caffe2_add_shapes(w, args, plain, quantized, ports, op->n_outputs));
    }
    return NT_OK;
}

static nt_status add_settings(nt_writer *w, nt_list *args, const nt_net_op *op, nt_attr model_id,
                              size_t ordinal)
{
    const char *position = nt_arena_printf(w->arena, "%zu", ordinal);
    if (!position)
        return NT_ERR_MEMORY;
    int64_t max_batch_size = nt_hint_set_bound(&w->model->hints, NT_BATCH_SYMBOL);
    int64_t batch_input = find_batch_input(op);
    const nt_attr settings[] = {
        nt_attr_int(NT_CAFFE2_CUT_USE_ONNX, op->detail->onnx_model.data != NULL),
        nt_attr_int("backend_id", 0),
        model_id,
        nt_attr_string(NT_MARKER_NET_POS, position),
        nt_attr_int("adjust_output_batch", !w->model->hand_over.keeps_padding),
        nt_attr_int("max_batch_size", max_batch_size >= 0 ? max_batch_size : w->model->max_batch_size),
        nt_attr_int("max_seq_size", w->model->max_seq_size),
        nt_attr_int("timeout", w->model->timeout_ms),
        nt_attr_int("nominal_batch_idx", batch_input >= 0 ? batch_input : 0),
        nt_attr_int("use_onnxifi_batch_size", w->model->hand_over.asks_batch_size),
        nt_attr_string(NT_CUT_BACKEND, op->backend),
    };
    for (size_t i = 0; i < NT_COUNT_OF(settings); i++)
        NT_TRY(nt_caffe2_add_arg(w, args, settings[i]));
    return NT_OK;
}

static nt_status add_cut(nt_writer *w, nt_list *ops, const nt_net_op *op, nt_bytes body, nt_attr model_id)
{
    nt_list outputs = nt_list_of(op->outputs, op->n_outputs);
    nt_list args = { 0 };
    nt_bytes onnx = { (const uint8_t *)op->detail->onnx_model.data, op->detail->onnx_model.size };
    NT_TRY(nt_caffe2_add_arg(w, &args, bytes_attr(NT_CAFFE2_CUT_NET, onnx.data ? onnx : body)));
    NT_TRY(add_weight_names(w, &args, op));
    NT_TRY(add_names(w, &args, NT_CAFFE2_CUT_INPUTS, op->inputs, 0, count_fed_inputs(op)));
    NT_TRY(add_names(w, &args, NT_CAFFE2_CUT_OUTPUTS, op->outputs, 0, op->n_outputs));
    NT_TRY(nt_caffe2_add_shapes(w, &args, "output_shape_info", "output_qshape_info", op->output_ports,
                                op->n_outputs));
    NT_TRY(add_batch_shapes(w, &args, op));
    NT_TRY(add_settings(w, &args, op, model_id, ops->count));
    if (onnx.data)
        NT_TRY(nt_caffe2_add_arg(w, &args, bytes_attr(NT_CAFFE2_CUT_SOURCE, body)));

    NtCaffe2__Op *message = nt_message_append(w->arena, ops, &nt_caffe2__op__descriptor, NULL);
    if (!message)
        return NT_ERR_MEMORY;
    message->type = (char *)NT_CUT_TYPE;
    message->name = (char *)op->name;
    NT_SET_LIST(message, input, nt_list_of(op->inputs, count_fed_inputs(op)));
    NT_SET_LIST(message, output, outputs);
    NT_SET_LIST(message, arg, args);
    return NT_OK;
}

nt_status nt_caffe2_write_cuts(nt_writer *w, nt_list *ops)
{
    if (w->keeps_cuts || w->cuts.count == 0) {
        for (size_t i = 0; i < w->cuts.count; i++) {
            const nt_net_op *op = w->cuts.items[i];
            NT_TRY(nt_list_push(w->arena, ops, op->detail->file));
        }
        return NT_OK;
    }
    nt_bytes *bodies = nt_arena_alloc(w->arena, w->cuts.count, sizeof *bodies);
    if (!bodies)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < w->cuts.count; i++)
        NT_TRY(pack_body(w, w->cuts.items[i], &bodies[i]));
    nt_attr model_id;
    NT_TRY(choose_model_id(w, bodies, &model_id));
    for (size_t i = 0; i < w->cuts.count; i++)
        NT_TRY(add_cut(w, ops, w->cuts.items[i], bodies[i], model_id));
    return NT_OK;
}
