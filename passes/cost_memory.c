/* Fits a backend's ops into its memory: the weights of all its partitions, and the activations of the
 * fullest. For each of a few caps on activations, ops are admitted by their worth per byte of weights, and
 * the cap that keeps the most worth is taken. */
#include <math.h>
#include <stdlib.h>

#include "passes/components.h"
#include "passes/cost.h"

enum {
    N_CAPS = 32,
    DOUBLINGS_PER_RANK = 4,
    EXACT_ATTEMPTS = 4,    /* that aim at the whole of the memory */
    SHRINKING_ATTEMPTS = 8 /* that follow, and aim at less and less, and at last at none */
};

static const double cap_step = 0.8;

/* An op, or a group of them, which stays or goes whole. */
typedef struct unit {
    nt_scope *scope;
    nt_list vertices;
    nt_list weights;             /* of nt_ir_value */
    double inner_weights;        /* the bytes of those in its bodies */
    double activations;          /* bytes that are live while it runs */
    double gain;                 /* in seconds */
    double traffic;              /* the seconds that it would take to move its operands */
    const struct unit *previous; /* in the order that they run, or NULL */
    bool is_pinned;
    double rank; /* rises with its worth per byte */
    size_t order;
    bool is_kept;
} unit;

typedef struct fitter {
    const nt_cost_model *model;
    nt_arena *arena;
    nt_list units;
    size_t *paid_in; /* as the core graph's values: the last count that included it */
    size_t n_counts;
    double peak; /* of activations */
    bool is_guess;

    /* A call holds its inputs throughout, but they leave with their readers. So at first an op answers only
     * for those in use, and in later attempts for all that are read up to it. */
    bool is_hopeful;
} fitter;

typedef struct scope_state {
    nt_scope *scope;
    nt_components components;
    unit **unit_of;      /* as the vertices, for those that lead a component */
    size_t *last_reader; /* as the edges: its place in the partition at hand; SIZE_MAX to outlive it */
    bool *is_live;       /* as the edges */
    bool *is_input;      /* likewise */
} scope_state;

static double bytes_of(fitter *f, const nt_ir_value *value)
{
    return nt_value_bytes(value, f->model->assumed_size, &f->is_guess);
}

/* Measuring */

static nt_status add_op(fitter *f, const scope_state *s, const nt_vertex *vertex, double activations)
{
    unit **slot = &s->unit_of[s->components.component_of[vertex->index]];
    if (!*slot) {
        *slot =
            nt_arena_copy(f->arena, &(unit){ .scope = s->scope, .order = f->units.count }, 1, sizeof(unit));
        if (!*slot)
            return NT_ERR_MEMORY;
        (*slot)->previous = f->units.count > 0 ? f->units.items[f->units.count - 1] : NULL;
        NT_TRY(nt_list_push(f->arena, &f->units, *slot));
    }
    unit *u = *slot;
    const nt_lowered *lowered = s->scope->lowered;
    nt_op_cost cost = nt_cost_of_op(f->model, lowered, vertex);
    bool has_bodies = lowered->ops[vertex->index].control;
    u->activations = fmax(u->activations, activations);
    u->gain += cost.host_seconds - cost.device_seconds;
    u->is_pinned = u->is_pinned || cost.is_pinned;
    u->inner_weights += has_bodies ? cost.work.weight_bytes : 0;
    for (size_t i = 0; i < vertex->n_reads; i++) {
        const nt_ir_value *value = nt_edge_value(lowered, vertex->reads[i]);
        u->traffic += nt_transfer_seconds(f->model, value);
        if (value && value->is_constant && (!has_bodies || i < vertex->op->n_inputs))
            NT_TRY(nt_list_push(f->arena, &u->weights, value));
    }
    for (size_t i = 0; i < vertex->op->n_outputs; i++)
        u->traffic += nt_transfer_seconds(f->model, nt_edge_value(lowered, vertex->writes[i]));
    return nt_list_push(f->arena, &u->vertices, vertex);
}

