/* RNN, GRU and LSTM, with their steps first: a lowering transposes for layout=1. */
#include <math.h>

#include "ops/gate.h"

enum {
    INPUT,
    WEIGHTS,
    RECURRENCE,
    BIAS,
    LENGTHS,
    FIRST_HIDDEN,
    FIRST_CELL,
    PEEPHOLES
};

enum {
    LAST_HIDDEN = 1,
    LAST_CELL
};

enum {
    MOST_GATES = 4,
    N_PEEPHOLES = 3
};

/* One direction of a layer, with the state of one sequence. */
typedef struct layer {
    const nt_kernel_call *call;
    const struct cell *cell;
    const nt_gate_function *functions;
    size_t direction;
    size_t width; /* of the input */
    size_t size;  /* of the state */
    double clip;
    bool is_variant; /* `linear_before_reset` or `input_forget` */

    double *weights;
    double *recurrence;
    double *bias; /* the input's, then the recurrence's */
    double *peepholes;
    double *input;
    double *hidden;
    double *memory; /* an LSTM's cell state */
    double *gates;
} layer;

typedef struct cell {
    size_t n_gates;
    size_t n_functions;
    const char *functions[NT_MAX_GATE_FUNCTIONS / 2];
    const char *variant_attr;
    void (*step)(const layer *l);
} cell;

/* Cells */

static double from_input(const layer *l, size_t row)
{
    return nt_dot(l->weights + row * l->width, l->input, l->width) + l->bias[row];
}

static double from_state(const layer *l, size_t row, const double *state)
{
    return nt_dot(l->recurrence + row * l->size, state, l->size) + l->bias[l->cell->n_gates * l->size + row];
}

static void sum_gates(const layer *l, size_t n_gates)
{
    for (size_t row = 0; row < n_gates * l->size; row++)
        l->gates[row] = from_input(l, row) + from_state(l, row, l->hidden);
}

static double activate(const layer *l, size_t function, double x)
{
    return nt_gate_apply(&l->functions[function], fabs(x) > l->clip ? copysign(l->clip, x) : x);
}

static void step_rnn(const layer *l)
{
    sum_gates(l, 1);
    for (size_t i = 0; i < l->size; i++)
        l->hidden[i] = activate(l, 0, l->gates[i]);
}

static void step_gru(const layer *l)
{
    double *update = l->gates;
    double *reset = update + l->size;
    double *fresh = reset + l->size;
    sum_gates(l, 2);
    for (size_t i = 0; i < l->size; i++) {
        update[i] = activate(l, 0, update[i]);
        reset[i] = activate(l, 0, reset[i]) * (l->is_variant ? 1 : l->hidden[i]);
    }
    for (size_t i = 0; i < l->size; i++) {
        size_t row = 2 * l->size + i;
        double recalled =
            l->is_variant ? reset[i] * from_state(l, row, l->hidden) : from_state(l, row, reset);
        fresh[i] = activate(l, 1, from_input(l, row) + recalled);
    }
    for (size_t i = 0; i < l->size; i++)
        l->hidden[i] = (1 - update[i]) * fresh[i] + update[i] * l->hidden[i];
}

static double open_gate(const layer *l, size_t gate, size_t i)
{
    return activate(l, 0, l->gates[gate * l->size + i] + l->peepholes[gate * l->size + i] * l->memory[i]);
}

static void step_lstm(const layer *l)
{
    enum {
        INPUT_GATE,
        OUTPUT_GATE,
        FORGET_GATE,
        CANDIDATE
    };
    sum_gates(l, MOST_GATES);
    for (size_t i = 0; i < l->size; i++) {
        double taken = open_gate(l, INPUT_GATE, i);
        double kept = l->is_variant ? 1 - taken : open_gate(l, FORGET_GATE, i);
        l->memory[i] = kept * l->memory[i] + taken * activate(l, 1, l->gates[CANDIDATE * l->size + i]);
        l->hidden[i] = open_gate(l, OUTPUT_GATE, i) * nt_gate_apply(&l->functions[2], l->memory[i]);
    }
}

static const cell rnn = { 1, 1, { "Tanh" }, NULL, step_rnn };
static const cell gru = { 3, 2, { "Sigmoid", "Tanh" }, "linear_before_reset", step_gru };
static const cell lstm = { MOST_GATES, 3, { "Sigmoid", "Tanh", "Tanh" }, "input_forget", step_lstm };

/* The shape rule */

static nt_status check_weights(nt_dim_pool *pool, const nt_ir_node *node, nt_dim directions, nt_dim size)
{
    const cell *c = node->op->variant;
    nt_dim rows = nt_dim_mul(pool, size, nt_dim_of((int64_t)c->n_gates));
    nt_dim width = nt_input_type(node, INPUT)->dims[2];
    NT_TRY(nt_expect_dims(node, WEIGHTS, (nt_dim[]){ directions, rows, width }, 3));
    NT_TRY(nt_expect_dims(node, RECURRENCE, (nt_dim[]){ directions, rows, size }, 3));
    NT_TRY(nt_expect_dims(node, BIAS, (nt_dim[]){ directions, nt_dim_add(pool, rows, rows) }, 2));
    nt_dim peepholes = nt_dim_mul(pool, size, nt_dim_of(N_PEEPHOLES));
    return nt_expect_dims(node, PEEPHOLES, (nt_dim[]){ directions, peepholes }, 2);
}

