/* Resizing, cutting, normalising and the augmentations. */
#include "fixtures.h"

#include "data/transforms/augment.h"
#include "data/unlabelled.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double EPSILON = sizeof(real) == sizeof(float) ? 5e-7 : 2e-15;
enum { SIDE = 10, SIZE = SIDE * SIDE, COUNT = 256 };

static void resizing_gives_pillows_pixels(void **state) {
    (void)state;
    static const struct {
        Interpolation interpolation;
        int height, width;
        uint8_t pixels[16];
    } cases[] = {
        {INTERPOLATION_BILINEAR, 3, 4, {67, 119, 168, 168, 152, 127, 165, 191, 173, 114, 111, 166}},
        {INTERPOLATION_BICUBIC, 3, 4, {59, 121, 172, 168, 157, 123, 168, 196, 182, 110, 103, 171}},
        {INTERPOLATION_BILINEAR,
         2,
         8,
         {102, 98, 105, 138, 169, 177, 172, 186, 168, 174, 136, 101, 101, 149, 202, 149}},
        {INTERPOLATION_BICUBIC,
         2,
         8,
         {98, 90, 102, 141, 175, 179, 171, 186, 174, 182, 137, 93, 90, 149, 212, 146}},
    };
    uint8_t samples[35];
    for (int i = 0; i < 35; i++)
        samples[i] = (37 * i * i + 11 * i) % 256;
    for (int channels = 1; channels <= 5; channels += 2)
        for (int i = 0; i < COUNT_OF(cases); i++) {
            Image image =
                image_convert(&(Image){{5, 7, 1}, SAMPLE_U8, samples}, channels, SAMPLE_U8);
            Image resized =
                image_resize(&image, cases[i].height, cases[i].width, cases[i].interpolation);
            for (size_t k = 0; k < shape_size(resized.shape); k++)
                assert_int_equal(((uint8_t *)resized.samples)[k], cases[i].pixels[k / channels]);
            free(resized.samples);
            free(image.samples);
        }
}

static void sizes_and_offsets_round_as_torchvisions(void **state) {
    (void)state;
    Shape resized = shape_resized((Shape){375, 500, 3}, (Size){.side = 256}), cut = {224, 224, 3};
    assert_int_equal(resized.height, 256);
    assert_int_equal(resized.width, 341);
    assert_int_equal(centre_box(resized, cut, ROUND_TO_EVEN).left, 58);
    assert_int_equal(centre_box((Shape){227, 221, 3}, cut, ROUND_TO_EVEN).top, 2);
    assert_int_equal(centre_box((Shape){227, 221, 3}, cut, ROUND_DOWN).top, 1);
    assert_int_equal(centre_box((Shape){227, 221, 3}, cut, ROUND_TO_EVEN).left, -1);
}

static void pixels_are_normalised_to_the_last_place(void **state) {
    (void)state;
    double mean[] = {0.485, 0.456, 0.406}, std[] = {0.229, 0.224, 0.225};
    for (int bands = 1; bands <= 3; bands += 2) {
        write_noise_hdf5("a.h5", 1, (Shape){SIDE, SIDE, bands}, SAMPLE_U8, 1, H5P_DEFAULT);
        Image image = noise_image((Shape){SIDE, SIDE, bands}, SAMPLE_U8, 0);
        DataConfig config = {"a.h5", .channels = 3, .mean = {mean, 3}, .std = {std, 3}};
        real *input = load_first(open_data(config), (Draw){0}, 1, NULL);
        for (int k = 0; k < 3 * SIZE; k++) {
            double pixel = sample_at(&image, k / 3 / SIDE, k / 3 % SIDE, k % bands);
            assert_near(input[k], (pixel / 255 - mean[k % 3]) / std[k % 3], EPSILON);
        }
        free(input);
        free(image.samples);
    }
    assert_contains(refusal((DataConfig){"a.h5", .mean = {mean, 2}}),
                    "data.mean has 2 values for 3");
    assert_contains(refusal((DataConfig){"a.h5", .std = {(double[]){0}, 1}}), "data.std holds 0");
    assert_contains(refusal((DataConfig){"a.h5", .channels = 1}), "it has 3 channels");
}

