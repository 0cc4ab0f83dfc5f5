/* Tars, `pack --encoded`, the stored index, and what a host's ranks share. */
#include "commands.h"

#include "base/memory.h"
#include "data/formats/source.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define WATCHED                                                                         \
    "env ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=" WATCHED_READS \
    ":" FAKE_HOSTS " "
#define TRAIN "cohort train " SMALL_JOB "train.steps=3 data.augment=[flip] "

/* Appends a tar's writer: tar('a.tar', [(name, bytes), …]). */
#define WITH_TAR                                                                             \
    "import glob, io, os, tarfile\n"                                                         \
    "def tar(path, members, format=tarfile.PAX_FORMAT):\n"                                   \
    "    os.makedirs(os.path.dirname(path) or '.', exist_ok=True)\n"                         \
    "    with tarfile.open(path, 'w', format=format) as out:\n"                              \
    "        for name, data in members:\n"                                                   \
    "            info = tarfile.TarInfo(name); info.size = len(data)\n"                      \
    "            out.addfile(info, io.BytesIO(data))\n"                                      \
    "read = lambda path: open(path, 'rb').read()\n"                                          \
    "files = sorted(glob.glob('set/*/*'), key=lambda path: path.split('/'))\n"               \
    "classes = sorted(os.listdir('set'))\n"                                                  \
    "def samples(paths, label=classes.index):\n"                                             \
    "    for p in paths:\n"                                                                  \
    "        key = '%d' % (9999 - files.index(p))\n"                                         \
    "        yield from [(key + '.cls', b'%s\\n' % str(label(p.split('/')[1])).encode()),\n" \
    "                    (key + os.path.splitext(p)[1], read(p))]\n"

static int count_logged(const char *letter) {
    char *log = file_exists("reads") ? read_bytes("reads", NULL) : format_text("%s", "");
    int count = count_occurrences(log, letter);
    free(log);
    remove("reads");
    return count;
}

static void assert_same_weights(const char *run, const char *other) {
    run_expecting(
        0,
        "cohort export %s/checkpoint.h5 a.safetensors && cohort export %s/checkpoint.h5 "
        "b.safetensors && python -c \"a, b = (open(n + '.safetensors', 'rb').read() for n "
        "in 'ab'); skip = lambda s: s[8 + int.from_bytes(s[:8], 'little'):]; "
        "assert skip(a) == skip(b)\"",
        run, other);
}

static uint32_t fingerprint_of(DataConfig config) {
    return open_data(config)->data.train.fingerprint;
}

