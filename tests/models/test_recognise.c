/* Every model that Cohort can build is recognised from its tensors' names and shapes alone. */
#include "support/support.h"

#include "base/memory.h"
#include "exchange/recognise.h"

#include <stdlib.h>
#include <string.h>

/* `keys` is what model_keys_text gives: KEY=VALUE, with spaces between. */
static Config parse(const char *keys) {
    Strings overrides = {0};
    char *words = format_text("%s", keys), *rest = words;
    for (const char *word; (word = strsep(&rest, " "));)
        strings_append(&overrides, word);
    Config config;
    Error error;
    if (config_parse(&config, "", "test", &overrides, &error) != STATUS_OK)
        fail_msg("%s", error.message);
    strings_free(&overrides);
    free(words);
    return config;
}

static void assert_recognised(const char *keys) {
    Config saved = parse(keys), found = parse("model.init=weights");
    Model model;
    assert_int_equal(
        model_declare(&model, &saved.model, &saved.norm, (Shape){64, 64, 3}, 7, &(Error){0}),
        STATUS_OK);
    Arrays tensors = {0};
    for (int i = 0; i < model.registry.count; i++) {
        const Tensor *tensor = model.registry.tensors[i];
        Array array = {.name = format_text("%s", tensor->name), .rank = tensor->rank};
        memcpy(array.shape, tensor->shape, sizeof array.shape);
        arrays_append(&tensors, array);
    }
    Evidence evidence = {.tensors = &tensors};
    model_recognise(&found, &evidence);
    const char *found_keys = model_keys_text(&found);
    assert_string_equal(found_keys, keys);
    assert_true(model_fits(&found, &evidence));
    arrays_free(&tensors);
    registry_free(&model.registry);
    config_free(&saved);
    config_free(&found);
}

static void every_architecture_is_recognised(void **state) {
    (void)state;
    for (int arch = 0; architecture_names(arch); arch++) {
        char *keys = format_text("model.arch=%s", choice_name(architecture_names, arch).text);
        assert_recognised(keys);
        free(keys);
    }
}

static void so_are_blocks_width_and_norm(void **state) {
    (void)state;
    const char *models[] = {
        "model.arch=resnet8 model.blocks=[2,0,1] model.width=0.3",
        "model.arch=resnet20 model.width=10 model.preact=true",
        "model.arch=resnet20 norm.type=none",
        "model.arch=resnet18 model.blocks=[1,1,1,1]",
        "model.arch=resnet18 norm.type=group",
        "model.arch=resnet18 model.width=0.125 model.preact=true norm.type=rms",
        "model.arch=resnet34 model.width=0.7 norm.type=frn",
        "model.arch=resnet50 model.blocks=[2,2,2,2] model.width=2",
        "model.arch=resnet50d model.blocks=[1,2,1,1] norm.type=group",
        "model.arch=resnext50_32x4d model.blocks=[3,4,23,3]",
        "model.arch=wide_resnet50_2 model.blocks=[1,1,1,1] model.width=0.5",
        "model.arch=mlp model.width=0.5 norm.type=none",
    };
    for (int i = 0; i < COUNT_OF(models); i++)
        assert_recognised(models[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_architecture_is_recognised),
        cmocka_unit_test(so_are_blocks_width_and_norm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