static void statistics_are_those_of_the_training_set(void **state) {
    (void)state;
    write_grey_png("set/a/1.png", 4, 4, 51);
    Image colour = flat_image((Shape){8, 16, 3}, SAMPLE_U16, (double[]){0, 13107, 65535});
    write_png("set/a/2.png", &colour, 0);
    write_grey_png("val/a/1.png", 4, 4, 255);
    const DataConfig *config =
        &open_data((DataConfig){"set", "val", .resize.side = 4, .size.side = 4})->config;
    assert_int_equal(config->channels, 3);
    assert_memory_equal(config->mean.values, ((double[]){0.1, 0.2, 0.6}), 3 * sizeof(double));
    assert_memory_equal(config->std.values, ((double[]){0.1, 1, 0.4}), 3 * sizeof(double));
    free(colour.samples);
}

static Opened *open_noise(unsigned augment) {
    write_noise_hdf5("a.h5", COUNT, (Shape){SIDE, SIDE, 1}, SAMPLE_U16, COUNT, H5P_DEFAULT);
    return open_data((DataConfig){"a.h5", .augment.set = augment, .mean = {(double[]){0.5}, 1},
                                  .std = {(double[]){0.25}, 1}});
}

/* Padding is black before normalising: (0 − 0.5) / 0.25. */
static bool is_moved(const real *moved, const real *plain, int down, int across, int flips) {
    for (int k = 0; k < SIZE; k++) {
        int y = (flips & 2 ? SIDE - 1 - k / SIDE : k / SIDE) + down;
        int x = (flips & 1 ? SIDE - 1 - k % SIDE : k % SIDE) + across;
        if (fabs(moved[k] -
                 (y < 0 || x < 0 || y >= SIDE || x >= SIDE ? -2.0 : plain[y * SIDE + x])) > EPSILON)
            return false;
    }
    return true;
}

static void crops_and_flips_take_every_form(void **state) {
    (void)state;
    Opened *opened = open_noise(1 << AUGMENT_CROP | 1 << AUGMENT_FLIP | 1 << AUGMENT_VFLIP);
    real *plain = load_first(opened, (Draw){0}, COUNT, NULL);
    real *moved = load_first(opened, (Draw){.augment = true}, COUNT, NULL);
    int downs[9] = {0}, acrosses[9] = {0}, flips[4] = {0};
    for (size_t i = 0; i < COUNT; i++) {
        int form = 0;
        while (form < 324 && !is_moved(moved + i * SIZE, plain + i * SIZE, form % 9 - 4,
                                       form / 9 % 9 - 4, form / 81))
            form++;
        assert_true(form < 324);
        downs[form % 9]++, acrosses[form / 9 % 9]++, flips[form / 81]++;
    }
    for (int i = 0; i < 9; i++) {
        assert_in_range(downs[i], 12, 48);
        assert_in_range(acrosses[i], 12, 48);
        assert_in_range(flips[i % 4], 40, 90);
    }
    free(plain);
    free(moved);
}

/* The figures are torchvision's, over 100,000 draws for an image 500 wide and 375 high. */
static void boxes_follow_torchvisions_distributions(void **state) {
    (void)state;
    enum { DRAWS = 20000 };
    Shape shape = {375, 500, 3};
    Random random = random_stream(0, "boxes", 0, 0);
    double means[2][4] = {0};
    for (int i = 0; i < 2 * DRAWS; i++) {
        Box box = i % 2 ? draw_erasure(&random, &(Augmentations){0}, shape)
                        : draw_resized_crop(&random, &(Augmentations){0}, shape);
        assert_true(box.top >= 0 && box.top + box.height <= 375 && box.left >= 0 &&
                    box.left + box.width <= 500);
        int values[] = {box.top, box.left, box.height, box.width};
        for (int k = 0; k < 4; k++)
            means[i % 2][k] += (double)values[k] / DRAWS;
    }
    static const double expected[2][4] = {{52.5, 109.2, 270.2, 281.9}, {49.4, 78.8, 88.9, 93.3}};
    for (int k = 0; k < 8; k++)
        assert_near(means[k / 4][k % 4], expected[k / 4][k % 4], 2.5);
    Box fallback = draw_resized_crop(&random, &(Augmentations){0}, (Shape){3, 1000, 1});
    assert_memory_equal(&fallback, (&(Box){0, 498, 3, 4}), sizeof fallback);
}

