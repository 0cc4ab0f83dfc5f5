#include "commands.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

const char *train_one_step(int status, const char *keys) {
    return run_expecting(status,
                         "rm -rf run; cohort train " SMALL_JOB "train.steps=1 run.dir=run %s", keys)
        ->err;
}

const char *preview(int status, const char *keys) {
    return run_expecting(status, "cohort preview /dev/null sheet.png run.threads=1 %s", keys)->err;
}

void python(const char *code) {
    char *script = format_text("import h5py, numpy as np\n"
                               "random = np.random.default_rng(0)\n"
                               "def save(path, **arrays):\n"
                               "    with h5py.File(path, 'w') as file: file.update(arrays)\n%s\n",
                               code);
    write_text("script.py", script);
    free(script);
    run_expecting(0, "python script.py");
}

void write_noise_folders(const char *folders, int each, Shape shape) {
    static int seed;
    for (const char *at = folders; *at; at += strspn(at, " ")) {
        int length = (int)strcspn(at, " ");
        for (int i = 0; i < each; i++) {
            Image image = noise_image(shape, SAMPLE_U8, seed++);
            char *path = format_text("%.*s/%d.png", length, at, i);
            write_png(path, &image, 0);
            free(path);
            free(image.samples);
        }
        at += length;
    }
}