static void mark_lifetimes(const scope_state *s, const nt_stage *stage)
{
    for (size_t i = 0; i < stage->vertices.count; i++) {
        const nt_vertex *vertex = stage->vertices.items[i];
        for (size_t k = 0; k < vertex->n_reads + vertex->op->n_outputs; k++) {
            const nt_edge *edge =
                k < vertex->n_reads ? vertex->reads[k] : vertex->writes[k - vertex->n_reads];
            if (edge) {
                s->last_reader[edge->index] = i;
                s->is_live[edge->index] = false;
                s->is_input[edge->index] = false;
            }
        }
    }
    for (size_t i = 0; i < stage->inputs.count; i++)
        s->is_input[((const nt_edge *)stage->inputs.items[i])->index] = true;
    for (size_t i = 0; i < stage->outputs.count; i++)
        s->last_reader[((const nt_edge *)stage->outputs.items[i])->index] = SIZE_MAX;
}

/* Bytes, at one point of a partition. */
typedef struct usage {
    double inputs; /* that have been read so far */
    double inputs_in_use;
    double results;
} usage;

static void begin_lives(fitter *f, const scope_state *s, nt_edge *const *edges, size_t count, usage *used)
{
    for (size_t i = 0; i < count; i++) {
        const nt_ir_value *value = nt_edge_value(s->scope->lowered, edges[i]);
        if (!value || value->is_constant || s->is_live[edges[i]->index])
            continue;
        s->is_live[edges[i]->index] = true;
        double bytes = bytes_of(f, value);
        if (s->is_input[edges[i]->index]) {
            used->inputs += bytes;
            used->inputs_in_use += bytes;
        } else {
            used->results += bytes;
        }
    }
}

static void end_lives(fitter *f, const scope_state *s, nt_edge *const *edges, size_t count, size_t place,
                      usage *used)
{
    for (size_t i = 0; i < count; i++) {
        if (!edges[i] || !s->is_live[edges[i]->index] || s->last_reader[edges[i]->index] != place)
            continue;
        s->is_live[edges[i]->index] = false;
        double *total = s->is_input[edges[i]->index] ? &used->inputs_in_use : &used->results;
        *total -= bytes_of(f, nt_edge_value(s->scope->lowered, edges[i]));
    }
}

static nt_status add_partition(fitter *f, const scope_state *s, const nt_stage *stage)
{
    usage used = { 0 };
    double most_results = 0;
    mark_lifetimes(s, stage);
    for (size_t i = 0; i < stage->vertices.count; i++) {
        const nt_vertex *vertex = stage->vertices.items[i];
        begin_lives(f, s, vertex->reads, vertex->n_reads, &used);
        begin_lives(f, s, vertex->writes, vertex->op->n_outputs, &used);
        most_results = fmax(most_results, used.results);
        NT_TRY(add_op(f, s, vertex, used.results + (f->is_hopeful ? used.inputs_in_use : used.inputs)));
        end_lives(f, s, vertex->reads, vertex->n_reads, i, &used);
        end_lives(f, s, vertex->writes, vertex->op->n_outputs, i, &used);
    }
    f->peak = fmax(f->peak, used.inputs + most_results);
    return NT_OK;
}

static nt_status add_scope(fitter *f, nt_scope *scope)
{
    const nt_flow *flow = &scope->lowered->flow;
    scope_state s = { .scope = scope,
                      .unit_of = nt_arena_alloc(f->arena, flow->n_vertices, sizeof(unit *)),
                      .last_reader = nt_arena_alloc(f->arena, flow->edges.count, sizeof(size_t)),
                      .is_live = nt_arena_alloc(f->arena, flow->edges.count, sizeof(bool)),
                      .is_input = nt_arena_alloc(f->arena, flow->edges.count, sizeof(bool)) };
    if (!s.unit_of || !s.last_reader || !s.is_live || !s.is_input)
        return NT_ERR_MEMORY;
    NT_TRY(nt_find_components(f->arena, flow, &scope->claims, &s.components));
    for (size_t i = 0; i < scope->stages.count; i++) {
        const nt_stage *stage = scope->stages.items[i];
        if (stage->backend == f->model->backend)
            NT_TRY(add_partition(f, &s, stage));
    }
    return NT_OK;
}

