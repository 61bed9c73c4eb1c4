/* The search of `tune`. It sees ops only as numbers, and time only through its callbacks. */
#ifndef NT_TOOLS_TUNE_SEARCH_H
#define NT_TOOLS_TUNE_SEARCH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TUNE_ON_HOST SIZE_MAX

typedef enum tune_move {
    TUNE_TYPE,       /* the ops of one type go back to the host */
    TUNE_PARTITIONS, /* those of some partitions do */
    TUNE_RETRY,      /* those of some of the first cut's partitions are offloaded again */
    TUNE_EVERYTHING
} tune_move;

/* One candidate, timed in turn with the best cut so far. */
typedef struct tune_trial {
    tune_move move;
    const bool *is_moved; /* as the ops; valid only during `note` */
    bool is_runnable;     /* if not, it has no times */
    double backend_ms;    /* medians, with the moved ops in each place */
    double host_ms;
    bool goes_to_host;
} tune_trial;

typedef struct tune_bench {
    void *user;
    size_t n_ops;
    const size_t *type_of; /* as the ops. Types are tried by rising number */
    size_t n_types;
    size_t rounds; /* of each comparison */

    /* Makes the net with those ops blocked, and sets each op's partition, numbered from 0, or TUNE_ON_HOST.
     * NULL if it can't run that way. */
    void *(*build)(void *user, const bool *is_blocked, size_t *partition_of);
    void (*release)(void *user, void *net);

    /* The milliseconds of a run. Negative for a failure, which ends the search. */
    double (*time)(void *user, void *net);

    bool (*has_time_left)(void *user);
    void (*note)(void *user, const tune_trial *trial);
} tune_bench;

typedef struct tune_result {
    bool *is_blocked;    /* as the ops; the caller provides it */
    size_t n_partitions; /* that are left */
    double offloaded_ms; /* with nothing blocked */
    double host_ms;      /* with everything blocked; negative if the net can't run so */
    double tuned_ms;
    bool is_cut_short;
} tune_result;

typedef enum tune_status {
    TUNE_DONE,
    TUNE_FAILED, /* in a callback */
    TUNE_OUT_OF_MEMORY
} tune_status;

/* The comparison with the host alone is made even if no time is left. */
tune_status tune_search(const tune_bench *bench, tune_result *result);

#endif
