/* What stays on one side of a split, and what a model has seen. */
#include "base/memory.h"
#include "data/fixtures.h"
#include "data/index/index.h"

#include <stdlib.h>
#include <string.h>

#define TRAIN "cohort train c.yaml "
#define OLD SOURCE_DIR "/tests/formats/1/"

static void make_set(const char *kind, const char *folder) {
    run_expecting(0, "python '%s/tests/data/make_leaks.py' %s %s", SOURCE_DIR, kind, folder);
}

/* 80 different images in x, and a job that holds out 16. */
static void write_job(void) {
    make_set("single", "x");
    write_text("c.yaml", "model: {arch: mlp, width: 0.1}\nbatch: {per_device: 4, devices: 2}\n"
                         "data: {train: x, val_fraction: 0.2}\ntrain.steps: 4\n"
                         "run: {dir: run, threads: 1}\n");
}

static void add_noise(const char *folder, int count, int first_seed) {
    for (int i = 0; i < count; i++) {
        Image image = noise_image((Shape){16, 16, 3}, SAMPLE_U8, first_seed + i);
        char *path = format_text("%s/%c/%d_0.png", folder, 'a' + i % 4, first_seed + i);
        write_png(path, &image, 0);
        free(path);
        free(image.samples);
    }
}

static const char *file_at(const Dataset *set, int example) {
    return set->source->files.items[set->members[example]];
}

/* The number that a file's name begins with. */
static int scene_at(const Dataset *set, int example) {
    return (int)strtol(strrchr(file_at(set, example), '/') + 1, NULL, 10);
}

/* How many validation images have a training image whose scene is theirs, modulo `period`. */
static int count_leaks(const Data *data, int period) {
    int leaks = 0;
    for (int v = 0; v < data->val.count; v++) {
        int t = 0;
        while (t < data->train.count &&
               scene_at(&data->train, t) % period != scene_at(&data->val, v) % period)
            t++;
        leaks += t < data->train.count;
    }
    return leaks;
}

static DataConfig holding_out(char *path, char *group_by) {
    return (DataConfig){path, .val_fraction = 0.2, .group_by = group_by, .size = {.side = 16}};
}

static void assert_seen(const char *command, int seen, int count, bool is_training_score) {
    json_t *json = parse_json(run_expecting(0, "%s", command)->out);
    assert_near(number_in(json, "seen"), seen, 0);
    assert_near(number_in(json, "count"), count, 0);
    assert_int_equal(json_is_true(json_object_get(json, "training_score")), is_training_score);
    json_decref(json);
}

static void copies_and_near_copies_stay_on_one_side(void **state) {
    (void)state;
    static const struct {
        char *kind;
        int views;
    } SETS[] = {{"copies", 2},  {"jpeg", 2},   {"smooth", 2}, {"outline", 2},
                {"resized", 2}, {"frames", 5}, {"moving", 3}};
    for (int i = 0; i < COUNT_OF(SETS); i++) {
        make_set(SETS[i].kind, SETS[i].kind);
        const Data *data = &open_data(holding_out(SETS[i].kind, NULL))->data;
        assert_int_equal(count_leaks(data, 80), 0);
        assert_int_equal(data->val.count, 16 * SETS[i].views);
        assert_int_equal(data->train.count, 64 * SETS[i].views);
    }
    assert_int_equal(count_leaks(&open_data(holding_out("copies", "none"))->data, 80), 0);
    assert_true(count_leaks(&open_data(holding_out("jpeg", "none"))->data, 80) > 16);
}

static void the_split_does_not_depend_on_names(void **state) {
    (void)state;
    make_set("single", "x");
    const Data *data = &open_data(holding_out("x", NULL))->data;
    bool held[80] = {0};
    for (int i = 0; i < data->val.count; i++)
        held[scene_at(&data->val, i)] = true;
    run_expecting(0, "mv x/a x/z; for f in x/*/?_0.png; do mv $f ${f%%/*}/0${f##*/}; done");
    data = &open_data(holding_out("x", NULL))->data;
    assert_int_equal(data->val.count, 16);
    for (int i = 0; i < data->val.count; i++)
        assert_true(held[scene_at(&data->val, i)]);
}

