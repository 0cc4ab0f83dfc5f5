/* Masks as people have them. make_masks.py writes the sets, once for all the tests. */
#include "commands.h"

#include "base/memory.h"
#include "data/labels/class_names.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MASKS(path) .train = (path), .segments = true, UNNORMALISED
#define UNET "model.arch=resnet18 model.width=0.0625 model.decoder=unet "
#define LINES(...) \
    { (char *[]){__VA_ARGS__}, COUNT_OF(((char *[]){__VA_ARGS__})) }
#define COLOURS LINES("sea 9 0 200", "tree 0 128 0", "road 70 70 70", "ignore 224 224 192")

typedef struct {
    Shape shape;
    real *image;
    Target target;
} Example;

static Example load_example(const Data *data, Draw draw, int position) {
    Example example = {.shape = data_shape_at(data, &data->train, &draw, position)};
    example.image = allocate(shape_size(example.shape), sizeof(real));
    Error error;
    if (data_load(data, &data->train, &draw, &position, 1, example.image, &example.target, &error))
        fail_msg("%s", error.message);
    return example;
}

static void example_free(Example *example) {
    free(example->image);
    targets_release(&example->target, 1);
}

/* The label that a pixel's colour stands for. Padding is black. */
static int label_shown(const real *pixel) {
    int label = (int)lround(pixel[0] * 255.0 / 20);
    return label == 3 || pixel[1] == 0 ? IGNORED : label;
}

/* Each mask must be what its image shows, in every pixel. */
static const Opened *check_set(DataConfig config, int classes, Draw draw) {
    const Opened *opened = open_data(config);
    const Data *data = &opened->data;
    assert_int_equal(data->classes, classes);
    for (int i = 0; i < data->train.count; i++) {
        Example example = load_example(data, draw, i);
        assert_int_equal(example.target.height, example.shape.height);
        assert_int_equal(example.target.width, example.shape.width);
        for (size_t p = 0; p < shape_size(example.shape) / 3; p++)
            if (example.target.mask[p] != label_shown(example.image + 3 * p))
                fail_msg("%s, example %d: pixel %zu has the label %d", config.train, i, p,
                         example.target.mask[p]);
        example_free(&example);
    }
    return opened;
}

static void check_plain(DataConfig config, int classes) {
    check_set(config, classes, (Draw){0});
}

static void every_form_of_file_gives_the_same_labels(void **state) {
    (void)state;
    char *const SETS[] = {"grey",         "grey-16",     "grey-as-rgb", "grey-with-alpha",
                          "palette",      "palette-bmp", "pgm",         "palette-of-2-bits",
                          "palette-tiff", "tiff-32",     "tiff-float",  "list.csv",
                          "plain.csv",    "bytes.h5"};
    for (int i = 0; i < COUNT_OF(SETS); i++)
        check_plain((DataConfig){MASKS(SETS[i])}, 3);
    check_plain((DataConfig){MASKS("sizes"), .size.side = 9}, 3);
    check_plain((DataConfig){MASKS("signed.h5"), .ignore_label = {true, true, -1}}, 3);
    check_plain((DataConfig){MASKS("void-is-3"), .ignore_label = {true, true, 3}}, 3);
    check_plain((DataConfig){MASKS("from-10"), .classes = LINES("10", "20", "30")}, 3);
}

