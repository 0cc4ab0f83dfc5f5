/* The model that a run scores is the one that every other command gets. */
#include "cli/stripes.h"
#include "runs.h"

#include "base/memory.h"

#include <string.h>

#define TRAIN "cohort train c.yaml "

static json_t *evaluation(const char *arguments) {
    return parse_json(run_expecting(0, "cohort eval %s run.threads=1 --json", arguments)->out);
}

static double evaluated(const char *arguments, const char *key) {
    json_t *json = evaluation(arguments);
    double value = number_in(json, key);
    json_decref(json);
    return value;
}

static double recorded(const char *path, const char *key) {
    json_t *json = read_json(path);
    double value = number_in(json, key);
    json_decref(json);
    return value;
}

/* A letter for each evaluation of the run: p for precise, r for running. */
static void assert_kinds(const char *dir, const char *expected) {
    json_t *events = read_events(dir, "eval"), *event;
    char kinds[32] = "";
    size_t i;
    json_array_foreach (events, i, event)
        kinds[i] = json_string_value(json_object_get(event, "stats"))[0];
    assert_string_equal(kinds, expected);
    json_decref(events);
}

static double section_difference(const char *path, Section section, const char *other_path,
                                 Section other_section) {
    Checkpoint one, other;
    assert_int_equal(checkpoint_read(&one, path, &(Error){0}), STATUS_OK);
    assert_int_equal(checkpoint_read(&other, other_path, &(Error){0}), STATUS_OK);
    assert_true(one.sections[section].count > 0);
    double difference = largest_difference(&one.sections[section], &other.sections[other_section]);
    checkpoint_free(&one);
    checkpoint_free(&other);
    return difference;
}

static void every_command_gets_the_precise_statistics_that_were_scored(void **state) {
    (void)state;
    stripes_set_up();
    run_expecting(0, TRAIN "train.steps=80 eval.stats=precise norm.momentum=0.001 optim.ema=0.9");
    double loss = recorded("r/result.json", "loss"), top1 = recorded("r/result.json", "top1");
    assert_true(top1 > evaluated("r/checkpoint.h5 eval.stats=running", "top1") + 10);
    assert_near(evaluated("r/checkpoint.h5 eval.stats=precise", "loss"), loss, 0);
    run_expecting(0, "cohort export r/best.h5 w.safetensors && cohort import w.safetensors w.h5 && "
                     "cohort export r/best.h5 e.safetensors --ema && "
                     "cohort import e.safetensors e.h5 && cohort import r/best.h5 direct.h5");
    run_expecting(0, TRAIN "model.init=r/best.h5 train.steps=1 optim.lr=0 norm.momentum=0 "
                           "run.dir=next");
    assert_near(recorded("next/result.json", "loss"), loss, 1e-6);

    run_expecting(0, "rm train-images"); /* nothing is measured again */
    const char *models[] = {"r/checkpoint.h5", "r/best.h5", "w.h5 data.val=val-images",
                            "direct.h5"};
    for (int i = 0; i < COUNT_OF(models); i++)
        assert_near(evaluated(models[i], "loss"), loss, 1e-6);
    assert_near(evaluated("r/best.h5", "ema_loss"), recorded("r/result.json", "ema_loss"), 1e-6);
    assert_near(evaluated("e.h5 data.val=val-images", "loss"),
                recorded("r/result.json", "ema_loss"), 1e-6);
    assert_contains(run_expecting(0, "cohort eval r/best.h5")->out, "precise statistics");
}

static void a_short_run_ships_measured_statistics_and_keeps_pytorchs(void **state) {
    (void)state;
    stripes_set_up();
    assert_null(strstr(run_expecting(0, TRAIN "train.steps=15")->err, "warning"));
    assert_kinds("r", "p");
    assert_contains(run_expecting(0, TRAIN "train.steps=15 eval.stats=running run.dir=stale")->err,
                    "21% their initial values");
    assert_near(section_difference("r/checkpoint.h5", SECTION_BUFFERS, "stale/checkpoint.h5",
                                   SECTION_BUFFERS),
                0, 0);
    assert_true(recorded("r/result.json", "loss") < recorded("stale/result.json", "loss"));

    run_expecting(0, TRAIN "train.steps=15 data.val=none run.dir=unscored");
    assert_near(evaluated("unscored/checkpoint.h5 data.val=val-images", "loss"),
                recorded("r/result.json", "loss"), 1e-6);
}

/* 0.5⁶ is over 1%, and 0.5⁷ is under. */
#define EACH_STEP TRAIN "data.val=synthetic norm.momentum=0.5 eval.every=0.01 "

