/* Chooses the ops of each partition that pay. An op costs its time where it runs, and a value costs a
 * transfer if it is touched on both sides, so but for launches the best choice is a minimum cut. A few such
 * choices are estimated in full, launches included, and the fastest is taken. */
#include <math.h>

#include "passes/components.h"
#include "passes/cost.h"
#include "passes/min_cut.h"

enum {
    HOST = NT_SOURCE, /* the cut makes this side as small as it can, so ties stay offloaded */
    DEVICE = NT_SINK,
    FIRST_OP_NODE = 2,
    STEPS_PER_CUT = 200000, /* these keep the work linear */
    STEPS_PER_TOUCH = 200
};

static const double ticks_per_second = 1e12;
static const double most_ticks = 1e17;
static const double entry_share = 0.1; /* of a partition's time on the host: too little to tell from error */

typedef struct op_state {
    const nt_vertex *vertex;
    nt_op_cost cost;
    size_t leader; /* of the ops that must stay together */
    size_t piece;  /* leads towards the root of its connected piece */
    size_t runs;   /* partitions on the worst path to it */
    bool is_slight_entry;
} op_state;

typedef struct value_state {
    const nt_edge *edge;
    double seconds;
    bool is_outside; /* it comes from, or goes to, something beyond the partition */
    bool is_on_host;
    bool is_on_device;
} value_state;

/* An op reads or writes a value. */
typedef struct touch {
    size_t op;
    size_t value;
} touch;

typedef struct partition {
    const nt_cost_model *model;
    const nt_scope *scope;
    nt_arena *arena;
    size_t *op_of;    /* as the scope's vertices; stale for those of other partitions */
    size_t *value_of; /* as its edges, likewise */
    op_state *ops;
    size_t n_ops;
    value_state *values;
    size_t n_values;
    touch *touches; /* by op */
    size_t n_touches;
    bool is_guess;
} partition;

typedef struct choice {
    const bool *is_evicted; /* as the ops */
    size_t n_evicted;
    double seconds;
    double overhead; /* the part of that in transfers and launches of partitions */
} choice;

/* Describing a partition */

static value_state *find_value(const partition *p, const nt_edge *edge)
{
    size_t index = p->value_of[edge->index];
    return index < p->n_values && p->values[index].edge == edge ? &p->values[index] : NULL;
}

/* NULL unless the partition computes the edge. */
static op_state *find_writer(const partition *p, const nt_edge *edge)
{
    if (!edge || !edge->writer)
        return NULL;
    size_t index = p->op_of[edge->writer->index];
    return index < p->n_ops && p->ops[index].vertex == edge->writer ? &p->ops[index] : NULL;
}

static void add_touches(partition *p, size_t op, nt_edge *const *edges, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const nt_ir_value *value = nt_edge_value(p->scope->lowered, edges[i]);
        if (!value || value->is_constant)
            continue;
        if (!find_value(p, edges[i])) {
            p->value_of[edges[i]->index] = p->n_values;
            p->values[p->n_values++] =
                (value_state){ .edge = edges[i], .seconds = nt_transfer_seconds(p->model, value) };
        }
        p->touches[p->n_touches++] = (touch){ op, p->value_of[edges[i]->index] };
    }
}

static void mark_outside(const partition *p, const nt_list *edges)
{
    for (size_t i = 0; i < edges->count; i++) {
        value_state *value = find_value(p, edges->items[i]);
        if (value)
            value->is_outside = true;
    }
}

static nt_status describe(partition *p, const nt_stage *stage, const nt_components *components)
{
    size_t n_operands = 0;
    for (size_t i = 0; i < stage->vertices.count; i++) {
        const nt_vertex *vertex = stage->vertices.items[i];
        p->op_of[vertex->index] = i;
        n_operands += vertex->n_reads + vertex->op->n_outputs;
    }
    p->n_ops = stage->vertices.count;
    p->ops = nt_arena_alloc(p->arena, p->n_ops, sizeof *p->ops);
    p->values = nt_arena_alloc(p->arena, n_operands, sizeof *p->values);
    p->touches = nt_arena_alloc(p->arena, n_operands, sizeof *p->touches);
    if (!p->ops || !p->values || !p->touches)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < p->n_ops; i++) {
        const nt_vertex *vertex = stage->vertices.items[i];
        p->ops[i] = (op_state){ .vertex = vertex,
                                .cost = nt_cost_of_op(p->model, p->scope->lowered, vertex),
                                .leader = p->op_of[components->component_of[vertex->index]] };
        p->is_guess = p->is_guess || p->ops[i].cost.work.is_guess;
        add_touches(p, i, vertex->reads, vertex->n_reads);
        add_touches(p, i, vertex->writes, vertex->op->n_outputs);
    }
    mark_outside(p, &stage->inputs);
    mark_outside(p, &stage->outputs);
    return NT_OK;
}

