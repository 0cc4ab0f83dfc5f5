/* Mistakes in the data that would train without a word, and their remedies. */
#include "commands.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <tiffio.h>

static const Shape COLOUR = {8, 8, 3};

/* The refusal has this part, and no warning comes with it. */
static void assert_refuses(const char *messages, const char *part) {
    assert_contains(messages, part);
    assert_int_equal(count_occurrences(messages, "warning"), 0);
}

static void a_folder_too_high_is_refused(void **state) {
    (void)state;
    write_noise_folders("set/images/cat set/images/dog deep/v1/all/cat/x deep/v1/all/dog/x "
                        "flat/images",
                        3, COLOUR);
    assert_contains(train_one_step(2, "data.train=set"), "seem to be in set/images, so");
    assert_contains(train_one_step(2, "data.train=set/ model.classes=2"), "set/images, so");
    assert_contains(train_one_step(2, "data.train=deep"), "seem to be in deep/v1/all, so");
    assert_contains(train_one_step(2, "data.train=flat"), "or name a CSV list");
    write_text("one.csv", "flat/images/0.png,1\nflat/images/1.png,1\n");
    assert_contains(train_one_step(2, "data.train=one.csv"), "has a single class, \"1\"");

    assert_warns(run_expecting(0, "cohort pack set set.h5")->err, "single class");
    assert_contains(train_one_step(2, "data.train=set.h5"), "single class");

    /* A model may be scored on one class. */
    write_noise_folders("val/cat", 2, COLOUR);
    assert_quiet(train_one_step(0, "data.train=set/images data.val=val"));
    assert_quiet(run_expecting(0, "cohort eval run/checkpoint.h5")->err);
}

static void splits_are_not_taken_for_classes(void **state) {
    (void)state;
    write_noise_folders("d/Training/a d/Training/b d/Testing/a d/Testing/b", 2, COLOUR);
    assert_refuses(train_one_step(2, "data.train=d"), "data.train=d/Training data.val=d/Testing");
    assert_refuses(run_expecting(2, "cohort pack d d.h5")->err, "data.train=d/Training");
    assert_quiet(train_one_step(0, "data.train=d/Training data.val=d/Testing"));
    assert_quiet(train_one_step(0, "data.train=d data.classes=[Testing,Training]"));

    write_noise_folders("f/train/a f/train/b f/Test coco/train2017 coco/val2017 seg/seg_train "
                        "seg/seg_test seg/seg_pred rest/valid rest/test "
                        "twice/a twice/b twice/c twice/all/a twice/all/b twice/all/c",
                        2, COLOUR);
    assert_refuses(preview(2, "data.train=f"), "\"train\" and \"Test\" in f are read as classes");
    assert_refuses(preview(2, "data.train=coco"), "\"val2017\" in coco");
    assert_refuses(preview(2, "data.train=seg"), "\"seg_test\" in seg");
    assert_refuses(preview(2, "data.train=rest"), "list them in data.classes");
    assert_refuses(preview(2, "data.train=twice"), "set data.train=twice/all");
    write_noise_folders("in/cat/train in/cat/test in/dog/train in/dog/test "
                        "beside/a/x beside/b beside/val/a beside/val/b",
                        2, COLOUR);
    assert_refuses(preview(2, "data.train=in"), "in/cat holds \"train\" and \"test\"");
    assert_refuses(preview(2, "data.train=beside"), "move it out and name it in data.val");
    run_expecting(0, "mkdir folds; for n in $(seq 10); do cp -r d/Testing folds/fold$n; done");
    assert_refuses(preview(2, "data.train=folds"), "as the splits of a data set do");

    write_noise_folders("more/cat more/cat/may more/cat/june more/dog "
                        "g/cat/tabby g/cat/manx g/dog/pug g/dog/collie h/cat/images h/dog/images "
                        "words/train words/test_tube words/valley words/device words/contest "
                        "forms/valid forms/invalid",
                        2, COLOUR);
    const char *const correct[] = {"more", "g", "h", "words", "forms"};
    for (int i = 0; i < COUNT_OF(correct); i++)
        assert_quiet(run_expecting(0, "cohort pack %s out.h5", correct[i])->err);
}

