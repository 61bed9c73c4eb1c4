/* Load, transform, compile and run. The parts of an input are a net, its init net, lines of shape hints, and
 * the bytes that fill the net's inputs. */
#include "tests/fuzz/fuzz.h"

enum {
    MAX_PORTS = 32,
    MOST_FLOPS = 10000000 /* no timeout stops a kernel halfway */
};

static void add_hint(void *hints, const char *line)
{
    nt_shape_hints_parse(hints, line);
}

static nt_tensor *make_input(nt_context *ctx, const nt_port *port, nt_source filler)
{
    const uint8_t *bytes = filler.data;
    int64_t dims[NT_MAX_RANK];
    int rank = port->rank == NT_UNKNOWN ? 0 : port->rank;
    for (int i = 0; i < rank; i++)
        dims[i] = port->dims[i] != NT_UNKNOWN ? port->dims[i] : (int64_t)(filler.size + 2) % 5;
    nt_tensor *tensor = NULL;
    if (nt_tensor_create(ctx, port->dtype, rank, dims, &tensor) != NT_OK)
        return NULL;
    uint8_t *data = nt_tensor_data(tensor);
    size_t size = nt_dtype_bytes(port->dtype, nt_tensor_view(tensor)->count);
    for (size_t i = 0; port->dtype != NT_STRING && i < size && i < filler.size; i++)
        data[i] = port->dtype == NT_BOOL ? bytes[i] % 2 : bytes[i];
    return tensor;
}

static void run(nt_context *ctx, nt_predictor *predictor, nt_source filler)
{
    nt_binding inputs[MAX_PORTS] = { { 0 } };
    nt_binding outputs[MAX_PORTS] = { { 0 } };
    size_t n_inputs = nt_predictor_input_count(predictor);
    size_t n_outputs = nt_predictor_output_count(predictor);
    if (n_inputs > MAX_PORTS || n_outputs > MAX_PORTS)
        return;
    for (size_t i = 0; i < n_inputs; i++)
        inputs[i].tensor = make_input(ctx, nt_predictor_input_at(predictor, i), filler);
    nt_predictor_run(predictor, inputs, n_inputs, outputs, n_outputs, NULL);
    for (size_t i = 0; i < MAX_PORTS; i++) {
        nt_tensor_release(inputs[i].tensor);
        nt_tensor_release(outputs[i].tensor);
    }
}

static void transform_and_run(nt_context *ctx, nt_workspace *ws, nt_net *net, nt_source rest)
{
    nt_shape_hints *hints = NULL;
    nt_report *report = NULL;
    nt_predictor *predictor = NULL;
    nt_status status = nt_shape_hints_create(ctx, &hints);
    if (status == NT_OK) {
        fuzz_each_line(fuzz_next_part(&rest), add_hint, hints);
        status = nt_transform_with(ws, net, hints, NULL, NULL, &report);
    }
    if (status == NT_OK && nt_report_get_totals(report)->flops <= MOST_FLOPS &&
        nt_predictor_create(ws, net, NULL, &predictor) == NT_OK)
        run(ctx, predictor, rest);
    nt_predictor_release(predictor);
    nt_report_release(report);
    nt_shape_hints_release(hints);
}

static void choose_kernels(nt_context *ctx, size_t choice)
{
    static const char *const isas[] = { "auto", "baseline", "avx2" };
    fuzz_require(nt_context_set_option(ctx, "reference", choice % 4 == 3 ? "1" : "0"));
    nt_context_set_option(ctx, "cpu.isa", isas[choice % 4 % 3]); /* this processor may lack it */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    nt_source rest = { .data = data, .size = size };
    nt_context *ctx = fuzz_context();
    nt_workspace *ws = NULL;
    fuzz_require(nt_workspace_create(ctx, &ws));
    choose_kernels(ctx, size);
    nt_net *net = fuzz_load(ws, &rest);
    if (net)
        transform_and_run(ctx, ws, net, rest);
    nt_net_release(net);
    nt_workspace_release(ws);
    nt_context_release(ctx);
    return 0;
}
