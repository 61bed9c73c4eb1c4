/* The server's reading of an inference request, and its answer. The parts are the JSON and what follows it.
 */
#include <stdlib.h>

#include "serve/batch.h"
#include "serve/document.h"
#include "tests/fuzz/fuzz.h"

static void add_echo(nt_net *net, const char *input, const char *output, const char *shape)
{
    fuzz_require(nt_net_add_input(net, input, shape));
    fuzz_require(nt_net_add_op(net, &(nt_net_op){ .struct_size = sizeof(nt_net_op),
                                                  .type = "Identity",
                                                  .inputs = &input,
                                                  .n_inputs = 1,
                                                  .outputs = &output,
                                                  .n_outputs = 1 }));
    fuzz_require(nt_net_add_output(net, output, NULL));
}

static void start_model(model *m)
{
    nt_workspace *ws = NULL;
    nt_net *net = NULL;
    m->ctx = fuzz_context();
    fuzz_require(nt_workspace_create(m->ctx, &ws));
    fuzz_require(nt_net_create(m->ctx, NT_FORMAT_ONNX, "echo", &net));
    add_echo(net, "f", "F", "n,k");
    add_echo(net, "i", "I", "m,int64");
    add_echo(net, "b", "B", "bool");
    add_echo(net, "s", "S", "j,string");
    fuzz_require(nt_predictor_create(ws, net, NULL, &m->predictor));
    m->n_inputs = nt_predictor_input_count(m->predictor);
    m->n_outputs = nt_predictor_output_count(m->predictor);
    m->batch_rows = 1;
    nt_net_release(net);
    nt_workspace_release(ws);
    documents_start();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static model echo;
    if (!echo.predictor)
        start_model(&echo);
    nt_source rest = { .data = data, .size = size };
    nt_source head = fuzz_next_part(&rest);
    request *r =
        request_read(&echo, (nt_string){ head.data, head.size }, (nt_string){ rest.data, rest.size }, 1000);
    if (r->status == HTTP_OK)
        batch_run(&r, 1, &(model_metrics){ 0 });
    reply answer = { 0 };
    response_write(r, &answer);
    free(answer.body);
    request_free(r);
    return 0;
}