static void a_crowd_of_look_alikes_is_taken_apart(void **state) {
    (void)state;
    write_job();
    Image image = noise_image((Shape){16, 16, 3}, SAMPLE_U8, 0);
    for (int i = 0; i < 30; i++) {
        char *path = format_text("x/e/%d.png", 100 + i);
        ((uint8_t *)image.samples)[i] ^= 1;
        write_png(path, &image, 0);
        free(path);
    }
    free(image.samples);
    assert_contains(run_expecting(0, TRAIN)->err, "30 images form clusters too large");
    assert_seen("cat run/result.json", 0, 16 + 6, false);
}

/* Ten patients, each with eight images in two of the classes. */
static void write_patients(void) {
    write_job();
    run_expecting(0, "for f in x/*/*; do n=${f##*/}; p=$((${n%%_*} %% 10)); c=${f#x/}; c=${c%%/*};"
                     "mkdir -p nested/$c/p$p flat/$c; cp $f nested/$c/p$p; "
                     "cp $f flat/$c/${n%%_*}_p$p.png; echo nested/$c/p$p/$n,$c >>nested.csv; done");
}

static void whole_groups_are_held_out(void **state) {
    (void)state;
    write_patients();
    static char *const WAYS[][2] = {{"nested", NULL},       {"nested/", "folder"},
                                    {"nested.csv", NULL},   {"flat", "_(p\\d+)"},
                                    {"flat", "_p([\\d]+)"}, {"nested", "^./([^/]*)"}};
    for (int i = 0; i < COUNT_OF(WAYS); i++) {
        const Data *data = &open_data(holding_out(WAYS[i][0], WAYS[i][1]))->data;
        assert_int_equal(count_leaks(data, 10), 0);
        assert_int_equal(data->val.count, 16);
    }
    assert_int_equal(count_leaks(&open_data(holding_out("nested", "none"))->data, 10), 16);
    assert_contains(run_expecting(0, TRAIN "data.train=nested")->err,
                    "whole groups are held out, by folder");
    run_expecting(0, "mv nested/a/p0/* nested/a/p2"); /* four folders may be kinds */
    assert_true(count_leaks(&open_data(holding_out("nested", NULL))->data, 10) > 8);
}

static void a_list_names_its_groups_in_a_column(void **state) {
    (void)state;
    write_patients();
    run_expecting(
        0, "for h in patient_id ward; do (echo path,label,$h; for f in flat/*/*; do "
           "c=${f#flat/}; echo $f,${c%%/*},${f##*_p}; done | sed 's/.png$//') >$h.csv; done");
    assert_int_equal(count_leaks(&open_data(holding_out("patient_id.csv", NULL))->data, 10), 0);
    assert_int_equal(count_leaks(&open_data(holding_out("ward.csv", "ward"))->data, 10), 0);
    assert_int_equal(count_leaks(&open_data(holding_out("ward.csv", NULL))->data, 10), 16);
}

static void a_packed_set_keeps_its_groups(void **state) {
    (void)state;
    write_patients();
    run_expecting(0, "cohort pack nested a.h5 && cohort pack flat b.h5 'data.group_by=_(p.)'");
    uint32_t held = open_data(holding_out("nested", NULL))->data.val.fingerprint;
    assert_int_equal(open_data(holding_out("a.h5", "folder"))->data.val.fingerprint, held);
    held = open_data(holding_out("flat", "_(p.)"))->data.val.fingerprint;
    assert_int_equal(open_data(holding_out("b.h5", NULL))->data.val.fingerprint, held);
    assert_contains(refusal(holding_out("b.h5", "folder")), "pack them with that key");
}

