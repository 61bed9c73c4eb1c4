#include "inputs.h"
#include "caffe2_guesses.h"
#include "progress.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LISTED_INPUTS = 6
};

static bool is_hinted(const job *j, const char *name)
{
    return nt_shape_hints_has(j->hints, name) || nt_net_shape_hint(j->net, name);
}

/* A weight becomes an input once it is hinted, and a Caffe2 net may declare no inputs at all. */
static bool is_undeclared_input(const job *j, const char *name)
{
    if (nt_workspace_has(j->ws, name))
        return is_hinted(j, name);
    return nt_net_format(j->net) == NT_FORMAT_CAFFE2 && (!nt_net_input_at(j->net, 0) || is_hinted(j, name));
}

static void add_undeclared_inputs(const job *j, tally *names)
{
    tally written = { 0 };
    for (size_t i = 0; i < nt_net_op_count(j->net); i++) {
        const nt_net_op *op = nt_net_op_at(j->net, i);
        for (size_t k = 0; k < op->n_inputs; k++) {
            const char *name = op->inputs[k];
            if (*name && !tally_find(&written, name) && is_undeclared_input(j, name))
                tally_entry_for(names, name);
        }
        for (size_t k = 0; k < op->n_outputs; k++)
            tally_entry_for(&written, op->outputs[k]);
    }
    tally_free(&written);
}

tally list_net_inputs(const job *j)
{
    tally names = { 0 };
    for (size_t i = 0; nt_net_input_at(j->net, i); i++) {
        const nt_port *port = nt_net_input_at(j->net, i);
        if (!nt_workspace_has(j->ws, port->name) || is_hinted(j, port->name))
            tally_entry_for(&names, port->name)->item = port;
    }
    add_undeclared_inputs(j, &names);
    return names;
}

static void add_input_names(text *t, const tally *names)
{
    const char **list = allocate(tally_size(names), sizeof(const char *));
    size_t count = 0;
    for (const tally_entry *e = tally_first(names); e; e = tally_next(e))
        list[count++] = e->key;
    text_add_names(t, list, count);
    free((void *)list);
}

void text_add_unhinted_inputs(text *t, const job *j)
{
    tally names = list_net_inputs(j);
    tally unhinted = { 0 };
    for (const tally_entry *e = tally_first(&names); e; e = tally_next(e)) {
        if (!is_hinted(j, e->key))
            tally_entry_for(&unhinted, e->key);
    }
    if (tally_size(&unhinted) > 0)
        add_input_names(t, &unhinted);
    tally_free(&unhinted);
    tally_free(&names);
}

void inputs_add(input_set *inputs, const char *name, nt_tensor *tensor)
{
    nt_binding *bindings = realloc(inputs->bindings, (inputs->count + 1) * sizeof *bindings);
    if (!bindings)
        exit_out_of_memory();
    tally_entry *entry = tally_entry_for(&inputs->names, name);
    entry->count = inputs->count;
    bindings[inputs->count++] = (nt_binding){ entry->key, tensor };
    inputs->bindings = bindings;
}

const nt_view *inputs_find(const input_set *inputs, const char *name)
{
    const tally_entry *entry = tally_find(&inputs->names, name);
    return entry ? nt_tensor_view(inputs->bindings[entry->count].tensor) : NULL;
}

void inputs_learn_symbols(input_set *inputs, const nt_port *port)
{
    const nt_view *view = inputs_find(inputs, port->name);
    for (int axis = 0; view && view->rank == port->rank && axis < port->rank; axis++) {
        const char *symbol = port_symbol(port, axis);
        if (symbol)
            tally_entry_for(&inputs->symbols, symbol)->count = (size_t)view->dims[axis];
    }
}

void inputs_free(input_set *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        nt_tensor_release(inputs->bindings[i].tensor);
    free(inputs->bindings);
    tally_free(&inputs->names);
    tally_free(&inputs->symbols);
    tally_free(&inputs->exact);
    text_free(&inputs->guessed);
}

static const nt_port *declared_input(const job *j, const char *name)
{
    const nt_port *port = nt_net_input_at(j->net, 0);
    for (size_t i = 1; port && strcmp(port->name, name) != 0; i++)
        port = nt_net_input_at(j->net, i);
    return port;
}

static bool shape_fits(const nt_port *port, const nt_view *view)
{
    if (port->rank == NT_UNKNOWN)
        return true;
    if (port->rank != view->rank)
        return false;
    for (int axis = 0; axis < port->rank; axis++) {
        if (port->dims[axis] != NT_UNKNOWN && port->dims[axis] != view->dims[axis])
            return false;
    }
    return true;
}

