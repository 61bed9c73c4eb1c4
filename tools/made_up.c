#include "made_up.h"

#include <math.h>

/* A linear congruential generator, whose top bits give a number in [0, 1). */
static float next_fraction(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return ldexpf((float)(*state >> 40), -24);
}

static uint32_t float_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Rounds towards zero, and flushes what would be subnormal. */
static uint16_t fraction_to_float16(float fraction)
{
    const uint32_t bias_difference = (127 - 15) << 23;
    return fraction < 0x1p-14F ? 0 : (uint16_t)((float_bits(fraction) - bias_difference) >> 13);
}

/* Leaves other types at zero, which is a valid index into anything. */
static void fill_floats(const nt_view *view, uint64_t *state)
{
    for (size_t i = 0; i < view->count; i++) {
        if (view->dtype == NT_FLOAT32)
            ((float *)view->data)[i] = next_fraction(state);
        else if (view->dtype == NT_FLOAT64)
            ((double *)view->data)[i] = next_fraction(state);
        else if (view->dtype == NT_FLOAT16)
            ((uint16_t *)view->data)[i] = fraction_to_float16(next_fraction(state));
        else if (view->dtype == NT_BFLOAT16)
            ((uint16_t *)view->data)[i] = (uint16_t)(float_bits(next_fraction(state)) >> 16);
        else
            return;
    }
}

/* Shares `total` evenly among the elements of an integer tensor. */
static void spread(const nt_view *view, size_t total)
{
    for (size_t i = 0; i < view->count; i++) {
        size_t share = total / view->count + (i < total % view->count);
        if (view->dtype == NT_INT32)
            ((int32_t *)view->data)[i] = (int32_t)share;
        else if (view->dtype == NT_INT64)
            ((int64_t *)view->data)[i] = (int64_t)share;
    }
}

static int64_t choose_size(const input_set *inputs, const nt_port *port, int axis)
{
    if (port->dims[axis] != NT_UNKNOWN)
        return port->dims[axis];
    const char *symbol = port_symbol(port, axis);
    const tally_entry *known = symbol ? tally_find(&inputs->symbols, symbol) : NULL;
    if (known)
        return (int64_t)known->count;
    return port->bounds && port->bounds[axis] != NT_UNKNOWN ? port->bounds[axis] : 1;
}

static outcome make_up(const job *j, const nt_port *port, uint64_t *state, input_set *inputs)
{
    if (nt_dtype_is_container(port->dtype)) {
        complain("cannot make up input '%s', a sequence or an optional: pass --input %s=FILE", port->name,
                 port->name);
        return OUTCOME_FAILED;
    }
    if (port->dtype == NT_UNDEFINED || port->rank == NT_UNKNOWN) {
        complain(
            "cannot make up input '%s', as its shape is not known: pass --shape %s:DIMS or --input %s=FILE",
            port->name, port->name, port->name);
        return OUTCOME_FAILED;
    }

    int64_t dims[NT_MAX_RANK];
    for (int axis = 0; axis < port->rank && axis < NT_MAX_RANK; axis++)
        dims[axis] = choose_size(inputs, port, axis);
    nt_tensor *tensor = NULL;
    if (nt_tensor_create(j->ctx, port->dtype, port->rank, dims, &tensor) != NT_OK) {
        complain("cannot make up input '%s': %s", port->name, nt_last_error());
        return OUTCOME_FAILED;
    }

    const nt_view *view = nt_tensor_view(tensor);
    fill_floats(view, state);
    if (strstr(port->name, "mask"))
        spread(view, view->count); /* ones: zeros would hide every token */
    inputs_add(inputs, port->name, tensor);
    return OUTCOME_DONE;
}

typedef struct lengths_walk {
    const input_set *inputs;
    size_t n_given; /* the inputs from here on are made up */
} lengths_walk;

/* Finds the input that holds lengths, and the one with the rows that they must add up to. */
static bool find_segments(const char *type, size_t *lengths, size_t *rows)
{
    static const struct {
        const char *prefix;
        size_t lengths;
        size_t rows;
    } layouts[] = {
        { "BatchSparseToDense", 0, 1 },    { "LengthsSum", 1, 0 },
        { "SparseToDenseMask", 3, 0 },     { "SparseLengthsSumSparseLookup", 1, 0 },
        { "SparseLengthsWeighted", 3, 2 }, { "SparseLengths", 2, 1 },
    };
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        if (strncmp(type, layouts[i].prefix, strlen(layouts[i].prefix)) == 0) {
            *lengths = layouts[i].lengths;
            *rows = layouts[i].rows;
            return true;
        }
    }
    return false;
}

static void fill_lengths(void *user, const nt_net_op *op)
{
    const lengths_walk *walk = user;
    size_t lengths_at = 0;
    size_t rows_at = 0;
    if (!find_segments(op->type, &lengths_at, &rows_at) || op->n_inputs <= lengths_at ||
        op->n_inputs <= rows_at)
        return;

    const tally_entry *lengths = tally_find(&walk->inputs->names, op->inputs[lengths_at]);
    const nt_view *rows = inputs_find(walk->inputs, op->inputs[rows_at]);
    if (lengths && lengths->count >= walk->n_given && rows && rows->rank > 0)
        spread(inputs_find(walk->inputs, lengths->key), (size_t)rows->dims[0]);
}

outcome make_up_inputs(const job *j, input_set *inputs)
{
    size_t count = nt_predictor_input_count(j->predictor);
    for (size_t i = 0; i < count; i++)
        inputs_learn_symbols(inputs, nt_predictor_input_at(j->predictor, i));

    lengths_walk walk = { .inputs = inputs, .n_given = inputs->count };
    uint64_t state = 1;
    for (size_t i = 0; i < count; i++) {
        const nt_port *port = nt_predictor_input_at(j->predictor, i);
        if (!inputs_find(inputs, port->name) && make_up(j, port, &state, inputs) != OUTCOME_DONE) {
            inputs_explain_failure(j, inputs);
            return OUTCOME_FAILED;
        }
    }
    job_each_op(j, fill_lengths, &walk);
    return OUTCOME_DONE;
}

void json_inputs(json *out, const input_set *inputs)
{
    json_begin_array(out, "inputs");
    for (size_t i = 0; i < inputs->count; i++) {
        json_begin_object(out, NULL);
        json_view_members(out, inputs->bindings[i].name, nt_tensor_view(inputs->bindings[i].tensor));
        json_end_object(out);
    }
    json_end_array(out);
}