static void groups_that_cannot_be_found_are_refused(void **state) {
    (void)state;
    write_patients();
    assert_contains(refusal(holding_out("flat", "folder")), "no folders below its classes");
    assert_contains(refusal(holding_out("nested.csv", "patient")), "no column \"patient\"");
    assert_contains(refusal(holding_out("flat", "(p[0-4])")), "finds no group in the path flat/a/");
    assert_contains(refusal(holding_out("flat", "(.*?)_")), "no lazy");
    assert_contains(refusal(holding_out("flat", "(p")), "no POSIX regular expression");
    assert_contains(refusal(holding_out("flat", "^(.)/")), "nothing to hold out");
}

static void validation_images_are_left_out_of_training(void **state) {
    (void)state;
    write_job();
    add_noise("v", 8, 100);
    run_expecting(
        0, "cp x/a/0_0.png x/a/4_0.png v/a; cp x/b/1_0.png v/c; cp x/a/0_0.png x/a/again.png");
    const Outcome *outcome = run_expecting(0, "mpirun -np 2 " TRAIN "data.val=v");
    assert_contains(outcome->out, "77 training and 11 validation examples");
    assert_int_equal(count_occurrences(outcome->err, "3 of the 11 validation images"), 1);
    assert_seen("cat run/result.json", 3, 11, false);
    run_expecting(75, TRAIN "data.val=v run.dir=stopped run.stop_after_steps=2");
    run_expecting(0, TRAIN "data.val=v run.dir=stopped");
    assert_seen("cat stopped/result.json", 3, 11, false);
    assert_seen("cohort eval run/checkpoint.h5 --json", 0, 11, false);
    assert_seen("cohort eval run/checkpoint.h5 --json data.val=x", 77, 4, false);

    run_expecting(0, "cp x/d/* v/d");
    assert_contains(run_expecting(2, TRAIN "data.val=v run.dir=other")->err,
                    "every image of the class \"d\" in x is also in v");
}

static void the_same_set_twice_gives_a_training_score(void **state) {
    (void)state;
    write_job();
    const Outcome *outcome = run_expecting(0, "cohort pack x x.h5 && " TRAIN "data.val=x.h5");
    assert_contains(outcome->out, "80 training and 80 validation examples");
    assert_contains(outcome->err, "is a training score");
    assert_seen("cat run/result.json", 80, 80, true);
    assert_seen("cohort eval run/checkpoint.h5 --json", 80, 80, true);
}

static void eval_leaves_out_what_was_trained_on_even_if_that_is_gone(void **state) {
    (void)state;
    write_job();
    run_expecting(0, TRAIN "&& mv x v");
    add_noise("v", 8, 100);
    assert_seen("mpirun -np 2 cohort eval run/checkpoint.h5 --json data.val=v", 64, 24, false);
}

static void what_ancestors_trained_on_is_never_held_out(void **state) {
    (void)state;
    write_job();
    run_expecting(0, TRAIN "&& cp -r x first");
    add_noise("y", 16, 200);
    run_expecting(0, TRAIN "data.train=y model.init=run/checkpoint.h5 run.dir=child");
    add_noise("x", 8, 100);
#define GRANDCHILD TRAIN "model.init=child/checkpoint.h5 "
    run_expecting(0, GRANDCHILD "run.dir=whole");
    assert_seen("cohort eval whole/checkpoint.h5 --json", 0, 16, false);
    /* Of the 24 images that are new to it, the other 8 are now trained on. */
    assert_seen("cohort eval whole/checkpoint.h5 --json data.val=x", 72, 16, false);

    run_expecting(75, GRANDCHILD "run.dir=stopped run.stop_after_steps=2");
    run_expecting(0, "mv child away; " GRANDCHILD "run.dir=stopped");
    assert_true(same_bytes("whole/checkpoint.h5", "stopped/checkpoint.h5"));

    const char *message =
        run_expecting(2, TRAIN "model.init=run/best.h5 data.val_fraction=0.8 run.dir=more")->err;
    assert_contains(message, "all but 24");
    assert_contains(message, "data.val=PATH");
    run_expecting(0, TRAIN "model.init=run/best.h5 data.train=y data.val=first run.dir=named");
    assert_seen("cat named/result.json", 0, 16, false);
}

