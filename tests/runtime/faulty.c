#include "tests/runtime/faulty.h"

#include <inttypes.h>

#include "base/context.h"
#include "base/error.h"
#include "base/text.h"

test_backend first;
test_backend second;
flaws first_flaws;
flaws second_flaws;
simulated_device device;
fixture *f;
char logged[LOG_SIZE];
static nt_text_buffer log_buffer;

nt_status check_graph(test_backend *self, const nt_graph *graph)
{
    flaws *own = self->user;
    size_t n_clashing = 0;
    own->attempts++;
    for (size_t i = 0; i < graph->n_nodes; i++) {
        int64_t position = graph->nodes[i]->source->net_pos;
        n_clashing += own->clashes[position];
        if (own->is_culprit[position])
            return nt_host_fail(graph->host, own->status, "internal compiler error");
        for (size_t k = 0; k < graph->nodes[i]->n_bodies; k++)
            NT_TRY(check_graph(self, graph->nodes[i]->bodies[k]->graph));
    }
    if (n_clashing > 1 || (own->most_nodes > 0 && graph->n_nodes > own->most_nodes))
        return nt_host_fail(graph->host, own->status, "out of registers");
    return NT_OK;
}

static nt_status open_card(test_backend *self, nt_host *host)
{
    flaws *own = self->user;
    return ++own->opens > own->broken_opens ? NT_OK : nt_host_fail(host, NT_ERR_BACKEND, "no card");
}

static void keep_warning(void *user, nt_log_level level, const char *message)
{
    (void)user;
    if (level == NT_LOG_WARNING)
        nt_text_append(&log_buffer, "%s\n", message);
}

void set_up(void)
{
    first_flaws = second_flaws = (flaws){ .status = NT_ERR_BACKEND };
    first =
        (test_backend){ .name = "a", .on_compile = check_graph, .on_open = open_card, .user = &first_flaws };
    second = (test_backend){ .name = "b", .on_compile = check_graph, .user = &second_flaws };
    device = (simulated_device){ .name = "card", .types = "Add,Neg" };
    log_buffer = nt_text_begin(logged, sizeof logged);
}

void tear_down(void)
{
    fixture_end(f);
    ck_assert_uint_eq(first.releases, first.compiles + first.loads);
    ck_assert_uint_eq(first.plan_releases, first.prepares);
    assert_device_is_clean(&device);
}

void begin(nt_format format, const char *backends)
{
    f = fixture_begin_with(format, &first);
    f->ctx->log = keep_warning;
    assert_ok(test_backend_register(f->ctx, &second));
    assert_ok(simulated_register(f->ctx, &device));
    set_option(f, "backends", backends);
    set_option(f, "strict_compile", NULL);
}

void build_chain(nt_format format, const char *backends, const char *shape, int count)
{
    begin(format, backends);
    add_input(f, "v0", shape);
    for (int i = 0; i < count; i++) {
        add_weight(f, text_of(f, "w%d", i), tensor_of(f, "2", FLOATS(1, 2)));
        add_op(f, "v%d = Add(v%d, w%d)", i + 1, i, i);
    }
    add_outputs(f, text_of(f, "v%d", count));
}

void cut_chain(const char *backends, int count)
{
    build_chain(NT_FORMAT_ONNX, backends, "2", count);
    transform(f);
}

void check_chain(int count)
{
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(5, 7)))[0], "2", FLOATS(5 + count, 7 + 2 * count));
}

nt_status create(void)
{
    nt_predictor_release(f->predictor);
    return nt_predictor_create(f->ws, f->net, NULL, &f->predictor);
}

const char *final_cut(void)
{
    nt_report_release(f->report);
    assert_ok(nt_predictor_report(predictor_of(f), &f->report));
    const char *text = "";
    for (size_t i = 0; i < nt_report_partition_count(f->report); i++) {
        const nt_partition *p = nt_report_partition_at(f->report, i);
        text = text_of(f, "%s%s%s[%" PRId64 "-%" PRId64 "]", text, i ? " " : "", p->backend, p->ops[0],
                       p->ops[p->n_ops - 1]);
    }
    return text;
}
