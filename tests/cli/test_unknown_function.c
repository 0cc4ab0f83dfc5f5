/* What a file of weights cannot tell is asked for, and what it can tell is taken. The files come
 * from make_weights.py, and the tests share one folder. */
#include "support/support.h"

#include "base/memory.h"
#include "io/weights/checkpoint.h"

#include <stdlib.h>
#include <string.h>

#define NORMALISED "data.mean=0.5 data.std=0.25"
#define TINY "model.arch=resnet8 model.width=0.5 "
#define TRAIN "cohort train photos.yaml "
#define AT_THE_TOP(json) "sed -i 's/^{/{" json ",/' "

static int make_files(void **state) {
    enter_scratch(state);
    run_expecting(0, "python '%s/tests/cli/make_weights.py'", SOURCE_DIR);
    write_text("photos.yaml", "data.train: photos\ntrain.steps: 2\neval.stats: running\n"
                              "batch.per_device: 4\nrun.threads: 1\n");
    return 0;
}

static const char *config_of(const char *dir) {
    return run_expecting(0, "cat %s/config.yaml", dir)->out;
}

static void assert_same_logits(const char *checkpoint, const char *other) {
    run_expecting(0,
                  "cohort predict %s image.png --logits | tail -1 | cut -d, -f4- >these && "
                  "cohort predict %s image.png --logits | tail -1 | cut -d, -f4- >those",
                  checkpoint, other);
    assert_contains(run_expecting(0, "cat these")->out, ",");
    assert_true(same_bytes("these", "those"));
}

static bool have_same_head(const char *path, const char *other_path) {
    Checkpoint one, other;
    assert_int_equal(weights_read(&one, path, &(Error){0}), STATUS_OK);
    assert_int_equal(weights_read(&other, other_path, &(Error){0}), STATUS_OK);
    const Array *head = arrays_find(&one.sections[SECTION_PARAMETERS], "fc.weight");
    bool same =
        !memcmp(head->data, arrays_find(&other.sections[0], "fc.weight")->data, array_bytes(head));
    checkpoint_free(&one);
    checkpoint_free(&other);
    return same;
}

static void a_run_hands_on_its_norm_and_its_preprocessing(void **state) {
    (void)state;
    run_expecting(0, TRAIN TINY "run.dir=parent norm.type=group norm.groups=2 norm.eps=0.01 "
                                "data.resize=20 data.size=17 data.interpolation=bicubic "
                                "data.crop_rounding=down data.background=white "
                                "data.exif_orientation=false");
    run_expecting(0, "cohort export parent/checkpoint.h5 parent.safetensors");
    const char *starts[] = {"parent/checkpoint.h5", "parent.safetensors",
                            "parent/checkpoint.h5 norm.type=group"};
    for (int i = 0; i < COUNT_OF(starts); i++) {
        const char *job = TRAIN "optim.lr=0 run.dir=child run.stop_after_steps=1 model.init=";
        assert_null(
            strstr(run_expecting(75, "rm -rf child; %s%s", job, starts[i])->err, "warning"));
        run_expecting(0, "%s%s", job, starts[i]);
        assert_same_logits("parent/checkpoint.h5", "child/checkpoint.h5");
        assert_contains(config_of("child"), "\n  background: white");
        assert_contains(config_of("child"), "\n  exif_orientation: false");
    }
    run_expecting(0, "cohort train child/config.yaml run.dir=again run.stop_after_steps=none");
    assert_true(same_bytes("child/checkpoint.h5", "again/checkpoint.h5"));

    const char *own = TRAIN "model.init=parent.safetensors run.dir=own norm.groups=4 "
                            "data.resize=[24,24] data.background=none";
    assert_contains(run_expecting(0, "%s", own)->err, "the pretrained function is lost");
    assert_contains(config_of("own"), "\n  size: native");
    assert_contains(config_of("own"), "\n  background: none");
}

static void what_pack_did_survives_export_and_import(void **state) {
    (void)state;
    run_expecting(0, "cohort pack photos packed.h5 data.resize=24 data.size=20 && " TRAIN TINY
                     "data.train=packed.h5 run.dir=packed && "
                     "cohort export packed/checkpoint.h5 packed.safetensors && "
                     "cohort import packed.safetensors back.h5 && " TRAIN
                     "model.init=back.h5 norm.type=frozen optim.lr=0 run.dir=unpacked");
    assert_same_logits("packed/checkpoint.h5", "back.h5");
    assert_same_logits("packed/checkpoint.h5", "unpacked/checkpoint.h5");
}

