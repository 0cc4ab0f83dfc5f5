/* Single image files. scripts/dev/check_agreement.py compares many more kinds with Pillow. */
#include "fixtures.h"

#include "core/random.h"
#include "data/decode/decode.h"

#include <math.h>
#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>
#include <webp/encode.h>
#include <zlib.h>

static Image decode(const char *path, bool upright) {
    Image image;
    Error error;
    if (image_file_read(path, &(DataConfig){.exif_orientation = upright}, &image, &error) !=
        STATUS_OK)
        fail_msg("%s: %s", path, error.message);
    return image;
}

static void assert_decodes_to(const char *path, const Image *expected) {
    Image image = decode(path, true);
    assert_memory_equal(&image.shape, &expected->shape, sizeof(Shape));
    assert_int_equal(image.type, expected->type);
    assert_memory_equal(image.samples, expected->samples, image_bytes(expected));
    free(image.samples);
}

static void assert_refused(const char *path, const char *cause) {
    Image image;
    Error error;
    assert_int_equal(image_file_read(path, &(DataConfig){.exif_orientation = true}, &image, &error),
                     STATUS_BAD_INPUT);
    assert_contains(error.message, cause);
}

static void one_grey_is_the_same_in_every_encoding(void **state) {
    (void)state;
    Image grey = flat_image((Shape){8, 8, 1}, SAMPLE_U8, (double[]){128});
    Image rgba = flat_image((Shape){8, 8, 4}, SAMPLE_U8, (double[]){128, 128, 128, 7});
    Image deep = flat_image((Shape){8, 8, 1}, SAMPLE_U16, (double[]){128 * 257});
    write_jpeg("set/a/grey.jpg", &grey, 0);
    write_png("set/a/rgba.png", &rgba, 0);
    write_png("set/a/deep.png", &deep, 0);
    write_png("set/a/png.JPEG", &grey, 0);
    png_image palette = {.version = PNG_IMAGE_VERSION,
                         .width = 8,
                         .height = 8,
                         .format = PNG_FORMAT_RGB_COLORMAP,
                         .colormap_entries = 2};
    assert_true(png_image_write_to_file(&palette, "set/a/palette.png", 0, (uint8_t[64]){0}, 0,
                                        (uint8_t[]){128, 128, 128, 1, 2, 3}));
    Opened *opened = open_data((DataConfig){.train = "set", UNNORMALISED});
    assert_int_equal(opened->data.shape.channels, 3);
    real *pixels = load_first(opened, (Draw){0}, 5, NULL);
    for (int i = 0; i < 5 * 8 * 8 * 3; i++)
        assert_near(pixels[i], 128.0 / 255, 1e-7);
    free(pixels);
    free(grey.samples);
    free(rgba.samples);
    free(deep.samples);
}

static void a_red_cmyk_jpeg_is_red(void **state) {
    (void)state;
    Image inverted_inks = flat_image((Shape){8, 8, 4}, SAMPLE_U8, (double[]){255, 0, 0, 255});
    Image red = flat_image((Shape){8, 8, 3}, SAMPLE_U8, (double[]){255, 0, 0});
    write_jpeg("red.jpg", &inverted_inks, 0);
    assert_decodes_to("red.jpg", &red);
    free(inverted_inks.samples);
    free(red.samples);
}

/* Corners, in reading order. */
static double corner(const Image *image, int which) {
    return sample_at(image, which / 2 * (image->shape.height - 1),
                     which % 2 * (image->shape.width - 1), 0);
}