/* Classes with subfolders look just the same. */
static void splits_with_unknown_names_get_a_warning(void **state) {
    (void)state;
    write_noise_folders("e/lernen/x/a/png e/lernen/x/b/png e/lernen/x/c/png e/eins/y/a/png "
                        "e/eins/y/b/png upper/one/Cat upper/one/Dog upper/two/cat upper/two/dog "
                        "flat/a flat/b flat/test",
                        2, COLOUR);
    assert_warns(preview(0, "data.train=e"), "data.train=e/lernen/x data.val=e/eins/y");
    assert_warns(preview(0, "data.train=upper"), "data.train=upper/one data.val=upper/two");
    assert_warns(preview(0, "data.train=flat"), "\"test\" in flat is read as a class");
}

static void labels_that_cannot_be_meant_are_named(void **state) {
    (void)state;
    python("x = random.integers(0, 256, (12, 8, 8), np.uint8)\n"
           "save('years.h5', images=x, labels=[2019, 2021] * 6)\n"
           "save('from_one.h5', images=x, labels=[1, 2] * 6)\n"
           "save('signs.h5', images=x, labels=[-1, 1] * 6)\n"
           "save('ids.h5', images=x, labels=range(12))");
    assert_warns(train_one_step(0, "data.train=years.h5"), "2020 of the 2022 classes have no");
    assert_warns(train_one_step(0, "data.train=from_one.h5"), "'data.classes=[1, 2]'");
    assert_warns(preview(0, "data.train=ids.h5"), "12 classes for 12 examples");
    assert_quiet(train_one_step(0, "data.train=years.h5 'data.classes=[2019, 2021]'"));
    assert_contains(run_expecting(0, "grep -A9 ^model: run/config.yaml")->out, "classes: 2\n");

    assert_contains(preview(2, "data.train=signs.h5"), "or names that data.classes lists");
    assert_quiet(preview(0, "data.train=signs.h5 data.classes=[1,-1]"));

    write_noise_folders("images", 4, COLOUR);
    write_text("list.csv", "images/0.png,1\nimages/1.png,2\nimages/2.png,1\nimages/3.png,2\n");
    assert_warns(preview(0, "data.train=list.csv"), "1 of the 3 classes has no example");
    assert_quiet(preview(0, "data.train=list.csv data.classes=[1,2]"));
}

