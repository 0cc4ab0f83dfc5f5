/* Tags and numbers through the commands. tests/train/test_reference.c compares their training and
 * scores with PyTorch and scikit-learn. */
#include "support/support.h"

#include <stdlib.h>

#define TRAIN "cohort train c.yaml "
#define TAGS "model.task=multilabel "
#define NUMBERS "model.task=regress "
#define NET                                                                                     \
    "layers:\n"                                                                                 \
    "- {name: conv, kind: conv, out_channels: 8, kernel_size: 3, stride: 2, padding: 1, "       \
    "bias: false}\n"                                                                            \
    "- {name: bn, kind: norm}\n- {kind: relu}\n- {kind: adaptive_avg_pool}\n"                   \
    "- {name: mix, kind: conv, out_channels: 8, kernel_size: 1, bias: false}\n"                 \
    "- {name: bn2, kind: norm}\n- {kind: silu}\n- {kind: flatten}\n- {kind: dropout, p: 0.1}\n" \
    "- {name: fc, kind: linear, out_features: classes}\n"

static int enter(void **state) {
    int entered = enter_scratch(state);
    run_expecting(0, "python '" SOURCE_DIR "/tests/tasks/make_lists.py'");
    write_text("net.yaml", NET);
    write_text("c.yaml", "model.net: net.yaml\nbatch.per_device: 8\ntrain.epochs: 2\n"
                         "run.threads: 1\nrun.dir: run\n");
    return entered;
}

static double score(const char *arguments, const char *field) {
    json_t *json = parse_json(run_expecting(0, "cohort eval %s --json", arguments)->out);
    double value = number_in(json, field);
    json_decref(json);
    return value;
}

static void every_form_of_tags_trains_the_same_model(void **state) {
    (void)state;
    run_expecting(0, TRAIN TAGS "data.train=columns.csv && cohort pack rows.csv p.h5 " TAGS);
    double loss = score("run/checkpoint.h5 data.val=columns.csv", "loss");
    run_expecting(0,
                  "awk '{print (NR > 1 ? 100 + NR : \"id\") \",\" $0}' columns.csv >numbered.csv");
    const char *forms[] = {"bars.csv", "python.csv", "rows.csv",    "indices.csv",
                           "all.h5",   "p.h5",       "numbered.csv"};
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        const char *out =
            run_expecting(0, "rm -rf other; " TRAIN TAGS "data.train=%s run.dir=other", forms[i])
                ->out;
        assert_contains(out, "24 training");
        assert_near(score("other/checkpoint.h5 data.val=all.h5", "loss"), loss, 0);
        char arguments[80];
        snprintf(arguments, sizeof arguments, "run/checkpoint.h5 data.val=%s", forms[i]);
        assert_near(score(arguments, "loss"), loss, 0);
    }
    assert_near(score("run/checkpoint.h5 data.val=reversed.csv", "loss"), loss, 0);
    assert_contains(run_expecting(0, "cohort predict run/checkpoint.h5 img")->out,
                    "path,blue,dark green,red\nimg/0.png,0.");
    assert_int_equal(
        count_occurrences(run_expecting(0, "cohort predict run/checkpoint.h5 rows.csv")->out, "\n"),
        1 + 24);
    run_expecting(0, "sed 's/,1/,Yes/g;s/,0/,no/g;s/$/,a note/' columns.csv >typed.csv");
    assert_near(score("run/checkpoint.h5 data.val=typed.csv", "loss"), loss, 0);
    /* A class file gives tags their ids. */
    write_text("tags.txt", "id,name\n7,red\n0,blue\n1,dark green\n");
    run_expecting(0, "sed 's/2$/7/' indices.csv >ids.csv && " TRAIN TAGS
                     "data.train=ids.csv data.classes=tags.txt run.dir=ids");
    assert_near(score("ids/checkpoint.h5 data.val=bars.csv", "loss"), loss, 0);
    /* A kept head keeps its order, and its task. */
    run_expecting(0, TRAIN "model.init=run/checkpoint.h5 data.train=reversed.csv run.dir=tuned");
    assert_contains(run_expecting(0, "cohort predict tuned/checkpoint.h5 img")->out,
                    "path,blue,dark green,red\n");
}

