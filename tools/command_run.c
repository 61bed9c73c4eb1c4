#include <errno.h>
#include <sys/stat.h>

#include "command.h"
#include "outputs.h"
#include "summary.h"

typedef struct destination {
    const char *folder; /* NULL if nothing is saved */
    const char *extension;
    nt_tensor_format format;
} destination;

static outcome read_destination(const arguments *args, destination *to)
{
    argument format = { FLAG_OUTPUT_FORMAT, arguments_get(args, FLAG_OUTPUT_FORMAT) };
    to->folder = arguments_get(args, FLAG_OUTPUT_DIR);
    to->extension = format.value ? format.value : "npy";
    to->format = strcmp(to->extension, "pb") == 0 ? NT_TENSOR_PB : NT_TENSOR_NPY;
    if (to->format == NT_TENSOR_NPY && strcmp(to->extension, "npy") != 0)
        return reject_value(&format, "expected npy or pb");
    if (format.value && !to->folder)
        return reject_value(&format, "it needs --output-dir");
    return OUTCOME_DONE;
}

/* Creates the folder and its parents. */
static outcome make_folder(const char *folder)
{
    text path = { 0 };
    outcome result = OUTCOME_DONE;
    for (const char *rest = folder; *rest && result == OUTCOME_DONE; rest = folder + path.size) {
        size_t slashes = strspn(rest, "/");
        text_add(&path, "%.*s", (int)(slashes + strcspn(rest + slashes, "/")), rest);
        if (mkdir(text_get(&path), 0777) != 0 && errno != EEXIST) {
            complain("cannot create the folder %s: %s", text_get(&path), strerror(errno));
            result = OUTCOME_FAILED;
        }
    }
    text_free(&path);
    return result;
}

static text output_path(const destination *to, size_t index)
{
    text path = { 0 };
    text_add(&path, "%s/output_%zu.%s", to->folder, index, to->extension);
    return path;
}

static outcome save_outputs(const output_set *outputs, const destination *to)
{
    outcome result = make_folder(to->folder);
    for (size_t i = 0; i < outputs->count && result == OUTCOME_DONE; i++) {
        const char *name = output_name(outputs, i);
        text path = output_path(to, i);
        if (nt_tensor_save(outputs->bindings[i].tensor, name, to->format, text_get(&path)) != NT_OK) {
            complain("output '%s': %s", name, nt_last_error());
            result = OUTCOME_FAILED;
        }
        text_free(&path);
    }
    return result;
}

static void print_outputs(const output_set *outputs, const destination *to)
{
    for (size_t i = 0; i < outputs->count; i++) {
        const nt_view *view = nt_tensor_view(outputs->bindings[i].tensor);
        text type = { 0 };
        text_add_view(&type, view);
        if (to->folder) {
            text path = output_path(to, i);
            print_line("%s: %s -> %s", output_name(outputs, i), text_get(&type), text_get(&path));
            text_free(&path);
        } else {
            print_line("%s: %s", output_name(outputs, i), text_get(&type));
            print_summary(outputs->bindings[i].tensor);
        }
        text_free(&type);
    }
}

static void print_outputs_as_json(const job *j, const output_set *outputs, const destination *to)
{
    json out = json_start();
    json_begin_array(&out, "outputs");
    for (size_t i = 0; i < outputs->count; i++) {
        const nt_view *view = nt_tensor_view(outputs->bindings[i].tensor);
        json_begin_object(&out, NULL);
        json_view_members(&out, output_name(outputs, i), view);
        json_summary_members(&out, outputs->bindings[i].tensor);
        if (to->folder) {
            text path = output_path(to, i);
            json_text(&out, "file", text_get(&path));
            text_free(&path);
        }
        json_end_object(&out);
    }
    json_end_array(&out);
    job_json_warnings(j, &out);
    json_finish(&out);
}

static outcome run_and_report(const job *j, const input_set *inputs, const destination *to)
{
    output_set outputs = outputs_create(j);
    outcome result = outputs_compute(j, inputs, &outputs);
    if (result == OUTCOME_DONE && to->folder)
        result = save_outputs(&outputs, to);
    if (result == OUTCOME_DONE && job_wants_json(j))
        print_outputs_as_json(j, &outputs, to);
    else if (result == OUTCOME_DONE)
        print_outputs(&outputs, to);
    outputs_free(&outputs);
    return result;
}

static outcome run(job *j)
{
    destination to;
    input_set inputs = { 0 };
    outcome result = read_destination(j->args, &to);
    if (result == OUTCOME_DONE)
        result = inputs_prepare(j, &inputs);
    if (result == OUTCOME_DONE)
        result = inputs_require_all(j, &inputs);
    if (result == OUTCOME_DONE)
        result = run_and_report(j, &inputs, &to);
    inputs_free(&inputs);
    return result;
}

const command run_command = {
    .name = "run",
    .summary = "Transform a model and run it on the given inputs",
    .description =
        "Transforms the model and runs it once. With --output-dir it saves the outputs; otherwise it "
        "prints the type, shape, first values and range of each.",
    .examples = "  nettransform run model.onnx --input image=cat.npy\n"
                "  nettransform run model.onnx --input-dir test_data_set_0 --output-dir results\n"
                "  nettransform run net.pb --init init.pb --input data=batch.npy --block 12-14\n",
    .groups = GROUP_MODEL | GROUP_CUT | GROUP_INPUTS | GROUP_OUTPUTS | GROUP_GENERAL,
    .run = run,
};
