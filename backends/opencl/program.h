/* A compiled partition: steps of fused nodes, each with its kernels. It holds for any sizes. */
#ifndef NT_CL_PROGRAM_H
#define NT_CL_PROGRAM_H

#include "backends/opencl/device/kernel.h"
#include "backends/opencl/kernels/geometry.h"

/* These keep a kernel's arguments within the 1,024 bytes that every device takes. */
enum {
    NT_CL_MAX_FUSED = 24,
    NT_CL_MAX_OPERANDS = 12
};

/* A tensor that a chain reads, broadcast to the shape of its result. */
typedef struct nt_cl_operand {
    const nt_value *value;
    int first_axis; /* the axis of the result that its axis 0 lies along */
    bool is_whole;  /* it has the result's shape, and so needs no stretches */
    size_t n_stretches;
    struct {
        int begin; /* axes of the result */
        int end;
    } stretches[NT_CL_MAX_RANK];
} nt_cl_operand;

/* A head, which is a node with a kernel of its own, and a chain of element-wise nodes. Either may be absent.
 */
typedef struct nt_cl_step {
    struct nt_cl_step *next;
    const nt_node *head;
    size_t nodes[NT_CL_MAX_FUSED]; /* in order, the head among them */
    size_t n_nodes;
    const nt_value *result; /* NULL for a Split, which has several */
    nt_cl_operand operands[NT_CL_MAX_OPERANDS];
    size_t n_operands;
    const char *fault; /* what is wrong with the data if its kernel reports a fault; NULL if it can't */

    const char *name;     /* for profiles */
    nt_cl_kernel *kernel; /* NULL for a product with nothing to finish */
    nt_cl_kernel *unfold;
} nt_cl_step;

typedef struct nt_cl_usage {
    bool is_known;         /* it follows from sizes, so the core works it out for each plan */
    bool is_needed;        /* on the device */
    const nt_value *root;  /* the value whose memory it shares, if it is only a reshape of one; else itself */
    const nt_value *owner; /* of a root: the output in whose buffer it is computed, or NULL */
} nt_cl_usage;

typedef struct nt_cl_program {
    nt_cl_arena arena;
    nt_cl_instance *instance;
    const nt_graph *graph;
    nt_cl_usage *usage; /* as graph->values */
    nt_cl_step *steps;
    bool can_fault;
} nt_cl_program;

typedef struct nt_cl_compiler {
    nt_cl_program *program;
    nt_cl_arena arena; /* for what the program doesn't keep */
    nt_string saved;   /* NULL data unless it is being loaded */
} nt_cl_compiler;

/* compile.c */

nt_status nt_cl_compile(void *self, const nt_graph *graph, void **program);
nt_status nt_cl_load(void *self, const nt_graph *graph, const void *bytes, size_t size, void **program);
void nt_cl_release(void *self, void *program);
nt_port_place nt_cl_place_of(void *self, void *program, const nt_value *port);

/* Builds the text of a .cl file, behind `preface`. */
nt_status nt_cl_build(nt_cl_compiler *c, const char *preface, const char *file, nt_cl_kernel **kernel);

/* fuse.c */

/* Fills in the program's usage and its steps, up to their nodes. */
nt_status nt_cl_fuse(nt_cl_compiler *c);

/* Whether two axes have one size in every run. */
bool nt_cl_sizes_agree(const nt_value *a, int a_axis, const nt_value *b, int b_axis);

/* chain.c */

/* Writes the step's chain, and builds step->kernel from it and a .cl file that calls `finish`. */
nt_status nt_cl_build_with_chain(nt_cl_compiler *c, nt_cl_step *step, const char *file);

/* saved.c */

nt_status nt_cl_save(void *self, const nt_graph *graph, void *program, void **bytes, size_t *size);

/* NULL data if the saved program has no kernel of that source. */
nt_string nt_cl_saved_binary(nt_string saved, const char *source);

#endif
