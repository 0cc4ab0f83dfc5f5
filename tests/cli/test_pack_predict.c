#include "../data/fixtures.h"

#include "base/memory.h"
#include "data/formats/source.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>

#define TRAIN \
    "cohort train /dev/null model.arch=resnet8 model.width=0.25 batch.per_device=8 run.threads=1 "

/* Classes valued 100 and 200 of 65535, which are both black at 8 bits. */
static void write_dim_classes(void) {
    for (int i = 0; i < 8; i++) {
        Image image = flat_image((Shape){8, 8, 1}, SAMPLE_U16, (double[]){i % 2 ? 200 : 100});
        char *path =
            format_text("set/%s/%d.%s", i % 2 ? "=1+1" : "dark, dim", i, i < 4 ? "png" : "tif");
        if (i < 4)
            write_png(path, &image, 0);
        else
            write_tiff(path, &image, (TiffStyle){.photometric = PHOTOMETRIC_MINISBLACK});
        free(path);
        free(image.samples);
    }
}

static void sixteen_bits_last_through_pack_train_and_predict(void **state) {
    (void)state;
    write_dim_classes();
    assert_contains(run_expecting(0, "cohort pack set set.h5")->out,
                    "8 examples of 8x8x1, 16 bits, 2 classes");
    run_expecting(0, TRAIN "data.train=set.h5 train.steps=60 run.dir=run");
    const char *csv = run_expecting(0, "mpirun -np 2 cohort predict run/checkpoint.h5 set")->out;
    assert_int_equal(count_occurrences(csv, "\n"), 9);
    assert_contains(csv, "path,class,probability\nset/=1+1/1.png,'=1+1,");
    assert_int_equal(count_occurrences(csv, ",'=1+1,"), 4);
    assert_int_equal(count_occurrences(csv, "\",\"dark, dim\","), 4);
}

static void write_photos(void) {
    for (int i = 0; i < 9; i++) { /* of mixed sizes, grey and colour */
        Image image = noise_image((Shape){12 + i, 20 - i, i % 4 ? 3 : 1}, SAMPLE_U8, i);
        char *path = format_text("set/%c/%d.jpg", 'a' + i / 3, i);
        write_jpeg(path, &image, i);
        free(path);
        free(image.samples);
    }
}

static void a_packed_set_trains_as_its_source(void **state) {
    (void)state;
    write_photos();
    run_expecting(0, "cohort pack set set.h5 data.resize=10 data.size=8");
    run_expecting(0, "mpirun -np 2 cohort pack set.h5 again.h5 run.cache_mb=1");
    assert_true(same_bytes("set.h5", "again.h5"));
    run_expecting(0, TRAIN "train.steps=3 run.dir=a data.train=set data.resize=10 data.size=8");
    run_expecting(0, TRAIN "train.steps=3 run.dir=b data.train=set.h5");
    run_expecting(0, "cohort predict a/checkpoint.h5 set --logits >a.csv");
    run_expecting(0,
                  "cohort predict b/checkpoint.h5 set --logits data.resize=10 data.size=8 >b.csv");
    assert_true(same_bytes("a.csv", "b.csv"));
    run_expecting(0, "cohort predict b/checkpoint.h5 set --logits | cmp - a.csv");
}

static void predictions_give_evals_loss(void **state) {
    (void)state;
    write_photos();
    run_expecting(0, TRAIN "train.steps=3 run.dir=run data.train=set data.val=set data.resize=10 "
                           "data.size=8 data.mean=0.5 data.std=0.25");
    json_t *scores = parse_json(run_expecting(0, "cohort eval run/checkpoint.h5 --json")->out);
    char *row =
        run_expecting(
            0,
            "cohort predict run/checkpoint.h5 set/a set/b/*.jpg set/c/ --logits run.max_resident=4")
            ->out;
    assert_contains(row, "path,class,probability,logit_0,logit_1,logit_2\n");
    double loss = 0;
    for (int i = 0; i < 9; i++) {
        row = strchr(strchr(row, '\n'), ',');
        int best = row[1] - 'a';
        double probability = strtod(row + 3, &row), odds[3], total = 0;
        for (int c = 0; c < 3; c++)
            total += odds[c] = exp(strtod(row + 1, &row));
        assert_true(odds[best] == fmax(odds[0], fmax(odds[1], odds[2])));
        assert_near(probability, odds[best] / total, 1e-6);
        loss -= log(odds[i / 3] / total) / 9;
    }
    assert_near(loss, number_in(scores, "loss"), 1e-5);
    json_decref(scores);

    write_text("set/a/empty.jpg", "");
    const Outcome *outcome = run_expecting(2, "cohort predict run/checkpoint.h5 set");
    assert_contains(outcome->err, "set/a/empty.jpg: the file is empty");
    assert_int_equal(count_occurrences(outcome->out, "\n"), 10);
    assert_contains(
        run_expecting(0, "cohort predict run/checkpoint.h5 set data.skip_unreadable=true")->err,
        "skipped 1 of 10");
    assert_contains(run_expecting(2, "cohort predict run/checkpoint.h5 absent.jpg")->err,
                    "absent.jpg");
    assert_contains(run_expecting(2, "cohort predict run/checkpoint.h5 set eval.stats=batch")->err,
                    "eval.stats has no effect on predict");
}

