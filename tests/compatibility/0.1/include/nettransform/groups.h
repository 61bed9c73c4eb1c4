/* Groups: patterns of ops that a backend takes whole or not at all. See `claim` in backend.h. */
#ifndef NETTRANSFORM_GROUPS_H
#define NETTRANSFORM_GROUPS_H

#include "backend.h"

#ifdef __cplusplus
extern "C" {
#endif

/* For `claim`: asks for these offers, found from `offer` through its neighbours, as one group. `tag` is
 * copied.
 *
 * The group is not placed if a member is blocked, can't be offered, goes to an earlier backend or is not
 * needed by any output, or if a path between two members leaves the partition. `supports` then decides for
 * each member alone. Groups may share ops, and then share a partition. A member's result that is read outside
 * is still an output. */
static inline nt_status nt_claim_group(const nt_offer *offer, const nt_offer *const *members, size_t count,
                                       const char *tag)
{
    return offer->host->api->claim_group(offer, members, count, tag);
}

#define NT_MAX_QDQ_INPUTS 8

/* An op between quantized tensors, as ONNX's Q/DQ form writes it. */
typedef struct nt_qdq_unit {
    /* The op, its QuantizeLinear, and then the DequantizeLinear of each of its floating-point inputs. */
    const nt_offer *members[2 + NT_MAX_QDQ_INPUTS];
    size_t count; /* 0 if the op is not such a unit */
} nt_qdq_unit;

static inline bool nt_offer_is_just(const nt_offer *offer, const char *op)
{
    return offer && offer->graph->n_nodes == 1 && nt_node_is(offer->graph->nodes[0], op);
}

/* Matches an op whose floating-point inputs, constants aside, all come from DequantizeLinear, and whose one
 * result is read by a QuantizeLinear alone. Weights arrive quantized, as a DequantizeLinear is never folded.
 */
static inline nt_status nt_match_qdq_unit(const nt_offer *offer, nt_qdq_unit *unit)
{
    const nt_graph *graph = offer->graph;
    const nt_offer *other = NULL;
    unit->count = 0;
    unit->members[0] = offer;
    if (graph->n_outputs != 1 || graph->n_inputs > NT_MAX_QDQ_INPUTS)
        return NT_OK;
    nt_status status = nt_offer_reader(offer, graph->outputs[0], 0, &unit->members[1]);
    if (status == NT_OK)
        status = nt_offer_reader(offer, graph->outputs[0], 1, &other);
    if (status != NT_OK || other || !nt_offer_is_just(unit->members[1], "QuantizeLinear"))
        return status;

    size_t count = 2;
    for (size_t i = 0; i < graph->n_inputs; i++) {
        nt_dtype dtype = graph->inputs[i]->dtype;
        if (dtype != NT_FLOAT32 && dtype != NT_FLOAT16 && dtype != NT_BFLOAT16)
            continue;
        status = nt_offer_producer(offer, graph->inputs[i], &other);
        if (status != NT_OK || !nt_offer_is_just(other, "DequantizeLinear"))
            return status;
        unit->members[count++] = other;
    }
    unit->count = count > 2 ? count : 0;
    return NT_OK;
}

#ifdef __cplusplus
}
#endif

#endif
