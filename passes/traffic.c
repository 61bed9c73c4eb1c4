/* A sweep visits each pair of neighbouring partitions of a backend. An op of the early one may be put off to
 * the late one, along with all that reads from it before then; host ops among those go behind the late one.
 *
 * A value costs extra just if the ops of the pair that touch it end up in both: one more import, and an
 * export too if nothing else needs it. So the best choice is a minimum cut, with "moves" as the source. */
#include "passes/traffic.h"

#include "eval/work.h"
#include "passes/min_cut.h"

enum {
    SWEEPS = 2,           /* an op that moves may free its writers, which the sweep has passed */
    NOMINAL_SIZE = 32,    /* of a symbol with no bound */
    NOMINAL_BYTES = 4096, /* of a value with no known shape */
    STEPS_PER_OP = 1000   /* keeps the sweep linear; a cut that runs out is valid, and no worse than it was */
};

static const double most_bytes = 1e11; /* so that sums fit */
static const size_t no_op = SIZE_MAX;

typedef struct op_state {
    size_t next; /* in its stage */
    size_t node; /* in the pair's network: its own if it may move, or else NT_SINK */
    bool is_grouped;
} op_state;

typedef struct stage {
    size_t first;
    size_t count;
} stage;

/* A value's two nodes in the network, of which `entry` is the first. */
typedef struct value_state {
    size_t pair; /* the number of the one that they belong to */
    size_t entry;
} value_state;

typedef struct sweep {
    const nt_lowered *lowered;
    size_t turns;
    size_t *stage_of;
    stage *stages;
    op_state *ops;
    value_state *values;
    size_t n_pairs; /* that have been begun */
    int64_t budget;
} sweep;

typedef struct pair {
    size_t early;
    size_t late;
    size_t host_behind; /* the host's first stage after `late` */
    nt_list candidates; /* of nt_vertex: the ops of `early`, and the host's between the two */
    nt_network network;
} pair;

/* Sizes */

/* What a run moves: nothing of a weight. */
static int64_t bytes_of(const nt_ir_value *value)
{
    if (!value || value->is_constant)
        return 0;
    if (!nt_type_is_known(&value->type))
        return NOMINAL_BYTES;
    bool is_guess = false;
    double bytes = nt_value_bytes(value, NOMINAL_SIZE, &is_guess);
    return (int64_t)(bytes < most_bytes ? bytes : most_bytes);
}

/* Which ops may move */

static bool is_hosts(const sweep *s, size_t number)
{
    return (number - 1) % s->turns == 0;
}

static bool is_candidate(const sweep *s, const pair *p, const nt_vertex *vertex)
{
    size_t number = s->stage_of[vertex->index];
    return number == p->early || (number > p->early && number < p->late && is_hosts(s, number));
}

static size_t destination_of(const sweep *s, const pair *p, const nt_vertex *vertex)
{
    return s->stage_of[vertex->index] == p->early ? p->late : p->host_behind;
}

static bool must_stay(const sweep *s, const pair *p, const nt_vertex *vertex)
{
    size_t destination = destination_of(s, p, vertex);
    bool ends_partition = destination == p->late && s->lowered->ops[vertex->index].is_sized_late;
    for (size_t i = 0; i < vertex->op->n_outputs; i++) {
        for (size_t k = 0; vertex->writes[i] && k < vertex->writes[i]->readers.count; k++) {
            const nt_vertex *reader = vertex->writes[i]->readers.items[k];
            if (!is_candidate(s, p, reader) && s->stage_of[reader->index] < destination + ends_partition)
                return true;
        }
    }
    return s->ops[vertex->index].is_grouped;
}

static nt_status list_candidates(sweep *s, pair *p)
{
    for (size_t number = p->early; number < p->late; number++) {
        if (number != p->early && !is_hosts(s, number))
            continue;
        for (size_t i = s->stages[number].first; i != no_op; i = s->ops[i].next)
            NT_TRY(nt_list_push(p->network.arena, &p->candidates, &s->lowered->flow.vertices[i]));
    }
    s->budget -= (int64_t)p->candidates.count;
    return NT_OK;
}

