/* A place that gets its turn takes every op that is ready for it, and the host gets a turn after each
 * partition. With one backend an op then reaches the nth partition only if some path to it has n separate
 * supported runs, so no cut has fewer.
 *
 * With several, the fewest partitions are a shortest common supersequence, which is NP-hard. The turn goes to
 * the backend whose ready ops have the most partitions still ahead of them. */
#include "passes/stages.h"

static const size_t none = SIZE_MAX;

/* A component, at the index that `component_of` gives. */
typedef struct unit {
    size_t first;     /* of its ops, in the components' order */
    size_t n_waiting; /* reads of its ops from units that have no stage yet */
    size_t ahead;     /* partitions on the worst path from it, its own included */
    size_t held_by;   /* a stage that it must come after */
    size_t next;      /* in its queue */
    size_t turn;
} unit;

typedef struct queue {
    size_t first;
    size_t most_ahead;
    size_t n_most_ahead;
} queue;

typedef struct stager {
    const nt_lowered *lowered;
    const nt_components *components;
    unit *units;
    queue *ready; /* by turn */
    size_t turns;
    size_t *stage_of;
} stager;

static unit *unit_of(const stager *s, const nt_vertex *vertex)
{
    return &s->units[s->components->component_of[vertex->index]];
}

static bool is_folded(const stager *s, const nt_vertex *vertex)
{
    return s->lowered->ops[vertex->index].state == NT_OP_FOLDED;
}

/* A partition is sized before it runs, so it can't go on from a result that only running sizes. */
static bool ends_partition(const stager *s, const nt_vertex *vertex)
{
    return unit_of(s, vertex)->turn != 0 && s->lowered->ops[vertex->index].is_sized_late;
}

/* Counts what `vertex`'s readers wait for, and looks ahead through them. */
static void link_to_readers(const stager *s, const nt_vertex *vertex)
{
    unit *own = unit_of(s, vertex);
    for (size_t i = 0; i < vertex->op->n_outputs; i++) {
        for (size_t k = 0; vertex->writes[i] && k < vertex->writes[i]->readers.count; k++) {
            unit *reader = unit_of(s, vertex->writes[i]->readers.items[k]);
            if (reader == own)
                continue;
            reader->n_waiting++;
            bool is_apart = own->turn != 0 && (reader->turn != own->turn || ends_partition(s, vertex));
            if (reader->ahead + is_apart > own->ahead)
                own->ahead = reader->ahead + is_apart;
        }
    }
}

static void describe_units(const nt_rewrite *rw, const stager *s, const nt_decision *decisions)
{
    for (size_t i = s->lowered->flow.n_vertices; i-- > 0;) {
        const nt_vertex *vertex = s->components->order[i];
        const nt_backend *backend = decisions[vertex->index].backend;
        unit *own = unit_of(s, vertex);
        own->first = i;
        own->turn = backend ? nt_priority_of(rw, backend) + 1 : 0;
        if (backend && own->ahead == 0)
            own->ahead = 1;
        s->stage_of[vertex->index] = 0;
        if (!is_folded(s, vertex))
            link_to_readers(s, vertex);
    }
}

static void enqueue(const stager *s, unit *ready)
{
    queue *q = &s->ready[ready->turn];
    ready->next = q->first;
    q->first = (size_t)(ready - s->units);
    if (ready->ahead > q->most_ahead)
        *q = (queue){ .first = q->first, .most_ahead = ready->ahead };
    q->n_most_ahead += ready->ahead == q->most_ahead;
}

static void release_readers(const stager *s, const nt_vertex *vertex, size_t stage)
{
    for (size_t i = 0; i < vertex->op->n_outputs; i++) {
        for (size_t k = 0; vertex->writes[i] && k < vertex->writes[i]->readers.count; k++) {
            unit *reader = unit_of(s, vertex->writes[i]->readers.items[k]);
            if (reader == unit_of(s, vertex))
                continue;
            if (ends_partition(s, vertex))
                reader->held_by = stage;
            if (--reader->n_waiting == 0)
                enqueue(s, reader);
        }
    }
}

