/* The ranks take turns at the examples. A norm batch that is too large for one rank is shared by a
 * team of them, which sum its statistics as SyncBN does in training. Whole images to
 * segment may differ in size: each size gets a net, and norm batches, of its own. */
#include "infer/evaluate.h"

#include "base/process.h"
#include "base/temporary.h"
#include "data/formats/source.h"

#include <assert.h>

typedef struct {
    Job *job;
    const Forward *forward;
    Net net;
    int norm_batch, examples; /* on all ranks */
    int team_size;
    int turn;       /* examples that a team takes at a time: whole norm batches */
    int first_turn; /* how many the earlier sizes took */

    Draw draw;
    int *positions;               /* [examples] */
    Target *targets;              /* [net.capacity] */
    BatchWeight *running_weights; /* [net.capacity] */
} Work;

int evaluation_norm_batch(const Config *config) {
    return config->eval.norm_batch ? config->eval.norm_batch
                                   : norm_batch(&config->batch, &config->norm);
}

static NetMode mode_of(const Forward *forward) {
    return forward->how.stats == STATS_RUNNING || forward->how.stats == STATS_RESET ? NET_INFER
                                                                                    : NET_MEASURE;
}

static void count_examples(Work *work) {
    const Evaluation *how = &work->forward->how;
    int size = how->norm_batch ? how->norm_batch : evaluation_norm_batch(work->job->config);
    int count = work->forward->set->count;
    work->norm_batch = size = mode_of(work->forward) == NET_INFER ? 1 : min_int(size, count);
    work->examples =
        how->limit && how->limit < count ? max_int(1, how->limit / size) * size : count;
}

/* A limited sample takes whole norm batches from all over the set, since a set in file order is
 * often sorted by class. */
static int *choose_positions(const Work *work) {
    int count = work->forward->set->count, size = work->norm_batch, batches = work->examples / size;
    int *positions = allocate(work->examples, sizeof *positions);
    for (int i = 0; i < work->examples; i++)
        positions[i] = work->examples == count
                           ? i
                           : share_start(count / size, i / size, batches) * size + i % size;
    return positions;
}

static Shape shape_at(const Work *work, int position) {
    return data_shape_at(&work->job->data, work->forward->set, &work->draw, position);
}

static int compare_shapes(const void *first, const void *second, void *work) {
    int i = *(const int *)first, j = *(const int *)second;
    Shape a = shape_at(work, i), b = shape_at(work, j);
    return a.height != b.height ? a.height - b.height
           : a.width != b.width ? a.width - b.width
                                : i - j;
}

static Status blame_norm_batch(const Work *work, Status status, Error *error) {
    if (status != STATUS_OK && mode_of(work->forward) == NET_MEASURE)
        error_prefix(error, "evaluation measures batches of %d, which eval.norm_batch changes",
                     work->norm_batch);
    return status;
}

/* For so many examples of one shape. */
static Status plan(Work *work, Shape shape, int examples, int ranks, Error *error) {
    int size = work->norm_batch;
    assert(size > 0);
    TRY(job_build_net_for(work->job, &work->net, shape, mode_of(work->forward), size, error));
    int resident = job_max_resident(work->job, &work->net);
    int most = max_int(resident, work->job->config->batch.per_device);
    work->team_size = min_int(ranks, divide_up(size, most));
    work->turn = max_int(1, min_int(resident, examples) / size) * size;
    return net_plan(&work->net, divide_up(work->turn, work->team_size), error);
}

/* A job that has only just enough memory to train takes its turns in smaller chunks. */
static Status allocate_net(Work *work, Error *error) {
    Net *net = &work->net;
    Status status = net_allocate(net, net->capacity, error);
    if (status != STATUS_OK && net->packed_bytes) {
        net->settings.keeps_filters = false;
        status = net_allocate(net, net->capacity, error);
    }
    while (status != STATUS_OK && net->capacity >= 2 * work->norm_batch)
        status = net_allocate(net, net->capacity / work->norm_batch / 2 * work->norm_batch, error);
    return status;
}

