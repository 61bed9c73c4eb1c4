#include "serve/model.h"

#include <errno.h>
#include <stdlib.h>

#include "serve/elements.h"

/* The flags of one model, and the lines that they point into. */
typedef struct model_flags {
    char *content;
    char **words;
    size_t n_words;
    arguments own;
    arguments all;
} model_flags;

/* A line is a flag and then its value, which may hold blanks. */
static void split_line(model_flags *f, char *line)
{
    static const char blanks[] = " \t\r";
    line += strspn(line, blanks);
    for (size_t end = strlen(line); end > 0 && strchr(blanks, line[end - 1]);)
        line[--end] = '\0';
    if (!*line || *line == '#')
        return;
    f->words[f->n_words++] = line;
    char *gap = line + strcspn(line, " \t=");
    if (*gap && *gap != '=') {
        *gap++ = '\0';
        f->words[f->n_words++] = gap + strspn(gap, blanks);
    }
}

static outcome read_flags(model_flags *f, const char *path)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    FILE *file = fopen(path, "re");
    if (!file) {
        complain("can't read %s: %s", path, strerror(errno));
        return OUTCOME_FAILED;
    }
    ssize_t size = getdelim(&f->content, &(size_t){ 0 }, '\0', file);
    bool is_whole = fgetc(file) == EOF && !ferror(file);
    fclose(file);
    if (!is_whole) {
        complain("%s is not UTF-8 text", path);
        return OUTCOME_FAILED;
    }
    char *rest = size > 0 ? f->content : NULL;
    if (rest && strncmp(rest, byte_order_mark, strlen(byte_order_mark)) == 0)
        rest += strlen(byte_order_mark);
    f->words = allocate(size > 0 ? (size_t)size : 1, sizeof *f->words);
    while (rest)
        split_line(f, strsep(&rest, "\n"));
    return arguments_parse(path, GROUP_CUT | GROUP_GENERAL, f->words, f->n_words, &f->own);
}

