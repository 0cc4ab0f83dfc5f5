/* The ranks take turns at the examples. A norm batch that is too large for one rank is shared by a
 * team of them, which sum its statistics as SyncBN does in training. */
#include "train/forward.h"

#include "core/memory.h"
#include "train/signals.h"

#include <stdlib.h>

typedef struct {
    Job *job;
    const Forward *forward;
    Net net;
    int norm_batch, examples; /* on all ranks */
    int team_size;
    int turn; /* examples that a team takes at a time: whole norm batches */

    Draw draw;
    int *positions;          /* [examples] */
    Target *targets;         /* [net.capacity] */
    double *running_weights; /* [net.capacity] */
} Work;

int evaluation_norm_batch(const Config *config) {
    return config->eval.norm_batch ? config->eval.norm_batch
                                   : norm_batch(&config->batch, &config->norm);
}

static void count_examples(Work *work) {
    const Forward *forward = work->forward;
    int size = forward->norm_batch ? forward->norm_batch : evaluation_norm_batch(work->job->config);
    int count = forward->set->count;
    work->norm_batch = size = forward->mode == NET_INFER ? 1 : min_int(size, count);
    bool limited = forward->limit && forward->limit < count;
    work->examples = limited ? max_int(1, forward->limit / size) * size : count;
}

/* A limited sample takes whole norm batches from all over the set, since a set in file order is
 * often sorted by class. */
static int *choose_positions(const Work *work) {
    int count = work->forward->set->count, size = work->norm_batch;
    int *positions = allocate(work->examples, sizeof *positions);
    for (int i = 0; i < work->examples; i++)
        positions[i] =
            work->examples == count
                ? i
                : share_start(count / size, i / size, work->examples / size) * size + i % size;
    return positions;
}

static Status plan(Work *work, int ranks, Error *error) {
    count_examples(work);
    int size = work->norm_batch;
    TRY(job_build_net(work->job, &work->net, work->forward->mode, size, error));
    int resident = job_max_resident(work->job, &work->net);
    int most = max_int(resident, work->job->config->batch.per_device);
    work->team_size = min_int(ranks, divide_up(size, most));
    work->turn = max_int(1, min_int(resident, work->examples) / size) * size;
    return net_plan(&work->net, divide_up(work->turn, work->team_size), error);
}

/* A job that has only just enough memory to train takes its turns in smaller chunks. */
static Status allocate_net(Work *work, Error *error) {
    Net *net = &work->net;
    Status status = net_allocate(net, net->capacity, error);
    while (status != STATUS_OK && net->capacity >= 2 * work->norm_batch)
        status = net_allocate(net, net->capacity / work->norm_batch / 2 * work->norm_batch, error);
    return status;
}

static Status run_chunk(Work *work, int first, Chunk chunk, double weight, Error *error) {
    const Forward *forward = work->forward;
    Status loaded = data_load(&work->job->data, forward->set, &work->draw, work->positions + first,
                              chunk.examples, image_of(&work->net, 0), work->targets, error);
    for (int i = 0; i < chunk.examples / chunk.norm_batch_size; i++)
        work->running_weights[i] = weight;
    chunk.running_weights = work->running_weights;
    net_forward(&work->net, &chunk); /* even without data, since the team waits for this rank */
    if (loaded != STATUS_OK)
        return STATUS_FAILED;
    for (int n = 0; forward->scores && n < chunk.examples; n++)
        scores_add(forward->scores, logits_of(&work->net, n), work->targets[n].label);
    for (int n = 0; forward->observer.see && n < chunk.examples; n++)
        forward->observer.see(forward->observer.context,
                              work->draw.order[work->positions[first + n]],
                              logits_of(&work->net, n));
    return STATUS_OK;
}

/* The examples from `first` to `end` are whole norm batches of `size`. A team of several ranks
 * takes one norm batch in a turn. */
