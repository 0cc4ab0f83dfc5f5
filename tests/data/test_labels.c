/* A label means the same class in every format, and through pack, import and model.init. */
#include "commands.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

static const Shape GREY = {8, 8, 1};

static double score(const char *checkpoint, const char *keys, const char *field) {
    json_t *result =
        parse_json(run_expecting(0, "cohort eval %s --json %s", checkpoint, keys)->out);
    double value = number_in(result, field);
    json_decref(result);
    return value;
}

/* Folders 0 to 11, which sort as 0, 1, 10, 11, 2 and so on, and a model that knows them by heart.
 */
static void train_on_numbered_folders(void) {
    write_noise_folders("set/0 set/1 set/2 set/3 set/4 set/5 set/6 set/7 set/8 set/9 set/10 set/11",
                        2, GREY);
    run_expecting(0, "cohort train " SMALL_JOB
                     "data.train=set norm.type=batch batch.per_device=24 train.steps=80 "
                     "run.dir=run");
    assert_near(score("run/checkpoint.h5", "data.val=set", "top1"), 100, 0);
}

static void numbers_name_the_same_classes_in_every_format(void **state) {
    (void)state;
    train_on_numbered_folders();
    run_expecting(0, "for n in $(seq 0 11); do echo set/$n/0.png,$n; done >list.csv;"
                     "sed 's/$/.0/' list.csv >pandas.csv; tail -n 3 list.csv >few.csv;"
                     "for s in list.csv pandas.csv few.csv set; do cohort pack $s $s.h5; done;"
                     "cohort pack list.csv.h5 twice.h5");
    python("with h5py.File('list.csv.h5') as f:\n"
           "    save('texts.h5', images=f['images'][:], labels=[str(n) for n in range(12)])");
    static const char *const sets[] = {"list.csv",   "list.csv.h5", "pandas.csv", "pandas.csv.h5",
                                       "few.csv.h5", "set.h5",      "twice.h5",   "texts.h5"};
    for (int i = 0; i < COUNT_OF(sets); i++) {
        char *key = format_text("data.val=%s", sets[i]);
        assert_near(score("run/checkpoint.h5", key, "top1"), 100, 0);
        free(key);
    }
}

static void imported_weights_without_names_ask_for_the_order(void **state) {
    (void)state;
    train_on_numbered_folders();
    run_expecting(0,
                  "cohort export run/checkpoint.h5 named.safetensors; LC_ALL=C ls set >names.txt");
    python("from safetensors.numpy import load_file, save_file\n"
           "save_file(load_file('named.safetensors'), 'bare.safetensors')");
#define IMPORT "cohort import bare.safetensors data.mean=0.5 data.std=0.29 "
    run_expecting(0, IMPORT "bare.h5 && " IMPORT "told.h5 data.classes=names.txt");
    const char *messages = run_expecting(2, "cohort eval bare.h5 data.val=set")->err;
    assert_contains(messages, "0, 1, 2, 3, 4");
    assert_contains(messages, "0, 1, 10, 11, 2");
    assert_near(score("bare.h5", "data.val=set data.classes=[$(seq -s, 0 11)]", "top1"), 100.0 / 6,
                0.01);
    assert_near(score("bare.h5", "data.val=set data.classes=names.txt", "top1"), 100, 0);
    messages = run_expecting(2, "for c in $(ls set); do mkdir -p worded; cp -r set/$c worded/c$c; "
                                "done; cohort eval bare.h5 data.val=worded")
                   ->err;
    assert_contains(messages, "c0, c1, c2, c3, c4");
    assert_contains(messages, "c0, c1, c10, c11, c2");
    run_expecting(0, "for c in 2 3 4 5 6 7 8 9 0 1; do mv worded/c$c worded/c0$c; done; "
                     "cohort eval bare.h5 data.val=worded");
    assert_quiet(run_expecting(0, "rm names.txt; cohort eval told.h5 data.val=set")->err);
    assert_near(score("told.h5", "data.val=set", "top1"), 100, 0);
    assert_contains(run_expecting(2, IMPORT "short.h5 data.classes=[a,b]")->err,
                    "data.classes has 2 names, but the model has 12");
}

static void model_init_does_not_rename_outputs_in_silence(void **state) {
    (void)state;
    write_noise_folders("pets/cat pets/dog wild/dog wild/fox", 2, GREY);
    train_one_step(0, "data.train=pets data.classes=[dog,cat]");
    run_expecting(0, "mv run/checkpoint.h5 pets.h5 && cohort export pets.h5 pets.safetensors");
    static const char *const inits[] = {"data.train=wild model.init=pets.h5",
                                        "data.train=wild model.init=pets.safetensors"};
    for (int i = 0; i < COUNT_OF(inits); i++) {
        assert_null(strstr(train_one_step(0, inits[i]), "warning"));
        assert_contains(run_expecting(0, "cat run/config.yaml")->out, "reset: [fc]");
    }
    assert_null(strstr(train_one_step(0, "data.train=wild model.init=pets.h5 model.reset=[fc]"),
                       "warning"));

    /* The same classes keep the order of model.init, and not that of their folders. */
    assert_quiet(train_one_step(0, "data.train=pets model.init=pets.h5"));
    assert_contains(run_expecting(0, "cat run/config.yaml")->out, "classes: [dog, cat]");
    run_expecting(0, "cohort train " SMALL_JOB "train.steps=1 run.dir=run data.train=pets "
                     "model.init=pets.h5"); /* and the folder still holds the same experiment */
}