static void every_layout_gives_the_folders_examples(void **state) {
    (void)state;
    write_noise_folders("set/a set/a-b set/c", 4, (Shape){8, 8, 3});
    Image image = noise_image((Shape){8, 8, 3}, SAMPLE_U8, 99);
    write_tiff("set/c/t.tif", &image, (TiffStyle){.photometric = 2});
    write_jpeg("set/c/u.JPEG", &image, 0);
    free(image.samples);
    python(
        WITH_TAR
        "inner = lambda paths, cut: [(p.split('/', cut)[cut], read(p)) for p in paths[::-1]]\n"
        "of = lambda c: [p for p in files if p.split('/')[1] == c]\n"
        "tar('web.tar', samples(files))\n"
        "tar('names.tar', samples(files, str), tarfile.GNU_FORMAT)\n"
        "for i in range(3): tar(f'web/{i}.tar', samples(files[5 * i:5 * i + 5]))\n"
        "for c in classes: tar(f'each/{c}.tar', inner(of(c), 2) + [('._0.png', b'litter')])\n"
        "for c in classes: tar(f'wrapped/{c}.tar', [('x/' + n, d) for n, d in inner(of(c), 2)])\n"
        "tar('nested.tar', [(f'{c}.tar', read(f'each/{c}.tar')) for c in classes[::-1]])\n"
        "tar('folders.tar', [('./' + 'long' * 40 + 'é/' + n, d) for n, d in inner(files, 1)])\n"
        "for i in range(2): tar(f'parts/{i}.tar', inner(files[i::2], 1))\n"
        "open('joined.tar', 'wb').write(read('parts/0.tar') + read('parts/1.tar'))\n"
        "open('list.csv', 'w').writelines(f'{p[4:]},{p.split(\"/\")[1]}\\n' for p in files)\n"
        "tar('flat.tar', inner(files, 1))\n");
    run_expecting(0, "tar -cf gnu.tar set; cohort pack web packed.h5 --encoded");
    uint32_t expected = fingerprint_of((DataConfig){.train = "set"});
    static char *const layouts[] = {"web.tar",    "names.tar",  "web",         "each/",
                                    "wrapped",    "nested.tar", "folders.tar", "parts",
                                    "joined.tar", "gnu.tar",    "packed.h5"};
    for (int i = 0; i < COUNT_OF(layouts); i++) {
        const Data *data = &open_data((DataConfig){.train = layouts[i]})->data;
        if (data->train.fingerprint != expected)
            fail_msg("%s differs from the folder", layouts[i]);
        bool has_numbers = strstr(layouts[i], "web") || strstr(layouts[i], ".h5");
        assert_string_equal(data->class_names.items[1], has_numbers ? "1" : "a-b");
    }
    assert_int_equal(fingerprint_of((DataConfig){"list.csv", .image_folder = "flat.tar"}),
                     expected);
    assert_int_equal(fingerprint_of((DataConfig){"list.csv", .image_folder = "gnu.tar"}), expected);
}

static void shards_train_and_predict_as_the_folder_does(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 30, (Shape){8, 8, 3});
    python(WITH_TAR "for i, p in enumerate(files): tar(f'web/{i:02}.tar', samples([p]))");
    run_expecting(0, TRAIN "data.val_fraction=0.2 data.train=set run.dir=folder");
    assert_quiet(run_expecting(0, "ulimit -n 32; " TRAIN
                                  "data.val_fraction=0.2 data.train=web run.dir=shards")
                     ->err);
    assert_same_weights("folder", "shards");
    const char *rows = run_expecting(0, "cohort predict shards/checkpoint.h5 web")->out;
    assert_int_equal(count_occurrences(rows, ".png"), 60);
    assert_contains(rows, "web/01.tar/9998.png");
}

static void masks_pair_by_their_keys(void **state) {
    (void)state;
    python("import os\nfrom PIL import Image\n"
           "for d in ['set/images', 'set/masks']: os.makedirs(d)\n"
           "for i in range(5):\n"
           "    Image.fromarray(random.integers(0, 255, (8, 9 + i, 3), "
           "'u1')).save(f'set/images/{i}.jpg')\n"
           "    Image.fromarray(random.integers(0, 3, (8, 9 + i), "
           "'u1')).save(f'set/masks/{i}.png')\n" WITH_TAR
           "pairs = [(f'{i}.jpg', read(f'set/images/{i}.jpg')) for i in range(5)]\n"
           "pairs += [(f'{i}.mask.png', read(f'set/masks/{i}.png')) for i in range(5)]\n"
           "tar('web.tar', pairs); tar('short.tar', pairs[:-1])");
    run_expecting(0, "tar -cf both.tar set; cohort pack web.tar packed.h5 --encoded");
    DataConfig config = {"set", .segments = true, .size.side = 8};
    uint32_t expected = fingerprint_of(config);
    config.train = "web.tar";
    assert_int_equal(fingerprint_of(config), expected);
    config.train = "packed.h5";
    assert_int_equal(fingerprint_of(config), expected);
    config.train = "short.tar";
    assert_contains(refusal(config),
                    "short.tar/4.mask.png: this mask of short.tar/4.jpg is missing");
    assert_contains(refusal((DataConfig){.train = "both.tar"}), "pairs KEY.jpg with KEY.mask.png");
    assert_contains(refusal((DataConfig){.train = "web.tar"}), "model.decoder=unet");
}