static void no_key_of_import_makes_it_forget_the_split(void **state) {
    (void)state;
    run_expecting(0, TRAIN TINY "data.resize=[16,16] data.val_fraction=0.25 run.dir=held && "
                                "cohort export held/checkpoint.h5 held.safetensors");
    const char *job = "cohort import held.safetensors named.h5 data.train=photos";
    run_expecting(0, "%s && cohort eval named.h5", job);
    assert_contains(run_expecting(2, "%s data.val_fraction=0.5 && cohort eval named.h5", job)->err,
                    "data.val=PATH");
}

static void training_asks_for_the_groups_of_a_bare_file(void **state) {
    (void)state;
    const char *keys = "photos.yaml model.init=group.safetensors " NORMALISED;
    assert_contains(run_expecting(2, "cohort train %s", keys)->err, "norm.groups=N");
    assert_contains(run_expecting(2, "cohort explain %s norm.type=group", keys)->err,
                    "norm.groups=N");
    run_expecting(0,
                  "cohort train %s norm.type=instance data.resize=[40,40] run.dir=told "
                  "'model.blocks=[1,1,1,1]'",
                  keys);
}

static void the_head_starts_fresh_for_other_names(void **state) {
    (void)state;
    run_expecting(0, TRAIN TINY "data.resize=32 data.size=32 run.dir=pets && mkdir wild && "
                                "cp -r photos/dog wild/dog && cp -r photos/cat wild/fox && "
                                "cohort export pets/checkpoint.h5 pets.safetensors");
    const char *cases[][2] = {{"pets/checkpoint.h5 data.train=wild", "other classes"},
                              {"pets.safetensors data.train=wild", "other classes"},
                              {"pets.safetensors 'data.classes=[dog,cat]'", "other classes"},
                              {"pets.safetensors", NULL}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *job = TRAIN "optim.lr=0 run.dir=next run.stop_after_steps=1 model.init=";
        const char *said = run_expecting(75, "rm -rf next; %s%s", job, cases[i][0])->err;
        if (cases[i][1])
            assert_contains(said, cases[i][1]);
        run_expecting(0, "%s%s", job, cases[i][0]);
        assert_int_equal(have_same_head("pets/checkpoint.h5", "next/checkpoint.h5"), !cases[i][1]);
    }
}

static void an_unnamed_head_is_not_kept_for_folders_that_sort_in_two_ways(void **state) {
    (void)state;
    write_text("twelve.py", "import os, numpy\nfrom PIL import Image\n"
                            "numpy.random.seed(0)\n"
                            "for i in range(36):\n"
                            "    os.makedirs(f'twelve/{i % 12}', exist_ok=True)\n"
                            "    noise = numpy.random.randint(256, size=(32, 32, 3), dtype='u1')\n"
                            "    Image.fromarray(noise).save(f'twelve/{i % 12}/{i}.png')\n");
    run_expecting(0, "python twelve.py");
    const char *job = TRAIN "model.init=twelve.safetensors data.train=twelve " NORMALISED;
    assert_contains(run_expecting(0, "%s run.dir=unknown", job)->err, "so fc starts fresh");
    assert_null(strstr(
        run_expecting(0, "%s run.dir=known data.classes=[0,1,10,11,2,3,4,5,6,7,8,9]", job)->err,
        "starts fresh"));
}

static void doubtful_weights_need_force(void **state) {
    (void)state;
    run_expecting(0, "cohort import plain.safetensors edited.h5 " NORMALISED " && python -c \""
                     "import h5py; h5py.File('edited.h5', 'r+')['parameters/fc.bias'][0] = 1\"");
    const struct {
        const char *file, *cause;
        bool trains;
    } cases[] = {{"int8.safetensors", "integers in conv1.weight", false},
                 {"edited.h5", "fails its checksum", false},
                 {"normalize.safetensors", "normalize.mean", false},
                 {"input_norm.safetensors", "input_norm.running_mean", false},
                 {"second_head.safetensors", "head2.weight", true},
                 {"pooling.safetensors", "gem.p", true},
                 {"arcface.safetensors", "metric_fc.weight", true}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *said =
            run_expecting(2, "rm -f a.h5; cohort import %s a.h5 " NORMALISED, cases[i].file)->err;
        assert_contains(said, cases[i].cause);
        assert_contains(said, "--force");
        assert_false(file_exists("a.h5"));
        run_expecting(0, "cohort import %s a.h5 --force " NORMALISED, cases[i].file);
        run_expecting(cases[i].trains ? 0 : 2,
                      "cohort explain photos.yaml data.size=32 model.init=%s " NORMALISED,
                      cases[i].file);
    }
}

