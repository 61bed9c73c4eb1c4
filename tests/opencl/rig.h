/* A fixture with the OpenCL plug-in, and a comparison with the reference kernels. */
#ifndef NT_TESTS_OPENCL_RIG_H
#define NT_TESTS_OPENCL_RIG_H

#include "tests/opencl/driver.h"
#include "tests/support/fixture.h"

/* An ONNX net, which is offloaded whether or not that pays. */
fixture *rig_begin(void);

/* Fails if a buffer is left. */
void rig_end(fixture *f);

/* Of float32, between -1 and 1. Each is different. */
nt_tensor *drawn(fixture *f, const char *shape);

/* Runs the cut net, and checks each output. */
void assert_matches_reference(fixture *f, nt_tensor *const *inputs);
#define MATCH(f, ...) assert_matches_reference((f), (nt_tensor *[]){ __VA_ARGS__ })

/* For a net of one input and one output. */
nt_status try_run(fixture *f, nt_tensor *input, const nt_run_options *options);

#endif
