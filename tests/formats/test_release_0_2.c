/* What release 0.2 stored, which every release must read. See 0.2/job.yaml. Each expected figure is
 * from that release's own program. */
#include "base/release.h"
#include "support/support.h"

#include <stdlib.h>

#define COPY_KEPT "cp -r " SOURCE_DIR "/tests/formats/0.2/. .; "

/* AdamW divides the rounding errors of tiny gradients by its ε, so that release's own figures
 * differ by 1e-9 between the kernels that OpenBLAS has for two CPUs. */
static const double EXACT = 1e-11, AFTER_ADAMW = 1e-8;

static void check_number(const char *path, const char *key, double expected, double tolerance) {
    char *text = read_bytes(path, NULL);
    json_t *result = parse_json(text);
    assert_near(number_in(result, key), expected, tolerance);
    json_decref(result);
    free(text);
}

/* Today's split would differ, since this one has a copy of an image on each side. So would today's
 * rate, moving average and statistics. */
static void a_stopped_run_keeps_its_split_and_settings(void **state) {
    (void)state;
    const char *train = "cohort-f64 train job.yaml run.dir=stopped-run";
    assert_contains(run_expecting(75, COPY_KEPT "%s run.stop_after_steps=3", train)->out,
                    "resuming after step 4");
    assert_contains(run_expecting(0, "%s", train)->out, "12 training and 4 validation examples");
    check_number("stopped-run/result.json", "train_loss", 0.284174375892351, AFTER_ADAMW);
    check_number("stopped-run/result.json", "loss", 0.315338557534751, AFTER_ADAMW);
    check_number("stopped-run/result.json", "ema_loss", 0.509404093223118, AFTER_ADAMW);
}

static void a_sweeps_new_run_takes_its_settings(void **state) {
    (void)state;
    assert_contains(run_expecting(0, COPY_KEPT "sed -i 's/0]/0, 1]/' sweep.yaml; "
                                               "cohort-f64 sweep sweep.yaml run.dir=finished-sweep")
                        ->out,
                    "1 of 2 runs");
    check_number("finished-sweep/base+seed-1/result.json", "loss", 0.705992376036275, AFTER_ADAMW);
    check_number("finished-sweep/base+seed-1/result.json", "ema_loss", 0.699254299151172,
                 AFTER_ADAMW);
}

static void a_unet_and_its_export_score_the_packed_masks(void **state) {
    (void)state;
    run_expecting(0, COPY_KEPT "cohort-f64 eval unet/checkpoint.h5 --json >checkpoint.json");
    check_number("checkpoint.json", "loss", 1.06720818785896, EXACT);
    check_number("checkpoint.json", "miou", 24.4713800018867, EXACT);
    run_expecting(0, "cohort-f64 import unet.safetensors imported.h5 && "
                     "cohort-f64 eval imported.h5 data.val=scenes.h5 --json >export.json");
    check_number("export.json", "miou", 24.4713800018867, EXACT);
}

static void a_stopped_unet_goes_on(void **state) {
    (void)state;
    assert_contains(run_expecting(0, COPY_KEPT "cohort-f64 train unet.yaml")->out,
                    "resuming after step 2");
    check_number("unet/result.json", "loss", 1.05556401988347, EXACT);
    check_number("unet/result.json", "miou", 25.0486475449052, EXACT);
}

static void files_say_which_release_wrote_them_and_which_began_the_run(void **state) {
    (void)state;
    run_expecting(0, COPY_KEPT "cohort-f64 train job.yaml run.dir=stopped-run && "
                               "cohort-f64 train job.yaml run.dir=new-run");
    static const char READ[] =
        "python3 -c 'import h5py, sys; f = h5py.File(sys.argv[1]); "
        "print(f[\"cohort_version\"].asstr()[()], f[\"config\"].asstr()[()])'";
    assert_contains(run_expecting(0, "%s stopped-run/checkpoint.h5", READ)->out,
                    COHORT_VERSION " # Begun with Cohort 0.2.0\n");
    assert_contains(run_expecting(0, "%s new-run/checkpoint.h5", READ)->out,
                    COHORT_VERSION " # Begun with Cohort " COHORT_VERSION "\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_stopped_run_keeps_its_split_and_settings),
        scratch_test(a_sweeps_new_run_takes_its_settings),
        scratch_test(a_unet_and_its_export_score_the_packed_masks),
        scratch_test(a_stopped_unet_goes_on),
        scratch_test(files_say_which_release_wrote_them_and_which_began_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