static outcome check_fit(const nt_port *port, const nt_view *view, const char *path)
{
    bool type_fits = port->dtype == NT_UNDEFINED || port->dtype == view->dtype;
    if (type_fits && shape_fits(port, view))
        return OUTCOME_DONE;

    text message = { 0 };
    text_add(&message, "input '%s' has the wrong %s: the net expects ", port->name,
             type_fits ? "shape" : "type");
    text_add_port(&message, port);
    text_add(&message, ", but %s holds ", path);
    text_add_view(&message, view);
    complain("%s", text_get(&message));
    text_free(&message);
    return OUTCOME_FAILED;
}

/* An exact hint would take the place of the declared symbols, and so escape the bounds that are set on them.
 */
static bool keeps_declared_shape(const job *j, const nt_port *declared)
{
    bool has_bounds = arguments_have(j->args, FLAG_BOUND) || arguments_have(j->args, FLAG_MAX_BATCH) ||
                      arguments_have(j->args, FLAG_MAX_SEQ);
    return has_bounds && declared && declared->dtype != NT_UNDEFINED && declared->rank != NT_UNKNOWN &&
           !nt_workspace_has(j->ws, declared->name);
}

/* Only the net can tell which message a file is. */
static nt_status load_input(const job *j, const nt_port *declared, const char *path, nt_tensor **tensor)
{
    if (declared && declared->dtype == NT_SEQUENCE)
        return nt_tensor_load_sequence(j->ctx, path, tensor);
    if (declared && declared->dtype == NT_OPTIONAL)
        return nt_tensor_load_optional(j->ctx, path, tensor);
    return nt_tensor_load(j->ctx, path, tensor);
}

static outcome read_input(job *j, input_set *inputs, const char *name, const char *path)
{
    nt_tensor *tensor = NULL;
    const nt_port *declared = declared_input(j, name);
    if (load_input(j, declared, path, &tensor) != NT_OK) {
        complain("input '%s': %s", name, nt_last_error());
        return OUTCOME_FAILED;
    }
    inputs_add(inputs, name, tensor);

    const nt_view *view = nt_tensor_view(tensor);
    if (declared) {
        if (check_fit(declared, view, path) != OUTCOME_DONE)
            return OUTCOME_FAILED;
        inputs_learn_symbols(inputs, declared);
    }
    if (is_hinted(j, name) || keeps_declared_shape(j, declared) || nt_dtype_is_container(view->dtype))
        return OUTCOME_DONE;
    tally_entry_for(&inputs->exact, name);
    return check(nt_shape_hints_add(j->hints, name, view->dtype, view->rank, view->dims, NULL));
}

/* Names and paths may both hold '=', so this takes the longest start of NAME=FILE that the net knows, and
 * gives the rest. NULL if it knows none. */
static const char *split_input_flag(const job *j, const tally *names, const char *value, text *name)
{
    for (size_t length = strlen(value); length-- > 0;) {
        if (value[length] != '=')
            continue;
        text_free(name);
        text_add(name, "%.*s", (int)length, value);
        if (tally_find(names, text_get(name)) || nt_workspace_has(j->ws, text_get(name)))
            return value + length + 1;
    }
    return NULL;
}

static outcome read_input_flag(job *j, const tally *names, const char *value, input_set *inputs)
{
    text name = { 0 };
    const char *path = split_input_flag(j, names, value, &name);
    outcome result = OUTCOME_FAILED;
    if (!path) {
        text known = { 0 };
        add_input_names(&known, names);
        complain("the net has no input called '%s'; its inputs are: %s", text_get(&name), text_get(&known));
        text_free(&known);
    } else if (inputs_find(inputs, text_get(&name))) {
        complain("input '%s' is given twice", text_get(&name));
    } else {
        result = read_input(j, inputs, text_get(&name), path);
    }
    text_free(&name);
    return result;
}

static bool find_input_file(const char *folder, size_t index, text *path)
{
    static const char *const extensions[] = { "pb", "npy" };
    for (size_t i = 0; i < sizeof extensions / sizeof extensions[0]; i++) {
        text_free(path);
        text_add(path, "%s/input_%zu.%s", folder, index, extensions[i]);
        if (access(text_get(path), F_OK) == 0)
            return true;
    }
    return false;
}

static outcome check_folder(const char *folder)
{
    struct stat info;
    if (stat(folder, &info) != 0) {
        complain("cannot read the folder %s: %s", folder, strerror(errno));
        return OUTCOME_FAILED;
    }
    if (!S_ISDIR(info.st_mode)) {
        complain("%s is not a folder; give a single file with --input NAME=FILE", folder);
        return OUTCOME_FAILED;
    }
    return OUTCOME_DONE;
}

static outcome read_input_folder(job *j, const tally *names, const char *folder, input_set *inputs)
{
    outcome result = check_folder(folder);
    text path = { 0 };
    size_t index = 0;
    for (const tally_entry *e = tally_first(names); e && result == OUTCOME_DONE; e = tally_next(e)) {
        if (find_input_file(folder, index++, &path) && !inputs_find(inputs, e->key))
            result = read_input(j, inputs, e->key, text_get(&path));
    }

    if (result == OUTCOME_DONE && find_input_file(folder, index, &path)) {
        complain("%s is one file too many: the net has %zu input%s besides its weights. To replace a weight, "
                 "name it with --input NAME=FILE",
                 text_get(&path), index, plural(index));
        result = OUTCOME_FAILED;
    }
    text_free(&path);
    return result;
}

