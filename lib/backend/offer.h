/* Asking a backend whether it takes an op. */
#ifndef NT_BACKEND_OFFER_H
#define NT_BACKEND_OFFER_H

#include "backend/claims.h"
#include "backend/host.h"
#include "eval/lowered.h"

/* NT_OK if the backend takes the op, which is not folded. NT_ERR_UNSUPPORTED if it refuses or can't be
 * offered it, with the reason as the message. A composite that is refused whole is offered as its expansion,
 * and is left in the form that was taken. */
nt_status nt_offer_op(const nt_env *env, const nt_backend *backend, const nt_lowered *lowered,
                      const nt_vertex *vertex);

/* Calls the backend's `claim` for the op, and lists as nt_claim, in `arena`, the groups that it can be
 * offered. */
nt_status nt_ask_for_claims(const nt_env *env, const nt_backend *backend, const nt_lowered *lowered,
                            const nt_vertex *vertex, nt_arena *arena, nt_list *claims);

/* As nt_claim_group. */
nt_status nt_add_claim(const nt_offer *offer, const nt_offer *const *members, size_t count, const char *tag);

/* As nt_offer_reader, or with NT_UNKNOWN as nt_offer_producer. */
nt_status nt_find_neighbour(const nt_offer *offer, const nt_value *value, int64_t reader,
                            const nt_offer **neighbour);

#endif
