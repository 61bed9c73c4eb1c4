#include "backends/cpu/steps/chain.h"

#include "backends/cpu/steps/strided.h"

enum {
    BUFFER_BYTES = 16 * 1024, /* for all buffers together, which leaves half of the first-level cache */
    SHORTEST_BLOCK = 64,
    LONGEST_BLOCK = 4096,
    LONG_ROW = 512
};

/* A row is a stretch of the output along which each input is contiguous or repeats one element. Blocks lie
 * within long rows. Short rows are taken several at a time, and the inputs that are broadcast are copied out.
 */
typedef struct blocking {
    size_t span; /* what is cut into blocks: a long row, or else the whole output */
    size_t block;
    size_t blocks_per_span;
    size_t n_blocks;
    size_t element_cost;
    size_t output_element_bytes;
    size_t buffer_bytes;
    const struct source {
        nt_cpu_strided strided;
        size_t buffer;
    } * sources; /* by input */
} blocking;

/* What a thread knows of an instruction's result. */
typedef struct state {
    nt_cpu_block block;
    const char *input;
    size_t copied_from; /* an input's buffer has the row at this offset, over and over... */
    size_t copied;      /* ...for this many elements */
} state;

static size_t states_bytes(const nt_cpu_chain *chain)
{
    return nt_cpu_round_up(chain->length * sizeof(state), 64);
}

static size_t cost_of(const nt_cpu_instruction *instruction)
{
    switch (instruction->kind) {
    case NT_CPU_DO_INPUT:
    case NT_CPU_DO_CONSTANT:
        return 0;
    case NT_CPU_DO_LIBRARY:
    case NT_CPU_DO_POWER:
        return 32;
    case NT_CPU_DO_UNARY:
        return instruction->unary == NT_CPU_CLAMP ? 1 : 3;
    default:
        return 1;
    }
}

/* Gives the length of a row. */
static size_t describe_inputs(const nt_cpu_sizing *sizing, struct source *sources)
{
    const nt_cpu_step *step = sizing->step;
    const nt_value *out = nt_cpu_sized_output(sizing);
    size_t row = (size_t)out->count;
    for (size_t i = 0; i < step->n_inputs; i++) {
        const nt_value *in = nt_cpu_sized_input(sizing, i);
        size_t strides[NT_MAX_RANK];
        nt_cpu_strides(in, step->inputs[i].layout, out->rank, strides);
        sources[i].strided = nt_cpu_strided_over(out, step->outputs[0].layout, strides, in->dtype);
        row = nt_cpu_min(row, sources[i].strided.inner.size);
        if (in->count == out->count && in->dtype == out->dtype && i < 8 * sizeof sizing->plan->in_place)
            sizing->plan->in_place |= 1U << i;
    }
    return row;
}

static nt_status prepare_chain(const nt_cpu_sizing *sizing)
{
    const nt_cpu_chain *chain = sizing->step->compiled;
    const nt_value *out = nt_cpu_sized_output(sizing);
    struct source *sources = nt_cpu_arena_array(sizing->arena, sizing->step->n_inputs, sizeof *sources);
    if (!sources)
        return NT_ERR_MEMORY;
    size_t count = (size_t)out->count;
    size_t row = describe_inputs(sizing, sources);
    bool has_short_rows = row < LONG_ROW && row < count;
    blocking b = { .span = has_short_rows ? count : row,
                   .output_element_bytes = nt_cpu_element_bytes(out->dtype),
                   .sources = sources };
    size_t n_buffers = chain->n_buffers;
    for (size_t i = 0; has_short_rows && i < sizing->step->n_inputs; i++) {
        if (sources[i].strided.outer.rank > 0)
            sources[i].buffer = n_buffers++;
    }
    size_t widest = sizeof(float);
    for (size_t i = 0; i < chain->length; i++) {
        widest = nt_cpu_max(widest, nt_cpu_element_bytes(chain->code[i].dtype));
        b.element_cost += cost_of(&chain->code[i]);
    }
    size_t unit = has_short_rows ? row : SHORTEST_BLOCK;
    size_t room = n_buffers > 0 ? BUFFER_BYTES / widest / nt_cpu_max(n_buffers, 2) : LONGEST_BLOCK;
    b.block = nt_cpu_min(nt_cpu_max(room / unit, 1) * unit, b.span);
    b.blocks_per_span = nt_cpu_divide_up(b.span, b.block);
    b.n_blocks = count / b.span * b.blocks_per_span;
    b.buffer_bytes = nt_cpu_round_up(b.block * widest, 64);
    sizing->plan->worker_bytes = states_bytes(chain) + n_buffers * b.buffer_bytes;
    return nt_cpu_keep_prepared(sizing, &b, sizeof b);
}

static void fetch(const nt_cpu_strided *from, size_t begin, size_t count, void *buffer, state *s)
{
    size_t stride = from->inner.strides[0];
    if (from->outer.rank == 0) {
        s->block = (nt_cpu_block){ s->input + begin * stride * from->element_bytes, stride == 0 };
        return;
    }
    size_t start = begin % from->inner.size;
    nt_cpu_cursor at;
    nt_cpu_cursor_seek(&at, &from->outer, begin / from->inner.size);
    size_t offset = at.offsets[0] + start * stride;
    if (start + count <= from->inner.size) {
        s->block = (nt_cpu_block){ s->input + offset * from->element_bytes, stride == 0 };
        return;
    }
    /* A bias, say, is the same in block after block. */
    const nt_cpu_walk_axis *rows = &from->outer.axes[from->outer.rank - 1];
    size_t rows_left = rows->size - at.index[from->outer.rank - 1];
    bool repeats_row = rows->strides[0] == 0 && start == 0 && count <= rows_left * from->inner.size;
    if (!repeats_row || s->copied_from != offset || s->copied < count) {
        nt_cpu_strided_copy(from, s->input, begin, count, buffer);
        s->copied_from = offset;
        s->copied = repeats_row ? count : 0;
    }
    s->block = (nt_cpu_block){ buffer, false };
}

