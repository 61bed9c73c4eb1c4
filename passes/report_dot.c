/* A report as a Graphviz picture, of a size that doesn't grow with the net's. */
#include "base/checked.h"
#include "formats/output.h"
#include "passes/report_folds.h"
#include "passes/report_labels.h"

enum {
    MOST_ARROWS_IN = 4 /* to one box, unless it is an op */
};

typedef struct arrow {
    nt_sketch_link link; /* between ends that are shown */
    bool goes_round;     /* to a later turn of a fold */
    bool is_hidden;
} arrow;

typedef struct picture {
    nt_writing w;
    const nt_report *report;
    nt_arena scratch;
    nt_folding folding;
    nt_list arrows;
    nt_list backends; /* their names, in order of appearance */
} picture;

/* Arrows */

/* The end that stands for this one, and the turn of its fold that this one is in. */
static size_t shown_end(const picture *p, size_t end, const nt_fold **fold, size_t *turn)
{
    if (end < NT_FIRST_END || p->report->sketch.is_detailed)
        return end;
    size_t run = end - NT_FIRST_END;
    if (run >= p->folding.end)
        return NT_FIRST_END + p->folding.end;
    *fold = nt_fold_of(&p->folding, run);
    *turn = (run - (*fold)->first) / (*fold)->period;
    return end - *turn * (*fold)->period;
}

static arrow arrow_for(const picture *p, nt_sketch_link link)
{
    const nt_fold *from_fold = NULL;
    const nt_fold *to_fold = NULL;
    size_t from_turn = 0;
    size_t to_turn = 0;
    link.from = shown_end(p, link.from, &from_fold, &from_turn);
    link.to = shown_end(p, link.to, &to_fold, &to_turn);
    return (arrow){ .link = link, .goes_round = from_fold == to_fold && from_turn != to_turn };
}

/* An arrow that stands for several links has the bytes of one turn of a fold, but of all the rest. */
static nt_status list_arrows(picture *p)
{
    const nt_sketch *sketch = &p->report->sketch;
    size_t rest = sketch->is_detailed ? SIZE_MAX : NT_FIRST_END + p->folding.end;
    nt_name_map by_ends = { .arena = &p->scratch };
    for (size_t i = 0; i < sketch->n_links; i++) {
        arrow made = arrow_for(p, sketch->links[i]);
        if (made.link.from == made.link.to && !made.goes_round)
            continue;
        const size_t key[] = { made.link.from, made.link.to, made.goes_round };
        arrow *known = nt_name_map_get_bytes(&by_ends, key, sizeof key);
        if (known) {
            known->link.bytes += made.link.from == rest || made.link.to == rest ? made.link.bytes : 0;
            continue;
        }
        const void *kept_key = nt_arena_copy(&p->scratch, key, 1, sizeof key);
        known = nt_arena_copy(&p->scratch, &made, 1, sizeof made);
        NT_TRY(kept_key && known ? nt_name_map_put_bytes(&by_ends, kept_key, sizeof key, known)
                                 : NT_ERR_MEMORY);
        NT_TRY(nt_list_push(&p->scratch, &p->arrows, known));
    }
    return NT_OK;
}

static size_t hide_lightest_arrows(const picture *p)
{
    size_t n_hidden = 0;
    for (size_t i = 0; !p->report->sketch.is_detailed && i < p->arrows.count; i++) {
        arrow *a = p->arrows.items[i];
        size_t n_ahead = 0;
        for (size_t k = 0; k < p->arrows.count; k++) {
            const nt_sketch_link *other = &((const arrow *)p->arrows.items[k])->link;
            if (other->to == a->link.to)
                n_ahead += other->bytes > a->link.bytes ||
                           (other->bytes == a->link.bytes && other->from > a->link.from);
        }
        a->is_hidden = n_ahead >= MOST_ARROWS_IN && !a->link.is_call;
        n_hidden += a->is_hidden;
    }
    return n_hidden;
}

static void draw_arrow(nt_writing *w, const nt_sketch *sketch, const arrow *a)
{
    nt_write_format(w, "  n%zu -> n%zu [", a->link.from, a->link.to);
    for (size_t i = 0; sketch->is_detailed && i < sketch->n_runs; i++) {
        const nt_sketch_run *run = &sketch->runs[i];
        if (!run->is_hosts && a->link.to == NT_FIRST_END + run->first) /* so as not to cross the heading */
            nt_write_format(w, "lhead=cluster_%zu, minlen=2, ", run->partition);
    }
    if (a->link.is_call) {
        nt_write(w, "style=dotted, label=\" runs\"];\n");
        return;
    }
    nt_write(w, a->goes_round ? "style=dashed, constraint=false, label=\" " : "label=\" ");
    nt_label_amount(w, a->link.bytes, "B");
    nt_write(w, " \"];\n");
}

/* Boxes */

static const char *color_of(picture *p, const nt_sketch_run *run)
{
    static const char *const colors[] = { "#d6e8fa", "#d9f0d3", "#e7d9f2", "#ccefee", "#f5f0bd" };
    if (run->is_hosts)
        return "#fde3c8";
    const char *backend = p->report->partitions[run->partition].backend;
    size_t index = 0;
    while (index < p->backends.count && strcmp(p->backends.items[index], backend) != 0)
        index++;
    if (index == p->backends.count && p->w.status == NT_OK)
        p->w.status = nt_list_push(&p->scratch, &p->backends, backend);
    return colors[index % NT_COUNT_OF(colors)];
}

