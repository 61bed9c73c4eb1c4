/* Terms become an automaton, which follows all of its paths through the text at once. */
#include "ops/regex.h"

#include "base/error.h"
#include "base/utf8.h"

enum {
    MAX_TERMS = 100000, /* with each repeat written out */
    NO_CHARACTER = NT_LAST_CODE_POINT + 1,
    LONG_S = 0x17F,
    KELVIN_SIGN = 0x212A
};

/* It takes a character or tests an anchor, as its term says. One without a term is a fork, or the end. */
typedef struct state {
    const nt_term *term;
    struct state *next;
    struct state *other;
    size_t last_step; /* at which it was reached */
} state;

struct nt_regex {
    nt_arena *arena;
    size_t n_terms;
    size_t n_states;
    state *start;
    state *end;
    size_t step;
    state **reached; /* in this step */
    state **waiting; /* for the next character */
};

static nt_status add_state(nt_regex *r, state wanted, state **added)
{
    r->n_states++;
    *added = nt_arena_copy(r->arena, &wanted, 1, sizeof wanted);
    return *added ? NT_OK : NT_ERR_MEMORY;
}

/* These put the term's states before *first, and then point that at them. */
static nt_status prepend(nt_regex *r, const nt_term *term, state **first);

static nt_status prepend_any(nt_regex *r, const nt_term *term, state **first)
{
    state *after = *first;
    NT_TRY(prepend(r, term->parts.items[0], first));
    for (size_t i = 1; i < term->parts.count; i++) {
        state *choice = after;
        NT_TRY(prepend(r, term->parts.items[i], &choice));
        NT_TRY(add_state(r, (state){ .next = choice, .other = *first }, first));
    }
    return NT_OK;
}

static nt_status prepend_repeat(nt_regex *r, const nt_term *term, state **first)
{
    const nt_term *part = term->parts.items[0];
    state *after = *first;
    if (term->most == NT_UNKNOWN) {
        NT_TRY(add_state(r, (state){ .other = after }, first));
        (*first)->next = *first;
        NT_TRY(prepend(r, part, &(*first)->next));
    }
    for (int i = term->least; i < term->most; i++) {
        NT_TRY(prepend(r, part, first));
        NT_TRY(add_state(r, (state){ .next = *first, .other = after }, first));
    }
    for (int i = 0; i < term->least; i++)
        NT_TRY(prepend(r, part, first));
    return NT_OK;
}

static nt_status prepend(nt_regex *r, const nt_term *term, state **first)
{
    if (++r->n_terms > MAX_TERMS)
        return nt_fail(NT_ERR_UNSUPPORTED, "the pattern is too large");
    switch (term->kind) {
    case NT_TERM_ALL:
        for (size_t i = term->parts.count; i-- > 0;)
            NT_TRY(prepend(r, term->parts.items[i], first));
        return NT_OK;
    case NT_TERM_ANY:
        return prepend_any(r, term, first);
    case NT_TERM_REPEAT:
        return prepend_repeat(r, term, first);
    default:
        return add_state(r, (state){ .term = term, .next = *first }, first);
    }
}

nt_status nt_regex_compile(nt_arena *arena, nt_string pattern, nt_regex **regex)
{
    nt_term *term = NULL;
    NT_TRY(nt_regex_parse(arena, pattern, &term));
    nt_regex *r = nt_arena_copy(arena, &(nt_regex){ .arena = arena }, 1, sizeof *r);
    if (!r)
        return NT_ERR_MEMORY;
    NT_TRY(add_state(r, (state){ 0 }, &r->end));
    r->start = r->end;
    NT_TRY(prepend(r, term, &r->start));
    r->reached = nt_arena_alloc(arena, r->n_states, sizeof(state *));
    r->waiting = nt_arena_alloc(arena, r->n_states, sizeof(state *));
    *regex = r;
    return r->reached && r->waiting ? NT_OK : NT_ERR_MEMORY;
}

/* Matching */

static bool is_letter(uint32_t code)
{
    return (code >= 'a' && code <= 'z') || (code >= 'A' && code <= 'Z');
}

static bool is_in_word(uint32_t code)
{
    return is_letter(code) || (code >= '0' && code <= '9') || code == '_';
}

static bool lists(const nt_term *set, uint32_t code)
{
    for (size_t i = 0; i < set->parts.count; i++) {
        const nt_code_range *range = set->parts.items[i];
        if (code >= range->first && code <= range->last)
            return true;
    }
    return false;
}

/* Two characters beyond ASCII are other cases of letters in it. */
static bool takes(const nt_term *set, uint32_t code)
{
    if (set->ignores_case && (code == LONG_S || code == KELVIN_SIGN))
        code = code == LONG_S ? 's' : 'k';
    bool has_other_case = set->ignores_case && is_letter(code) && lists(set, code ^ ('a' ^ 'A'));
    return (has_other_case || lists(set, code)) != set->is_negated;
}

static bool holds_between(nt_term_kind anchor, uint32_t before, uint32_t after)
{
    switch (anchor) {
    case NT_TERM_TEXT_START:
        return before == NO_CHARACTER;
    case NT_TERM_TEXT_END:
        return after == NO_CHARACTER;
    case NT_TERM_LINE_START:
        return before == NO_CHARACTER || before == '\n';
    case NT_TERM_LINE_END:
        return after == NO_CHARACTER || after == '\n';
    default:
        return (is_in_word(before) != is_in_word(after)) == (anchor == NT_TERM_WORD_EDGE);
    }
}

static size_t reach(const nt_regex *r, size_t n_reached, state *s)
{
    if (!s || s->last_step == r->step)
        return n_reached;
    s->last_step = r->step;
    r->reached[n_reached] = s;
    return n_reached + 1;
}

/* Goes from the waiting states as far as it can between two characters, and lists those that follow `after`.
 */
static size_t advance(nt_regex *r, size_t n_waiting, uint32_t before, uint32_t after)
{
    size_t n_reached = 0;
    r->step++;
    for (size_t i = 0; i < n_waiting; i++)
        n_reached = reach(r, n_reached, r->waiting[i]);
    n_waiting = 0;
    for (size_t i = 0; i < n_reached; i++) {
        const state *s = r->reached[i];
        if (s->term && s->term->kind == NT_TERM_SET) {
            if (takes(s->term, after))
                r->waiting[n_waiting++] = s->next;
        } else if (!s->term || holds_between(s->term->kind, before, after)) {
            n_reached = reach(r, reach(r, n_reached, s->next), s->other);
        }
    }
    return n_waiting;
}

bool nt_regex_matches(nt_regex *regex, nt_string text)
{
    uint32_t before = NO_CHARACTER;
    size_t n_waiting = 1;
    regex->waiting[0] = regex->start;
    for (size_t at = 0; at < text.size && n_waiting > 0;) {
        uint32_t code = 0;
        size_t length = nt_utf8_decode(text.data + at, text.size - at, &code);
        if (length == 0)
            return false;
        n_waiting = advance(regex, n_waiting, before, code);
        before = code;
        at += length;
    }
    advance(regex, n_waiting, before, NO_CHARACTER);
    return regex->end->last_step == regex->step;
}