static void photos_are_turned_upright(void **state) {
    (void)state;
    /* The stored corner that a viewer shows at the top left, top right, bottom left, bottom right.
     */
    static const int shown[9][4] = {{0, 1, 2, 3}, {0, 1, 2, 3}, {1, 0, 3, 2},
                                    {3, 2, 1, 0}, {2, 3, 0, 1}, {0, 2, 1, 3},
                                    {2, 0, 3, 1}, {3, 1, 2, 0}, {1, 3, 0, 2}};
    Image photo = image_create((Shape){16, 32, 1}, SAMPLE_U8);
    for (int i = 0; i < 16 * 32; i++)
        ((uint8_t *)photo.samples)[i] = 60 * (i / 32 / 8 * 2 + i % 32 / 16);
    for (int orientation = 0; orientation <= 8; orientation++)
        for (int png = 0; png < 2; png++) {
            (png ? write_png : write_jpeg)("photo", &photo, orientation);
            Image upright = decode("photo", true), stored = decode("photo", false);
            assert_int_equal(upright.shape.width, orientation >= 5 ? 16 : 32);
            assert_int_equal(stored.shape.width, 32);
            for (int i = 0; i < 4; i++) {
                assert_near(corner(&upright, i), 60 * shown[orientation][i], 1);
                assert_near(corner(&stored, i), 60 * i, 1);
            }
            free(upright.samples);
            free(stored.samples);
        }
    free(photo.samples);
}

static void png_keeps_every_bit(void **state) {
    (void)state;
    for (int kind = 0; kind < 8; kind++) { /* depths, grey and colour, interlaced and not */
        Image image = noise_image((Shape){9, 10 + kind / 4, kind & 2 ? 3 : 1}, kind & 1, kind);
        write_png("a.png", &image, 0);
        assert_decodes_to("a.png", &image);
        free(image.samples);
    }
}

static void tiff_keeps_every_band_in_every_layout(void **state) {
    (void)state;
    for (SampleType type = SAMPLE_U8; type <= SAMPLE_F64; type++)
        for (int layout = 0; layout < 6; layout++) {
            Image image = noise_image((Shape){21, 35, 4}, type, layout); /* partial edge tiles */
            write_tiff("a.tif", &image,
                       (TiffStyle){PHOTOMETRIC_MINISBLACK, .tile = layout / 3 * 16,
                                   .planar = layout % 3 == 1, .pages = layout % 3 == 2});
            assert_decodes_to("a.tif", &image);
            free(image.samples);
        }
}

static void a_tiff_of_four_planes_feeds_four_channels(void **state) {
    (void)state;
    Image image = flat_image((Shape){4, 4, 4}, SAMPLE_U8, (double[]){1, 2, 3, 4});
    write_tiff("set/a/grey.tif", &image, (TiffStyle){PHOTOMETRIC_MINISBLACK, .planar = true});
    write_tiff("set/a/marked.tif", &image,
               (TiffStyle){PHOTOMETRIC_RGB, .extra_kind = EXTRASAMPLE_UNASSALPHA, .planar = true});
    Opened *opened = open_data((DataConfig){.train = "set", UNNORMALISED});
    assert_int_equal(opened->data.shape.channels, 4);
    real *pixels = load_first(opened, (Draw){0}, 2, NULL);
    for (int i = 0; i < 2 * 4 * 4 * 4; i++)
        assert_near(pixels[i] * 255, i % 4 + 1, 1e-5);
    free(pixels);
    free(image.samples);
}

static void tiff_drops_alpha_and_inverts_white_is_zero(void **state) {
    (void)state;
    Image image = flat_image((Shape){4, 4, 2}, SAMPLE_U16, (double[]){1000, 9});
    Image expected = flat_image((Shape){4, 4, 1}, SAMPLE_U16, (double[]){64535});
    write_tiff("a.tif", &image,
               (TiffStyle){PHOTOMETRIC_MINISWHITE, .extra_kind = EXTRASAMPLE_UNASSALPHA});
    assert_decodes_to("a.tif", &expected);
    free(image.samples);
    free(expected.samples);
}

static void write_webp(const char *path, const Image *image) {
    uint8_t *bytes;
    Shape shape = image->shape;
    size_t size =
        WebPEncodeLosslessRGB(image->samples, shape.width, shape.height, 3 * shape.width, &bytes);
    write_bytes(path, bytes, size);
    WebPFree(bytes);
}

/* 24 bits: rows from the bottom up, padded to four bytes, with blue first. */
static void write_bmp(const char *path, const Image *image) {
    enum { HEADER = 54 };
    int height = image->shape.height, width = image->shape.width, stride = (3 * width + 3) / 4 * 4;
    uint8_t bytes[HEADER + 24 * 72] = {
        'B', 'M', [10] = HEADER, [14] = 40, [18] = width, [22] = height, [26] = 1, [28] = 24};
    for (int y = 0; y < height; y++)
        for (int i = 0; i < 3 * width; i++)
            bytes[HEADER + (height - 1 - y) * stride + i] =
                (uint8_t)sample_at(image, y, i / 3, 2 - i % 3);
    write_bytes(path, bytes, HEADER + height * stride);
}

