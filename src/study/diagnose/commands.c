/* The shell commands of the remedies. */
#include "study/diagnose/diagnose.h"

#include "base/arena.h"
#include "base/text.h"
#include "config/values.h"
#include "io/files.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

static bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

/* Appends a word to a shell command. */
static void add_word(Remedy *remedy, const char *word) {
    arena_append(&remedy->arguments, " %s", shell_word(word));
}

/* A path that starts with `-` would be read as a flag, and a name with `=` as an override. */
static void add_path(Remedy *remedy, const char *path) {
    bool misread = path[0] == '-' || path[strcspn(path, "=/")] == '=';
    add_word(remedy, arena_text("%s%s", misread ? "./" : "", path));
}

/* PATH-ENDING, without the extension that a file of weights has. If the folder is read-only, as
 * shared models often are, then the same name in the current folder. */
static const char *name_beside(const char *path, const char *ending) {
    static const char *const EXTENSIONS[] = {".h5", ".safetensors"};
    size_t length = strlen(path);
    for (int i = 0; i < COUNT_OF(EXTENSIONS); i++)
        if (text_ends_with(path, EXTENSIONS[i]))
            length -= strlen(EXTENSIONS[i]);
    while (length > 1 && path[length - 1] == '/')
        length--;
    bool is_dots = path[length - 1] == '.'; /* such as `..`, which is no name to add to */
    char *name = arena_text("%.*s%s%s", (int)length, path, is_dots ? "/" : "-", ending);
    bool is_read_only = access(dirname(arena_text("%s", name)), W_OK) != 0;
    return is_read_only && strchr(name, '/') ? strrchr(name, '/') + 1 : name;
}

Remedy recalibration_command(const Trained *trained, const Strings *overrides, EvalStats stats,
                             int norm_batch, const char *ending) {
    Remedy remedy = {.arguments = arena_text("recalibrate"),
                     .result = file_unused_name(name_beside(trained->path, ending), ".h5")};
    add_path(&remedy, trained->path);
    add_path(&remedy, remedy.result);
    for (int i = 0; i < overrides->count; i++)
        add_word(&remedy, overrides->items[i]);
    if (stats != STATS_PRECISE)
        add_word(&remedy, arena_text("eval.stats=%s", choice_name(eval_stats_names, stats).text));
    if (norm_batch != evaluation_norm_batch(&trained->config))
        add_word(&remedy, arena_text("eval.norm_batch=%d", norm_batch));
    return remedy;
}

/* In a value, a quote or `~` at the start of a path would have a meaning of its own. */
static void add_path_key(Remedy *remedy, const char *key, const char *path) {
    bool misread = strchr("'\"~", path[0]);
    add_word(remedy, arena_text("%s=%s%s", key, misread ? "./" : "", path));
}

/* KEY=VALUE for each key that matches the pattern and that `wanted` has otherwise than `base`. */
static void add_differences(Remedy *remedy, const Config *base, const Config *wanted,
                            const char *pattern) {
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        bool replaced =
            option->rival && !value_is_blank(wanted, option_at(option_find(option->rival)));
        if (!key_matches(option->key, pattern) || !option_applies(option, wanted) || replaced ||
            value_equals(base, wanted, option))
            continue;
        const char *value = arena_keep(value_format(wanted, option));
        if (option->type == OPTION_PATH && strchr(value, '/')) /* no need for YAML's quotes */
            add_path_key(remedy, option->key,
                         *(char *const *)((const char *)wanted + option->offset));
        else
            add_word(remedy, arena_text("%s=%s", option->key, value));
    }
}

/* Starts `train` from a config file, or from /dev/null, the empty config, if that cannot be read.
 * `base` becomes what the file holds. */
static Remedy training_from(const char *file, Config *base) {
    Remedy remedy = {.arguments = arena_text("train")};
    if (config_load_stored(base, file, &(Error){0}) != STATUS_OK) {
        config_free(base);
        file = "/dev/null";
        (void)config_load_stored(base, file, &(Error){0});
    }
    add_path(&remedy, file);
    return remedy;
}

static void add_run_folder(Remedy *remedy, const char *beside, const char *ending) {
    const char *folder = file_unused_name(name_beside(beside, ending), "");
    add_path_key(remedy, "run.dir", folder);
    remedy->result = arena_text("%s/checkpoint.h5", folder);
}

bool can_train_again(const Trained *trained) {
    const char *init = trained->config.model.init;
    return !trained->imported && (!init || exists(init));
}

Remedy retraining_command(const Trained *trained, const Config *changed, const char *ending) {
    const char *folder = dirname(arena_text("%s", trained->path));
    char *file = arena_text("%s/config.yaml", folder);
    SCOPED(config_free) Config base = {0};
    Remedy remedy = training_from(file, &base);
    add_differences(&remedy, &base, changed, "@(!(run.*)|run.stop_after_steps)");
    add_run_folder(&remedy, exists(file) ? folder : trained->path, ending);
    return remedy;
}

Remedy fine_tuning_command(const Trained *trained, int norm_batch) {
    enum { FEWEST_STEPS = 500 };
    SCOPED(config_free) Config base = {0};
    Remedy remedy = training_from("/dev/null", &base);
    add_path_key(&remedy, "model.init", trained->path);
    add_differences(&remedy, &base, &trained->config,
                    "@(model.!(init|reset|freeze)|norm.eps|data.!(order|class_run))");
    int epoch = trained->job.data.train.count / norm_batch;
    arena_append(&remedy.arguments, " batch.per_device=%d optim.lr=0.01 train.steps=%d", norm_batch,
                 max_int(FEWEST_STEPS, epoch));
    add_run_folder(&remedy, trained->path, "tuned");
    return remedy;
}
