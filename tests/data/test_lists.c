/* A list's splits, groups and labels have one meaning, or it is refused. */
#include "commands.h"

#include "base/memory.h"
#include "base/text.h"
#include "data/formats/source.h"

#include <stdlib.h>
#include <string.h>

#define LIST .train = "list.csv", UNNORMALISED
#define NAMES(...) \
    { (char *[]){__VA_ARGS__}, COUNT_OF(((char *[]){__VA_ARGS__})) }

/* `rows` has the cells after each image's path, with a slash between two rows. */
static void write_list(const char *headings, const char *rows) {
    char *text = format_text("path,%s\n", headings);
    int count = 0;
    for (const char *row = rows; *row; row += strspn(row, "/")) {
        int length = (int)strcspn(row, "/");
        text_append(&text, "x/%d.png,%.*s\n", count++, length, row);
        row += length;
    }
    write_noise_folders("x", count, (Shape){8, 8, 1});
    write_text("list.csv", text);
    free(text);
}

static void assert_counts(DataConfig config, int train, int val) {
    const Data *data = &open_data(config)->data;
    assert_int_equal(data->train.count, train);
    assert_int_equal(data->val.count, val);
}

static void both_sets_take_their_own_split(void **state) {
    (void)state;
    write_list("label,split", "a,train/b,train/a,Train/b,train/a,test/b,test");
    assert_counts((DataConfig){LIST}, 4, 0);
    assert_counts((DataConfig){LIST, .val = "./list.csv"}, 4, 2);
    assert_counts((DataConfig){LIST, .val = "list.csv", .split = NAMES("train")}, 4, 2);
    assert_counts((DataConfig){LIST, .val = "list.csv", .val_split = NAMES("test")}, 4, 2);
    assert_counts((DataConfig){LIST, .split = NAMES("train", "test")}, 6, 0);
    assert_counts((DataConfig){LIST, .split_column = "none"}, 6, 0);
    assert_counts((DataConfig){LIST, .split = NAMES("all")}, 6, 0);
    assert_contains(refusal((DataConfig){LIST, .val = "list.csv", .split = NAMES("test")}),
                    "data.val_split=NAME");
    DataRequest stored = {.train = true, .began_with = RELEASE_0_2};
    assert_int_equal(open_with((DataConfig){LIST}, stored)->data.train.count, 6);

    write_list("label,is_training_image", "a,1/b,1/a,1/b,0");
    assert_counts((DataConfig){LIST, .val = "list.csv"}, 3, 1);
    write_list("label,is_valid", "a,False/b,False/a,False/b,True");
    assert_counts((DataConfig){LIST, .val = "list.csv"}, 3, 1);
}

static void other_splits_need_a_choice(void **state) {
    (void)state;
    write_list("label,split", "a,train/b,train/a,train/a,val/b,val/b,test");
    assert_contains(refusal((DataConfig){LIST, .val = "list.csv"}), "data.val_split=NAME");
    assert_counts((DataConfig){LIST, .val = "list.csv", .val_split = NAMES("val")}, 3, 2);
    assert_counts((DataConfig){LIST, .val = "list.csv", .split = NAMES("train", "val")}, 5, 1);
    write_list("label,split", "a,train/b,train/a,trian/b,test");
    assert_contains(refusal((DataConfig){LIST}), "line 4: the row's split is \"trian\"");
    write_list("label,split", "a,train/b,train/a,/b,test");
    assert_contains(refusal((DataConfig){LIST}), "data.split=NAME");
}

