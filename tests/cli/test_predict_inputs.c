/* What predict takes, what it refuses, and what a model remembers of its images. */
#include "data/commands.h"

#include <stdlib.h>
#include <string.h>

#define TRAIN "cohort train " SMALL_JOB "run.dir=r train.steps=3 "
#define PREDICT "cohort predict r/checkpoint.h5 run.threads=1 "
#define LOGITS " --logits | cut -d, -f2- "
#define PILLOW "from PIL import Image; import os; R = np.random.RandomState(0)\n"

static void any_source_gives_the_same_rows(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 3, (Shape){12, 12, 3});
    run_expecting(0, TRAIN "data.train=set && " PREDICT "set" LOGITS ">folder.csv");
    run_expecting(0, "cohort pack set set.h5 && " PREDICT "set.h5" LOGITS "| cmp - folder.csv");
    assert_contains(run_expecting(0, PREDICT "set.h5")->out, "\nset.h5:5,");
    run_expecting(0, "(echo path,label,split; ls set/*/* | sed 's/$/,unknown,test/'; "
                     "echo absent.png,a,train) >list.csv");
    run_expecting(0, PREDICT "list.csv data.split=test" LOGITS "| cmp - folder.csv");
    assert_contains(run_expecting(2, PREDICT "list.csv")->err, "1 of 7 files have no row");
    run_expecting(0, "(echo path; ls set/*/*) >bare.csv; " PREDICT "bare.csv" LOGITS
                     "| cmp - folder.csv");
    write_text("notes.txt", "nothing\n");
    assert_contains(run_expecting(2, PREDICT "notes.txt")->err, "no list of images");
    assert_int_equal(count_occurrences(run_expecting(2, PREDICT "notes.txt set")->out, "\n"), 7);
    assert_contains(run_expecting(2, PREDICT "set --ema")->err, "has no moving average");
}

static void vectors_come_from_hdf5(void **state) {
    (void)state;
    python("x = np.random.RandomState(0).rand(8, 5).astype('f4')\n"
           "save('v.h5', images=x, labels=np.arange(8) % 2); save('new.h5', images=x[:3])");
    run_expecting(0, TRAIN "data.train=v.h5 model.arch=mlp");
    assert_int_equal(count_occurrences(run_expecting(0, PREDICT "new.h5")->out, "new.h5:"), 3);
    write_grey_png("photo.png", 8, 8, 3);
    assert_contains(run_expecting(2, PREDICT "photo.png")->err, "takes vectors of 5 features");
}

static void assert_unanswered(const char *file, const char *part) {
    const Outcome *outcome = run_expecting(2, PREDICT "%s", file);
    assert_contains(outcome->err, file);
    assert_contains(outcome->err, part);
    assert_null(strstr(outcome->out, file));
}

static void write_one_image_on_many_scales(void) {
    python(PILLOW
           "x = R.randint(0, 256, (12, 12))\n"
           "def put(name, v, kind): Image.fromarray(v.astype(kind)).save(name)\n"
           "put('8.png', x, 'u1'); put('16.png', x * 257, 'u2'); put('12.png', x * 16, 'u2')\n"
           "put('1.tif', x / 255, 'f4'); put('255.tif', x, 'f4'); put('0.png', x * 0, 'u1')\n"
           "put('signed.tif', x / 127.5 - 1, 'f4')\n"
           "y = x / 255; y[3, 3] = -3.4e38; put('hole.tif', y, 'f4')\n"
           "y[3, 3] = -9999; put('nodata.tif', y, 'f4')\n"
           "s = R.randint(0, 256, (8, 12, 12)); labels = np.arange(8) % 2\n"
           "save('8.h5', images=s.astype('u1'), labels=labels)\n"
           "save('12.h5', images=(s * 16).astype('u2'), labels=labels)\n"
           "save('255.h5', images=s.astype('f4'), labels=labels)");
}

static double probability_of(const char *arguments) {
    return strtod(strrchr(run_expecting(0, PREDICT "%s", arguments)->out, ',') + 1, NULL);
}

