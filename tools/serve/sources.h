/* Finding the files of the models to serve. docs/serving.md describes the folder. */
#ifndef NT_SERVE_SOURCES_H
#define NT_SERVE_SOURCES_H

#include "flags.h"
#include "text.h"

/* A path is empty if there is no such file. */
typedef struct model_source {
    struct model_source *next;
    text name;
    text version;
    text path;
    text init;
    text flags;
} model_source;

/* The command's MODEL, or the models in it by name if it is a folder. Free them whatever the outcome. */
outcome sources_find(const arguments *args, model_source **sources);
void sources_free(model_source *sources);

#endif