static void a_fold_to_score_replaces_the_held_out_share(void **state) {
    (void)state;
    write_list("label,fold", "a,0/b,0/a,0/a,1/b,1/a,2/b,2/a,3/b,3");
    write_text("job.yaml", "data: {train: list.csv, val_fraction: 0.1}\n");
#define FOLDS "data.split_column=fold 'data.split=[1,2,3]' data.val_split=0"
    const char *job = "cohort train job.yaml model.arch=resnet8 model.width=0.25 norm.type=group "
                      "batch.per_device=4 run.threads=1 train.steps=1 run.dir=run";
    assert_contains(run_expecting(0, "%s " FOLDS " 2>&1", job)->out, "6 training and 3 validation");
    assert_contains(run_expecting(0, "cohort eval run/checkpoint.h5 --json")->out, "\"count\": 3");
    write_text("job.yaml", "data: {train: list.csv, val_fraction: 0.1, split_column: fold,\n"
                           "       split: [1, 2, 3], val_split: 0}\n");
    assert_contains(run_expecting(0, "rm -r run; %s 2>&1", job)->out,
                    "6 training and 3 validation");
    assert_contains(preview(2, "data.train=list.csv data.split_column=fold data.val_split=0"),
                    "data.split=NAME");
}

static void predict_needs_no_labels(void **state) {
    (void)state;
    write_list("label", "a/b/a/b");
    train_one_step(0, "data.train=list.csv");
    run_expecting(0, "rm x/[23].png; cohort predict run/checkpoint.h5 x >folder.csv");
    static const char *const LISTS[] = {
        "x/0.png\nx/1.png\n",
        "path\nx/0.png\nx/1.png\n",
        "id\n0\n1\n",
        "0\n1\n",
        "path,label\nx/0.png,\nx/1.png,nan\n",
        "a;x/0.png\nb;x/1.png\n",
        "path,age,sex,split\nx/0.png,3,f,train\nx/1.png,4,m,test\n"};
    for (int i = 0; i < COUNT_OF(LISTS); i++) {
        write_text("bare.csv", LISTS[i]);
        run_expecting(
            0,
            "cohort predict run/checkpoint.h5 bare.csv | sed 's|^\\./||' | diff - folder.csv >&2");
    }
}

static void each_row_has_its_group(void **state) {
    (void)state;
    write_list("lesion_id,Patient ID,label,split", "1,p,a,train/2,q,b,test/3,r,b,train");
    const Source *source = open_data((DataConfig){LIST})->data.train.source;
    assert_string_equal(source->group_column, "Patient ID");
    assert_int_equal(source->groups.count, 2);
    assert_string_equal(source->groups.items[1], "r");
    source = open_data((DataConfig){LIST, .group_by = "lesion_id"})->data.train.source;
    assert_string_equal(source->groups.items[1], "3");

    write_list("diagnosis,patient_id", "a,p/b,q");
    assert_string_equal(open_data((DataConfig){LIST})->data.class_names.items[1], "b");
    write_list("person_id", "p/q");
    assert_int_equal(open_data((DataConfig){LIST})->data.train.source->groups.count, 0);
    write_list("label,group", "a,control/b,treated");
    assert_int_equal(open_data((DataConfig){LIST})->data.train.source->groups.count, 0);
}

static void labels_that_nobody_meant_as_a_class_are_refused(void **state) {
    (void)state;
    static const char *const LISTS[][2] = {
        {"cat/dog/nan", "x/2.png: its label is \"nan\""},
        {"cat/NA/dog", "marks a missing value"},
        {"cat/#REF!/dog", "marks a missing value"},
        {"cat/cat/Cat/dog", "x/2.png: its label is \"Cat\" in list.csv, where others are \"cat\""},
        {"cat/cat/cat./dog", "its label is \"cat.\" in list.csv, where others are \"cat\""},
        {"cat/**cat**/dog", "spell them alike"},
        {"sea lion/sea_lion/dog", "spell them alike"},
        {"\xc3\x84pfel/\xc3\xa4pfel/Birne", "spell them alike"},
        {"rust/scab/rust scab", "x/2.png: its label is \"rust scab\""},
        {"rust/scab/\"scab, rust\"", "several tags"},
        {"Mass/Mass|Edema/Normal", "several tags"},
        {"['a']/\"['a', 'b']\"/['c']", "several tags"},
        {"0/16/16 0/0/0/16", "several tags"},
        {"clear wood/haze wood/clear wood road/haze wood road/clear road", "several tags"},
    };
    for (int i = 0; i < COUNT_OF(LISTS); i++) {
        write_list("label", LISTS[i][0]);
        const char *message = refusal((DataConfig){LIST});
        assert_contains(message, LISTS[i][1]);
        assert_contains(message, "data.classes");
    }
    write_text("list.csv", "x/0.png,0\nx/0.png,1\nx/1.png,1\nx/1.png,2\nx/2.png,0\n");
    assert_contains(refusal((DataConfig){LIST}), "lists with several labels");
    write_list("label", "rust/scab/rust scab");
    DataConfig told = {LIST, .classes = NAMES("scab", "rust scab", "rust")};
    assert_memory_equal(open_data(told)->data.train.labels, ((int[]){2, 0, 1}), 3 * sizeof(int));
}

