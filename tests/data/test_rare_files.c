/* Image files in rare layouts, against Pillow, and files that promise more than they hold. */
#include "commands.h"

#include "base/memory.h"
#include "data/decode/decode.h"

#include <glob.h>
#include <stdlib.h>

#define UNET "model.arch=resnet18 model.decoder=unet "

static Decoded decode(const char *path, DataConfig config) {
    Decoded decoded;
    Error error;
    if (image_file_decode(path, &config, &decoded, &error) != STATUS_OK)
        fail_msg("%s: %s", path, error.message);
    decoded.config = NULL;
    return decoded;
}

static void every_bmp_layout_gives_pillows_pixels(void **state) {
    (void)state;
    run_expecting(0, "python " SOURCE_DIR "/tests/data/make_bmps.py");
    glob_t files;
    assert_int_equal(glob("*.bmp", 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 216);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char *png = format_text("%s.png", files.gl_pathv[i]);
        Image own = decode(files.gl_pathv[i], (DataConfig){0}).image;
        Image expected = decode(png, (DataConfig){0}).image;
        assert_memory_equal(&own.shape, &expected.shape, sizeof(Shape));
        assert_memory_equal(own.samples, expected.samples, image_bytes(&own));
        free(own.samples);
        free(expected.samples);
        free(png);
    }
    globfree(&files);
}

static void a_stored_run_keeps_its_reading_of_bmp(void **state) {
    (void)state;
    /* One pixel of 16 bits, whose fields hold 31, 4 and 16. */
    uint8_t bytes[60] = {
        'B', 'M', [10] = 54, [14] = 40, [18] = 1, [22] = 1, [26] = 1, [28] = 16, [54] = 0x90, 0x7c};
    write_bytes("16.bmp", bytes, sizeof bytes);
    DataConfig earlier = {.began_with = RELEASE_0_2, .skip_unreadable = true};
    Image now = decode("16.bmp", (DataConfig){0}).image, then = decode("16.bmp", earlier).image;
    assert_memory_equal(now.samples, ((uint8_t[]){255, 32, 131}), 3);
    assert_memory_equal(then.samples, ((uint8_t[]){255, 33, 132}), 3);
    free(now.samples);
    free(then.samples);

    bytes[10] = 56;
    write_bytes("gap.bmp", bytes, sizeof bytes);
    assert_int_equal(image_file_read("gap.bmp", &earlier, &then, &(Error){0}), STATUS_BAD_INPUT);
}

static void a_bmp_mask_keeps_an_index_past_its_palette(void **state) {
    (void)state;
    python("from PIL import Image\n"
           "mask = Image.fromarray(np.uint8([[0, 1, 2, 255]]))\n"
           "mask.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])\n"
           "mask.save('mask.bmp')\n"
           "assert np.array(Image.open('mask.bmp')).tolist() == [[0, 1, 2, 255]]");
    Image mask = decode("mask.bmp", (DataConfig){.keeps_indices = true}).image;
    assert_int_equal(image_bytes(&mask), 4);
    assert_memory_equal(mask.samples, ((uint8_t[]){0, 1, 2, 255}), 4);
    free(mask.samples);
}

static void masks_with_lossy_compression_are_refused(void **state) {
    (void)state;
    python("from PIL import Image\n"
           "import os\n"
           "for name, ending, options in [('lossy', 'webp', {}),\n"
           "        ('exact', 'webp', dict(lossless=True)),\n"
           "        ('jpeg', 'tif', dict(compression='jpeg')),\n"
           "        ('lzw', 'tif', dict(compression='tiff_lzw'))]:\n"
           "    os.makedirs(name + '/images'), os.makedirs(name + '/masks')\n"
           "    for i in range(4):\n"
           "        image = random.integers(0, 256, (32, 32), np.uint8)\n"
           "        Image.fromarray(image).save(f'{name}/images/{i}.png')\n"
           "        mask = np.uint8(np.indices((32, 32)).sum(0) // (22 + i))\n"
           "        Image.fromarray(mask).save(f'{name}/masks/{i}.{ending}', **options)");
    assert_contains(preview(2, UNET "data.train=lossy"), "lossy WebP");
    assert_contains(preview(2, UNET "data.train=jpeg"), "TIFF with JPEG compression");
    preview(0, UNET "data.train=exact");
    preview(0, UNET "data.train=lzw");
}

/* Each promises 9400×9400 pixels. */
static void a_bare_header_is_refused_before_any_allocation(void **state) {
    (void)state;
    python("import io, struct, zlib\n"
           "from PIL import Image\n"
           "def saved(kind, **options):\n"
           "    file = io.BytesIO()\n"
           "    Image.new('RGB', (77, 77)).save(file, kind, **options)\n"
           "    return bytearray(file.getvalue())\n"
           "def grown(data, code):\n"
           "    return data.replace(struct.pack(code, 77), struct.pack(code, 9400))\n"
           "png = saved('PNG')\n"
           "png[16:24] = struct.pack('>II', 9400, 9400)\n"
           "png[29:33] = struct.pack('>I', zlib.crc32(png[12:29]))\n"
           "files = dict(ppm=b'P6 9400 9400 65535', text=b'P3 9400 9400 255 0', png=png,\n"
           "    jpeg=grown(saved('JPEG'), '>H'), bmp=grown(saved('BMP'), '<I'),\n"
           "    tiff=grown(saved('TIFF'), '<I'))\n"
           "for name, data in files.items(): open(name, 'wb').write(data)");
    static const struct {
        const char *path;
        Decoder *decode;
    } files[] = {{"ppm", decode_pnm},   {"text", decode_pnm}, {"png", decode_png},
                 {"jpeg", decode_jpeg}, {"bmp", decode_bmp},  {"tiff", decode_tiff}};
    for (int i = 0; i < COUNT_OF(files); i++) {
        FILE *file = fopen(files[i].path, "rb");
        assert_non_null(file);
        Decoded decoded = {.config = &(DataConfig){0}};
        Error error;
        assert_int_equal(files[i].decode(file, &decoded, &error), STATUS_BAD_INPUT);
        assert_contains(error.message, "damaged");
        assert_null(decoded.image.samples);
        fclose(file);
    }
}

static void a_large_plain_image_is_no_bare_header(void **state) {
    (void)state;
    python("from PIL import Image\n"
           "image = Image.new('L', (3000, 3000))\n"
           "image.save('0.png', optimize=True)\n"
           "image.save('1.jpg', optimize=True, progressive=True)\n"
           "for name in 'tiff_lzw', 'tiff_adobe_deflate', 'packbits':\n"
           "    image.save(name + '.tif', compression=name, strip_size=1 << 24)");
    const char *const files[] = {"0.png", "1.jpg", "tiff_lzw.tif", "tiff_adobe_deflate.tif",
                                 "packbits.tif"};
    for (int i = 0; i < COUNT_OF(files); i++) {
        Image image = decode(files[i], (DataConfig){0}).image;
        assert_int_equal(image_bytes(&image), 3000 * 3000);
        free(image.samples);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_bmp_layout_gives_pillows_pixels),
        scratch_test(a_stored_run_keeps_its_reading_of_bmp),
        scratch_test(a_bmp_mask_keeps_an_index_past_its_palette),
        scratch_test(masks_with_lossy_compression_are_refused),
        scratch_test(a_bare_header_is_refused_before_any_allocation),
        scratch_test(a_large_plain_image_is_no_bare_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
