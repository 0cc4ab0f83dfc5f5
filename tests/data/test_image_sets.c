/* Folders of classes, and CSV lists. */
#include "fixtures.h"

#include <stdlib.h>

static void assert_labels(const Dataset *set, int count, const int *labels) {
    assert_int_equal(set->count, count);
    assert_memory_equal(set->labels, labels, count * sizeof *labels);
}

/* The grey of each training image, in file order. */
static void assert_greys(const Opened *opened, int count, const int *greys) {
    assert_int_equal(opened->data.train.count, count);
    real *pixels = load_first(opened, (Draw){0}, count, NULL);
    for (int i = 0; i < count; i++)
        assert_near(pixels[i * shape_size(opened->data.shape)] * 255, greys[i], 1e-4);
    free(pixels);
}

static void write_numbered_classes(void) {
    write_grey_png("train/1/a.png", 4, 4, 1);
    write_grey_png("train/2/a.png", 4, 4, 2);
    write_grey_png("train/10/a.png", 4, 4, 10);
    write_grey_png("val/1/a.png", 4, 4, 101);
    write_grey_png("val/2/a.png", 4, 4, 102);
}

static void classes_are_sorted_as_text_and_matched_by_name(void **state) {
    (void)state;
    write_numbered_classes();
    write_grey_png("train/.ipynb_checkpoints/a.png", 4, 4, 0);
    write_grey_png("train/1/.ipynb_checkpoints/a.png", 4, 4, 0);
    run_expecting(0, "for f in .DS_Store ._a.jpg Thumbs.db; do echo x >train/$f >train/1/$f; done");
    DataConfig config = {.train = "train", .val = "val", UNNORMALISED};
    Opened *opened = open_data(config);
    assert_int_equal(opened->data.classes, 3);
    assert_string_equal(opened->data.class_names.items[1], "10");
    assert_greys(opened, 3, (int[]){1, 10, 2});
    assert_labels(&opened->data.val, 2, (int[]){0, 2});

    DataRequest trained = {.val = true, .model.names = {(char *[]){"2", "x", "1"}, 3}};
    assert_labels(&open_with(config, trained)->data.val, 2, (int[]){2, 0});
    write_text("val.csv", "val/2/a.png,2\nval/1/a.png,10\n");
    assert_labels(&open_data((DataConfig){.train = "train", .val = "val.csv"})->data.val, 2,
                  (int[]){2, 1});

    write_grey_png("val/3/a.png", 4, 4, 3);
    assert_contains(refusal(config), "val/3/a.png: its class \"3\" is not one of the model's 3");
}

static void nested_folders_and_any_names_keep_torchvisions_order(void **state) {
    (void)state;
    static const char *const paths[] = {"set/c/Z.png",   "set/c/no ending", "set/c/\xff\n\"%s.png",
                                        "set/c/a/x.png", "set/c/a-b/x.png", "set/c/a/b/x.png"};
    for (int i = 0; i < COUNT_OF(paths); i++)
        write_grey_png(paths[i], 4, 4, i);
    write_text("set/c/notes.txt", "not an image");
    assert_greys(open_data((DataConfig){.train = "set/", UNNORMALISED}), 6,
                 (int[]){0, 1, 2, 3, 4, 5});
}

static void unreadable_files_are_named_in_one_report(void **state) {
    (void)state;
    write_numbered_classes();
    Image photo = noise_image((Shape){64, 64, 3}, SAMPLE_U8, 0);
    write_jpeg("train/1/half.jpg", &photo, 0);
    free(photo.samples);
    truncate_by_half("train/1/half.jpg");
    write_text("val/2/empty.jpg", "");
    DataConfig config = {.train = "train", .val = "val", UNNORMALISED};
    const char *report = refusal(config);
    assert_contains(report, "2 of 7 images cannot be read");
    assert_contains(report, "train/1/half.jpg: the JPEG data is damaged");
    assert_contains(report, "val/2/empty.jpg: the file is empty");

    config.skip_unreadable = true;
    Opened *opened = open_data(config);
    assert_greys(opened, 3, (int[]){1, 10, 2});
    assert_labels(&opened->data.val, 2, (int[]){0, 2});
    run_expecting(0, "rm val/*/a.png");
    assert_contains(refusal(config), "no image of val can be read");
}

static void folders_of_the_wrong_form_are_explained(void **state) {
    (void)state;
    write_numbered_classes();
    DataConfig config = {.train = "train"};
    assert_contains(refusal((DataConfig){.train = "train/1"}), "train/1 has no class folders");
    assert_contains(refusal((DataConfig){.train = "train/1/a.png"}), "not a data set");
    assert_contains(refusal((DataConfig){.train = "nowhere"}), "nowhere: No such file");
    run_expecting(0, "mkdir train/3");
    assert_contains(refusal(config), "train/3 has no images");
    run_expecting(0, "ln -s . train/3/again");
    assert_contains(refusal(config), "train/3/again links to a folder above it");
    run_expecting(0, "rm train/3/again");
    write_grey_png("train/3/wide.png", 4, 6, 0);
    assert_contains(refusal(config), "train/3/wide.png: it is 6 wide and 4 high");
    config.size.side = 4;
    assert_int_equal(open_data(config)->data.train.count, 4);
}

