/* Bound shapes as Caffe2 records them: a TensorProto with no data, or for a quantized tensor a QTensorProto.
 */
#include "base/error.h"
#include "formats/caffe2.h"
#include "formats/wire.h"

/* A size that is no tagged symbol has a bound of its own, which is what Caffe2's third type says. */
nt_dim_type nt_caffe2_dim_type(const nt_port *port, int axis)
{
    if (port->dims[axis] >= 0)
        return NT_DIM_CONSTANT;
    nt_dim_type type = nt_dim_type_of(port->dim_names ? port->dim_names[axis] : NULL);
    return type == NT_DIM_UNKNOWN ? NT_DIM_BATCH_OF_FEATURE_MAX : type;
}

static int64_t bound_of_axis(const nt_port *port, int axis)
{
    return port->dims[axis] >= 0 || !port->bounds ? port->dims[axis] : port->bounds[axis];
}

bool nt_caffe2_has_bound_shape(const nt_port *port)
{
    bool has = port->rank != NT_UNKNOWN && nt_caffe2_dtype(port->dtype) != NT_CAFFE2__DTYPE__UNDEFINED;
    for (int axis = 0; has && axis < port->rank; axis++)
        has = bound_of_axis(port, axis) >= 0;
    return has;
}

typedef struct record {
    const nt_port *port;
    size_t rank;
    int64_t *dims;
    int32_t *types;
} record;

static nt_status add_plain(nt_arena *arena, nt_list *shapes, const record *r)
{
    NtCaffe2__Tensor *m = nt_message_append(arena, shapes, &nt_caffe2__tensor__descriptor, NULL);
    if (!m)
        return NT_ERR_MEMORY;
    m->name = (char *)r->port->name;
    m->has_data_type = true;
    m->data_type = nt_caffe2_dtype(r->port->dtype);
    m->n_dims = r->rank;
    m->dims = r->dims;
    m->n_int32_data = r->rank;
    m->int32_data = r->types;
    return NT_OK;
}

static nt_status add_quantized(nt_arena *arena, nt_list *shapes, const record *r)
{
    const nt_quantization *q = r->port->quantization;
    NtCaffe2__QuantizedTensor *m =
        nt_message_append(arena, shapes, &nt_caffe2__quantized_tensor__descriptor, NULL);
    double *numbers = nt_arena_alloc(arena, q->count, 2 * sizeof *numbers);
    if (!m || !numbers)
        return NT_ERR_MEMORY;
    m->name = (char *)r->port->name;
    m->has_data_type = true;
    m->data_type = nt_caffe2_dtype(r->port->dtype);
    m->n_dims = r->rank;
    m->dims = r->dims;
    m->n_data = r->rank;
    m->data = r->types;
    m->n_scales = m->n_biases = q->count;
    m->scales = numbers;
    m->biases = numbers + q->count;
    for (size_t i = 0; i < q->count; i++) {
        m->scales[i] = q->scales[i];
        m->biases[i] = q->zero_points[i];
    }
    m->has_axis = true;
    m->axis = q->count > 1 ? q->axis : 1;

    /* Caffe2 requires these, and always gives them the same values. */
    m->has_precision = m->has_scale = m->has_bias = m->has_is_signed = m->has_is_multiparam = true;
    m->scale = 1;
    m->is_multiparam = true;
    return NT_OK;
}

static nt_status add_record(nt_arena *arena, const nt_port *port, nt_list *plain, nt_list *quantized)
{
    record r = { .port = port, .rank = (size_t)port->rank };
    r.dims = nt_arena_alloc(arena, r.rank, sizeof *r.dims);
    r.types = nt_arena_alloc(arena, r.rank, sizeof *r.types);
    if (!r.dims || !r.types)
        return NT_ERR_MEMORY;
    for (int axis = 0; axis < port->rank; axis++) {
        r.dims[axis] = bound_of_axis(port, axis);
        r.types[axis] = (int32_t)nt_caffe2_dim_type(port, axis);
    }
    return port->quantization ? add_quantized(arena, quantized, &r) : add_plain(arena, plain, &r);
}

/* A net has a record for each value, and a message takes ten times the room of its bytes. */
static nt_status pack_plain(nt_arena *arena, const nt_port *port, ProtobufCMessageUnknownField *field)
{
    enum {
        ARG_TENSORS = 11,
        DIMS = 1,
        DATA_TYPE = 2,
        INT32_DATA = 4,
        NAME = 7
    };
    uint8_t head[(NT_MAX_RANK + 3) * (NT_WIRE_MAX_VARINT_SIZE + 2)];
    uint8_t *end = head;
    for (int axis = 0; axis < port->rank; axis++) {
        *end++ = (uint8_t)nt_wire_tag(DIMS, PROTOBUF_C_WIRE_TYPE_VARINT);
        end = nt_wire_put_varint(end, (uint64_t)bound_of_axis(port, axis));
    }
    *end++ = (uint8_t)nt_wire_tag(DATA_TYPE, PROTOBUF_C_WIRE_TYPE_VARINT);
    *end++ = (uint8_t)nt_caffe2_dtype(port->dtype);
    if (port->rank > 0) {
        *end++ = (uint8_t)nt_wire_tag(INT32_DATA, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
        *end++ = (uint8_t)port->rank;
    }
    for (int axis = 0; axis < port->rank; axis++)
        *end++ = (uint8_t)nt_caffe2_dim_type(port, axis);
    size_t name_size = strlen(port->name);
    *end++ = (uint8_t)nt_wire_tag(NAME, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    size_t head_size = (size_t)(nt_wire_put_varint(end, name_size) - head);

    uint8_t *data = nt_arena_alloc(arena, NT_WIRE_MAX_VARINT_SIZE + head_size + name_size, 1);
    if (!data)
        return NT_ERR_MEMORY;
    end = nt_wire_put_varint(data, head_size + name_size);
    end = mempcpy(mempcpy(end, head, head_size), port->name, name_size);
    *field = (ProtobufCMessageUnknownField){ .tag = ARG_TENSORS,
                                             .wire_type = PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
                                             .len = (size_t)(end - data),
                                             .data = data };
    return NT_OK;
}

nt_status nt_caffe2_add_shapes(nt_writer *w, nt_list *args, const char *plain_name,
                               const char *quantized_name, const nt_port *ports, size_t count)
{
    NtCaffe2__Arg *plain_arg = nt_message_append(w->arena, args, &nt_caffe2__arg__descriptor, NULL);
    NtCaffe2__Arg *quantized_arg = nt_message_append(w->arena, args, &nt_caffe2__arg__descriptor, NULL);
    ProtobufCMessageUnknownField *packed = nt_arena_alloc(w->arena, w->is_binary ? count : 0, sizeof *packed);
    if (!plain_arg || !quantized_arg || !packed)
        return NT_ERR_MEMORY;
    nt_list plain = { 0 };
    nt_list quantized = { 0 };
    for (size_t i = 0; ports && i < count; i++) {
        if (!nt_caffe2_has_bound_shape(&ports[i]))
            continue;
        if (w->is_binary && !ports[i].quantization)
            NT_TRY(pack_plain(w->arena, &ports[i], &packed[plain_arg->base.n_unknown_fields++]));
        else
            NT_TRY(add_record(w->arena, &ports[i], &plain, &quantized));
    }
    plain_arg->base.unknown_fields = packed;
    plain_arg->name = (char *)plain_name;
    quantized_arg->name = (char *)quantized_name;
    NT_SET_LIST(plain_arg, tensors, plain);
    NT_SET_LIST(quantized_arg, qtensors, quantized);
    return NT_OK;
}
