#include "data/transforms/augment.h"

#include "base/memory.h"
#include "base/temporary.h"

#include <math.h>

enum { ATTEMPTS = 10 };

const Parameter PARAMETERS[] = {
    [CROP_PADDING] = {AUGMENT_CROP, "padding", ONE_WHOLE, {4, 4}, 0, 16384},
    [CROP_FOREGROUND] = {AUGMENT_CROP, "foreground", ONE_NUMBER, {0, 0}, 0, 1},
    [FLIP_P] = {AUGMENT_FLIP, "p", ONE_NUMBER, {0.5, 0.5}, 0, 1},
    [FLIP_ALTERNATE] = {AUGMENT_FLIP, "alternate", ONE_FLAG, {0, 0}, 0, 1},
    [VFLIP_P] = {AUGMENT_VFLIP, "p", ONE_NUMBER, {0.5, 0.5}, 0, 1},
    [RESIZED_SCALE] = {AUGMENT_RESIZED_CROP, "scale", TWO_ENDS, {0.08, 1}, 0, 1},
    [RESIZED_RATIO] = {AUGMENT_RESIZED_CROP, "ratio", TWO_ENDS, {3.0 / 4, 4.0 / 3}, 0.01, 100},
    [ERASE_P] = {AUGMENT_ERASE, "p", ONE_NUMBER, {0.5, 0.5}, 0, 1},
    [ERASE_SCALE] = {AUGMENT_ERASE, "scale", TWO_ENDS, {0.02, 0.33}, 0, 1},
    [ERASE_RATIO] = {AUGMENT_ERASE, "ratio", TWO_ENDS, {0.3, 3.3}, 0.01, 100},
    [MIXUP_ALPHA] = {AUGMENT_MIXUP, "alpha", ONE_NUMBER, {0.2, 0.2}, 0.01, 1000},
    [CUTMIX_ALPHA] = {AUGMENT_CUTMIX, "alpha", ONE_NUMBER, {1, 1}, 0.01, 1000},
    [SCALE_RANGE] = {AUGMENT_SCALE, "scale_range", TWO_ENDS, {0.5, 2}, 0.01, 16},
    [ROTATE_DEGREES] = {AUGMENT_ROTATE, "degrees", AROUND_0, {-15, 15}, -360, 360},
    [JITTER_BRIGHTNESS] = {AUGMENT_COLOR_JITTER, "brightness", AROUND_1, {0.6, 1.4}, 0, 100},
    [JITTER_CONTRAST] = {AUGMENT_COLOR_JITTER, "contrast", AROUND_1, {0.6, 1.4}, 0, 100},
    [JITTER_SATURATION] = {AUGMENT_COLOR_JITTER, "saturation", AROUND_1, {0.6, 1.4}, 0, 100},
    [TRIVIAL_BINS] = {AUGMENT_TRIVIAL, "num_magnitude_bins", ONE_WHOLE, {31, 31}, 2, 1000},
};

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
static int crop_offset(Random *random, int whole, int part, int padding) {
    int slack = whole + 2 * padding - part;
    return random_below(random, max_int(slack, -slack) + 1) + min_int(slack, 0) - padding;
}

static double draw_in(Random *random, Ends range) {
    return range.low + (range.high - range.low) * random_uniform(random);
}

/* Stored runs depend on how an even chance is drawn. */
static bool happens(Random *random, double chance) {
    return chance == 0.5 ? random_below(random, 2) : random_uniform(random) < chance;
}

/* A box with a uniform share of the area and a log-uniform width / height, at least `margin`
 * smaller than the image; or an empty one, if none of a few attempts fits. */
static Box draw_box(Random *random, Shape image, Ends share, Ends aspect, int margin) {
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double area = draw_in(random, share) * image.height * image.width;
        double ratio = exp(draw_in(random, (Ends){log(aspect.low), log(aspect.high)}));
        int height = (int)round(sqrt(area / ratio)), width = (int)round(sqrt(area * ratio));
        if (height > 0 && width > 0 && height + margin <= image.height &&
            width + margin <= image.width) {
            int top = random_below(random, image.height - height + 1);
            return (Box){top, random_below(random, image.width - width + 1), height, width};
        }
    }
    return (Box){0};
}

Box draw_resized_crop(Random *random, const Augmentations *augment, Shape image) {
    Ends ratio = setting_of(augment, RESIZED_RATIO);
    Box box = draw_box(random, image, setting_of(augment, RESIZED_SCALE), ratio, 0);
    if (box.height)
        return box;
    int height = (int)fmin(image.height, fmax(round(image.width / ratio.low), 1));
    int width = (int)fmin(image.width, fmax(round(image.height * ratio.high), 1));
    return (Box){(image.height - height) / 2, (image.width - width) / 2, height, width};
}

