/* The notation for ops that fixture.h describes. */
#include <stdlib.h>

#include "base/text.h"
#include "ir/attr.h"
#include "tests/support/fixture.h"

enum {
    MAX_ATTRS = 8
};

static void *allocated(void *memory)
{
    if (!memory)
        ck_abort_msg("the test ran out of memory");
    return memory;
}

/* Ends `text` at the first `mark`, and returns what follows that. */
static char *cut_at(char *text, char mark)
{
    char *found = strchr(text, mark);
    if (!found)
        ck_abort_msg("expected '%c' in \"%s\"", mark, text);
    *found = '\0';
    return found + 1;
}

static const char *const *split_names(nt_arena *arena, const char *text, size_t *count)
{
    const char **names = allocated(nt_arena_alloc(arena, strlen(text) + 1, sizeof *names));
    nt_span name;
    *count = 0;
    for (const char *cursor = nt_first_item(text); nt_next_item(&cursor, &name);)
        names[(*count)++] = allocated(nt_arena_strndup(arena, name.start, name.size));
    return names;
}

static nt_attr parse_ints(nt_arena *arena, const char *name, char *text)
{
    cut_at(text, ']');
    size_t count = 0;
    const char *const *items = split_names(arena, text, &count);
    int64_t *numbers = allocated(nt_arena_alloc(arena, count, sizeof *numbers));
    for (size_t i = 0; i < count; i++)
        numbers[i] = strtoll(items[i], NULL, 10);
    return nt_attr_ints(name, numbers, count);
}

static nt_attr parse_attr(nt_arena *arena, char *text)
{
    char *value = cut_at(text, '=');
    if (*value == '[')
        return parse_ints(arena, text, value + 1);
    if (*value == '\'') {
        cut_at(value + 1, '\'');
        return nt_attr_string(text, value + 1);
    }
    if (strchr(value, '.'))
        return nt_attr_float(text, strtof(value, NULL));
    return nt_attr_int(text, strtoll(value, NULL, 10));
}

nt_status parse_op(nt_net *net, const char *text)
{
    nt_arena arena;
    nt_arena_init(&arena, &nt_system_allocator);
    char *outputs = allocated(nt_arena_strdup(&arena, text));
    char *type = cut_at(outputs, '=');
    char *inputs = cut_at(type, '(');
    char *rest = cut_at(inputs, ')');

    nt_attr attrs[MAX_ATTRS];
    nt_net_op op = { .struct_size = sizeof op, .attrs = attrs };
    type += strspn(type, " ");
    if (strstr(type, "::")) {
        op.domain = type;
        type = cut_at(type, ':') + 1;
    }
    op.type = type;
    op.inputs = split_names(&arena, inputs, &op.n_inputs);
    op.outputs = split_names(&arena, outputs, &op.n_outputs);
    char *state = NULL;
    for (char *attr = strtok_r(rest, " ", &state); attr; attr = strtok_r(NULL, " ", &state)) {
        ck_assert_uint_lt(op.n_attrs, MAX_ATTRS);
        attrs[op.n_attrs++] = parse_attr(&arena, attr);
    }
    nt_status status = nt_net_add_op(net, &op);
    nt_arena_clear(&arena);
    return status;
}
