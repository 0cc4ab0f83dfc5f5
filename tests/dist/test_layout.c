/* What holds of the ranks' layouts together, for all small jobs. */
#include "dist/layout.h"
#include "support/support.h"

#include <math.h>

enum { MAX_DEVICES = 9, MAX_BATCH = 3 * MAX_DEVICES * 2 };

typedef struct {
    BatchConfig batch;
    NormConfig norm;
    int ranks, max_resident;
    int busiest, idle;
    /* Gathered from all the ranks. Groups count through the step's micro-batches. */
    int times_seen[MAX_BATCH];
    double running_weights[MAX_BATCH];
    int numbers[MAX_BATCH];  /* of a straddling group, plus 1 */
    int numbered[MAX_BATCH]; /* the group with each number, plus 1 */
} Job;

static void agree(int *slot, int value) {
    assert_true(*slot == 0 || *slot == value + 1);
    *slot = value + 1;
}

static void check_chunk(Job *job, const Layout *layout, const ChunkLayout *chunk, int rank) {
    int size = norm_batch(&job->batch, &job->norm), devices = job->batch.devices;
    const int *positions = layout->positions + chunk->first;
    assert_in_range(chunk->examples, 1, layout->capacity);
    assert_int_equal(chunk->examples % chunk->norm_batch_size, 0);
    for (int i = 0; i < chunk->examples; i++) {
        assert_in_range(positions[i], 0, step_batch(&job->batch) - 1);
        int device = positions[i] / job->batch.per_device % devices, ranks = job->ranks;
        if (ranks <= devices)
            assert_in_range(device, rank * devices / ranks, (rank + 1) * devices / ranks - 1);
        else
            assert_in_range(rank, device * ranks / devices, (device + 1) * ranks / devices - 1);
        assert_int_equal(layout->shared[DEVICE_GROUP],
                         layout->per_device < job->batch.per_device ? device : UNSHARED);
        job->times_seen[positions[i]]++;
        int group = positions[i - i % chunk->norm_batch_size] / size;
        assert_int_equal(positions[i] / size, group);
        if (i % chunk->norm_batch_size == 0)
            job->running_weights[group] += running_weight(
                layout->running_weights[chunk->first_norm_batch + i / chunk->norm_batch_size],
                job->norm.momentum);
    }
    if (chunk->parity == UNSHARED) {
        assert_int_equal(chunk->norm_batch_size, size);
        return;
    }
    /* The ranks that share a group, and only they, give it the same number. */
    int group = positions[0] % (devices * job->batch.per_device) / size;
    int number = layout->shared[chunk->parity];
    assert_true(chunk->examples == chunk->norm_batch_size && chunk->examples < size);
    assert_int_equal(number % PARITIES, chunk->parity);
    agree(&job->numbers[group], number);
    agree(&job->numbered[number], group);
}

static void check_rank(Job *job, int rank) {
    Layout layout = layout_create(&job->batch, &job->norm, rank, job->ranks, job->max_resident);
    assert_true(layout.capacity <= max_int(job->max_resident, norm_batch(&job->batch, &job->norm)));
    job->busiest = max_int(job->busiest, layout.examples / job->batch.accumulate);
    job->idle += !layout.examples;
    /* Shared chunks come in one order on every rank, or two ranks would wait for each other. */
    for (int p = 0, latest = -1; p < layout.chunk_count; p++) {
        const ChunkLayout *chunk = &layout.chunks[p];
        check_chunk(job, &layout, chunk, rank);
        int turn = chunk->parity * MAX_BATCH + layout.positions[chunk->first];
        assert_true(chunk->parity == UNSHARED || turn > latest);
        latest = chunk->parity == UNSHARED ? PARITIES * MAX_BATCH : turn;
    }
    layout_free(&layout);
}

static void check_job(Job job) {
    for (int rank = 0; rank < job.ranks; rank++)
        check_rank(&job, rank);
    assert_int_equal(job.busiest, busiest_share(&job.batch, job.ranks));
    assert_int_equal(job.idle, idle_ranks(&job.batch, job.ranks));
    for (int i = 0; i < step_batch(&job.batch); i++)
        assert_int_equal(job.times_seen[i], 1);
    /* The weights give what updating a running mean after each micro-batch would. */
    int groups = job.batch.per_device * job.batch.devices / norm_batch(&job.batch, &job.norm);
    double running = 0, weighted = 0;
    for (int a = 0; a < job.batch.accumulate; a++) {
        double mean = 0;
        for (int g = a * groups; g < (a + 1) * groups; g++) {
            mean += cos(g) / groups;
            weighted += job.running_weights[g] * cos(g);
        }
        double new = job.norm.running_stats == RUNNING_FIRST ? cos(a * groups) : mean;
        running += job.norm.momentum * (new - running);
    }
    assert_near(weighted, running, 1e-14);
}

static void check_norm(NormType type, int devices, int sync_devices) {
    for (int ranks = 1; ranks <= 4 * devices + 1; ranks++)
        for (int form = 0; form < 16; form++)
            check_job((Job){{form & 1 ? 3 : 1, devices, form & 2 ? 2 : 1, .interleave = false},
                            {type, sync_devices, .momentum = 0.3,
                             .running_stats = form & 4 ? RUNNING_FIRST : RUNNING_MEAN},
                            ranks,
                            .max_resident = form & 8 ? 7 : 1});
}

static void every_example_and_norm_group_counts_once(void **state) {
    (void)state;
    for (int devices = 1; devices <= MAX_DEVICES; devices++) {
        check_norm(NORM_BATCH, devices, 0);
        check_norm(NORM_GROUP, devices, 0);
        for (int sync_devices = 0; sync_devices <= devices; sync_devices++)
            if (sync_devices == 0 || devices % sync_devices == 0)
                check_norm(NORM_SYNC, devices, sync_devices);
    }
}

static void the_largest_resident_limit_gives_one_chunk(void **state) {
    (void)state;
    Layout layout = layout_create(&(BatchConfig){8, 2, .accumulate = 1},
                                  &(NormConfig){.type = NORM_GROUP}, 0, 1, INT32_MAX);
    assert_int_equal(layout.chunk_count, 1);
    assert_int_equal(layout.capacity, 16);
    layout_free(&layout);
}

static void accumulation_enlarges_the_step_batch_alone(void **state) {
    (void)state;
    BatchConfig batch = {.per_device = 8, .devices = 8, .accumulate = 8};
    assert_int_equal(step_batch(&batch), 512);
    assert_int_equal(norm_batch(&batch, &(NormConfig){.type = NORM_BATCH}), 8);
    assert_int_equal(norm_batch(&batch, &(NormConfig){.type = NORM_RENORM}), 8);
    assert_int_equal(norm_batch(&batch, &(NormConfig){.type = NORM_SYNC}), 64);
    assert_int_equal(norm_batch(&batch, &(NormConfig){NORM_SYNC, .sync_devices = 2}), 16);
    assert_int_equal(norm_batch(&batch, &(NormConfig){.type = NORM_GROUP}), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_example_and_norm_group_counts_once),
        cmocka_unit_test(the_largest_resident_limit_gives_one_chunk),
        cmocka_unit_test(accumulation_enlarges_the_step_batch_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