static void the_split_of_an_export_is_drawn_again(void **state) {
    (void)state;
    write_job();
    run_expecting(0, TRAIN "&& cohort export run/checkpoint.h5 w.safetensors");
    run_expecting(0, TRAIN "model.init=w.safetensors run.dir=same");
    assert_seen("cohort eval same/checkpoint.h5 --json data.val=x", 64, 16, false);
    add_noise("x", 8, 100);
    assert_contains(run_expecting(2, TRAIN "model.init=w.safetensors run.dir=grown")->err,
                    "data.val=PATH");
}

static void the_search_for_an_exports_data_says_nothing_of_it(void **state) {
    (void)state;
    write_job();
    make_set("single", "y");
    add_noise("z", 8, 100);
    run_expecting(0, "(echo path,label,split; for f in z/*/*; do d=${f%%/*}; "
                     "echo $f,${d#z/},val; done; echo y/a/$(ls y/a | head -n 1),a,train) >v.csv");
    run_expecting(0, TRAIN "&& cohort export run/checkpoint.h5 w.safetensors");
    const Outcome *outcome =
        run_expecting(0, TRAIN "model.init=w.safetensors run.dir=next data.train=z data.val=v.csv");
    assert_contains(outcome->err, "in \"val\"");
    assert_null(strstr(outcome->err, "in \"train\""));
}

static void the_split_of_an_earlier_release_is_drawn_again(void **state) {
    (void)state;
    write_job();
    run_expecting(0, "cp '" OLD "set.h5' '" OLD "stopped-run/checkpoint.h5' .");
    assert_seen("cohort eval checkpoint.h5 --json data.val=set.h5", 36, 12, false);
    write_text("init.yaml", "model.init: checkpoint.h5\ndata: {train: set.h5, val_fraction: 0.25}\n"
                            "batch.per_device: 4\ntrain.steps: 1\nrun: {dir: run, threads: 1}\n");
    run_expecting(0, "mpirun -np 2 cohort train init.yaml");
    /* Two of the twelve are near-copies of training images, and so stay with them. */
    assert_seen("cohort eval run/checkpoint.h5 --json data.val=set.h5", 38, 10, false);
    assert_contains(
        run_expecting(2, "rm set.h5; cohort train init.yaml run.dir=other data.train=x")->err,
        "data.val=PATH");
}

static void a_new_run_never_passes_for_an_old_one(void **state) {
    (void)state;
    write_job();
    run_expecting(75, TRAIN "data.skip_unreadable=true run.stop_after_steps=2");
    run_expecting(0, "(echo P6 16 16 255; head -c 768 /dev/zero) >x/d/z.ppm");
    assert_contains(run_expecting(2, TRAIN "data.skip_unreadable=true")->err, "different data");
}

