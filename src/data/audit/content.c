/* What an image loses on its way to the net. */
#include "base/arena.h"
#include "base/memory.h"
#include "data/audit/checks.h"
#include "data/transforms/geometry.h"

#include <math.h>

/* How many examples lost this, if they are more than a stray few or one lost everything; else 0. */
static int count_dropped(const AuditedSet *of, Dropped what, int *first) {
    int count = 0;
    bool leaves_a_blank = false;
    for (int i = of->set->count - 1; i >= 0; i--)
        if (traits_at(of, i)->dropped == what) {
            *first = i;
            count++;
            leaves_a_blank |= traits_at(of, i)->is_blank;
        }
    return leaves_a_blank || count >= 0.02 * of->set->count ? count : 0;
}

Verdict content_in_alpha(const AuditedSet *of, Error *finding) {
    int first = 0, count = count_dropped(of, DROPPED_SHAPE, &first);
    Verdict verdict = count ? WRONG : DOUBTFUL;
    if (!count) /* a photo that is cut out may well be meant whole */
        count = count_dropped(of, DROPPED_OUTLINE, &first);
    if (!count)
        return SOUND;
    return FOUND(verdict, finding,
                 "%s: in %d of %d images, such as %s, the alpha channel draws something that the "
                 "colours do not show, and alpha is dropped; set data.background=white for "
                 "dark strokes, or data.background=black for light ones",
                 of->source->path, count, of->set->count, name_of(of, first));
}

Verdict dropped_band(const AuditedSet *of, Error *finding) {
    int first = 0, count = count_dropped(of, DROPPED_BAND, &first);
    int band = facts_at(of, first)->shape.channels + 1;
    if (!count)
        return SOUND;
    return FOUND(WRONG, finding,
                 "%s: in %d of %d images, such as %s, band %d varies, but it is marked as alpha "
                 "and would be dropped; keep it with data.channels=%d, or set data.background if "
                 "it is transparency",
                 of->source->path, count, of->set->count, name_of(of, first), band, band);
}

/* A failed conversion, or just an empty tile. */
Verdict blank_images(const AuditedSet *of, Error *finding) {
    int count = 0, first = 0;
    for (int i = of->set->count - 1; i >= 0; i--)
        if (traits_at(of, i)->is_blank) {
            first = i;
            count++;
        }
    if (!count)
        return SOUND;
    return FOUND(DOUBTFUL, finding,
                 "%s: %d of %d images %s blank, with all pixels alike, such as %s; check how they "
                 "were saved, or remove them",
                 of->source->path, count, of->set->count, count == 1 ? "is" : "are",
                 name_of(of, first));
}

/* Shares of the area, averaged over a set. */
typedef struct {
    double kept;          /* of an image */
    double inside_margin; /* of an image, within a narrow margin such as 224 of 256 leaves */
    double filled;        /* of the net's input */
} CropShares;

static CropShares measure_crop(const AuditedSet *of) {
    Shape crop = of->data->shape, previous = {0}, whole = {0};
    CropShares shares = {0};
    for (int i = 0; i < of->set->count; i++) {
        if (!same_size(previous, facts_at(of, i)->shape))
            whole = shape_resized(previous = facts_at(of, i)->shape, of->data->config->resize);
        double both = (double)min_int(whole.height, crop.height) * min_int(whole.width, crop.width);
        double side = fmax((double)crop.height / whole.height, (double)crop.width / whole.width);
        shares.kept += both / whole.height / whole.width / of->set->count;
        shares.inside_margin += (side >= 0.75 && side < 1 ? side * side : 1) / of->set->count;
        shares.filled += both / crop.height / crop.width / of->set->count;
    }
    return shares;
}

/* data.size alone is easily taken for a scaling. Beside data.resize, the crop is a choice. */
Verdict lost_to_the_crop(const AuditedSet *of, Error *finding) {
    const DataConfig *config = of->data->config;
    bool is_training_set = of->set == &of->data->train;
    if (!size_is_set(config->size) ||
        (is_training_set ? augments(config->augment, AUGMENT_RESIZED_CROP) : config->segments))
        return SOUND;
    CropShares shares = measure_crop(of);
    Shape crop = of->data->shape, first = facts_at(of, 0)->shape;
    if (shares.filled < 0.36)
        return FOUND(DOUBTFUL, finding,
                     "%s: data.size is larger than the images, so %.0f%% of the input is black "
                     "padding; lower it, or scale the images with data.resize=[%d,%d]",
                     of->source->path, 100 - 100 * shares.filled, crop.height, crop.width);
    /* The usual 224 of 256 keeps 57% of a 4:3 photo and 43% of a 16:9 one, and must pass. */
    bool loses_most = shares.kept < 0.499 * shares.inside_margin;
    Verdict verdict = loses_most && !size_is_set(config->resize) ? WRONG : DOUBTFUL;
    if (config->segments && shares.kept < 0.75 && !augments(config->augment, AUGMENT_CROP))
        return FOUND(verdict, finding,
                     "%s: data.size crops the centre, so training never sees %.0f%% of an "
                     "image; add crop to data.augment, which crops anywhere, or scale the images "
                     "with data.resize",
                     of->source->path, 100 - 100 * shares.kept);
    if (config->segments || !loses_most)
        return SOUND;
    /* The suggestion keeps the first image's proportions. */
    Shape fitted = shape_resized(first, (Size){.side = min_int(crop.height, crop.width)});
    const char *if_meant = verdict == WRONG
                               ? arena_text(". If the crop is meant, add data.resize=%d",
                                            min_int(first.height, first.width))
                               : "";
    return FOUND(verdict, finding,
                 "%s: data.size crops off %.0f%% of an image on average (the first is %d high and "
                 "%d wide); to keep it all, set 'data.resize=[%d,%d]' data.size=native%s",
                 of->source->path, floor(100 - 100 * shares.kept + 1e-6), first.height, first.width,
                 fitted.height, fitted.width, if_meant);
}
