/* Saving a model that is not, or not yet, a net's. */
#ifndef NT_FORMATS_NET_FILE_H
#define NT_FORMATS_NET_FILE_H

#include <nettransform/workspace.h>

#include "ir/model.h"

/* As nt_net_save. */
nt_status nt_model_save(nt_workspace *ws, const nt_model *model, const char *path, const char *init_path);

#endif
