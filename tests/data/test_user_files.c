/* Lists and arrays as other tools write them. Each must pack to the bytes of its plain form. */
#include "commands.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

static void assert_packs_as(const char *plain, const char *source_and_keys) {
    assert_quiet(run_expecting(0, "cohort pack %s out.h5", source_and_keys)->err);
    if (!same_bytes(plain, "out.h5"))
        fail_msg("%s does not give %s", source_and_keys, plain);
}

static const char *pack_refusal(const char *source_and_keys) {
    return run_expecting(2, "cohort pack %s out.h5", source_and_keys)->err;
}

/* set/train/N.png, packed with the labels 0, 1, 1, 0 as numbers.h5 and by name as names.h5. */
static void write_plain_lists(void) {
    write_noise_folders("set/train", 4, (Shape){8, 8, 1});
    write_text("set/numbers.csv", "train/0.png,0\ntrain/1.png,1\ntrain/2.png,1\ntrain/3.png,0\n");
    run_expecting(0,
                  "sed 's/0$/cat/; s/1$/dog/' set/numbers.csv >set/names.csv &&"
                  "cohort pack set/numbers.csv numbers.h5 && cohort pack set/names.csv names.h5");
}

static void lists_load_as_kaggle_and_caffe_write_them(void **state) {
    (void)state;
    static const char *const lists[][3] = {
        {"numbers.h5", "id,label\n0,0\n1,1\n2,1\n3,0\n", ""},
        {"numbers.h5", "0,0\n1,1\n2,1\n3,0\n", ""},
        {"numbers.h5", "image_id,label,fold\n0.png,0,4\n1.png,1,3\n2.png,1,2\n3.png,0,2\n", ""},
        {"numbers.h5", "id_code,diagnosis\n0,0\n1,1\n2,1\n3,0\n", ""},
        {"numbers.h5", "train/0.png 0\ntrain/1.png  1\ntrain/2.png 1\r\ntrain/3.png 0 \n", ""},
        {"numbers.h5", "0 train/0.png\n1 train/1.png\n1 train/2.png\n0 train/3.png\n", ""},
        {"numbers.h5", "/0.png 0\n/1.png 1\n/2.png 1\n/3.png 0\n", "data.image_folder=set/train"},
        {"numbers.h5", "name,0\n0.png,0\n1.png,1\n2.png,1\n3.png,0\n", ""},
        {"names.h5", "id,breed\n0,cat\n1,dog\n2,dog\n3,cat\n", ""},
        {"names.h5", "image,cat,dog\n0,1.0,0.0\n1,0.0,1.0\n2,0.0,1.0\n3,1.0,0.0\n", ""},
        {"names.h5", "id,age,cat,dog\n0,3,True,False\n1,4,0,1\n2,5,0,1\n3,6,1,0\n",
         "data.labels=[cat,dog]"},
        {"names.h5", "id,scan,kind,age\n9,0,cat,3\n8,1,dog,4\n7,2,dog,5\n6,3,cat,6\n",
         "data.images=scan data.labels=kind"},
        {"names.h5", "scan,kind\n0,cat\n1,dog\n2,dog\n3,cat\n",
         "data.images=scan data.labels=kind"},
        {"names.h5", "scan,kind,age\n0,cat,3\n1,dog,4\n2,dog,5\n3,cat,6\n",
         "data.images=scan data.labels=kind"},
        {"names.h5", "3,cat,0.png\n4,dog,1.png\n5,dog,2.png\n6,cat,3.png\n", "data.labels=2"},
    };
    write_plain_lists();
    for (int i = 0; i < COUNT_OF(lists); i++) {
        write_text("set/train.csv", lists[i][1]);
        char *words = format_text("set/train.csv %s", lists[i][2]);
        assert_packs_as(lists[i][0], words);
        free(words);
    }
}

