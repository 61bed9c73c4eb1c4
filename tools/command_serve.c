#include "command.h"
#include "serve/serve.h"

const command serve_command = {
    .name = "serve",
    .summary = "Serve a model, or a folder of them, over HTTP",
    .description =
        "Transforms MODEL, or each model in that folder, and answers the Open Inference (KServe v2) "
        "REST protocol. Requests are batched where the library proves that their rows don't mix. "
        "SIGHUP reloads the models, and SIGTERM answers what has begun and then exits.",
    .examples = "  nettransform serve model.onnx --name resnet --port 8000\n"
                "  nettransform serve models/ --host 0.0.0.0 --backend opencl\n",
    .groups = GROUP_MODEL | GROUP_SERVE | GROUP_CUT | GROUP_GENERAL,
    .run = serve,
};