static Status take_turn(Work *work, Peers *team, int first, int end, int size, Error *error) {
    Chunk chunk = work->forward->chunk;
    double weight = (double)size / work->examples;
    if (stop_was_requested()) {
        error_set(error, "stopped during an evaluation");
        return STATUS_STOPPED;
    }
    if (team->count > 1) {
        TRY(peers_wait(team, error));
        int begin;
        peers_share(team, size, &begin, &end);
        chunk.examples = chunk.norm_batch_size = end - begin;
        chunk.peers = team;
        return run_chunk(work, first + begin, chunk, team->rank == 0 ? weight : 0, error);
    }
    chunk.norm_batch_size = size;
    for (; first < end; first += chunk.examples) {
        chunk.examples = min_int(work->net.capacity, end - first) / size * size;
        TRY(run_chunk(work, first, chunk, weight, error));
    }
    return STATUS_OK;
}

static Status take_turns(Work *work, int first, int end, int size, Error *error) {
    if (first == end)
        return STATUS_OK;
    World *world = work->job->world, team;
    int team_size = min_int(work->team_size, size), teams = world->peers.count / team_size;
    int own = world->peers.rank / team_size; /* ranks past the last whole team stay idle */
    TRY(world_split(&team, world, own < teams ? own : -1, error));
    Status status = STATUS_OK;
    for (int turn = 0; first < end && status == STATUS_OK; first += work->turn, turn++)
        if (turn % teams == own)
            status =
                take_turn(work, &team.peers, first, min_int(first + work->turn, end), size, error);
    status = peers_finish(&team.peers, status, error);
    world_free(&team);
    return status;
}

static Status run_planned(Work *work, Error *error) {
    const Config *config = work->job->config;
    const Forward *forward = work->forward;
    int *order = allocate(forward->set->count, sizeof *order);
    int class_run = forward->class_run ? forward->class_run : config->data.class_run;
    data_order(order, forward->set, forward->order, class_run, config->train.seed, 0);
    work->draw = (Draw){order, forward->augment, .seed = config->train.seed};
    work->positions = choose_positions(work);
    work->targets = allocate(work->net.capacity, sizeof(Target));
    work->running_weights = allocate(work->net.capacity, sizeof(double));
    int rest = work->examples % work->norm_batch, whole = work->examples - rest;
    Status status = take_turns(work, 0, whole, work->norm_batch, error);
    if (status == STATUS_OK)
        status = take_turns(work, whole, work->examples, rest, error);
    free(order);
    free(work->positions);
    free(work->targets);
    free(work->running_weights);
    return status;
}

static Status blame_norm_batch(const Work *work, Status status, Error *error) {
    if (status != STATUS_OK && work->forward->mode == NET_MEASURE)
        error_prefix(error, "evaluation measures batches of %d, which eval.norm_batch changes",
                     work->norm_batch);
    return status;
}

Status forward_run(Job *job, const Forward *forward, Error *error) {
    Work work = {job, .forward = forward};
    Status status = plan(&work, job->world->peers.count, error);
    if (status == STATUS_OK)
        status = allocate_net(&work, error);
    if (blame_norm_batch(&work, status, error) == STATUS_OK)
        status = run_planned(&work, error);
    net_free(&work.net);
    return status;
}

Status forward_plan(size_t *bytes, Job *job, const Forward *forward, int ranks, Error *error) {
    Work work = {job, .forward = forward};
    Status status = plan(&work, ranks, error);
    *bytes = work.net.bytes;
    net_free(&work.net);
    return blame_norm_batch(&work, status, error);
}

Status forward_check_resident(Job *job, int norm_batch, Error *error) {
    const size_t most_bytes = (size_t)2 << 30; /* as for run.max_resident=auto */
    int share = divide_up(norm_batch, job->world->peers.count),
        most = job->config->run.max_resident;
    Net net;
    Status status = job_build_net(job, &net, NET_MEASURE, norm_batch, error);
    if (status == STATUS_OK && (most ? share > most : share * net_example_bytes(&net) > most_bytes))
        status =
            BAD_INPUT(error, "a norm batch of %d is more than run.max_resident allows", norm_batch);
    net_free(&net);
    return status;
}
