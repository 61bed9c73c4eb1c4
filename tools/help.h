/* The --help pages, made from the tables of commands, flags and options. */
#ifndef NT_TOOLS_HELP_H
#define NT_TOOLS_HELP_H

#include "command.h"

/* `commands` ends with NULL. */
void print_overview(const command *const *commands);

void print_command_help(const command *c);

#endif