static void resized_crop_zooms_into_the_image(void **state) {
    (void)state;
    Opened *opened = open_noise(1 << AUGMENT_RESIZED_CROP);
    real *input = load_first(opened, (Draw){.augment = true, .seed = 3, .epoch = 2}, 1, NULL);
    Random random = random_stream(3, "augment", 2, 0);
    Image image = noise_image((Shape){SIDE, SIDE, 1}, SAMPLE_U16, 0);
    Image part = image_crop(&image, draw_resized_crop(&random, &(Augmentations){0}, image.shape));
    Image zoomed = image_resize(&part, SIDE, SIDE, INTERPOLATION_BILINEAR);
    assert_true(shape_size(part.shape) < SIZE);
    for (int k = 0; k < SIZE; k++)
        assert_near(input[k], sample_at(&zoomed, k / SIDE, k % SIDE, 0) / 65535 * 4 - 2, EPSILON);
    free(input);
    free(image.samples);
    free(part.samples);
    free(zoomed.samples);
}

static void erasing_zeroes_a_part_of_half_the_images(void **state) {
    (void)state;
    Opened *opened = open_noise(1 << AUGMENT_ERASE);
    real *plain = load_first(opened, (Draw){0}, COUNT, NULL);
    real *erased = load_first(opened, (Draw){.augment = true}, COUNT, NULL);
    int images = 0;
    for (int i = 0; i < COUNT; i++) {
        int zeros = 0;
        for (int k = i * SIZE; k < (i + 1) * SIZE; k++) {
            assert_true(erased[k] == plain[k] || erased[k] == 0);
            zeros += erased[k] == 0;
        }
        assert_in_range(zeros, 0, 42);
        images += zeros > 0;
    }
    assert_in_range(images, 100, 156);
    free(plain);
    free(erased);
}

/* Each example is its own class, so a target tells who the partner was. */
static void check_mixing(Augmentation kind) {
    Opened *opened = open_noise(1 << kind | 1 << AUGMENT_FLIP);
    Target targets[COUNT];
    real *unmixed = load_first(opened, (Draw){.augment = true}, COUNT, NULL);
    real *mixed = load_first(opened, (Draw){.augment = true, .step_batch = 4}, COUNT, targets);
    double shares = 0;
    for (int i = 0; i < COUNT; i++) {
        int partner = targets[i].partner_label, pasted = 0;
        double share = targets[i].partner_share;
        assert_int_equal(targets[i].label, i);
        assert_true(partner / 4 == i / 4 && (partner != i || share == 0));
        for (int k = 0; k < SIZE; k++) {
            double own = unmixed[i * SIZE + k], other = unmixed[partner * SIZE + k];
            bool changed = mixed[i * SIZE + k] != own;
            pasted += changed;
            assert_near(mixed[i * SIZE + k],
                        kind == AUGMENT_MIXUP ? (1 - share) * own + share * other
                        : changed             ? other
                                              : own,
                        EPSILON);
        }
        if (kind == AUGMENT_CUTMIX)
            assert_near(share * SIZE, pasted, 1.5); /* two pixels may be equal by chance */
        shares += share / COUNT;
    }
    assert_near(shares, kind == AUGMENT_MIXUP ? 0.5 : 0.22, 0.12);
    free(unmixed);
    free(mixed);
}

static void mixup_blends_within_the_step(void **state) {
    (void)state;
    check_mixing(AUGMENT_MIXUP);
}

