/* Reading a request. No tensor is made until the body is known to hold as many elements as its shape says. */
#include "serve/request.h"

#include <stdlib.h>

#include "serve/document.h"
#include "serve/elements.h"

enum {
    ALIGNMENT = 8 /* suits every type */
};

typedef struct given_input {
    const char *name;
    nt_dtype dtype;
    int rank;
    int64_t dims[NT_MAX_RANK];
    size_t count; /* SIZE_MAX if that overflows */
    nt_view *view;
    nt_tensor **tensor;
} given_input;

bool request_fail(request *r, unsigned status, const char *format, ...)
{
    r->status = status;
    text_free(&r->error);
    va_list values;
    va_start(values, format);
    text_add_v(&r->error, format, values);
    va_end(values);
    return false;
}

bool request_fail_with(request *r, nt_status status)
{
    bool is_bad = status == NT_ERR_ARGUMENT || status == NT_ERR_SHAPE || status == NT_ERR_DATA ||
                  status == NT_ERR_UNSUPPORTED;
    bool may_pass = status == NT_ERR_MEMORY || status == NT_ERR_TIMEOUT;
    return request_fail(r, is_bad ? HTTP_BAD_REQUEST : (may_pass ? HTTP_UNAVAILABLE : HTTP_INTERNAL), "%s",
                        nt_last_error());
}

/* NULL unless it is a string with no NUL in it. */
static const char *word_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    const char *word = json_string_value(value);
    return word && strlen(word) == json_string_length(value) ? word : NULL;
}

static const json_t *parameter(const json_t *object, const char *key)
{
    return json_object_get(json_object_get(object, "parameters"), key);
}

typedef const nt_port *(*port_list)(const nt_predictor *predictor, size_t index);

/* The search starts at `*index`, as clients tend to keep the model's order. */
static bool find_port(request *r, port_list at, const char *role, const char *name, size_t *index)
{
    const nt_predictor *predictor = r->model->predictor;
    if (!name)
        return request_fail(r, HTTP_BAD_REQUEST, "%s %zu needs a \"name\"", role, *index);
    if (at(predictor, *index) && strcmp(at(predictor, *index)->name, name) == 0)
        return true;
    for (*index = 0; at(predictor, *index); ++*index) {
        if (strcmp(at(predictor, *index)->name, name) == 0)
            return true;
    }
    request_fail(r, HTTP_BAD_REQUEST, "the model has no %s '%.200s'; it has", role, name);
    for (size_t i = 0; at(predictor, i); i++)
        text_add(&r->error, "%s '%s'", i > 0 ? "," : "", at(predictor, i)->name);
    return false;
}

static bool read_shape(request *r, const json_t *shape, given_input *input)
{
    if (!json_is_array(shape) || json_array_size(shape) > NT_MAX_RANK)
        return request_fail(r, HTTP_BAD_REQUEST, "input '%s' needs a \"shape\" of up to %d sizes",
                            input->name, NT_MAX_RANK);
    input->rank = (int)json_array_size(shape);
    input->count = 1;
    for (int axis = 0; axis < input->rank; axis++) {
        const json_t *size = json_array_get(shape, (size_t)axis);
        input->dims[axis] = json_integer_value(size);
        if (!json_is_integer(size) || input->dims[axis] < 0)
            return request_fail(r, HTTP_BAD_REQUEST,
                                "the shape of input '%s' must be whole numbers from 0 up", input->name);
        if (__builtin_mul_overflow(input->count, input->dims[axis], &input->count))
            input->count = SIZE_MAX;
    }
    return true;
}

static bool read_type(request *r, const char *datatype, const nt_port *port, given_input *input)
{
    input->dtype = datatype ? protocol_type_named(datatype) : NT_UNDEFINED;
    if (input->dtype == NT_UNDEFINED)
        return request_fail(r, HTTP_BAD_REQUEST, "input '%s' needs a \"datatype\" such as FP32 or INT64",
                            input->name);
    const char *expected = protocol_type_name(port->dtype);
    if (port->dtype != NT_UNDEFINED && port->dtype != input->dtype)
        return request_fail(r, HTTP_BAD_REQUEST, "input '%s' is %s, but must be %s", input->name, datatype,
                            expected ? expected : nt_dtype_name(port->dtype));
    return true;
}

static bool make_tensor(request *r, const given_input *input)
{
    nt_status status = nt_tensor_create(r->model->ctx, input->dtype, input->rank, input->dims, input->tensor);
    if (status != NT_OK)
        return request_fail_with(r, status);
    *input->view = *nt_tensor_view(*input->tensor);
    return true;
}

