/* A region compiled on a backend, and its plan for one set of sizes. These wrap the vtable. */
#ifndef NT_BACKEND_PROGRAM_H
#define NT_BACKEND_PROGRAM_H

#include "backend/run.h"
#include "backend/subgraph.h"

typedef struct nt_program nt_program;
typedef struct nt_plan nt_plan;

/* `env` and the region's lowered net must outlive the program, and the program its plans. */
nt_status nt_program_compile(const nt_env *env, const nt_backend *backend, const nt_region *region,
                             nt_program **program);
void nt_program_release(nt_program *program);

const nt_subgraph *nt_program_graph(const nt_program *program);

/* Whether its sizes vary and its backend needs fixed ones. Then the backend has not seen it, and each plan
 * compiles a program of its own. */
bool nt_program_is_outline(const nt_program *program);

/* Whether a run on these inputs would have a value with no elements. */
nt_status nt_program_meets_empty(const nt_program *program, const nt_view *const *inputs, bool *meets_empty);

/* Whether a plan depends on the data of that input, and not only on its shape. */
bool nt_program_is_sized_by_data(const nt_program *program, size_t input);

/* Whether a plan serves for any sizes of that input. */
bool nt_program_is_ragged(const nt_program *program, size_t input);

nt_status nt_plan_prepare(const nt_program *program, const nt_view *const *inputs, nt_plan **plan);
void nt_plan_release(nt_plan *plan);

const nt_subgraph *nt_plan_graph(const nt_plan *plan);
const nt_backend *nt_plan_backend(const nt_plan *plan);
size_t nt_plan_scratch_bytes(const nt_plan *plan);
size_t nt_plan_scratch_buffer_bytes(const nt_plan *plan); /* on the device */

/* For a backend with device memory. The operands are the inputs and then the outputs. */
nt_port_place nt_plan_place_of(const nt_plan *plan, size_t operand);

/* `outputs` are the views of tensors, which it resizes. */
nt_status nt_plan_run(const nt_plan *plan, const nt_run *run, const nt_view *const *inputs,
                      const nt_view *const *outputs, void *scratch);

#endif
