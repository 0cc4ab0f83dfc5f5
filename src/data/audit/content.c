/* What an image loses on its way to the net. */
#include "data/audit/audit.h"

#include <math.h>

/* It matters if more than a stray few examples lost something, or one lost everything. */
static void report_dropped(AuditedSet *of, Dropped what, Verdict verdict, const char *cause) {
    Census lost = of->kinds[what];
    if (lost.has_blank || lost.count >= 0.02 * of->set->count)
        audit_report(of, verdict, "%s: in %d of %d images, such as %s, %s", of->path, lost.count,
                     of->set->count, name_of(of, lost.first), cause);
}

void dropped_content(AuditedSet *of) {
    const char *draws =
        "the alpha channel draws something that the colours do not show, and alpha is dropped; set "
        "data.background=white for dark strokes, or data.background=black for light ones";
    int band = facts_at(of->set, of->kinds[DROPPED_BAND].first)->shape.channels + 1;
    report_dropped(of, DROPPED_SHAPE, WRONG, draws);
    report_dropped(
        of, DROPPED_BAND, WRONG,
        arena_text("band %d varies, but it is marked as alpha and would be dropped; keep "
                   "it with data.channels=%d, or set data.background if it is transparency",
                   band, band));
    report_dropped(of, DROPPED_OUTLINE, DOUBTFUL, draws); /* a cut-out photo may be meant whole */
    Census blank = of->kinds[BLANK];
    if (blank.count) /* a failed conversion, or just an empty tile */
        audit_report(of, DOUBTFUL,
                     "%s: %d of %d images %s blank, with all pixels alike, such as %s; check how "
                     "they were saved, or remove them",
                     of->path, blank.count, of->set->count, blank.count == 1 ? "is" : "are",
                     name_of(of, blank.first));
}

/* data.size alone is easily taken for a scaling. Beside data.resize, the crop is a choice. */
void lost_to_the_crop(AuditedSet *of) {
    const DataConfig *config = of->data->config;
    bool is_training_set = of->set == &of->data->train;
    Fit fit = own_fit(config, !is_training_set);
    if (!size_is_set(config->size) ||
        (is_training_set ? augments(&config->augment, AUGMENT_RESIZED_CROP) : config->segments))
        return;
    Shape crop = is_training_set ? of->data->shape : evaluation_input(config, of->data->shape);
    /* Shares of the area, averaged over the set: of an image that is kept, of one within a narrow
     * margin such as 224 of 256 leaves, and of the net's input that is filled. */
    double kept = 0, inside_margin = 0, filled = 0;
    for (int i = 0, count = of->set->count; i < count; i++) {
        Shape whole = shape_resized(facts_at(of->set, i)->shape, fit.resize);
        double both = (double)min_int(whole.height, crop.height) * min_int(whole.width, crop.width);
        double side = fmax((double)crop.height / whole.height, (double)crop.width / whole.width);
        kept += both / whole.height / whole.width / count;
        inside_margin += (side >= 0.75 && side < 1 ? side * side : 1) / count;
        filled += both / crop.height / crop.width / count;
    }
    /* The usual 224 of 256 keeps 57% of a 4:3 photo and 43% of a 16:9 one, and must pass. */
    bool loses_most = kept < 0.499 * inside_margin;
    Verdict verdict = loses_most && !size_is_set(fit.resize) ? WRONG : DOUBTFUL;
    Shape first = facts_at(of->set, 0)->shape; /* whose proportions the suggestion keeps */
    Shape fitted = shape_resized(first, (Size){.side = min_int(crop.height, crop.width)});
    const char *if_meant = arena_text(". If the crop is meant, add data.resize=%d",
                                      min_int(first.height, first.width));
    if (filled < 0.36)
        audit_report(of, DOUBTFUL,
                     "%s: data.size is larger than the images, so %.0f%% of the input is black "
                     "padding; lower it, or scale the images with data.resize=[%d,%d]",
                     of->path, 100 - 100 * filled, crop.height, crop.width);
    else if (config->segments && kept < 0.75 && !augments(&config->augment, AUGMENT_CROP))
        audit_report(of, verdict,
                     "%s: data.size crops the centre, so training never sees %.0f%% of an "
                     "image; add crop to data.augment, which crops anywhere, or scale the images "
                     "with data.resize",
                     of->path, 100 - 100 * kept);
    else if (!config->segments && loses_most)
        audit_report(of, verdict,
                     "%s: data.size crops off %.0f%% of an image on average (the first is %d high "
                     "and %d wide); to keep it all, set 'data.resize=[%d,%d]' data.size=native%s",
                     of->path, floor(100 - 100 * kept + 1e-6), first.height, first.width,
                     fitted.height, fitted.width, verdict == WRONG ? if_meant : "");
}