static void edit_folder(const char *folder, const char *command) {
    run_expecting(0, "rm -rf hub a.h5; cp -r %s hub; cd hub; %s", folder, command);
}

static void a_hub_setting_without_an_equal_is_asked_about(void **state) {
    (void)state;
#define PROCESSOR "preprocessor_config.json"
    /* The folder, an edit, the refusal, and the keys that answer it. */
    const char *cases[][4] = {
        {"transformers", "sed -i s/0.74/null/ " PROCESSOR, "crop_pct null", "data.resize=36"},
        {"timm", "sed -i s/0.9/null/ config.json", "crop_pct null", "data.resize=native"},
        {"transformers", "sed -i 's/: 32/: 32, \"longest_edge\": 40/' " PROCESSOR, "longest_edge",
         "data.resize=32"},
        {"transformers", "sed -i 's/: 2,/: 1,/' " PROCESSOR, "resample 1",
         "data.interpolation=bicubic"},
        {"timm", "sed -i s/bicubic/lanczos/ config.json", "lanczos", "data.interpolation=bilinear"},
        {"timm", "sed -i 's/\"crop_pct/\"crop_mode\": \"border\", &/' config.json", "crop_mode",
         "data.resize=32"},
        {"timm", "sed -i 's/, \"eel\"//' config.json", "4 class names for 5",
         "'data.classes=[a,b,c,d,e]'"},
        {"timm", AT_THE_TOP("\"model_args\": {\"aa_layer\": \"blur\"}") "config.json", "aa_layer"},
        {"timm", AT_THE_TOP("\"model_args\": {\"norm_layer\": \"groupnorm1\"}") "config.json",
         "but the weights have them"},
        {"transformers", AT_THE_TOP("\"problem_type\": \"ranking\"") "config.json", "problem_type"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        edit_folder(cases[i][0], cases[i][1]);
        assert_contains(run_expecting(2, "cohort import hub a.h5")->err, cases[i][2]);
        if (cases[i][3])
            run_expecting(0, "cohort import hub a.h5 %s", cases[i][3]);
    }
    assert_contains(
        run_expecting(0, "cohort explain photos.yaml model.init=hub model.classes=5")->err,
        "so fc starts fresh");
}

static void a_hub_folder_of_tags_or_numbers_gives_its_task(void **state) {
    (void)state;
    const char *cases[][2] = {
        {AT_THE_TOP("\"problem_type\": \"multi_label_classification\"") "config.json",
         "multilabel"},
        {AT_THE_TOP("\"problem_type\": \"regression\"") "config.json", "regress"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        edit_folder("transformers", cases[i][0]);
        assert_contains(run_expecting(0, "cohort import hub a.h5")->err, cases[i][1]);
        const char *header =
            run_expecting(0, "cohort predict a.h5 photos >a.csv; head -n 1 a.csv")->out;
        assert_int_equal(count_occurrences(header, ","), 5);
        assert_contains(run_expecting(2, "cohort import hub a.h5 model.task=classify")->err,
                        cases[i][1]);
        assert_contains(
            run_expecting(0, "cohort explain photos.yaml model.init=hub model.classes=5")->err,
            "so fc starts fresh");
    }
}

static void a_hub_setting_with_an_equal_is_honoured(void **state) {
    (void)state;
    /* The folder, an edit, and the bare file with the keys that mean the same. */
    const char *cases[][3] = {
        {"transformers", AT_THE_TOP("\"do_resize\": false") PROCESSOR, "plain.safetensors"},
        {"transformers",
         AT_THE_TOP("\"do_resize\": false, \"do_center_crop\": true, \"crop_size\": 35, "
                    "\"image_processor_type\": \"BitImageProcessor\"") PROCESSOR,
         "plain.safetensors data.size=35 data.crop_rounding=down"},
        {"timm",
         "cp ../one_group.safetensors model.safetensors; " AT_THE_TOP(
             "\"model_args\": {\"norm_layer\": \"groupnorm1\"}") "config.json",
         "one_group.safetensors norm.groups=1 data.resize=35 data.size=32 "
         "data.interpolation=bicubic"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        edit_folder(cases[i][0], cases[i][1]);
        run_expecting(0,
                      "cohort import hub a.h5 && set -- %s && w=$1 && shift && "
                      "cohort import $w b.h5 $@ " NORMALISED,
                      cases[i][2]);
        assert_same_logits("a.h5", "b.h5");
    }
}

#define SCENES "data.val=synthetic data.synthetic.size=64 data.synthetic.examples=2 "

static double loss_of(const char *checkpoint) {
    json_t *scores =
        parse_json(run_expecting(0, "cohort eval %s " SCENES "--json", checkpoint)->out);
    double loss = number_in(scores, "loss");
    json_decref(scores);
    return loss;
}

static const Outcome *import_smp(int status, const char *settings) {
    char *text = format_text("{\"_model_class\": \"Unet\", \"classes\": 10, %s}", settings);
    write_text("smp/config.json", text);
    free(text);
    return run_expecting(status, "cohort import smp a.h5 " NORMALISED);
}

static void a_unets_config_is_honoured_or_refused(void **state) {
    (void)state;
    run_expecting(0, TRAIN "model.arch=resnet18 model.width=0.125 model.decoder=unet run.dir=unet "
                           "norm.decoder=instance data.train=synthetic data.synthetic.size=32 "
                           "data.synthetic.examples=4 " NORMALISED " && mkdir smp && "
                           "cohort export unet/checkpoint.h5 unet.safetensors && python -c \""
                           "from safetensors.numpy import *; "
                           "save_file(load_file('unet.safetensors'), 'smp/model.safetensors')\"");
    assert_contains(run_expecting(2, "cohort import smp/model.safetensors a.h5 " NORMALISED)->err,
                    "norm.decoder=group with norm.groups=N");
#define INSTANCE "\"decoder_use_norm\": {\"type\": \"instancenorm\", \"affine\": true}, "
    import_smp(0,
               INSTANCE "\"encoder_name\": \"resnet18\", \"decoder_interpolation\": \"nearest\", "
                        "\"activation\": null, \"encoder_depth\": 5");
    assert_near(loss_of("a.h5"), loss_of("unet/checkpoint.h5"), 0);
    const char *cases[][2] = {{INSTANCE "\"decoder_interpolation\": \"bilinear\"", "bilinear"},
                              {INSTANCE "\"encoder_name\": \"tu-resnetblur18\"", "resnetblur18"},
                              {INSTANCE "\"act_layer\": \"gelu\"", "act_layer"},
                              {INSTANCE "\"activation\": \"sigmoid\"", "activation \"sigmoid\""},
                              {"\"decoder_use_norm\": \"layernorm\"", "layernorm"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_contains(import_smp(2, cases[i][0])->err, cases[i][1]);
}

static void the_rate_follows_the_optimiser_and_the_start(void **state) {
    (void)state;
    const char *cases[][2] = {{TINY, "0.1"},
                              {TINY "optim.type=lars", "0.1"},
                              {TINY "optim.type=adamw optim.lr=auto", "0.001"},
                              {TINY "optim.lr=0", "0"},
                              {"model.init=timm optim.type=adamw", "0.001"},
                              {"model.init=timm norm.type=frozen", "0.01"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        run_expecting(0, "rm -rf rate; " TRAIN "data.resize=32 data.size=32 run.dir=rate %s",
                      cases[i][0]);
        run_expecting(0, "grep -x '  lr: %s' rate/config.yaml", cases[i][1]);
    }
    run_expecting(0, "cohort train rate/config.yaml optim.type=adamw run.dir=anew");
    assert_contains(config_of("anew"), "\n  lr: 0.001\n");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_hands_on_its_norm_and_its_preprocessing),
        cmocka_unit_test(what_pack_did_survives_export_and_import),
        cmocka_unit_test(no_key_of_import_makes_it_forget_the_split),
        cmocka_unit_test(training_asks_for_the_groups_of_a_bare_file),
        cmocka_unit_test(the_head_starts_fresh_for_other_names),
        cmocka_unit_test(an_unnamed_head_is_not_kept_for_folders_that_sort_in_two_ways),
        cmocka_unit_test(doubtful_weights_need_force),
        cmocka_unit_test(a_hub_setting_without_an_equal_is_asked_about),
        cmocka_unit_test(a_hub_folder_of_tags_or_numbers_gives_its_task),
        cmocka_unit_test(a_hub_setting_with_an_equal_is_honoured),
        cmocka_unit_test(a_unets_config_is_honoured_or_refused),
        cmocka_unit_test(the_rate_follows_the_optimiser_and_the_start),
    };
    return cmocka_run_group_tests(tests, make_files, leave_scratch);
}
