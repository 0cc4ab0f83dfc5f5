#include "data/transforms/augment.h"

#include <math.h>

enum { CROP_PADDING = 4, ATTEMPTS = 10 };
static const double MIXUP_ALPHA = 0.2, CUTMIX_ALPHA = 1; /* torchvision's ImageNet recipe */
static const double LEAST_SCALE = 0.5, MOST_SCALE = 2, MOST_DEGREES = 15, JITTER = 0.4;

const char *augmentation_names(int index) {
    static const char *const names[] = {
        [AUGMENT_CROP] = "crop random_crop",
        [AUGMENT_FLIP] = "flip hflip horizontal_flip",
        [AUGMENT_VFLIP] = "vflip vertical_flip",
        [AUGMENT_RESIZED_CROP] = "resized_crop random_resized_crop",
        [AUGMENT_ERASE] = "erase random_erasing",
        [AUGMENT_MIXUP] = "mixup",
        [AUGMENT_CUTMIX] = "cutmix",
        [AUGMENT_SCALE] = "scale random_scale",
        [AUGMENT_ROTATE] = "rotate random_rotation",
        [AUGMENT_COLOR_JITTER] = "color_jitter colour_jitter",
        [AUGMENT_TRIVIAL] = "trivial_augment trivial_augment_wide ta_wide",
    };
    return index < COUNT_OF(names) ? names[index] : NULL;
}

/* An image too small for the crop, even when padded, lies anywhere inside it. */
static int crop_offset(Random *random, int whole, int part) {
    int slack = whole + 2 * CROP_PADDING - part;
    return random_below(random, max_int(slack, -slack) + 1) + min_int(slack, 0) - CROP_PADDING;
}

static double draw_in(Random *random, double low, double high) {
    return low + (high - low) * random_uniform(random);
}

/* A box with a uniform share of the area and a log-uniform width / height, at least `margin`
 * smaller than the image; or an empty one, if none of a few attempts fits. */
static Box draw_box(Random *random, Shape image, const double share[2], const double aspect[2],
                    int margin) {
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double area = draw_in(random, share[0], share[1]) * image.height * image.width;
        double ratio = exp(draw_in(random, log(aspect[0]), log(aspect[1])));
        int height = (int)round(sqrt(area / ratio)), width = (int)round(sqrt(area * ratio));
        if (height > 0 && width > 0 && height + margin <= image.height &&
            width + margin <= image.width) {
            int top = random_below(random, image.height - height + 1);
            return (Box){top, random_below(random, image.width - width + 1), height, width};
        }
    }
    return (Box){0};
}

Box draw_resized_crop(Random *random, Shape image) {
    Box box = draw_box(random, image, (double[]){0.08, 1}, (double[]){3.0 / 4, 4.0 / 3}, 0);
    if (box.height)
        return box;
    int height = min_int(image.height, (int)round(image.width * 4.0 / 3));
    int width = min_int(image.width, (int)round(image.height * 4.0 / 3));
    return (Box){(image.height - height) / 2, (image.width - width) / 2, height, width};
}

Box draw_erasure(Random *random, Shape image) {
    if (random_below(random, 2))
        return (Box){0};
    return draw_box(random, image, (double[]){0.02, 0.33}, (double[]){1 / 3.3, 1 / 0.3}, 1);
}

/* torch.linspace(0, most, TRIVIAL_BINS)[bin], to the last bit, which can decide a pixel. */
static double strength(float most, int bin) {
    float step = most / (TRIVIAL_BINS - 1);
    return bin < TRIVIAL_BINS / 2 ? step * (float)bin
                                  : fmaf(-step, (float)(TRIVIAL_BINS - 1 - bin), most);
}

void recipe_add_trivial(Recipe *recipe, int operation, int bin, int sign) {
    double share = sign * strength(0.99F, bin), pixels = sign * trunc(strength(32, bin));
    Shape shape = {.height = recipe->crop.height, .width = recipe->crop.width};
    const Warp warps[] = {{{1, share, 0}, {0, 1, 0}}, /* shears, shifts and a rotation */
                          {{1, 0, 0}, {share, 1, 0}},
                          {{1, 0, -pixels}, {0, 1, 0}},
                          {{1, 0, 0}, {0, 1, -pixels}},
                          rotation_warp(shape, sign * strength(135, bin))};
    const ColourChange colours[] = {{COLOUR_BRIGHTNESS, 1 + share},
                                    {COLOUR_SATURATION, 1 + share},
                                    {COLOUR_CONTRAST, 1 + share},
                                    {COLOUR_SHARPNESS, 1 + share},
                                    {COLOUR_POSTERIZE, 8 - round(strength(6, bin))},
                                    {COLOUR_SOLARIZE, 255 - strength(255, bin)},
                                    {COLOUR_AUTOCONTRAST, 0},
                                    {COLOUR_EQUALIZE, 0}};
    if (operation > COUNT_OF(warps))
        recipe->colours[recipe->colour_count++] = colours[operation - 1 - COUNT_OF(warps)];
    else if (operation > 0) /* the first changes nothing */
        recipe->warps[recipe->warp_count++] = warps[operation - 1];
}

