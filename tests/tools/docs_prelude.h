/* What the manual's fragments of C take for granted. */
#include <stdatomic.h>
#include <stdio.h>

#include <nettransform/nettransform.h>

typedef struct blob {
    nt_context *ctx;
    void *data;
    int64_t size;
} blob;

extern nt_context *ctx;
extern nt_workspace *ws;
extern nt_net *net;
extern nt_shape_hints *hints, *shape_hints;
extern nt_blocklist *blocklist;
extern nt_options *options;
extern nt_report *report;
extern nt_predictor *predictor;
extern nt_binding *inputs, *outputs;
extern nt_tensor *first_state, *on_host;
extern nt_backend_vtable my_vtable, my_backend;
extern nt_status status;
extern const nt_graph *graph;
extern size_t n_in, n_out, n_inputs, n_outputs, size;
extern void *my_state, *my_blobs, *bytes, **program;
extern atomic_bool should_stop;

blob *find_blob(void *blobs, const char *location);
size_t acme_image_size(void *image);
void acme_write_image(void *image, void *to);
void *acme_read_image(const void *from, size_t count);
nt_status acme_compile(nt_string model, const char *const *names, const nt_view *const *weights, size_t count,
                       void **image);
