/* A context with the backends "a" and "b", whose compilers have the flaws that a test gives them, and "card".
 */
#ifndef NT_TESTS_RUNTIME_FAULTY_H
#define NT_TESTS_RUNTIME_FAULTY_H

#include "tests/support/fixture.h"
#include "tests/support/simulated_device.h"

enum {
    MAX_OPS = 1000,
    LOG_SIZE = 8192
};

/* What a backend's compiler can't do. */
typedef struct flaws {
    bool is_culprit[MAX_OPS]; /* by net_pos */
    bool clashes[MAX_OPS];    /* no graph may hold two of these */
    size_t most_nodes;        /* 0 for any number */
    nt_status status;
    size_t attempts;
    size_t broken_opens;
    size_t opens;
} flaws;

extern test_backend first;
extern test_backend second;
extern flaws first_flaws;
extern flaws second_flaws;
extern simulated_device device;
extern fixture *f;
extern char logged[LOG_SIZE]; /* the warnings, a line each */

void set_up(void);
void tear_down(void);

/* Fails as the backend's flaws say. */
nt_status check_graph(test_backend *self, const nt_graph *graph);

void begin(nt_format format, const char *backends);

/* v0 + count * [1, 2], by one Add after another, each with a weight of its own. */
void build_chain(nt_format format, const char *backends, const char *shape, int count);
void cut_chain(const char *backends, int count);
void check_chain(int count);

/* Replaces the fixture's predictor. */
nt_status create(void);

/* The partitions that the predictor runs, by their first and last ops: "a[0-3] b[4-4]". Its report becomes
 * the fixture's. */
const char *final_cut(void);

#endif
