/* Weights as PyTorch users have them, through `import`, `predict` and model.init. The files and
 * their logits come from PyTorch, by make_weights.py. The tests share one folder. */
#include "support/support.h"

#include "base/memory.h"
#include "io/weights/checkpoint.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define NORMALISED "data.mean=0.5 data.std=0.25"
#define SHAPE "model.blocks=[1,1,1,1] model.width=0.25"
#define TRAIN "cohort train photos.yaml "

static int make_files(void **state) {
    enter_scratch(state);
    run_expecting(0, "python '%s/tests/cli/make_weights.py'", SOURCE_DIR);
    write_text("photos.yaml", "model.init: timm\ndata.train: photos\ntrain.steps: 2\n"
                              "batch.per_device: 4\noptim.lr: 0.001\nrun.threads: 1\n");
    return 0;
}

/* Every number from the start of the text to the first that is none, after a space or a comma. */
static Numbers parse_numbers(const char *text) {
    Numbers numbers = {0};
    for (char *end;; text = end + (*end == ',')) {
        double value = strtod(text, &end);
        if (end == text)
            return numbers;
        numbers_append(&numbers, value);
    }
}

static Numbers read_numbers(const char *path) {
    char *text = read_bytes(path, NULL);
    Numbers numbers = parse_numbers(text);
    free(text);
    return numbers;
}

/* The columns of a.h5's prediction for image.png, from the probability on. */
static Numbers predict(const char *options) {
    return parse_numbers(
        run_expecting(0, "cohort predict a.h5 image.png %s | tail -1 | cut -d, -f3-", options)
            ->out);
}

static double distance_from(const char *expected_path, const char *options) {
    Numbers expected = read_numbers(expected_path), row = predict(options);
    assert_int_equal(row.count, 1 + expected.count);
    double largest = 0;
    for (int i = 0; i < expected.count && row.values; i++)
        largest = fmax(largest, fabs(row.values[1 + i] - expected.values[i]));
    numbers_free(&expected);
    numbers_free(&row);
    return largest;
}

static const Outcome *import(int status, const char *name, const char *overrides) {
    return run_expecting(status, "cohort import %s.safetensors a.h5 " NORMALISED " %s", name,
                         overrides);
}

static void assert_file_contains(const char *path, const char *part) {
    assert_contains(run_expecting(0, "cat %s", path)->out, part);
}

static void the_network_is_found_under_any_names(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"plain", "recognised " SHAPE},
        {"double", "recognised " SHAPE},
        {"criterion", "left out criterion.weight"},
        {"centres", "took head as the classifier"},
        {"encoder", "the prefix \"encoder.\""},
        {"lightning", "the prefix \"net._orig_mod.\""},
        {"head", "took head as the classifier"},
        {"dropout", "took fc.1 as the classifier"},
        {"children", "nn.Sequential's names"},
        {"transformers/model", "Transformers' names"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Outcome *outcome = import(0, cases[i][0], "");
        assert_contains(outcome->err, cases[i][1]);
        assert_null(strstr(outcome->err, "warning"));
        assert_contains(outcome->out, "resnet18, 5 classes");
        assert_near(distance_from("plain.logits", "--logits"), 0, 1e-5);
    }
    import(0, "half", "");
    assert_near(distance_from("plain.logits", "--logits"), 0, 5e-3);
}

