#include "ops/gate.h"

#include <math.h>
#include <strings.h>

enum {
    AFFINE,
    ELU,
    HARD_SIGMOID,
    LEAKY_RELU,
    RELU,
    SCALED_TANH,
    SIGMOID,
    SOFTPLUS,
    SOFTSIGN,
    TANH,
    THRESHOLDED_RELU
};

static const struct {
    const char *name;
    int n_parameters;
    float alpha;
    float beta;
} kinds[] = {
    [AFFINE] = { "Affine", 2, 1, 0 },
    [ELU] = { "Elu", 1, 1, 0 },
    [HARD_SIGMOID] = { "HardSigmoid", 2, 0.2F, 0.5F },
    [LEAKY_RELU] = { "LeakyRelu", 1, 0.01F, 0 },
    [RELU] = { "Relu", 0, 0, 0 },
    [SCALED_TANH] = { "ScaledTanh", 2, 1, 1 },
    [SIGMOID] = { "Sigmoid", 0, 0, 0 },
    [SOFTPLUS] = { "Softplus", 0, 0, 0 },
    [SOFTSIGN] = { "Softsign", 0, 0, 0 },
    [TANH] = { "Tanh", 0, 0, 0 },
    [THRESHOLDED_RELU] = { "ThresholdedRelu", 1, 1, 0 },
};

/* Exporters differ in their case. */
static nt_status find_kind(nt_string name, int *kind)
{
    for (*kind = 0; *kind < (int)NT_COUNT_OF(kinds); ++*kind) {
        if (name.size == strlen(kinds[*kind].name) &&
            strncasecmp(name.data, kinds[*kind].name, name.size) == 0)
            return NT_OK;
    }
    return nt_fail(NT_ERR_UNSUPPORTED, "the activation '%.*s' is not supported",
                   (int)(name.size < INT8_MAX ? name.size : INT8_MAX), name.data);
}

/* Each function that has a parameter takes the list's next. */
static double take_parameter(const nt_attr *list, size_t *n_taken, float fallback)
{
    return list && *n_taken < list->count ? list->floats[(*n_taken)++] : fallback;
}

nt_status nt_gate_functions(const nt_attr *attrs, size_t n_attrs, const char *const *defaults, size_t count,
                            size_t n_directions, nt_gate_function *functions)
{
    const nt_attr *names = nt_attr_find(attrs, n_attrs, "activations");
    size_t needed = count * n_directions;
    bool is_rnn_default = names && needed == 1 && names->count == 2; /* ONNX lists two for any direction */
    if (names && names->count != needed && !is_rnn_default)
        return nt_fail(NT_ERR_GRAPH, "activations has %zu items, but needs %zu", names->count, needed);

    const nt_attr *alphas = nt_attr_find(attrs, n_attrs, "activation_alpha");
    const nt_attr *betas = nt_attr_find(attrs, n_attrs, "activation_beta");
    size_t n_alphas = 0;
    size_t n_betas = 0;
    for (size_t i = 0; i < needed; i++) {
        const char *fallback = defaults[i % count];
        int kind;
        NT_TRY(find_kind(names ? names->strings[i] : (nt_string){ fallback, strlen(fallback) }, &kind));
        functions[i] = (nt_gate_function){ .kind = kind };
        if (kinds[kind].n_parameters > 0)
            functions[i].alpha = take_parameter(alphas, &n_alphas, kinds[kind].alpha);
        if (kinds[kind].n_parameters > 1)
            functions[i].beta = take_parameter(betas, &n_betas, kinds[kind].beta);
    }
    return NT_OK;
}

double nt_gate_apply(const nt_gate_function *f, double x)
{
    switch (f->kind) {
    case AFFINE:
        return f->alpha * x + f->beta;
    case ELU:
        return x < 0 ? f->alpha * expm1(x) : x;
    case HARD_SIGMOID:
        return isnan(x) ? x : fmin(fmax(f->alpha * x + f->beta, 0), 1);
    case LEAKY_RELU:
        return x < 0 ? f->alpha * x : x;
    case RELU:
        return x < 0 ? 0 : x;
    case SCALED_TANH:
        return f->alpha * tanh(f->beta * x);
    case SIGMOID:
        return 1 / (1 + exp(-x));
    case SOFTPLUS:
        return fmax(x, 0) + log1p(exp(-fabs(x)));
    case SOFTSIGN:
        return x / (1 + fabs(x));
    case THRESHOLDED_RELU:
        return x < f->alpha ? 0 : x;
    default:
        return tanh(x);
    }
}