static nt_cpu_stream floats_of(nt_cpu_block block)
{
    return (nt_cpu_stream){ block.data, block.repeats };
}

static void raise_to_powers(const nt_cpu_block *operands, nt_dtype exponent_dtype, float *out, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float base = ((const float *)operands[0].data)[operands[0].repeats ? 0 : i];
        size_t at = operands[1].repeats ? 0 : i;
        if (exponent_dtype == NT_INT64)
            out[i] = (float)pow(base, (double)((const int64_t *)operands[1].data)[at]);
        else
            out[i] = powf(base, ((const float *)operands[1].data)[at]);
    }
}

static void execute(const nt_cpu_job *job, const nt_cpu_instruction *instruction,
                    const nt_cpu_block *operands, void *out, size_t count)
{
    const nt_cpu_chain *chain = job->step->compiled;
    nt_dtype first_dtype = chain->code[instruction->operands[0]].dtype;
    switch (instruction->kind) {
    case NT_CPU_DO_UNARY:
        job->kernels->unary(instruction->unary, instruction->clamp, operands[0].data, out, count);
        break;
    case NT_CPU_DO_BINARY:
        if (first_dtype == NT_INT64)
            nt_cpu_combine_integers(instruction->binary, operands[0], operands[1], out, count);
        else
            job->kernels->binary(instruction->binary, instruction->clamp, floats_of(operands[0]),
                                 floats_of(operands[1]), out, count);
        break;
    case NT_CPU_DO_SELECT:
        if (instruction->dtype == NT_INT64)
            nt_cpu_select_integers(operands, out, count);
        else
            job->kernels->select(floats_of(operands[0]), floats_of(operands[1]), floats_of(operands[2]), out,
                                 count);
        break;
    case NT_CPU_DO_CONVERT:
        nt_cpu_convert(first_dtype, operands[0].data, instruction->dtype, out, count);
        break;
    case NT_CPU_DO_POWER:
        raise_to_powers(operands, chain->code[instruction->operands[1]].dtype, out, count);
        break;
    default:
        for (size_t i = 0; i < count; i++)
            ((float *)out)[i] = instruction->function(((const float *)operands[0].data)[i]);
    }
}

/* The output never repeats, since along any stretch of it some input varies. */
static void run_block(const nt_cpu_job *job, state *states, size_t begin, size_t count)
{
    const nt_cpu_chain *chain = job->step->compiled;
    const blocking *b = job->plan->prepared;
    char *buffers = (char *)states + states_bytes(chain);
    for (size_t i = 0; i < chain->length; i++) {
        const nt_cpu_instruction *instruction = &chain->code[i];
        if (instruction->kind == NT_CPU_DO_INPUT) {
            const struct source *source = &b->sources[instruction->input];
            fetch(&source->strided, begin, count, buffers + source->buffer * b->buffer_bytes, &states[i]);
        }
        if (instruction->n_operands == 0)
            continue;
        nt_cpu_block operands[3];
        bool repeats = true;
        for (size_t k = 0; k < 3; k++) { /* the first stands in for those that it doesn't have */
            operands[k] = states[instruction->operands[k < instruction->n_operands ? k : 0]].block;
            repeats = repeats && operands[k].repeats;
        }
        char *out = i + 1 < chain->length ? buffers + instruction->buffer * b->buffer_bytes
                                          : (char *)nt_cpu_output(job) + begin * b->output_element_bytes;
        execute(job, instruction, operands, out, repeats ? 1 : count);
        states[i].block = (nt_cpu_block){ out, repeats };
    }
}

static void run_blocks(const nt_cpu_job *job, nt_cpu_range range)
{
    const nt_cpu_chain *chain = job->step->compiled;
    const blocking *b = job->plan->prepared;
    state *states = nt_cpu_worker_work(job, range.worker);
    for (size_t i = 0; i < chain->length; i++) {
        const nt_cpu_instruction *instruction = &chain->code[i];
        if (instruction->kind == NT_CPU_DO_INPUT)
            states[i] = (state){ .input = nt_cpu_input(job, instruction->input) };
        else if (instruction->kind == NT_CPU_DO_CONSTANT)
            states[i].block = (nt_cpu_block){ &instruction->number, true };
    }
    for (size_t i = range.begin; i < range.end; i++) {
        size_t start = i % b->blocks_per_span * b->block;
        run_block(job, states, i / b->blocks_per_span * b->span + start,
                  nt_cpu_min(b->block, b->span - start));
    }
}

static nt_status run_chain(const nt_cpu_job *job)
{
    const blocking *b = job->plan->prepared;
    nt_cpu_parallel(job, b->n_blocks, b->span / b->blocks_per_span * b->element_cost, run_blocks);
    return NT_OK;
}

const nt_cpu_op nt_cpu_op_chain = { .name = "elementwise", .prepare = prepare_chain, .run = run_chain };
