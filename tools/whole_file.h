/* Writing a file whole or not at all. */
#ifndef NT_TOOLS_WHOLE_FILE_H
#define NT_TOOLS_WHOLE_FILE_H

#include <stdio.h>

#include "console.h"

/* Has `write_content` fill a temporary file, which then replaces `path`. A pipe or device is written in
 * place. It complains if it fails. */
outcome write_whole_file(const char *path, void (*write_content)(FILE *stream, const void *user),
                         const void *user);

#endif
