/* NonMaxSuppression. The rule has to make the selection too, to count it. */
#include <math.h>
#include <stdlib.h>

#include "ops/kernel.h"
#include "ops/rule.h"

enum {
    BOXES,
    SCORES,
    MOST_PER_CLASS,
    IOU_THRESHOLD,
    SCORE_THRESHOLD,
    N_OPERANDS
};

typedef struct candidate {
    float score;
    int64_t index;
    float low[2];
    float high[2];
} candidate;

typedef struct selection {
    const float *boxes;
    const float *scores;
    size_t n_boxes;
    size_t n_classes;
    bool is_centered;
    double most_per_class;
    float iou_threshold;
    float score_threshold; /* NaN for none */
    candidate *candidates;
} selection;

static candidate candidate_of(const float box[4], bool is_centered)
{
    candidate c = { 0 };
    for (int axis = 0; axis < 2; axis++) {
        c.low[axis] = is_centered ? box[axis] - box[axis + 2] / 2 : fminf(box[axis], box[axis + 2]);
        c.high[axis] = is_centered ? box[axis] + box[axis + 2] / 2 : fmaxf(box[axis], box[axis + 2]);
    }
    return c;
}

static float area_of(const candidate *c)
{
    return (c->high[0] - c->low[0]) * (c->high[1] - c->low[1]);
}

static bool overlaps(const candidate *a, const candidate *b, float threshold)
{
    float shared = 1;
    for (int axis = 0; axis < 2; axis++)
        shared *= fmaxf(fminf(a->high[axis], b->high[axis]) - fmaxf(a->low[axis], b->low[axis]), 0);
    return shared > 0 && shared / (area_of(a) + area_of(b) - shared) > threshold;
}

