#include "cli/stripes.h"

#include "base/memory.h"
#include "core/random.h"
#include "support/support.h"

#include <arpa/inet.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 8, CLASSES = 4 };

static FILE *idx_create(const char *name, const char *part, int count, int rank) {
    char *path = format_text("%s-%s", name, part);
    FILE *file = fopen(path, "wb");
    free(path);
    assert_non_null(file);
    uint32_t header[] = {htonl(0x800 + rank), htonl(count), htonl(SIDE), htonl(SIDE)};
    fwrite(header, sizeof *header, 1 + rank, file);
    return file;
}

void stripes_write(const char *name, Stripes stripes) {
    FILE *images = idx_create(name, "images", stripes.count, 3);
    FILE *labels = idx_create(name, "labels", stripes.count, 1);
    Random random = random_stream(stripes.seed, "stripes", 0, 0);
    for (int i = 0; i < stripes.count; i++) {
        double grey = 128 + stripes.brightness + stripes.brightness_spread * random_normal(&random);
        fputc(i % CLASSES, labels);
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++) {
                int patterns[CLASSES] = {x, y, x + y, x / 2 + y / 2};
                double value = (patterns[i % CLASSES] % 2 ? 8 : -8) + 30 * random_normal(&random);
                fputc((int)fmin(fmax(grey + (1 - stripes.contrast_loss) * value, 0), 255), images);
            }
    }
    assert_int_equal(fclose(images), 0);
    assert_int_equal(fclose(labels), 0);
}

void stripes_set_up(void) {
    stripes_write("train", (Stripes){4000, .seed = 1});
    stripes_write("val", (Stripes){1000, .seed = 2});
    stripes_write("shifted", (Stripes){1000, .seed = 2, .brightness = 70, .contrast_loss = 0.6});
    /* Without centring, statistics that are still at 0 and 1 are far off. */
    write_text("c.yaml", "model: {arch: resnet8, width: 0.5}\n"
                         "data: {train: train-images, val: val-images, mean: 0, std: 0.25}\n"
                         "optim.lr: 0.05\n"
                         "train.steps: 200\n"
                         "eval: {every: 1000, precise_examples: 1000}\n"
                         "run: {dir: r, threads: 1, checkpoint_every: 1000}\n");
}
