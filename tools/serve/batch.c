#include "serve/batch.h"

#include <stdlib.h>

static const nt_view *input_of(const request *r, size_t index)
{
    return r->views[index].dtype != NT_UNDEFINED ? &r->views[index] : NULL;
}

static bool lengths_add_up(const nt_view *lengths, int64_t size)
{
    if (!lengths || lengths->dtype != NT_INT32)
        return false;
    int64_t sum = 0;
    for (size_t i = 0; i < lengths->count && sum <= size; i++) {
        int32_t length = ((const int32_t *)lengths->data)[i];
        if (length < 0)
            return false;
        sum += length;
    }
    return sum == size;
}

int64_t batch_count_rows(const request *r)
{
    const model *m = r->model;
    int64_t count = 0;
    for (size_t i = 0; i < m->n_inputs && m->batch_rows > 1; i++) {
        const nt_view *view = input_of(r, i);
        nt_rows rows = m->input_rows[i];
        if (!view || rows.axis == NT_UNKNOWN)
            continue;
        if (view->rank != nt_predictor_input_at(m->predictor, i)->rank)
            return 0;
        int64_t size = view->dims[rows.axis];
        if (rows.lengths != NT_UNKNOWN && !lengths_add_up(input_of(r, (size_t)rows.lengths), size))
            return 0;
        if (rows.lengths == NT_UNKNOWN && (view->count == 0 || (count > 0 && size != count)))
            return 0;
        count = rows.lengths == NT_UNKNOWN ? size : count;
    }
    return count;
}

static bool can_join(const nt_view *a, const nt_view *b, int row_axis)
{
    if (!a || !b)
        return a == b;
    bool agree = a->dtype == b->dtype && a->rank == b->rank;
    for (int axis = 0; agree && axis < a->rank; axis++)
        agree = axis == row_axis || a->dims[axis] == b->dims[axis];
    if (!agree || row_axis != NT_UNKNOWN || a->count == 0)
        return agree;
    return memcmp(a->data, b->data, nt_dtype_bytes(a->dtype, a->count)) == 0;
}

static int64_t size_of(const request *r, size_t input)
{
    int axis = r->model->input_rows[input].axis;
    return input_of(r, input) && axis != NT_UNKNOWN ? input_of(r, input)->dims[axis] : 0;
}

static bool fits(const batch *b, const request *r)
{
    const model *m = r->model;
    if (b->rows == 0 || r->rows == 0 || r->rows > m->batch_rows - b->rows)
        return false;
    for (size_t i = 0; i < m->n_inputs; i++) {
        int axis = m->input_rows[i].axis;
        int64_t bound =
            axis == NT_UNKNOWN ? NT_UNKNOWN : nt_predictor_input_at(m->predictor, i)->bounds[axis];
        if (!can_join(input_of(b->members[0], i), input_of(r, i), axis) ||
            (bound != NT_UNKNOWN && size_of(r, i) > bound - b->sizes[i]))
            return false;
    }
    return true;
}

bool batch_try_add(batch *b, request *r)
{
    if (b->count > 0 && !fits(b, r))
        return false;
    for (size_t i = 0; i < r->model->n_inputs && r->rows > 0; i++)
        b->sizes[i] = (b->count > 0 ? b->sizes[i] : 0) + size_of(r, i);
    b->rows = (b->count > 0 ? b->rows : 0) + r->rows;
    b->members[b->count++] = r;
    return true;
}

/* Between a part and its place in the whole, from `first` along `axis`. */
static void copy_rows(const nt_view *whole, const nt_view *part, int axis, int64_t first, bool into_whole)
{
    if (part->count == 0)
        return;
    size_t outer = 1;
    for (int i = 0; i < axis; i++)
        outer *= (size_t)whole->dims[i];
    size_t part_bytes = nt_dtype_bytes(part->dtype, part->count / outer);
    size_t whole_bytes = nt_dtype_bytes(whole->dtype, whole->count / outer);
    size_t offset = whole_bytes / (size_t)whole->dims[axis] * (size_t)first;
    for (size_t i = 0; i < outer; i++) {
        char *in_whole = (char *)whole->data + i * whole_bytes + offset;
        char *in_part = (char *)part->data + i * part_bytes;
        memcpy(into_whole ? in_whole : in_part, into_whole ? in_part : in_whole, part_bytes);
    }
}

