/* Input that looks like a mistake, and is none. A false refusal is a fault too. */
#include "commands.h"

#include "base/memory.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#define FASHION_MNIST "/usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz"

static const Shape COLOUR = {8, 8, 3};

static const Outcome *train(const char *keys) {
    return run_expecting(0, "rm -rf run; cohort train " SMALL_JOB "train.steps=1 run.dir=run %s",
                         keys);
}

static void assert_no_warning(const Outcome *outcome) {
    if (strstr(outcome->err, "warning"))
        fail_msg("%s", outcome->err);
}

/* Splits with unknown names look the same, so a warning may ask, until the classes are listed. */
static void classes_may_have_subfolders(void **state) {
    (void)state;
    write_noise_folders("pets/cat/indoor pets/cat/outdoor pets/dog/indoor pets/dog/outdoor "
                        "parts/good parts/bad/crack parts/bad/dent",
                        4, COLOUR);
    assert_contains(train("data.train=pets data.val_fraction=0.25")->out,
                    "12 training and 4 validation examples of 8×8×3 in 2 classes");
    assert_contains(train("data.train=parts data.val_fraction=0.25")->out,
                    "9 training and 3 validation examples of 8×8×3 in 2 classes");
    assert_no_warning(train("data.train=pets data.classes=[cat,dog]"));
    assert_no_warning(train("data.train=parts data.classes=[good,bad]"));
}

static void the_run_folder_may_lie_among_the_classes(void **state) {
    (void)state;
    write_noise_folders("pets/cat pets/snake", 4, COLOUR);
    const char *command =
        "cohort train " SMALL_JOB "train.steps=2 data.train=pets run.dir=pets/runs/a";
    run_expecting(75, "%s run.stop_after_steps=1", command);
    const Outcome *outcome = run_expecting(0, "%s", command);
    assert_contains(outcome->out, "resuming after step 1");
    assert_contains(outcome->out, "in 2 classes");
    assert_contains(run_expecting(2, "mkdir pets/dog; %s2", command)->err,
                    "pets/dog has no images");
}

static void a_folder_may_have_any_name(void **state) {
    (void)state;
    write_noise_folders("breads/nan breads/pita letters/A letters/a letters/B letters/b", 3,
                        COLOUR);
    assert_contains(train("data.train=breads")->out, "in 2 classes");
    assert_contains(train("data.train=letters data.val=letters")->out, "in 4 classes");
    run_expecting(0, "cohort pack letters letters.h5; cohort pack breads breads.h5");
    assert_contains(train("data.train=letters.h5")->out, "in 4 classes");
    assert_contains(train("data.train=breads.h5")->out, "in 2 classes");
}

static void a_class_may_have_one_image(void **state) {
    (void)state;
    write_noise_folders("s/a s/b s/c s/d s/e s/f s/g s/h s/i s/j", 1, COLOUR);
    run_expecting(0, "cd s; for c in *; do echo s/$c/0.png,$c; done >../list.csv");
    const char *expected = "10 training and 0 validation examples of 8×8×3 in 10 classes";
    assert_contains(train("data.train=s")->out, expected);
    assert_contains(train("data.train=list.csv")->out, expected);
}

static void a_validation_set_may_be_darker(void **state) {
    (void)state;
    python("for kind, white in dict(u1=255, u2=65535, f4=1).items():\n"
           "    for name, light in dict(day=1, dusk=0.3, night=0.1).items():\n"
           "        x = random.random((40, 8, 8, 3)) * light * white\n"
           "        save(f'{name}-{kind}.h5', images=x.astype(kind), labels=[0, 1] * 20)");
    const char *const kinds[] = {"u1", "u2", "f4"};
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        char *keys = format_text("data.train=day-%s.h5 data.val=night-%s.h5", kinds[i], kinds[i]);
        assert_no_warning(train(keys));
        assert_no_warning(run_expecting(0, "cohort eval run/checkpoint.h5"));
        assert_no_warning(
            run_expecting(0, "cohort eval run/checkpoint.h5 data.val=dusk-%s.h5", kinds[i]));
        free(keys);
    }
}

static void images_that_are_much_alike_are_held_out_one_by_one(void **state) {
    (void)state;
    const Outcome *outcome = train("data.train=" FASHION_MNIST " data.val_fraction=0.1");
    assert_no_warning(outcome);
    const char *counts = strstr(outcome->out, " training and ");
    assert_non_null(counts);
    assert_near(strtod(counts + strlen(" training and "), NULL), 1000, 20);
}

static void the_training_set_may_be_scored(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 4, COLOUR);
    const Outcome *outcome = train("data.train=set data.val=set");
    assert_contains(outcome->out, "8 training and 8 validation examples");
    assert_true(strstr(outcome->out, "training score") || strstr(outcome->err, "training score"));
    json_t *scores = parse_json(run_expecting(0, "cohort eval run/checkpoint.h5 --json")->out);
    assert_near(number_in(scores, "count"), 8, 0);
    json_decref(scores);
}

static void ranks_need_no_device_count(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 8, COLOUR);
    assert_no_warning(run_expecting(0, "mpirun -np 4 cohort train " SMALL_JOB
                                       "train.steps=1 run.dir=run data.train=set"));
    assert_contains(run_expecting(0, "cat run/config.yaml")->out, "devices: 4\n");
}

static void an_export_may_be_repeated(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 2, COLOUR);
    train("data.train=set");
    const char *const names[] = {"model.onnx", "model.safetensors"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        run_expecting(0, "cohort export run/checkpoint.h5 %s; cp %s first", names[i], names[i]);
        assert_no_warning(run_expecting(0, "cohort export run/checkpoint.h5 %s", names[i]));
        assert_true(same_bytes(names[i], "first"));
    }
}