static void *store(request *r, const void *data, size_t size)
{
    char *place = r->store + r->stored;
    r->stored += (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    return memcpy(place, data, size);
}

nt_status request_make_tensor(request *r, size_t index)
{
    const nt_view *view = &r->views[index];
    if (r->inputs[index] || view->dtype == NT_UNDEFINED)
        return NT_OK;
    return nt_tensor_wrap(r->model->ctx, view->dtype, view->rank, view->dims, view->data, &r->inputs[index]);
}

static const char *take_binary(request *r, const given_input *input, nt_string bytes)
{
    if (input->dtype == NT_STRING)
        return elements_read_strings(*input->tensor, bytes);
    nt_view *view = input->view;
    *view = (nt_view){ .dtype = input->dtype, .rank = input->rank, .count = input->count };
    view->dims = store(r, input->dims, (size_t)input->rank * sizeof *input->dims);
    view->data = store(r, bytes.data, bytes.size);
    return elements_check(view);
}

static bool read_binary(request *r, const given_input *input, const json_t *declared, nt_string *rest)
{
    size_t size = (size_t)json_integer_value(declared);
    if (!json_is_integer(declared) || size > rest->size)
        return request_fail(
            r, HTTP_BAD_REQUEST,
            "the binary_data_size of input '%s' must be a number of bytes, and only %zu are left "
            "after Inference-Header-Content-Length",
            input->name, rest->size);
    bool has_strings = input->dtype == NT_STRING;
    size_t each = has_strings ? sizeof(uint32_t) : nt_dtype_bytes(input->dtype, 1);
    size_t least = 0;
    if (__builtin_mul_overflow(input->count, each, &least) || (has_strings ? size < least : size != least))
        return request_fail(r, HTTP_BAD_REQUEST,
                            "input '%s' has %zu bytes, which doesn't fit its shape and type", input->name,
                            size);
    if (has_strings && !make_tensor(r, input))
        return false;
    const char *fault = take_binary(r, input, (nt_string){ rest->data, size });
    *rest = (nt_string){ rest->data + size, rest->size - size };
    return !fault ||
           request_fail(r, HTTP_BAD_REQUEST, "the binary data of input '%s' %s", input->name, fault);
}

static bool is_nested_as(const json_t *data, const int64_t *dims, int rank)
{
    if (rank == 0)
        return !json_is_array(data);
    bool fits = json_is_array(data) && json_array_size(data) == (size_t)dims[0];
    for (size_t i = 0; fits && i < json_array_size(data); i++)
        fits = is_nested_as(json_array_get(data, i), dims + 1, rank - 1);
    return fits;
}

static bool read_elements(request *r, const given_input *input, const json_t *data, size_t *index)
{
    for (size_t i = 0; i < json_array_size(data); i++) {
        if (!read_elements(r, input, json_array_get(data, i), index))
            return false;
    }
    const char *fault = json_is_array(data) ? NULL : element_read(*input->tensor, (*index)++, data);
    return !fault ||
           request_fail(r, HTTP_BAD_REQUEST, "element %zu of input '%s' %s", *index - 1, input->name, fault);
}

static bool read_data(request *r, const given_input *input, const json_t *data)
{
    if (!data)
        return request_fail(r, HTTP_BAD_REQUEST, "input '%s' needs \"data\" or a binary_data_size",
                            input->name);
    if (!is_nested_as(data, &(int64_t){ (int64_t)input->count }, 1) &&
        !is_nested_as(data, input->dims, input->rank))
        return request_fail(
            r, HTTP_BAD_REQUEST,
            "the data of input '%s' must be a list of as many elements as its shape has, or lists "
            "that are nested as that is",
            input->name);
    return make_tensor(r, input) && read_elements(r, input, data, &(size_t){ 0 });
}

static bool read_input(request *r, const json_t *object, size_t index, nt_string *binary)
{
    given_input input = { .name = word_at(object, "name") };
    if (!find_port(r, nt_predictor_input_at, "input", input.name, &index))
        return false;
    input.view = &r->views[index];
    input.tensor = &r->inputs[index];
    if (input.view->dtype != NT_UNDEFINED)
        return request_fail(r, HTTP_BAD_REQUEST, "input '%s' is given twice", input.name);
    if (!read_type(r, word_at(object, "datatype"), nt_predictor_input_at(r->model->predictor, index),
                   &input) ||
        !read_shape(r, json_object_get(object, "shape"), &input))
        return false;
    const json_t *size = parameter(object, "binary_data_size");
    const json_t *data = json_object_get(object, "data");
    if (size && data)
        return request_fail(r, HTTP_BAD_REQUEST, "input '%s' has both \"data\" and a binary_data_size",
                            input.name);
    return size ? read_binary(r, &input, size, binary) : read_data(r, &input, data);
}

static bool read_inputs(request *r, const json_t *inputs, nt_string binary)
{
    if (!json_is_array(inputs))
        return request_fail(r, HTTP_BAD_REQUEST, "the request must be an object with a list of \"inputs\"");
    r->store = malloc(binary.size + (r->model->n_inputs + 1) * (ALIGNMENT + NT_MAX_RANK * sizeof(int64_t)));
    if (!r->store)
        return request_fail(r, HTTP_UNAVAILABLE, "the server is out of memory");
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        if (!read_input(r, json_array_get(inputs, i), i, &binary))
            return false;
    }
    return binary.size == 0 ||
           request_fail(r, HTTP_BAD_REQUEST, "%zu bytes of binary data belong to no input", binary.size);
}

