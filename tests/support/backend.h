/* A backend that runs the reference kernels, refuses what it is told to, and records what it is given. */
#ifndef NT_TESTS_BACKEND_H
#define NT_TESTS_BACKEND_H

#include <stdatomic.h>

#include <nettransform/backend.h>

enum {
    MAX_RECORDED_GRAPHS = 8
};

typedef struct test_backend test_backend;

/* A zeroed one is called "test", and takes every op but the foreign ones. It must outlive its context. */
struct test_backend {
    const char *name;
    uint64_t flags;                /* besides NT_BACKEND_HOST_VALUES */
    const char *refused_types;     /* "Sin,Tanh" */
    const bool *refused_positions; /* by net_pos, for every op of the net */
    bool fails_to_compile;
    const char *target; /* if set, it saves and loads programs */
    bool fails_to_save;
    bool fails_to_load;
    nt_costs costs;

    /* Optional. The first has the last word on an op that is not refused above; the second precedes a run. */
    nt_status (*on_offer)(test_backend *self, const nt_offer *offer);
    nt_status (*on_claim)(test_backend *self, const nt_offer *offer);
    nt_status (*on_run)(test_backend *self, nt_call *call);

    /* Optional too. Each may fail its slot. */
    nt_status (*on_open)(test_backend *self, nt_host *host);
    nt_status (*on_compile)(test_backend *self, const nt_graph *graph);
    nt_status (*on_prepare)(test_backend *self, const nt_graph *sized);
    void *user;

    const nt_graph
        *graphs[MAX_RECORDED_GRAPHS]; /* the first compiled; each is valid while its predictor is */
    atomic_size_t offers;
    atomic_size_t compiles;
    atomic_size_t loads;
    atomic_size_t releases;
    atomic_size_t prepares;
    atomic_size_t plan_releases;
    atomic_size_t runs;
    atomic_size_t destroys;
    atomic_size_t calls_in_progress;
    atomic_size_t overlaps; /* calls, other than offers, that began during another */
};

nt_status test_backend_register(nt_context *ctx, test_backend *backend);

#endif