/* Whether it only streams through what ops on the host have just computed. */
static bool is_cheap_entry(const partition *p, const op_state *op)
{
    const nt_work *work = &op->cost.work;
    if (work->weight_bytes > 0 || work->flops > work->bytes_written || work->bytes_written == 0)
        return false;
    for (size_t i = 0; i < op->vertex->n_reads; i++) {
        const nt_edge *edge = op->vertex->reads[i];
        if (edge && (!edge->writer || p->scope->decisions[edge->writer->index].backend))
            return false;
    }
    return true;
}

static void mark_slight_entries(const partition *p)
{
    double allowance = 0;
    for (size_t i = 0; i < p->n_ops; i++)
        allowance += entry_share * p->ops[i].cost.host_seconds;
    for (op_state *op = p->ops; op < p->ops + p->n_ops; op++) {
        double saving = op->cost.host_seconds - op->cost.device_seconds;
        op->is_slight_entry = saving >= 0 && saving < allowance && is_cheap_entry(p, op);
        if (op->is_slight_entry)
            allowance -= saving;
    }
}

/* Estimates */

/* What offloading the op is credited with. A slight entry stays only if it spares some traffic. */
static double gain_of(const op_state *op)
{
    return op->is_slight_entry ? -1 / ticks_per_second : op->cost.host_seconds - op->cost.device_seconds;
}

/* An evicted op between two that stay splits the partition. */
static size_t count_launches(const partition *p, const bool *is_evicted)
{
    size_t most = 0;
    for (size_t i = 0; i < p->n_ops; i++) {
        op_state *op = &p->ops[i];
        op->runs = !is_evicted[i];
        for (size_t k = 0; k < op->vertex->n_reads; k++) {
            const op_state *writer = find_writer(p, op->vertex->reads[k]);
            size_t runs = writer ? writer->runs + (!is_evicted[i] && is_evicted[writer - p->ops]) : 0;
            op->runs = runs > op->runs ? runs : op->runs;
        }
        most = op->runs > most ? op->runs : most;
    }
    return most;
}

static choice estimate(const partition *p, const bool *is_evicted)
{
    choice c = { .is_evicted = is_evicted };
    c.overhead = p->model->device.partition_seconds * (double)count_launches(p, is_evicted);
    for (value_state *value = p->values; value < p->values + p->n_values; value++) {
        value->is_on_host = value->is_outside;
        value->is_on_device = false;
    }
    for (const touch *t = p->touches; t < p->touches + p->n_touches; t++) {
        p->values[t->value].is_on_host |= is_evicted[t->op];
        p->values[t->value].is_on_device |= !is_evicted[t->op];
    }
    for (const value_state *value = p->values; value < p->values + p->n_values; value++)
        c.overhead += value->is_on_host && value->is_on_device ? value->seconds : 0;
    for (size_t i = 0; i < p->n_ops; i++) {
        c.n_evicted += is_evicted[i];
        c.seconds += is_evicted[i] ? p->ops[i].cost.host_seconds : p->ops[i].cost.device_seconds;
    }
    c.seconds += c.overhead;
    return c;
}

/* Its time, with slight entries counted as gain_of has them. */
static double score(const partition *p, const choice *c)
{
    double total = c->overhead;
    for (size_t i = 0; i < p->n_ops; i++) {
        if (c->is_evicted[i] && p->ops[i].cost.is_pinned)
            return INFINITY;
        total -= c->is_evicted[i] ? 0 : gain_of(&p->ops[i]);
    }
    return total;
}

static void consider(const partition *p, const bool *is_evicted, choice *best)
{
    choice rival = estimate(p, is_evicted);
    if (score(p, &rival) < score(p, best))
        *best = rival;
}

