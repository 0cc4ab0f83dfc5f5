#include "config/net/net_file.h"

#include <math.h>
#include <string.h>

static ChoiceNames init_names, fixed_norm_names, approximate_names, mode_names;
CHOICES(init_names, "pytorch", "kaiming_normal", "kaiming_uniform", "xavier_uniform", "dct")
CHOICES(fixed_norm_names, "auto", "group groupnorm", "instance instancenorm", "frozen")
CHOICES(approximate_names, "none", "tanh")
CHOICES(mode_names, "nearest", "bilinear")

enum { MAX_WIDTH = 1 << 20, MAX_KERNEL = 512, MAX_SIDE = 16384 };

#define SETTING(field) #field, offsetof(Spec, field)

static const Option SETTINGS[] = {
    {SETTING(out_channels), OPTION_WHOLE, FROM(1, MAX_WIDTH), .blank = "classes"},
    {"out_features", offsetof(Spec, out_channels), OPTION_WHOLE, FROM(1, MAX_WIDTH),
     .blank = "classes"},
    {SETTING(kernel_size), OPTION_SIZE, FROM(1, MAX_KERNEL)},
    {SETTING(stride), OPTION_SIZE, FROM(1, MAX_KERNEL)},
    {SETTING(padding), OPTION_WHOLES, FROM(-MAX_WIDTH, MAX_WIDTH), .blank = "same"},
    {SETTING(output_padding), OPTION_WHOLES, FROM(0, MAX_KERNEL)},
    {SETTING(dilation), OPTION_SIZE, FROM(1, MAX_KERNEL)},
    {SETTING(groups), OPTION_WHOLE, FROM(1, MAX_WIDTH)},
    {SETTING(bias), .type = OPTION_FLAG},
    {SETTING(type), OPTION_CHOICE, .choices = fixed_norm_names},
    {SETTING(num_groups), OPTION_WHOLE, FROM(1, MAX_WIDTH), .blank = "auto"},
    {SETTING(eps), OPTION_NUMBER, ABOVE(0, INFINITY), .blank = "auto"},
    {SETTING(momentum), OPTION_NUMBER, FROM(0, 1), .blank = "auto"},
    {SETTING(affine), .type = OPTION_FLAG},
    {SETTING(init), OPTION_CHOICE, .choices = init_names},
    {SETTING(gain), OPTION_NUMBER, FROM(0, 1e6)},
    {SETTING(negative_slope), OPTION_NUMBER, FROM(-1e6, 1e6)},
    {SETTING(approximate), OPTION_CHOICE, .choices = approximate_names},
    {SETTING(shape), OPTION_WHOLES, FROM(1, MAX_WIDTH)},
    {SETTING(value), OPTION_NUMBER, FROM(-1e6, 1e6), .blank = "auto"},
    {SETTING(slow), .type = OPTION_FLAG},
    {SETTING(mean), OPTION_NUMBERS, FROM(-INFINITY, INFINITY)},
    {SETTING(std), OPTION_NUMBERS, FROM(-INFINITY, INFINITY)},
    {SETTING(ceil_mode), .type = OPTION_FLAG},
    {SETTING(count_include_pad), .type = OPTION_FLAG},
    {SETTING(output_size), OPTION_SIZE, FROM(1, MAX_SIDE)},
    {SETTING(mode), OPTION_CHOICE, .choices = mode_names},
    {SETTING(align_corners), .type = OPTION_FLAG},
    {SETTING(scale_factor), OPTION_NUMBERS, ABOVE(0, MAX_KERNEL)},
    {SETTING(size), OPTION_SIZE, FROM(1, MAX_SIDE)},
    {SETTING(p), OPTION_NUMBER, BELOW_ONE},
};

const Option *net_setting_at(int index) {
    return index < COUNT_OF(SETTINGS) ? &SETTINGS[index] : NULL;
}

bool lists_word(const char *words, const char *word) {
    for (const char *at = words; at && *at; at += strspn(at, " ")) {
        size_t length = strcspn(at, " ");
        if (length == strlen(word) && strncmp(at, word, length) == 0)
            return true;
        at += length;
    }
    return false;
}

const Option *net_setting_find(const char *key) {
    for (int i = 0; i < COUNT_OF(SETTINGS); i++)
        if (strcmp(SETTINGS[i].key, key) == 0)
            return &SETTINGS[i];
    return NULL;
}
