#include "tests/opencl/rig.h"

#include <nettransform/plugin.h>
#include <nettransform/verify.h>

#include "tests/support/random.h"

enum {
    MAX_INPUTS = 32
};

fixture *rig_begin(void)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_ok(nt_plugin_load(f->ctx, PLUGIN_PATH, NULL, NULL));
    set_option(f, "min_ops", "1");
    set_option(f, "use_costs", "0");
    return f;
}

void rig_end(fixture *f)
{
    fixture_end(f);
    ck_assert_uint_eq(driver.buffers_released, driver.buffers_made);
}

nt_tensor *drawn(fixture *f, const char *shape)
{
    static uint64_t state = 1;
    nt_tensor *tensor = tensor_of(f, shape, NULL);
    const nt_view *view = nt_tensor_view(tensor);
    for (size_t i = 0; i < view->count; i++)
        ((float *)view->data)[i] = (float)random_below(&state, 2001) / 1000 - 1;
    return tensor;
}

void assert_matches_reference(fixture *f, nt_tensor *const *inputs)
{
    nt_binding bindings[MAX_INPUTS] = { 0 };
    size_t count = nt_predictor_input_count(predictor_of(f));
    ck_assert_uint_le(count, MAX_INPUTS);
    for (size_t i = 0; i < count; i++)
        bindings[i].tensor = inputs[i];
    const nt_verify_config config = { .struct_size = sizeof config, .flags = NT_VERIFY_NO_SEARCH };
    nt_verification *result = NULL;
    assert_ok(nt_verify(f->ws, f->net, bindings, count, &config, &result));
    ck_assert_msg(!result->failure, "%s", result->failure);
    for (size_t i = 0; i < result->n_outputs; i++)
        ck_assert_msg(result->outputs[i]->mismatched == 0, "%s: %s", result->outputs[i]->name,
                      result->outputs[i]->detail);
    ck_assert(result->passed);
    nt_verification_release(result);
}

nt_status try_run(fixture *f, nt_tensor *input, const nt_run_options *options)
{
    nt_binding output = { 0 };
    nt_status status =
        nt_predictor_run(predictor_of(f), &(nt_binding){ NULL, input }, 1, &output, 1, options);
    nt_tensor_release(output.tensor);
    return status;
}