static void names_that_only_look_like_slips_pass(void **state) {
    (void)state;
    static const char *const LISTS[] = {"A/a/B/?", "dog/hot dog/red wine/white wine",
                                        "A+/A-/A/none", "A*/A/B/.",
                                        "C/C++/\"tit, blue\"/\"tit, great\""};
    for (int i = 0; i < COUNT_OF(LISTS); i++) {
        write_list("label", LISTS[i]);
        assert_int_equal(open_data((DataConfig){LIST})->data.classes, 4);
    }
    write_list("label,class_name", "0,cat/1,dog/0,cat");
    assert_int_equal(open_data((DataConfig){LIST})->data.classes, 2);
    write_noise_folders("set/nan set/Cat set/cat set/A set/a", 2, (Shape){8, 8, 1});
    assert_quiet(train_one_step(0, "data.train=set"));

    /* These are no tables of ids. */
    write_list("label", "0 cat/1 dog");
    DataConfig config = {LIST, .classes = NAMES("1 dog", "0 cat")};
    assert_string_equal(open_data(config)->data.class_names.items[0], "1 dog");
    write_list("label", "0/1");
    config.classes = (Strings)NAMES("Boeing 747", "Airbus 320");
    assert_string_equal(open_data(config)->data.class_names.items[0], "Boeing 747");
}

static void numbers_keep_one_meaning(void **state) {
    (void)state;
    write_list("label", "1/2/0/2");
    assert_contains(refusal((DataConfig){LIST, .classes = NAMES("1", "2", "3")}),
                    "x/2.png: its label 0");
    write_list("label", "1.0/2.0/0.0/2.0");
    assert_contains(refusal((DataConfig){LIST, .classes = NAMES("1", "2", "3")}),
                    "x/2.png: its label 0");
    write_list("label", "1/2/3/2");
    run_expecting(0, "head -n 3 list.csv >few.csv");
    const Data *data = &open_data((DataConfig){LIST, .classes = NAMES("a", "b", "c")})->data;
    assert_memory_equal(data->train.labels, ((int[]){0, 1, 2, 1}), 4 * sizeof(int));
    DataRequest scoring = {
        .val = true,
        .classes = 3,
        .model = {.names = NAMES("a", "b", "c"), .values = {(double[]){1, 2, 3}, 3}}};
    data = &open_with((DataConfig){.val = "few.csv", UNNORMALISED}, scoring)->data;
    assert_memory_equal(data->val.labels, ((int[]){0, 1}), 2 * sizeof(int));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(both_sets_take_their_own_split),
        scratch_test(other_splits_need_a_choice),
        scratch_test(a_fold_to_score_replaces_the_held_out_share),
        scratch_test(predict_needs_no_labels),
        scratch_test(each_row_has_its_group),
        scratch_test(labels_that_nobody_meant_as_a_class_are_refused),
        scratch_test(names_that_only_look_like_slips_pass),
        scratch_test(numbers_keep_one_meaning),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    close_opened();
    return failures;
}