/* What stays holds back all that it reads from. Most ops are settled so, which keeps the network small. */
static nt_status number_movable_ops(sweep *s, pair *p)
{
    nt_list staying = { 0 };
    for (size_t i = 0; i < p->candidates.count; i++) {
        const nt_vertex *vertex = p->candidates.items[i];
        s->ops[vertex->index].node = must_stay(s, p, vertex) ? NT_SINK : NT_SOURCE;
        if (s->ops[vertex->index].node == NT_SINK)
            NT_TRY(nt_list_push(p->network.arena, &staying, vertex));
    }
    for (size_t i = 0; i < staying.count; i++) {
        const nt_vertex *vertex = staying.items[i];
        for (size_t k = 0; k < vertex->n_reads; k++) {
            const nt_vertex *writer = vertex->reads[k] ? vertex->reads[k]->writer : NULL;
            if (!writer || !is_candidate(s, p, writer) || s->ops[writer->index].node == NT_SINK)
                continue;
            s->ops[writer->index].node = NT_SINK;
            NT_TRY(nt_list_push(p->network.arena, &staying, writer));
        }
    }
    for (size_t i = 0; i < p->candidates.count; i++) {
        op_state *op = &s->ops[((const nt_vertex *)p->candidates.items[i])->index];
        if (op->node != NT_SINK)
            op->node = p->network.n_nodes++;
    }
    return NT_OK;
}

/* The network */

static bool stays_inside_pair(const sweep *s, const pair *p, const nt_edge *edge)
{
    if (edge->is_output || !edge->writer || s->stage_of[edge->writer->index] != p->early)
        return false;
    for (size_t i = 0; i < edge->readers.count; i++) {
        size_t number = s->stage_of[((const nt_vertex *)edge->readers.items[i])->index];
        if (number != p->early && number != p->late)
            return false;
    }
    return true;
}

/* All that touch a value lead into its first node, and its second leads to them all. So the arc between the
 * two is cut just if they are on both sides. Only the values of ops that may move need nodes. */
static nt_status touch_value(sweep *s, pair *p, const nt_edge *edge, size_t node)
{
    if (!edge)
        return NT_OK;
    value_state *value = &s->values[edge->index];
    if (value->pair != s->n_pairs) {
        int64_t bytes = node > NT_SINK ? bytes_of(nt_edge_value(s->lowered, edge)) : 0;
        if (bytes == 0)
            return NT_OK;
        *value = (value_state){ .pair = s->n_pairs, .entry = p->network.n_nodes };
        p->network.n_nodes += 2;
        NT_TRY(nt_network_connect(&p->network, value->entry, value->entry + 1,
                                  stays_inside_pair(s, p, edge) ? 2 * bytes : bytes));
    }
    NT_TRY(nt_network_connect(&p->network, node, value->entry, NT_UNCUTTABLE));
    return nt_network_connect(&p->network, value->entry + 1, node, NT_UNCUTTABLE);
}

static nt_status touch_values(sweep *s, pair *p, size_t index, size_t node)
{
    const nt_vertex *vertex = &s->lowered->flow.vertices[index];
    for (size_t i = 0; i < vertex->n_reads; i++)
        NT_TRY(touch_value(s, p, vertex->reads[i], node));
    for (size_t i = 0; i < vertex->op->n_outputs; i++)
        NT_TRY(touch_value(s, p, vertex->writes[i], node));
    return NT_OK;
}

/* If an op moves, so must its readers. */
static nt_status tie_to_writers(const sweep *s, pair *p, const nt_vertex *vertex)
{
    for (size_t i = 0; i < vertex->n_reads; i++) {
        const nt_vertex *writer = vertex->reads[i] ? vertex->reads[i]->writer : NULL;
        if (writer && is_candidate(s, p, writer) && s->ops[writer->index].node != NT_SINK)
            NT_TRY(nt_network_connect(&p->network, s->ops[writer->index].node, s->ops[vertex->index].node,
                                      NT_UNCUTTABLE));
    }
    return NT_OK;
}

static nt_status build_network(sweep *s, pair *p)
{
    for (size_t i = 0; i < p->candidates.count; i++) {
        const nt_vertex *vertex = p->candidates.items[i];
        size_t node = s->ops[vertex->index].node;
        if (node == NT_SINK)
            continue;
        NT_TRY(tie_to_writers(s, p, vertex));
        if (s->stage_of[vertex->index] == p->early)
            NT_TRY(touch_values(s, p, vertex->index, node));
    }
    for (size_t i = s->stages[p->early].first; i != no_op; i = s->ops[i].next) {
        if (s->ops[i].node == NT_SINK)
            NT_TRY(touch_values(s, p, i, NT_SINK));
    }
    for (size_t i = s->stages[p->late].first; i != no_op; i = s->ops[i].next)
        NT_TRY(touch_values(s, p, i, NT_SOURCE));
    return NT_OK;
}

