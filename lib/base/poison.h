/* Tells ASan which parts of a block are in use, so that it sees overruns inside one. Other builds do nothing.
 */
#ifndef NT_BASE_POISON_H
#define NT_BASE_POISON_H

#if defined(__has_feature)
#define HAS_FEATURE(name) __has_feature(name)
#else
#define HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define GUARD_BYTES 16 /* to leave poisoned between neighbours in a block */
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#define GUARD_BYTES 0
#endif

#endif