static void write_ppm(const char *path, const Image *image) {
    FILE *file = fopen(path, "wb");
    fprintf(file, "P6\n# a comment\n%d %d\n255\n", image->shape.width, image->shape.height);
    fwrite(image->samples, 1, image_bytes(image), file);
    fclose(file);
}

static void bmp_webp_ppm_and_pgm_keep_their_pixels(void **state) {
    (void)state;
    Image image = noise_image((Shape){6, 5, 3}, SAMPLE_U8, 0);
    write_png("set/a/0.png", &image, 0);
    write_bmp("set/a/1.BMP", &image);
    write_webp("set/a/2.webp", &image);
    write_ppm("set/a/3.ppm", &image);
    assert_decodes_to("set/a/1.BMP", &image);
    assert_decodes_to("set/a/2.webp", &image);
    assert_decodes_to("set/a/3.ppm", &image);
    write_text("set/a/notes", "BMI and P2 are no images");
    assert_contains(run_expecting(0, "cohort pack set set.h5")->out, "4 examples of 6x5x3");
    free(image.samples);

    /* As in Pillow, the header's largest value becomes white. */
    write_text("text.pgm", "P2 3 1 15\n0 1 15");
    assert_decodes_to("text.pgm", &(Image){{1, 3, 1}, SAMPLE_U8, (uint8_t[]){0, 17, 255}});
    write_text("deep.pgm", "P5 2 1 4095\n\x0f\xff\x01\x11");
    assert_decodes_to("deep.pgm", &(Image){{1, 2, 1}, SAMPLE_U16, (uint16_t[]){65535, 4369}});
    Image bitmap = {{2, 3, 1}, SAMPLE_U8, (uint8_t[]){0, 255, 0, 255, 0, 0}};
    write_text("text.ppm", "P1 3 2 101\n0 1 1");
    write_text("bits.ppm", "P4 3 2\n\xa0\x60");
    assert_decodes_to("text.ppm", &bitmap);
    assert_decodes_to("bits.ppm", &bitmap);
}

/* An image 2 high and 5 wide, with four shades of grey: 0, 10, 20 and 30. */
static void write_runs(const char *path, int bits, const char *runs, size_t size) {
    enum { PALETTE = 54, PIXELS = PALETTE + 16 };
    uint8_t bytes[PIXELS + 32] = {'B',       'M',         [10] = PIXELS,
                                  [14] = 40, [18] = 5,    [22] = 2,
                                  [26] = 1,  [28] = bits, [30] = bits == 8 ? 1 : 2,
                                  [46] = 4};
    for (int i = 0; i < 16; i++)
        bytes[PALETTE + i] = i % 4 < 3 ? i / 4 * 10 : 0;
    memcpy(bytes + PIXELS, runs, size);
    write_bytes(path, bytes, PIXELS + size);
}

static void run_length_encoded_bmp_is_unpacked(void **state) {
    (void)state;
    /* Two repeats, three single pixels, the row's end, a move by two, and a run past the edge. */
    const char bytes[] = "\2\3\0\3\1\2\1\0\0\0\0\2\2\0\x09\2\0\1";
    const char nibbles[] = "\2\x33\0\3\x12\x10\0\0\0\2\2\0\x09\x22\0\1";
    Image image = {{2, 5, 1}, SAMPLE_U8, (uint8_t[]){0, 0, 20, 20, 20, 30, 30, 10, 20, 10}};
    write_runs("8.bmp", 8, bytes, sizeof bytes - 1);
    write_runs("4.bmp", 4, nibbles, sizeof nibbles - 1);
    assert_decodes_to("8.bmp", &image);
    assert_decodes_to("4.bmp", &image);
    for (size_t size = 0; size < sizeof bytes - 1; size++) {
        write_runs("short.bmp", 8, bytes, size);
        assert_refused("short.bmp", "cut short");
    }
}