static void auto_follows_the_updates_of_fresh_norms_also_after_a_resume(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, EACH_STEP "run.dir=start");
    assert_kinds("start", "pppppprr");
    static const char *const CASES[][2] = {
        {"batch.accumulate=2", "ppprrrrr"},
        {"norm.type=group", "rrrrrrrr"},
        {"model.init=start/checkpoint.h5", "rrrrrrrr"},
        {"model.init=start/checkpoint.h5 model.reset=[layer3]", "pppppprr"},
        {"model.init=start/checkpoint.h5 model.reset=[layer3] model.freeze=[layer3]", "rrrrrrrr"},
        {"train.steps=4 optim.ema=0.9", "pppp"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        run_expecting(0, "rm -rf run whole; " EACH_STEP "%s run.dir=whole", CASES[i][0]);
        run_expecting(75, EACH_STEP "%s run.stop_after_steps=2", CASES[i][0]);
        run_expecting(0, EACH_STEP "%s", CASES[i][0]);
        assert_kinds("run", CASES[i][1]);
        assert_true(same_bytes("run/checkpoint.h5", "whole/checkpoint.h5"));
        assert_true(same_bytes("run/best.h5", "whole/best.h5"));
    }
    run_expecting(0, "mpirun -np 2 " EACH_STEP "train.steps=4 optim.ema=0.9 run.dir=two");
    assert_near(runs_difference("two", "whole"), 0, 1e-4);
}

static void other_kinds_only_measure(void **state) {
    (void)state;
    write_tiny_config();
    assert_contains(run_expecting(0, TRAIN "data.val=synthetic eval.stats=[batch,precise]")->err,
                    "use the precise statistics");
    json_t *result = read_json("run/result.json");
    assert_near(evaluated("run/checkpoint.h5", "loss"),
                number_in(json_array_get(json_object_get(result, "evaluations"), 1), "loss"), 1e-6);
    json_decref(result);
}

static void a_checkpoint_between_evaluations_has_the_statistics_that_were_asked_for(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(75, TRAIN "data.val=synthetic eval.stats=precise run.stop_after_steps=4");
    assert_near(evaluated("run/checkpoint.h5", "loss"),
                evaluated("run/checkpoint.h5 eval.stats=precise", "loss"), 1e-6);
}

static void a_run_that_stops_early_ships_measured_statistics(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(75, TRAIN "data.val=synthetic run.stop_after_steps=4");
    assert_contains(run_expecting(0, "cohort eval run/checkpoint.h5")->out, "precise statistics");
    assert_near(evaluated("run/checkpoint.h5", "loss"),
                evaluated("run/checkpoint.h5 eval.stats=precise", "loss"), 1e-6);
}

static void a_checkpoint_saved_in_haste_is_not_shipped(void **state) {
    (void)state;
    write_tiny_config();
    static const char *const KINDS[] = {"auto", "precise"};
    run_expecting(0, "{ echo P6 8 8 255; seq 100 | head -c 192; } >a.ppm");
    for (int i = 0; i < COUNT_OF(KINDS); i++) {
        run_expecting(75,
                      "rm -rf run; " TRAIN "data.val=synthetic eval.stats=%s run.max_minutes=1e-9",
                      KINDS[i]);
        const char *said = run_expecting(2, "cohort export run/checkpoint.h5 w.onnx")->err;
        assert_contains(said, "recalibrate");
        assert_int_equal(count_occurrences(said, "cohort: "), 1);
        run_expecting(2, "cohort predict run/checkpoint.h5 a.ppm");
        assert_contains(run_expecting(0, "cohort eval run/checkpoint.h5")->err,
                        "eval.stats=precise");
        run_expecting(0, "cohort export run/checkpoint.h5 w.onnx --force && "
                         "cohort recalibrate run/checkpoint.h5 measured.h5 data.val=none && "
                         "cohort export measured.h5 w.onnx && cohort predict measured.h5 a.ppm");
    }
}

static void a_last_launch_with_other_statistics_saves_them(void **state) {
    (void)state;
    write_tiny_config();
    run_expecting(0, TRAIN "data.val=synthetic eval.stats=running && rm run/result.json && " TRAIN
                           "data.val=synthetic eval.stats=precise");
    assert_near(evaluated("run/checkpoint.h5", "loss"), recorded("run/result.json", "loss"), 1e-6);
}