static void data_classes_names_the_indices(void **state) {
    (void)state;
    write_noise_folders("x", 4, GREY);
    write_text("numbers.csv", "x/0.png,0\nx/1.png,1\nx/2.png,2\nx/3.png,1\n");
    write_text("words.csv",
               "x/0.png,wren\nx/1.png,\"tit, blue\"\nx/2.png,owl\nx/3.png,\"tit, blue\"\n");
    static const char *const files[] = {
        "wren\ntit, blue\nowl",
        "wren;\n\"tit, blue\";\n owl ;\n\n",
        "\xef\xbb\xbfwren\r\ntit, blue\r\nowl\r\n",
        "# birds\nwren\n\ntit, blue\nowl\n",
        "class\nwren\ntit, blue\nowl\n",
        "2,owl\n0,wren\n1,\"tit, blue\"\n",
        "Birds\nname;id\nowl;2\nwren;0\ntit, blue;1\n",
        "names:\n  0: wren\n  1: tit, blue\n  2: owl\n",
        "0 wren\n1 tit, blue\n2 owl\n",
        "owl\t2\ntit, blue\t1\nwren\t0\n",
        "\"id\",\"name\"\n\"1\",\"tit, blue\"\n\"0\",\"wren\"\n\"2\",\"owl\"\n"};
    run_expecting(0, "cohort pack words.csv words.h5 'data.classes=[wren, \"tit, blue\", owl]'");
    for (int i = 0; i < COUNT_OF(files); i++) {
        write_text("names.txt", files[i]);
        run_expecting(0, "cohort pack numbers.csv numbers.h5 data.classes=names.txt");
        assert_true(same_bytes("numbers.h5", "words.h5"));
    }
    static const char *const faulty[][2] = {
        {"0,wren\n1,tit\n1,owl\n", "the id of \"1,"},
        {"0,wren\n1,tit\nowl\n", "\"owl\" has no whole number"},
        {"id,class\nNaN,wren\n1,tit\n2,owl\n", "\"NaN,wren\" has no whole number"},
        {"id,class\n0,\n1,\n2,\n", "has no name"},
        {"0,wren\n1,tit\n3,owl\n", "its label \"2\""},
        {"wren,7\ntit,8\nowl,11\n", "those go from 7 to 11"},
        {"name,id,trainId\nwren,0,0\ntit,1,2\nowl,2,1\n", "two columns of ids"},
    };
    for (int i = 0; i < COUNT_OF(faulty); i++) {
        write_text("names.txt", faulty[i][0]);
        assert_contains(preview(2, "data.train=numbers.csv data.classes=names.txt"), faulty[i][1]);
    }
    assert_contains(preview(2, "data.train=numbers.csv data.classes=[a,b]"), "its label is 2");
    assert_contains(preview(2, "data.train=words.csv data.classes=[wren,owl]"),
                    "\"tit, blue\" is not one of the model's 2");

    /* A name that the model has twice is an error only for a label that uses it. */
    write_text("crane.csv", "x/0.png,crane\n");
    write_text("owl.csv", "x/0.png,owl\n");
    train_one_step(0, "data.train=numbers.csv data.classes=[crane,owl,crane]");
    run_expecting(0, "cohort eval run/checkpoint.h5 data.val=owl.csv");
    assert_contains(run_expecting(2, "cohort eval run/checkpoint.h5 data.val=crane.csv")->err,
                    "two classes called \"crane\"");
}

#define COMPOSED "caf\xc3\xa9"
#define DECOMPOSED "cafe\xcc\x81"

static void two_unicode_spellings_are_one_class(void **state) {
    (void)state;
    write_noise_folders("both/" COMPOSED " both/" DECOMPOSED " both/caff mac/" DECOMPOSED, 2, GREY);
    write_text("list.csv", "both/caff/0.png," COMPOSED "\nboth/caff/1.png," DECOMPOSED "\n"
                           "mac/" COMPOSED "/0.png,tea\nmac/" COMPOSED "/1.png,tea\n");
    assert_contains(run_expecting(0, "cohort pack list.csv list.h5")->out, "2 classes");
    assert_quiet(train_one_step(0, "data.train=both data.val=mac"));
    assert_contains(run_expecting(0, "cohort preview run/config.yaml sheet.png")->out,
                    "4       2  " COMPOSED "\n");

    /* A stored model that has both spellings as classes keeps them apart. */
    char *stored[] = {DECOMPOSED, "caff", COMPOSED};
    DataRequest request = {.val = true, .classes = 3, .model.names = {stored, 3}};
    run_expecting(0, "rm -r both/caff");
    Opened *opened = open_with((DataConfig){.val = "both", UNNORMALISED}, request);
    assert_memory_equal(opened->data.val.labels, ((int[]){0, 0, 2, 2}), 4 * sizeof(int));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(numbers_name_the_same_classes_in_every_format),
        scratch_test(imported_weights_without_names_ask_for_the_order),
        scratch_test(model_init_does_not_rename_outputs_in_silence),
        scratch_test(data_classes_names_the_indices),
        scratch_test(two_unicode_spellings_are_one_class),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    close_opened();
    return failures;
}