static void another_depth_or_scale_is_right_or_refused(void **state) {
    (void)state;
    write_one_image_on_many_scales();
    run_expecting(0, TRAIN "data.train=8.h5 data.mean=0.5 data.std=0.25");
    double expected = probability_of("8.png");
    assert_near(probability_of("16.png"), expected, 1e-5);
    assert_near(probability_of("1.tif"), expected, 1e-5);
    assert_near(probability_of("255.tif data.mean=127.5 data.std=63.75"), expected, 1e-5);
    probability_of("0.png");
    assert_unanswered("12.png", "16-bit values lie from");
    assert_unanswered("255.tif", "trained on values from 0 to 1");
    assert_unanswered("signed.tif", "values lie from -1 to");
    assert_unanswered("hole.tif", "-3.4e+38");
    assert_unanswered("nodata.tif", "-1e+04");
    assert_contains(run_expecting(2, PREDICT "hole.tif data.mean=0.5")->err, "expects a mean of");

    run_expecting(0, "rm -r r; " TRAIN "data.train=12.h5");
    probability_of("12.png");
    assert_unanswered("8.png", "8-bit values lie from");
    assert_unanswered("16.png", "trained on values from 0 to 0.0623");
    run_expecting(0, "rm -r r; " TRAIN "data.train=255.h5");
    probability_of("255.tif");
    assert_unanswered("1.tif", "trained on values from 0 to 255");
    assert_unanswered("8.png", "trained on values from 0 to 255");
}

static void a_drawing_in_alpha_needs_a_background(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 3, (Shape){12, 12, 3});
    python(PILLOW
           "x = np.zeros((12, 12, 4), 'u1'); x[3:9, 3:9, 3] = 255\n"
           "Image.fromarray(x).save('ink.png'); Image.fromarray(255 - x[..., 3]).save('on.png')");
    run_expecting(0, TRAIN "data.train=set");
    assert_unanswered("ink.png", "data.background=white");
    assert_near(probability_of("ink.png data.background=white"), probability_of("on.png"), 0);
}

static const char *metadata_of(const char *file) {
    return run_expecting(0,
                         "python -c \"import onnx; print({e.key[7:]: e.value for e in "
                         "onnx.load('%s').metadata_props})\"",
                         file)
        ->out;
}

static void larger_photos_are_scaled_by_every_command(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 3, (Shape){12, 12, 3});
    write_noise_folders("large/a large/b", 2, (Shape){30, 30, 3});
    run_expecting(0, TRAIN "data.train=set && cohort export r/checkpoint.h5 m.onnx");
    const char *metadata = metadata_of("m.onnx");
    assert_contains(metadata, "'resize': '12', 'size': 'null'");
    assert_contains(metadata, "'version': '" COHORT_VERSION "'");
    run_expecting(0, "cohort eval r/checkpoint.h5 data.val=large --json >own.json && "
                     "cohort eval r/checkpoint.h5 data.val=large data.resize=12 --json | "
                     "cmp - own.json");
}

static void packing_twice_and_scaling_again_is_repeated_exactly(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 3, (Shape){30, 36, 3});
    write_noise_folders("val/a val/b", 2, (Shape){34, 30, 3});
    run_expecting(0, "for s in set val; do cohort pack $s $s.0.h5 && "
                     "cohort pack $s.0.h5 $s.1.h5 data.resize=24 data.size=22 && "
                     "cohort pack $s.1.h5 $s.2.h5 data.size=20 || exit; done");
    run_expecting(0, TRAIN "data.train=set.2.h5 data.val=val data.resize=10");
    run_expecting(0, PREDICT "val.2.h5" LOGITS ">packed.csv");
    run_expecting(0, PREDICT "val" LOGITS "| cmp - packed.csv");
    run_expecting(0, PREDICT "val.0.h5" LOGITS "| cmp - packed.csv");
    assert_contains(run_expecting(2, "cohort eval r/checkpoint.h5 data.val=val.0.h5 data.size=10 "
                                     "data.interpolation=bicubic")
                        ->err,
                    "pack it with the same data.resize and data.size");
    run_expecting(0, "cohort export r/checkpoint.h5 m.onnx");
    assert_contains(metadata_of("m.onnx"), "'resize': '12', 'size': '[10, 10]'");
    python("import h5py\n"
           "assert h5py.File('set.2.h5')['cohort_version'][()] == b'" COHORT_VERSION "'");
}