/* The server's options and backends are in the context already. */
static outcome gather_flags(model_flags *f, const arguments *shared, const model_source *source)
{
    if (source->flags.size > 0 && read_flags(f, text_get(&source->flags)) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    if (arguments_have(&f->own, FLAG_BACKEND)) {
        complain("%s: give --backend to the server, and choose among those here with --option backends=NAME",
                 text_get(&source->flags));
        return OUTCOME_FAILED;
    }
    arguments *all = &f->all;
    all->model = text_get(&source->path);
    all->items = allocate(shared->count + f->own.count + 1, sizeof *all->items);
    for (size_t i = 0; i < shared->count; i++) {
        flag_id id = shared->items[i].id;
        if (flags[id].group == GROUP_CUT && !flags[id].option)
            all->items[all->count++] = shared->items[i];
    }
    for (size_t i = 0; i < f->own.count; i++)
        all->items[all->count++] = f->own.items[i];
    if (source->init.size > 0)
        all->items[all->count++] = (argument){ FLAG_INIT, text_get(&source->init) };
    return OUTCOME_DONE;
}

/* The transform's report has all the reasons, but is out of date if the predictor had to move ops. */
static outcome keep_report(model *m, const job *j)
{
    nt_report *latest = NULL;
    char *as_json = NULL;
    nt_status status = nt_predictor_report(j->predictor, &latest);
    const nt_report *report = status == NT_OK && nt_report_warning_count(latest) > 0 ? latest : j->report;
    if (status == NT_OK)
        status = nt_report_to_json(report, &as_json);
    if (status == NT_OK) {
        text_add(&m->report, "%s\n", as_json);
        nt_report_free_text(report, as_json);
    }
    nt_report_release(latest);
    return check(status);
}

static const nt_port *find_irregular_port(const model *m)
{
    for (size_t i = 0; i < m->n_inputs + m->n_outputs; i++) {
        const nt_port *port = i < m->n_inputs ? nt_predictor_input_at(m->predictor, i)
                                              : nt_predictor_output_at(m->predictor, i - m->n_inputs);
        if (!protocol_type_name(port->dtype) || port->dtype == NT_STRING)
            return port;
    }
    return NULL;
}

static void plan_batching(model *m, const serve_settings *settings)
{
    m->input_rows = allocate(m->n_inputs, sizeof *m->input_rows);
    m->output_rows = allocate(m->n_outputs, sizeof *m->output_rows);
    const nt_port *irregular = find_irregular_port(m);
    if (settings->batch_rows == 1)
        text_add(&m->why_unbatched, "--batch-rows is 1");
    else if (nt_predictor_find_rows(m->predictor, NULL, m->input_rows, m->output_rows) != NT_OK)
        text_add(&m->why_unbatched, "%s", nt_last_error());
    else if (irregular)
        text_add(&m->why_unbatched, "'%s' has the type %s", irregular->name, nt_dtype_name(irregular->dtype));
    m->batch_rows = m->why_unbatched.size > 0 ? 1 : settings->batch_rows;
    for (size_t i = 0; i < m->n_inputs && m->batch_rows > 1; i++) {
        nt_rows rows = m->input_rows[i];
        bool counts_rows = rows.axis != NT_UNKNOWN && rows.lengths == NT_UNKNOWN;
        int64_t bound = counts_rows ? nt_predictor_input_at(m->predictor, i)->bounds[rows.axis] : NT_UNKNOWN;
        if (bound != NT_UNKNOWN && bound < m->batch_rows)
            m->batch_rows = bound > 1 ? bound : 1;
    }
    if (m->batch_rows == 1 && m->why_unbatched.size == 0)
        text_add(&m->why_unbatched, "the batch is bounded at 1");
}

/* The predictor keeps alive what it needs, so the net and the workspace go with the job. */
static outcome compile(model *m, const job *server, const arguments *args)
{
    job j;
    outcome result = job_start_within(&j, args, server);
    if (result == OUTCOME_DONE)
        result = job_load(&j);
    if (result == OUTCOME_DONE)
        result = job_transform(&j);
    if (result == OUTCOME_DONE)
        result = job_compile(&j);
    if (result == OUTCOME_DONE)
        result = keep_report(m, &j);
    if (result == OUTCOME_DONE) {
        m->format = nt_net_format(j.net);
        m->predictor = j.predictor;
        j.predictor = NULL;
    }
    job_end(&j);
    return result;
}

model *model_load(const job *server, const serve_settings *settings, const model_source *source)
{
    model *m = allocate(1, sizeof *m);
    model_flags f = { 0 };
    outcome result = gather_flags(&f, server->args, source);
    if (result == OUTCOME_DONE)
        result = compile(m, server, &f.all);
    arguments_free(&f.all);
    arguments_free(&f.own);
    free(f.words);
    free(f.content);
    if (result != OUTCOME_DONE) {
        model_free(m);
        return NULL;
    }
    m->ctx = server->ctx;
    m->n_inputs = nt_predictor_input_count(m->predictor);
    m->n_outputs = nt_predictor_output_count(m->predictor);
    text_add(&m->name, "%s", text_get(&source->name));
    text_add(&m->version, "%s", text_get(&source->version));
    plan_batching(m, settings);
    return m;
}

void model_free(model *m)
{
    nt_predictor_release(m->predictor);
    text_free(&m->name);
    text_free(&m->version);
    text_free(&m->report);
    text_free(&m->why_unbatched);
    free(m->input_rows);
    free(m->output_rows);
    free(m);
}

nt_status model_run(const model *m, nt_tensor *const *inputs, nt_tensor **outputs, double deadline_ms)
{
    nt_binding *results = allocate(m->n_outputs + m->n_inputs, sizeof *results);
    nt_binding *given = results + m->n_outputs;
    size_t n_given = 0;
    for (size_t i = 0; i < m->n_inputs; i++) {
        if (inputs[i])
            given[n_given++] = (nt_binding){ nt_predictor_input_at(m->predictor, i)->name, inputs[i] };
    }
    double left_us = (deadline_ms - now_ms()) * 1000;
    const nt_run_options options = { .struct_size = sizeof options,
                                     .timeout_us = left_us > 1 ? (int64_t)left_us : 1 };
    nt_status status = nt_predictor_run(m->predictor, given, n_given, results, m->n_outputs, &options);
    for (size_t i = 0; i < m->n_outputs; i++)
        outputs[i] = results[i].tensor;
    free(results);
    return status;
}
