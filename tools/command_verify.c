#include "command.h"
#include "made_up.h"
#include "progress.h"
#include "verdict.h"

static outcome read_tolerance(const arguments *args, flag_id id, double *tolerance)
{
    argument given = { id, arguments_get(args, id) };
    bool may_be_zero = id != FLAG_TOLERANCE_SCALE;
    if (given.value && (!parse_real(given.value, tolerance) || (*tolerance == 0 && !may_be_zero)))
        return reject_value(&given,
                            may_be_zero ? "expected a number from 0 up" : "expected a number above 0");
    return OUTCOME_DONE;
}

static outcome reject_conflicts(const arguments *args)
{
    if (arguments_have(args, FLAG_REFERENCE)) {
        complain("with --reference there is nothing to compare");
        return OUTCOME_USAGE;
    }
    for (size_t i = 0; arguments_have(args, FLAG_AS_SAVED) && i < args->count; i++) {
        flag_id id = args->items[i].id;
        if (id >= FLAG_SHAPE && id <= FLAG_BLOCK_INPUT) {
            complain("%s steers a transform, and with --as-saved there is none", flags[id].name);
            return OUTCOME_USAGE;
        }
    }
    return OUTCOME_DONE;
}

static outcome read_config(const job *j, nt_verify_config *config)
{
    const arguments *args = j->args;
    argument folder = { FLAG_REPRODUCER_DIR, arguments_get(args, FLAG_REPRODUCER_DIR) };
    *config = (nt_verify_config){ .struct_size = sizeof *config,
                                  .options = j->options,
                                  .blocklist = j->blocklist,
                                  .cancel = j->cancel,
                                  .reproducer_dir = folder.value };
    if (folder.value && !*folder.value)
        return reject_value(&folder, "expected a folder");
    argument limit = { FLAG_MAX_FAULTS, arguments_get(args, FLAG_MAX_FAULTS) };
    int64_t max_faults = 0;
    if (limit.value && !parse_number(limit.value, &max_faults))
        return reject_value(&limit, "expected a whole number");
    config->max_faults = (size_t)max_faults;
    if (limit.value && max_faults == 0)
        config->flags |= NT_VERIFY_NO_SEARCH;
    if (arguments_have(args, FLAG_ATOL) || arguments_have(args, FLAG_RTOL))
        config->flags |= NT_VERIFY_GIVEN_TOLERANCES;

    outcome result = read_tolerance(args, FLAG_ATOL, &config->absolute_tolerance);
    if (result == OUTCOME_DONE)
        result = read_tolerance(args, FLAG_RTOL, &config->relative_tolerance);
    return result == OUTCOME_DONE ? read_tolerance(args, FLAG_TOLERANCE_SCALE, &config->tolerance_scale)
                                  : result;
}

/* The job's predictor only tells which inputs to make up. It is on the reference kernels, so that a backend
 * that can't compile the net is a finding. */
static outcome compile_for_inputs(job *j)
{
    nt_status status = nt_options_set(j->options, "reference", "1");
    outcome result = status == NT_OK ? job_compile(j) : check(status);
    return result == OUTCOME_DONE ? check(nt_options_set(j->options, "reference", NULL)) : result;
}

static outcome prepare(job *j, input_set *inputs)
{
    if (inputs_read(j, inputs) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    outcome result = arguments_have(j->args, FLAG_AS_SAVED) ? OUTCOME_DONE : job_transform(j);
    if (result == OUTCOME_DONE)
        result = compile_for_inputs(j);
    if (result != OUTCOME_DONE && !progress_is_interrupted())
        inputs_explain_failure(j, inputs);
    return result == OUTCOME_DONE ? make_up_inputs(j, inputs) : result;
}

static outcome verify_and_report(const job *j, const input_set *inputs, const nt_verify_config *config)
{
    nt_verification *found = NULL;
    if (check(nt_verify(j->ws, j->net, inputs->bindings, inputs->count, config, &found)) != OUTCOME_DONE) {
        if (!progress_is_interrupted())
            inputs_explain_failure(j, inputs);
        return OUTCOME_FAILED;
    }
    if (job_wants_json(j))
        print_verdict_as_json(j, inputs, found);
    else
        print_verdict(j, inputs, config, found);
    outcome result = found->passed ? OUTCOME_DONE : OUTCOME_FAILED;
    nt_verification_release(found);
    return result;
}

static outcome verify(job *j)
{
    nt_verify_config config;
    input_set inputs = { 0 };
    outcome result = reject_conflicts(j->args);
    if (result == OUTCOME_DONE)
        result = read_config(j, &config);
    if (result == OUTCOME_DONE)
        result = prepare(j, &inputs);
    if (result == OUTCOME_DONE)
        result = verify_and_report(j, &inputs, &config);
    inputs_free(&inputs);
    return result;
}

const command verify_command = {
    .name = "verify",
    .summary = "Check a cut model's results, and find the ops at fault",
    .description =
        "Transforms the model, runs it, and compares each output with the reference kernels. If one "
        "is wrong or the run fails, it finds the ops at fault, prints the --block that avoids them, "
        "and exits with 1. Inputs that are not given are made up, as for bench.",
    .examples = "  nettransform verify model.onnx --backend ./card.so --input image=cat.npy\n"
                "  nettransform verify model.onnx --backend card --reproducer-dir faults\n"
                "  nettransform verify cut.onnx --as-saved --backend card --atol 1e-3 --rtol 1e-2\n",
    .groups = GROUP_MODEL | GROUP_CUT | GROUP_INPUTS | GROUP_VERIFY | GROUP_GENERAL,
    .run = verify,
};