static void a_unet_names_the_images_that_it_cannot_take(void **state) {
    (void)state;
    python(PILLOW
           "for s, i, n in [('t', i, 40) for i in range(4)] + [('v', 0, 40), ('v', 1, 30)]:\n"
           "  for d in 'images', 'masks': os.makedirs(f'{s}/{d}', exist_ok=True)\n"
           "  x = R.randint(0, 256, (n, n)).astype('u1')\n"
           "  Image.fromarray(x).save(f'{s}/images/{i}.png')\n"
           "  Image.fromarray(x // 128).save(f'{s}/masks/{i}.png')\n"
           "x = R.rand(40, 40).astype('f4'); x[3, 3] = -3.4e38\n"
           "Image.fromarray(x).save('hole.tif')");
#define UNET \
    TRAIN "model.arch=resnet18 model.width=0.125 model.decoder=unet data.train=t data.val=v "
    assert_contains(run_expecting(2, UNET "norm.type=frn")->err,
                    "v/images/1.png: at 30×30 pixels it is too small");
    assert_false(file_exists("r"));
    run_expecting(0, UNET "norm.type=frn data.resize=40");
    assert_contains(run_expecting(2, "cohort eval r/checkpoint.h5 data.resize=native")->err,
                    "v/images/1.png: at 30×30 pixels");
    assert_contains(run_expecting(2, PREDICT "hole.tif --out out")->err, "hole.tif: its floating");
    assert_false(file_exists("out/hole.png"));
}

static void a_packed_set_hands_on_its_colours_and_resumes(void **state) {
    (void)state;
    python(PILLOW
           "for d in 'images', 'masks': os.makedirs(f'set/{d}')\n"
           "for i in range(6):\n"
           "  x = np.kron(R.randint(0, 2, (5, 5)), np.ones((10, 10), int))\n"
           "  Image.fromarray((x * 200 + i).astype('u1')).save(f'set/images/{i}.png')\n"
           "  Image.fromarray(np.uint8([[9, 9, 90], [200, 0, 0]])[x]).save(f'set/masks/{i}.png')");
    write_text("classes.csv", "id,name,r,g,b\n4,sea,9,9,90\n6,roof,200,0,0\n");
    run_expecting(0, "cohort pack set set.h5 data.classes=classes.csv data.resize=40");
#define PACKED TRAIN "model.arch=resnet18 model.width=0.125 model.decoder=unet data.train=set.h5 "
    run_expecting(75, PACKED "run.stop_after_steps=1");
    run_expecting(0, PACKED "&& mv r resumed && " PACKED);
    assert_true(same_bytes("r/checkpoint.h5", "resumed/checkpoint.h5"));
    assert_contains(run_expecting(0, "cohort eval r/checkpoint.h5 data.val=set")->out, "roof");
    assert_contains(run_expecting(0, PREDICT "set.h5 --out out")->out, "set.h5:5,out/set-5.png");
    run_expecting(0, PREDICT "set --out out");
    python(PILLOW "m = Image.open('out/0.png')\n"
                  "assert m.size == (50, 50) and set(np.asarray(m).flat) == {4, 6}\n"
                  "assert m.getpalette()[12:21] == [9, 9, 90, 0, 0, 0, 200, 0, 0]");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(any_source_gives_the_same_rows),
        scratch_test(vectors_come_from_hdf5),
        scratch_test(another_depth_or_scale_is_right_or_refused),
        scratch_test(a_drawing_in_alpha_needs_a_background),
        scratch_test(larger_photos_are_scaled_by_every_command),
        scratch_test(packing_twice_and_scaling_again_is_repeated_exactly),
        scratch_test(a_packed_set_hands_on_its_colours_and_resumes),
        scratch_test(a_unet_names_the_images_that_it_cannot_take),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