static void write_listed_images(void) {
    write_grey_png("set/pictures/a.png", 4, 4, 1);
    write_grey_png("set/pictures/b, c.png", 4, 4, 2);
    write_grey_png("set/pictures/\xc3\xa9.png", 4, 4, 3);
}

#define A "pictures/a.png"
#define B "pictures/b, c.png"
#define C "pictures/\xc3\xa9.png"

static void assert_is_the_clean_list(void) {
    Opened *opened = open_data((DataConfig){.train = "set/list.csv", UNNORMALISED});
    assert_greys(opened, 3, (int[]){1, 2, 3});
    assert_labels(&opened->data.train, 3, (int[]){1, 0, 1});
    assert_int_equal(opened->data.classes, 2);
}

static void lists_read_the_same_however_they_are_saved(void **state) {
    (void)state;
    static const char *const lists[] = {
        "path,label\n" A ",dog\n\"" B "\",cat\n" C ",dog\n",
        A ",dog\n\"" B "\",cat\n" C ",dog",
        "\xef\xbb\xbfpath,label\r\n" A ",dog\r\n\"" B "\",cat\r\n" C ",dog\r\n",
        "path,label\r" A ",dog\r\"" B "\",cat\r" C ",dog\r",
        "sep=;\nPath;Label\n" A ";dog\n" B ";cat\n" C ";dog\n",
        "\"path\"\t\"label\"\n\"" A "\"\t\"dog\"\n\"" B "\"\t\"cat\"\n\"" C "\"\t\"dog\"\n",
        "My pets, 2024;;\n;;\n\nDatei;Tier;\n" A ";dog;\n;;\n" B ";cat;\n" C ";dog;\n;;\n",
        ",Class,note,File name\n0,dog,," A "\n1,cat,\"two\nlines\",\"" B "\"\n2,dog,x," C "\n",
        "path, label\n " A " , dog\xc2\xa0\n\"" B "\", cat \n" C ",\" dog\"\n",
        "path,label\npictures\\a.png,1\n\"pictures\\b, c.png\",0\n" C ",1.0\n",
        "path;label\nset/" A ";1,00\nset/" B ";0,00\nset/" C ";1,00\n",
    };
    write_listed_images();
    for (int i = 0; i < COUNT_OF(lists); i++) {
        write_text("set/list.csv", lists[i]);
        assert_is_the_clean_list();
    }
    write_text("utf8", lists[0]);
    run_expecting(0, "iconv -f UTF-8 -t UTF-16 utf8 >set/list.csv");
    assert_is_the_clean_list();
    /* With its mark, this has the 3074 bytes of a CIFAR-100 record. */
    run_expecting(0, "printf '%%-1536s' '" A ",dog' | iconv -f UTF-8 -t UTF-16 >set/list.csv");
    assert_greys(open_data((DataConfig){.train = "set/list.csv", UNNORMALISED}), 1, (int[]){1});
}

static void bad_lists_name_the_place_and_the_cause(void **state) {
    (void)state;
    static const char *const lists[][2] = {
        {"path,label\n" A ",dog\n" C "\n", "set/list.csv: line 3: the row has no label"},
        {"path,label\n" A ",dog\n\n,cat\n", "line 4: the row has no path"},
        {"path,label\n" A ",dog\n" B ",cat\n", "line 3: the row has 3 cells"},
        {"path,label\n" A ",dog\n\"" C ",cat\n" A ",dog\n", "line 3: a quote is stray"},
        {A ",dog,3\n", "line 1: it is unclear which column holds the label"},
        {A "\n" C "\n", "line 1: the image has no label"},
        {A ",0\n" C ",-1\n", C ": its label is -1 in set/list.csv"},
        {A ",0\n" C ",1.5\n", "its label is 1.5"},
        {A ",0\nlost.png,1\n", "set/lost.png: No such file"},
        {A ",0\n" A ",1\n" C ",n/a\n" A ",0\n" A ",1\n", C ": its label is \"n/a\""},
        {A ",dog\n" A ",K\xe4tzchen\n", "line 2: the row is not UTF-8"},
        {A ",dog\npictures/\xe9.png,cat\n", "line 2: the row is not UTF-8"},
        {"path,label\n", "holds no examples"},
        {"model:\n  arch: resnet8\n", "it is no list of images"},
    };
    write_listed_images();
    for (int i = 0; i < COUNT_OF(lists); i++) {
        write_text("set/list.csv", lists[i][0]);
        assert_contains(refusal((DataConfig){.train = "set/list.csv"}), lists[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(classes_are_sorted_as_text_and_matched_by_name),
        scratch_test(nested_folders_and_any_names_keep_torchvisions_order),
        scratch_test(unreadable_files_are_named_in_one_report),
        scratch_test(folders_of_the_wrong_form_are_explained),
        scratch_test(lists_read_the_same_however_they_are_saved),
        scratch_test(bad_lists_name_the_place_and_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