static outcome read_inputs(job *j, input_set *inputs)
{
    tally names = list_net_inputs(j);
    guess_placeholder(j, &names, inputs);
    if (inputs->guessed.size > 0)
        tally_entry_for(&names, text_get(&inputs->guessed));

    outcome result = OUTCOME_DONE;
    for (size_t i = 0; i < j->args->count && result == OUTCOME_DONE; i++) {
        if (j->args->items[i].id == FLAG_INPUT)
            result = read_input_flag(j, &names, j->args->items[i].value, inputs);
    }
    const char *folder = arguments_get(j->args, FLAG_INPUT_DIR);
    if (folder && result == OUTCOME_DONE)
        result = read_input_folder(j, &names, folder, inputs);
    if (result == OUTCOME_DONE)
        result = check_caffe2_batch(j, &names, inputs);
    tally_free(&names);
    return result;
}

static void suggest_init_net(const job *j, const input_set *inputs)
{
    if (!job_lacks_init_net(j))
        return;
    tally names = list_net_inputs(j);
    if (tally_size(&names) > inputs->count || nt_net_check(j->ws, j->net) != NT_OK)
        complain("note: if this Caffe2 net has weights, give its init net with --init FILE");
    tally_free(&names);
}

static void mention_placeholder(const input_set *inputs)
{
    const char *name = text_get(&inputs->guessed);
    if (*name && inputs->count == 0)
        complain(
            "note: the init net holds every name that the net reads, so the net has no input. If '%s' is "
            "a placeholder, pass --input %s=FILE or --shape %s:DIMS",
            name, name, name);
}

void text_add_inputs(text *t, const input_set *inputs)
{
    text_add(t, "%sinput%s", inputs->count == 0 ? "no " : "", plural(inputs->count));
    for (size_t i = 0; i < inputs->count && i < MAX_LISTED_INPUTS; i++) {
        text_add(t, "%s '%s' ", i > 0 ? "," : "", inputs->bindings[i].name);
        text_add_view(t, nt_tensor_view(inputs->bindings[i].tensor));
    }
    if (inputs->count > MAX_LISTED_INPUTS)
        text_add(t, " and %zu more", inputs->count - MAX_LISTED_INPUTS);
}

void inputs_explain_failure(const job *j, const input_set *inputs)
{
    text list = { 0 };
    text_add_inputs(&list, inputs);
    if (inputs->count > 0)
        complain("note: that was with %s", text_get(&list));
    text_free(&list);
    suggest_init_net(j, inputs);
}

outcome inputs_read(job *j, input_set *inputs)
{
    return job_load(j) == OUTCOME_DONE ? read_inputs(j, inputs) : OUTCOME_FAILED;
}

outcome inputs_prepare(job *j, input_set *inputs)
{
    if (inputs_read(j, inputs) != OUTCOME_DONE)
        return OUTCOME_FAILED;

    outcome result = job_transform(j);
    if (result == OUTCOME_DONE)
        result = job_compile(j);
    if (progress_is_interrupted())
        return OUTCOME_FAILED;
    if (result != OUTCOME_DONE)
        inputs_explain_failure(j, inputs);
    mention_placeholder(inputs);
    return result;
}

static void complain_of_missing(const job *j, const nt_port *port, size_t index, size_t n_others)
{
    text message = { 0 };
    text_add(&message, "input '%s' (", port->name);
    text_add_port(&message, port);
    text_add(&message, ") is missing");
    if (n_others > 0)
        text_add(&message, ", and so %s %zu more", n_others == 1 ? "is" : "are", n_others);
    text_add(&message, ": pass --input %s=FILE", port->name);

    const char *folder = arguments_get(j->args, FLAG_INPUT_DIR);
    if (folder)
        text_add(&message, ", or put input_%zu.pb or input_%zu.npy in %s", index, index, folder);
    complain("%s", text_get(&message));
    text_free(&message);
}

outcome inputs_require_all(const job *j, const input_set *inputs)
{
    size_t n_missing = 0;
    size_t first_missing = 0;
    for (size_t i = nt_predictor_input_count(j->predictor); i-- > 0;) {
        if (!inputs_find(inputs, nt_predictor_input_at(j->predictor, i)->name)) {
            first_missing = i;
            n_missing++;
        }
    }
    if (n_missing == 0)
        return OUTCOME_DONE;

    complain_of_missing(j, nt_predictor_input_at(j->predictor, first_missing), first_missing, n_missing - 1);
    suggest_init_net(j, inputs);
    return OUTCOME_FAILED;
}