/* Choices */

static nt_status connect_for(nt_network *network, size_t from, size_t to, double seconds)
{
    int64_t ticks = llround(fmin(seconds * ticks_per_second, most_ticks));
    return ticks > 0 ? nt_network_connect(network, from, to, ticks) : NT_OK;
}

static nt_status add_ops(const partition *p, nt_network *network)
{
    for (const op_state *op = p->ops; op < p->ops + p->n_ops; op++) {
        size_t node = FIRST_OP_NODE + op->leader;
        if (op->cost.is_pinned)
            NT_TRY(nt_network_connect(network, node, DEVICE, NT_UNCUTTABLE));
        else if (gain_of(op) > 0)
            NT_TRY(connect_for(network, node, DEVICE, gain_of(op)));
        else
            NT_TRY(connect_for(network, HOST, node, -gain_of(op)));
    }
    return NT_OK;
}

/* A value is two nodes, and the arc between them is cut if it is touched on both sides. */
static nt_status add_values(const partition *p, nt_network *network, double toll)
{
    size_t first = FIRST_OP_NODE + p->n_ops;
    for (size_t i = 0; i < p->n_values; i++) {
        NT_TRY(connect_for(network, first + 2 * i, first + 2 * i + 1, p->values[i].seconds + toll));
        if (p->values[i].is_outside)
            NT_TRY(nt_network_connect(network, HOST, first + 2 * i, NT_UNCUTTABLE));
    }
    for (const touch *t = p->touches; t < p->touches + p->n_touches; t++) {
        size_t node = FIRST_OP_NODE + p->ops[t->op].leader;
        NT_TRY(nt_network_connect(network, node, first + 2 * t->value, NT_UNCUTTABLE));
        NT_TRY(nt_network_connect(network, first + 2 * t->value + 1, node, NT_UNCUTTABLE));
    }
    return NT_OK;
}

/* `toll` is added to each transfer, to stand for the launches that come with it. */
static nt_status consider_cut(const partition *p, double toll, choice *best)
{
    nt_network network = { .arena = p->arena, .n_nodes = FIRST_OP_NODE + p->n_ops + 2 * p->n_values };
    int64_t budget = STEPS_PER_CUT + STEPS_PER_TOUCH * (int64_t)p->n_touches;
    const bool *is_with_host = NULL;
    bool *is_evicted = nt_arena_alloc(p->arena, p->n_ops, sizeof *is_evicted);
    NT_TRY(is_evicted ? add_ops(p, &network) : NT_ERR_MEMORY);
    NT_TRY(add_values(p, &network, toll));
    NT_TRY(nt_network_cut(&network, &budget, &is_with_host));
    if (!is_with_host)
        return NT_OK;
    for (size_t i = 0; i < p->n_ops; i++)
        is_evicted[i] = is_with_host[FIRST_OP_NODE + p->ops[i].leader];
    consider(p, is_evicted, best);
    return NT_OK;
}

static size_t piece_of(const partition *p, size_t op)
{
    while (p->ops[op].piece != op) {
        p->ops[op].piece = p->ops[p->ops[op].piece].piece;
        op = p->ops[op].piece;
    }
    return op;
}

static void join(const partition *p, size_t a, size_t b)
{
    size_t root = piece_of(p, b);
    p->ops[piece_of(p, a)].piece = root;
}

/* Evicts each connected piece that loses. A cut finds these too, unless it runs out of steps. */
static nt_status consider_pieces(const partition *p, choice *best)
{
    double *gains = nt_arena_alloc(p->arena, p->n_ops, sizeof *gains);
    size_t *toucher = nt_arena_alloc(p->arena, p->n_values, sizeof *toucher);
    bool *is_evicted = nt_arena_alloc(p->arena, p->n_ops, sizeof *is_evicted);
    if (!gains || !toucher || !is_evicted)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < p->n_ops; i++)
        p->ops[i].piece = i;
    for (size_t i = 0; i < p->n_ops; i++)
        join(p, i, p->ops[i].leader);
    for (const touch *t = p->touches; t < p->touches + p->n_touches; t++)
        toucher[t->value] = t->op;
    for (const touch *t = p->touches; t < p->touches + p->n_touches; t++)
        join(p, t->op, toucher[t->value]);

    for (size_t i = 0; i < p->n_values; i++)
        gains[piece_of(p, toucher[i])] -= p->values[i].is_outside ? p->values[i].seconds : 0;
    for (size_t i = 0; i < p->n_ops; i++)
        gains[piece_of(p, i)] += p->ops[i].cost.is_pinned ? (double)INFINITY : gain_of(&p->ops[i]);
    for (size_t i = 0; i < p->n_ops; i++)
        is_evicted[i] = gains[piece_of(p, i)] < 0;
    consider(p, is_evicted, best);
    return NT_OK;
}

