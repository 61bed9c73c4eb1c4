/* The host's side of nettransform/serialize.h. */
#ifndef NT_BACKEND_SERIALIZE_H
#define NT_BACKEND_SERIALIZE_H

#include <nettransform/serialize.h>

#include "backend/subgraph.h"

/* Only reads the lowered net, so runs may go on meanwhile. */
nt_status nt_subgraph_serialize(const nt_allocator *allocator, const nt_subgraph *subgraph, uint64_t flags,
                                const nt_serialized **model);

void nt_serialized_destroy(const nt_serialized *model);

#endif