static void masks_of_0_and_255_are_two_classes(void **state) {
    (void)state;
    assert_false(
        check_set((DataConfig){MASKS("binary")}, 2, (Draw){0})->config.ignore_label.exists);
    check_plain((DataConfig){MASKS("binary"), .classes = LINES("skin", "mole")}, 2);
    check_plain((DataConfig){MASKS("binary"), .foreground.is_nonzero = true,
                             .classes = LINES("id,name", "0,skin", "1,mole")},
                2);
    check_plain((DataConfig){MASKS("one-bit")}, 2);
    check_plain((DataConfig){MASKS("one-bit-tiff")}, 2);
    assert_contains(train_one_step(0, UNET "data.train=binary"), "data.ignore_label=none");
    assert_contains(run_expecting(0, "cat run/config.yaml")->out, "ignore_label: none");
    /* Having seen only 0 and 1, `auto` would ignore all of the other set's foreground. */
    assert_contains(train_one_step(2, UNET "data.train=one-bit data.val=binary"),
                    "set data.ignore_label=none");
    train_one_step(0, UNET "data.train=one-bit");
    assert_contains(run_expecting(2, "cohort eval run/checkpoint.h5 data.val=binary")->err,
                    "set data.ignore_label=none");
    const Data *data =
        &open_data((DataConfig){MASKS("one-bit"), .val = "binary", .ignore_label.is_decided = true})
             ->data;
    assert_near(data->val.class_sizes[0] + data->val.class_sizes[1], 4 * 20 * 28, 0);
}