static void place_unit(const stager *s, const unit *placed, size_t stage)
{
    for (size_t i = placed->first; i < s->lowered->flow.n_vertices; i++) {
        const nt_vertex *vertex = s->components->order[i];
        if (unit_of(s, vertex) != placed)
            break;
        s->stage_of[vertex->index] = stage;
        release_readers(s, vertex, stage);
    }
}

static void fill_stage(const stager *s, size_t round, size_t turn)
{
    size_t stage = round * s->turns + turn + 1;
    queue *q = &s->ready[turn];
    size_t held = none;
    while (q->first != none) {
        size_t index = q->first;
        unit *taken = &s->units[index];
        q->first = taken->next;
        if (taken->held_by == stage) {
            taken->next = held;
            held = index;
        } else {
            place_unit(s, taken, stage);
        }
    }
    *q = (queue){ .first = none };
    while (held != none) {
        unit *waiting = &s->units[held];
        held = waiting->next;
        enqueue(s, waiting);
    }
}

/* 0 if no backend has an op ready. */
static size_t most_urgent_turn(const stager *s)
{
    size_t best = 0;
    for (size_t turn = 1; turn < s->turns; turn++) {
        const queue *q = &s->ready[turn];
        const queue *rival = &s->ready[best];
        if (q->most_ahead > rival->most_ahead ||
            (q->most_ahead == rival->most_ahead && q->n_most_ahead > rival->n_most_ahead))
            best = turn;
    }
    return best;
}

static size_t fill_stages(const stager *s)
{
    for (size_t turn = 0; turn < s->turns; turn++)
        s->ready[turn].first = none;
    for (size_t i = 0; i < s->lowered->flow.n_vertices; i++) {
        bool leads_unit = s->components->component_of[i] == i;
        if (leads_unit && s->units[i].n_waiting == 0 && !is_folded(s, &s->lowered->flow.vertices[i]))
            enqueue(s, &s->units[i]);
    }
    for (size_t n_partitions = 0;; n_partitions++) {
        fill_stage(s, n_partitions, 0);
        size_t turn = most_urgent_turn(s);
        if (turn == 0)
            return n_partitions;
        fill_stage(s, n_partitions, turn);
    }
}

nt_status nt_assign_stages(const nt_rewrite *rw, const nt_scope *scope, const nt_decision *decisions,
                           const nt_components *components, size_t *stage_of, size_t *n_partitions)
{
    nt_arena scratch;
    nt_arena_init(&scratch, &rw->arena.allocator);
    stager s = { .lowered = scope->lowered, .components = components, .turns = rw->backends.count + 1 };
    s.stage_of = stage_of;
    s.units = nt_arena_alloc(&scratch, scope->lowered->flow.n_vertices, sizeof *s.units);
    s.ready = nt_arena_alloc(&scratch, s.turns, sizeof *s.ready);
    nt_status status = s.units && s.ready ? NT_OK : NT_ERR_MEMORY;
    if (status == NT_OK) {
        describe_units(rw, &s, decisions);
        *n_partitions = fill_stages(&s);
    }
    nt_arena_clear(&scratch);
    return status;
}

nt_status nt_count_partitions(const nt_rewrite *rw, const nt_scope *scope, const nt_decision *decisions,
                              size_t *n_partitions)
{
    const nt_flow *flow = &scope->lowered->flow;
    nt_arena scratch;
    nt_arena_init(&scratch, &rw->arena.allocator);
    nt_components singles;
    size_t *stage_of = nt_arena_alloc(&scratch, flow->n_vertices, sizeof *stage_of);
    nt_status status =
        stage_of ? nt_find_components(&scratch, flow, &(nt_list){ 0 }, &singles) : NT_ERR_MEMORY;
    if (status == NT_OK)
        status = nt_assign_stages(rw, scope, decisions, &singles, stage_of, n_partitions);
    nt_arena_clear(&scratch);
    return status;
}