static void a_real_mismatch_shows_the_names_and_the_nearest_model(void **state) {
    (void)state;
    const char *cases[][4] = {
        {"squeeze", "", "layer1.0.se.fc1.weight, which the model lacks",
         "model.arch=resnet18 " SHAPE},
        {"small_stem", "",
         "conv1.weight has the shape [16, 3, 3, 3], but the model needs [16, 3, 7, 7]",
         "model.arch=resnet18 " SHAPE},
        {"unlike", "", "The file has c1.weight", "No built-in architecture has these names"},
        {"plain", "model.arch=resnet50", "has no tensor layer1.0.downsample.0",
         SHAPE ", which fits"},
        {"group", "norm.type=batch", "has no tensor bn1.running_mean",
         "norm.type=group, which fits"},
        {"twins", "", "\"student.\"", "\"teacher.\""},
        {"headless", "", "nor another classifier", "model.init"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Outcome *outcome = import(2, cases[i][0], cases[i][1]);
        assert_contains(outcome->err, cases[i][2]);
        assert_contains(outcome->err, cases[i][3]);
    }
}

static void the_file_cannot_tell_its_groups(void **state) {
    (void)state;
    assert_contains(import(2, "group", "")->err, "norm.type=group with norm.groups=N");
    assert_contains(import(2, "group", "norm.type=group")->err, "how many groups");
    import(0, "group", "norm.groups=auto");
    assert_true(distance_from("group.logits", "--logits") > 1e-2);

    const char *messages = import(0, "group", "norm.groups=4")->err;
    assert_contains(messages, SHAPE " norm.type=group");
    assert_true(!strstr(messages, "warning") && !strstr(messages, "no effect"));
    assert_near(distance_from("group.logits", "--logits"), 0, 1e-4);
    assert_contains(import(0, "plain", "norm.groups=4")->err, "norm.groups has no effect");
}

static void one_output_is_a_binary_classifier(void **state) {
    (void)state;
    assert_contains(import(0, "binary", "")->out, "2 classes");
    Numbers expected = read_numbers("binary.logits"), row = predict("--logits");
    double z = expected.values[0];
    assert_int_equal(row.count, 3);
    assert_near(row.values[0], 1 / (1 + exp(-fabs(z))), 1e-5);
    assert_near(row.values[1], 0, 0);
    assert_near(row.values[2], z, 1e-5);
    numbers_free(&expected);
    numbers_free(&row);

    run_expecting(0,
                  TRAIN "model.init=binary.safetensors " NORMALISED
                        " data.resize=32 data.size=32 norm.type=frozen optim.lr=0 run.dir=binary");
    run_expecting(0, "cohort export binary/checkpoint.h5 after && cohort export a.h5 before");
    Checkpoint before, after;
    assert_int_equal(weights_read(&before, "before", &(Error){0}), STATUS_OK);
    assert_int_equal(weights_read(&after, "after", &(Error){0}), STATUS_OK);
    assert_int_equal(weights_fingerprint(&before), weights_fingerprint(&after));
    checkpoint_free(&before);
    checkpoint_free(&after);

    /* Earlier versions imported it as one class. */
    import(0, "binary", "model.classes=1");
    assert_contains(run_expecting(2, "cohort predict a.h5 image.png")->err,
                    "every probability would be 1");
    assert_contains(run_expecting(0, "cohort import a.h5 two.h5")->out, "2 classes");
}

static void predict_gives_the_runners_up_and_the_features(void **state) {
    (void)state;
    import(0, "plain", "");
    assert_near(distance_from("plain.features", "--features"), 0, 1e-5);
    assert_contains(
        run_expecting(0, "cohort predict a.h5 image.png --features --logits --top 2")->out,
        "path,class,probability,class_2,probability_2,logit_0,logit_1,logit_2,logit_3,"
        "logit_4,feature_0,");

    Numbers logits = read_numbers("plain.logits");
    const Outcome *outcome =
        run_expecting(0, "cohort predict a.h5 image.png --top 9 | tail -1 | cut -d, -f2-");
    assert_contains(outcome->err, "only 5 classes");
    Numbers pairs = parse_numbers(outcome->out);
    assert_int_equal(pairs.count, 10);
    double sum = 0;
    for (int c = 0; c < 5; c++)
        sum += exp(logits.values[c]);
    for (int i = 0; i < 10; i += 2) {
        assert_near(pairs.values[i + 1], exp(logits.values[(int)pairs.values[i]]) / sum, 1e-5);
        assert_true(i == 0 || pairs.values[i + 1] < pairs.values[i - 1]);
    }
    numbers_free(&logits);
    numbers_free(&pairs);
    run_expecting(2, "cohort predict a.h5 image.png --top 0");
}

static void the_printed_command_converts_a_pickle(void **state) {
    (void)state;
    const char *files[] = {"'run 1.pth'", "old.pt", "pair.pth"};
    for (int i = 0; i < COUNT_OF(files); i++) {
        run_expecting(0,
                      "rm -f weights.safetensors; cohort import %s a.h5 2>&1 | grep python3 | sh",
                      files[i]);
        import(0, "weights", "");
        assert_near(distance_from("plain.logits", "--logits"), 0, 1e-5);
    }
    assert_false(file_exists("trap-ran"));
    assert_contains(run_expecting(2, "cohort import old.pt a.h5")->err, " weights-2.safetensors");
}

static void weights_in_place_of_a_checkpoint_are_sent_to_import(void **state) {
    (void)state;
    const char *commands[] = {"predict timm image.png", "eval old.pt",
                              "export plain.safetensors a.onnx"};
    for (int i = 0; i < COUNT_OF(commands); i++)
        assert_contains(run_expecting(2, "cohort %s", commands[i])->err, "`cohort import");
}

static void a_hub_folder_brings_its_preprocessing_and_names(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"timm", "data.resize=35 data.size=32 data.interpolation=bicubic"},
        {"transformers/", "data.resize=43 data.size=32 data.crop_rounding=down"},
        {"timm data.size=24 data.interpolation=bilinear", "data.resize=35 data.size=24"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        import(0, "plain", cases[i][1]);
        run_expecting(0,
                      "cohort predict a.h5 image.png --logits | tail -1 | cut -d, -f4- >expected");
        assert_null(strstr(
            run_expecting(0, "set -- %s; w=$1; shift; cohort import $w a.h5 $@", cases[i][0])->err,
            "warning"));
        assert_near(distance_from("expected", "--logits"), 0, 0);
        json_t *facts = parse_json(run_expecting(0, "cohort inspect a.h5 --json")->out);
        assert_string_equal(json_string_value(json_array_get(json_object_get(facts, "classes"), 1)),
                            "bee");
        json_decref(facts);
    }
}