static nt_status infer_recurrent(nt_ir_graph *graph, nt_ir_node *node)
{
    const cell *c = node->op->variant;
    size_t n_directions = strcmp(nt_rule_attr(node, "direction")->s, "bidirectional") == 0 ? 2 : 1;
    nt_gate_function functions[NT_MAX_GATE_FUNCTIONS];
    NT_TRY(
        nt_gate_functions(node->attrs, node->n_attrs, c->functions, c->n_functions, n_directions, functions));
    const nt_attr *layout = nt_rule_attr(node, "layout");
    if (layout->i)
        return nt_refuse_attr(layout);
    const nt_attr *clip = nt_rule_attr(node, "clip");
    if (clip && !(clip->f > 0))
        return nt_fail(NT_ERR_GRAPH, "clip is %g, but must be above 0", (double)clip->f);
    NT_TRY(nt_expect_rank(node, INPUT, 3, 3));
    NT_TRY(nt_expect_rank(node, RECURRENCE, 3, 3));

    const nt_type *x = nt_input_type(node, INPUT);
    const nt_attr *hidden_size = nt_rule_attr(node, "hidden_size");
    nt_dim size = hidden_size ? nt_dim_of(hidden_size->i) : nt_input_type(node, RECURRENCE)->dims[2];
    nt_dim directions = nt_dim_of((int64_t)n_directions);
    nt_dim batch = x->dims[1];
    nt_shape state = { 3, { directions, batch, size } };
    nt_shape all_states = { 4, { x->dims[0], directions, batch, size } };
    NT_TRY(check_weights(graph->dims, node, directions, size));
    NT_TRY(nt_expect_vector(node, LENGTHS, batch));
    NT_TRY(nt_expect_dims(node, FIRST_HIDDEN, state.dims, state.rank));
    NT_TRY(nt_expect_dims(node, FIRST_CELL, state.dims, state.rank));
    NT_TRY(nt_set_output(node, LAST_HIDDEN, x->dtype, &state));
    NT_TRY(nt_set_output(node, LAST_CELL, x->dtype, &state));
    return nt_set_result(node, &all_states);
}

/* The kernel */

typedef struct timeline {
    size_t n_steps;
    size_t n_directions;
    size_t n_sequences;
    bool is_reversed;
} timeline;

/* Row `row` of an input whose rows have `count` numbers; zeros if it is omitted. */
static void load_row(const layer *l, size_t index, size_t row, size_t count, double *numbers)
{
    const nt_view *view = nt_kernel_input(l->call, index);
    if (view && count > 0)
        nt_numbers_load(view->dtype, view->data, row * count, 1, count, numbers);
    else
        memset(numbers, 0, count * sizeof *numbers);
}

/* Writes zeros for NULL. */
static void store_state(const layer *l, size_t index, size_t row, const double *state)
{
    const nt_view *view = nt_kernel_output(l->call, index);
    for (size_t i = 0; i < l->size && view; i++)
        nt_view_set_number(view, row * l->size + i, state ? state[i] : 0);
}

static void run_sequence(const layer *l, const timeline *t, size_t sequence)
{
    const nt_view *lengths = nt_kernel_input(l->call, LENGTHS);
    size_t length = lengths ? (size_t)nt_view_integer(lengths, sequence) : t->n_steps;
    size_t state_row = l->direction * t->n_sequences + sequence;
    load_row(l, FIRST_HIDDEN, state_row, l->size, l->hidden);
    load_row(l, FIRST_CELL, state_row, l->size, l->memory);
    for (size_t turn = 0; turn < t->n_steps; turn++) {
        size_t step = turn < length && t->is_reversed ? length - 1 - turn : turn;
        size_t input_row = step * t->n_sequences + sequence;
        size_t output_row = step * t->n_directions * t->n_sequences + state_row;
        if (turn < length) {
            load_row(l, INPUT, input_row, l->width, l->input);
            l->cell->step(l);
        }
        store_state(l, 0, output_row, turn < length ? l->hidden : NULL);
    }
    store_state(l, LAST_HIDDEN, state_row, length > 0 ? l->hidden : NULL);
    store_state(l, LAST_CELL, state_row, length > 0 ? l->memory : NULL);
}