static void no_class_is_lost_or_made_up_silently(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 2, (Shape){32, 32, 3});
    run_expecting(
        0, "mkdir part; for c in a b; do (cd set/$c && tar -cf ../../part/$c.tar *); done;"
           "cp -r part empty; cp part/a.tar part/c.tar.part; tar -cf empty/c.tar -T /dev/null;"
           "cd set/a; for f in *; do echo 1 > ${f%%.*}.label; done; tar -cf ../../labels.tar *");
    assert_contains(refusal((DataConfig){.train = "part"}), "c.tar.part is an unfinished download");
    assert_contains(refusal((DataConfig){.train = "empty"}), "c.tar holds no files");
    assert_contains(refusal((DataConfig){.train = "labels.tar"}), ".label may hold a label");
    run_expecting(0,
                  "cd set/b; for f in *; do echo 1 > ${f%%.*}.target.pyd; done;"
                  "tar -cf ../../pickled.tar *; rm *.pyd; touch notes.txt; tar -cf ../../b.tar *");
    assert_contains(refusal((DataConfig){.train = "pickled.tar"}), ".target.pyd may hold a label");
    run_expecting(0, "mv b.tar part; rm part/*.part");
    assert_int_equal(open_data((DataConfig){.train = "part"})->data.classes, 2);
}

static void tars_in_subfolders_are_refused_or_named(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 2, (Shape){32, 32, 3});
    run_expecting(0, "mkdir -p tars/more; tar -cf tars/a.tar -C set/a .;"
                     "tar -cf tars/more/b.tar -C set/b .; cp -r set packed; cp -r tars/more packed;"
                     "cp tars/a.tar set/b; cohort pack set set.h5 2> log");
    assert_contains(refusal((DataConfig){.train = "tars"}), "tars/more/b.tar is in a subfolder");
    assert_contains(refusal((DataConfig){.train = "set", .val = "packed"}),
                    "packed/more/b.tar is in a class folder");
    run_expecting(0, "grep 'warning: left out the tars .* set/b/a.tar' log");
}

