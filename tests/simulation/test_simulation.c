/* The program on SimGrid's hosts: with real arithmetic, and as a replay of recorded times. */
#include "train/runs.h"

#include <stdio.h>

#define SIMULATE "timeout 200 python " SOURCE_DIR "/scripts/dev/simulation.py %d %d " BUILD_DIR
/* Three buckets, with tensors that lie across their borders. */
#define WIDE "model.width=1.5 data.synthetic.size=6 batch.devices=16 batch.per_device=1 "

static void compare_with_one_rank(int hosts, int ranks_a_host, const char *overrides) {
    run_expecting(
        0,
        "rm -rf one run; cohort-f64 train c.yaml train.steps=2 run.dir=one %s && " SIMULATE
        "/cohort-simulated-f64.so train c.yaml train.steps=2 %s",
        overrides, hosts, ranks_a_host, overrides);
    assert_near(runs_difference("run", "one"), 0, 1e-10);
}

static void sixteen_hosts_give_one_ranks_training(void **state) {
    (void)state;
    write_tiny_config();
    compare_with_one_rank(16, 1, WIDE "norm.type=sync");
    compare_with_one_rank(16, 4,
                          WIDE "batch.devices=32 batch.per_device=2 data.synthetic.examples=128 "
                               "optim.type=lars optim.clip_norm=0.1");
}

static json_t *bench(const char *environment, int hosts, int ranks_a_host) {
    return parse_json(
        run_expecting(0,
                      "%s " SIMULATE "/cohort-simulated.so bench c.yaml --json " WIDE
                      "train.steps=2 norm.type=sync batch.per_device=2 batch.devices=%d",
                      environment, hosts, ranks_a_host, hosts * ranks_a_host)
            ->out);
}

/* Writes a replay with those costs, in which every part of a step takes a millisecond. */
static double write_replay(const char *costs) {
    json_decref(bench("COHORT_RECORD=steps", 1, 1));
    int parts = count_occurrences(
        run_expecting(0, "{ echo %s 0; head -n 1 steps | sed 's/[0-9.]\\+/0.001/g'; } | tee replay",
                      costs)
            ->out,
        "0.001");
    return 1e-3 * parts;
}

static void a_replay_makes_the_calls_of_a_real_step(void **state) {
    (void)state;
    write_tiny_config();
    write_replay("$(measure-costs)");
    json_t *computed = bench("", 2, 2), *replayed = bench("COHORT_REPLAY=replay", 2, 2);
    assert_near(number_in(replayed, "allreduce_calls"), number_in(computed, "allreduce_calls"), 0);
    assert_near(number_in(replayed, "allreduce_bytes"), number_in(computed, "allreduce_bytes"), 0);
    json_decref(computed);
    json_decref(replayed);
}

static double replayed_step(int hosts) {
    json_t *json = bench("COHORT_REPLAY=replay", hosts, 1);
    double seconds = number_in(json, "step_seconds");
    json_decref(json);
    return seconds;
}

static void a_replay_charges_for_layers_and_for_sending(void **state) {
    (void)state;
    write_tiny_config();
    double computing = write_replay("0 0 0 1e-6 0 0");
    assert_near(replayed_step(1), computing, 1e-6);
    json_t *plan = parse_json(
        run_expecting(0, "cohort-f64 explain c.yaml --json --ranks=2 " WIDE "norm.type=sync")->out);
    json_t *gradients = json_object_get(json_object_get(plan, "traffic"), "gradients");
    double sending = 1e-6 * number_in(gradients, "bytes") / 2; /* of floats, not doubles */
    assert_near(replayed_step(2), computing + sending, 0.02 * sending);
    json_decref(plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(sixteen_hosts_give_one_ranks_training),
        scratch_test(a_replay_makes_the_calls_of_a_real_step),
        scratch_test(a_replay_charges_for_layers_and_for_sending),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
