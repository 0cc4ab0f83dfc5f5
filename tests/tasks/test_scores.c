/* The scores of made-up outputs: ties in a ranking, and the headline's interval. */
#include "core/random.h"
#include "data/index/index.h"
#include "support/support.h"
#include "tasks/task.h"

#include <math.h>

enum { MOST = 4000 };

/* One label and one output for each example. A classifier's logits are 0 and that output. */
static struct {
    int count, labels[MOST], members[MOST];
    uint8_t tags[MOST];
    double numbers[MOST];
    real outputs[MOST];
    Identity identities[MOST];
} made;

static void add(double label, double output, int group) {
    int i = made.count++;
    made.members[i] = i;
    made.labels[i] = made.tags[i] = label > 0;
    made.numbers[i] = label;
    made.outputs[i] = (real)output;
    made.identities[i].group = group ? hash_mix(1000000 + group) : 0;
}

/* Scores what was added, and forgets it. */
static Scores score_as(TaskKind task) {
    Config config = {.model.task = task, .data.task = task};
    Source source = {.config = &config.data, .identities = made.identities};
    if (task != TASK_CLASSIFY)
        source.targets = task == TASK_REGRESS ? (Image){{MOST, 1, 1}, SAMPLE_F64, made.numbers}
                                              : (Image){{MOST, 1, 1}, SAMPLE_U8, made.tags};
    Dataset set = {made.count, made.labels, .source = &source, .members = made.members};
    int classes = task == TASK_CLASSIFY ? 2 : 1;
    Scores scores = scores_create(&config, &set, classes, false);
    for (int i = 0; i < made.count; i++) {
        const void *values = task == TASK_REGRESS ? (void *)&made.numbers[i] : &made.tags[i];
        real logits[] = {0, made.outputs[i]};
        scores_add(
            &scores, logits + 2 - classes, (Shape){1, 1, classes},
            (Target){made.labels[i], .values = values, .partner_values = values, .example = i});
    }
    assert_int_equal(scores_finish(&scores, STATUS_OK, &(Peers){.count = 1}, &(Error){0}),
                     STATUS_OK);
    free(scores.per_class);
    made.count = 0;
    return scores;
}

static void ties_count_as_in_scikit_learn(void **state) {
    (void)state;
    const int labels[] = {1, 0, 1, 1, 0, 0, 1, 0}, outputs[] = {3, 3, 2, 2, 2, 1, 0, 0};
    for (TaskKind task = TASK_CLASSIFY; task <= TASK_MULTILABEL; task++) {
        for (int i = 0; i < 8; i++)
            add(labels[i], outputs[i], 0);
        Scores scores = score_as(task);
        assert_near(scores.auc, 100 * 9.0 / 16, 1e-12);
        if (task == TASK_MULTILABEL)
            assert_near(scores_main(&scores), 100 * (0.5 + 2 * 0.6 + 0.5) / 4, 1e-12);
    }
}

/* average_precision_score and f1_score give such a tag 0, and r2_score such a target. */
static void a_tag_that_no_image_has_counts_as_in_scikit_learn(void **state) {
    (void)state;
    Config config = {.model.task = TASK_MULTILABEL, .data.task = TASK_MULTILABEL};
    uint8_t tags[4][2] = {{1, 0}, {0, 0}, {1, 0}, {0, 0}};
    const real logits[4][2] = {{2, -1}, {1, -2}, {-1, -3}, {-2, -1}};
    Source source = {.config = &config.data, .targets = {{4, 1, 2}, SAMPLE_U8, tags}};
    Dataset set = {4, .source = &source, .members = (int[]){0, 1, 2, 3}};
    Scores scores = scores_create(&config, &set, 2, false);
    for (int i = 0; i < 4; i++)
        scores_add(&scores, logits[i], (Shape){1, 1, 2}, (Target){.values = tags[i], .example = i});
    assert_int_equal(scores_finish(&scores, STATUS_OK, &(Peers){.count = 1}, &(Error){0}),
                     STATUS_OK);
    assert_near(score_of(&scores, task_score(&MULTILABEL, "map")), 100 * 5.0 / 12, 1e-12);
    assert_near(score_of(&scores, task_score(&MULTILABEL, "f1")), 25, 1e-12);
    assert_near(scores.auc, 75, 1e-12); /* where scikit-learn gives no number */
    scores_free(&scores);

    add(3, 2, 0);
    add(3, 5, 0);
    scores = score_as(TASK_REGRESS);
    assert_near(score_of(&scores, task_score(&REGRESS, "r2")), 0, 0);
}

static Scores accuracy(int right, int count, int copies) {
    for (int i = 0; i < count * copies; i++)
        add(1, i % count < right ? 1 : -1, copies > 1 ? 1 + i % count : 0);
    return score_as(TASK_CLASSIFY);
}

