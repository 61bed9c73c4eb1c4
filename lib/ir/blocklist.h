/* The inside of a blocklist. */
#ifndef NT_IR_BLOCKLIST_H
#define NT_IR_BLOCKLIST_H

#include <nettransform/transform.h>

/* All take a NULL blocklist, and at most logarithmic time. */
bool nt_blocklist_has_position(const nt_blocklist *blocklist, int64_t net_pos);
bool nt_blocklist_has_type(const nt_blocklist *blocklist, const char *type);
bool nt_blocklist_has_input(const nt_blocklist *blocklist, const char *name);

/* Has it block all that `other` does too. That may be NULL, and must outlive it. */
void nt_blocklist_include(nt_blocklist *blocklist, const nt_blocklist *other);

#endif
