/* Work whose memory must not grow with its input. Peaks are of resident memory, in a job's largest
 * process, and each is compared with that of a smaller job. */
#include "support/support.h"

#include <stdio.h>
#include <stdlib.h>

/* AddressSanitizer would otherwise keep freed memory back. */
static double peak_of(const char *command) {
    run_expecting(0,
                  "ASAN_OPTIONS=$ASAN_OPTIONS:quarantine_size_mb=0 python -c 'import os, resource, "
                  "sys; failed = os.system(sys.argv[1]); print(resource.getrusage("
                  "resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(bool(failed))' '%s >out' >peak",
                  command);
    char *text = read_bytes("peak", NULL);
    double peak = strtod(text, NULL);
    free(text);
    assert_true(peak > 0);
    return peak;
}

static void assert_within(double peak, double factor, double smaller_peak) {
    if (peak > factor * smaller_peak)
        fail_msg("%.0f kB is over %g times %.0f kB", peak, factor, smaller_peak);
}

static void write_metrics(int lines) {
    FILE *file = fopen("run/metrics.jsonl", "w");
    assert_non_null(file);
    for (int step = 1; step <= lines; step++)
        fprintf(file, "{\"event\": \"%s\", \"step\": %d, \"epoch\": %g, \"top1\": %d}\n",
                step % 2 ? "step" : "eval", step, step / 8.0, step % 100);
    fclose(file);
}

static void a_report_reads_any_number_of_metrics(void **state) {
    (void)state;
    run_expecting(0, "mkdir run; touch run/config.yaml");
    write_metrics(5000);
    double few = peak_of("cohort report run");
    write_metrics(200000);
    assert_within(peak_of("cohort report run"), 1.25, few);
    assert_contains(run_expecting(0, "cat run/results.csv")->out, "unfinished,200000,");
}

static void a_large_confusion_matrix_is_printed_as_it_is_read(void **state) {
    (void)state;
    write_text("c.yaml", "{model: {arch: mlp, width: 0.1, classes: 2048}, train.steps: 1, "
                         "data: {train: synthetic, val: synthetic, synthetic.size: 4}}");
    run_expecting(0, "cohort train c.yaml");
    double plain = peak_of("cohort eval runs/c/best.h5");
    assert_within(peak_of("cohort eval runs/c/best.h5 --json"), 2, plain);
    assert_string_equal(run_expecting(0, "python -c 'import json; rows = json.load(open(\"out\"))"
                                         "[\"confusion\"]; print(len(rows), sum(map(sum, rows)))'")
                            ->out,
                        "2048 1024\n");
}

/* One rank would need about twice the memory for the whole sync group that it needs to train. */
static void measuring_statistics_fits_as_training_does(void **state) {
    (void)state;
    write_text("c.yaml", "model: {arch: resnet8, blocks: [1, 0, 0]}\nnorm.type: sync\n"
                         "batch: {per_device: 32, devices: 4}\ntrain.steps: 1\n"
                         "data: {train: synthetic, synthetic: {examples: 128, size: 64}}\n");
    double training = peak_of("mpirun -np 4 cohort train c.yaml run.dir=plain");
    assert_within(peak_of("mpirun -np 4 cohort train c.yaml data.val=synthetic eval.stats=precise"),
                  1.15, training);
}

/* Evaluation would take 32 images at once, where training takes one. */
static void evaluating_fits_where_small_batches_train(void **state) {
    (void)state;
    write_text("c.yaml", "model: {arch: resnet8, blocks: [1, 0, 0]}\nnorm.type: group\n"
                         "batch.per_device: 1\ntrain.steps: 1\nrun.cache_mb: 1\n"
                         "data: {train: synthetic, synthetic: {examples: 32, size: 192}}\n");
    double training = peak_of("cohort train c.yaml run.dir=plain");
    assert_within(peak_of("cohort train c.yaml data.val=synthetic"), 1.25, training);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_report_reads_any_number_of_metrics),
        scratch_test(a_large_confusion_matrix_is_printed_as_it_is_read),
        scratch_test(measuring_statistics_fits_as_training_does),
        scratch_test(evaluating_fits_where_small_batches_train),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
