#include <stdio.h>
#include <unistd.h>

#include "command.h"
#include "json.h"
#include "progress.h"
#include "text.h"

enum {
    FAILURES_SHOWN_PER_OP = 3
};

typedef struct counts {
    size_t passed;
    size_t failed;
    size_t unsupported;
} counts;

/* The results are printed as they come, so that a backend that crashes shows how far it got. */
typedef struct progress {
    bool wants_json;
    json out;
    bool has_begun;
    const char *backend;
    counts total;

    text op; /* the one whose results are coming in */
    counts of_op;
    uint32_t types_taken;
    text refusal;

    text unsupported_ops;
    text ops_with_no_case;
} progress;

static void add_to_list(text *list, const char *name)
{
    text_add(list, "%s%s", list->size > 0 ? ", " : "", name);
}

static void put_counts(json *out, counts c)
{
    json_count(out, "passed", c.passed);
    json_count(out, "failed", c.failed);
    json_count(out, "unsupported", c.unsupported);
}

static void end_op_as_json(progress *p)
{
    json_end_array(&p->out);
    put_counts(&p->out, p->of_op);
    json_begin_array(&p->out, "types");
    for (nt_dtype dtype = NT_FLOAT32; dtype <= NT_INT2; dtype++) {
        if (p->types_taken >> dtype & 1)
            json_text(&p->out, NULL, nt_dtype_name(dtype));
    }
    json_end_array(&p->out);
    json_text(&p->out, "refusal", p->of_op.unsupported > 0 ? text_get(&p->refusal) : NULL);
    json_end_object(&p->out);
}

static void end_op_as_text(progress *p)
{
    if (p->of_op.passed + p->of_op.failed == 0) {
        add_to_list(p->of_op.unsupported > 0 ? &p->unsupported_ops : &p->ops_with_no_case, text_get(&p->op));
        return;
    }
    text types = { 0 };
    for (nt_dtype dtype = NT_FLOAT32; dtype <= NT_INT2; dtype++) {
        if (p->types_taken >> dtype & 1)
            text_add(&types, " %s", nt_dtype_name(dtype));
    }
    print_line("%-4s %-22s %3zu passed, %zu failed, %zu unsupported:%s", p->of_op.failed > 0 ? "FAIL" : "ok",
               text_get(&p->op), p->of_op.passed, p->of_op.failed, p->of_op.unsupported, text_get(&types));
    text_free(&types);
    fflush(stdout);
}

/* The JSON is one line that grows, which a bar on the same screen would erase. */
static bool show_progress(void *user, const char *phase, uint64_t done, uint64_t total)
{
    const progress *p = user;
    if (p->wants_json && isatty(STDOUT_FILENO))
        return !progress_is_interrupted();
    return progress_show(NULL, phase, done, total);
}

static void end_op(progress *p)
{
    if (p->op.size > 0 && p->wants_json)
        end_op_as_json(p);
    else if (p->op.size > 0)
        end_op_as_text(p);
    p->total.passed += p->of_op.passed;
    p->total.failed += p->of_op.failed;
    p->total.unsupported += p->of_op.unsupported;
    p->of_op = (counts){ 0 };
    p->types_taken = 0;
    text_free(&p->op);
    text_free(&p->refusal);
    p->op = p->refusal = (text){ 0 };
}

static void begin_op(progress *p, const char *name)
{
    end_op(p);
    text_add(&p->op, "%s", name);
    if (p->wants_json && !p->has_begun) {
        p->out = json_start();
        json_text(&p->out, "backend", p->backend);
        json_begin_array(&p->out, "ops");
    }
    p->has_begun = true;
    if (p->wants_json) {
        json_begin_object(&p->out, NULL);
        json_text(&p->out, "op", name);
        json_begin_array(&p->out, "failures");
    }
}

static void show_failure(progress *p, const nt_check_result *result)
{
    if (p->wants_json) {
        json_begin_object(&p->out, NULL);
        json_text(&p->out, "net", result->net);
        json_text(&p->out, "detail", result->detail);
        json_end_object(&p->out);
    } else if (p->of_op.failed <= FAILURES_SHOWN_PER_OP) {
        print_line("     %s", result->net);
        print_line("       %s", result->detail);
    }
}

