/* The state of a trial, and the building of its net. */
#ifndef NT_CHECK_TRIAL_NET_H
#define NT_CHECK_TRIAL_NET_H

#include <nettransform/predictor.h>
#include <nettransform/transform.h>

#include "check/sample.h"
#include "check/trial.h"

enum {
    NT_TRIAL_MAX_OUTPUTS = 6
};

typedef struct nt_trial {
    const nt_bench *bench;
    nt_arena *arena;
    const nt_form *form;
    const nt_layout *layout;
    uint64_t random;

    nt_workspace *ws;
    nt_net *net;
    nt_shape_hints *hints;
    nt_blocklist *blocklist;
    nt_report *report;
    nt_predictor *reference;
    nt_predictor *predictor;

    nt_guarded weights[NT_FORM_MAX_ITEMS]; /* by operand */
    const char *output_names[NT_TRIAL_MAX_OUTPUTS];
    size_t n_outputs;
    size_t main_op; /* the place of the first op that is the case's own */
} nt_trial;

typedef enum nt_role {
    NT_ROLE_NONE,
    NT_ROLE_INPUT,
    NT_ROLE_WEIGHT
} nt_role;

extern const char *const nt_operand_names[NT_FORM_MAX_ITEMS];

nt_role nt_trial_role(const nt_trial *t, size_t index);
bool nt_trial_varies(const nt_trial *t, size_t symbol);

/* "float32[3,17], weight float32[17]". NULL if memory runs out. */
const char *nt_trial_describe(const nt_trial *t, nt_form_sizes sizes);

/* Makes the workspace, net, hints and blocklist, which the caller releases whatever the outcome. */
nt_status nt_trial_build(nt_trial *t, nt_format format);

#endif