static void what_cannot_be_read_in_place_is_named(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 2, (Shape){32, 32, 3});
    python(WITH_TAR
           "import bz2, gzip, lzma, shutil\n"
           "def write(path, data):\n"
           "    os.makedirs(os.path.dirname(path) or '.', exist_ok=True)\n"
           "    open(path, 'wb').write(data)\n"
           "members = list(samples(files)); tar('good.tar', members); good = read('good.tar')\n"
           "third = tarfile.open('good.tar').getmembers()[2].offset\n"
           "write('cut.tar', good[:third - 600]); write('even.tar', good[:third])\n"
           "write('hole.tar', good[:third] + bytes(2 << 20))\n"
           "write('flip.tar', good[:third] + b'x' + good[third + 1:])\n"
           "write('a.tar.gz', gzip.compress(good)); write('a.tar.bz2', bz2.compress(good))\n"
           "write('a.tar.xz', lzma.compress(good)); shutil.make_archive('a', 'zip', 'set')\n"
           "write('mixed/0.tar', good); write('mixed/1.tar.gz', gzip.compress(good))\n"
           "write('hidden/0.tar', good); write('hidden/1.tar', gzip.compress(good))\n"
           "write('tables/train.parquet', b'PAR1\\x15' + bytes(20))\n"
           "write('records/train-00000-of-00002', b'\\5' + bytes(7) + b'abcd\\n\\3abcefgh')\n"
           "tar('lost.tar', members[1:]); tar('twice.tar', members + members[:1])\n"
           "tar('empty.tar', [('0.cls', b''), ('0.png', members[1][1])])\n"
           "tar('json.tar', [(n.replace('cls', 'json'), d) for n, d in members])\n"
           "tar('text.tar', [('a.txt', b'')]); tar('bad.tar', members[:1] + [('9999.png', b'x' * "
           "9)])");
    run_expecting(0, "ln -s 0.png set/a/z.png; tar -cf link.tar set");
    static char *const cases[][2] = {
        {"cut.tar", "cut.tar is cut short"},
        {"even.tar", "even.tar is cut short"},
        {"hole.tar", "hole.tar is cut short"},
        {"flip.tar", "flip.tar is cut short or damaged"},
        {"a.tar.gz", "gunzip"},
        {"a.tar.bz2", "bunzip2"},
        {"a.tar.xz", "unxz"},
        {"a.zip", "unpack it"},
        {"mixed", "mixed/1.tar.gz is compressed"},
        {"hidden", "hidden/1.tar is no plain tar"},
        {"tables", "train.parquet is a Parquet table"},
        {"records", "TFRecord"},
        {"lost.tar", "lost.tar/9999.cls is missing"},
        {"twice.tar", "twice.tar/9999.cls is in its tar twice"},
        {"empty.tar", "empty.tar/0.cls holds no label"},
        {"json.tar", "json.tar/9999.json may hold a label"},
        {"text.tar", "holds no image files"},
        {"bad.tar", "bad.tar/9999.png: it is not a JPEG"},
        {"link.tar", "--dereference"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_contains(refusal((DataConfig){.train = cases[i][0]}), cases[i][1]);
}

enum { IMAGES = 600, AUDITED = 128 }; /* the audit decodes a sample at each launch */

static void write_shards(int side) {
    write_noise_folders("set/a set/b", IMAGES / 2, (Shape){side, side, 3});
    python(WITH_TAR
           "for i in range(4): tar(f'web/{i}.tar', samples(files[150 * i:150 * i + 150]))");
}

static int reads_of_a_launch(int status, const char *data) {
    run_expecting(status,
                  WATCHED "WATCH=/%s cohort train " SMALL_JOB
                          "train.steps=99 run.stop_after_steps=1 data.train=%s run.dir=run_%c",
                  data, data, *data);
    return count_logged("r");
}

static void a_relaunch_decodes_only_what_has_changed(void **state) {
    (void)state;
    write_shards(8);
    static const char *const sets[] = {"web", "set"};
    for (int i = 0; i < COUNT_OF(sets); i++) {
        assert_true(reads_of_a_launch(75, sets[i]) >= IMAGES);
        assert_in_range(reads_of_a_launch(75, sets[i]), 1, AUDITED + 20);
    }
    run_expecting(0, "touch web/1.tar");
    assert_true(reads_of_a_launch(75, "web") > AUDITED + 100);
    assert_in_range(reads_of_a_launch(75, "web"), 1, AUDITED + 20);
    static const char *const damages[] = {"f['train_members'][0, 40] += 1", "f['train'][:, 0] = 7",
                                          "del f['train_facts']"};
    for (int i = 0; i < COUNT_OF(damages); i++) {
        run_expecting(0,
                      "python -c \"import h5py; f = h5py.File('run_w/data-index.h5', 'r+'); %s\"",
                      damages[i]);
        assert_true(reads_of_a_launch(75, "web") > AUDITED + 100);
    }
    truncate_by_half("run_w/data-index.h5");
    assert_true(reads_of_a_launch(75, "web") >= IMAGES);
    run_expecting(0, "cp set/a/1.png set/a/0.png; cp web/0.tar web/1.tar");
    for (int i = 0; i < COUNT_OF(sets); i++)
        reads_of_a_launch(2, sets[i]);
}

static int mask_reads_of_a_launch(int status, const char *ranks) {
    run_expecting(status,
                  "%s " WATCHED "WATCH=/masks cohort train /dev/null model.arch=resnet18 "
                  "model.width=0.125 model.decoder=unet run.threads=1 batch.per_device=2 "
                  "batch.devices=2 loss.class_weights=balanced data.train=set train.steps=3 "
                  "eval.stats=running run.stop_after_steps=1 run.dir=run",
                  ranks);
    return count_logged("r");
}

static void a_relaunch_knows_unchanged_masks(void **state) {
    (void)state;
    enum { MASKS = 600 };
    python("import os, numpy as np; from PIL import Image\n"
           "for kind, top in ('images', 256), ('masks', 3):\n"
           "    os.makedirs(f'set/{kind}')\n"
           "    for i in range(600):\n"
           "        values = np.random.default_rng(i).integers(0, top, (32, 32), np.uint8)\n"
           "        Image.fromarray(values).save(f'set/{kind}/{i}.png')\n");
    assert_true(mask_reads_of_a_launch(75, "") >= MASKS);
    assert_in_range(mask_reads_of_a_launch(75, ""), 1, MASKS / 4);
    run_expecting(0, "cp -r run whole; mv run same; cp -r same run; rm whole/data-index.h5");
    assert_in_range(mask_reads_of_a_launch(0, ""), 1, MASKS / 4);
    /* The stored counts give the class weights of a whole scan. */
    run_expecting(0, "mv run recalled; mv whole run");
    assert_true(mask_reads_of_a_launch(0, "") >= MASKS);
    assert_same_weights("run", "recalled");
    run_expecting(0, "rm -r run; cp -r same run");
    assert_in_range(mask_reads_of_a_launch(0, "mpirun -np 2"), 1, MASKS / 4);
    run_expecting(0, "rm -r run; mv same run; cp set/masks/1.png set/masks/0.png");
    mask_reads_of_a_launch(2, "");
}

static void a_relaunch_knows_an_unchanged_array(void **state) {
    (void)state;
    write_noise_hdf5("big.h5", IMAGES, (Shape){28, 28, 3}, SAMPLE_U8, 2, H5P_DEFAULT);
    static const char *const before[] = {"true", "true", "touch big.h5"};
    for (int i = 0; i < COUNT_OF(before); i++) {
        run_expecting(
            75,
            "%s; " TRAIN
            "train.steps=9 run.stop_after_steps=1 run.cache_mb=1 data.train=big.h5 run.dir=run",
            before[i]);
        /* The index is written anew only after a scan. */
        assert_int_equal(run("test run/data-index.h5 -nt mark || ! test -e mark")->status, i == 1);
        run_expecting(0, "touch mark");
    }
}

/* Returns the reads of the shards. Each rank's own cache holds under half of the images. */
static int train_on_hosts(int status, const char *variables, const char *keys) {
    run_expecting(status,
                  "mpirun -np 3 " WATCHED "WATCH=.tar %s cohort train " SMALL_JOB
                  "batch.per_device=100 train.epochs=2 data.resize=28 data.size=4 "
                  "data.augment=[resized_crop] run.cache_mb=1 data.train=web %s",
                  variables, keys);
    return count_logged("r");
}

static void a_hosts_ranks_share_one_cache(void **state) {
    (void)state;
    write_shards(28);
    const char *bytes = run_expecting(0, "cat web/* | wc -c")->out;
    int listing = (int)strtol(bytes, NULL, 10) / 8192 + 4;
    assert_in_range(train_on_hosts(0, "", "run.dir=one"), IMAGES, listing + IMAGES * 1.1);
    assert_true(train_on_hosts(0, "FAKE_SMALL_SHM=1", "run.dir=small") > listing + 2 * IMAGES);
    assert_same_weights("one", "small");
    train_on_hosts(0, "", "run.dir=folder data.train=set");
    assert_same_weights("one", "folder");
    train_on_hosts(75, "FAKE_HOSTS=010", "run.dir=two run.stop_after_steps=1");
    train_on_hosts(0, "FAKE_HOSTS=010", "run.dir=two");
    assert_int_equal(run("cmp one/data-index.h5 two/data-index.h5")->status, 0);
}

static void encoded_sets_keep_the_files(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 5, (Shape){8, 8, 3});
    write_noise_folders("set/c", 5, (Shape){12, 9, 1});
    run_expecting(0, "cohort pack set one.h5 --encoded");
    const char *said = run_expecting(0, "mpirun -np 3 cohort pack set three.h5 --encoded")->out;
    assert_int_equal(count_occurrences(said, "15 examples"), 1);
    assert_true(same_bytes("one.h5", "three.h5"));
    python("f = h5py.File('one.h5'); ends = f['encoded_ends']\n"
           "assert f['encoded'][ends[5]:ends[6]].tobytes() == open('set/b/1.png', 'rb').read()");
    run_expecting(0, TRAIN "data.resize=[8,8] data.train=set run.dir=folder");
    run_expecting(0, TRAIN "data.resize=[8,8] data.train=three.h5 run.dir=packed");
    assert_same_weights("folder", "packed");
    assert_contains(run_expecting(2, "cohort pack set x.h5 --encoded data.resize=4")->err,
                    "as they are");
    assert_contains(run_expecting(2, "cohort pack synthetic x.h5 --encoded")->err, "holds pixels");
    run_expecting(0, "mpirun -np 2 cohort pack one.h5 pixels.h5 data.resize=[8,8]");
    truncate_by_half("one.h5");
    assert_contains(refusal((DataConfig){.train = "one.h5"}), "one.h5");
}

