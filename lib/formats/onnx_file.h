/* Writing an ONNX model's files: the message, and a data file beside it for weights that stay out of it. */
#ifndef NT_FORMATS_ONNX_FILE_H
#define NT_FORMATS_ONNX_FILE_H

#include "base/options.h"
#include "formats/output.h"
#include "ir/model.h"

/* The output's message is a ModelProto made from `model`, and is left as it is. Its external tensors still
 * name the files that the model was loaded with. */
nt_status nt_onnx_write_files(nt_arena *arena, const nt_model *model, const nt_settings *settings,
                              nt_output output);

#endif
