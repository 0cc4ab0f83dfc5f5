/* predict with a U-Net: masks, overlays, tiles, and the files that it must leave alone. */
#include "cli/patches.h"
#include "data/decode/decode.h"
#include "data/fixtures.h"
#include "tasks/masks/masks.h"

#include <stdlib.h>
#include <string.h>

#define PREDICT "cohort predict r/checkpoint.h5 run.threads=1 "

static void train(const char *overrides) {
    patches_set_up();
    run_expecting(0, "rm -rf r; cohort train c.yaml %s", overrides);
}

static double share_that_differs(const char *path, const char *other_path) {
    Image a = read_stored("%s", path), b = read_stored("%s", other_path);
    assert_true(shapes_equal(a.shape, b.shape));
    double count = 0;
    for (size_t i = 0; i < shape_size(a.shape); i++)
        count += ((uint8_t *)a.samples)[i] != ((uint8_t *)b.samples)[i];
    free(a.samples);
    free(b.samples);
    return count / (double)shape_size(a.shape);
}

static void masks_are_those_that_eval_scores(void **state) {
    (void)state;
    train("data.size=[33,40]");
    patches_write("val", (Patches){3, .seed = 3, .height = 61, .width = 40}); /* of the 12 */
    /* bf16 rounds alike only in batches of one size, which chooses a convolution's method. */
    static const char *const KEYS[] = {"", "data.resize=[45,51]",
                                       "data.resize=32 run.precision=bf16 run.max_resident=1"};
    for (int i = 0; i < COUNT_OF(KEYS); i++) {
        const Outcome *outcome = run_expecting(0, PREDICT "val --out out %s", KEYS[i]);
        assert_contains(outcome->out, "image,mask\nval/images/0.png,out/0.png\n");
        assert_int_equal(count_occurrences(outcome->out, "\n"), 1 + 12);
        assert_null(strstr(outcome->err, "warning"));
        json_t *scores = parse_json(
            run_expecting(0, "cohort eval r/checkpoint.h5 run.threads=1 --json %s", KEYS[i])->out);
        assert_near(miou_of_files("val", "out", 12, -1), number_in(scores, "miou"), 1e-9);
        assert_in_range(number_in(scores, "miou"), 50, 100);
        json_decref(scores);
    }
    assert_false(file_exists("out/0.overlay.png"));
}

static void the_palette_and_the_overlay_have_the_classes_colours(void **state) {
    (void)state;
    static const int COLOURS[PATCH_CLASSES][3] = {{0, 0, 0}, {200, 10, 20}, {30, 40, 250}};
    train("");
    write_text("classes.txt", "ground 0 0 0\nroof 200 10 20\nwater 30 40 250\n");
    run_expecting(0, PREDICT "val/images/0.png --out a/b --overlay data.classes=classes.txt");
    Image image = read_stored("val/images/0.png"), mask = read_stored("a/b/0.png");
    Image overlay = read_stored("a/b/0.overlay.png"), shown;
    assert_int_equal(image_file_read("a/b/0.png", &(DataConfig){0}, &shown, &(Error){0}),
                     STATUS_OK);
    assert_int_equal(mask.shape.channels, 1);
    unsigned seen = 0;
    for (int y = 0; y < image.shape.height; y++)
        for (int x = 0; x < image.shape.width; x++)
            for (int c = 0; c < 3; c++) {
                int class = (int)sample_at(&mask, y, x, 0);
                double own = sample_at(&image, y, x, c);
                seen |= 1u << class;
                assert_near(sample_at(&shown, y, x, c), COLOURS[class][c], 0);
                assert_near(sample_at(&overlay, y, x, c),
                            class ? (own + COLOURS[class][c]) / 2 : own, 0.5);
            }
    assert_int_equal(seen, 7);
    free(image.samples);
    free(mask.samples);
    free(overlay.samples);
    free(shown.samples);
}

static void a_mask_lies_on_the_upright_photo(void **state) {
    (void)state;
    train("");
    Image image = read_stored("val/images/0.png");
    write_png("photos/turned.png", &image, 6);
    write_png("photos/stored.png", &image, 0);
    image_turn_upright(&image, 6);
    write_png("photos/upright.png", &image, 0);
    free(image.samples);
    run_expecting(0, PREDICT "photos --out out --overlay");
    assert_true(same_bytes("out/turned.png", "out/upright.png"));
    assert_true(same_bytes("out/turned.overlay.png", "out/upright.overlay.png"));
    run_expecting(0, PREDICT "photos --out out data.exif_orientation=false");
    assert_true(same_bytes("out/turned.png", "out/stored.png"));
}