static void draw_ops(picture *p, const nt_sketch_run *run)
{
    nt_writing *w = &p->w;
    if (!run->is_hosts) {
        nt_write_format(w, "  subgraph cluster_%zu {\n  style=\"filled,rounded\"; fillcolor=\"%s\"; label=",
                        run->partition, color_of(p, run));
        nt_label_heading(w, p->report, run);
        nt_write(w, ";\n");
    }
    for (size_t i = 0; i < run->n_ops; i++) {
        nt_write_format(w, "  n%zu [fillcolor=\"%s\", label=", NT_FIRST_END + run->first + i,
                        run->is_hosts ? color_of(p, run) : "white");
        nt_label_op(w, nt_run_op(p->report, run, i));
        nt_write(w, "];\n");
    }
    nt_write(w, run->is_hosts ? "" : "  }\n");
}

static void draw_run(picture *p, size_t index)
{
    const nt_sketch_run *run = &p->report->sketch.runs[index];
    if (p->report->sketch.is_detailed) {
        draw_ops(p, run);
        return;
    }
    nt_write_format(&p->w, "  n%zu [fillcolor=\"%s\", label=", NT_FIRST_END + index, color_of(p, run));
    nt_label_run(&p->w, p->report, run);
    nt_write(&p->w, "];\n");
}

static void draw_fold(picture *p, const nt_fold *fold)
{
    if (fold->times > 1) {
        nt_write_format(&p->w,
                        "  subgraph cluster_%zu {\n  style=\"dashed,rounded\"; labeljust=l; margin=12; ",
                        fold->first);
        nt_write(&p->w, "label=");
        nt_label_fold(&p->w, p->report, fold);
        nt_write(&p->w, ";\n");
    }
    for (size_t i = 0; i < fold->period; i++)
        draw_run(p, fold->first + i);
    nt_write(&p->w, fold->times > 1 ? "  }\n" : "");
}

static void draw_ports(nt_writing *w, size_t end, const nt_list *names)
{
    if (names->count == 0)
        return;
    nt_write_format(w, "  n%zu [shape=plaintext, style=\"\", label=", end);
    nt_label_names(w, names);
    nt_write(w, "];\n");
}

static nt_status draw(picture *p)
{
    const nt_sketch *sketch = &p->report->sketch;
    nt_writing *w = &p->w;
    NT_TRY(nt_fold_runs(p->report, &p->scratch, &p->folding));
    NT_TRY(list_arrows(p));

    nt_write(w, "digraph cut {\n"
                "  graph [fontname=Helvetica, fontsize=12, labelloc=t, ranksep=0.2, pad=0.15, "
                "compound=true, color=\"#777777\"];\n"
                "  node [fontname=Helvetica, fontsize=12, shape=box, style=\"filled,rounded\", height=0.3, "
                "margin=\"0.15,0.06\", color=\"#777777\"];\n"
                "  edge [fontname=Helvetica, fontsize=10, arrowsize=0.7, color=\"#555555\"];\n"
                "  label=");
    nt_label_title(w, p->report, hide_lightest_arrows(p));
    nt_write(w, ";\n");
    draw_ports(w, NT_END_INPUTS, &sketch->inputs);
    for (size_t i = 0; i < p->folding.n_folds; i++)
        draw_fold(p, &p->folding.folds[i]);
    if (p->folding.end < sketch->n_runs) {
        nt_write_format(w, "  n%zu [fillcolor=\"#eeeeee\", label=", NT_FIRST_END + p->folding.end);
        nt_label_rest(w, p->report, p->folding.end);
        nt_write(w, "];\n");
    }
    draw_ports(w, NT_END_OUTPUTS, &sketch->outputs);
    for (size_t i = 0; i < p->arrows.count; i++) {
        const arrow *a = p->arrows.items[i];
        if (!a->is_hidden)
            draw_arrow(w, sketch, a);
    }
    nt_write(w, "}\n");
    return w->status;
}

nt_status nt_report_to_dot(const nt_report *report, char **text)
{
    if (!report || !text)
        return nt_fail(NT_ERR_ARGUMENT, "nt_report_to_dot needs a report and a place for the text");
    picture p = { .w.allocator = &report->arena.allocator, .report = report };
    nt_arena_init(&p.scratch, p.w.allocator);
    p.w.status = draw(&p);
    nt_arena_clear(&p.scratch);
    return nt_writing_finish(&p.w, text);
}

nt_status nt_report_save_dot(const nt_report *report, const char *path)
{
    if (!report || !path)
        return nt_fail(NT_ERR_ARGUMENT, "nt_report_save_dot needs a report and a path");
    char *text = NULL;
    NT_TRY(nt_report_to_dot(report, &text));
    nt_arena scratch;
    nt_arena_init(&scratch, &report->arena.allocator);
    nt_output output = { .path = path, .data = { (const uint8_t *)text, strlen(text) } };
    nt_status status = nt_write_outputs(&scratch, &output, 1);
    nt_arena_clear(&scratch);
    nt_report_free_text(report, text);
    return status;
}