static void an_ambiguous_list_names_the_key_that_decides(void **state) {
    (void)state;
    write_plain_lists();
    write_noise_folders("set/test", 4, (Shape){8, 8, 1});
    run_expecting(0, "printf 'id,label\\n0,0\\n1,1\\n2,1\\n3,0\\n' | tee "
                     "set/train.csv set/labels.csv away.csv");
    assert_packs_as("numbers.h5", "set/train.csv");
    assert_contains(pack_refusal("set/labels.csv"), "data.image_folder=FOLDER");
    assert_contains(pack_refusal("away.csv"), "data.image_folder=FOLDER");
    assert_packs_as("numbers.h5", "set/labels.csv data.image_folder=set/train");
    assert_packs_as("numbers.h5", "away.csv data.image_folder=set/train");
    assert_quiet(train_one_step(0, "data.train=away.csv data.image_folder=set/train "
                                   "data.val=set/labels.csv data.val_image_folder=set/test"));

    write_text("set/train.csv", "id,breed,age\n0,cat,3\n1,dog,4\n");
    assert_contains(pack_refusal("set/train.csv"), "data.labels=HEADING, one of \"id\", \"breed\"");
    assert_contains(pack_refusal("set/train.csv data.labels=bread"), "no column \"bread\"");
    write_text("set/train.csv", "id,cat,dog\n0,1,0\n1,1,1\n");
    assert_contains(pack_refusal("set/train.csv"), "line 3: the row's 2 label columns");
    write_text("set/train.csv", "id,cat,dog\n,-,-\n0.png,1,0\n1.png,0,1\n");
    assert_contains(pack_refusal("set/train.csv"), "line 2: two label columns have the heading");
    write_text("set/train.csv", "id,scan,label\n1,0,0\n2,1,1\n3,2,1\n0,3,0\n");
    assert_contains(pack_refusal("set/train.csv"), "both \"id\" and \"scan\" name images");
    assert_packs_as("numbers.h5", "set/train.csv data.images=scan");
    run_expecting(0, "mv set/train set/train_masks; cp set/labels.csv set/train.csv");
    assert_contains(pack_refusal("set/train.csv"), "data.image_folder=FOLDER");
}

static void labels_that_may_be_misread_are_refused(void **state) {
    (void)state;
    static const char *const lists[][2] = {
        {"id,category,target\n0,a,0\n1,a,1\n2,b,1\n3,b,0\n", "\"target\", may hold the labels"},
        {"id,label,label\n0,a,0\n1,a,1\n2,b,1\n3,b,0\n", "both column 2"},
        {"id,clutter,target,decoy\n0,1,0,0\n1,0,1,0\n2,0,0,1\n3,0,1,0\n", "one-hot columns"},
        {"id,label\n0,0\n1,0\n2,NaN\n3,NaN\n", "remove the 2 images"},
        {"id,label\n0,-1\n1,1\n2,1\n3,-1\n", "names that data.classes lists"},
    };
    write_plain_lists();
    for (int i = 0; i < COUNT_OF(lists); i++) {
        write_text("set/train.csv", lists[i][0]);
        assert_contains(pack_refusal("set/train.csv"), lists[i][1]);
    }
    write_text("classes.txt", "{\n\"0\": \"cat\"\n}\n");
    assert_contains(preview(2, "data.train=numbers.h5 data.classes=classes.txt"), "only the names");

    assert_contains(preview(2, "data.train=numbers.h5 data.val=synthetic data.synthetic.classes=2 "
                               "data.synthetic.size=8 data.synthetic.channels=1"),
                    "data.val is still synthetic");
    assert_quiet(train_one_step(0, "data.train=names.h5"));
    assert_contains(
        run_expecting(2, "cohort predict run/checkpoint.h5 set/train 'data.classes=[dog,cat]'")
            ->err,
        "output 1 is \"dog\"");
    assert_quiet(
        run_expecting(0, "cohort predict run/checkpoint.h5 set/train 'data.classes=[Katze,Hund]'")
            ->err);
}