static nt_status create_like(const model *m, const nt_view *like, int axis, int64_t size, nt_tensor **tensor)
{
    int64_t dims[NT_MAX_RANK];
    memcpy(dims, like->dims, (size_t)like->rank * sizeof *dims);
    dims[axis] = size;
    return nt_tensor_create(m->ctx, like->dtype, like->rank, dims, tensor);
}

static nt_status join(request *const *members, size_t count, size_t input, nt_tensor **joined)
{
    const model *m = members[0]->model;
    int axis = m->input_rows[input].axis;
    if (!input_of(members[0], input) || axis == NT_UNKNOWN) {
        nt_status status = request_make_tensor(members[0], input);
        *joined = members[0]->inputs[input] ? nt_tensor_retain(members[0]->inputs[input]) : NULL;
        return status;
    }
    int64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += size_of(members[i], input);
    nt_status status = create_like(m, input_of(members[0], input), axis, size, joined);
    int64_t first = 0;
    for (size_t i = 0; i < count && status == NT_OK; i++) {
        copy_rows(nt_tensor_view(*joined), input_of(members[i], input), axis, first, true);
        first += size_of(members[i], input);
    }
    return status;
}

static void split(request *const *members, size_t count, int64_t rows, size_t output, nt_tensor *joined)
{
    const model *m = members[0]->model;
    const nt_view *whole = nt_tensor_view(joined);
    int axis = m->output_rows[output].axis;
    int64_t first = 0;
    for (size_t i = 0; i < count; i++) {
        nt_tensor **part = &members[i]->outputs[output];
        if (axis == NT_UNKNOWN) {
            *part = nt_tensor_retain(joined);
            continue;
        }
        int64_t size = whole->dims[axis] / rows * members[i]->rows;
        nt_status status = create_like(m, whole, axis, size, part);
        if (status == NT_OK)
            copy_rows(whole, nt_tensor_view(*part), axis, first, false);
        else
            request_fail_with(members[i], status);
        first += size;
    }
}

/* The run goes on for as long as any member waits for it. */
static nt_status run_joined(request *const *members, size_t count)
{
    const model *m = members[0]->model;
    double deadline_ms = 0;
    int64_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        deadline_ms = members[i]->deadline_ms > deadline_ms ? members[i]->deadline_ms : deadline_ms;
        rows += members[i]->rows;
    }
    nt_tensor **inputs = allocate(m->n_inputs + m->n_outputs, sizeof *inputs);
    nt_tensor **outputs = inputs + m->n_inputs;
    nt_status status = NT_OK;
    for (size_t i = 0; i < m->n_inputs && status == NT_OK; i++)
        status = join(members, count, i, &inputs[i]);
    if (status == NT_OK)
        status = model_run(m, inputs, outputs, deadline_ms);
    for (size_t i = 0; i < m->n_outputs && status == NT_OK; i++)
        split(members, count, rows, i, outputs[i]);
    for (size_t i = 0; i < m->n_inputs + m->n_outputs; i++)
        nt_tensor_release(inputs[i]);
    free(inputs);
    return status;
}

static nt_status run_alone(request *r)
{
    nt_status status = NT_OK;
    for (size_t i = 0; i < r->model->n_inputs && status == NT_OK; i++)
        status = request_make_tensor(r, i);
    return status == NT_OK ? model_run(r->model, r->inputs, r->outputs, r->deadline_ms) : status;
}

/* A batch that fails is halved, until the requests at fault are alone. */
void batch_run(request *const *members, size_t count, model_metrics *metrics)
{
    nt_status status = count > 1 ? run_joined(members, count) : run_alone(members[0]);
    metrics_count_run(metrics, count);
    if (status != NT_OK && status != NT_ERR_TIMEOUT && count > 1) {
        batch_run(members, count / 2, metrics);
        batch_run(members + count / 2, count - count / 2, metrics);
        return;
    }
    for (size_t i = 0; i < count && status != NT_OK; i++)
        request_fail_with(members[i], status);
}
