/* The host may have chosen a locale with a decimal comma. Between these two calls, the calling thread reads
 * and writes numbers as "C" does. */
#ifndef NT_BASE_PLAIN_LOCALE_H
#define NT_BASE_PLAIN_LOCALE_H

#include <locale.h>

/* Gives what to pass to nt_locale_leave. NULL means that there was no memory, and that nothing has changed;
 * glibc and musl need none. */
static inline locale_t nt_locale_enter(void)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    return plain ? uselocale(plain) : (locale_t)0;
}

static inline void nt_locale_leave(locale_t before)
{
    if (before)
        freelocale(uselocale(before));
}

#endif
