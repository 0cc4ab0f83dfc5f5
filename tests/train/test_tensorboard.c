/* The event file, as TensorBoard reads it. */
#include "runs.h"

#include <math.h>

#define CHECK "python3 " SOURCE_DIR "/tests/train/check_events.py"
#define TRAIN "cohort train c.yaml data.val=synthetic eval.stats=[running,batch] optim.ema=0.5"

/* Going back to an older checkpoint is what a kill comes to. The resumed run stops short of the
 * lines that it has dropped. */
static void each_step_shows_once_after_a_kill_and_an_extension(void **state) {
    (void)state;
    write_tiny_config();
    const char *tags =
        run_expecting(0, CHECK
                      " run '" TRAIN
                      " train.steps=20 run.stop_after_steps=4; cp run/checkpoint.h5 4.h5; " TRAIN
                      " train.steps=20 run.stop_after_steps=14; test $? = 75' "
                      "'cp 4.h5 run/checkpoint.h5; truncate -s -9 run/events.*; " TRAIN
                      " train.steps=20 run.stop_after_steps=3; test $? = 75' "
                      "'mpirun -np 2 " TRAIN " train.steps=20' '" TRAIN " train.steps=25 --extend'")
            ->out;
    assert_contains(tags, "train/grad_norm train/images_per_second train/loss train/lr train/top1 "
                          "val/auc val/balanced_accuracy val/ema_auc val/ema_balanced_accuracy");
    assert_contains(tags, " val/loss val/top1 val/top1_high val/top1_low val/top5 val_batch/");
}

static void it_can_be_off_and_then_catches_up(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(75, "cohort train c.yaml run.tensorboard=false run.stop_after_steps=7");
    run_expecting(1, "ls run | grep tfevents");
    run_expecting(0, CHECK " run 'cohort train c.yaml'");
}

/* With no momentum or decay, a step moves the weights by the rate times the gradient. */
static void the_gradient_norm_is_that_before_clipping(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(
        0, "for keys in optim.lr=0 optim.lr=1 optim.clip_norm=1e-3; do cohort-f64 train c.yaml "
           "train.steps=1 optim.weight_decay=0 loss.class_weights=[1,2,5] $keys run.dir=$keys "
           "|| exit; done");
    Checkpoint before = read_weights("optim.lr=0/checkpoint.h5");
    Checkpoint after = read_weights("optim.lr=1/checkpoint.h5");
    double squares = 0;
    for (int t = 0; t < before.sections[SECTION_PARAMETERS].count; t++) {
        const Array *old = &before.sections[SECTION_PARAMETERS].items[t];
        const Array *new = &after.sections[SECTION_PARAMETERS].items[t];
        for (size_t i = 0; i < array_size(old); i++)
            squares += pow(array_get(new, i) - array_get(old, i), 2);
    }
    for (int clips = 0; clips < 2; clips++) {
        json_t *events = read_events(clips ? "optim.clip_norm=1e-3" : "optim.lr=1", "step");
        assert_near(number_in(json_array_get(events, 0), "grad_norm"), sqrt(squares), 1e-12);
        json_decref(events);
    }
    checkpoint_free(&before);
    checkpoint_free(&after);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(each_step_shows_once_after_a_kill_and_an_extension),
        scratch_test(it_can_be_off_and_then_catches_up),
        scratch_test(the_gradient_norm_is_that_before_clipping),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
