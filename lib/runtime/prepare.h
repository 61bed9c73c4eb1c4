/* Compiling and planning for a set of input shapes, without a run. */
#ifndef NT_RUNTIME_PREPARE_H
#define NT_RUNTIME_PREPARE_H

#include "runtime/frame.h"

/* The frame's inputs need no data. */
nt_status nt_frame_prepare(const nt_schedule *schedule, nt_frame *frame);

#endif