/* The best first, and of equals the earliest. */
static int compare_candidates(const void *left, const void *right)
{
    const candidate *a = left;
    const candidate *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Leaves the chosen at the start of the candidates. `list` counts the classes of all images. */
static size_t select_in_class(const selection *s, size_t list)
{
    const float *boxes = s->boxes + list / s->n_classes * s->n_boxes * 4;
    size_t count = 0;
    for (size_t i = 0; i < s->n_boxes; i++) {
        float score = s->scores[list * s->n_boxes + i];
        if (isnan(score) || score <= s->score_threshold)
            continue;
        s->candidates[count] = candidate_of(boxes + 4 * i, s->is_centered);
        s->candidates[count].score = score;
        s->candidates[count++].index = (int64_t)i;
    }
    qsort(s->candidates, count, sizeof *s->candidates, compare_candidates);

    size_t n_chosen = 0;
    for (size_t i = 0; i < count && (double)n_chosen < s->most_per_class; i++) {
        size_t rival = 0;
        while (rival < n_chosen && !overlaps(&s->candidates[i], &s->candidates[rival], s->iou_threshold))
            rival++;
        if (rival == n_chosen)
            s->candidates[n_chosen++] = s->candidates[i];
    }
    return n_chosen;
}

static double number_or(const nt_view *scalar, double fallback)
{
    return scalar ? nt_view_number(scalar, 0) : fallback;
}

/* Counts the chosen boxes, and writes those that the call's output, if it has one, has room for. */
static nt_status select_boxes(const nt_kernel_call *call, int64_t *count)
{
    const nt_view *scores = call->inputs[SCORES];
    selection s = {
        .boxes = call->inputs[BOXES]->data,
        .scores = scores->data,
        .n_classes = (size_t)scores->dims[1],
        .n_boxes = (size_t)scores->dims[2],
        .is_centered = nt_kernel_attr(call, "center_point_box")->i,
        .most_per_class = number_or(nt_kernel_input(call, MOST_PER_CLASS), 0),
        .iou_threshold = (float)number_or(nt_kernel_input(call, IOU_THRESHOLD), 0),
        .score_threshold = (float)number_or(nt_kernel_input(call, SCORE_THRESHOLD), NAN),
    };
    *count = 0;
    if (!(s.iou_threshold >= 0 && s.iou_threshold <= 1))
        return nt_fail(NT_ERR_DATA, "iou_threshold is %g, but must be from 0 to 1", (double)s.iou_threshold);
    if (scores->count == 0)
        return NT_OK;
    s.candidates = nt_alloc(call->allocator, s.n_boxes, sizeof *s.candidates);
    if (!s.candidates)
        return NT_ERR_MEMORY;

    const nt_view *y = nt_kernel_output(call, 0);
    for (size_t list = 0; list < scores->count / s.n_boxes; list++) {
        size_t n_chosen = select_in_class(&s, list);
        for (size_t i = 0; i < n_chosen; i++, ++*count) {
            int64_t row[] = { (int64_t)(list / s.n_classes), (int64_t)(list % s.n_classes),
                              s.candidates[i].index };
            if (y && *count < y->dims[0])
                memcpy((int64_t *)y->data + *count * 3, row, sizeof row);
        }
    }
    nt_free(call->allocator, s.candidates);
    return NT_OK;
}

static nt_status run_non_max_suppression(const nt_kernel_call *call)
{
    int64_t count;
    return select_boxes(call, &count);
}

static nt_status count_exactly(nt_ir_graph *graph, const nt_ir_node *node, nt_dim *count)
{
    const nt_view *views[N_OPERANDS] = { 0 };
    nt_status status = NT_OK;
    size_t n_pinned = 0;
    while (n_pinned < node->n_inputs && status == NT_OK) {
        if (node->inputs[n_pinned])
            status = nt_ir_value_pin(node->inputs[n_pinned], &views[n_pinned]);
        n_pinned += status == NT_OK;
    }
    nt_kernel_call call = { .attrs = node->attrs,
                            .n_attrs = node->n_attrs,
                            .inputs = views,
                            .n_inputs = N_OPERANDS,
                            .allocator = &graph->arena.allocator };
    *count = nt_dim_of(0);
    if (status == NT_OK && views[BOXES] && views[SCORES])
        status = select_boxes(&call, &count->value);
    for (size_t i = 0; i < n_pinned; i++) {
        if (node->inputs[i])
            nt_ir_value_unpin(node->inputs[i]);
    }
    return status;
}

static nt_status bound_count(nt_dim_pool *pool, const nt_ir_node *node, nt_dim *count)
{
    const nt_dim *scores = nt_input_type(node, SCORES)->dims;
    nt_dim most[] = { scores[0], scores[1], nt_dim_of(0) };
    if (nt_has_input(node, MOST_PER_CLASS)) {
        const nt_dim *limit;
        size_t n_items;
        NT_TRY(nt_ir_value_elements(node->inputs[MOST_PER_CLASS], 1, &limit, &n_items));
        most[2] = limit ? nt_dim_min(pool, nt_dim_max(pool, *limit, most[2]), scores[2]) : scores[2];
    }
    int64_t bound = 1;
    for (size_t i = 0; i < NT_COUNT_OF(most) && bound != NT_UNKNOWN; i++) {
        if (nt_bound_of(most[i]) == NT_UNKNOWN || !nt_mul_i64(bound, nt_bound_of(most[i]), &bound))
            bound = NT_UNKNOWN;
    }
    *count = nt_dim_fresh(pool, bound);
    return NT_OK;
}

static nt_status infer_non_max_suppression(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_rank(node, SCORES, 3, 3));
    const nt_dim *scores = nt_input_type(node, SCORES)->dims;
    NT_TRY(nt_expect_dims(node, BOXES, (nt_dim[]){ scores[0], scores[2], nt_dim_of(4) }, 3));
    bool are_constants = true;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (i >= MOST_PER_CLASS)
            NT_TRY(nt_expect_scalar(node, i));
        are_constants = are_constants && (!node->inputs[i] || node->inputs[i]->is_constant);
    }
    nt_shape shape = { 2, { [1] = nt_dim_of(3) } };
    NT_TRY(are_constants ? count_exactly(graph, node, &shape.dims[0])
                         : bound_count(graph->dims, node, &shape.dims[0]));
    return nt_set_output(node, 0, NT_INT64, &shape);
}

const nt_op nt_op_non_max_suppression = {
    .name = "NonMaxSuppression",
    .inputs = { 2, N_OPERANDS },
    .outputs = { 1, 1 },
    .shape_operands = NT_OPERAND(N_OPERANDS) - 1,
    .dtypes = NT_ONLY(NT_FLOAT32),
    .operand_dtypes = { [MOST_PER_CLASS] = NT_ONLY(NT_INT64) },
    .attrs = NT_RULES(NT_RULE_SWITCH("center_point_box", 0)),
    .infer = infer_non_max_suppression,
    .reference = run_non_max_suppression,
};
