/* Cross-validation, and what makes a sweep readable. */
#include "support/support.h"

static void write_sweep(const char *text) {
    write_text("base.yaml", "model: {arch: resnet8, width: 0.25}\nbatch: {per_device: 4}\n"
                            "data:\n  train: synthetic\n  val: synthetic\n"
                            "  synthetic: {examples: 32, size: 8, classes: 4}\n"
                            "train.steps: 4\nrun.threads: 1\neval.stats: running\n");
    write_text("s.yaml", text);
}

/* Three classes of six patients, with 1 to 3 images each, and a copy under another patient. */
static void write_patients(void) {
    write_sweep("");
    write_text("make.py", "import numpy as np, os, shutil\nfrom PIL import Image\n"
                          "r = np.random.default_rng(0)\n"
                          "for c in 'abc':\n"
                          "  for p in range(6):\n"
                          "    os.makedirs(f'd/{c}/{c}{p}')\n"
                          "    for i in range(1 + p % 3):\n"
                          "      pixels = r.integers(0, 256, (8, 8, 3), dtype='uint8')\n"
                          "      Image.fromarray(pixels).save(f'd/{c}/{c}{p}/{i}.png')\n"
                          "shutil.copy('d/a/a0/0.png', 'd/a/a3/copy.png')\n");
    run_expecting(0, "python3 make.py");
}

static void the_folds_partition_the_units(void **state) {
    (void)state;
    write_patients();
    run_expecting(0, "for k in 0 1 2; do cohort train base.yaml data.train=d data.folds=3 "
                     "data.fold=$k run.dir=f$k || exit; done");
    write_text("check.py",
               "import h5py, json, numpy as np\n"
               "index = h5py.File('f0/data-index.h5')\n"
               "rows, names = index['train'][:], index['train_names'].asstr()[:]\n"
               "held = [~np.isin(rows[:, 0], "
               "h5py.File(f'f{k}/best.h5')['trained_on'][:].view('u8')) for k in range(3)]\n"
               "assert (sum(held) == 1).all()\n"
               "for k, own in enumerate(held):\n"
               "  assert json.load(open(f'f{k}/result.json'))['count'] == own.sum()\n"
               "  assert not set(rows[own, 3]) & set(rows[~own, 3])\n"
               "  assert all(sum(n.split('/')[-3] == c for n in names[own]) in ((3, 5) if c == 'a' "
               "else (4,)) for c in 'abc')\n");
    run_expecting(0, "python3 check.py");
    const char *job = "cohort train base.yaml data.train=d data.folds=3 data.fold=1";
    run_expecting(75, "%s run.dir=parts run.stop_after_steps=2", job);
    run_expecting(0, "%s run.dir=parts && cmp parts/checkpoint.h5 f1/checkpoint.h5", job);
    run_expecting(0, "cohort eval f1/checkpoint.h5 && cohort explain f1/config.yaml");
    assert_contains(run_expecting(2, "cohort eval f1/checkpoint.h5 data.fold=0")->err,
                    "another part held out");
    run_expecting(2, "cohort eval f1/checkpoint.h5 data.val_fraction=0.1");
    assert_contains(
        run_expecting(2, "%s data.fold=3 run.dir=x", "cohort train f1/config.yaml")->err,
        "from 0 to 2");
    assert_contains(run_expecting(2, "cohort train f1/config.yaml data.folds=18 run.dir=x")->err,
                    "fills only 17");
    assert_contains(run_expecting(2, "%s data.val_fraction=0.2", job)->err, "both given");

    /* Fold 0's model has trained on all of fold 1. */
    assert_contains(run_expecting(2, "%s model.init=f0/best.h5 run.dir=x", job)->err,
                    "model.init has trained on all but 0");
    run_expecting(0, "%s model.init=f1/best.h5 run.dir=x && cohort eval x/best.h5", job);
}