static void a_faulty_hub_folder_is_refused_with_the_cause(void **state) {
    (void)state;
    const char *cases[][3] = {
        {"timm", "sed -i s/resnet18/resnetblur18/ config.json", "architecture \"resnetblur18\""},
        {"timm", "sed -i 's/^{/{\"global_pool\": \"max\",/' config.json", "global_pool \"max\""},
        {"timm", "sed -i 's/32, 32/0, 0/' config.json", "input_size must be"},
        {"timm", "truncate -s 40 config.json", "faulty/config.json:1"},
        {"timm", "rm config.json", "set data.mean and data.std"},
        {"timm", "rm model.safetensors", "no model.safetensors"},
        {"timm", "mv model.safetensors pytorch_model.bin",
         "'faulty/pytorch_model.bin' 'faulty/model.safetensors'"},
        {"timm", "echo version https://git-lfs.github.com/spec/v1 >model.safetensors", "Git LFS"},
        {"transformers", "sed -i 's/^{/{\"downsample_in_bottleneck\": true,/' config.json",
         "downsample_in_bottleneck"},
        {"transformers", "sed -i 's/^{/{\"problem_type\": \"ranking\",/' config.json",
         "problem_type"},
        {"transformers", "sed -i s/relu/gelu/ config.json", "hidden_act \"gelu\""},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        run_expecting(0, "rm -rf faulty; cp -r %s faulty; cd faulty; %s", cases[i][0], cases[i][1]);
        assert_contains(run_expecting(2, "cohort import faulty a.h5")->err, cases[i][2]);
    }
}

static void a_unet_takes_a_hub_folders_mean_and_std_but_not_its_sizes(void **state) {
    (void)state;
    const Outcome *trained = run_expecting(
        0, TRAIN "model.decoder=unet data.train=synthetic data.synthetic.examples=4 "
                 "'data.synthetic.size=[40,44]' run.dir=unet && cat unet/config.yaml");
    assert_contains(trained->err, "fills the encoder");
    assert_contains(trained->out, "examples of 40×44×3");
    assert_contains(trained->out, "std: [0.25, 0.25, 0.25]");
}