enum { FORMATS = 6 };

static void write_each_format(void) {
    Image image = noise_image((Shape){24, 24, 3}, SAMPLE_U8, 0);
    write_jpeg("0", &image, 6);
    write_png("1", &image, 6);
    write_tiff("2", &image, (TiffStyle){PHOTOMETRIC_RGB, .tile = 16});
    write_bmp("3", &image);
    write_webp("4", &image);
    write_ppm("5", &image);
    free(image.samples);
}

static void bad_files_are_refused_with_the_cause(void **state) {
    (void)state;
    write_each_format();
    static const char *const files[FORMATS][2] = {{"0", "JPEG"}, {"1", "PNG"},  {"2", "TIFF"},
                                                  {"3", "BMP"},  {"4", "WebP"}, {"5", "PPM"}};
    for (int i = 0; i < COUNT_OF(files); i++) {
        truncate_by_half(files[i][0]);
        assert_refused(files[i][0], files[i][1]);
    }
    write_text("empty.jpg", "");
    write_text("page.jpg", "<html>");
    assert_refused("empty.jpg", "empty");
    assert_refused("page.jpg", "not a JPEG, PNG, TIFF, BMP");
    assert_refused("absent.jpg", "No such file");
    Image nan = flat_image((Shape){2, 2, 1}, SAMPLE_F32, (double[]){NAN});
    write_tiff("nan.tif", &nan, (TiffStyle){.photometric = PHOTOMETRIC_MINISBLACK});
    assert_refused("nan.tif", "not finite");
    free(nan.samples);
}

static void oversized_headers_are_refused(void **state) {
    (void)state;
    write_each_format();
    size_t size;
    char *bytes = read_bytes("0", &size), *frame = memmem(bytes, size, "\xff\xc0\0\x11", 4);
    memset(frame + 5, 0xf0, 4);
    write_bytes("0", bytes, size);
    free(bytes);
    assert_refused("0", "61680x61680x3 is empty or over the limit");

    bytes = read_bytes("1", &size);
    bytes[16] = bytes[20] = 1;
    png_save_uint_32((png_bytep)bytes + 29, crc32(0, (Bytef *)bytes + 12, 17));
    write_bytes("1", bytes, size);
    free(bytes);
    assert_refused("1", "over the limit");
}

/* Under the sanitizers this shows that nothing is overrun or leaked. */
static void damage_gives_an_image_or_a_message(void **state) {
    (void)state;
    write_each_format();
    Random random = random_stream(0, "damage", 0, 0);
    int refused = 0;
    for (int trial = 0; trial < 300 * FORMATS; trial++) {
        size_t size;
        char *bytes = read_bytes((char[]){(char)('0' + trial % FORMATS), 0}, &size);
        int near = random_below(&random, 200); /* the headers lie at the ends */
        bytes[trial % FORMATS == 2 ? (int)size - 1 - near : near] ^=
            (char)(1 << random_below(&random, 8));
        write_bytes("damaged", bytes, size);
        Image image;
        Error error = {0};
        Status status =
            image_file_read("damaged", &(DataConfig){.exif_orientation = true}, &image, &error);
        assert_true(status == STATUS_OK ? image.samples != NULL : error.message[0] != '\0');
        refused += status != STATUS_OK;
        free(image.samples);
        free(bytes);
    }
    assert_in_range(refused, 400, 300 * FORMATS - 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(one_grey_is_the_same_in_every_encoding),
        scratch_test(a_red_cmyk_jpeg_is_red),
        scratch_test(photos_are_turned_upright),
        scratch_test(png_keeps_every_bit),
        scratch_test(tiff_keeps_every_band_in_every_layout),
        scratch_test(a_tiff_of_four_planes_feeds_four_channels),
        scratch_test(tiff_drops_alpha_and_inverts_white_is_zero),
        scratch_test(bmp_webp_ppm_and_pgm_keep_their_pixels),
        scratch_test(run_length_encoded_bmp_is_unpacked),
        scratch_test(bad_files_are_refused_with_the_cause),
        scratch_test(oversized_headers_are_refused),
        scratch_test(damage_gives_an_image_or_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
