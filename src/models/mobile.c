/* MobileNetV3 and EfficientNet, with timm's tensor names. Both are stacks of inverted residual
 * blocks: a 1×1 expansion, a depthwise convolution, squeeze-and-excitation and a 1×1 projection. */
#include "models/builders.h"

/* `repeats` blocks, of which only the first has the stride. */
typedef struct {
    int stage, repeats, kernel, stride;
    double expansion; /* 1: the block begins with its depthwise convolution */
    int channels;
    bool excites;
    SpecKind activation;
} Row;

struct MobileFamily {
    int last_conv, head; /* channels; only MobileNetV3 has a last 1×1 block */
    Row rows[9];         /* any left over are zeros */
};

const MobileFamily MOBILENET_V3_SMALL = {576, 1024,
                                         .rows = {{0, 1, 3, 2, 1, 16, true, KIND_RELU},
                                                  {1, 1, 3, 2, 4.5, 24, false, KIND_RELU},
                                                  {1, 1, 3, 1, 3.67, 24, false, KIND_RELU},
                                                  {2, 1, 5, 2, 4, 40, true, KIND_HARDSWISH},
                                                  {2, 2, 5, 1, 6, 40, true, KIND_HARDSWISH},
                                                  {3, 2, 5, 1, 3, 48, true, KIND_HARDSWISH},
                                                  {4, 3, 5, 2, 6, 96, true, KIND_HARDSWISH}}};

const MobileFamily MOBILENET_V3_LARGE = {960, 1280,
                                         .rows = {{0, 1, 3, 1, 1, 16, false, KIND_RELU},
                                                  {1, 1, 3, 2, 4, 24, false, KIND_RELU},
                                                  {1, 1, 3, 1, 3, 24, false, KIND_RELU},
                                                  {2, 3, 5, 2, 3, 40, true, KIND_RELU},
                                                  {3, 1, 3, 2, 6, 80, false, KIND_HARDSWISH},
                                                  {3, 1, 3, 1, 2.5, 80, false, KIND_HARDSWISH},
                                                  {3, 2, 3, 1, 2.3, 80, false, KIND_HARDSWISH},
                                                  {4, 2, 3, 1, 6, 112, true, KIND_HARDSWISH},
                                                  {5, 3, 5, 2, 6, 160, true, KIND_HARDSWISH}}};

const MobileFamily EFFICIENTNET_B0 = {0, 1280,
                                      .rows = {{0, 1, 3, 1, 1, 16, true, KIND_SILU},
                                               {1, 2, 3, 2, 6, 24, true, KIND_SILU},
                                               {2, 2, 5, 2, 6, 40, true, KIND_SILU},
                                               {3, 3, 3, 2, 6, 80, true, KIND_SILU},
                                               {4, 3, 5, 1, 6, 112, true, KIND_SILU},
                                               {5, 4, 5, 2, 6, 192, true, KIND_SILU},
                                               {6, 1, 3, 1, 6, 320, true, KIND_SILU}}};

/* timm's make_divisible: the nearest multiple of 8, but not more than a tenth less. */
static int rounded(double channels) {
    int multiple = max_int(8, (int)(channels + 4) / 8 * 8);
    return multiple < 0.9 * channels ? multiple + 8 : multiple;
}

static Spec *conv_with_bias(Spec *x, const char *scope, const char *name, int channels) {
    x = add_conv(x, arena_text("%s%s", scope, name), channels, 1, 1);
    x->bias = true;
    return x;
}

static Spec *add_norm(Spec *x, const char *scope, int number) {
    return spec_add(x, KIND_NORM, arena_text("%sbn%d", scope, number));
}

static Spec *squeeze_and_excite(Spec *x, const char *block, bool is_v3, int in, int inner) {
    Spec *gate = spec_add(x, KIND_ADAPTIVE_AVG_POOL, NULL);
    gate = conv_with_bias(gate, block, "se.conv_reduce", is_v3 ? rounded(inner / 4.0) : in / 4);
    gate = spec_add(gate, is_v3 ? KIND_RELU : KIND_SILU, NULL);
    gate = conv_with_bias(gate, block, "se.conv_expand", inner);
    return spec_join(x, KIND_MULTIPLY,
                     spec_add(gate, is_v3 ? KIND_HARDSIGMOID : KIND_SIGMOID, NULL));
}

