/* What the passes share. pipeline.c lists them in order. */
#ifndef NT_PASSES_PASS_H
#define NT_PASSES_PASS_H

#include "backend/host.h"
#include "eval/control.h"

/* Where one op goes. */
typedef struct nt_decision {
    const nt_backend *backend;                     /* NULL for the host */
    const char *reason;                            /* why the first backend doesn't have it */
    const nt_net_graph *cut_bodies[NT_MAX_BODIES]; /* those of its graphs that are scopes */
    bool was_offered;
} nt_decision;

/* Ops that run one after another in one place. */
typedef struct nt_stage {
    const nt_backend *backend; /* NULL for the host; otherwise it is a partition */
    nt_list vertices;          /* of nt_vertex */
    nt_list inputs;            /* of nt_edge, constants included */
    nt_list outputs;           /* of nt_edge */
} nt_stage;

/* A graph that is cut: the main one, or a body of an op that stays on the host. */
typedef struct nt_scope {
    nt_net_graph *graph;
    const nt_lowered *lowered;
    nt_decision *decisions;    /* as lowered->ops */
    nt_list stages;            /* of nt_stage, in the order that they run; from the cut on */
    nt_list claims;            /* of nt_claim: the groups that are placed */
    const nt_backend **takers; /* as lowered->ops: where each was once the groups were placed */
} nt_scope;

typedef struct nt_rewrite {
    nt_arena arena; /* for what doesn't outlive the passes */
    nt_workspace *ws;
    nt_model *model;     /* derived from the net's, so the passes may edit it */
    bool remembers_cuts; /* ops that are taken out of an Onnxifi op point back to it */

    nt_list graphs; /* of nt_net_graph: the main one, and each nested one after the one that holds it */
    nt_name_map given_names; /* from a name that a pass has made up to the one that it stands for */

    /* A transform's alone. */
    nt_env env;
    size_t n_dumps;
    const nt_shape_hints *hints;
    const nt_blocklist *blocklist;
    nt_lowered *lowered; /* from bound shape inference on; the net as it was before it is fused */
    nt_list backends;    /* of nt_backend, by priority */
    nt_list scopes;      /* of nt_scope, the main one first; from the filter on */
} nt_rewrite;

nt_status nt_pass_take_hints(nt_rewrite *rw);
nt_status nt_pass_dissolve(nt_rewrite *rw);
nt_status nt_pass_instantiate(nt_rewrite *rw);
nt_status nt_pass_scope_bodies(nt_rewrite *rw);
nt_status nt_pass_ssa(nt_rewrite *rw);
nt_status nt_pass_op_index(nt_rewrite *rw);
nt_status nt_pass_sort(nt_rewrite *rw);
nt_status nt_pass_keep_fp16(nt_rewrite *rw); /* so that the hints of an earlier transform serve again */
nt_status nt_pass_split_sparse(nt_rewrite *rw);
nt_status nt_pass_inline(nt_rewrite *rw);
nt_status nt_pass_inline_all(nt_rewrite *rw); /* but for the calls that a partition holds */
nt_status nt_pass_bound_shapes(nt_rewrite *rw);
nt_status nt_pass_enforce_fp16(nt_rewrite *rw);
nt_status nt_pass_merge_fp16(nt_rewrite *rw);
nt_status nt_pass_filter(nt_rewrite *rw);
nt_status nt_pass_group(nt_rewrite *rw);
nt_status nt_pass_cut(nt_rewrite *rw);
nt_status nt_pass_cost(nt_rewrite *rw);
nt_status nt_pass_single_subnet(nt_rewrite *rw); /* checks the option verify_only_single_subnet */
nt_status nt_pass_fuse(nt_rewrite *rw);

/* Whether the partitions are to be handed over as ONNX models. */
static inline bool nt_rewrite_embeds_onnx(const nt_rewrite *rw)
{
    return rw->model->format == NT_FORMAT_CAFFE2 && rw->env.settings.number[NT_OPTION_USE_ONNX];
}

/* A backend's index in rw->backends; their count for the host. */
size_t nt_priority_of(const nt_rewrite *rw, const nt_backend *backend);

/* Moves an op that has a backend to the next one that takes it, or else to the host. `reason` is copied, and
 * NULL stands for a failed allocation. The rest of its group follows when the scope is cut again, as it must
 * be. If its bodies now need cutting, they are cut and added to rw->scopes. */
nt_status nt_evict(nt_rewrite *rw, nt_scope *scope, const nt_vertex *vertex, const char *reason);

/* Replaces the scope's stages with a cut of its decisions as they stand. */
nt_status nt_cut_scope(nt_rewrite *rw, nt_scope *scope);

/* Adds a scope in which nothing is decided. */
nt_status nt_add_scope(nt_rewrite *rw, const nt_net_graph *graph, const nt_lowered *lowered);

/* The bodies of an ONNX op that stays on the host are cut in their turn, unless it is blocked. */
nt_status nt_add_body_scopes(nt_rewrite *rw, const nt_lowered_op *op, nt_decision *decision);

nt_status nt_group_scope(nt_rewrite *rw, nt_scope *scope);

/* Evicts the members of each group that can no longer be in one partition. */
nt_status nt_evict_broken_groups(nt_rewrite *rw, nt_scope *scope);

nt_status nt_sort_graph(nt_rewrite *rw, nt_net_graph *graph);

/* Why the blocklist keeps the op, and all that it holds, on the host; or NULL. */
const char *nt_blocking_reason(const nt_rewrite *rw, const nt_net_op *op);

/* Whether it keeps any op of its nested graphs or function there. */
bool nt_holds_blocked_op(const nt_rewrite *rw, const nt_net_op *op);

/* Lowers the model afresh, into rw->lowered. */
nt_status nt_rewrite_lower(nt_rewrite *rw);

/* One round of adding hints for a Caffe2 net's inputs, from rw->lowered. It sets *has_added if it adds any.
 */
nt_status nt_invent_shapes(nt_rewrite *rw, bool *has_added);

/* The first of `count` positions after the largest that an op of the model has. */
nt_status nt_reserve_positions(const nt_rewrite *rw, size_t count, int64_t *first);

/* The edge's name and type, with bounds, copied into `arena`. */
nt_status nt_describe_edge(const nt_lowered *lowered, nt_arena *arena, const nt_edge *edge, nt_port *port);

/* These set model->shapes, and an Onnxifi op's batch_shapes. */
nt_status nt_record_all_shapes(nt_rewrite *rw, nt_model *model);
nt_status nt_record_batch_shapes(nt_rewrite *rw, const nt_stage *stage, nt_net_op *op);

/* Hints the type and shape of the workspace's tensor of that name, if it has one. */
nt_status nt_hint_as_stored(nt_workspace *ws, nt_model *model, const char *name);

/* Does what the option debug_dir asks for. */
nt_status nt_debug_dump(nt_rewrite *rw, const char *pass);

nt_status nt_report_create(const nt_rewrite *rw, nt_report **report);

#endif