static void a_sweep_reports_the_mean_of_its_folds_and_the_interval(void **state) {
    (void)state;
    write_sweep("base: base.yaml\nfolds: 3\nseeds: [0, 1]\ngrid: {optim.lr: [0.1, 0.01]}\n"
                "report: {baseline: {optim.lr: 0.1}}\n");
    assert_contains(run_expecting(0, "cohort sweep s.yaml")->out, "12 finished");
    assert_true(file_exists("runs/s/optim.lr-0.01+fold-2+seed-1/result.json"));
    write_text(
        "check.py",
        "import csv, sys, numpy as np\n"
        "runs = list(csv.DictReader(open(sys.argv[1] + '/results.csv')))\n"
        "rows = {r['optim.lr']: r for r in csv.DictReader(open(sys.argv[1] + '/summary.csv'))}\n"
        "def folds(lr): return np.array([np.mean([float(r['loss']) for r in runs\n"
        "  if (r['optim.lr'], r['fold']) == (lr, k)]) for k in '012'])\n"
        "def check(values, *names):\n"
        "  mean, margin = values.mean(), 4.302653 * values.std(ddof=1) / 3 ** 0.5\n"
        "  got = [float(rows['0.01'][name]) for name in names]\n"
        "  assert np.allclose(got, [mean, mean - margin, mean + margin]), got\n"
        "assert len(rows) == 2 and rows['0.01']['folds'] == '3' and 'val_set' not in runs[0]\n"
        "check(folds('0.01'), 'loss_mean', 'loss_low', 'loss_high')\n"
        "if sys.argv[1] == 'runs/s':\n"
        "  check(folds('0.01') - folds('0.1'), 'loss_diff', 'loss_diff_low', 'loss_diff_high')\n");
    run_expecting(0, "python3 check.py runs/s && grep -q Cross-validation runs/s/report.html");
    run_expecting(0, "cohort report runs --out c && python3 check.py c");
    assert_contains(run_expecting(0, "cohort sweep s.yaml data.fold=1")->out, "0 of 4 runs");
    write_sweep("base: base.yaml\ngrid: {data.fold: [0, 1]}");
    assert_contains(run_expecting(2, "cohort sweep s.yaml")->err, "use `folds: 5`");
    write_sweep("base: base.yaml\nfolds: 1");
    assert_contains(run_expecting(2, "cohort sweep s.yaml")->err, "s.yaml:2");
}

static void names_hold_what_varies_and_outlast_a_larger_grid(void **state) {
    (void)state;
    write_sweep(
        "base: base.yaml\ngrid: {norm.type: [batch, layer], optim.lr: 0.05, train.epochs: 1}");
    run_expecting(0, "cohort sweep s.yaml norm.type=layer");
    assert_string_equal(run("cd runs/s; ls -d *seed*")->out, "norm.type-layer+seed-0\n");
    write_sweep("base: base.yaml\ngrid: {norm.type: [batch, layer], optim.lr: [0.05, 0.1], "
                "train.epochs: 1}");
    assert_contains(run_expecting(0, "cohort sweep s.yaml")->out, "3 of 4 runs to train");
    assert_string_equal(run("cd runs/s; LC_ALL=C ls -d *seed*")->out,
                        "base+seed-0\nnorm.type-layer+optim.lr-0.1+seed-0\n"
                        "norm.type-layer+seed-0\noptim.lr-0.1+seed-0\n");
}

static void a_stored_sweep_keeps_its_long_names(void **state) {
    (void)state;
    write_sweep("base: base.yaml\ngrid: {norm.type: [batch, layer], optim.lr: 0.05}");
    run_expecting(0, "mkdir -p runs/s");
    write_text("runs/s/sweep.json", "{\"format_version\": 1, \"axes\": [], \"runs\": []}");
    run_expecting(0, "cohort sweep s.yaml");
    assert_true(file_exists("runs/s/norm.type-layer+optim.lr-0.05+seed-0/result.json"));
    assert_contains(run_expecting(0, "cohort sweep s.yaml")->out, "0 of 2 runs");
}

