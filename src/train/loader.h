/* Gives a rank its chunks of training examples, as a DataLoader would. Where it pays, a second
 * thread loads the next chunk while the present one is computed. The examples are the same. */
#pragma once

#include "dist/layout.h"
#include "train/job.h"

#include <pthread.h>

/* One chunk's examples, without their images. */
typedef struct {
    int step, chunk; /* which one it is */
    int epoch;
    int *positions;  /* [capacity] their places in the epoch's order */
    Target *targets; /* [capacity] */
} Examples;

typedef struct {
    const Job *job;
    const Layout *layout;
    int steps_per_epoch, spare_cores;
    int *order, order_epoch; /* the training set's order in that epoch */
    Examples current;

    /* The chunk that is loaded ahead. Its step is -1 if there is none. */
    Examples next;
    real *next_images;
    pthread_t thread;
    bool is_running;
    double displaced_seconds; /* that the thread has run, if it has no core of its own */
} Loader;

void loader_create(Loader *loader, const Job *job, const Layout *layout, int steps_per_epoch);
void loader_free(Loader *loader);

/* Whether a rank of so many will hold a second chunk. With peers, it counts on no spare core. */
bool loader_expects_to_load_ahead(const Job *job, int capacity, bool is_cached, int ranks);

/* Fills `images` and loader->current, and may start on the chunk that follows. */
Status loader_take(Loader *loader, int step, int chunk, real *images, Error *error);
/* Fills loader->current alone, and loads nothing ahead. */
Status loader_take_targets(Loader *loader, int step, int chunk, Error *error);
/* Waits for the second thread. Call it before anything else uses the data, or HDF5. */
void loader_wait(Loader *loader);