static void a_passing_read_error_is_tried_again(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 4, (Shape){8, 8, 3});
    run_expecting(0, "tar -cf set.tar set; cohort pack set set.h5; " TRAIN
                     "data.train=set run.dir=calm");
    static const char *const sets[] = {"set", "set.tar"};
    for (int i = 0; i < COUNT_OF(sets); i++) {
        run_expecting(0,
                      "rm -rf run; " WATCHED "WATCH=/set FAIL_AFTER=1 FAILURES=2 " TRAIN
                      "data.train=%s run.dir=run",
                      sets[i]);
        assert_same_weights("calm", "run");
    }
    count_logged("r");
    run_expecting(0, WATCHED "WATCH=set.h5 " TRAIN "data.train=set.h5 run.dir=counted");
    run_expecting(
        0, WATCHED "WATCH=set.h5 FAIL_AFTER=%d FAILURES=2 " TRAIN "data.train=set.h5 run.dir=last",
        count_logged("r") - 1);
    assert_same_weights("calm", "last");
    count_logged("r");
    const char *said =
        run_expecting(2, WATCHED "WATCH=a/2.png FAILURES=5 " TRAIN "data.train=set run.dir=no")
            ->err;
    assert_contains(said, "set/a/2.png");
    assert_int_equal(count_logged("r"), 5 + 1); /* and once more, for the report */
}