static void a_split_column_is_not_ignored(void **state) {
    (void)state;
    write_plain_lists();
    write_noise_folders("set/more", 2, (Shape){8, 8, 1});
    run_expecting(0,
                  "cd set; (echo path,label,split; sed 's/$/,train/' names.csv;"
                  "echo more/0.png,cat,test; echo more/1.png,dog,Test) >all.csv;"
                  "sed s/split/usage/ all.csv >usage.csv;"
                  "sed 's/split/is_valid/; s/,train/,False/; s/,.est/,True/' all.csv >fastai.csv;"
                  "sed 's/split/fold/; s/,train/,0/; s/,.est/,1/' all.csv >folds.csv");
    assert_contains(train_one_step(0, "data.train=set/all.csv"), "the 4 in \"train\" are taken");
    assert_contains(preview(0, "data.train=set/usage.csv"), "the 4 in \"train\" are taken");
    assert_contains(preview(0, "data.train=set/fastai.csv"), "the 4 in \"False\" are taken");
    assert_packs_as("names.h5", "set/all.csv data.split=train");
    assert_packs_as("names.h5", "set/folds.csv data.split_column=fold data.split=0");
    assert_contains(pack_refusal("set/all.csv data.split=trian"), "one of \"train\", \"test\"");
    assert_contains(pack_refusal("set/folds.csv data.split=0"), "data.split_column=");
    assert_quiet(train_one_step(0, "data.train=set/all.csv data.split=train data.val=set/all.csv "
                                   "data.val_split=test"));
    assert_contains(run_expecting(0, "cohort eval run/checkpoint.h5 --json")->out, "\"count\": 2");
    assert_quiet(train_one_step(0, "data.train=set/all.csv data.split=train data.val_split=test"));
    assert_contains(run_expecting(0, "cohort eval run/checkpoint.h5 --json")->out, "\"count\": 2");

    write_noise_folders("set/last", 2, (Shape){8, 8, 1});
    run_expecting(0, "printf 'last/0.png,cat,val\\nlast/1.png,dog,trian\\n' >>set/all.csv");
    assert_contains(
        train_one_step(
            0, "data.train=set/all.csv data.split=train data.val=set/all.csv data.val_split=val"),
        "other splits: 1 in \"trian\"\n");
    assert_quiet(run_expecting(0, "cohort eval run/checkpoint.h5 data.val_split=test")->err);
}

static void a_missing_first_image_does_not_pass_for_a_header(void **state) {
    (void)state;
    static const char *const lists[][2] = {
        {"train/9.png,0\ntrain/1.png,1\n", "set/train/9.png: No such file"},
        {"train/lost,cat\ntrain/1.png,dog\n", "set/train/lost: No such file"},
        {"lost,cat\n1,dog\n2,cat\n", "set/train/lost.png: No such file"},
        {"9,0\n1,1\n2,1\n", "set/train/9.png: No such file"},
        {"train/9.png 0\ntrain/1.png 1\n", "set/train/9.png: No such file"},
        {"lost,1\n1,0\n2,2\n", "set/train/lost.png: No such file"},
        {"9f3a77c2e1,owl\nb2c4d6e8f0,cat\n", "set/train/9f3a77c2e1.png: No such file"},
        {",cat\ntrain/1.png,dog\ntrain/2.png,cat\n", "line 1: the row has no path"},
        {"bare/z,0\nbare/a,1\n", "set/bare/z: No such file"},
    };
    write_plain_lists();
    run_expecting(0, "mkdir set/bare && cp set/train/0.png set/bare/a && cp set/bare/a "
                     "set/train/b2c4d6e8f0.png");
    for (int i = 0; i < COUNT_OF(lists); i++) {
        write_text("set/train.csv", lists[i][0]);
        assert_contains(pack_refusal("set/train.csv"), lists[i][1]);
    }
}

static void hdf5_loads_under_any_names_and_layout(void **state) {
    (void)state;
    python("x, y = random.integers(0, 256, (6, 8, 10, 3), np.uint8), np.array([0, 1, 2] * 2)\n"
           "save('plain.h5', images=x, labels=y)\n"
           "save('caffe.h5', images=x, labels=np.float32(y).reshape(6, 1, 1, 1))\n"
           "save('one_hot.h5', images=x, labels=np.eye(3)[y])\n"
           "save('first.h5', images=x.transpose(0, 3, 1, 2), labels=y)\n"
           "save('keras.h5', **{'train/x': x, 'train/y': y, 'x_test': ~x, 'y_test': y})");
    run_expecting(0, "cohort pack plain.h5 packed.h5");
    assert_packs_as("packed.h5", "caffe.h5");
    assert_packs_as("packed.h5", "one_hot.h5");

    const char *message = pack_refusal("keras.h5");
    assert_contains(message, "/train/x (6x8x10x3), /train/y (6), /x_test");
    assert_contains(message, "data.images=NAME");
    assert_packs_as("packed.h5", "keras.h5 data.images=train/x data.labels=/train/y");
    assert_quiet(train_one_step(0,
                                "data.train=keras.h5 data.images=train/x data.labels=train/y "
                                "data.val=keras.h5 data.val_images=x_test data.val_labels=y_test"));
    assert_contains(preview(2, "data.train=keras.h5 data.images=train/x data.labels=train/y "
                               "data.val=keras.h5 data.val_images=x_test"),
                    "data.val_labels=NAME");

    assert_contains(train_one_step(2, "data.train=first.h5"), "data.layout=nchw");
    assert_packs_as("packed.h5", "first.h5 data.layout=nchw");
    assert_packs_as("packed.h5", "packed.h5 data.layout=nchw");
    assert_contains(preview(2, "data.train=plain.h5 data.layout=nchw"), "data.layout=nhwc");
}