static void every_form_of_numbers_trains_the_same_model(void **state) {
    (void)state;
    run_expecting(0,
                  TRAIN NUMBERS "data.train=numbers.csv && cohort pack numbers.csv p.h5 " NUMBERS);
    double mae = score("run/checkpoint.h5 data.val=numbers.csv", "mae");
    run_expecting(0, TRAIN NUMBERS "data.train=p.h5 run.dir=a && " TRAIN NUMBERS
                                   "data.train=all.h5 data.labels=numbers run.dir=b");
    assert_near(score("a/checkpoint.h5 data.val=numbers.csv", "mae"), mae, 0);
    assert_near(score("b/checkpoint.h5 data.val=p.h5", "mae"), mae, 0);
    run_expecting(0, "sed 's/$/,a note/' numbers.csv | tr ',.' ';,' | sed s/,png/.png/ >de.csv");
    assert_near(score("run/checkpoint.h5 data.val=de.csv", "mae"), mae, 0);
    assert_contains(run_expecting(0, "cohort preview run/config.yaml p.png")->out, "in 2 targets");
    run_expecting(0, TRAIN NUMBERS "data.train=all.h5 data.labels=red run.dir=c && " TRAIN NUMBERS
                                   "data.train=patients.csv run.dir=d");
    assert_near(score("c/checkpoint.h5 data.val=all.h5", "mae"),
                score("d/checkpoint.h5 data.val=patients.csv", "mae"), 0);
    assert_contains(run_expecting(0, "cohort eval d/checkpoint.h5 data.val=patients.csv")->out,
                    "by 8 groups");
}