static void run_direction(const layer *l, const timeline *t)
{
    size_t rows = l->cell->n_gates * l->size;
    load_row(l, WEIGHTS, l->direction, rows * l->width, l->weights);
    load_row(l, RECURRENCE, l->direction, rows * l->size, l->recurrence);
    load_row(l, BIAS, l->direction, 2 * rows, l->bias);
    load_row(l, PEEPHOLES, l->direction, N_PEEPHOLES * l->size, l->peepholes);
    for (size_t sequence = 0; sequence < t->n_sequences; sequence++)
        run_sequence(l, t, sequence);
}

/* All the arrays lie in `weights`. No count can overflow, as the weights themselves are in memory. */
static nt_status allocate_layer(layer *l)
{
    size_t rows = l->cell->n_gates * l->size;
    size_t count = rows * (l->width + l->size + 3) + l->width + (N_PEEPHOLES + 2) * l->size;
    l->weights = nt_alloc(l->call->allocator, count, sizeof(double));
    if (!l->weights)
        return NT_ERR_MEMORY;
    l->recurrence = l->weights + rows * l->width;
    l->bias = l->recurrence + rows * l->size;
    l->gates = l->bias + 2 * rows;
    l->input = l->gates + rows;
    l->peepholes = l->input + l->width;
    l->hidden = l->peepholes + N_PEEPHOLES * l->size;
    l->memory = l->hidden + l->size;
    return NT_OK;
}

static nt_status run_recurrent(const nt_kernel_call *call)
{
    const cell *c = call->op->variant;
    const nt_view *x = call->inputs[INPUT];
    timeline t = { .n_steps = (size_t)x->dims[0],
                   .n_sequences = (size_t)x->dims[1],
                   .n_directions = (size_t)call->inputs[WEIGHTS]->dims[0] };
    if (nt_kernel_makes_nothing(call))
        return NT_OK;
    const nt_view *lengths = nt_kernel_input(call, LENGTHS);
    for (size_t i = 0; lengths && i < lengths->count; i++) {
        int64_t length = nt_view_integer(lengths, i);
        if (length < 0 || (uint64_t)length > t.n_steps)
            return nt_fail(NT_ERR_DATA, "sequence %zu has length %" PRId64 ", but there are %zu steps", i,
                           length, t.n_steps);
    }

    nt_gate_function functions[NT_MAX_GATE_FUNCTIONS];
    NT_TRY(nt_gate_functions(call->attrs, call->n_attrs, c->functions, c->n_functions, t.n_directions,
                             functions));
    const nt_attr *clip = nt_kernel_attr(call, "clip");
    layer l = {
        .call = call,
        .cell = c,
        .width = (size_t)x->dims[2],
        .size = (size_t)call->inputs[RECURRENCE]->dims[2],
        .clip = clip ? clip->f : INFINITY,
        .is_variant = c->variant_attr && nt_kernel_attr(call, c->variant_attr)->i,
    };
    NT_TRY(allocate_layer(&l));
    for (; l.direction < t.n_directions; l.direction++) {
        l.functions = functions + l.direction * c->n_functions;
        t.is_reversed = l.direction == 1 || strcmp(nt_kernel_attr(call, "direction")->s, "reverse") == 0;
        run_direction(&l, &t);
    }
    nt_free(call->allocator, l.weights);
    return NT_OK;
}

#define RECURRENT                                                                                            \
    .dtypes = NT_FLOATS, .operand_dtypes = { [LENGTHS] = NT_ONLY(NT_INT32) }, .infer = infer_recurrent,      \
    .reference = run_recurrent

#define RECURRENT_RULES                                                                                      \
    NT_RULE_CHOICE("direction", "forward", "reverse", "bidirectional"),                                      \
        NT_RULE("hidden_size", NT_ATTR_INT, NT_USE_OPTIONAL), NT_RULE_SWITCH("layout", 0),                   \
        NT_RULE("clip", NT_ATTR_FLOAT, NT_USE_OPTIONAL),                                                     \
        NT_RULE("activations", NT_ATTR_STRINGS, NT_USE_OPTIONAL),                                            \
        NT_RULE("activation_alpha", NT_ATTR_FLOATS, NT_USE_OPTIONAL),                                        \
        NT_RULE("activation_beta", NT_ATTR_FLOATS, NT_USE_OPTIONAL)

const nt_op nt_op_rnn = {
    .name = "RNN",
    .inputs = { 3, 6 },
    .outputs = { 1, 2 },
    RECURRENT,
    .attrs = NT_RULES(RECURRENT_RULES),
    .variant = &rnn,
};

const nt_op nt_op_gru = {
    .name = "GRU",
    .inputs = { 3, 6 },
    .outputs = { 1, 2 },
    RECURRENT,
    .attrs = NT_RULES(RECURRENT_RULES, NT_RULE_SWITCH("linear_before_reset", 0)),
    .variant = &gru,
};

const nt_op nt_op_lstm = {
    .name = "LSTM",
    .inputs = { 3, 8 },
    .outputs = { 1, 3 },
    RECURRENT,
    .attrs = NT_RULES(RECURRENT_RULES, NT_RULE_SWITCH("input_forget", 0)),
    .variant = &lstm,
};