static void photos_train_from_a_hub_folder_and_resume_without_it(void **state) {
    (void)state;
    run_expecting(0, "cp -r timm copy");
    const char *messages = run_expecting(0, TRAIN "model.init=copy run.dir=whole")->err;
    assert_contains(messages, "recognised model.arch=resnet18 " SHAPE);
    assert_contains(messages,
                    "a classifier for 5 classes, and this model has 2, so fc starts fresh");
    const char *derived = run_expecting(0, "sed -n '/^derived:/,$p' whole/config.yaml")->out;
    const char *values[] = {"model.arch: resnet18", "model.width: 0.25",
                            "model.reset: [fc]",    "data.resize: 35",
                            "data.size: 32",        "data.std: [0.25, 0.25, 0.25]"};
    for (int i = 0; i < COUNT_OF(values); i++)
        assert_contains(derived, values[i]);

    run_expecting(0, "cohort train whole/config.yaml run.dir=again");
    run_expecting(75, TRAIN "model.init=copy run.dir=halves run.stop_after_steps=1");
    run_expecting(0, "rm -r copy; " TRAIN "model.init=copy run.dir=halves");
    assert_true(same_bytes("whole/checkpoint.h5", "halves/checkpoint.h5"));
    assert_true(same_bytes("whole/checkpoint.h5", "again/checkpoint.h5"));

    assert_contains(run_expecting(2, "cohort export again/checkpoint.h5 whole/checkpoint.h5")->err,
                    "is a file of a run");
    run_expecting(2, "cohort import timm whole/checkpoint.h5");
    assert_contains(
        run_expecting(2, "cp -r whole moved; cohort train moved/config.yaml train.steps=3 --extend")
            ->err,
        "add run.dir=moved");
    assert_true(same_bytes("whole/checkpoint.h5", "again/checkpoint.h5"));

    /* A size for one command does not make the checkpoint forget the other. */
    run_expecting(0, "cohort export whole/checkpoint.h5 w; cohort import w a.h5 data.size=16");
    assert_contains(run_expecting(0, "cohort inspect a.h5")->out, "resize: 35");
}

static void what_the_user_chose_is_not_inherited(void **state) {
    (void)state;
    const char *job = TRAIN "run.dir=chosen 'model.reset=[layer4]' run.stop_after_steps=1";
    run_expecting(75, "%s norm.type=frozen", job);
    assert_file_contains("chosen/config.yaml", "reset: [layer4, fc]");
    assert_contains(run_expecting(2, "%s", job)->err, "norm.type: stored frozen, now batch");
    run_expecting(0, "%s norm.type=frozen", job);
}

static void derived_values_follow_the_keys_that_they_depend_on(void **state) {
    (void)state;
    run_expecting(0, TRAIN "run.dir=first");
    const char *rerun = "cohort train first/config.yaml run.dir=";
    run_expecting(
        0, "%sother model.init=group.safetensors norm.groups=4 data.size=[36,46] " NORMALISED,
        rerun);
    assert_file_contains("other/config.yaml", "type: group\n  groups: 4");
    assert_file_contains("other/config.yaml", "resize: native");
    run_expecting(0, "%sscratch model.init=none", rerun);
    assert_file_contains("scratch/config.yaml", "arch: resnet18");
    run_expecting(0, "%sfive model.classes=5", rerun);
    assert_file_contains("five/config.yaml", "reset: []");

    /* A checkpoint knows its groups, which its tensors do not. */
    const char *messages =
        run_expecting(0, TRAIN "model.init=other/checkpoint.h5 run.dir=next")->err;
    assert_contains(messages, "norm.type=group norm.groups=4");
}