static void reads_run_ahead_beside_several_threads(void **state) {
    (void)state;
    write_noise_folders("set/a set/b", 8, (Shape){400, 400, 3});
    run_expecting(0,
                  WATCHED "WATCH=/set taskset -c %d " TRAIN
                          "data.train=set data.size=8 data.augment=[resized_crop] run.threads=2 "
                          "run.cache_mb=1 run.dir=run",
                  sched_getcpu());
    assert_true(count_logged("a") >= 6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_layout_gives_the_folders_examples),
        scratch_test(shards_train_and_predict_as_the_folder_does),
        scratch_test(masks_pair_by_their_keys),
        scratch_test(no_class_is_lost_or_made_up_silently),
        scratch_test(tars_in_subfolders_are_refused_or_named),
        scratch_test(what_cannot_be_read_in_place_is_named),
        scratch_test(a_relaunch_decodes_only_what_has_changed),
        scratch_test(a_relaunch_knows_unchanged_masks),
        scratch_test(a_relaunch_knows_an_unchanged_array),
        scratch_test(a_hosts_ranks_share_one_cache),
        scratch_test(encoded_sets_keep_the_files),
        scratch_test(a_passing_read_error_is_tried_again),
        scratch_test(reads_run_ahead_beside_several_threads),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    close_opened();
    return failures;
}
