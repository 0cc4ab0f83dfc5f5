/* Segmentation sets as they are published, and GIF. */
#include "commands.h"

#include "data/decode/decode.h"

#define UNET                                                                            \
    "/dev/null model.arch=resnet18 model.width=0.125 model.decoder=unet run.threads=1 " \
    "batch.per_device=2 "
#define MAKE_LAYOUTS "python " SOURCE_DIR "/tests/data/make_layouts.py"

static void published_layouts_load(void **state) {
    (void)state;
    run_expecting(0, MAKE_LAYOUTS);
    const char *cases[][3] = {
        {"voc data.val=voc", "4 training and 2 validation", "33.3"},
        {"voc data.val_split=val data.foreground=[2]", "4 training and 2 validation", "33.3"},
        {"voc data.split=[train,val] data.foreground=nonzero data.ignore_label=255", "6 training",
         "33.3"},
        {"ade data.val=ade", "4 training and 2 validation", "25.0"},
        {"ade data.split=all", "6 training", "25.0"},
        {"ade data.images=images/training data.masks=annotations/training "
         "data.val_images=images/validation "
         "data.val_masks=annotations/validation",
         "4 training and 2 validation", "25.0"},
        {"cityscapes data.val=cityscapes data.images=leftImg8bit "
         "'data.masks=gtFine/*_labelIds.png' "
         "data.foreground=[24]",
         "4 training and 2 validation", "25.0"},
        {"drive data.masks=1st_manual", "6 training", "25.0"},
        {"carvana data.images=train data.masks=train_masks", "6 training", "25.0"},
        {"kvasir data.foreground=nonzero", "6 training", "25.0"},
        {"penn data.images=PNGImages data.masks=PedMasks data.foreground=nonzero", "6 training",
         "25.0"},
        {"pets data.masks=annotations/trimaps data.foreground=1 data.classes=[rest,pet]",
         "6 training", "25.0"},
        {"lgg data.val_fraction=0.3 'data.group_by=(TCGA_[0-9])'", "4 training and 2 validation",
         "25.0"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const Outcome *outcome =
            run_expecting(0, "cohort preview " UNET "p.png data.train=%s", cases[i][0]);
        assert_contains(outcome->out, cases[i][1]);
        assert_contains(outcome->out, cases[i][2]);
        assert_int_equal(count_occurrences(outcome->err, "warning"), 0);
    }
    run_expecting(0, "cohort train " UNET
                     "train.steps=1 run.dir=r data.train=voc data.val=voc data.foreground=[2] && "
                     "cohort eval r/checkpoint.h5 | grep -q foreground && cohort predict "
                     "r/checkpoint.h5 ade --out o && "
                     "test $(ls o | wc -l) = 6 && cohort pack drive d.h5 data.masks=1st_manual");
}

static void other_layouts_are_named(void **state) {
    (void)state;
    run_expecting(0, MAKE_LAYOUTS);
    const char *cases[][2] = {
        {"drive", "has 1st_manual/, images/, mask/, and"},
        {"carvana", "data.images=FOLDER data.masks=FOLDER"},
        {"penn data.images=PNGImages data.masks=Masks", "data.masks=Masks: cannot list"},
        {"cityscapes data.images=leftImg8bit data.masks=gtFine", "a pattern such as"},
        {"voc data.split=aug", "neither voc/JPEGImages/aug/ nor"},
        {"voc data.foreground=nonzero", "data.ignore_label=none if 255 is foreground"},
        {"voc data.foreground=[9]", "no training mask"},
        {"voc data.foreground=[1] data.classes=[a,b,c]", "makes two classes"},
        {"kvasir", "data.foreground=nonzero"},
        {"alpha", "in the alpha channel"},
        {"polygons", "Polygons"},
        {"cutouts", "in the alpha channel"},
        {"runs/list.csv", "run lengths"},
        {"runs/ships.csv", "run lengths"},
        {"runs/steel.csv", "run lengths"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_contains(
            run_expecting(2, "cohort preview " UNET "p.png data.train=%s", cases[i][0])->err,
            cases[i][1]);
}

static void masks_beside_images_are_no_examples_of_a_class(void **state) {
    (void)state;
    run_expecting(0, MAKE_LAYOUTS);
    assert_contains(run_expecting(2, "cohort pack lgg p.h5")->err, "masks beside their images");
    assert_contains(run_expecting(0, "cohort pack lgg p.h5 model.decoder=unet")->out, "6 examples");
    assert_contains(run_expecting(0, "rm lgg/*/*_?.tif; cohort pack lgg p.h5")->out, "6 examples");
}

static void predict_takes_the_images_of_every_layout(void **state) {
    (void)state;
    run_expecting(0, MAKE_LAYOUTS "; cohort train " UNET "train.steps=1 run.dir=r data.train=voc");
    const struct {
        const char *source, *first;
        int count;
    } cases[] = {
        {"voc", "voc/JPEGImages/2007_0.jpg", 12},
        {"voc data.split=val", "voc/JPEGImages/2007_4.jpg", 2},
        {"ade data.split=validation", "ade/images/validation/ADE_val_4.jpg", 2},
        {"cityscapes data.images=leftImg8bit data.split=test", "cityscapes/leftImg8bit/test/", 6},
        {"carvana data.images=train", "carvana/train/0cdf_00.jpg", 6},
        {"pets", "pets/images/pug_0.jpg", 6},
        {"lgg", "lgg/TCGA_0/TCGA_0_0.tif", 6},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *out =
            run_expecting(0, "cohort predict r/checkpoint.h5 %s --out o%d", cases[i].source, i)
                ->out;
        assert_contains(out, cases[i].first);
        assert_int_equal(count_occurrences(out, "\n"), 1 + cases[i].count);
    }
    assert_contains(
        run_expecting(2, "cohort predict r/checkpoint.h5 lgg data.split=val --out o")->err,
        "name a split that the set has");
}

static void predict_writes_probabilities(void **state) {
    (void)state;
    run_expecting(0, MAKE_LAYOUTS
                  "; cohort train " UNET
                  "train.steps=2 run.dir=r data.train=voc data.size=16 data.val_resize=24 "
                  "'data.augment=[{crop: {foreground: 0.5}}]' && for again in 1 2; do "
                  "cohort predict r/checkpoint.h5 voc/JPEGImages/2007_0.jpg --out o --overlay "
                  "--probabilities || exit; done");
    python("from PIL import Image\n"
           "p = np.array([Image.open(f'o/2007_0.p{c}.png') for c in range(3)]) / 65535\n"
           "mask = np.array(Image.open('o/2007_0.png'))\n"
           "assert p.shape == (3, 32, 40) and abs(p.sum(0) - 1).max() < 1e-4 and p.std() > 0\n"
           "assert (np.take_along_axis(p, mask[None], 0) == p.max(0)).all()");
}

static void gif_gives_pillows_pixels(void **state) {
    (void)state;
    python("from PIL import Image\n"
           "photo = Image.fromarray(random.integers(0, 256, (21, 17, 3), np.uint8))\n"
           "cases = [(photo, dict(interlace=False)), (photo, {}), (photo.convert('L'), {}),\n"
           "    (photo.convert('1'), {}), (photo.quantize(9), dict(transparency=2)),\n"
           "    (photo, dict(save_all=True, append_images=[photo.rotate(180)]))]\n"
           "for i, (image, options) in enumerate(cases):\n"
           "    image.save(f'{i}.gif', **options)\n"
           "    mode = 'L' if i in (2, 3) else 'RGBA' if i == 4 else 'RGB'\n"
           "    Image.open(f'{i}.gif').convert(mode).save(f'{i}.png')\n"
           "open('cut.gif', 'wb').write(open('0.gif', 'rb').read()[:900])");
    Error error;
    Image own, expected;
    for (char gif[] = "0.gif", png[] = "0.png"; *gif < '6'; ++*gif, ++*png) {
        assert_int_equal(image_file_read(gif, &(DataConfig){.channels = 4}, &own, &error), 0);
        assert_int_equal(image_file_read(png, &(DataConfig){.channels = 4}, &expected, &error), 0);
        assert_memory_equal(&own.shape, &expected.shape, sizeof(Shape));
        assert_memory_equal(own.samples, expected.samples, image_bytes(&own));
        image_free(&own);
        image_free(&expected);
    }
    assert_int_equal(image_file_read("cut.gif", &(DataConfig){0}, &own, &error), STATUS_BAD_INPUT);
    assert_contains(error.message, "cut short");
    DataConfig stored = {.began_with = RELEASE_0_2, .skip_unreadable = true};
    assert_int_equal(image_file_read("0.gif", &stored, &own, &error), STATUS_BAD_INPUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(published_layouts_load),
        scratch_test(other_layouts_are_named),
        scratch_test(masks_beside_images_are_no_examples_of_a_class),
        scratch_test(predict_takes_the_images_of_every_layout),
        scratch_test(predict_writes_probabilities),
        scratch_test(gif_gives_pillows_pixels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
