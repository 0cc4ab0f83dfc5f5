/* The augmentations that move or recolour an image. test_preprocessing.c has the cuts and mixing.
 */
#include "fixtures.h"

#include "data/transforms/augment.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static Recipe recipe_of(unsigned augment, Shape image, Shape cut, int position) {
    return draw_recipe(&(Draw){.augment = true}, &(DataConfig){.augment.set = augment}, position,
                       image, cut);
}

static uint32_t checksum_of_every_strength(const Image *image, int operation) {
    uLong crc = 0;
    for (int i = 0; i < 2 * 31; i++) {
        Recipe recipe = recipe_of(0, image->shape, image->shape, 0);
        recipe_add_trivial(&recipe, operation, i / 2, 31, i % 2 ? -1 : 1);
        Image result = recipe_apply(&recipe, image, INTERPOLATION_BILINEAR);
        crc = crc32_z(crc, result.samples, image_bytes(&result));
        free(result.samples);
    }
    return crc;
}

/* scripts/dev/make_augment_reference.py has recorded torchvision's. */
static void trivial_augment_gives_torchvisions_pixels(void **state) {
    (void)state;
    json_t *cases = json_load_file(SOURCE_DIR "/tests/reference/trivial_augment.json", 0, NULL);
    assert_int_equal(json_array_size(cases), 5);
    json_t *json, *sums, *sum;
    size_t index;
    int wrong = 0;
    json_array_foreach (cases, index, json) {
        Shape shape;
        int low, values, operation = 0;
        assert_int_equal(json_unpack(json, "{s:[iiiii], s:o}", "image", &shape.height, &shape.width,
                                     &shape.channels, &low, &values, "checksums", &sums),
                         0);
        Image image = image_create(shape, SAMPLE_U8);
        for (size_t i = 0; i < shape_size(shape); i++)
            ((uint8_t *)image.samples)[i] = low + (37 * i * i + 11 * i) % 1009 % values;
        const char *name;
        json_object_foreach (sums, name, sum)
            if (checksum_of_every_strength(&image, operation++) != json_integer_value(sum)) {
                print_error("%s differs on image %zu\n", name, index);
                wrong++;
            }
        assert_int_equal(operation, TRIVIAL_COUNT);
        free(image.samples);
    }
    assert_int_equal(wrong, 0);
    json_decref(cases);
}

static void check_change(Shape shape, SampleType type, const double *values, ColourChange change,
                         const double *expected) {
    Image image = image_create(shape, type);
    image_set_row(&image, 0, values);
    image_change_colour(&image, change);
    for (int i = 0; i < shape.width * shape.channels; i++)
        assert_near(sample_at(&image, 0, i / shape.channels, i % shape.channels), expected[i],
                    1e-9);
    free(image.samples);
}

static void deeper_images_and_other_bands_keep_their_range(void **state) {
    (void)state;
    Shape grey = {1, 3, 1}, bands = {1, 2, 2};
    const double floats[] = {-10, 41, 245}, twelve_bits[] = {15, 2015, 4095};
    check_change(grey, SAMPLE_F32, floats, (ColourChange){COLOUR_BRIGHTNESS, 1.5},
                 (double[]){-15, 61.5, 367.5});
    check_change(grey, SAMPLE_F64, floats, (ColourChange){COLOUR_SOLARIZE, 50},
                 (double[]){-10, 194, -10});
    check_change(grey, SAMPLE_F64, floats, (ColourChange){COLOUR_AUTOCONTRAST, 0}, floats);
    check_change(grey, SAMPLE_U16, twelve_bits, (ColourChange){COLOUR_POSTERIZE, 2},
                 (double[]){15, 15 + 64 * 16, 15 + 192 * 16});
    check_change(grey, SAMPLE_U16, (double[]){1, 300, 60000}, (ColourChange){COLOUR_BRIGHTNESS, 2},
                 (double[]){2, 600, 65535});
    const double unlike[] = {0, 1000, 1, 3000};
    check_change(bands, SAMPLE_F32, unlike, (ColourChange){COLOUR_CONTRAST, 0.5},
                 (double[]){0.25, 1500, 0.75, 2500});
    check_change(bands, SAMPLE_F32, unlike, (ColourChange){COLOUR_SATURATION, 0.5}, unlike);
    check_change(grey, SAMPLE_F32, (double[]){7, 7, 7}, (ColourChange){COLOUR_EQUALIZE, 0},
                 (double[]){7, 7, 7});
}