/* Small stand-ins for the data and the weights, where the shipped configs look for them. */
static void write_stand_ins(void) {
    python("import os\n"
           "from PIL import Image\n"
           "def write(path, x):\n"
           "    os.makedirs(os.path.dirname(path), exist_ok=True)\n"
           "    Image.fromarray(np.uint8(x)).save(path)\n"
           "def photo(*shape): return random.integers(0, 256, (*shape, 3), np.uint8)\n"
           "for part, count in dict(train=20, val=2).items():\n"
           "    for i in range(count):\n"
           "        write(f'data/camvid/{part}/images/{i}.png', photo(36, 48))\n"
           "        write(f'data/camvid/{part}/masks/{i}.png', np.tile(range(12), (36, 4)))\n"
           "        for label in 'ab':\n"
           "            write(f'data/photos/{part}/{label}/{i}.png', photo(18, 32))\n"
           "for name, count in {'train': 160, 'test': 20, 'test-hazy': 20}.items():\n"
           "    x = photo(count, 8, 8)\n"
           "    x = x // 2 + 96 if 'hazy' in name else x\n"
           "    save(f'data/cifar10-{name}.h5', images=x, labels=np.arange(count) % 10)");
    run_expecting(0, "cohort train /dev/null model.arch=resnet18 model.width=0.125 " IMAGENET
                     "data.train=data/cifar10-train.h5 train.steps=1 run.threads=1 run.dir=first;"
                     "mkdir data/timm; cp first/checkpoint.h5 data/timm/resnet18.a1_in1k;"
                     "cp first/checkpoint.h5 data/timm/resnet50.a1_in1k;"
                     "cp first/checkpoint.h5 data/timm/mobilenetv3_small_100.lamb_in1k;"
                     "ln -s photos data/clothing;"
                     "cohort export first/checkpoint.h5 data/resnet18.safetensors;"
                     "ln -s train data/camvid/thinned; ln -s photos data/imagenet");
}

#define SMALL_CIFAR "data.train=data/cifar10-train.h5 data.val=data/cifar10-test.h5"

/* What fits a config to the stand-ins, or keeps it short. */
static const char *shortcut_for(const char *name) {
    static const char *const shortcuts[][2] = {
        {"cifar10-fast.yaml", SMALL_CIFAR " batch.devices=2"},
        {"cifar10-resnet20.yaml", SMALL_CIFAR},
        {"fashion-mnist.yaml", SMALL_CIFAR},
        {"buffers.yaml", "train.steps=50 model.width=0.25"}, /* until the statistics settle */
        {"camvid-people.yaml", "data.size=32"},
        {"imagenet-resnet50.yaml", "batch.devices=1 model.width=0.125 model.blocks=[1,1,1,1]"},
    };
    for (int i = 0; i < COUNT_OF(shortcuts); i++)
        if (strcmp(name, shortcuts[i][0]) == 0)
            return shortcuts[i][1];
    return "";
}

static void the_shipped_configs_run_without_a_warning(void **state) {
    (void)state;
    write_stand_ins();
    glob_t files;
    assert_int_equal(glob(SOURCE_DIR "/configs/*.yaml", 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *path = files.gl_pathv[i], *name = strrchr(path, '/') + 1;
        char *text = read_bytes(path, NULL);
        bool is_sweep = strstr(text, "\ngrid:");
        bool studies_batches =
            is_sweep && (strstr(text, "batch.per_device") || strstr(text, "by_class"));
        free(text);
        if (!studies_batches)
            assert_no_warning(run_expecting(0, "cohort %s %s %s %s run.threads=1",
                                            is_sweep ? "sweep" : "train", path,
                                            is_sweep ? "" : "train.steps=1", shortcut_for(name)));
    }
    globfree(&files);
}

/* The classes differ only in the outer eighths of a 16:9 photo. */
static void the_photo_recipe_keeps_the_whole_image(void **state) {
    (void)state;
    python("import os\n"
           "from PIL import Image\n"
           "for label, side in dict(left=np.s_[:4], right=np.s_[-4:]).items():\n"
           "    os.makedirs('wide/' + label)\n"
           "    for i in range(40):\n"
           "        x = random.integers(0, 128, (18, 32, 3), np.uint8)\n"
           "        x[:, side] += 127\n"
           "        Image.fromarray(x).save(f'wide/{label}/{i}.png')");
    run_expecting(0, "cohort train " SOURCE_DIR "/configs/photos.yaml data.train=wide "
                     "model.init=none model.arch=mlp norm.type=none optim.lr=1e-4 run.threads=1 "
                     "run.dir=run");
    json_t *scores = parse_json(run_expecting(0, "cohort eval run/best.h5 --json")->out);
    assert_near(number_in(scores, "top1"), 100, 0);
    json_decref(scores);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(classes_may_have_subfolders),
        scratch_test(the_run_folder_may_lie_among_the_classes),
        scratch_test(a_folder_may_have_any_name),
        scratch_test(a_class_may_have_one_image),
        scratch_test(a_validation_set_may_be_darker),
        scratch_test(images_that_are_much_alike_are_held_out_one_by_one),
        scratch_test(the_training_set_may_be_scored),
        scratch_test(ranks_need_no_device_count),
        scratch_test(an_export_may_be_repeated),
        scratch_test(the_shipped_configs_run_without_a_warning),
        scratch_test(the_photo_recipe_keeps_the_whole_image),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
