/* What the commands may replace, and what their pages and terminal output may hold. */
#include "../data/fixtures.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

static const char CONFIG[] = "model: {arch: resnet8, width: 0.25}\nbatch.per_device: 4\n"
                             "data: {train: set, val: val}\n"
                             "train.epochs: 2\nrun: {threads: 1, dir: r}\n";

static void write_sets(const char *second_class) {
    for (int i = 0; i < 16; i++) {
        Image image = noise_image((Shape){8, 8, 3}, SAMPLE_U8, i);
        char *path =
            format_text("%s/%s/photo%d.png", i < 8 ? "set" : "val", i % 2 ? second_class : "a", i);
        write_png(path, &image, 0);
        free(path);
        free(image.samples);
    }
    write_text("c.yaml", CONFIG);
}

static void train(void) {
    write_sets("b");
    run_expecting(0, "cohort train c.yaml");
}

static void assert_kept(const char *file, const char *command, const char *cause) {
    const char *message = run_expecting(2, "cp %s kept && cohort %s", file, command)->err;
    assert_contains(message, cause);
    assert_true(same_bytes(file, "kept"));
}

static void not_even_force_replaces_an_input_or_a_file_of_a_run(void **state) {
    (void)state;
    train();
    run_expecting(0, "mkdir hub; cohort export r/best.h5 hub/model.safetensors; ln -s r link; "
                     "ln -s r/best.h5 alias.h5; cohort pack set set.h5; printf 'a\\nb\\n' >names");
    const char *const cases[][3] = {
        {"r/best.h5", "recalibrate r/checkpoint.h5 r/best.h5 --force", "a file of a run"},
        {"r/checkpoint.h5", "pack set link/checkpoint.h5 --force", "a file of a run"},
        {"r/result.json", "export r/best.h5 r/result.json --force", "a file of a run"},
        {"alias.h5", "pack set alias.h5 --force", "a file of a run"},
        {"hub/model.safetensors", "import hub hub/model.safetensors --force", "the input"},
        {"set.h5", "pack set.h5 ./set.h5 --force", "the input"},
        {"names", "pack set names data.classes=names --force", "the input"},
        {"set/a/photo0.png", "preview c.yaml set/a/photo0.png --force", "the input"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_kept(cases[i][0], cases[i][1], cases[i][2]);
    assert_contains(run_expecting(2, "cohort pack set r/diverged.json")->err, "a file of a run");
}

static void a_command_replaces_only_its_own_kind_unless_forced(void **state) {
    (void)state;
    train();
    static const char TORCH[] = "\x20\0\0\0\0\0\0\0{\"__metadata__\":{\"format\":\"pt\"}}";
    write_bytes("torch", TORCH, sizeof TORCH - 1);
    /* The command, its output, and a file of another kind. */
    const char *const cases[][3] = {{"pack set", "set.h5", "r/best.h5"},
                                    {"export r/best.h5", "w.safetensors", "torch"},
                                    {"export r/best.h5", "w.onnx", "set.h5"},
                                    {"import w.safetensors", "w.h5", "set.h5"},
                                    {"preview c.yaml", "p.png", "val/a/photo8.png"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *out = cases[i][1];
        char *command = format_text("%s %s", cases[i][0], out);
        run_expecting(0, "cohort %s && cohort %s && cp %s own && cp %s %s", command, command, out,
                      cases[i][2], out);
        assert_kept(out, command, "--force");
        run_expecting(0, "cohort %s --force", command);
        assert_true(same_bytes(out, "own"));
        free(command);
    }
}

static void a_run_or_sweep_leaves_the_users_files(void **state) {
    (void)state;
    train();
    run_expecting(0, "mkdir exp copy s; cp c.yaml exp/config.yaml; cp r/config.yaml copy; "
                     "echo '{\"step\": 1}' >exp/metrics.jsonl; echo mine >exp/notes.txt; "
                     "echo mine >s/results.csv; echo 'base: c.yaml' >s.yaml");
    assert_kept("exp/config.yaml", "train exp/config.yaml run.dir=exp --force", "the input");
    assert_kept("copy/config.yaml", "train copy/config.yaml run.dir=copy", "the input");
    assert_kept("exp/config.yaml", "train c.yaml run.dir=exp", "exp/config.yaml is not");
    run_expecting(0, "rm exp/config.yaml");
    assert_kept("exp/metrics.jsonl", "train c.yaml run.dir=exp", "exp/metrics.jsonl is not");
    assert_string_equal(run("ls -A exp")->out, "metrics.jsonl\nnotes.txt\n");
    run_expecting(0, "cohort train c.yaml run.dir=exp --force && grep mine exp/notes.txt");
    assert_true(same_bytes("exp/checkpoint.h5", "r/checkpoint.h5"));

    assert_kept("s/results.csv", "sweep s.yaml run.dir=s", "s/results.csv is not");
    assert_string_equal(run("ls -A s")->out, "results.csv\n");
    run_expecting(0, "cohort sweep s.yaml run.dir=s --force && cohort report s && "
                     "cohort sweep s.yaml run.dir=s");
}

static void extending_keeps_what_was_finished(void **state) {
    (void)state;
    write_sets("b");
    run_expecting(0, "cohort train c.yaml data.val=none && cp -r r before && "
                     "cohort train c.yaml data.val=none train.epochs=5 --extend");
    assert_true(same_bytes("r/finished-4.h5", "before/checkpoint.h5"));
    assert_true(same_bytes("r/finished-4.json", "before/result.json"));
    assert_kept("r/finished-4.h5", "pack set r/finished-4.h5 --force", "a file of a run");
}

static void failed_and_simultaneous_writes_lose_nothing(void **state) {
    (void)state;
    train();
    const char *const commands[] = {"report r", "pack set set.h5", "export r/best.h5 w.onnx"};
    for (int i = 0; i < COUNT_OF(commands); i++)
        run_expecting(0, "cohort %s & cohort %s && wait $!", commands[i], commands[i]);
    run_expecting(0, "cp -r r before");
    assert_contains(run_expecting(1, "ulimit -f 8; cohort report r")->err, "cannot write r/");
    run_expecting(0, "diff -r before r");
    assert_string_equal(run("find . -name '*.partial'")->out, "");
}

static void no_page_holds_a_path(void **state) {
    (void)state;
    write_sets("b");
    run_expecting(0, "mkdir -p alice/trial bob && cp -r val bob && mv set val alice/trial");
    write_text("s.yaml", "base: c.yaml\ngrid: {data.val: [alice/trial/val, bob/val]}\n"
                         "report: {baseline: {data.val: bob/val}}\n");
    run_expecting(0, "T=$PWD/alice/trial; cohort train c.yaml run.dir=$T/r data.train=$T/set "
                     "data.val=$T/val && cohort report $T/r --out one && "
                     "cohort sweep s.yaml run.dir=s data.train=$T/set && "
                     "cohort report $T/r s --out several && "
                     "rm -r $T/val && cohort report $T/r --out moved");
    assert_string_equal(run("grep -lE 'alice|trial|bob' */*.html */*.svg")->out, "");
    assert_string_equal(run("grep -lE '<img|photo' */*.html")->out, "one/images.html\n");
    assert_contains(run("cat s/report.html")->out, "val (2)");
    assert_contains(run("cat s/results.csv")->out, ",bob/val,");
    assert_true(file_exists("s/difference.svg"));
}

static void a_name_cannot_drive_the_terminal(void **state) {
    (void)state;
    write_sets("\x1b[2J\xc2\x9b\r猫");
    const char *const commands[] = {"train c.yaml >/dev/null && cohort eval r/best.h5",
                                    "inspect r/best.h5", "preview c.yaml p.png",
                                    "predict r/best.h5 val", "eval val/*J* 2>&1"};
    for (int i = 0; i < COUNT_OF(commands); i++) {
        const char *out = run("cohort %s", commands[i])->out;
        assert_contains(out, "\\u001b[2J\\u009b\\u000d猫");
        assert_null(strpbrk(out, "\x1b\r"));
    }
    json_t *scores = parse_json(run_expecting(0, "cohort eval r/best.h5 --json")->out);
    json_t *first = json_array_get(json_object_get(scores, "per_class"), 0);
    assert_string_equal(json_string_value(json_object_get(first, "class")), "\x1b[2J\xc2\x9b\r猫");
    json_decref(scores);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(not_even_force_replaces_an_input_or_a_file_of_a_run),
        scratch_test(a_command_replaces_only_its_own_kind_unless_forced),
        scratch_test(a_run_or_sweep_leaves_the_users_files),
        scratch_test(extending_keeps_what_was_finished),
        scratch_test(failed_and_simultaneous_writes_lose_nothing),
        scratch_test(no_page_holds_a_path),
        scratch_test(a_name_cannot_drive_the_terminal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