static void an_accuracy_gets_wilsons_interval_over_its_groups(void **state) {
    (void)state;
    Scores alone = accuracy(160, 200, 1), copied = accuracy(160, 200, 10);
    assert_near(alone.low, 73.9, 0.1);
    assert_near(alone.high, 85.0, 0.1);
    assert_near(copied.low, alone.low, 1e-9);
    assert_near(copied.high, alone.high, 1e-9);
    Scores many = accuracy(3200, 4000, 1), perfect = accuracy(200, 200, 1);
    assert_near(many.high - many.low, 2.48, 0.15);
    assert_near(perfect.low, 98.1, 0.1);
    assert_near(perfect.high, 100, 0);
    assert_near(accuracy(0, 200, 1).low, 0, 0);
    assert_true(isnan(accuracy(1, 1, 5).low));
}

/* Groups of four images that share most of their noise. */
static Scores sample(TaskKind task, int groups, Random *random) {
    for (int group = 1; group <= groups; group++) {
        double label = random_uniform(random) < 0.4, noise = 3 * random_uniform(random) - 2;
        for (int i = 0; i < 4; i++)
            add(label, label + noise + 0.3 * random_uniform(random), group);
    }
    return score_as(task);
}

static void intervals_cover_the_true_score_19_times_in_20(void **state) {
    (void)state;
    for (TaskKind task = TASK_CLASSIFY; task <= TASK_REGRESS; task++) {
        Random random = random_stream(0, "coverage", task, 0);
        double truth = 0, covered = 0;
        for (int i = 0; i < 10; i++) {
            Scores large = sample(task, MOST / 4, &random);
            truth += score_of(&large, large.task->headline) / 10;
        }
        for (int i = 0; i < 400; i++) {
            Scores small = sample(task, 60, &random);
            covered += (small.low <= truth && truth <= small.high) / 400.0;
        }
        print_message("task %d: covered %.3f\n", task, covered);
        assert_near(covered, 0.95, 0.035);
    }
}

static void a_mixed_example_has_the_blend_of_its_gradients(void **state) {
    (void)state;
    const Task *tasks[] = {&MULTILABEL, &REGRESS};
    const void *values[][2] = {{(uint8_t[]){1, 0}, (uint8_t[]){0, 1}},
                               {(double[]){1, 5}, (double[]){-2, 3}}};
    Loss loss = {2, .class_weights = (double[]){3, 0.5}, .task_data = &(DataConfig){0}};
    for (int t = 0; t < 2; t++) {
        real gradients[3][2];
        for (int i = 0; i < 3; i++)
            tasks[t]->add_loss(&(LossTotals){0}, gradients[i], (LossFactors){1, 0, 1}, &loss,
                               (real[]){0.5f, -90},
                               (Target){.partner_share = i < 2 ? i : 0.25,
                                        .values = values[t][0],
                                        .partner_values = values[t][1]});
        for (int c = 0; c < 2; c++)
            assert_near(gradients[2][c], 0.75 * gradients[0][c] + 0.25 * gradients[1][c], 1e-5);
    }
}

static void progress_lines_show_the_chosen_score_and_the_foreground(void **state) {
    (void)state;
    write_text("c.yaml", "model: {arch: resnet18, width: 0.0625}\ntrain.steps: 2\nrun.threads: 1\n"
                         "batch.per_device: 8\ndata: {train: synthetic, val: synthetic}\n"
                         "data.synthetic: {examples: 16, classes: 2, size: 32}\n");
    assert_contains(run_expecting(0, "cohort train c.yaml run.dir=a eval.best_by=auc")->out,
                    "%  AUC ");
    assert_contains(run_expecting(0, "cohort train c.yaml run.dir=b model.task=segment")->out,
                    "%  foreground IoU ");
    json_t *json = parse_json(run_expecting(0, "cohort eval b/best.h5 --json")->out);
    assert_near(number_in(json, "foreground_iou"),
                number_in(json_array_get(json_object_get(json, "per_class"), 1), "iou"), 0);
    assert_true(number_in(json, "miou_low") <= number_in(json, "miou") &&
                number_in(json, "miou") < number_in(json, "miou_high"));
    json_decref(json);
    assert_contains(run_expecting(2, "cohort train c.yaml run.dir=c model.task=segment "
                                     "data.synthetic.classes=3 eval.best_by=foreground_iou")
                        ->err,
                    "two classes");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ties_count_as_in_scikit_learn),
        cmocka_unit_test(a_tag_that_no_image_has_counts_as_in_scikit_learn),
        cmocka_unit_test(an_accuracy_gets_wilsons_interval_over_its_groups),
        cmocka_unit_test(intervals_cover_the_true_score_19_times_in_20),
        cmocka_unit_test(a_mixed_example_has_the_blend_of_its_gradients),
        scratch_test(progress_lines_show_the_chosen_score_and_the_foreground),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