/* Evicting */

static const char *explain(const partition *p, const choice *whole, const choice *best)
{
    const char *name = p->model->backend->vtable.name;
    const char *note = nt_assumption_note(p->arena, p->model, p->is_guess);
    if (!note)
        return NULL;
    if (best->n_evicted == p->n_ops)
        return nt_arena_printf(p->arena,
                               "it doesn't pay on %s: its partition would take %.3g ms (%.3g ms of that for "
                               "transfers and the launch), and %.3g ms on the host%s",
                               name, 1e3 * whole->seconds, 1e3 * whole->overhead, 1e3 * best->seconds, note);
    double saving = whole->seconds - best->seconds;
    return nt_arena_printf(p->arena,
                           "it %s on %s: its partition would take %.3g ms whole, and %.3g ms %s with %zu of "
                           "its %zu ops on the host%s",
                           saving > 0 ? "doesn't pay" : "saves too little", name, 1e3 * whole->seconds,
                           1e3 * fabs(saving), saving > 0 ? "less" : "more", best->n_evicted, p->n_ops, note);
}

/* Sets reasons[index] for each vertex that is to go. */
static nt_status weigh_partition(const partition *p, const char **reasons)
{
    bool *none = nt_arena_alloc(p->arena, p->n_ops, sizeof *none);
    bool *all = nt_arena_alloc(p->arena, p->n_ops, sizeof *all);
    if (!none || !all)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < p->n_ops; i++)
        all[i] = true;
    const choice whole = estimate(p, none);
    choice best = whole;
    consider(p, all, &best);
    NT_TRY(consider_pieces(p, &best));
    NT_TRY(consider_cut(p, 0, &best));
    if (p->model->device.partition_seconds > 0)
        NT_TRY(consider_cut(p, p->model->device.partition_seconds / 2, &best));
    if (best.n_evicted == 0)
        return NT_OK;
    const char *reason = explain(p, &whole, &best);
    for (size_t i = 0; i < p->n_ops; i++)
        reasons[p->ops[i].vertex->index] = best.is_evicted[i] ? reason : NULL;
    return reason ? NT_OK : NT_ERR_MEMORY;
}

nt_status nt_evict_for_speed(nt_rewrite *rw, nt_arena *scratch, const nt_cost_model *model, nt_scope *scope,
                             bool trims_entries, bool *has_evicted)
{
    const nt_flow *flow = &scope->lowered->flow;
    const partition blank = { .model = model,
                              .scope = scope,
                              .arena = scratch,
                              .op_of = nt_arena_alloc(scratch, flow->n_vertices, sizeof(size_t)),
                              .value_of = nt_arena_alloc(scratch, flow->edges.count, sizeof(size_t)) };
    const char **reasons = nt_arena_alloc(scratch, flow->n_vertices, sizeof *reasons);
    if (!blank.op_of || !blank.value_of || !reasons)
        return NT_ERR_MEMORY;
    nt_components components;
    NT_TRY(nt_find_components(scratch, flow, &scope->claims, &components));
    for (size_t i = 0; i < scope->stages.count; i++) {
        const nt_stage *stage = scope->stages.items[i];
        if (stage->backend != model->backend)
            continue;
        partition p = blank;
        NT_TRY(describe(&p, stage, &components));
        if (trims_entries)
            mark_slight_entries(&p);
        NT_TRY(weigh_partition(&p, reasons));
    }
    for (size_t i = 0; i < flow->n_vertices; i++) {
        if (!reasons[i])
            continue;
        NT_TRY(nt_evict(rw, scope, &flow->vertices[i], reasons[i]));
        *has_evicted = true;
    }
    return *has_evicted ? nt_cut_scope(rw, scope) : NT_OK;
}
