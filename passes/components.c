/* Tarjan's strongly connected components, without recursion. An op leads to those that it reads from, and
 * each member of a group to the next, in a ring. */
#include "passes/components.h"

#include "base/error.h"

typedef struct visit {
    nt_list partners;
    const nt_vertex *parent;
    size_t next;   /* among its reads, and then its partners */
    size_t number; /* from 1, in order of discovery */
    size_t lowest;
    bool is_done;
} visit;

typedef struct search {
    nt_components *found;
    visit *visits;
    const nt_vertex **stack;
    size_t n_stacked;
    size_t n_numbered;
    size_t n_ordered;
} search;

static void enter(search *s, const nt_vertex *vertex, const nt_vertex *parent)
{
    visit *v = &s->visits[vertex->index];
    v->parent = parent;
    v->number = v->lowest = ++s->n_numbered;
    s->stack[s->n_stacked++] = vertex;
}

static void leave(search *s, const nt_vertex *vertex)
{
    const visit *v = &s->visits[vertex->index];
    if (v->parent && v->lowest != v->number) {
        visit *parent = &s->visits[v->parent->index];
        parent->lowest = v->lowest < parent->lowest ? v->lowest : parent->lowest;
        return;
    }
    const nt_vertex *member = NULL;
    while (member != vertex) {
        member = s->stack[--s->n_stacked];
        s->visits[member->index].is_done = true;
        s->found->component_of[member->index] = vertex->index;
        s->found->order[s->n_ordered++] = member;
    }
}

static const nt_vertex *successor(const nt_vertex *vertex, const visit *v, size_t index)
{
    if (index >= vertex->n_reads)
        return v->partners.items[index - vertex->n_reads];
    return vertex->reads[index] ? vertex->reads[index]->writer : NULL;
}

static void search_from(search *s, const nt_vertex *vertex)
{
    enter(s, vertex, NULL);
    while (vertex) {
        visit *v = &s->visits[vertex->index];
        if (v->next == vertex->n_reads + v->partners.count) {
            leave(s, vertex);
            vertex = v->parent;
            continue;
        }
        const nt_vertex *next = successor(vertex, v, v->next++);
        const visit *other = next ? &s->visits[next->index] : NULL;
        if (other && other->number == 0) {
            enter(s, next, vertex);
            vertex = next;
        } else if (other && !other->is_done && other->number < v->lowest) {
            v->lowest = other->number;
        }
    }
}

nt_status nt_find_components(nt_arena *arena, const nt_flow *flow, const nt_list *claims,
                             nt_components *found)
{
    size_t count = flow->n_vertices;
    found->order = nt_arena_alloc(arena, count, sizeof(nt_vertex *));
    found->component_of = nt_arena_alloc(arena, count, sizeof(size_t));
    if (!found->order || !found->component_of)
        return NT_ERR_MEMORY;
    if (claims->count == 0) {
        for (size_t i = 0; i < count; i++) {
            found->order[i] = &flow->vertices[i];
            found->component_of[i] = i;
        }
        return NT_OK;
    }
    search s = { .found = found,
                 .visits = nt_arena_alloc(arena, count, sizeof(visit)),
                 .stack = nt_arena_alloc(arena, count, sizeof(nt_vertex *)) };
    if (!s.visits || !s.stack)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < claims->count; i++) {
        const nt_list *members = &((const nt_claim *)claims->items[i])->members;
        for (size_t k = 0; k < members->count; k++) {
            const nt_vertex *member = members->items[k];
            NT_TRY(nt_list_push(arena, &s.visits[member->index].partners,
                                members->items[(k + 1) % members->count]));
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (s.visits[i].number == 0)
            search_from(&s, &flow->vertices[i]);
    }
    return NT_OK;
}