static void labels_and_keys_that_do_not_fit_are_refused(void **state) {
    (void)state;
    run_expecting(
        0, "sed '3s/,1,/,2,/' columns.csv >two.csv; sed '3s/,[^,]*$/,/' numbers.csv >gap.csv;"
           "sed '3s/blue/Blue/' bars.csv >case.csv; sed '2s/$/nan/' bars.csv >nan.csv;"
           "sed '2s/$/pink/' bars.csv >pink.csv; sed 1s/red/pink/ columns.csv >other.csv;"
           "sed '2,$s/,.*/,7/;1s/,blue//' numbers.csv >same.csv;"
           "sed '2s/,[^,]*$/,NA/' numbers.csv >first.csv;"
           "sed '4s/,[^,]*$/,\"1,250\"/' numbers.csv >comma.csv;"
           "sed '2s/,.*/,\"0,5\",1.250/' numbers.csv >point.csv;"
           "(cat net.yaml; echo '- {kind: sigmoid}') >sigmoid.yaml");
    const char *cases[][2] = {
        {"data.train=columns.csv", "model.task=multilabel"},
        {"data.train=bars.csv", "model.task=multilabel"},
        {"data.train=all.h5", "model.task=multilabel"},
        {"data.train=numbers.csv", "model.task=regress"},
        {"data.train=patients.csv", "model.task=regress"},
        {"data.train=all.h5 data.labels=red", "model.task=regress"},
        {TAGS "data.train=two.csv 'data.labels=[2,3,4]'", "line 3: its label 1 is not 0 or 1"},
        {TAGS "data.train=two.csv", "line 3: its label 1 is not 0 or 1"},
        {TAGS "data.train=case.csv", "spell them alike"},
        {TAGS "data.train=nan.csv", "missing value"},
        {TAGS "data.train=bars.csv data.val=pink.csv", "the tag \"pink\""},
        {TAGS "data.train=bars.csv data.val=other.csv", "the model needs these 3"},
        {TAGS "data.train=bars.csv model.classes=4", "model.classes is 4"},
        {TAGS "data.train=bars.csv loss.label_smoothing=0.1", "loss.label_smoothing"},
        {TAGS "data.train=bars.csv data.order=balanced", "data.order"},
        {TAGS "data.train=bars.csv data.val=bars.csv eval.best_by=mae", "choose map, auc or loss"},
        {TAGS "data.train=bars.csv model.arch=resnet18 model.decoder=unet",
         "model.task is multilabel"},
        {NUMBERS "data.train=gap.csv", "line 3: its label 2 is not a finite number"},
        {NUMBERS "data.train=first.csv", "line 2: its label 2 is not a finite number"},
        {NUMBERS "data.train=comma.csv", "line 4: 1,250 may be in the thousands"},
        {NUMBERS "data.train=point.csv", "line 2: 1.250 may be in the thousands"},
        {NUMBERS "data.train=same.csv", "the same red"},
        {NUMBERS "data.train=numbers.csv loss.class_weights=balanced", "loss.class_weights"},
        {NUMBERS "data.train=numbers.csv model.net=sigmoid.yaml", "data.target_mean=0"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_contains(run_expecting(2, "rm -rf run; " TRAIN "%s", cases[i][0])->err, cases[i][1]);
}

static const char *const JOBS[] = {TAGS "data.train=rows.csv loss.class_weights=balanced",
                                   NUMBERS "data.train=numbers.csv"};

static void a_run_resumes_and_every_command_takes_it(void **state) {
    (void)state;
    const char *more =
        "data.val_fraction=0.25 'data.augment=[mixup]' train.epochs=20 optim.ema=0.5";
    const char *headlines[] = {"map", "mae"}, *labels[] = {"  mAP ", "  MAE "};
    for (int i = 0; i < 2; i++) {
        assert_contains(run_expecting(0, "rm -rf run parts; " TRAIN "%s %s", JOBS[i], more)->out,
                        labels[i]);
        run_expecting(75, TRAIN "%s %s run.dir=parts run.stop_after_steps=7", JOBS[i], more);
        run_expecting(0, TRAIN "%s %s run.dir=parts", JOBS[i], more);
        assert_true(same_bytes("run/checkpoint.h5", "parts/checkpoint.h5"));
        assert_true(same_bytes("run/best.h5", "parts/best.h5"));
        json_t *json = parse_json(run_expecting(0, "cohort inspect run/best.h5 --json")->out);
        assert_near(number_in(json, i ? "best_mae" : "best_map"),
                    score("run/best.h5", headlines[i]), 1e-9);
        json_decref(json);
        assert_contains(run_expecting(0, "cohort report run && cat run/report.html")->out,
                        "Its 95% interval is");
        assert_contains(run_expecting(0, "cohort diagnose run/checkpoint.h5 --json")->out,
                        "verdict");
        run_expecting(0, "cohort preview run/config.yaml p.png && cohort explain run/config.yaml");
    }
    assert_int_equal(count_occurrences(run_expecting(0, "cat run/images.html")->out, "<img"), 12);
}

static void a_sweep_reports_the_tasks_scores(void **state) {
    (void)state;
    write_text("s.yaml", "base: c.yaml\ngrid:\n  data.augment: [[], [flip, {erase: {p: 0.1}}]]\n");
    run_expecting(0, "printf 'model.task: regress\\ndata.train: numbers.csv\\n"
                     "data.val_fraction: 0.25\\n' >>c.yaml");
    assert_contains(run_expecting(0, "cohort sweep s.yaml")->out, "MAE");
    assert_contains(run_expecting(0, "cat $(find . -name results.csv)")->out, "mae,rmse,r2,loss");
    assert_contains(run_expecting(0, "cat $(find . -name report.html)")->out,
                    ">flip + erase (p 0.1)<");
}

static void small_numbers_keep_their_digits(void **state) {
    (void)state;
    write_text("s.yaml", "base: c.yaml\nfolds: 2\ngrid:\n  optim.lr: [0.01, 0.1]\n"
                         "report: {baseline: {optim.lr: 0.01}}\n");
    run_expecting(0, "cut -d, -f1,2 numbers.csv | sed '2,$s/$/e-7/' >small.csv");
    const char *out = run_expecting(0, "cohort sweep s.yaml " NUMBERS "data.train=small.csv")->out;
    assert_int_equal(count_occurrences(out, "MAE 0.0000"), 0);
    const char *page = run_expecting(0, "cat $(find . -name report.html)")->out;
    assert_int_equal(count_occurrences(page, ">0.000 ") + count_occurrences(page, "0.00 to "), 0);
    assert_contains(page, ">0.00000");
}

static void a_preview_shows_the_numbers(void **state) {
    (void)state;
    const char *preview = "cohort preview c.yaml " NUMBERS "data.labels=red";
    run_expecting(0, "sed '2,$s/,/,-/' numbers.csv >other.csv && %s a.png data.train=other.csv",
                  preview);
    assert_contains(run_expecting(0, "%s b.png data.train=numbers.csv", preview)->out,
                    "val  target\n");
    assert_false(same_bytes("a.png", "b.png"));
    assert_contains(run_expecting(0, "cohort pack numbers.csv n.h5 " NUMBERS)->out, "2 targets");
}

static void exports_and_heat_maps_agree_with_pytorch(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        run_expecting(0, "rm -rf run; " TRAIN "%s", JOBS[i]);
        json_t *json = parse_json(
            run_expecting(0, "python '" SOURCE_DIR "/tests/tasks/check_outputs.py' run %s",
                          i ? "numbers.csv" : "rows.csv")
                ->out);
        assert_near(number_in(json, "torch"), 0, 1e-5);
        assert_near(number_in(json, "onnx"), 0, 1e-5);
        assert_near(number_in(json, "heat"), 0, 0.6);
        json_decref(json);
    }
    assert_contains(run_expecting(2, "cohort predict run/checkpoint.h5 img --heatmap")->err,
                    "--out");
}

static void heat_maps_replace_only_their_own_files(void **state) {
    (void)state;
    const char *predict = "cohort predict run/checkpoint.h5 img/1.png --heatmap --out heat";
    run_expecting(0, TRAIN TAGS "data.train=bars.csv && %s && %s", predict, predict);
    run_expecting(2, "cp img/2.png heat/1.heatmap.png; %s", predict);
    run_expecting(0, "%s --force", predict);
    assert_false(same_bytes("img/2.png", "heat/1.heatmap.png"));
}

static void numbers_keep_their_units_from_model_to_model(void **state) {
    (void)state;
    run_expecting(0, TRAIN NUMBERS "data.train=numbers.csv && head -n 14 numbers.csv >few.csv && "
                                   "cohort export run/checkpoint.h5 w.safetensors && "
                                   "cohort import w.safetensors back.h5");
    double mae = score("run/checkpoint.h5 data.val=numbers.csv", "mae");
    assert_near(score("back.h5 data.val=numbers.csv", "mae"), mae, 1e-5 * mae);
    const char *starts[] = {"run/checkpoint.h5", "w.safetensors"};
    for (int i = 0; i < 2; i++) {
        run_expecting(
            0,
            "rm -rf tuned; " TRAIN "model.init=%s data.train=few.csv optim.lr=1e-30 "
            "norm.type=frozen run.dir=tuned && cohort export tuned/checkpoint.h5 t.safetensors"
            " && cohort import t.safetensors t.h5",
            starts[i]);
        double few = score("back.h5 data.val=few.csv", "mae");
        assert_near(score("t.h5 data.val=few.csv", "mae"), few, 1e-5 * few);
    }
}

#define list_test(test) cmocka_unit_test_setup_teardown(test, enter, leave_scratch)

int main(void) {
    const struct CMUnitTest tests[] = {
        list_test(every_form_of_tags_trains_the_same_model),
        list_test(every_form_of_numbers_trains_the_same_model),
        list_test(labels_and_keys_that_do_not_fit_are_refused),
        list_test(a_run_resumes_and_every_command_takes_it),
        list_test(a_sweep_reports_the_tasks_scores),
        list_test(small_numbers_keep_their_digits),
        list_test(a_preview_shows_the_numbers),
        list_test(exports_and_heat_maps_agree_with_pytorch),
        list_test(heat_maps_replace_only_their_own_files),
        list_test(numbers_keep_their_units_from_model_to_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