static void values_on_the_wrong_scale_are_refused(void **state) {
    (void)state;
    python("def draw(): return random.integers(0, 256, (40, 8, 8, 3))\n"
           "for name, x in dict(wide=draw() * 1.0, bytes=np.uint8(draw()), unit=draw() / 255,\n"
           "        signed=draw() / 127.5 - 1, twelve=np.uint16(draw() * 16),\n"
           "        dark=np.uint8(draw() // 4), light=np.uint8(255 - draw() // 4),\n"
           "        mixed=draw() / np.tile([1, 255], 20).reshape(-1, 1, 1, 1),\n"
           "        soft=random.normal(0, 0.5, (40, 8, 8, 3)).clip(-0.85, 1),\n"
           "        grey=np.uint8(draw()[..., 0])).items():\n"
           "    save(name + '.h5', images=x, labels=[0, 1] * 20)");
    assert_refuses(train_one_step(2, "data.train=wide.h5 data.val=bytes.h5"), "two sets disagree");
    assert_refuses(preview(2, "data.train=unit.h5 data.val=wide.h5"), "from 0 to 255");
    assert_refuses(preview(2, "data.train=unit.h5 data.val=signed.h5"), "from -1 to 1");
    assert_refuses(preview(2, "data.train=signed.h5 data.val=unit.h5"), "two sets disagree");
    assert_refuses(preview(2, "data.train=bytes.h5 data.val=twelve.h5"), "two sets disagree");
    assert_refuses(preview(2, "data.train=mixed.h5"), "20 of its images reach at most 1");

    assert_refuses(train_one_step(2, "data.train=wide.h5" IMAGENET), "from -2.12 to 1.14e+03");
    assert_refuses(preview(2, "data.train=bytes.h5 data.mean=127.5 data.std=127.5"),
                   "from -1 to -0.99");
    assert_refuses(preview(2, "data.train=bytes.h5 data.mean=127.5"), "set data.mean=0.5");
    assert_refuses(preview(2, "data.train=bytes.h5 data.mean=0 data.std=255"), "data.std=0.29");
    assert_refuses(preview(2, "data.train=twelve.h5" IMAGENET), "from 0 to 0.0623");
    assert_refuses(preview(2, "data.train=soft.h5" IMAGENET), "from -0.85 to 1,");

    assert_quiet(train_one_step(0, "data.train=wide.h5"));
    assert_refuses(run_expecting(2, "cohort eval run/checkpoint.h5 data.val=bytes.h5")->err,
                   "bytes.h5 reaches the net as values from -1.7");
    assert_quiet(train_one_step(0, "data.train=bytes.h5"));
    const char *const others[] = {"wide", "signed", "twelve"};
    for (int i = 0; i < COUNT_OF(others); i++)
        assert_refuses(
            run_expecting(2, "cohort eval run/checkpoint.h5 data.val=%s.h5", others[i])->err,
            "as the model's training images were");

    train_one_step(0, "data.train=wide.h5 data.mean=0 data.std=1");
    assert_refuses(run_expecting(2, "cohort eval run/checkpoint.h5 data.val=unit.h5")->err,
                   "as the model's training images were");

    /* These may be meant. */
    assert_warns(preview(0, "data.train=dark.h5 data.val=light.h5"), "inverted");
    assert_warns(preview(0, "data.train=bytes.h5 data.val=grey.h5"), "stored as grey");
    assert_warns(preview(0, "data.train=grey.h5 data.val=bytes.h5 data.channels=3"),
                 "stored as grey");
    assert_warns(preview(0, "data.train=wide.h5 data.mean=0 data.std=1"), "from 0 to 255");
    assert_warns(preview(0, "data.train=bytes.h5 data.mean=0.5 data.std=0.00392"), "to 128");

    assert_quiet(preview(0, "data.train=unit.h5 data.val=bytes.h5" IMAGENET));
    assert_quiet(preview(0, "data.train=wide.h5"));
    assert_quiet(preview(0, "data.train=twelve.h5"));
    assert_quiet(preview(0, "data.train=bytes.h5 data.mean=0 data.std=1"));
    assert_quiet(run_expecting(0, "cohort pack wide.h5 packed.h5")->err);
}

static void a_stored_run_keeps_data_that_is_now_refused(void **state) {
    (void)state;
    write_noise_folders("d/train d/test", 4, (Shape){32, 32, 3});
    DataConfig config = {.train = "d", .val = "d", .size = {.side = 8}};
    DataRequest request = {.train = true, .val = true, .audit = AUDIT_TO_TRAIN};
    assert_contains(refusal_with(config, request), "named like splits");
    request.began_with = RELEASE_0_2;
    uint32_t fingerprint = open_with(config, request)->data.val.fingerprint;

    config.mean = config.std = (Numbers){(double[]){0.5}, 1};
    request = (DataRequest){.val = true, .audit = AUDIT_TO_SCORE, .began_with = RELEASE_0_2};
    assert_contains(refusal_with(config, request), "crops off 93%");
    request.model_fingerprints[1] = fingerprint;
    assert_int_equal(open_with(config, request)->data.val.count, 8);
}

