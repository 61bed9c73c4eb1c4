/* A subcommand. To add one, define it in a file of its own, declare it here and list it in main.c. */
#ifndef NT_TOOLS_COMMAND_H
#define NT_TOOLS_COMMAND_H

#include "job.h"

typedef struct command {
    const char *name;
    const char *summary;
    const char *description;
    const char *examples; /* printed as they are */
    unsigned groups;      /* of flag_group */

    /* The job has its options, hints and blocklist, and has loaded nothing yet. */
    outcome (*run)(job *j);
} command;

extern const command inspect_command;
extern const command transform_command;
extern const command run_command;
extern const command bench_command;
extern const command tune_command;
extern const command verify_command;
extern const command backends_command;
extern const command check_backend_command;
extern const command serve_command;

#endif