Box draw_erasure(Random *random, const Augmentations *augment, Shape image) {
    Ends tall = setting_of(augment, ERASE_RATIO); /* here torchvision's is height / width */
    if (happens(random, 1 - setting_of(augment, ERASE_P).low))
        return (Box){0};
    return draw_box(random, image, setting_of(augment, ERASE_SCALE),
                    (Ends){1 / tall.high, 1 / tall.low}, 1);
}

/* torch.linspace(0, most, bins)[bin], to the last bit, which can decide a pixel. */
static double strength(float most, int bin, int bins) {
    float step = most / (float)(bins - 1);
    return bin < bins / 2 ? step * (float)bin : fmaf(-step, (float)(bins - 1 - bin), most);
}

void recipe_add_trivial(Recipe *recipe, int operation, int bin, int bins, int sign) {
    double share = sign * strength(0.99F, bin, bins),
           pixels = sign * trunc(strength(32, bin, bins));
    Shape shape = {.height = recipe->crop.height, .width = recipe->crop.width};
    const Warp warps[] = {{{1, share, 0}, {0, 1, 0}}, /* shears, shifts and a rotation */
                          {{1, 0, 0}, {share, 1, 0}},
                          {{1, 0, -pixels}, {0, 1, 0}},
                          {{1, 0, 0}, {0, 1, -pixels}},
                          rotation_warp(shape, sign * strength(135, bin, bins))};
    const ColourChange colours[] = {{COLOUR_BRIGHTNESS, 1 + share},
                                    {COLOUR_SATURATION, 1 + share},
                                    {COLOUR_CONTRAST, 1 + share},
                                    {COLOUR_SHARPNESS, 1 + share},
                                    {COLOUR_POSTERIZE, 8 - round(strength(6, bin, bins))},
                                    {COLOUR_SOLARIZE, 255 - strength(255, bin, bins)},
                                    {COLOUR_AUTOCONTRAST, 0},
                                    {COLOUR_EQUALIZE, 0}};
    if (operation > COUNT_OF(warps))
        recipe->colours[recipe->colour_count++] = colours[operation - 1 - COUNT_OF(warps)];
    else if (operation > 0) /* the first changes nothing */
        recipe->warps[recipe->warp_count++] = warps[operation - 1];
}

static void draw_trivial(Recipe *recipe, Random random, int bins) {
    int operation = random_below(&random, TRIVIAL_COUNT), bin = random_below(&random, bins);
    recipe_add_trivial(recipe, operation, bin, bins, random_below(&random, 2) ? -1 : 1);
}

static void draw_jitter(Recipe *recipe, Random random, const Augmentations *augment) {
    int order[] = {COLOUR_BRIGHTNESS, COLOUR_CONTRAST, COLOUR_SATURATION};
    random_shuffle(&random, order, COUNT_OF(order));
    for (int i = 0; i < COUNT_OF(order); i++)
        recipe->colours[recipe->colour_count++] = (ColourChange){
            order[i], draw_in(&random, setting_of(augment, JITTER_BRIGHTNESS + order[i]))};
}

static Random stream(const Draw *draw, const char *purpose, int position) {
    return random_stream(draw->seed, purpose, draw->epoch, position);
}

/* The crop, the flips and the erasure share a stream, in an order that stored runs depend on. Each
 * of the others has its own, so that switching it on leaves the rest as they were. */
Recipe draw_recipe(const Draw *draw, const DataConfig *config, int position, Shape image,
                   Shape crop) {
    static const Augmentations NONE;
    const Augmentations *augment = draw->augment ? &config->augment : &NONE;
    Random random = stream(draw, "augment", position);
    Recipe recipe = {.part = {0, 0, image.height, image.width}, .zoomed = image};
    if (augments(augment, AUGMENT_RESIZED_CROP)) {
        recipe.part = draw_resized_crop(&random, augment, image);
        recipe.zoomed = crop;
    } else if (augments(augment, AUGMENT_SCALE)) {
        Random own = stream(draw, "scale", position);
        double factor = draw_in(&own, setting_of(augment, SCALE_RANGE));
        recipe.zoomed.height = max_int((int)round(image.height * factor), 1);
        recipe.zoomed.width = max_int((int)round(image.width * factor), 1);
    }
    recipe.crop = centre_box(recipe.zoomed, crop, config->crop_rounding);
    if (augments(augment, AUGMENT_CROP)) {
        int padding = (int)setting_of(augment, CROP_PADDING).low;
        recipe.crop.top = crop_offset(&random, recipe.zoomed.height, crop.height, padding);
        recipe.crop.left = crop_offset(&random, recipe.zoomed.width, crop.width, padding);
    }
    if (augments(augment, AUGMENT_ROTATE)) {
        Random own = stream(draw, "rotate", position);
        recipe.warps[recipe.warp_count++] =
            rotation_warp(crop, draw_in(&own, setting_of(augment, ROTATE_DEGREES)));
    }
    if (augments(augment, AUGMENT_TRIVIAL))
        draw_trivial(&recipe, stream(draw, "trivial augment", position),
                     (int)setting_of(augment, TRIVIAL_BINS).low);
    if (augments(augment, AUGMENT_COLOR_JITTER))
        draw_jitter(&recipe, stream(draw, "color jitter", position), augment);
    recipe.flip =
        augments(augment, AUGMENT_FLIP) && happens(&random, setting_of(augment, FLIP_P).low);
    if (setting_of(augment, FLIP_ALTERNATE).low) { /* two epochs in a row show both sides */
        Random own = random_stream(draw->seed, "flip", 0, example_at(draw, position));
        recipe.flip = happens(&own, setting_of(augment, FLIP_P).low) != draw->epoch % 2;
    }
    recipe.vflip =
        augments(augment, AUGMENT_VFLIP) && happens(&random, setting_of(augment, VFLIP_P).low);
    if (augments(augment, AUGMENT_ERASE))
        recipe.erased = draw_erasure(&random, augment, crop);
    return recipe;
}

