/* An allocator that counts the bytes that are in use, and refuses to go past a limit. */
#ifndef NT_BASE_METER_H
#define NT_BASE_METER_H

#include "base/memory.h"

/* The meter starts with no limit. It is thread-safe, and lasts until it has been released and all of its
 * blocks have been freed, as a tensor may outlive its context. */
nt_status nt_meter_create(const nt_allocator *source, nt_allocator *meter);
void nt_meter_release(nt_allocator meter);

/* 0 stands for the machine's memory. What is in use stays, even if it is more. */
void nt_meter_set_limit(nt_allocator meter, int64_t megabytes);

#endif