static void scaling_only_the_cut_equals_scaling_the_whole(void **state) {
    (void)state;
    for (int i = 0; i < 400; i++) {
        Image image = noise_image(i % 4 ? (Shape){30, 41, 3} : (Shape){1, 2, 1}, SAMPLE_U8, i);
        Interpolation filter = i % 3 ? INTERPOLATION_BILINEAR : INTERPOLATION_BICUBIC;
        Recipe recipe = recipe_of(1 << AUGMENT_SCALE | (i % 5 > 0) << AUGMENT_CROP, image.shape,
                                  i % 8 ? (Shape){24, 20, 3} : (Shape){1, 2, 1}, i);
        Image whole = image_resize(&image, recipe.zoomed.height, recipe.zoomed.width, filter);
        Image expected = image_crop(&whole, recipe.crop),
              cut = recipe_apply(&recipe, &image, filter);
        assert_int_equal(image_bytes(&cut), image_bytes(&expected));
        assert_memory_equal(cut.samples, expected.samples, image_bytes(&cut));
        Image all[] = {image, whole, expected, cut};
        for (int k = 0; k < COUNT_OF(all); k++)
            free(all[k].samples);
    }
}

/* Counts a value in its quarter of the range. */
static void tally(int quarters[4], double value, double low, double high) {
    assert_true(value >= low && value <= high);
    quarters[min_int((int)(4 * (value - low) / (high - low)), 3)]++;
}

static void the_draws_fill_their_ranges(void **state) {
    (void)state;
    enum { DRAWS = 4200 };
    Shape shape = {1000, 2000, 3};
    int quarters[5][4] = {0}, first[3] = {0}, warps = 0, colours[COLOUR_EQUALIZE + 1] = {0};
    for (int i = 0; i < DRAWS; i++) {
        Recipe recipe = recipe_of(
            1 << AUGMENT_SCALE | 1 << AUGMENT_ROTATE | 1 << AUGMENT_COLOR_JITTER, shape, shape, i);
        assert_near(recipe.zoomed.width, 2 * recipe.zoomed.height, 1);
        tally(quarters[3], recipe.zoomed.height, 500, 2000);
        tally(quarters[4], asin(recipe.warps[0].y[0]) * 180 / M_PI, -15, 15);
        for (int k = 0; k < recipe.colour_count; k++)
            tally(quarters[recipe.colours[k].operation], recipe.colours[k].amount, 0.6, 1.4);
        first[recipe.colours[0].operation]++;
        recipe = recipe_of(1 << AUGMENT_TRIVIAL, shape, shape, i);
        warps += recipe.warp_count;
        colours[recipe.colours[0].operation] += recipe.colour_count;
    }
    for (int i = 0; i < 20; i++) {
        assert_in_range(quarters[i / 4][i % 4], DRAWS / 4 - 100, DRAWS / 4 + 100);
        assert_near(first[i % 3], DRAWS / 3.0, 100);
        assert_near(colours[i % COUNT_OF(colours)], DRAWS / 14.0, 60);
    }
    assert_near(warps, DRAWS * 5 / 14.0, 100);
}