/* The sweep */

static void add_to_stage(const sweep *s, size_t index, size_t number)
{
    s->stage_of[index] = number;
    s->ops[index].next = s->stages[number].first;
    s->stages[number].first = index;
    s->stages[number].count++;
}

static size_t count_left(const sweep *s, const pair *p, const bool *moves)
{
    size_t count = 0;
    for (size_t i = s->stages[p->early].first; i != no_op; i = s->ops[i].next)
        count += !moves[s->ops[i].node];
    return count;
}

static void move_ops(const sweep *s, const pair *p, const bool *moves)
{
    for (size_t i = 0; i < p->candidates.count; i++)
        s->stages[s->stage_of[((const nt_vertex *)p->candidates.items[i])->index]] = (stage){ no_op, 0 };
    for (size_t i = 0; i < p->candidates.count; i++) {
        const nt_vertex *vertex = p->candidates.items[i];
        bool is_moved = moves[s->ops[vertex->index].node];
        add_to_stage(s, vertex->index, is_moved ? destination_of(s, p, vertex) : s->stage_of[vertex->index]);
    }
}

static nt_status settle_pair(sweep *s, pair *p, size_t min_ops)
{
    s->n_pairs++;
    NT_TRY(list_candidates(s, p));
    NT_TRY(number_movable_ops(s, p));
    if (p->network.n_nodes == 2)
        return NT_OK;
    NT_TRY(build_network(s, p));
    const bool *moves = NULL;
    NT_TRY(nt_network_cut(&p->network, &s->budget, &moves));
    if (!moves)
        return NT_OK;
    size_t left = count_left(s, p, moves);
    if (left == 0 || left >= min_ops) /* or else the rest would lose their backend */
        move_ops(s, p, moves);
    return NT_OK;
}

/* Partitions under min_ops are going back to the host, so they neither give nor take. */
static nt_status sweep_stages(nt_rewrite *rw, sweep *s, size_t last)
{
    int64_t option = rw->env.settings.number[NT_OPTION_MIN_OPS];
    size_t min_ops = option > 1 ? (size_t)option : 1;
    nt_arena scratch;
    nt_arena_init(&scratch, &rw->arena.allocator);
    nt_status status = NT_OK;
    for (size_t early = 1; early < last && status == NT_OK && s->budget > 0; early++) {
        if (is_hosts(s, early) || s->stages[early].count < min_ops)
            continue;
        size_t late = early + s->turns;
        while (late <= last && s->stages[late].count < min_ops)
            late += s->turns;
        if (late > last)
            continue;
        pair p = { .early = early,
                   .late = late,
                   .host_behind = late + s->turns - (late - 1) % s->turns,
                   .network = { .arena = &scratch, .n_nodes = 2 } };
        status = settle_pair(s, &p, min_ops);
        nt_arena_clear(&scratch);
    }
    return status;
}

nt_status nt_lessen_traffic(nt_rewrite *rw, const nt_scope *scope, const nt_components *components,
                            size_t *stage_of)
{
    const nt_flow *flow = &scope->lowered->flow;
    sweep s = { .lowered = scope->lowered,
                .turns = rw->backends.count + 1,
                .stage_of = stage_of,
                .budget = (int64_t)flow->n_vertices * STEPS_PER_OP };
    size_t last = 0;
    for (size_t i = 0; i < flow->n_vertices; i++)
        last = stage_of[i] > last ? stage_of[i] : last;
    if (last <= s.turns + 1)
        return NT_OK; /* no backend has had two turns */

    size_t n_stages = last + s.turns + 1;
    s.stages = nt_arena_alloc(&rw->arena, n_stages, sizeof *s.stages);
    s.ops = nt_arena_alloc(&rw->arena, flow->n_vertices, sizeof *s.ops);
    s.values = nt_arena_alloc(&rw->arena, flow->edges.count, sizeof *s.values);
    if (!s.stages || !s.ops || !s.values)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < n_stages; i++)
        s.stages[i].first = no_op;
    for (size_t i = 0; i < flow->n_vertices; i++) {
        add_to_stage(&s, i, stage_of[i]);
        if (components->component_of[i] != i)
            s.ops[i].is_grouped = s.ops[components->component_of[i]].is_grouped = true;
    }
    for (int i = 0; i < SWEEPS; i++)
        NT_TRY(sweep_stages(rw, &s, last));
    return NT_OK;
}