static void values_beyond_a_palette_get_16_bits(void **state) {
    (void)state;
    patches_set_up();
    Image mask = flat_image((Shape){33, 47, 1}, SAMPLE_U16, (double[]){299});
    *(uint16_t *)mask.samples = 0;
    write_png("train/masks/0.png", &mask, 0);
    free(mask.samples);
    run_expecting(0, "rm train/*/[1-9]*; cohort train c.yaml data.val=none norm.type=group "
                     "batch.per_device=1 train.epochs=20 optim.lr=0.1 data.classes=[0,299]");
    run_expecting(0, PREDICT "train --out out && " PREDICT "train --out out");
    mask = read_stored("out/0.png");
    assert_near(sample_at(&mask, 16, 20, 0), 299, 0);
    free(mask.samples);
}

static void expect_refusal(const char *arguments, const char *part) {
    assert_contains(run_expecting(2, PREDICT "%s", arguments)->err, part);
}

static void no_file_of_the_users_is_replaced(void **state) {
    (void)state;
    train("train.epochs=1");
    run_expecting(0, "cp -r val kept");
    expect_refusal("val/images --out val/images", "would replace the input");
    expect_refusal("val/images --out val/masks", "val/masks/0.png is not an untouched prediction");
    expect_refusal("val/images --out c.yaml", "is not a folder");
    expect_refusal("train val --out out", "train/images/0.png and val/images/0.png would both");
    run_expecting(0, "diff -r val kept && cp val/images/0.png 0.overlay.png");
    expect_refusal("val/images/0.png 0.overlay.png --out out --overlay", "would both");
    assert_false(file_exists("out"));

    /* Its own files are neither in the way nor taken for images, until somebody corrects one. */
    run_expecting(0, PREDICT "val/images --out val/images/out --overlay");
    assert_contains(run_expecting(0, PREDICT "val/images --out val/images/out")->err,
                    "left out 24 files that predict wrote");
    expect_refusal("val/images/out --out out", "holds only what predict wrote");
    /* An editor keeps the note, which lies between the header and the pixels. */
    run_expecting(
        0, "python -c \"import sys; a, b = (open(p, 'rb').read() for p in sys.argv[1:]); "
           "open(sys.argv[1], 'wb').write(a[:a.index(b'IDAT') - 4] + b[b.index(b'IDAT') - 4:])\" "
           "val/images/out/0.overlay.png val/images/out/1.overlay.png");
    free(read_stored("val/images/out/0.overlay.png").samples);
    expect_refusal("val/images/0.png --out val/images/out --overlay",
                   "0.overlay.png is not an untouched prediction");
}

static void flags_must_suit_the_model_and_bad_files_are_named(void **state) {
    (void)state;
    train("train.epochs=1");
    expect_refusal("val", "add --out DIR");
    expect_refusal("val --out out --top 2", "--top is for a classifier");
    expect_refusal("val --out out --logits", "--logits is for a classifier");
    expect_refusal("val --out out --features", "--features is for a classifier");
    expect_refusal("val --out out data.size=32", "data.size has no effect");
    expect_refusal("val --out out --tile 100", "--tile");
    truncate_by_half("val/images/1.png");
    expect_refusal("val --out out", "1 of 12 files have no mask");
    assert_true(file_exists("out/9.png") && !file_exists("out/1.png"));
    assert_contains(run_expecting(0, PREDICT "val --out out data.skip_unreadable=true")->err,
                    "val/images/1.png");

    run_expecting(
        0, "rm -r r; cohort train /dev/null run.dir=r run.threads=1 model.arch=resnet8 "
           "model.width=0.25 "
           "data.train=synthetic data.synthetic.size=8 data.synthetic.examples=32 train.steps=1");
    expect_refusal("val --out out", "--out is for a U-Net");
    expect_refusal("val --overlay", "--overlay is for a U-Net");
    expect_refusal("val --tile 128", "--tile is for a U-Net");
}