static void further_augmentations_leave_the_other_draws_as_they_were(void **state) {
    (void)state;
    unsigned some = 1 << AUGMENT_CROP | 1 << AUGMENT_FLIP | 1 << AUGMENT_ERASE;
    unsigned more = 1 << AUGMENT_ROTATE | 1 << AUGMENT_COLOR_JITTER | 1 << AUGMENT_TRIVIAL;
    Shape shape = {32, 32, 3};
    for (int i = 0; i < 50; i++) {
        Recipe a = recipe_of(some, shape, shape, i), b = recipe_of(some | more, shape, shape, i);
        assert_memory_equal(&a.crop, &b.crop, sizeof a.crop);
        assert_memory_equal(&a.erased, &b.erased, sizeof a.erased);
        assert_int_equal(a.flip, b.flip);
    }
}

/* Each pixel holds its own row and column, from 1, so both results tell where a pixel came from. */
static void a_mask_moves_with_its_image(void **state) {
    (void)state;
    enum { SIDE = 40, CUT = 32, PADDING = 255 };
    Image image = image_create((Shape){SIDE, SIDE, 2}, SAMPLE_F32);
    for (int i = 0; i < 2 * SIDE * SIDE; i++)
        ((float *)image.samples)[i] = (float)(1 + (i % 2 ? i / 2 % SIDE : i / 2 / SIDE));
    int padded = 0;
    for (int i = 0; i < 100; i++) {
        unsigned cut = i % 2 ? 1 << AUGMENT_RESIZED_CROP : 1 << AUGMENT_SCALE | 1 << AUGMENT_CROP;
        Recipe recipe = recipe_of(cut | 1 << AUGMENT_ROTATE | 1 << AUGMENT_TRIVIAL, image.shape,
                                  (Shape){CUT, CUT, 2}, i);
        Image mask = recipe_apply_to_mask(&recipe, &image, PADDING);
        recipe.colour_count = 0;
        Image moved = recipe_apply(&recipe, &image, INTERPOLATION_BILINEAR);
        for (int k = 0; k < 2 * CUT * CUT; k++) {
            double label = ((float *)mask.samples)[k], value = ((float *)moved.samples)[k];
            assert_true(label == round(label));
            assert_near(value, label == PADDING ? 0 : label, label == PADDING ? 0 : 0.75);
            padded += label == PADDING;
        }
        free(mask.samples);
        free(moved.samples);
    }
    assert_in_range(padded, 10 * CUT * CUT, 100 * CUT * CUT);
    free(image.samples);
}

static void training_gets_each_of_them_and_evaluation_none(void **state) {
    (void)state;
    enum { COUNT = 8 };
    Shape shape = {12, 12, 3};
    size_t bytes = COUNT * shape_size(shape) * sizeof(real);
    write_noise_hdf5("a.h5", COUNT, shape, SAMPLE_U8, 2, H5P_DEFAULT);
    real *plain = load_first(open_data((DataConfig){"a.h5", UNNORMALISED}), (Draw){0}, COUNT, NULL);
    for (Augmentation kind = AUGMENT_SCALE; kind <= AUGMENT_TRIVIAL; kind++)
        for (int trains = 0; trains < 2; trains++) {
            Opened *opened =
                open_data((DataConfig){"a.h5", .augment.set = 1 << kind, UNNORMALISED});
            real *input = load_first(opened, (Draw){.augment = trains}, COUNT, NULL);
            assert_int_equal(memcmp(input, plain, bytes) != 0, trains);
            free(input);
        }
    free(plain);
    close_opened();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trivial_augment_gives_torchvisions_pixels),
        cmocka_unit_test(deeper_images_and_other_bands_keep_their_range),
        cmocka_unit_test(scaling_only_the_cut_equals_scaling_the_whole),
        cmocka_unit_test(the_draws_fill_their_ranges),
        cmocka_unit_test(further_augmentations_leave_the_other_draws_as_they_were),
        cmocka_unit_test(a_mask_moves_with_its_image),
        scratch_test(training_gets_each_of_them_and_evaluation_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