static Status run_chunk(Work *work, int first, Chunk chunk, double weight, Error *error) {
    const Forward *forward = work->forward;
    Status loaded = data_load(&work->job->data, forward->set, &work->draw, work->positions + first,
                              chunk.examples, image_of(&work->net, 0), work->targets, error);
    for (int i = 0; i < chunk.examples / chunk.synced.size; i++)
        work->running_weights[i].share = weight;
    chunk.synced.weights = work->running_weights;
    chunk.per_device = chunk.synced; /* here every norm has the same norm batches */
    net_forward(&work->net, &chunk); /* even without data, since the team waits for this rank */
    if (loaded != STATUS_OK)
        return STATUS_FAILED;
    for (int n = 0; forward->scores && n < chunk.examples; n++)
        scores_add(forward->scores, logits_of(&work->net, n), net_logits(&work->net)->shape,
                   work->targets[n]);
    for (int n = 0; forward->how.observer.see && n < chunk.examples; n++)
        forward->how.observer.see(forward->how.observer.context,
                                  work->draw.order[work->positions[first + n]],
                                  logits_of(&work->net, n));
    return STATUS_OK;
}

/* The examples from `first` to `end` are whole norm batches of `size`. A team of several ranks
 * takes one norm batch in a turn. */
static Status take_turn(Work *work, Peers *team, int first, int end, int size, Error *error) {
    Chunk chunk = work->forward->chunk;
    double weight = (double)size / work->examples;
    if (process.stop_requested) {
        error_set(error, "stopped during an evaluation");
        return STATUS_STOPPED;
    }
    if (team->count > 1) {
        TRY(peers_wait(team, error));
        int begin;
        peers_share(team, size, &begin, &end);
        chunk.examples = chunk.synced.size = end - begin;
        chunk.synced.peers = team;
        return run_chunk(work, first + begin, chunk, team->rank == 0 ? weight : 0, error);
    }
    chunk.synced.size = size;
    for (; first < end; first += chunk.examples) {
        chunk.examples = min_int(work->net.capacity, end - first) / size * size;
        TRY(run_chunk(work, first, chunk, weight, error));
    }
    return STATUS_OK;
}

static Status take_turns(Work *work, int first, int end, int size, Error *error) {
    if (first == end)
        return STATUS_OK;
    assert(size > 0 && work->team_size > 0);
    World *world = work->job->world;
    SCOPED(world_free) World team = {0};
    int team_size = min_int(work->team_size, size), teams = world->peers.count / team_size;
    int own = world->peers.rank / team_size; /* ranks past the last whole team stay idle */
    if (team_size > 1)
        TRY(world_split(&team, world, own < teams ? own : -1, error));
    Status status = STATUS_OK;
    for (int turn = work->first_turn; first < end && status == STATUS_OK;
         first += work->turn, turn++)
        if (turn % teams == own)
            status =
                take_turn(work, &team.peers, first, min_int(first + work->turn, end), size, error);
    return peers_finish(&team.peers, status, error);
}

/* In an image that is small enough, a norm may find only a single value. That is likeliest in the
 * last norm batch of each size, which is the smallest. */
static Status check_small_images(Job *job, const Forward *forward, int norm_batch, Error *error) {
    enum { SMALL_SIDE = 64 };
    const Dataset *set = forward->set;
    if (forward->how.stats == STATS_PRECISE || !task_of(job->config)->labels_pixels)
        return STATUS_OK;
    int counts[SMALL_SIDE + 1][SMALL_SIDE + 1] = {0};
    for (int i = 0; i < set->count; i++) {
        Shape shape = data_shape_at(&job->data, set, &(Draw){0}, i);
        if (shape.height && max_int(shape.height, shape.width) <= SMALL_SIDE)
            counts[shape.height][shape.width]++;
    }
    for (int i = 0; i < set->count; i++) {
        Shape shape = data_shape_at(&job->data, set, &(Draw){0}, i);
        if (max_int(shape.height, shape.width) > SMALL_SIDE || !counts[shape.height][shape.width])
            continue;
        int last = (counts[shape.height][shape.width] - 1) % norm_batch + 1;
        counts[shape.height][shape.width] = 0; /* each size is tried once */
        SCOPED(net_free) Net net = {0};
        if (job_build_net_for(job, &net, shape, mode_of(forward), last, error) == STATUS_OK)
            continue;
        error_set(error,
                  "at %d×%d pixels it is too small for the model, as a norm would take its "
                  "statistics from a single value; leave it out, or set data.resize",
                  shape.height, shape.width);
        return source_blame(set->source, set->members[i], error);
    }
    return STATUS_OK;
}