static void extreme_values_and_blank_images_are_found(void **state) {
    (void)state;
    python("def changed(name, where, value, x=None):\n"
           "    x = random.random((20, 8, 8)) if x is None else x\n"
           "    x[where] = value\n"
           "    save(name, images=x, labels=[0, 1] * 10)\n"
           "changed('marker.h5', (7, 2, 2), -9999)\n"
           "changed('corners.h5', np.s_[:, 0, 0], -3e38)\n"
           "changed('half.h5', np.s_[:, :4], -9999)\n"
           "changed('three.h5', np.s_[:3], random.random((3, 8, 8)) * 255)\n"
           "changed('heights.h5', (3, 1), -9999, random.random((20, 8, 8)) * 3000)\n"
           "changed('white.h5', np.s_[:, 0], 65535, random.integers(0, 3000, (20, 8, 8), 'u2'))\n"
           "changed('star.h5', (7, 2, 2), 812.5)\n"
           "changed('blank.h5', np.s_[4:6], 0)\n"
           "changed('sparse.h5', np.s_[:, 3, 3:5], random.random((20, 2)), np.zeros((20, 8, 8)))");
    assert_refuses(preview(2, "data.train=marker.h5"), "-9999 in example 7");
    assert_refuses(preview(2, "data.train=corners.h5"), "20 of 20 examples hold extreme");
    assert_refuses(preview(2, "data.train=half.h5"), "such as -9999");
    assert_refuses(preview(2, "data.train=three.h5"), "3 reach up to 255");
    assert_refuses(preview(2, "data.train=heights.h5"), "-9999 in example 3");
    assert_refuses(preview(2, "data.train=white.h5"), "such as 65535");
    assert_warns(preview(0, "data.train=star.h5"), "812.5 in example 7");
    assert_warns(preview(0, "data.train=blank.h5"), "2 of 20 images are blank");
    assert_quiet(preview(0, "data.train=sparse.h5"));

    write_noise_folders("mixed/a mixed/b", 2, COLOUR);
    Image image = noise_image(COLOUR, SAMPLE_U16, 0);
    for (size_t i = 0; i < shape_size(COLOUR); i++)
        ((uint16_t *)image.samples)[i] >>= 4;
    write_png("mixed/b/twelve-bits.png", &image, 0);
    free(image.samples);
    assert_refuses(preview(2, "data.train=mixed"), "mixes two scales");
}

/* Each image is opaque in a row of its own, which has the value `ink` on `paper`. */
static void write_strokes(const char *folder, int channels, int ink, int paper) {
    for (int i = 0; i < 4; i++) {
        Image image = image_create((Shape){8, 8, channels}, SAMPLE_U8);
        uint8_t *pixel = image.samples;
        for (int p = 0; p < 64; p++, pixel += channels) {
            memset(pixel, p / 8 == i ? ink : paper, channels);
            pixel[channels - 1] = p / 8 == i ? 255 : 0;
        }
        char *path = format_text("%s/%d/%d.png", folder, i % 2, i);
        write_png(path, &image, 0);
        free(path);
        free(image.samples);
    }
}

static void strokes_in_alpha_need_a_background(void **state) {
    (void)state;
    write_strokes("black", 4, 0, 0);
    write_strokes("white", 2, 255, 255);
    write_strokes("visible", 4, 200, 0);
    assert_refuses(train_one_step(2, "data.train=black"), "data.background=white");
    assert_refuses(run_expecting(2, "cohort pack white white.h5")->err, "in 4 of 4 images");
    assert_quiet(train_one_step(0, "data.train=black data.background=white"));
    assert_quiet(preview(0, "data.train=visible"));
    write_noise_folders("pictures/a pictures/b", 2, (Shape){32, 32, 4});
    assert_warns(preview(0, "data.train=pictures"), "the alpha channel draws");

    Opened *opened =
        open_data((DataConfig){.train = "black", .background = BACKGROUND_WHITE, UNNORMALISED});
    real *pixels = load_first(opened, (Draw){0}, 1, NULL);
    for (int i = 0; i < 8 * 8 * 3; i++)
        assert_near(pixels[i], i >= 8 * 3, 1e-6);
    free(pixels);
}