static void draw_trivial(Recipe *recipe, Random random) {
    int operation = random_below(&random, TRIVIAL_COUNT), bin = random_below(&random, TRIVIAL_BINS);
    recipe_add_trivial(recipe, operation, bin, random_below(&random, 2) ? -1 : 1);
}

static void draw_jitter(Recipe *recipe, Random random) {
    int order[] = {COLOUR_BRIGHTNESS, COLOUR_CONTRAST, COLOUR_SATURATION};
    random_shuffle(&random, order, COUNT_OF(order));
    for (int i = 0; i < COUNT_OF(order); i++)
        recipe->colours[recipe->colour_count++] =
            (ColourChange){order[i], draw_in(&random, 1 - JITTER, 1 + JITTER)};
}

static Random stream(const Draw *draw, const char *purpose, int position) {
    return random_stream(draw->seed, purpose, draw->epoch, position);
}

/* The crop, the flips and the erasure share a stream, in an order that stored runs depend on. Each
 * of the others has its own, so that switching it on leaves the rest as they were. */
Recipe draw_recipe(const Draw *draw, const DataConfig *config, int position, Shape image,
                   Shape crop) {
    unsigned augment = draw->augment ? config->augment : 0;
    Random random = stream(draw, "augment", position);
    Recipe recipe = {.part = {0, 0, image.height, image.width}, .zoomed = image};
    if (augments(augment, AUGMENT_RESIZED_CROP)) {
        recipe.part = draw_resized_crop(&random, image);
        recipe.zoomed = crop;
    } else if (augments(augment, AUGMENT_SCALE)) {
        Random own = stream(draw, "scale", position);
        double factor = draw_in(&own, LEAST_SCALE, MOST_SCALE);
        recipe.zoomed.height = (int)round(image.height * factor);
        recipe.zoomed.width = (int)round(image.width * factor);
    }
    recipe.crop = centre_box(recipe.zoomed, crop, config->crop_rounding);
    if (augments(augment, AUGMENT_CROP)) {
        recipe.crop.top = crop_offset(&random, recipe.zoomed.height, crop.height);
        recipe.crop.left = crop_offset(&random, recipe.zoomed.width, crop.width);
    }
    if (augments(augment, AUGMENT_ROTATE)) {
        Random own = stream(draw, "rotate", position);
        recipe.warps[recipe.warp_count++] =
            rotation_warp(crop, draw_in(&own, -MOST_DEGREES, MOST_DEGREES));
    }
    if (augments(augment, AUGMENT_TRIVIAL))
        draw_trivial(&recipe, stream(draw, "trivial augment", position));
    if (augments(augment, AUGMENT_COLOR_JITTER))
        draw_jitter(&recipe, stream(draw, "color jitter", position));
    recipe.flip = augments(augment, AUGMENT_FLIP) && random_below(&random, 2);
    recipe.vflip = augments(augment, AUGMENT_VFLIP) && random_below(&random, 2);
    if (augments(augment, AUGMENT_ERASE))
        recipe.erased = draw_erasure(&random, crop);
    return recipe;
}

/* Beta(α, α) by Jöhnk's method, which suits α ≤ 1. */
static double draw_beta(Random *random, double alpha) {
    for (;;) {
        double x = pow(random_uniform(random), 1 / alpha);
        double y = pow(random_uniform(random), 1 / alpha);
        if (x + y <= 1)
            return x / (x + y);
    }
}

/* Covers `share` of the image around a random centre, less what falls outside. */
static Box draw_paste(Random *random, Shape image, double share) {
    int y = random_below(random, image.height), x = random_below(random, image.width);
    int up = (int)(sqrt(share) / 2 * image.height), across = (int)(sqrt(share) / 2 * image.width);
    int top = max_int(y - up, 0), left = max_int(x - across, 0);
    return (Box){top, left, min_int(y + up, image.height) - top,
                 min_int(x + across, image.width) - left};
}

Mixing draw_mixing(const Draw *draw, unsigned augment, int position, int count, Shape image) {
    bool blends = augments(augment, AUGMENT_MIXUP), pastes = augments(augment, AUGMENT_CUTMIX);
    if (!draw->step_batch || !(blends || pastes))
        return (Mixing){0};
    int step = position / draw->step_batch, first = step * draw->step_batch;
    int size = min_int(draw->step_batch, count - first);
    if (size < 2)
        return (Mixing){0};
    Random random = random_stream(draw->seed, "mix", draw->epoch, step);
    int distance = 1 + random_below(&random, size - 1);
    Mixing mixing = {.partner = first + (position - first + distance) % size};
    if (blends && (!pastes || random_below(&random, 2))) {
        mixing.share = draw_beta(&random, MIXUP_ALPHA);
    } else {
        mixing.box = draw_paste(&random, image, draw_beta(&random, CUTMIX_ALPHA));
        mixing.share = (double)mixing.box.height * mixing.box.width / image.height / image.width;
    }
    return mixing;
}
