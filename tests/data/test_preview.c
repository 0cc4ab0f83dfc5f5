/* preview draws what the net gets. */
#include "commands.h"

#include "data/decode/decode.h"

#include <stdlib.h>

/* An 8×8 example is drawn 64 pixels wide, below its class's caption. */
enum { ZOOM = 8, LEFT = 4, TOP = 24, ROW_HEIGHT = 92 };
static const Shape COLOUR = {8, 8, 3};

static Image read_sheet(void) {
    Image sheet;
    assert_int_equal(image_file_read("sheet.png", &(DataConfig){0}, &sheet, &(Error){0}),
                     STATUS_OK);
    return sheet;
}

/* Whether the first tile of a row shows the image. */
static bool shows(const Image *sheet, int row, const Image *image, bool mirrored) {
    bool same = true;
    for (int y = 0; y < 8; y++)
        for (int x = 0; x < 8; x++)
            for (int c = 0; c < 3; c++)
                same &= sample_at(sheet, row * ROW_HEIGHT + TOP + y * ZOOM, LEFT + x * ZOOM, c) ==
                        sample_at(image, y, mirrored ? 7 - x : x, c);
    return same;
}

static void each_class_has_a_row_of_augmented_examples(void **state) {
    (void)state;
    Image images[6];
    for (int c = 0; c < COUNT_OF(images); c++) {
        char path[] = "set/?/0.png";
        path[4] = (char)('a' + c);
        images[c] = noise_image(COLOUR, SAMPLE_U8, 100 + c);
        write_png(path, &images[c], 0);
    }
    write_noise_folders("val/b", 2, COLOUR);
    const Outcome *outcome =
        run_expecting(0, "cohort preview /dev/null sheet.png data.train=set data.val=val "
                         "data.augment=flip" IMAGENET);
    assert_contains(outcome->out, "6 training and 2 validation examples of 8x8x3, in 6 classes");
    assert_contains(outcome->out, "       1       2  b\n");
    Image sheet = read_sheet();
    int mirrored = 0;
    for (int c = 0; c < COUNT_OF(images); c++) {
        assert_true(shows(&sheet, c, &images[c], false) || shows(&sheet, c, &images[c], true));
        mirrored += shows(&sheet, c, &images[c], true);
        free(images[c].samples);
    }
    assert_in_range(mirrored, 1, COUNT_OF(images) - 1);
    free(sheet.samples);
}

static void a_wrong_scale_is_refused_as_in_training(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 1, COLOUR);
    assert_contains(preview(2, "data.train=set data.mean=127.5 data.std=127.5"), "reaches the net");
    assert_false(file_exists("sheet.png"));
}

static void only_a_png_is_written(void **state) {
    (void)state;
    assert_contains(run_expecting(2, "cohort preview /dev/null a.jpg data.train=synthetic")->err,
                    "end the name a.jpg with .png");
    run_expecting(0,
                  "mpirun -np 2 cohort preview /dev/null a.png data.train=synthetic run.dir=run");
    assert_true(file_exists("a.png"));
    assert_false(file_exists("run"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(each_class_has_a_row_of_augmented_examples),
        scratch_test(a_wrong_scale_is_refused_as_in_training),
        scratch_test(only_a_png_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