static void take_result(void *user, const nt_check_result *result)
{
    progress *p = user;
    text name = { 0 };
    text_add(&name, "%s%s", result->format == NT_FORMAT_CAFFE2 ? "caffe2::" : "", result->op);
    if (strcmp(text_get(&name), text_get(&p->op)) != 0)
        begin_op(p, text_get(&name));
    text_free(&name);

    if (result->outcome == NT_CHECK_UNSUPPORTED && p->of_op.unsupported++ == 0)
        text_add(&p->refusal, "%s", result->detail);
    if (result->outcome == NT_CHECK_PASSED || result->outcome == NT_CHECK_FAILED)
        p->types_taken |= (uint32_t)1 << result->dtype;
    p->of_op.passed += result->outcome == NT_CHECK_PASSED;
    p->of_op.failed += result->outcome == NT_CHECK_FAILED;
    if (result->outcome == NT_CHECK_FAILED)
        show_failure(p, result);
}

static void print_totals(progress *p, bool has_passed)
{
    if (p->wants_json) {
        json_end_array(&p->out);
        put_counts(&p->out, p->total);
        json_text(&p->out, "result", has_passed ? "passed" : "failed");
        json_finish(&p->out);
        return;
    }
    if (p->unsupported_ops.size > 0)
        print_line("Unsupported: %s", text_get(&p->unsupported_ops));
    if (p->ops_with_no_case.size > 0)
        print_line("No case for: %s", text_get(&p->ops_with_no_case));
    print_line("%s: %zu nets passed, %zu failed, %zu unsupported", p->backend, p->total.passed,
               p->total.failed, p->total.unsupported);
    fflush(stdout);
}

static outcome read_number(const arguments *args, flag_id id, int64_t least, int64_t *number)
{
    argument given = { id, arguments_get(args, id) };
    *number = least;
    if (given.value && (!parse_number(given.value, number) || *number < least))
        return reject_value(&given,
                            least > 0 ? "expected a whole number above 0" : "expected a whole number");
    return OUTCOME_DONE;
}

static outcome check_backend(job *j)
{
    if (!arguments_have(j->args, FLAG_BACKEND)) {
        complain("'check-backend' needs a BACKEND: a name, or the path of a plug-in");
        return OUTCOME_USAGE;
    }
    int64_t seed = 0;
    int64_t scale = 0;
    outcome result = read_number(j->args, FLAG_SEED, 0, &seed);
    if (result == OUTCOME_DONE)
        result = read_number(j->args, FLAG_TOLERANCE_SCALE, 1, &scale);
    if (result != OUTCOME_DONE)
        return result;

    char name[NT_OPTION_VALUE_SIZE];
    if (check(nt_context_get_option(j->ctx, "backends", name, sizeof name)) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    name[strcspn(name, ",")] = '\0'; /* the first of a plug-in's instances */

    progress p = { .wants_json = job_wants_json(j), .backend = name };
    nt_check_config config = { .struct_size = sizeof config,
                               .ops = arguments_get(j->args, FLAG_OPS),
                               .seed = (uint64_t)seed,
                               .tolerance_scale = (double)scale,
                               .visit = take_result,
                               .user = &p,
                               .progress = show_progress };
    nt_status status = nt_check_backend(j->ctx, p.backend, &config);
    end_op(&p);
    if (p.has_begun && status != NT_ERR_CANCELLED)
        print_totals(&p, status == NT_OK);
    text_free(&p.unsupported_ops);
    text_free(&p.ops_with_no_case);
    return check(status);
}

const command check_backend_command = {
    .name = "check-backend",
    .summary = "Compare a backend with the reference kernels",
    .description =
        "Offers small nets to BACKEND, which is a name or a plug-in's path, and compares those that it "
        "takes with the reference kernels: over element types, edge shapes, partition boundaries, "
        "repeated runs and concurrent ones. It fails if one is wrong, or if none is taken.",
    .examples = "  nettransform check-backend cpu --option cpu.isa=baseline\n"
                "  nettransform check-backend ./libmine.so --ops Conv,Relu --json\n",
    .groups = GROUP_CHECK | GROUP_GENERAL,
    .run = check_backend,
};