static void weights_of_no_size_take_each_image_at_its_own(void **state) {
    (void)state;
    write_photos();
    run_expecting(0, TRAIN "train.steps=1 run.dir=run data.train=set data.resize=10 data.size=8 "
                           "norm.type=group");
    /* The same length keeps the header valid, and under other names the metadata is not ours. */
    run_expecting(0, "cohort export run/checkpoint.h5 w.safetensors && "
                     "LC_ALL=C sed -i '1s/\"cohort\\./\"others./g' w.safetensors && "
                     "cohort import w.safetensors w.h5 model.width=0.25 norm.type=group "
                     "norm.groups=2 data.mean=0.5 data.std=0.25");
    /* Of the photos, 12×20 to 20×12, only set/b/4.jpg is square. */
    run_expecting(0, "cohort predict w.h5 set --logits | grep 4.jpg >own.csv");
    run_expecting(0, "cohort predict w.h5 set/b/4.jpg --logits data.size=16 | tail -1 >16.csv");
    assert_true(same_bytes("own.csv", "16.csv"));
    assert_int_equal(count_occurrences(run_expecting(0, "cohort predict w.h5 set")->out, "\n"), 10);
}

static void pack_names_every_bad_file_and_keeps_the_old_output(void **state) {
    (void)state;
    write_dim_classes();
    run_expecting(0, "cohort pack set out.h5 && cp out.h5 old.h5");
    run_expecting(0, "mkdir set/more; for i in $(seq 200); do : >set/more/$i.jpg; done");
    const char *report = run_expecting(2, "cohort pack set out.h5")->err;
    assert_int_equal(count_occurrences(report, ".jpg: the file is empty"), 200);
    assert_contains(report, "200 of 208 images cannot be read");
    assert_contains(run_expecting(2, "cohort pack out.h5 ./out.h5")->err, "replace the input");
    assert_contains(run_expecting(2, "mkfifo pipe && cohort pack synthetic pipe")->err,
                    "pipe is a folder, a pipe or a device");
    assert_contains(run_expecting(2, "cohort pack set out.h5 data.augment=[flip]")->err,
                    "no effect on pack");
    assert_contains(run_expecting(1, "cohort pack synthetic absent/out.h5")->err,
                    "cannot write absent/out.h5");
    run_expecting(1, "cohort pack set absent/out.h5"); /* before it comes to the bad files */
    assert_true(same_bytes("out.h5", "old.h5") && !file_exists("out.h5.partial"));
    assert_contains(run_expecting(0, "cohort pack set out.h5 data.skip_unreadable=true")->err,
                    "skipped 200 of 208");
}

static void pack_keeps_the_widest_depth(void **state) {
    (void)state;
    write_dim_classes();
    write_grey_png("set/last/8 bits.png", 8, 8, 3);
    write_text("set/last/notes.txt", "");
    Image white = flat_image((Shape){8, 8, 1}, SAMPLE_U16, (double[]){UINT16_MAX});
    write_png("set/last/white.png", &white, 0); /* so that both depths are on one scale */
    free(white.samples);
    assert_contains(run_expecting(0, "cohort pack set set.h5")->err, "left out 1 file that is");
    Opened *opened = open_data((DataConfig){"set.h5", UNNORMALISED});
    assert_int_equal(opened->data.train.source->example.type, SAMPLE_U16);
    assert_string_equal(opened->data.class_names.items[2], "last");
    real *pixels = load_first(opened, (Draw){0}, 9, NULL);
    for (int i = 0; i < 9 * 64; i++)
        assert_near(pixels[i] * 65535, i < 4 * 64 ? 200 : i < 8 * 64 ? 100 : 3 * 257, 1e-3);
    free(pixels);
    assert_contains(run_expecting(0, "cohort pack synthetic s.h5 data.synthetic.examples=5")->out,
                    "5 examples of 32x32x3, 8 bits");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(sixteen_bits_last_through_pack_train_and_predict),
        scratch_test(a_packed_set_trains_as_its_source),
        scratch_test(predictions_give_evals_loss),
        scratch_test(weights_of_no_size_take_each_image_at_its_own),
        scratch_test(pack_names_every_bad_file_and_keeps_the_old_output),
        scratch_test(pack_keeps_the_widest_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