/* Adds the unit's weights to the count at hand, and gives the bytes of those that it lacked. If those are
 * more than `room`, they are left out again. */
static double count_weights(fitter *f, const unit *u, double room)
{
    enum {
        ON_TRIAL = 1
    };
    size_t paid = 2 * f->n_counts;
    double bytes = u->inner_weights;
    for (size_t i = 0; i < u->weights.count; i++) {
        const nt_ir_value *value = u->weights.items[i];
        if (f->paid_in[value->id] < paid) {
            f->paid_in[value->id] = paid + ON_TRIAL;
            bytes += bytes_of(f, value);
        }
    }
    for (size_t i = 0; i < u->weights.count; i++) {
        size_t *mark = &f->paid_in[((const nt_ir_value *)u->weights.items[i])->id];
        if (*mark == paid + ON_TRIAL)
            *mark = bytes <= room ? paid : 0;
    }
    return bytes;
}

static double all_weights(fitter *f)
{
    double bytes = 0;
    f->n_counts++;
    for (size_t i = 0; i < f->units.count; i++)
        bytes += count_weights(f, f->units.items[i], INFINITY);
    return bytes;
}

/* Choosing */

/* The logarithm of its worth per byte. Evicting an op from among others also costs its traffic. */
static double density_of(fitter *f, const unit *u)
{
    f->n_counts++;
    double bytes = count_weights(f, u, INFINITY);
    if (u->is_pinned || bytes == 0)
        return INFINITY;
    double worth = u->gain + u->traffic;
    return worth > 0 ? log2(worth / bytes) : -(double)INFINITY;
}

/* Ranks are coarse, and centred on the ops that gain most, so that a net's like layers tie, and neighbours
 * stay together. */
static void rank_units(fitter *f)
{
    double sum = 0;
    double gains = 0;
    for (size_t i = 0; i < f->units.count; i++) {
        unit *u = f->units.items[i];
        u->rank = density_of(f, u);
        if (isfinite(u->rank) && u->gain > 0) {
            sum += u->gain * u->rank;
            gains += u->gain;
        }
    }
    double centre = gains > 0 ? sum / gains : 0;
    for (size_t i = 0; i < f->units.count; i++) {
        unit *u = f->units.items[i];
        u->rank = round((u->rank - centre) / DOUBLINGS_PER_RANK);
    }
}

static int by_falling_rank(const void *left, const void *right)
{
    const unit *a = *(void *const *)left;
    const unit *b = *(void *const *)right;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return a->order < b->order ? -1 : a->order > b->order;
}

/* The most activations of any unit that has at most `cap`. */
static double fullest_under(const fitter *f, double cap)
{
    double most = 0;
    for (size_t i = 0; i < f->units.count; i++) {
        const unit *u = f->units.items[i];
        most = u->activations <= cap ? fmax(most, u->activations) : most;
    }
    return most;
}

typedef struct admission {
    double cap;
    size_t n_pinned;
    size_t n_kept;
    double gain;
} admission;

