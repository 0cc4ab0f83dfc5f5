#include "cli/patches.h"

#include "base/memory.h"
#include "core/random.h"
#include "data/decode/decode.h"
#include "data/fixtures.h"

#include <stdlib.h>

enum { PATCH_SIDE = 12 };

static void write_numbered(const char *dir, const char *kind, int index, Image image) {
    char *path = format_text("%s/%s/%d.png", dir, kind, index);
    write_png(path, &image, 0);
    free(path);
    free(image.samples);
}

static void write_example(const char *dir, int index, Patches set) {
    Image image = image_create((Shape){set.height, set.width, 3}, SAMPLE_U8);
    Image mask = image_create((Shape){set.height, set.width, 1}, SAMPLE_U8);
    Random random = random_stream(set.seed, "pixels", index, 0);
    int tints[3] = {set.tint};
    for (int c = 0; c < 3; c++)
        tints[c] += (int)random_below(&random, set.tint_spread + 1);
    uint8_t *pixel = image.samples, *label = mask.samples;
    for (int y = 0; y < set.height; y++)
        for (int x = 0; x < set.width; x++) {
            Random patch = random_stream(set.seed, "patch", index,
                                         y / PATCH_SIDE * set.width + x / PATCH_SIDE);
            int class = (int)random_below(&patch, PATCH_CLASSES);
            *label++ = y ? class : UNLABELLED;
            for (int c = 0; c < 3; c++)
                *pixel++ = tints[c] + 30 * (c == class) + random_below(&random, 30);
        }
    write_numbered(dir, "images", index, image);
    write_numbered(dir, "masks", index, mask);
}

void patches_write(const char *dir, Patches set) {
    set.height = set.height ? set.height : 33;
    set.width = set.width ? set.width : 47;
    for (int i = 0; i < set.count; i++)
        write_example(dir, i, set);
}

void patches_set_up(void) {
    patches_write("train", (Patches){32, .seed = 1});
    patches_write("val", (Patches){12, .seed = 2});
    write_text("c.yaml",
               "model: {arch: resnet18, decoder: unet, blocks: [1, 1, 1, 1], width: 0.125}\n"
               "data: {train: train, val: val, ignore_label: 255}\n"
               "norm.momentum: 0.3\n"
               "batch.per_device: 4\n"
               "optim: {type: adamw, lr: 0.03}\n"
               "train.epochs: 5\n"
               "eval.every: 5\n"
               "run: {dir: r, threads: 1}\n");
}

Image read_stored(const char *format, ...) {
    char path[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    Image image;
    Error error;
    if (image_file_read(path, &(DataConfig){.keeps_indices = true}, &image, &error) != STATUS_OK)
        fail_msg("%s: %s", path, error.message);
    return image;
}

double miou_of_files(const char *dir, const char *predicted, int count, int left_out) {
    double both[PATCH_CLASSES] = {0}, either[PATCH_CLASSES] = {0}, sum = 0;
    for (int i = 0; i < count; i++) {
        Image mask = read_stored("%s/masks/%d.png", dir, i),
              guess = read_stored("%s/%d.png", predicted, i);
        assert_true(shapes_equal(mask.shape, guess.shape));
        const uint8_t *a = mask.samples, *b = guess.samples;
        for (size_t p = 0; p < shape_size(mask.shape) && i != left_out; p++)
            for (int c = 0; c < PATCH_CLASSES && a[p] != UNLABELLED; c++) {
                both[c] += a[p] == c && b[p] == c;
                either[c] += a[p] == c || b[p] == c;
            }
        free(mask.samples);
        free(guess.samples);
    }
    for (int c = 0; c < PATCH_CLASSES; c++)
        sum += 100 * both[c] / either[c];
    return sum / PATCH_CLASSES;
}