static void tiles_cover_every_pixel_once_with_a_margin(void **state) {
    (void)state;
    for (int side = SMALLEST_TILE_SIDE; side < 2100; side += 61)
        for (int length = 1; length < 9000; length += 37) {
            int covered = 0;
            for (int i = 0; i < tiles_count(length, side); i++) {
                Span span = tiles_span(length, side, i);
                int end = span.start + span.length, margin = side / TILE_GRID * TILE_GRID / 8;
                assert_true(span.first == covered && span.end > span.first);
                assert_true(span.start >= 0 && span.start % TILE_GRID == 0 && span.length <= side &&
                            end <= length);
                assert_true(span.first == 0 || span.first - span.start >= margin);
                assert_true(span.end == length ? end == length : end - span.end >= margin);
                covered = span.end;
            }
            assert_int_equal(covered, length);
        }
}

/* This net sees 191 pixels each way, and tiles of 1536 have a margin of 192. */
static void tiles_change_nothing_but_the_statistics_of_an_image(void **state) {
    (void)state;
    train("");
    patches_write("wide", (Patches){1, .height = 35, .width = 3001});
    patches_write("tall", (Patches){1, .height = 2001, .width = 33});
    patches_write("square", (Patches){1, .height = 301, .width = 275});
    static const struct {
        const char *arguments;
        int tile;
        double most; /* of the pixels may differ: a tie may go either way, and the net looks further
                        than a small tile's margin */
    } CASES[] = {{"wide", 1536, 2e-5},
                 {"tall data.resize=45", 1536, 2e-5},
                 {"square", 192, 2e-3},
                 {"square data.resize=250", 192, 2e-3}};
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const Outcome *outcome =
            run_expecting(0, PREDICT "%1$s --out whole && " PREDICT "%1$s --out tiled --tile %2$d",
                          CASES[i].arguments, CASES[i].tile);
        assert_string_equal(outcome->err, "");
        assert_near(share_that_differs("whole/0.png", "tiled/0.png"), 0, CASES[i].most);
    }
    train("norm.decoder=instance");
    assert_string_equal(run_expecting(0, PREDICT "square --out whole")->err, "");
    assert_contains(run_expecting(0, PREDICT "square --out tiled --tile 128")->err,
                    "warning: square/images/0.png is split into 16 tiles");
    assert_true(share_that_differs("whole/0.png", "tiled/0.png") > 1e-2);
}

/* Whole, the logits of 200 classes at 1100×1100 pixels would alone take 970 MB. */
static void an_image_that_the_memory_cannot_take_whole_is_tiled(void **state) {
    (void)state;
    if (SANITIZED) /* which needs far more address space */
        skip();
    train("norm.type=group model.classes=200 train.epochs=1 data.val=none");
    patches_write("large", (Patches){1, .height = 1100, .width = 1100});
    const char *refusal = run_expecting(2, "ulimit -v 1000000; " PREDICT "large --out out")->err;
    assert_contains(refusal, "large/images/0.png: its 1100×1100 pixels do not fit");
    assert_false(file_exists("out/0.png"));
    long side = strtol(strstr(refusal, "--tile ") + strlen("--tile "), NULL, 10);
    assert_contains(
        run_expecting(0, "ulimit -v 1000000; " PREDICT "large --out out --tile %ld", side)->err,
        " tiles");
    assert_contains(
        run_expecting(2, "ulimit -v 1000000; " PREDICT "large --out out --tile 1100")->err,
        "give a smaller --tile");
    Image mask = read_stored("out/0.png");
    assert_true(shapes_equal(mask.shape, (Shape){1100, 1100, 1}));
    free(mask.samples);
    train("model.classes=200 train.epochs=1 data.val=none"); /* stored statistics need no asking */
    assert_string_equal(run_expecting(0, "ulimit -v 1000000; " PREDICT "large --out out")->err, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(masks_are_those_that_eval_scores),
        scratch_test(the_palette_and_the_overlay_have_the_classes_colours),
        scratch_test(a_mask_lies_on_the_upright_photo),
        scratch_test(values_beyond_a_palette_get_16_bits),
        scratch_test(no_file_of_the_users_is_replaced),
        scratch_test(flags_must_suit_the_model_and_bad_files_are_named),
        cmocka_unit_test(tiles_cover_every_pixel_once_with_a_margin),
        scratch_test(tiles_change_nothing_but_the_statistics_of_an_image),
        scratch_test(an_image_that_the_memory_cannot_take_whole_is_tiled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
