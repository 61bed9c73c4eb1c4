/* The parsers of shape hints, blocklists and the values of options. */
#include "tests/fuzz/fuzz.h"

typedef struct parsers {
    nt_shape_hints *hints;
    nt_blocklist *blocklist;
    nt_options *options;
} parsers;

static void parse_as_all(void *user, const char *line)
{
    const parsers *p = user;
    nt_shape_hints_parse(p->hints, line);
    nt_shape_hints_parse_caffe2(p->hints, line);
    nt_blocklist_parse_positions(p->blocklist, line);
    nt_blocklist_add_types(p->blocklist, line);
    nt_blocklist_add_inputs(p->blocklist, line);
    nt_options_set(p->options, "shape_buckets", line);
    nt_options_set(p->options, "backends", line);
    nt_options_set(p->options, "min_ops", line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    nt_source text = { .data = data, .size = size };
    nt_context *ctx = fuzz_context();
    parsers p = { 0 };
    fuzz_require(nt_shape_hints_create(ctx, &p.hints));
    fuzz_require(nt_blocklist_create(ctx, &p.blocklist));
    fuzz_require(nt_options_create(ctx, &p.options));
    nt_shape_hints_load(p.hints, &text);
    fuzz_each_line(text, parse_as_all, &p);
    nt_options_release(p.options);
    nt_blocklist_release(p.blocklist);
    nt_shape_hints_release(p.hints);
    nt_context_release(ctx);
    return 0;
}
