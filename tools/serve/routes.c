#include "serve/routes.h"

#include <inttypes.h>
#include <strings.h>

#include "serve/document.h"

typedef struct visit {
    repository *repo;
    const serve_settings *settings;
    const http_call *call;
    text name;
    text version;
    const deployment *deployment; /* for a route that needs one */
    reply *out;
} visit;

static void answer_flag(const visit *v, const char *key)
{
    json out = reply_begin_json(v->out, HTTP_OK);
    if (v->deployment)
        json_text(&out, "name", text_get(&v->name));
    json_bool(&out, key, true);
    reply_end_json(v->out, &out);
}

static void answer_live(const visit *v)
{
    answer_flag(v, "live");
}

/* The server listens only once its models are loaded, and stops when it drains. */
static void answer_ready(const visit *v)
{
    answer_flag(v, "ready");
}

static void answer_server(const visit *v)
{
    static const char *const extensions[] = { "binary_tensor_data", "model_repository" };
    json out = reply_begin_json(v->out, HTTP_OK);
    json_text(&out, "name", "nettransform");
    json_text(&out, "version", nt_version());
    json_texts(&out, "extensions", extensions, sizeof extensions / sizeof *extensions);
    reply_end_json(v->out, &out);
}

static void answer_metrics(const visit *v)
{
    FILE *stream = reply_begin(v->out, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8");
    repository_write_metrics(v->repo, stream);
    reply_end(v->out, stream);
}

static void answer_metadata(const visit *v)
{
    response_write_metadata(v->deployment->model, v->out);
}

static void answer_report(const visit *v)
{
    FILE *stream = reply_begin(v->out, HTTP_OK, "application/json");
    fputs(text_get(&v->deployment->model->report), stream);
    reply_end(v->out, stream);
}

static void refuse_size(const visit *v)
{
    reply_error(v->out, HTTP_TOO_LARGE, "the body is larger than the limit of %" PRId64 " bytes",
                v->settings->max_body_bytes);
}

static void infer(const visit *v)
{
    const http_call *call = v->call;
    int64_t json_size = (int64_t)call->body.size;
    if (call->is_too_large) {
        refuse_size(v);
    } else if (call->encoding && strcasecmp(call->encoding, "identity") != 0) {
        reply_error(v->out, HTTP_BAD_REQUEST, "Content-Encoding %s is not supported", call->encoding);
    } else if (call->json_size &&
               (!parse_number(call->json_size, &json_size) || (size_t)json_size > call->body.size)) {
        reply_error(v->out, HTTP_BAD_REQUEST,
                    "Inference-Header-Content-Length is '%s', but the body has %zu bytes", call->json_size,
                    call->body.size);
    } else {
        nt_string json_part = { call->body.data, (size_t)json_size };
        nt_string binary = { call->body.data + json_size, call->body.size - json_part.size };
        request *r = request_read(v->deployment->model, json_part, binary, v->settings->timeout_ms);
        scheduler_serve(v->deployment->scheduler, r, v->out);
    }
}

static void answer_infer(const visit *v)
{
    double start_ms = now_ms();
    infer(v);
    metrics_count_response(v->deployment->metrics, v->out->status, now_ms() - start_ms);
}

static void answer_index(const visit *v)
{
    json out = { .stream = reply_begin(v->out, HTTP_OK, "application/json") };
    repository_write_index(v->repo, &out, NULL);
    reply_end(v->out, out.stream);
}

/* The extension's parameters replace a model's files or configuration, so to ignore them would mislead. */
static void answer_load(const visit *v)
{
    document *body = document_parse(v->call->body, false, NULL);
    if (json_object_size(json_object_get(document_root(body), "parameters")) > 0)
        reply_error(v->out, HTTP_BAD_REQUEST, "a model is loaded from its files, and takes no parameters");
    else
        repository_load(v->repo, text_get(&v->name), v->out);
    document_release(body);
}

static void answer_unload(const visit *v)
{
    repository_unload(v->repo, text_get(&v->name), v->out);
}

typedef struct route {
    const char *method;
    const char *pattern; /* N is a model's name, and V an optional /versions/VERSION */
    void (*answer)(const visit *v);
    bool is_local_only;
} route;

static const route routes[] = {
    { "POST", "/v2/models/NV/infer", answer_infer, false },
    { "GET", "/v2/models/NV/ready", answer_ready, false },
    { "GET", "/v2/models/NV/report", answer_report, false },
    { "GET", "/v2/models/NV", answer_metadata, false },
    { "GET", "/v2/health/live", answer_live, false },
    { "GET", "/v2/health/ready", answer_ready, false },
    { "GET", "/v2", answer_server, false },
    { "GET", "/metrics", answer_metrics, false },
    { "POST", "/v2/repository/index", answer_index, false },
    { "POST", "/v2/repository/models/N/load", answer_load, true },
    { "POST", "/v2/repository/models/N/unload", answer_unload, true },
};

static const char *take_segment(const char *path, text *segment)
{
    size_t length = strcspn(path, "/");
    text_add(segment, "%.*s", (int)length, path);
    return path + length;
}

static bool matches(const char *pattern, visit *v)
{
    static const char versions[] = "/versions/";
    const char *path = v->call->path;
    text_free(&v->name);
    text_free(&v->version);
    for (; *pattern; pattern++) {
        if (*pattern == 'N')
            path = take_segment(path, &v->name);
        else if (*pattern == 'V' && strncmp(path, versions, strlen(versions)) == 0)
            path = take_segment(path + strlen(versions), &v->version);
        else if (*pattern != 'V' && *path++ != *pattern)
            return false;
    }
    return !*path || strcmp(path, "/") == 0;
}

static void answer_for_model(const route *found, visit *v)
{
    const char *name = text_get(&v->name);
    deployment *d = repository_borrow(v->repo, name);
    v->deployment = d;
    if (!d)
        reply_error(v->out, HTTP_NOT_FOUND, "no model '%s' is loaded", name);
    else if (v->version.size > 0 && strcmp(text_get(&v->version), text_get(&d->model->version)) != 0)
        reply_error(v->out, HTTP_NOT_FOUND, "the model '%s' is at version %s, not %s", name,
                    text_get(&d->model->version), text_get(&v->version));
    else
        found->answer(v);
    if (d)
        repository_give_back(v->repo, d);
}

static void follow(const route *found, visit *v)
{
    const char *method = strcmp(v->call->method, "HEAD") == 0 ? "GET" : v->call->method;
    if (strcmp(method, found->method) != 0) {
        reply_error(v->out, HTTP_WRONG_METHOD, "%s takes %s, not %s", v->call->path, found->method, method);
        v->out->allowed_method = found->method;
    } else if (found->is_local_only && !v->call->is_local) {
        reply_error(v->out, HTTP_FORBIDDEN,
                    "only a program on the server's own machine may load and unload models");
    } else if (v->call->is_too_large && found->answer != answer_infer) {
        refuse_size(v);
    } else if (strchr(found->pattern, 'V')) {
        answer_for_model(found, v);
    } else {
        found->answer(v);
    }
}

void routes_answer(repository *repo, const serve_settings *settings, const http_call *call, reply *out)
{
    visit v = { .repo = repo, .settings = settings, .call = call, .out = out };
    size_t i = 0;
    while (i < sizeof routes / sizeof *routes && !matches(routes[i].pattern, &v))
        i++;
    if (i < sizeof routes / sizeof *routes)
        follow(&routes[i], &v);
    else
        reply_error(out, HTTP_NOT_FOUND, "there is nothing at %s; the server's paths start with /v2",
                    call->path);
    text_free(&v.name);
    text_free(&v.version);
}