/* Runs the command in a refusal's last line. */
static void convert_as_told(const char *keys) {
    const char *command = strstr(preview(2, keys), "\n  python3 ");
    assert_non_null(command);
    write_text("convert.sh", command);
    run_expecting(0, "sh convert.sh");
}

static void the_printed_commands_convert_pickles_and_npz(void **state) {
    (void)state;
    python("import os, pickle\n"
           "x, y = random.integers(0, 256, (4, 32, 32, 3), np.uint8), [0, 1, 1, 0]\n"
           "rows, names = x.transpose(0, 3, 1, 2).reshape(4, -1), ['cat', 'dog']\n"
           "def dump(path, **fields):\n"
           "    os.makedirs(os.path.dirname(path), exist_ok=True)\n"
           "    pickle.dump({k.encode(): v for k, v in fields.items()}, open(path, 'wb'), 2)\n"
           "dump('ten/data_batch_1', data=rows[:2], labels=y[:2])\n"
           "dump('ten/data_batch_2', data=rows[2:], labels=y[2:])\n"
           "dump('ten/test_batch', data=~rows, labels=y)\n"
           "dump('ten/batches.meta', label_names=[b'cat', b'dog'])\n"
           "dump(\"it's [100]/train\", data=rows, fine_labels=y, coarse_labels=[0] * 4)\n"
           "dump(\"it's [100]/meta\", fine_label_names=names)\n"
           "np.savez_compressed('my set.npz', x=x, y=np.array(names)[y])\n"
           "np.save('x.npy', x)\n"
           "save('plain.h5', images=x, labels=y, classes=names)");
    run_expecting(0, "cohort pack plain.h5 packed.h5");
    assert_contains(preview(2, "data.train=ten"), "CIFAR's Python version");
    convert_as_told("data.train=ten");
    assert_packs_as("packed.h5", "ten-train.h5");
    convert_as_told("data.train=ten-train.h5 data.val=ten");
    assert_quiet(preview(0, "data.train=ten-train.h5 data.val=ten-test.h5"));
    convert_as_told("\"data.train=it's [100]/train\"");
    assert_packs_as("packed.h5", "\"it's [100]/train.h5\"");
    convert_as_told("\"data.train=it's [100]\"");
    assert_packs_as("packed.h5", "\"it's [100]-train.h5\"");
    convert_as_told("'data.train=my set.npz'");
    assert_packs_as("packed.h5", "'my set.h5' data.images=x data.labels=y");
    assert_contains(pack_refusal("x.npy"), "a single NumPy array");
}

static void other_unreadable_files_say_what_they_are(void **state) {
    (void)state;
    write_plain_lists();
    write_text("set/train.csv", "path,label\ntrain/0.png,cat\ntrain/1.png,d\x1aog\n");
    assert_contains(pack_refusal("set/train.csv"), "line 3: it holds the control byte 0x1A");
    write_text("set/metadata.jsonl", "{\"file_name\": \"train/0.png\", \"label\": 0}\n");
    assert_contains(pack_refusal("set/metadata.jsonl"), "is JSON; write it as a CSV list");
    run_expecting(0, "tar -czf set.tar.gz set");
    assert_contains(pack_refusal("set.tar.gz"), "gunzip makes a plain .tar");

    /* Written by h5py 3.16, on HDF5 2.0, with libver="latest" and gzip. */
    const char *newer = "'" SOURCE_DIR "/tests/data/newer-layout.h5'";
    if (H5_VERS_MAJOR >= 2)
        run_expecting(0, "cohort pack %s out.h5", newer);
    else
        assert_contains(pack_refusal(newer), "without libver=\"latest\"");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(lists_load_as_kaggle_and_caffe_write_them),
        scratch_test(an_ambiguous_list_names_the_key_that_decides),
        scratch_test(labels_that_may_be_misread_are_refused),
        scratch_test(a_split_column_is_not_ignored),
        scratch_test(a_missing_first_image_does_not_pass_for_a_header),
        scratch_test(hdf5_loads_under_any_names_and_layout),
        scratch_test(the_printed_commands_convert_pickles_and_npz),
        scratch_test(other_unreadable_files_say_what_they_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