static void cutmix_pastes_within_the_step(void **state) {
    (void)state;
    check_mixing(AUGMENT_CUTMIX);
}

/* Beta(0.2, 0.2) has variance 1 / (4 · 1.4). */
static void mixup_shares_follow_their_beta_distribution(void **state) {
    (void)state;
    double variance = 0;
    for (int step = 0; step < 10000; step++) {
        Mixing mixing = draw_mixing(&(Draw){.augment = true, .step_batch = 2},
                                    &(Augmentations){.set = 1 << AUGMENT_MIXUP}, 2 * step, 20000,
                                    (Shape){8, 8, 1});
        variance += pow(mixing.share - 0.5, 2) / 10000;
    }
    assert_near(variance, 1 / 5.6, 0.003);
}

static void a_position_depends_on_seed_and_epoch_alone(void **state) {
    (void)state;
    Opened *opened = open_noise(0x7f);
    Draw draw = {.augment = true, .seed = 5, .epoch = 1, .step_batch = 8};
    opened->data.threads = 3;
    Target targets[64], target;
    real *together = load_first(opened, draw, 64, targets), alone[SIZE];
    for (int position = 63; position >= 0; position--) {
        assert_int_equal(data_load(&opened->data, &opened->data.train, &draw, &position, 1, alone,
                                   &target, &opened->error),
                         STATUS_OK);
        assert_memory_equal(alone, together + (size_t)position * SIZE, sizeof alone);
        assert_memory_equal(&target, &targets[position], sizeof target);
    }
    for (int i = 0; i < 2; i++) {
        real *other = load_first(opened, (Draw){NULL, true, 5 + i, 2 - i, 8}, 64, NULL);
        assert_memory_not_equal(other, together, sizeof alone);
        free(other);
    }
    free(together);
}

static void a_lone_file_is_prepared_as_in_evaluation(void **state) {
    (void)state;
    Image image = noise_image((Shape){24, 36, 3}, SAMPLE_U8, 0);
    write_jpeg("set/a/photo.jpg", &image, 6);
    Opened *opened =
        open_data((DataConfig){"set", .resize.side = 12, .size.side = SIDE,
                               .interpolation = INTERPOLATION_BICUBIC, .exif_orientation = true});
    real *expected = load_first(opened, (Draw){0}, 1, NULL), input[3 * SIZE];
    Shape shape = opened->data.shape;
    assert_int_equal(input_load(&(Input){.name = "set/a/photo.jpg"}, &opened->config, shape, input,
                                &opened->error),
                     STATUS_OK);
    assert_memory_equal(input, expected, sizeof input);

    DataConfig native = {UNNORMALISED};
    write_grey_png("square.png", 25, 25, 51);
    assert_int_equal(
        input_load(&(Input){.name = "square.png"}, &native, shape, input, &opened->error),
        STATUS_OK);
    assert_near(input[0] + input[3 * SIZE - 1], 0.4, EPSILON);
    assert_int_equal(
        input_load(&(Input){.name = "set/a/photo.jpg"}, &native, shape, input, &opened->error),
        STATUS_BAD_INPUT);
    assert_contains(opened->error.message, "photo.jpg: it is 36 wide and 24 high");
    free(expected);
    free(image.samples);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(resizing_gives_pillows_pixels),
        cmocka_unit_test(sizes_and_offsets_round_as_torchvisions),
        scratch_test(pixels_are_normalised_to_the_last_place),
        scratch_test(statistics_are_those_of_the_training_set),
        scratch_test(crops_and_flips_take_every_form),
        cmocka_unit_test(boxes_follow_torchvisions_distributions),
        scratch_test(resized_crop_zooms_into_the_image),
        scratch_test(erasing_zeroes_a_part_of_half_the_images),
        scratch_test(mixup_blends_within_the_step),
        scratch_test(cutmix_pastes_within_the_step),
        cmocka_unit_test(mixup_shares_follow_their_beta_distribution),
        scratch_test(a_position_depends_on_seed_and_epoch_alone),
        scratch_test(a_lone_file_is_prepared_as_in_evaluation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