static bool read_wanted(request *r, const json_t *object, bool is_binary)
{
    size_t index = r->n_wanted;
    const char *name = word_at(object, "name");
    if (!find_port(r, nt_predictor_output_at, "output", name, &index))
        return false;
    for (size_t i = 0; i < r->n_wanted; i++) {
        if (r->wanted[i].index == index)
            return request_fail(r, HTTP_BAD_REQUEST, "output '%s' is asked for twice", name);
    }
    if (json_integer_value(parameter(object, "classification")) != 0 ||
        parameter(object, "shared_memory_region"))
        return request_fail(r, HTTP_BAD_REQUEST,
                            "output '%s': classification and shared memory are not supported", name);
    const json_t *own = parameter(object, "binary_data");
    r->wanted[r->n_wanted++] = (wanted_output){ index, own ? json_is_true(own) : is_binary };
    return true;
}

static bool read_outputs(request *r, const json_t *root)
{
    const json_t *outputs = json_object_get(root, "outputs");
    bool is_binary = json_is_true(parameter(root, "binary_data_output"));
    if (outputs && !json_is_null(outputs) && !json_is_array(outputs))
        return request_fail(r, HTTP_BAD_REQUEST, "\"outputs\" must be a list");
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        if (!read_wanted(r, json_array_get(outputs, i), is_binary))
            return false;
    }
    for (size_t i = 0; json_array_size(outputs) == 0 && i < r->model->n_outputs; i++)
        r->wanted[r->n_wanted++] = (wanted_output){ i, is_binary };
    return true;
}

static bool read_settings(request *r, const json_t *root)
{
    const json_t *id = json_object_get(root, "id");
    if (word_at(root, "id"))
        text_add(&r->id, "%s", json_string_value(id));
    else if (id && !json_is_null(id))
        return request_fail(r, HTTP_BAD_REQUEST, "\"id\" must be a string");
    const json_t *timeout = parameter(root, "timeout");
    if (timeout && (!json_is_integer(timeout) || json_integer_value(timeout) < 0))
        return request_fail(r, HTTP_BAD_REQUEST,
                            "the parameter \"timeout\" must be a number of microseconds");
    double own_ms = r->queued_ms + (double)json_integer_value(timeout) / 1000;
    if (json_integer_value(timeout) > 0 && own_ms < r->deadline_ms)
        r->deadline_ms = own_ms;
    return true;
}

request *request_read(const model *m, nt_string json_part, nt_string binary, int64_t timeout_ms)
{
    request *r = allocate(1, sizeof *r);
    *r = (request){ .model = m,
                    .views = allocate(m->n_inputs, sizeof *r->views),
                    .inputs = allocate(m->n_inputs, sizeof *r->inputs),
                    .outputs = allocate(m->n_outputs, sizeof *r->outputs),
                    .wanted = allocate(m->n_outputs, sizeof *r->wanted),
                    .status = HTTP_OK,
                    .queued_ms = now_ms() };
    r->deadline_ms = r->queued_ms + (double)timeout_ms;
    sem_init(&r->done, 0, 0);

    json_error_t error;
    document *parsed = document_parse(json_part, binary.size > 0, &error);
    const json_t *root = document_root(parsed);
    if (!root)
        request_fail(r, HTTP_BAD_REQUEST, "the request is not valid JSON, at byte %d: %s", error.position,
                     error.text);
    else if (read_settings(r, root) && read_inputs(r, json_object_get(root, "inputs"), binary))
        read_outputs(r, root);
    document_release(parsed);
    return r;
}

void request_free(request *r)
{
    for (size_t i = 0; i < r->model->n_inputs; i++)
        nt_tensor_release(r->inputs[i]);
    for (size_t i = 0; i < r->model->n_outputs; i++)
        nt_tensor_release(r->outputs[i]);
    sem_destroy(&r->done);
    text_free(&r->id);
    text_free(&r->error);
    free(r->store);
    free(r->views);
    free(r->inputs);
    free(r->outputs);
    free(r->wanted);
    free(r);
}
