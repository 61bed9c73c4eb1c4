/* The readers of .npy files, and of ONNX's tensors, sequences and optionals. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    nt_status (*const loaders[])(nt_context *, const char *, nt_tensor **) = { nt_tensor_load,
                                                                               nt_tensor_load_sequence,
                                                                               nt_tensor_load_optional };
    int file = memfd_create("tensor", 0);
    if (file < 0 || write(file, data, size) != (ssize_t)size)
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);

    nt_context *ctx = fuzz_context();
    fuzz_require(nt_context_set_option(ctx, "mmap", "0")); /* ASan can't see the end of a mapping */
    for (size_t i = 0; i < sizeof loaders / sizeof loaders[0]; i++) {
        nt_tensor *tensor = NULL;
        loaders[i](ctx, path, &tensor);
        nt_tensor_release(tensor);
    }
    nt_context_release(ctx);
    close(file);
    return 0;
}