static void a_class_drawn_in_white_is_never_ignored(void **state) {
    (void)state;
    const struct {
        DataConfig config;
        const char *cause;
    } CASES[] = {
        {{MASKS("binary-in-two-ways")}, "masks/2.png: it holds 1, while 3 other masks hold only"},
        {{MASKS("binary-in-two-ways"), .classes = LINES("skin", "mole")},
         "one value for the class"},
        {{MASKS("binary-in-two-ways"), .ignore_label.is_decided = true}, "do not count from 0"},
        {{MASKS("grey"), .val = "binary"}, "only 0 and 255"},
        {{MASKS("shades")}, "'data.classes=[0,128,255]'"},
        {{MASKS("shades"), .classes = LINES("0", "128")}, "'data.classes=[0,128,255]'"},
        {{MASKS("shades"), .ignore_label.is_decided = true}, "'data.classes=[0,128,255]'"},
        {{MASKS("specks-of-127")}, "masks/2.png: it holds 127, though all but 9 pixels"},
        {{MASKS("specks-of-1")}, "masks/2.png: it holds 1"},
        {{MASKS("from-10")}, "'data.classes=[10,20,30]'"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++)
        assert_contains(refusal(CASES[i].config), CASES[i].cause);
    check_plain((DataConfig){MASKS("shades"), .classes = LINES("0", "128", "255")}, 3);
    check_plain((DataConfig){MASKS("specks-of-127"), .ignore_label = {true, true, 127}}, 2);
    check_plain((DataConfig){MASKS("binary-with-void")}, 2);
    open_data((DataConfig){MASKS("binary-in-two-ways"), .ignore_label = {true, true, 255}});
    /* A stored run goes on as it began. */
    DataRequest stored = {.train = true, .began_with = RELEASE_0_2};
    assert_int_equal(open_with((DataConfig){MASKS("shades")}, stored)->data.classes, 129);
}

static void names_count_from_1_where_the_masks_do(void **state) {
    (void)state;
    const double VALUES[] = {1, 2, 3};
    DataConfig config = {MASKS("from-1"), .classes = LINES("a", "b", "c")};
    assert_memory_equal(check_set(config, 3, (Draw){0})->data.class_values.values, VALUES,
                        sizeof VALUES);
    config.train = "void-is-0";
    assert_contains(refusal(config), "set data.ignore_label=0");
    config.ignore_label = (OptionalLabel){true, true, 0};
    check_plain(config, 3);

    /* By themselves, these could count from 0. */
    config.val = "only-1-and-2";
    const double *sizes = open_data(config)->data.val.class_sizes;
    assert_true(sizes[0] > 0 && sizes[1] > 0 && sizes[2] == 0);
    DataRequest scoring = {.val = true,
                           .classes = 3,
                           .model = {.names = config.classes, .values = {(double *)VALUES, 3}}};
    sizes = open_with(config, scoring)->data.val.class_sizes;
    assert_true(sizes[0] > 0 && sizes[1] > 0 && sizes[2] == 0);
}

static void eval_and_predict_keep_the_values_that_training_found(void **state) {
    (void)state;
    train_one_step(0, UNET "data.train=from-1 data.classes=[a,b,c]");
    run_expecting(0, "cohort eval run/checkpoint.h5 data.val=only-1-and-2 --json >few.json && "
                     "cohort predict run/checkpoint.h5 from-1/images --out ones");
    python("import json\nfrom PIL import Image\n"
           "counts = [row['count'] for row in json.load(open('few.json'))['per_class']]\n"
           "assert counts[0] and counts[1] and not counts[2], counts\n"
           "assert set(np.unique(Image.open('ones/0.png'))) <= {1, 2, 3}");
    assert_contains(run_expecting(2, "cohort eval run/checkpoint.h5 data.val=palette")->err,
                    "it holds 0, which is the id of no class");
}

static void class_files_load_by_their_ids(void **state) {
    (void)state;
    static const char *const FILES[][2] = {
        {"colour",
         "id,name,r,g,b\n0,sea,9,0,200\n1,tree,0,128,0\n2,road,70,70,70\n255,void,224,224,192"},
        {"colour",
         "name,id,r,g,b\nroad,2,70,70,70\n\nsea,0,9,0,200\ntree,1,0,128,0\nignore,,224,224,192"},
        {"grey", "name,id,r,g,b\nroad,2,70,70,70\n,,,,\nsea,0,9,0,200\n# green\ntree,1,0,128,0\n"},
        {"grey", "# name,r,g,b,id\nroad,70,70,70,2\nsea,9,0,200,0\ntree,0,128,0,1\n"},
        {"colour", "2 road 70 70 70\n0 sea 9 0 200\n1 tree 0 128 0\n3 ignore 224 224 192\n"},
        {"colour", "# "
                   "label:color_rgb:parts:actions\nsea:9,0,200::\ntree:0,128,0::\nroad:70,70,70::"
                   "\nignore:224,224,192::\n"},
        {"colour", "id,class,color\n5,sea,#0900c8\n7,tree,\"0,128,0\"\n9,road,(70, 70, "
                   "70)\n0,ignore,e0e0c0\n"},
        {"shades", "Pixel Value, Class\n255, road\n0, sea\n128, tree\n"},
        {"grey", "nom,numero,r,g,b\nroad,2,70,70,70\nsea,0,9,0,200\ntree,1,0,128,0\n"},
        {"grey", "Klasse;Wert\nroad;2\nsea;0\ntree;1\n"},
        {"grey", "2 -> road\n0 -> sea\n1 -> tree\n"},
        {"grey", "# label:color_rgb:parts:actions\nsea:9,0,200::\ntree:0,128,0::\n"
                 "road:70,70,70:lane,kerb:\n"},
        {"from-10", "10,sea\n30,road\n20,tree\n"},
        {"void-is-0", "0=ignore\n1=sea\n2=tree\n3=road\n"},
    };
    for (int i = 0; i < COUNT_OF(FILES); i++) {
        DataConfig config = {MASKS((char *)FILES[i][0])};
        Error error;
        write_text("classes.csv", FILES[i][1]);
        assert_int_equal(class_names_read(&config.classes, "classes.csv", &error), STATUS_OK);
        const char *names = class_names_text(&check_set(config, 3, (Draw){0})->data.class_names, 3);
        assert_string_equal(names, "sea, tree, road");
        close_opened();
        strings_free(&config.classes);
    }
    assert_contains(refusal((DataConfig){MASKS("grey"), .classes = LINES("1,a", "2,b", "3,c")}),
                    "it holds 0, which is the id of no class");

    /* Release 0.2 took the rows in their order. */
    DataConfig stored = {MASKS("grey"),
                         .classes = LINES("name,id,r,g,b", "c,2,0,0,2", "a,0,0,0,0", "b,1,0,0,1")};
    DataRequest request = {.train = true, .began_with = RELEASE_0_2};
    assert_string_equal(open_with(stored, request)->data.class_names.items[0], "c");
}

static void palettes_that_differ_go_by_their_colours_or_are_refused(void **state) {
    (void)state;
    check_plain((DataConfig){MASKS("quantised"), .classes = COLOURS}, 3);
    const char *message = refusal((DataConfig){MASKS("quantised")});
    assert_contains(message, "its palette shows index");
    assert_contains(message, "quantised/masks/0.png");
    assert_contains(
        refusal((DataConfig){MASKS("quantised"), .classes = LINES("0,a", "1,b", "2,c", "3,d")}),
        "its palette shows index");
    assert_contains(
        refusal((DataConfig){MASKS("quantised"),
                             .classes = LINES("sea 9 0 200", "tree 0 128 0", "road 70 70 70")}),
        "its colour 224 224 192 is no class");
    assert_contains(refusal((DataConfig){MASKS("palette"), .val = "other-palette"}),
                    "to go by the indices");
    check_plain((DataConfig){MASKS("palette"), .val = "other-palette",
                             .classes = LINES("0,a", "1,b", "2,c")},
                3);
    /* Each rank sees one palette. */
    assert_contains(
        run_expecting(2, "mpirun -np 2 cohort train " SMALL_JOB UNET
                         "train.steps=1 run.dir=two data.train=palette data.val=other-palette")
            ->err,
        "its palette shows index");
}

static void eval_refuses_a_palette_that_contradicts_the_training(void **state) {
    (void)state;
    python("from PIL import Image\n"
           "import os\n"
           "colours = np.uint8([[200, 0, 0], [0, 200, 0], [0, 0, 200]])\n"
           "for name, order, shade in [('taught', [0, 1, 2], 1), ('alike', [0, 1, 2], 1),\n"
           "                           ('darker', [0, 1, 2], 2), ('swapped', [0, 2, 1], 1)]:\n"
           "    os.makedirs(name + '/images'), os.makedirs(name + '/masks')\n"
           "    for i in range(4):\n"
           "        image = random.integers(0, 256, (16, 16), np.uint8)\n"
           "        Image.fromarray(image).save(f'{name}/images/{i}.png')\n"
           "        mask = Image.fromarray(np.uint8(order)[image // 86])\n"
           "        mask.putpalette((colours[order] // shade).tobytes())\n"
           "        mask.save(f'{name}/masks/{i}.png')");
    train_one_step(0, UNET "data.train=taught");
#define EVAL "cohort eval run/checkpoint.h5 data.val="
    run_expecting(0, EVAL "alike && " EVAL "darker");
    assert_contains(run_expecting(2, EVAL "swapped")->err,
                    "the colour 0 0 200 the index 1, but the model's training masks gave it 2");
    write_text("colours.txt", "red 200 0 0\ngreen 0 200 0\nblue 0 0 200\n");
    write_text("ids.txt", "0,red\n1,green\n2,blue\n");
    run_expecting(0,
                  EVAL "swapped data.classes=colours.txt && " EVAL "swapped data.classes=ids.txt");
}

static void two_classes_are_never_taken_for_one(void **state) {
    (void)state;
    assert_contains(train_one_step(2, UNET "data.train=binary model.classes=1"), "leave it out");
    assert_contains(refusal((DataConfig){MASKS("binary-16")}), "data.classes=[0,65535]");
    check_plain((DataConfig){MASKS("binary-16"), .classes = LINES("0", "65535")}, 2);
}

static void colour_masks_go_by_the_class_file(void **state) {
    (void)state;
    const DataConfig CONFIGS[] = {
        {MASKS("colour"), .classes = COLOURS},
        {MASKS("palette"), .classes = COLOURS},
        {MASKS("colour-with-alpha"),
         .classes = LINES("name,r,g,b", "Ignore,224,224,192", "\"sea\",9,0,200", "tree,0,128,0",
                          "road,70,70,70")},
        {MASKS("colour"),
         .classes = LINES("9 0 200\tsea", "0 128 0\ttree", "70 70 70 road", "224 224 192 ignore")},
        {MASKS("colour"), .classes = LINES("sea:9,0,200::", "tree:0,128,0::", "road:70,70,70::",
                                           "ignore:224,224,192::")},
        {MASKS("colour"),
         .classes = LINES("Class_ID;Blue;Label;Green;Red;note", "0;200.0;sea;0;9;x",
                          "1;0;\"tree; old\";128;0;y", "2;70;road;70;70", "3;192;ignore;224;224")},
    };
    for (int i = 0; i < COUNT_OF(CONFIGS); i++)
        assert_string_equal(check_set(CONFIGS[i], 3, (Draw){0})->data.class_names.items[0], "sea");
}

static void exif_never_parts_an_image_from_its_mask(void **state) {
    (void)state;
    char *const SETS[] = {"both-tagged", "on-stored", "on-upright"};
    for (int i = 0; i < COUNT_OF(SETS); i++)
        check_plain((DataConfig){MASKS(SETS[i]), .exif_orientation = true, .size.side = 9}, 3);
    assert_contains(refusal((DataConfig){MASKS("half-turn"), .exif_orientation = true}),
                    "data.exif_orientation=false");
    check_plain((DataConfig){MASKS("half-turn")}, 3);
    assert_contains(refusal((DataConfig){MASKS("tiff-turn")}), "a TIFF is always turned");
    check_plain((DataConfig){MASKS("both-tagged")}, 3);
}

static void masks_follow_cuts_turns_and_flips(void **state) {
    (void)state;
    unsigned moves =
        1 << AUGMENT_CROP | 1 << AUGMENT_ROTATE | 1 << AUGMENT_FLIP | 1 << AUGMENT_VFLIP;
    for (int epoch = 0; epoch < 8; epoch++)
        check_set(
            (DataConfig){MASKS("sizes"), .size = {0, 24, 30}, .augment.set = epoch ? moves : 0}, 3,
            (Draw){.augment = true, .epoch = epoch});
}

/* Scaling blends an image's pixels, and trivial_augment may change their colours. So here class 1
 * is white and class 0 is dark, in squares. A mask that is off by a pixel differs in 1 of 8. */
static void masks_follow_scaling_and_trivial_augment(void **state) {
    (void)state;
    uint8_t pixels[40][48], labels[40][48];
    for (int y = 0; y < 40; y++)
        for (int x = 0; x < 48; x++)
            pixels[y][x] = 40 + 80 * (labels[y][x] = (y / 8 + x / 8) % 2);
    write_png("squares/images/0.png", &(Image){{40, 48, 1}, SAMPLE_U8, pixels}, 0);
    write_png("squares/masks/0.png", &(Image){{40, 48, 1}, SAMPLE_U8, labels}, 0);
    const unsigned SETS[] = {1 << AUGMENT_SCALE | 1 << AUGMENT_CROP, 1 << AUGMENT_RESIZED_CROP,
                             1 << AUGMENT_TRIVIAL};
    for (int i = 0; i < COUNT_OF(SETS); i++) {
        const Opened *opened =
            open_data((DataConfig){MASKS("squares"), .size = {0, 32, 36}, .augment.set = SETS[i]});
        double wrong = 0, all = 0;
        for (int epoch = 0; epoch < 60; epoch++) {
            Example example =
                load_example(&opened->data, (Draw){.augment = true, .epoch = epoch}, 0);
            size_t size = shape_size(example.shape);
            double sums[2] = {0}, counts[2] = {0};
            const uint16_t *mask = example.target.mask;
            for (size_t p = 0; p < size; p++)
                if (mask[p] == IGNORED) {
                    assert_near(example.image[p], 0, 0);
                } else {
                    sums[mask[p]] += example.image[p];
                    counts[mask[p]]++;
                }
            double dark = sums[0] / counts[0], light = sums[1] / counts[1];
            for (size_t p = 0; p < size && fabs(light - dark) > 0.05; p++, all++)
                wrong += mask[p] != IGNORED && mask[p] != (fabs(example.image[p] - light) <
                                                           fabs(example.image[p] - dark));
            example_free(&example);
        }
        assert_true(all > 50 * 32 * 36);
        assert_near(wrong / all, 0, 0.015);
    }
}

static void masks_are_resized_as_by_pillows_nearest(void **state) {
    (void)state;
    const Size SIZES[] = {{0, 10, 21}, {0, 15, 6}, {0, 50, 42}, {0, 30, 98}};
    for (const Size *size = SIZES; size < SIZES + COUNT_OF(SIZES); size++) {
        const Opened *opened = open_data((DataConfig){MASKS("grey"), .resize = *size});
        Example example = load_example(&opened->data, (Draw){.augment = true}, 0);
        char *path = format_text("nearest-%dx%d", size->height, size->width);
        uint8_t *expected = (uint8_t *)read_bytes(path, NULL);
        for (int p = 0; p < size->height * size->width; p++)
            assert_int_equal(example.target.mask[p], expected[p] == 255 ? IGNORED : expected[p]);
        example_free(&example);
        free(expected);
        free(path);
    }
}

static void a_faulty_mask_is_named(void **state) {
    (void)state;
    const struct {
        DataConfig config;
        const char *file, *cause;
    } CASES[] = {
        {{MASKS("missing")}, "missing/masks/2.png", "is missing"},
        {{MASKS("resized")}, "resized/masks/2.png", "it is 14 wide and 10 high"},
        {{MASKS("jpeg")}, "jpeg/masks/2.jpg", "smeared"},
        {{MASKS("stray"), .classes = LINES("a", "b", "c")}, "stray/masks/2.png", "holds 7"},
        {{MASKS("fraction")}, "fraction/masks/2.tif", ".5, which is no class"},
        {{MASKS("twice")}, "twice/masks/2.tif", "differ only in their endings"},
        {{MASKS("blurred")}, "blurred/masks/0.png", "scaled with a filter"},
        {{MASKS("all-ignored"), .classes = LINES("a", "b", "c")}, "all-ignored", "is ignored"},
        {{MASKS("colour")}, "colour/masks/0.png", "a name, R, G and B"},
        {{MASKS("colour"), .classes = LINES("sea 9 0 200", "tree 0 128 0", "ignore 224 224 192")},
         "colour/masks/0.png",
         "70 70 70"},
        {{MASKS("signed.h5")}, "the mask of example 0", "data.ignore_label=-1"},
        {{MASKS("colour"), .classes = LINES("sea 9 0 200", "tree 0 128")}, "tree", "none for"},
        {{.train = "grey"}, "grey", "model.decoder=unet"},
    };
    for (int i = 0; i < COUNT_OF(CASES); i++) {
        const char *message = refusal(CASES[i].config);
        assert_contains(message, CASES[i].file);
        assert_contains(message, CASES[i].cause);
    }
    assert_int_equal(open_data((DataConfig){MASKS("suffix")})->data.train.count, 4);
    DataConfig skipping = {MASKS("missing"), .skip_unreadable = true};
    assert_int_equal(check_set(skipping, 3, (Draw){0})->data.train.count, 3);
}

static void the_audit_speaks_only_of_suspicious_masks(void **state) {
    (void)state;
    assert_contains(train_one_step(2, UNET "data.train=one-class"), "a single class");
    assert_warns(train_one_step(0, UNET "data.train=stray"), "stray/masks/2.png: it holds 7");
    assert_contains(train_one_step(2, UNET "data.train=sizes data.size=16"), "add crop");
    assert_null(strstr(train_one_step(0, UNET "data.train=grey data.val=sizes"), "warning"));
    assert_contains(run_expecting(0, "cohort eval run/checkpoint.h5 --json")->out, "\"count\": 4");
}

static void explain_finds_a_class_that_few_masks_have(void **state) {
    (void)state;
    python("y = np.zeros((64, 12, 12), np.uint8); y[:, 0] = 1; y[33, 1] = 2\n"
           "save('rare.h5', images=random.integers(0, 256, (64, 12, 12, 3), np.uint8), labels=y)");
    run_expecting(0, "cohort explain " SMALL_JOB UNET
                     "data.train=rare.h5 'loss.class_weights=[1,1,1]'");
}

static void pack_keeps_what_the_masks_mean(void **state) {
    (void)state;
    write_text("colours.txt", "sea 9 0 200\ntree 0 128 0\nroad 70 70 70\nignore 224 224 192\n");
    run_expecting(0, "cohort pack colour colour.h5 data.classes=colours.txt && "
                     "cohort pack binary binary.h5 && cohort pack list.csv list.h5 && "
                     "cohort pack void-is-3 void.h5 data.ignore_label=3 && "
                     "cohort pack from-10 ten.h5 'data.classes=[10,20,30]' && "
                     "cohort pack sizes sizes.h5 'data.resize=[12,14]'");
    const Opened *opened = check_set((DataConfig){MASKS("colour.h5")}, 3, (Draw){0});
    assert_string_equal(opened->data.class_names.items[2], "road");
    run_expecting(0, "cohort pack colour two.h5 data.classes=colours.txt data.ignore_label=2");
    python("a, b = (h5py.File(f'{name}.h5')['labels'][()] for name in ('colour', 'two'))\n"
           "assert (a == 255).any() and (np.where(a == 255, 2, a) == b).all()");
    check_plain((DataConfig){MASKS("binary.h5")}, 2);
    check_plain((DataConfig){MASKS("list.h5")}, 3);
    check_plain((DataConfig){MASKS("void.h5")}, 3);
    check_plain((DataConfig){MASKS("void.h5"), .ignore_label = {true, true, 3}}, 3);
    check_plain((DataConfig){MASKS("ten.h5"), .classes = LINES("10", "20", "30")}, 3);
    train_one_step(0, UNET "data.train=sizes.h5 'data.mean=[0]' 'data.std=[1]'");
    run_expecting(0, "mv run packed");
    train_one_step(0, UNET "data.train=sizes 'data.resize=[12,14]' 'data.mean=[0]' 'data.std=[1]'");
    python("a, b = (h5py.File(f'{run}/checkpoint.h5')['parameters'] for run in ('run', 'packed'))\n"
           "assert all((a[name][()] == b[name][()]).all() for name in a)");
}

static int write_sets(void **state) {
    enter_scratch(state);
    return run("python '%s/tests/data/make_masks.py'", SOURCE_DIR)->status;
}

static int remove_sets(void **state) {
    close_opened();
    return leave_scratch(state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_of_file_gives_the_same_labels),
        cmocka_unit_test(masks_of_0_and_255_are_two_classes),
        cmocka_unit_test(a_class_drawn_in_white_is_never_ignored),
        cmocka_unit_test(names_count_from_1_where_the_masks_do),
        cmocka_unit_test(eval_and_predict_keep_the_values_that_training_found),
        cmocka_unit_test(class_files_load_by_their_ids),
        cmocka_unit_test(palettes_that_differ_go_by_their_colours_or_are_refused),
        cmocka_unit_test(eval_refuses_a_palette_that_contradicts_the_training),
        cmocka_unit_test(two_classes_are_never_taken_for_one),
        cmocka_unit_test(colour_masks_go_by_the_class_file),
        cmocka_unit_test(exif_never_parts_an_image_from_its_mask),
        cmocka_unit_test(masks_follow_cuts_turns_and_flips),
        cmocka_unit_test(masks_follow_scaling_and_trivial_augment),
        cmocka_unit_test(masks_are_resized_as_by_pillows_nearest),
        cmocka_unit_test(a_faulty_mask_is_named),
        cmocka_unit_test(the_audit_speaks_only_of_suspicious_masks),
        cmocka_unit_test(explain_finds_a_class_that_few_masks_have),
        cmocka_unit_test(pack_keeps_what_the_masks_mean),
    };
    return cmocka_run_group_tests(tests, write_sets, remove_sets);
}