/* Each set has 24 images. In patients.csv, an image's patient is its number modulo 8. */
static void folds_divide_masks_tags_and_numbers(void **state) {
    (void)state;
    run_expecting(0,
                  "python '" SOURCE_DIR "/tests/tasks/make_lists.py' && mkdir -p m/masks && "
                  "cp -r img m/images && python -c \"from PIL import Image\n"
                  "for i in range(24): Image.new('L', (8, 8), i %% 2).save(f'm/masks/{i}.png')\"");
    static const struct {
        char *path;
        TaskKind task;
        const char *keys;
        int units;
    } SETS[] = {{"m", TASK_SEGMENT, "model.decoder=unet", 24},
                {"columns.csv", TASK_MULTILABEL, "model.task=multilabel", 24},
                {"patients.csv", TASK_REGRESS, "model.task=regress", 8}};
    write_text("c.yaml", "model: {arch: resnet18, width: 0.125}\nnorm.type: group\n"
                         "batch.per_device: 4\ntrain.steps: 1\nrun: {dir: run, threads: 1}\n");
    for (int s = 0; s < COUNT_OF(SETS); s++) {
        DataConfig config = {SETS[s].path, .folds = 4, .task = SETS[s].task,
                             .segments = SETS[s].task == TASK_SEGMENT, UNNORMALISED};
        int held[24] = {0};
        for (config.fold = 0; config.fold < config.folds; config.fold++) {
            const Data *data = &open_data(config)->data;
            assert_int_equal(data->val.count, 6);
            assert_int_equal(data->train.count, 18);
            assert_int_equal(count_leaks(data, SETS[s].units), 0);
            for (int i = 0; i < data->val.count; i++)
                held[scene_at(&data->val, i)]++;
        }
        for (int i = 0; i < COUNT_OF(held); i++)
            assert_int_equal(held[i], 1);
        const Outcome *outcome =
            run_expecting(0, "rm -rf run; " TRAIN "data.train=%s %s data.folds=4 data.fold=3",
                          SETS[s].path, SETS[s].keys);
        assert_contains(outcome->out, "18 training and 6 validation examples");
        assert_seen("cohort eval run/checkpoint.h5 --json", 0, 6, false);
    }
}

/* Comparing all pairs would take minutes. */
static void near_copies_are_found_among_200000_images(void **state) {
    (void)state;
    enum { COUNT = 200000, HALF = COUNT / 2 };
    Source source = {.count = COUNT, .identities = allocate(COUNT, sizeof(Identity))};
    Dataset set = {COUNT, .labels = allocate(COUNT, sizeof(int)), .source = &source,
                   .members = allocate(COUNT, sizeof(int))};
    for (int i = 0; i < COUNT; i++) {
        set.members[i] = i;
        Identity *identity = &source.identities[i];
        identity->hash = hash_mix(i + 1);
        for (int v = 0; v < VIEWS; v++) {
            uint64_t *words = identity->views[v].words;
            for (int w = 0; w < SKETCH_WORDS; w++)
                words[w] = hash_mix(1 + (i % HALF * VIEWS + v) * SKETCH_WORDS + w);
            for (int flip = 0; flip < 16 && i >= HALF; flip++)
                words[flip % 4] ^= (uint64_t)1 << hash_mix((i * VIEWS + v) * 16 + flip) % 64;
        }
    }
    Units units = units_find(&set, true);
    for (int i = 0; i < COUNT; i += 2) {
        const Place *pair = units.queue + i;
        assert_true(pair[0].key == pair[1].key && (!i || pair[0].key != pair[-1].key));
        assert_int_equal(pair[0].example % HALF, pair[1].example % HALF);
    }
    free(units.queue);
    free(set.members);
    free(set.labels);
    free(source.identities);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(copies_and_near_copies_stay_on_one_side),
        scratch_test(the_split_does_not_depend_on_names),
        scratch_test(a_crowd_of_look_alikes_is_taken_apart),
        scratch_test(whole_groups_are_held_out),
        scratch_test(a_list_names_its_groups_in_a_column),
        scratch_test(a_packed_set_keeps_its_groups),
        scratch_test(groups_that_cannot_be_found_are_refused),
        scratch_test(validation_images_are_left_out_of_training),
        scratch_test(the_same_set_twice_gives_a_training_score),
        scratch_test(eval_leaves_out_what_was_trained_on_even_if_that_is_gone),
        scratch_test(what_ancestors_trained_on_is_never_held_out),
        scratch_test(the_split_of_an_export_is_drawn_again),
        scratch_test(the_search_for_an_exports_data_says_nothing_of_it),
        scratch_test(the_split_of_an_earlier_release_is_drawn_again),
        scratch_test(a_new_run_never_passes_for_an_old_one),
        scratch_test(folds_divide_masks_tags_and_numbers),
        cmocka_unit_test(near_copies_are_found_among_200000_images),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
