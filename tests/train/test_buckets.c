/* The sum of the gradients in buckets, on nets with more buckets than may be in flight at once. */
#include "dist/buckets.h"
#include "runs.h"

#define WIDE " model.width=3 data.synthetic.size=6 train.steps=2 "

static void any_rank_count_gives_one_ranks_result(void **state) {
    (void)state;
    static const struct {
        int ranks;
        const char *overrides;
    } CASES[] = {
        {2, "norm.type=sync model.standardize_weights=true"},
        /* The ranks have 1, 1 and 2 chunks. */
        {3, "run.max_resident=2 'model.freeze=[layer2]' norm.type=none"},
        /* Rank 2 is still in rank 3's SyncBN batch when ranks 0 and 1 start on their buckets. */
        {5, "norm.type=sync norm.sync_devices=2 batch.devices=8 model.preact=true"},
        {2, "model.arch=mlp model.width=2 batch.per_device=6"},
    };
    write_tiny_config();
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        json_t *plan =
            parse_json(run_expecting(0, "cohort-f64 explain c.yaml --json --ranks %d" WIDE "%s",
                                     CASES[i].ranks, CASES[i].overrides)
                           ->out);
        json_t *gradients = json_object_get(json_object_get(plan, "traffic"), "gradients");
        assert_true(number_in(gradients, "calls") > BUCKETS_IN_FLIGHT);
        json_decref(plan);
        run_expecting(0,
                      "rm -rf one run; cohort-f64 train c.yaml run.dir=one" WIDE "%2$s && "
                      "timeout 100 mpirun -np %1$d cohort-f64 train c.yaml" WIDE "%2$s",
                      CASES[i].ranks, CASES[i].overrides);
        assert_near(runs_difference("run", "one"), 0, 1e-10);
    }
}

/* With three ranks the order of the additions shows in the last bit. */
static void a_resumed_run_has_the_same_bits(void **state) {
    (void)state;
    static const char JOB[] = "timeout 100 mpirun -np 3 cohort train c.yaml norm.type=sync" WIDE;
    write_tiny_config();
    run_expecting(0, "%s train.steps=4 run.dir=whole", JOB);
    run_expecting(75, "%s train.steps=4 run.stop_after_steps=2", JOB);
    run_expecting(0, "%s train.steps=4", JOB);
    assert_true(same_bytes("run/checkpoint.h5", "whole/checkpoint.h5"));
}

static void a_second_thread_calls_mpi_only_where_that_is_safe(void **state) {
    (void)state;
    static const char JOB[] =
        "timeout 100 mpirun -np 3 env ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 "
        "LD_PRELOAD=" STRICT_MPI;
    write_tiny_config();
    assert_contains(run_expecting(0, "%s cohort train c.yaml" WIDE "train.steps=6", JOB)->err,
                    "a second thread called MPI");
    run_expecting(0, "%s ONLY_SERIALIZED=1 cohort train c.yaml" WIDE "train.steps=6 run.dir=alone",
                  JOB);
    assert_true(same_bytes("run/checkpoint.h5", "alone/checkpoint.h5"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(any_rank_count_gives_one_ranks_result),
        scratch_test(a_resumed_run_has_the_same_bits),
        scratch_test(a_second_thread_calls_mpi_only_where_that_is_safe),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