/* Where a crop starts that holds the pixel `at` of `pixels`, once those are scaled to `whole`. */
static int offset_around(Random *random, size_t at, int pixels, int whole, int part, int padding) {
    int start = (int)(((double)at + 0.5) * whole / pixels) - random_below(random, part);
    int last = whole + padding - part;
    return min_int(max_int(start, min_int(-padding, last)), max_int(-padding, last));
}

/* As in nnU-Net, each class that the image has is equally likely, however small it is. */
void recipe_favour_foreground(Recipe *recipe, const Draw *draw, const Augmentations *augment,
                              int position, const Image *labels) {
    Random random = stream(draw, "foreground", position);
    if (!happens(&random, setting_of(augment, CROP_FOREGROUND).low))
        return;
    const uint16_t *label = labels->samples;
    TEMPORARY int *sizes = allocate(IGNORED + 1, sizeof *sizes);
    int chosen = 0, classes = 0;
    for (size_t p = 0; p < shape_size(labels->shape); p++)
        if (label[p] && label[p] != IGNORED && !sizes[label[p]]++ &&
            !random_below(&random, ++classes))
            chosen = label[p];
    if (!chosen)
        return;
    size_t at = 0;
    for (int before = random_below(&random, sizes[chosen]); label[at] != chosen || before--;)
        at++;
    Shape own = labels->shape, zoomed = recipe->zoomed;
    Box *crop = &recipe->crop;
    int padding = (int)setting_of(augment, CROP_PADDING).low;
    crop->top =
        offset_around(&random, at / own.width, own.height, zoomed.height, crop->height, padding);
    crop->left =
        offset_around(&random, at % own.width, own.width, zoomed.width, crop->width, padding);
}

/* Beta(α, α), by Ulrich's method or, for α ≤ 1, by Jöhnk's. */
static double draw_beta(Random *random, double alpha) {
    if (alpha > 1) {
        double radius = sqrt(1 - pow(random_uniform(random), 2 / (2 * alpha - 1)));
        return (1 + radius * cos(2 * M_PI * random_uniform(random))) / 2;
    }
    for (;;) {
        double x = pow(random_uniform(random), 1 / alpha);
        double y = pow(random_uniform(random), 1 / alpha);
        if (x + y <= 1 && x + y > 0)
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

Mixing draw_mixing(const Draw *draw, const Augmentations *augment, int position, int count,
                   Shape image) {
    bool blends = augments(augment, AUGMENT_MIXUP), pastes = augments(augment, AUGMENT_CUTMIX);
    if (!draw->augment || !draw->step_batch || !(blends || pastes))
        return (Mixing){0};
    int step = position / draw->step_batch, first = step * draw->step_batch;
    int size = min_int(draw->step_batch, count - first);
    if (size < 2)
        return (Mixing){0};
    Random random = random_stream(draw->seed, "mix", draw->epoch, step);
    int distance = 1 + random_below(&random, size - 1);
    Mixing mixing = {.partner = first + (position - first + distance) % size};
    if (blends && (!pastes || random_below(&random, 2))) {
        mixing.share = draw_beta(&random, setting_of(augment, MIXUP_ALPHA).low);
    } else {
        mixing.box =
            draw_paste(&random, image, draw_beta(&random, setting_of(augment, CUTMIX_ALPHA).low));
        mixing.share = (double)mixing.box.height * mixing.box.width / image.height / image.width;
    }
    return mixing;
}