static void a_bare_file_gets_one_message_with_all_that_is_missing(void **state) {
    (void)state;
    const char *message = run_expecting(2, TRAIN "model.init=plain.safetensors")->err;
    assert_contains(message, "'data.mean=[0.485,0.456,0.406]'");
    assert_contains(message, "data.resize=256 data.size=224");
    message = run_expecting(2, TRAIN "model.init=squeeze.safetensors")->err;
    assert_contains(message, "layer1.0.se.fc1.weight");
    assert_contains(message, "data.mean");
    run_expecting(0, TRAIN
                  "model.init=headless.safetensors data.resize=[32,32] 'model.freeze=[layer4]' "
                  "run.dir=bare " NORMALISED);
}

static void another_norm_loses_the_pretrained_function(void **state) {
    (void)state;
    assert_contains(run_expecting(0, TRAIN "norm.type=group run.dir=swapped")->err,
                    "the pretrained function is lost");
    assert_contains(run_expecting(2, TRAIN "norm.type=rms")->err, "do not fit norm.type=rms");
    assert_contains(run_expecting(2, TRAIN "norm.type=none")->err, "do not fit norm.type=none");
    assert_null(strstr(run_expecting(0, TRAIN "norm.type=frozen run.dir=kept")->err, "warning"));
}

static void explain_bench_and_sweep_recognise_too(void **state) {
    (void)state;
    assert_contains(run_expecting(0, "cohort explain photos.yaml")->out, "resnet18");
    run_expecting(0, "cohort bench photos.yaml --seconds 0");
    write_text("sweep.yaml", "base: photos.yaml\ngrid: {norm.type: [frozen, group]}\n");
    for (int i = 0; i < 2; i++)
        run_expecting(0, "cohort sweep sweep.yaml run.dir=swept");
    assert_string_equal(
        run_expecting(0, "cat swept/*/config.yaml | grep -c '^  arch: resnet18'")->out, "2\n");
}

static void an_export_still_knows_what_training_held_out(void **state) {
    (void)state;
    run_expecting(0, "cp -r photos grown; " TRAIN
                     "data.train=grown data.val_fraction=0.25 run.dir=held");
    run_expecting(0, "cohort export held/checkpoint.h5 w; cohort import w a.h5");
    assert_string_equal(run_expecting(0, "cohort eval a.h5 data.train=grown")->err, "");
    run_expecting(0, "mv grown/cat grown/was && mv grown/dog grown/cat && mv grown/was grown/dog");
    assert_contains(run_expecting(2, "cohort eval a.h5 data.train=grown")->err,
                    "is not the data that");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_network_is_found_under_any_names),
        cmocka_unit_test(a_real_mismatch_shows_the_names_and_the_nearest_model),
        cmocka_unit_test(the_file_cannot_tell_its_groups),
        cmocka_unit_test(one_output_is_a_binary_classifier),
        cmocka_unit_test(predict_gives_the_runners_up_and_the_features),
        cmocka_unit_test(the_printed_command_converts_a_pickle),
        cmocka_unit_test(weights_in_place_of_a_checkpoint_are_sent_to_import),
        cmocka_unit_test(a_hub_folder_brings_its_preprocessing_and_names),
        cmocka_unit_test(a_faulty_hub_folder_is_refused_with_the_cause),
        cmocka_unit_test(a_unet_takes_a_hub_folders_mean_and_std_but_not_its_sizes),
        cmocka_unit_test(photos_train_from_a_hub_folder_and_resume_without_it),
        cmocka_unit_test(what_the_user_chose_is_not_inherited),
        cmocka_unit_test(derived_values_follow_the_keys_that_they_depend_on),
        cmocka_unit_test(a_bare_file_gets_one_message_with_all_that_is_missing),
        cmocka_unit_test(another_norm_loses_the_pretrained_function),
        cmocka_unit_test(explain_bench_and_sweep_recognise_too),
        cmocka_unit_test(an_export_still_knows_what_training_held_out),
    };
    return cmocka_run_group_tests(tests, make_files, leave_scratch);
}
