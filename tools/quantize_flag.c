#include "quantize_flag.h"

#include <math.h>
#include <stdlib.h>

#include "text.h"

typedef struct pair {
    int name_length;
    float scale;
    int32_t zero_point;
} pair;

static bool parse_pair(const char *value, pair *result)
{
    const char *colon = strrchr(value, ':');
    if (!colon || colon == value)
        return false;
    char *end = NULL;
    float scale = strtof(colon + 1, &end);
    if (*end != ',' || !isfinite(scale) || scale <= 0)
        return false;
    bool is_negative = end[1] == '-';
    int64_t magnitude = 0;
    if (!parse_number(end + 1 + is_negative, &magnitude) || magnitude > (int64_t)INT32_MAX + is_negative)
        return false;
    *result = (pair){ (int)(colon - value), scale, (int32_t)(is_negative ? -magnitude : magnitude) };
    return true;
}

outcome quantize_flag_check(const argument *given)
{
    if (parse_pair(given->value, &(pair){ 0 }))
        return OUTCOME_DONE;
    return reject_value(given, "expected NAME:SCALE,ZERO_POINT, with a scale above 0 and a whole zero point");
}

static nt_status quantize_hint(job *j, const char *name, const pair *given)
{
    nt_quantization quantization = { .struct_size = sizeof quantization,
                                     .count = 1,
                                     .scales = &given->scale,
                                     .zero_points = &given->zero_point };
    nt_status status = nt_shape_hints_quantize(j->hints, name, &quantization);
    const nt_port *saved = status == NT_ERR_NOT_FOUND ? nt_net_shape_hint(j->net, name) : NULL;
    if (!saved)
        return status;
    status = nt_shape_hints_add(j->hints, name, saved->dtype, saved->rank, saved->dims, saved->dim_names);
    return status == NT_OK ? nt_shape_hints_quantize(j->hints, name, &quantization) : status;
}

outcome quantize_flags_apply(job *j)
{
    nt_status status = NT_OK;
    for (size_t i = 0; i < j->args->count && status == NT_OK; i++) {
        const argument *flag_given = &j->args->items[i];
        pair given;
        if (flag_given->id != FLAG_QUANTIZE || !parse_pair(flag_given->value, &given))
            continue;
        text name = { 0 };
        text_add(&name, "%.*s", given.name_length, flag_given->value);
        status = quantize_hint(j, text_get(&name), &given);
        text_free(&name);
    }
    return check(status);
}