static admission admit(fitter *f, double limit, double cap)
{
    admission a = { .cap = cap };
    double reserve = fullest_under(f, cap);
    if (!f->is_hopeful && reserve == fullest_under(f, INFINITY))
        reserve = f->peak;
    double room = limit - reserve;
    f->n_counts++;
    for (size_t i = 0; i < f->units.count; i++) {
        unit *u = f->units.items[i];
        double bytes = u->activations <= cap ? count_weights(f, u, room) : (double)INFINITY;
        u->is_kept = bytes <= room;
        if (u->previous && (u->previous->activations <= cap) != (u->activations <= cap))
            a.gain -= u->traffic / 2; /* the cap makes a boundary here */
        if (!u->is_kept)
            continue;
        room -= bytes;
        a.n_kept++;
        a.n_pinned += u->is_pinned;
        a.gain += fmax(u->gain, 0);
    }
    return a;
}

static bool is_better(const admission *a, const admission *b)
{
    if (a->n_pinned != b->n_pinned)
        return a->n_pinned > b->n_pinned;
    return a->gain != b->gain ? a->gain > b->gain : a->n_kept > b->n_kept;
}

/* Sets is_kept. As the whole doesn't fit, only a hopeful choice can keep every unit. */
static void choose(fitter *f, double limit)
{
    rank_units(f);
    qsort((void *)f->units.items, f->units.count, sizeof *f->units.items, by_falling_rank);
    double cap = fullest_under(f, limit);
    admission best = admit(f, limit, cap);
    for (int i = 1; i < N_CAPS && cap > 0; i++) {
        cap = fullest_under(f, cap * cap_step);
        admission rival = admit(f, limit, cap);
        if (is_better(&rival, &best))
            best = rival;
    }
    admit(f, limit, best.cap);
}

/* Evicting */

static const char *explain(const fitter *f, double weights)
{
    const char *note = nt_assumption_note(f->arena, f->model, f->is_guess);
    if (!note)
        return NULL;
    return nt_arena_printf(f->arena,
                           "it doesn't fit on %s, which has %.4g MB: with it, weights would take %.4g MB and "
                           "activations %.4g MB%s",
                           f->model->backend->vtable.name, (double)f->model->device.memory_bytes / 1e6,
                           weights / 1e6, f->peak / 1e6, note);
}

static int by_order(const void *left, const void *right)
{
    const unit *a = *(void *const *)left;
    const unit *b = *(void *const *)right;
    return a->order < b->order ? -1 : a->order > b->order;
}

static nt_status evict_the_rest(nt_rewrite *rw, const fitter *f, const char *reason)
{
    qsort((void *)f->units.items, f->units.count, sizeof *f->units.items, by_order);
    nt_scope *changed = NULL;
    for (size_t i = 0; i < f->units.count; i++) {
        const unit *u = f->units.items[i];
        if (u->is_kept)
            continue;
        if (changed && changed != u->scope)
            NT_TRY(nt_cut_scope(rw, changed));
        changed = u->scope;
        for (size_t k = 0; k < u->vertices.count; k++)
            NT_TRY(nt_evict(rw, u->scope, u->vertices.items[k], reason));
    }
    return changed ? nt_cut_scope(rw, changed) : NT_OK;
}

nt_status nt_evict_for_memory(nt_rewrite *rw, nt_arena *scratch, const nt_cost_model *model, int attempt,
                              bool *was_too_full)
{
    fitter f = { .model = model,
                 .arena = scratch,
                 .is_hopeful = attempt == 0,
                 .paid_in = nt_arena_alloc(scratch, rw->lowered->graph->values.count, sizeof(size_t)) };
    if (!f.paid_in)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < rw->scopes.count; i++)
        NT_TRY(add_scope(&f, rw->scopes.items[i]));
    double weights = all_weights(&f);
    double limit = (double)model->device.memory_bytes;
    if (f.units.count == 0 || weights + f.peak <= limit)
        return NT_OK;
    *was_too_full = true;
    double slack = attempt < EXACT_ATTEMPTS ? 0 : ldexp(1, attempt - EXACT_ATTEMPTS - SHRINKING_ATTEMPTS);
    choose(&f, limit * (1 - slack));
    return evict_the_rest(rw, &f, explain(&f, weights));
}