static void six_runs_of_one_norm_get_six_colours(void **state) {
    (void)state;
    write_sweep("base: base.yaml\ngrid: {optim.lr: [0.01, 0.02, 0.03, 0.04, 0.05, 0.06]}");
    run_expecting(0, "cohort sweep s.yaml");
    assert_string_equal(run("grep -o \"stroke='rgb([^)]*)\" runs/s/training_curves.svg | "
                            "grep -v '221, 221' | sort -u | wc -l")
                            ->out,
                        "6\n");
}

static void a_comparison_says_when_validation_sets_differ(void **state) {
    (void)state;
    write_sweep("");
    run_expecting(0, "cohort train base.yaml run.dir=a && cohort train base.yaml run.dir=b "
                     "train.seed=1 && cohort train base.yaml run.dir=c data.val_fraction=0.25");
    run_expecting(0, "cohort report a b && ! grep 'different valid' comparison/report.html");
    assert_contains(run_expecting(0, "cohort report a c")->err, "different validation sets");
    run_expecting(0, "sed -i s/val_fingerprint/other/ ?/result.json && cohort report a c && "
                     "grep -q 'different validation sets' comparison/report.html");
}

static void a_run_can_keep_only_its_best_weights(void **state) {
    (void)state;
    write_sweep("base: base.yaml\nseeds: [0, 1]");
    run_expecting(0, "cohort sweep s.yaml train.seed=0 && cp runs/s/base+seed-0/best.h5 whole.h5");
    assert_contains(run_expecting(0, "cohort sweep s.yaml run.only_best=true")->out, "2 finished");
    run_expecting(0, "! ls runs/s/*/checkpoint* && cd runs/s && "
                     "test $(stat -c %%s base+seed-0/best.h5) -lt $(stat -c %%s ../../whole.h5)");
    assert_contains(run_expecting(0, "cohort sweep s.yaml")->out, "0 of 2 runs");
    run_expecting(0, "cp -r runs/s/base+seed-0 r && cohort eval r/best.h5 && cohort report r && "
                     "cohort export r/best.h5 a.onnx && cohort export whole.h5 b.onnx && "
                     "cmp a.onnx b.onnx && cohort train base.yaml model.init=r/best.h5");
    assert_contains(run_expecting(0, "cohort train base.yaml run.dir=r")->out, "already finished");
    assert_contains(
        run_expecting(2, "cohort train base.yaml run.dir=r train.steps=8 --extend")->err,
        "use model.init");
    const Outcome *tuned =
        run_expecting(0, "cohort export whole.h5 w.safetensors && cohort sweep s.yaml run.dir=t "
                         "model.init=w.safetensors data.synthetic.classes=7");
    assert_int_equal(count_occurrences(tuned->err, "starts fresh"), 1);
    run_expecting(0, "cohort train base.yaml run.dir=n data.val=none run.only_best=true && "
                     "test -f n/best.h5 -a ! -f n/checkpoint.h5");
}

static void a_sweep_over_nets_is_labelled_by_their_names(void **state) {
    (void)state;
    write_sweep("base: base.yaml\ngrid: {model.net: [thin.yaml, wide.yaml]}");
    run_expecting(0, "cohort explain base.yaml --net | grep -v ^name: > thin.yaml && "
                     "cohort explain base.yaml --net model.width=0.5 | grep -v ^name: > wide.yaml");
    assert_contains(run_expecting(0, "cohort sweep s.yaml")->out, "2 finished");
    run_expecting(0,
                  "ls runs/s/model.net-wide-????????+seed-0 && grep -q '>thin<' runs/s/error.svg");
    assert_contains(run_expecting(0, "cohort sweep s.yaml")->out, "0 of 2 runs");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_folds_partition_the_units),
        scratch_test(a_sweep_reports_the_mean_of_its_folds_and_the_interval),
        scratch_test(names_hold_what_varies_and_outlast_a_larger_grid),
        scratch_test(a_stored_sweep_keeps_its_long_names),
        scratch_test(six_runs_of_one_norm_get_six_colours),
        scratch_test(a_comparison_says_when_validation_sets_differ),
        scratch_test(a_run_can_keep_only_its_best_weights),
        scratch_test(a_sweep_over_nets_is_labelled_by_their_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