/* Without its residual addition. `block` is such as "blocks.1.0.". */
static Spec *branch(Spec *x, const char *block, Row row, bool is_v3, int in) {
    bool expands = row.expansion > 1;
    int inner = rounded(in * row.expansion);
    if (expands) {
        x = add_conv(x, arena_text("%sconv_pw", block), inner, 1, 1);
        x = spec_add(add_norm(x, block, 1), row.activation, NULL);
    }
    x = add_conv(x, arena_text("%sconv_dw", block), inner, row.kernel, row.stride);
    x->groups = inner;
    x->gain = sqrt(inner); /* timm divides the fan-out by the groups */
    x = spec_add(add_norm(x, block, 1 + expands), row.activation, NULL);
    x = row.excites ? squeeze_and_excite(x, block, is_v3, in, inner) : x;
    x = add_conv(x, arena_text("%sconv_pw%s", block, expands ? "l" : ""), row.channels, 1, 1);
    return add_norm(x, block, 2 + expands);
}

static Spec *add_blocks(Spec *x, Design *design, int channels) {
    const MobileFamily *family = design->architecture->mobile;
    const Row *end = family->rows + COUNT_OF(family->rows);
    bool is_v3 = family->last_conv;
    int total = is_v3, done = 0, halvings = 0, stage = 0, index = 0;
    for (const Row *row = family->rows; row < end; row++)
        total += row->repeats;
    for (const Row *rows = family->rows; rows < end; rows++)
        for (int i = 0; i < rows->repeats; i++, index++, done++) {
            Row row = *rows;
            row.stride = i ? 1 : row.stride;
            row.channels = rounded(row.channels * design->config->width);
            index = row.stage == stage ? index : 0;
            stage = row.stage;
            if (row.stride == 2)
                design->features[halvings++] = x;
            const char *block = arena_text("%sblocks.%d.%d.", design->prefix, stage, index);
            Spec *y = branch(x, block, row, is_v3, channels);
            if (row.stride == 1 && row.channels == channels) {
                y = add_dropout(y, KIND_DROP_PATH, arena_text("%sdrop_path", block),
                                design->config->drop_path * done / total);
                y = spec_join(y, KIND_ADD, x);
            }
            x = y;
            channels = row.channels;
        }
    if (!is_v3)
        return x;
    const char *block = arena_text("%sblocks.%d.0.", design->prefix, stage + 1);
    x = add_conv(x, arena_text("%sconv", block), rounded(family->last_conv * design->config->width),
                 1, 1);
    return spec_add(add_norm(x, block, 1), KIND_HARDSWISH, NULL);
}

Spec *build_mobile(Spec *images, Design *design) {
    const MobileFamily *family = design->architecture->mobile;
    double width = design->config->width;
    bool is_v3 = family->last_conv;
    SpecKind activation = is_v3 ? KIND_HARDSWISH : KIND_SILU;
    int stem = is_v3 && width < 0.75 ? 16 : rounded((is_v3 ? 16 : 32) * width);
    Spec *x = add_conv(images, arena_text("%sconv_stem", design->prefix), stem, 3, 2);
    x = spec_add(add_norm(x, design->prefix, 1), activation, NULL);
    x = design->features[FEATURES - 1] = add_blocks(x, design, stem);
    if (design->config->decoder)
        return x;
    if (is_v3) {
        x = conv_with_bias(spec_add(x, KIND_ADAPTIVE_AVG_POOL, NULL), "", "conv_head",
                           family->head);
        x = spec_add(x, activation, NULL);
    } else {
        x = add_norm(add_conv(x, "conv_head", rounded(family->head * width), 1, 1), "", 2);
        x = spec_add(spec_add(x, activation, NULL), KIND_ADAPTIVE_AVG_POOL, NULL);
    }
    x = add_dropout(x, KIND_DROPOUT, "dropout", design->config->dropout);
    return add_linear(x, "classifier", CLASSES_OUT);
}
