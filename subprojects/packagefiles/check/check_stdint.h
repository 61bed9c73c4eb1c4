/* check.h includes this; upstream generates it for systems without <stdint.h>. */
#include <stdint.h>
