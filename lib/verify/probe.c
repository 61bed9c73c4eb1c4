/* Running a net or a slice on the kept values, and comparing what it gives with them. */
#include "base/progress.h"
#include "verify/verifier.h"

static nt_status run(nt_verifier *v, nt_arena *arena, nt_predictor *predictor, bool is_reference,
                     nt_binding *outputs)
{
    size_t n_given = 0;
    nt_binding *inputs = nt_arena_alloc(arena, nt_predictor_input_count(predictor), sizeof *inputs);
    if (!inputs)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < nt_predictor_input_count(predictor); i++) {
        const nt_expected *value = nt_name_map_get(&v->values, nt_predictor_input_at(predictor, i)->name);
        nt_tensor *unrounded = value && is_reference ? nt_name_map_get(&v->unrounded, value->name) : NULL;
        if (value)
            inputs[n_given++] = (nt_binding){ value->name, unrounded ? unrounded : value->tensor };
    }
    /* A timeout that suits the backend would stop the reference kernels. */
    const nt_run_options options = { .struct_size = sizeof options,
                                     .timeout_us = is_reference ? INT64_MAX : 0,
                                     .cancel = v->config.cancel };
    size_t count = nt_predictor_output_count(predictor);
    NT_TRY(nt_predictor_run(predictor, inputs, n_given, outputs, count, &options));
    nt_status status = NT_OK;
    for (size_t i = 0; i < count; i++) {
        if (nt_arena_keep_tensor(arena, outputs[i].tensor) != NT_OK)
            status = NT_ERR_MEMORY;
    }
    return status;
}

nt_status nt_run_model(nt_verifier *v, nt_arena *arena, const nt_slice *what, const nt_options *options,
                       nt_binding **outputs)
{
    bool is_reference = options == v->on_reference;
    NT_TRY(nt_progress_report(is_reference ? "reference" : "verify", v->result->runs, 0));
    v->result->reference_runs += is_reference;
    v->result->runs += !is_reference;
    nt_predictor *predictor = NULL;
    NT_TRY(nt_predictor_create(what->ws, &(nt_net){ v->ctx, what->model }, options, &predictor));
    *outputs = nt_arena_alloc(arena, nt_predictor_output_count(predictor), sizeof **outputs);
    nt_status status = *outputs ? run(v, arena, predictor, is_reference, *outputs) : NT_ERR_MEMORY;
    nt_predictor_release(predictor);
    return status;
}

static nt_status compare_outputs(nt_verifier *v, const nt_list *edges, const nt_binding *outputs,
                                 bool is_reference, nt_probe *probe)
{
    for (size_t i = 0; i < edges->count; i++) {
        nt_expected expected =
            *(nt_expected *)nt_name_map_get(&v->values, ((nt_edge *)edges->items[i])->name);
        nt_tensor *got = outputs[i].tensor;
        if (is_reference) { /* it ran on unrounded inputs, so it is the kept value that is off */
            got = expected.tensor;
            expected.tensor = outputs[i].tensor;
        }
        nt_difference *difference = NULL;
        NT_TRY(nt_measure_difference(v->kept, &v->config, got, &expected, &difference));
        NT_TRY(nt_list_push(v->kept, &probe->differences, difference));
        if (!probe->mismatch && difference->mismatched > 0)
            probe->mismatch = difference;
    }
    return NT_OK;
}

nt_status nt_probe_model(nt_verifier *v, const nt_slice *what, const nt_options *options, nt_probe *probe)
{
    nt_arena arena;
    nt_arena_init(&arena, &v->arena.allocator);
    nt_binding *outputs = NULL;
    nt_status status = nt_run_model(v, &arena, what, options, &outputs);
    *probe = (nt_probe){ .status = status };
    if (status == NT_OK) {
        status = compare_outputs(v, &what->outputs, outputs, options == v->on_reference, probe);
    } else if (!nt_ends_verification(status)) {
        probe->fails_to_compile = !outputs;
        probe->failure = nt_arena_strdup(v->kept, nt_last_error());
        status = probe->failure ? NT_OK : NT_ERR_MEMORY;
    }
    nt_arena_clear(&arena);
    return status;
}

nt_status nt_probe_ops(nt_verifier *v, const nt_subject *subject, const nt_list *ops, nt_slice_mode mode,
                       nt_probe *probe)
{
    *probe = (nt_probe){ 0 };
    if (ops->count == 0)
        return NT_OK;
    nt_slice slice;
    nt_status status = nt_slice_build(v, subject, ops, mode, &slice);
    if (status == NT_OK)
        status =
            nt_probe_model(v, &slice, mode == NT_SLICE_UNROUNDED ? v->on_reference : v->for_slices, probe);
    nt_arena_clear(&slice.arena);
    return status;
}

/* With random ops, the net's own run shows only that it runs. */
nt_status nt_probe_net(nt_verifier *v, const nt_subject *subject, const nt_options *options, nt_probe *probe)
{
    bool is_random = subject->random_ops.count > 0;
    nt_slice whole = { .ws = v->ws, .model = subject->cut };
    if (!is_random)
        whole.outputs = subject->lowered->flow.outputs;
    NT_TRY(nt_probe_model(v, &whole, options, probe));
    return is_random && !probe->failure ? nt_probe_ops(v, subject, &subject->ops, NT_SLICE_AS_CUT, probe)
                                        : NT_OK;
}