static void work_free(Work *work) {
    targets_release(work->targets, work->net.capacity);
    free(work->targets);
    free(work->running_weights);
    net_free(&work->net);
}

/* The examples from `first` to `end` are of one shape. */
static Status run_shape(Work *all, int first, int end, Error *error) {
    SCOPED(work_free) Work work = *all;
    work.norm_batch = min_int(all->norm_batch, end - first);
    Status status = plan(&work, shape_at(&work, work.positions[first]), end - first,
                         work.job->world->peers.count, error);
    if (status != STATUS_OK) /* which may have a better message */
        check_small_images(work.job, work.forward, all->norm_batch, error);
    TRY(blame_norm_batch(&work, status ? status : allocate_net(&work, error), error));
    all->first_turn += divide_up(end - first, work.turn);
    work.targets = allocate(work.net.capacity, sizeof(Target));
    work.running_weights = allocate(work.net.capacity, sizeof(BatchWeight));
    int rest = (end - first) % work.norm_batch;
    TRY(take_turns(&work, first, end - rest, work.norm_batch, error));
    return take_turns(&work, end - rest, end, rest, error);
}

Status forward_run(Job *job, const Forward *forward, Error *error) {
    const Config *config = job->config;
    TEMPORARY int *order = allocate(forward->set->count, sizeof *order);
    int class_run = forward->how.class_run ? forward->how.class_run : config->data.class_run;
    data_order(order, forward->set, forward->how.order, class_run, config->train.seed, 0);
    Work work = {job, forward,
                 .draw = {order, forward->how.stats == STATS_PRECISE, .seed = config->train.seed}};
    count_examples(&work);
    TEMPORARY int *positions = work.positions = choose_positions(&work);
    if (task_of(config)->labels_pixels)
        qsort_r(positions, work.examples, sizeof *positions, compare_shapes, &work);
    for (int first = 0, end = 0; first < work.examples; first = end) {
        while (end < work.examples &&
               shapes_equal(shape_at(&work, positions[end]), shape_at(&work, positions[first])))
            end++;
        TRY(run_shape(&work, first, end, error));
    }
    return STATUS_OK;
}

/* Of the set's examples as the net gets them. */
static Shape largest_shape(const Job *job, const Dataset *set, bool augment) {
    Shape largest = {0};
    for (int i = 0; i < set->count; i++) {
        Shape shape = data_shape_at(&job->data, set, &(Draw){.augment = augment}, i);
        largest = shape_size(shape) > shape_size(largest) ? shape : largest;
    }
    return largest;
}

Status evaluation_plan(size_t *bytes, Job *job, int ranks, Error *error) {
    StatsAge first = stats_age(job, 1);
    EvalStatsList list = stats_scored(job->config, first);
    if (!job->data.val.count)
        list = (EvalStatsList){{STATS_PRECISE}, stats_shipped(job->config, first) == STATS_PRECISE};
    else if (!job->config->eval.stats.count)
        list.kinds[list.count++] = STATS_RUNNING; /* which `auto` comes to later */
    *bytes = 0;
    for (int i = 0; i < list.count; i++) {
        bool is_precise = list.kinds[i] == STATS_PRECISE;
        Forward forward = {is_precise ? &job->data.train : &job->data.val,
                           .how.stats = list.kinds[i]};
        SCOPED(work_free) Work work = {job, .forward = &forward};
        count_examples(&work);
        TRY(check_small_images(job, &forward, work.norm_batch, error));
        Shape shape = largest_shape(job, forward.set, is_precise);
        TRY(blame_norm_batch(&work, plan(&work, shape, work.examples, ranks, error), error));
        *bytes = *bytes > work.net.bytes ? *bytes : work.net.bytes;
    }
    return STATUS_OK;
}

Status forward_check_resident(Job *job, int norm_batch, Error *error) {
    const size_t most_bytes = (size_t)2 << 30; /* as for run.max_resident=auto */
    int share = divide_up(norm_batch, job->world->peers.count),
        most = job->config->run.max_resident;
    SCOPED(net_free) Net net = {0};
    TRY(job_build_net_for(job, &net, largest_shape(job, &job->data.train, false), NET_MEASURE,
                          norm_batch, error));
    if (most ? share > most : share * net_example_bytes(&net) > most_bytes)
        return BAD_INPUT(error, "a norm batch of %d is more than run.max_resident allows",
                         norm_batch);
    return STATUS_OK;
}
