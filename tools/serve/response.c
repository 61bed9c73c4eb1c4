/* What is said of a model, and in answer to a request. */
#include "serve/elements.h"
#include "serve/request.h"

static const char *name_of(const request *r, wanted_output wanted)
{
    return nt_predictor_output_at(r->model->predictor, wanted.index)->name;
}

static void write_output(json *out, const request *r, wanted_output wanted)
{
    const nt_view *view = nt_tensor_view(r->outputs[wanted.index]);
    json_begin_object(out, NULL);
    json_text(out, "name", name_of(r, wanted));
    json_text(out, "datatype", protocol_type_name(view->dtype));
    json_ints(out, "shape", view->dims, (size_t)view->rank);
    if (wanted.is_binary) {
        json_begin_object(out, "parameters");
        json_count(out, "binary_data_size", elements_binary_size(view));
        json_end_object(out);
    } else {
        json_begin_array(out, "data");
        elements_write(out, view);
        json_end_array(out);
    }
    json_end_object(out);
}

static void write_answer(const request *r, reply *answer)
{
    json out = reply_begin_json(answer, HTTP_OK);
    json_text(&out, "model_name", text_get(&r->model->name));
    json_text(&out, "model_version", text_get(&r->model->version));
    if (r->id.size > 0)
        json_text(&out, "id", text_get(&r->id));
    json_begin_array(&out, "outputs");
    for (size_t i = 0; i < r->n_wanted; i++)
        write_output(&out, r, r->wanted[i]);
    json_end_array(&out);
    json_finish(&out);

    size_t json_size = (size_t)ftell(out.stream);
    for (size_t i = 0; i < r->n_wanted; i++) {
        if (!r->wanted[i].is_binary)
            continue;
        answer->json_size = json_size;
        answer->content_type = "application/octet-stream";
        elements_write_binary(out.stream, nt_tensor_view(r->outputs[r->wanted[i].index]));
    }
    reply_end(answer, out.stream);
}

void response_write(const request *r, reply *out)
{
    if (r->status != HTTP_OK) {
        reply_error(out, r->status, "%s", text_get(&r->error));
        return;
    }
    for (size_t i = 0; i < r->n_wanted; i++) {
        nt_dtype dtype = nt_tensor_view(r->outputs[r->wanted[i].index])->dtype;
        if (!protocol_type_name(dtype)) {
            reply_error(out, HTTP_BAD_REQUEST,
                        "output '%s' has the type %s, which the protocol lacks; ask for others",
                        name_of(r, r->wanted[i]), nt_dtype_name(dtype));
            return;
        }
    }
    write_answer(r, out);
}

static void write_port(json *out, const nt_port *port)
{
    const char *type = protocol_type_name(port->dtype);
    json_begin_object(out, NULL);
    json_text(out, "name", port->name);
    json_text(out, "datatype", type ? type : nt_dtype_name(port->dtype));
    if (port->rank == NT_UNKNOWN)
        json_ints(out, "shape", &(int64_t){ -1 }, 1);
    else
        json_ints(out, "shape", port->dims, (size_t)port->rank);
    json_end_object(out);
}

void response_write_metadata(const model *m, reply *answer)
{
    json out = reply_begin_json(answer, HTTP_OK);
    json_text(&out, "name", text_get(&m->name));
    json_texts(&out, "versions", &(const char *){ text_get(&m->version) }, 1);
    json_text(&out, "platform", m->format == NT_FORMAT_ONNX ? "onnx_onnxv1" : "caffe2_netdef");
    json_begin_array(&out, "inputs");
    for (size_t i = 0; i < m->n_inputs; i++)
        write_port(&out, nt_predictor_input_at(m->predictor, i));
    json_end_array(&out);
    json_begin_array(&out, "outputs");
    for (size_t i = 0; i < m->n_outputs; i++)
        write_port(&out, nt_predictor_output_at(m->predictor, i));
    json_end_array(&out);
    json_begin_object(&out, "parameters");
    json_int(&out, "batch_rows", m->batch_rows);
    if (m->why_unbatched.size > 0)
        json_text(&out, "why_unbatched", text_get(&m->why_unbatched));
    json_end_object(&out);
    reply_end_json(answer, &out);
}