static void the_moving_average_holds_nothing_of_the_start(void **state) {
    (void)state;
    write_tiny_config();
    const double decay = 0.999;
    double sum = 0, weight = 0;
    for (int step = 1; step <= 4; step++) {
        run_expecting(75, TRAIN "optim.ema=%g optim.lr=0.1 run.stop_after_steps=1", decay);
        sum = decay * sum + first_value("run/checkpoint.h5", "fc.bias");
        weight = decay * weight + 1;
        Checkpoint saved = read_weights("run/checkpoint.h5");
        assert_near(array_get(arrays_find(&saved.sections[SECTION_EMA_PARAMETERS], "fc.bias"), 0),
                    sum / weight, 1e-7);
        checkpoint_free(&saved);
    }
}

/* One huge step leaves finite weights, whose product overflows. */
static void an_evaluation_that_is_not_finite_is_a_divergence(void **state) {
    (void)state;
    write_tiny_config();
    const char *kinds[] = {"running", "precise"};
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        assert_contains(run_expecting(1,
                                      "rm -rf run; mpirun -np 2 " TRAIN "data.val=synthetic "
                                      "train.steps=1 optim.lr=1e25 eval.stats=%s",
                                      kinds[i])
                            ->err,
                        "training diverged");
        assert_true(file_exists("run/diverged.json"));
        assert_false(file_exists("run/result.json") || file_exists("run/best.h5"));
    }
    assert_contains(run_expecting(2, "cohort eval run/checkpoint.h5")->err, "not finite");
}

static void a_resume_keeps_the_settings_that_it_leaves_out(void **state) {
    (void)state;
    write_tiny_config();
    const char *keys = "run.precision=bf16 run.isa=portable run.max_resident=2 eval.every=0.5 "
                       "eval.stats=[running,batch] eval.best_by=loss";
    run_expecting(0, TRAIN "data.val=synthetic %s run.dir=whole", keys);
    run_expecting(75, TRAIN "data.val=synthetic %s run.stop_after_steps=2", keys);
    run_expecting(75, TRAIN "data.val=synthetic run.stop_after_steps=2");
    run_expecting(0, TRAIN "data.val=synthetic && grep '\"precision\": \"bf16\"' run/result.json");
    assert_kinds("run", "rbrbrb");
    assert_true(same_bytes("run/checkpoint.h5", "whole/checkpoint.h5"));
    assert_true(same_bytes("run/best.h5", "whole/best.h5"));
}

static void keys_that_were_meant_to_act_are_refused_outside_a_sweep(void **state) {
    (void)state;
    write_tiny_config();
    static const char *const CASES[][2] = {
        {"schedule.milestones=[1]", "schedule.type=step"},
        {"data.fold=1", "add data.folds"},
        {"norm.type=frozen", "model.init"},
        {"model.arch=resnet18 model.decoder=unet norm.decoder=frozen", "norm.decoder=frozen"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const char *said = run_expecting(2, TRAIN "%s", CASES[i][0])->err;
        assert_contains(said, CASES[i][1]);
        assert_int_equal(count_occurrences(said, "cohort: "), 1);
        assert_false(file_exists("run"));
    }
    assert_contains(run_expecting(0, TRAIN "schedule.milestones=[1] schedule.type=cosine")->err,
                    "has no effect");
    run_expecting(0, TRAIN "schedule.milestones=[1]"); /* it has begun */
    run_expecting(0, TRAIN "model.arch=resnet18 train.steps=1 run.dir=encoder");
    assert_contains(run_expecting(2, TRAIN "model.arch=resnet18 model.init=encoder/checkpoint.h5 "
                                           "model.decoder=unet norm.decoder=frozen run.dir=unet")
                        ->err,
                    "the decoder starts fresh");
    write_text("s.yaml", "base: c.yaml\ngrid: {norm.type: [batch, frozen]}\n");
    run_expecting(0, "cohort sweep s.yaml schedule.milestones=[1] run.dir=sweep");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_command_gets_the_precise_statistics_that_were_scored),
        scratch_test(a_short_run_ships_measured_statistics_and_keeps_pytorchs),
        scratch_test(auto_follows_the_updates_of_fresh_norms_also_after_a_resume),
        scratch_test(other_kinds_only_measure),
        scratch_test(a_checkpoint_between_evaluations_has_the_statistics_that_were_asked_for),
        scratch_test(a_run_that_stops_early_ships_measured_statistics),
        scratch_test(a_checkpoint_saved_in_haste_is_not_shipped),
        scratch_test(a_last_launch_with_other_statistics_saves_them),
        scratch_test(the_moving_average_holds_nothing_of_the_start),
        scratch_test(an_evaluation_that_is_not_finite_is_a_divergence),
        scratch_test(a_resume_keeps_the_settings_that_it_leaves_out),
        scratch_test(keys_that_were_meant_to_act_are_refused_outside_a_sweep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