static void a_fourth_band_is_not_dropped_in_silence(void **state) {
    (void)state;
    TiffStyle style = {.photometric = PHOTOMETRIC_RGB, .extra_kind = EXTRASAMPLE_UNASSALPHA};
    for (int i = 0; i < 8; i++) {
        bool is_opaque = i >= 4;
        Image image = noise_image((Shape){8, 8, 4}, SAMPLE_U16, i);
        for (int p = 0; p < 64 && is_opaque; p++)
            ((uint16_t *)image.samples)[4 * p + 3] = UINT16_MAX;
        char *path = format_text("%s/%d/%d.tif", is_opaque ? "opaque" : "bands", i % 2, i);
        write_tiff(path, &image, style);
        free(path);
        free(image.samples);
    }
    assert_refuses(train_one_step(2, "data.train=bands"), "band 4 varies");
    assert_quiet(train_one_step(0, "data.train=bands data.channels=4"));
    assert_quiet(preview(0, "data.train=opaque"));

    Opened *opened = open_data((DataConfig){.train = "bands", .channels = 4, UNNORMALISED});
    Image first = noise_image((Shape){8, 8, 4}, SAMPLE_U16, 0);
    real *pixels = load_first(opened, (Draw){0}, 1, NULL);
    for (int i = 0; i < 8 * 8 * 4; i++)
        assert_near(pixels[i], ((uint16_t *)first.samples)[i] / 65535.0, 1e-6);
    free(pixels);
    free(first.samples);
}

static void a_crop_that_loses_most_of_the_image_must_be_meant(void **state) {
    (void)state;
    write_noise_folders("wide/a wide/b", 2, (Shape){16, 64, 1});
    write_noise_folders("large/a large/b", 2, (Shape){200, 200, 1});
    write_noise_folders("photos/a photos/b", 2, (Shape){36, 64, 3});
    const char *messages = train_one_step(0, "data.train=wide data.resize=16 data.size=16");
    assert_warns(messages, "crops off 75%");
    assert_contains(messages, "data.resize=[16,64]");
    assert_refuses(run_expecting(2, "cohort pack large large.h5 data.size=16")->err,
                   "crops off 99%");
    assert_refuses(preview(2, "data.train=large data.size=128"), "crops off 59%");
    assert_refuses(preview(2, "data.train=wide data.size=[16,24]"), "crops off 62%");
    assert_warns(preview(0, "data.train=wide data.size=64"), "75% of the input is black padding");
    assert_refuses(preview(2, "data.train=large data.size=16 data.augment=crop"),
                   "add data.resize=200");
    assert_warns(preview(0, "data.train=large data.size=16 data.resize=200"), "crops off 99%");
    assert_quiet(preview(0, "data.train=photos data.resize=32 data.size=28" IMAGENET));
    assert_quiet(preview(0, "data.train=large data.size=16 data.augment=resized_crop"));

    assert_quiet(train_one_step(0, "data.train=wide data.resize=[16,64]"));
    assert_contains(
        run_expecting(0, "cohort pack large a.h5 data.resize=[20,50] data.size=[16,40]")->out,
        "of 16x40x1");
    assert_quiet(run_expecting(0, "cohort predict run/checkpoint.h5 large")->err);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_folder_too_high_is_refused),
        scratch_test(splits_are_not_taken_for_classes),
        scratch_test(splits_with_unknown_names_get_a_warning),
        scratch_test(labels_that_cannot_be_meant_are_named),
        scratch_test(values_on_the_wrong_scale_are_refused),
        scratch_test(a_stored_run_keeps_data_that_is_now_refused),
        scratch_test(extreme_values_and_blank_images_are_found),
        scratch_test(strokes_in_alpha_need_a_background),
        scratch_test(a_fourth_band_is_not_dropped_in_silence),
        scratch_test(a_crop_that_loses_most_of_the_image_must_be_meant),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    close_opened();
    return failures;
}
