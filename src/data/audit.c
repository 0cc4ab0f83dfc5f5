/* The checks of the data, with their table at the end. A finding says what was seen, in numbers,
 * and which key mends it. Ordinary data must pass every check in silence. */
#include "data/audit.h"

#include "core/log.h"
#include "core/memory.h"
#include "data/class_names.h"
#include "data/masks/masks.h"
#include "io/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { NAMES_SHOWN = 6, MOST_SPLITS = 12 };

/* One set, as the checks see it. */
typedef struct AuditedSet {
    const Data *data;
    const Dataset *set;
    const Source *source;
    PixelSample sample;
    const struct AuditedSet *train; /* for the validation set, if the training set is open too */
    const double *class_sizes;
    int classes_present; /* in the training set */
    bool is_normalised;  /* there is a mean and a std */
} AuditedSet;

/* Ends a check: return FOUND(finding, "…"); */
#define FOUND(finding, ...) (error_set(finding, __VA_ARGS__), true)

static const Facts *facts_at(const AuditedSet *of, int example) {
    return &of->source->facts[of->set->members[example]];
}

static const Traits *traits_at(const AuditedSet *of, int example) {
    return &of->source->traits[of->set->members[example]];
}

typedef struct {
    char text[1024];
} ExampleName;

static ExampleName name_of(const AuditedSet *of, int example) {
    ExampleName name;
    int index = of->set->members[example];
    if (of->source->files.count)
        snprintf(name.text, sizeof name.text, "%s", of->source->files.items[index]);
    else
        snprintf(name.text, sizeof name.text, "example %d of %s", index, of->source->path);
    return name;
}

/* Labels that cannot be meant */

static bool single_class(const AuditedSet *of, Error *finding) {
    if (of->classes_present > 1)
        return false;
    int class = of->set->labels[0];
    Subfolders below = subfolders_of_class(of->set, class);
    char *remedy =
        below.names.count > 1
            ? format_text("its classes seem to be in %s, so name that folder", below.parent)
        : *below.parent ? format_text("give each class a folder, or name a CSV list of the labels")
                        : format_text("check the labels, and data.labels if they are a column");
    error_set(finding, "%s has a single class, \"%s\", so every prediction would be right; %s",
              of->source->path, of->data->class_names.items[class], remedy);
    free(remedy);
    subfolders_free(&below);
    return true;
}

/* If the classes are splits, the one to train on: the one that says so, or else the largest. */
static int likely_training_split(const AuditedSet *of) {
    int largest = 0;
    for (int c = 0; c < of->data->classes; c++) {
        if (of->class_sizes[c] && strcasestr(of->data->class_names.items[c], "train"))
            return c;
        largest = of->class_sizes[c] > of->class_sizes[largest] ? c : largest;
    }
    return largest;
}

/* How many of `these` are among `those`, in any letter case. */
static int count_shared(const Strings *these, const Strings *those) {
    int shared = 0;
    for (int i = 0; i < these->count; i++) {
        int k = 0;
        while (k < those->count && strcasecmp(these->items[i], those->items[k]) != 0)
            k++;
        shared += k < those->count;
    }
    return shared;
}

/* A few "classes" that each have the same folders inside them are splits, whatever their names. */
static bool splits_by_structure(const AuditedSet *of, Error *finding) {
    if (of->classes_present > MOST_SPLITS)
        return false;
    int training = likely_training_split(of);
    bool found = false;
    Subfolders train = subfolders_of_class(of->set, training);
    for (int c = 0; c < of->data->classes && !found && train.names.count > 1; c++) {
        if (c == training || !of->class_sizes[c])
            continue;
        Subfolders other = subfolders_of_class(of->set, c);
        int shared = count_shared(&other.names, &train.names);
        found = shared >= 2 && 2 * shared > other.names.count &&
                FOUND(finding,
                      "%s and %s are read as classes, but both hold the same %d folders, such as "
                      "\"%s\", as the splits of a data set do; if so, name the training one in "
                      "data.train and the other in data.val, as in data.train=%s data.val=%s",
                      train.parent, other.parent, shared, train.names.items[0], train.parent,
                      other.parent);
        subfolders_free(&other);
    }
    subfolders_free(&train);
    return found;
}

/* One "class" is divided into folders, and the rest are not: a training set beside a test set
 * without labels, or a second copy of the classes. */
static bool one_class_holds_the_classes(const AuditedSet *of, Error *finding) {
    if (of->classes_present > MOST_SPLITS)
        return false;
    int divided = 0;
    bool found = false;
    for (int c = 0; c < of->data->classes; c++) {
        if (!of->class_sizes[c])
            continue;
        Subfolders below = subfolders_of_class(of->set, c);
        divided += below.names.count > 0;
        if (below.names.count > 1 && !below.has_own_images &&
            (of->classes_present <= 3 || count_shared(&below.names, &of->data->class_names) > 1))
            found = FOUND(finding,
                          "%s is read as one class, but it alone is divided into %d folders, such "
                          "as \"%s\"; if those are the classes, set data.train=%s",
                          below.parent, below.names.count, below.names.items[0], below.parent);
        subfolders_free(&below);
    }
    return found && divided == 1;
}

/* Splits without class folders, or with different ones, still show by their usual names. */
static bool splits_by_name(const AuditedSet *of, Error *finding) {
    static const char *const words[] = {"test", "testing", "val", "valid", "validation"};
    const Strings *names = &of->data->class_names;
    const char *ending = NULL; /* such as the _images of train_images */
    for (int c = 0; c < names->count; c++)
        if (strncasecmp(names->items[c], "train", strlen("train")) == 0)
            ending =
                names->items[c] +
                strlen(strncasecmp(names->items[c], "training", strlen("training")) ? "train"
                                                                                    : "training");
    for (int c = 0; c < names->count && ending; c++)
        for (int w = 0; w < COUNT_OF(words); w++)
            if (strncasecmp(names->items[c], words[w], strlen(words[w])) == 0 &&
                (!names->items[c][strlen(words[w])] ||
                 strcasecmp(names->items[c] + strlen(words[w]), ending) == 0))
                return FOUND(finding,
                             "\"%s\" in %s is read as a class, with %.0f images; if it is a "
                             "split, name the training images alone in data.train, and "
                             "these in data.val",
                             names->items[c], of->source->path, of->class_sizes[c]);
    return false;
}

static bool class_for_each_example(const AuditedSet *of, Error *finding) {
    if (of->classes_present < 8 || of->classes_present < of->source->count * 0.6)
        return false;
    return FOUND(finding,
                 "%s has %d classes for %d examples, so the labels may be ids, file names "
                 "or measurements; check the folders, or name the right column with "
                 "data.labels",
                 of->source->path, of->classes_present, of->source->count);
}

static bool classes_without_examples(const AuditedSet *of, Error *finding) {
    const Strings *names = &of->data->class_names;
    if (of->classes_present == names->count)
        return false;
    Strings empty = {0}, present = {0};
    for (int c = 0; c < names->count; c++)
        strings_append(of->class_sizes[c] ? &present : &empty, names->items[c]);
    char *lacking = class_names_text(&empty, NAMES_SHOWN);
    char *used = class_names_text(&present, 2 * NAMES_SHOWN);
    char *remedy = format_text(
        !class_names_are_indices(names)
            ? "check data.classes and model.classes against the labels, which are %s"
        : present.count <= 2 * NAMES_SHOWN
            ? "numbers count from 0, so list the labels that occur: 'data.classes=[%s]'"
            : "numbers count from 0, so write the labels that occur (%s) in a file, one on each "
              "line, and set data.classes=FILE",
        used);
    error_set(finding, "%d of the %d classes %s no example in %s (%s), and cannot be learned; %s",
              empty.count, names->count, empty.count == 1 ? "has" : "have", of->source->path,
              lacking, remedy);
    free(remedy);
    free(lacking);
    free(used);
    strings_free(&empty);
    strings_free(&present);
    return true;
}

static bool masks_of_one_class(const AuditedSet *of, Error *finding) {
    int class = 0;
    while (!of->class_sizes[class])
        class ++;
    return of->classes_present == 1 &&
           FOUND(finding,
                 "the masks of %s hold a single class, \"%s\", so every prediction would be right; "
                 "check them, and data.ignore_label",
                 of->source->path, of->data->class_names.items[class]);
}

/* Classes that are only counted up to the highest value often come of a stray one. */
static bool classes_without_pixels(const AuditedSet *of, Error *finding) {
    const Strings *names = &of->data->class_names;
    OptionalLabel ignored = of->data->config->ignore_label;
    Strings empty = {0}, present = {0};
    for (int c = 0; c < names->count; c++)
        if (of->class_sizes[c] || !ignored.exists || c != ignored.value)
            strings_append(of->class_sizes[c] ? &present : &empty, names->items[c]);
    char *lacking = class_names_text(&empty, NAMES_SHOWN),
         *used = class_names_text(&present, 2 * NAMES_SHOWN);
    bool found =
        empty.count &&
        FOUND(finding,
              "%d of the %d classes %s no pixel in the masks of %s (%s), and cannot be learned",
              empty.count, names->count, empty.count == 1 ? "has" : "have", of->source->path,
              lacking);
    if (found && class_names_are_indices(names) && of->class_sizes[names->count - 1]) {
        Error cause = *finding;
        error_set(finding,
                  "it holds %d, so %s; mend the mask, set data.ignore_label, or list the values "
                  "that occur: 'data.classes=[%s]'",
                  names->count - 1, cause.message, used);
        masks_blame_value(of->data, of->set, names->count - 1, finding);
    } else if (found) {
        Error cause = *finding;
        error_set(finding, "%s; check data.classes and model.classes against the masks",
                  cause.message);
    }
    free(lacking);
    free(used);
    strings_free(&empty);
    strings_free(&present);
    return found;
}

/* Values on the wrong scale */

static double std_of(const AuditedSet *of, int channel) {
    const Numbers *std = &of->data->config->std;
    return std->values[channel % std->count];
}

static double normalised(const AuditedSet *of, int channel, double value) {
    const Numbers *mean = &of->data->config->mean;
    return (value - mean->values[channel % mean->count]) / std_of(of, channel);
}

/* A set's sampled values over all channels: as read, with white as 1, and as the net gets them. */
typedef struct {
    double low, high, net_low, net_high;
    double net_mean, net_std; /* of the channel that varies most */
} Spread;

static Spread spread_of(const AuditedSet *of) {
    Spread spread = {INFINITY, -INFINITY, INFINITY, -INFINITY, 0, -1};
    for (int c = 0; c < of->sample.channels; c++) {
        ChannelSummary channel = of->sample.summaries[c];
        spread.low = fmin(spread.low, channel.low);
        spread.high = fmax(spread.high, channel.high);
        spread.net_low = fmin(spread.net_low, normalised(of, c, channel.low));
        spread.net_high = fmax(spread.net_high, normalised(of, c, channel.high));
        if (channel.std / std_of(of, c) > spread.net_std) {
            spread.net_std = channel.std / std_of(of, c);
            spread.net_mean = normalised(of, c, channel.mean);
        }
    }
    return spread;
}

/* The share of the sampled values that reach the net outside a range. */
static double share_outside(const AuditedSet *of, double low, double high) {
    const PixelSample *sample = &of->sample;
    double outside = 0;
    for (int c = 0; c < sample->channels; c++) {
        double offset = normalised(of, c, 0), scale = 1 / std_of(of, c);
        for (int i = 0; i < sample->pixels; i++) {
            double value = sample->values[(size_t)c * sample->pixels + i] * scale + offset;
            outside += value < low || value > high;
        }
    }
    return outside / sample->channels / sample->pixels;
}

/* A marker of missing data, such as −9999, or a few images on another scale. */
static bool extreme_values(const AuditedSet *of, Error *finding) {
    int count = 0, worst = 0;
    double low, high, peak = 0, widest_std = 0, excess = 0;
    bool is_all_8_bits = true;
    for (int i = 0; i < of->set->count; i++)
        is_all_8_bits &= facts_at(of, i)->type == SAMPLE_U8;
    if (is_all_8_bits)
        return false;
    pixel_sample_usual_range(&of->sample, of->set, &low, &high);
    for (int i = 0; i < of->set->count && high > low; i++) {
        const Traits *traits = traits_at(of, i);
        double below = low - traits->low, above = traits->high - high;
        if (fmax(below, above) < 10 * (high - low) || facts_at(of, i)->type == SAMPLE_U8)
            continue;
        count++;
        if (fmax(below, above) > excess) {
            excess = fmax(below, above);
            peak = below > above ? traits->low : traits->high;
            worst = i;
        }
    }
    for (int c = 0; c < of->sample.channels && of->is_normalised; c++)
        widest_std = fmax(widest_std, std_of(of, c));
    bool squeezes_the_rest = high - low < widest_std / 2;
    if (!count || !(squeezes_the_rest || excess > 30 * (high - low)))
        return false;
    double white = sample_white(facts_at(of, worst)->type);
    return FOUND(finding,
                 "%s: most values lie from %.3g to %.3g, but %d of %d examples "
                 "%s extreme ones, such as %.6g in %s. These wreck data.mean, data.std and the "
                 "batch statistics; clip or replace them",
                 of->source->path, low * white, high * white, count, of->set->count,
                 count == 1 ? "holds" : "hold", peak * white, name_of(of, worst).text);
}

/* Such as 8-bit files beside 16-bit files that use only 12 bits. */
static bool depths_disagree(const AuditedSet *of, Error *finding) {
    static const char *const names[] = {"8-bit", "16-bit", "floating-point", "floating-point"};
    double brightest[SAMPLE_F64 + 1] = {0};
    for (int i = 0; i < of->set->count; i++)
        if (traits_at(of, i)->high > brightest[facts_at(of, i)->type])
            brightest[facts_at(of, i)->type] = traits_at(of, i)->high;
    for (SampleType a = SAMPLE_U8; a <= SAMPLE_F64; a++)
        for (SampleType b = SAMPLE_U8; b <= SAMPLE_F64; b++)
            if (brightest[b] > 0 && brightest[a] > 10 * brightest[b])
                return FOUND(finding,
                             "%s mixes two scales: with white as 1, its %s images reach "
                             "%.3g and its %s images %.3g; save them all alike",
                             of->source->path, names[a], brightest[a], names[b], brightest[b]);
    return false;
}

/* Some images were divided by 255 and some were not: their brightest values form two clusters. */
static bool floats_on_two_scales(const AuditedSet *of, Error *finding) {
    int up_to_1 = 0, up_to_255 = 0, first = 0;
    for (int i = of->set->count - 1; i >= 0; i--) {
        float high = facts_at(of, i)->type >= SAMPLE_F32 ? traits_at(of, i)->high : 0;
        up_to_1 += high > 0.1 && high <= 1;
        if (high > 25 && high <= 255) {
            up_to_255++;
            first = i;
        }
    }
    return up_to_1 && up_to_255 && up_to_1 + up_to_255 >= 0.95 * of->set->count &&
           FOUND(finding,
                 "%s mixes two scales: %d of its images reach at most 1, and %d reach up to 255, "
                 "such as %s; divide those by 255",
                 of->source->path, up_to_1, up_to_255, name_of(of, first).text);
}

static bool sets_disagree(const AuditedSet *of, Error *finding) {
    const AuditedSet *train = of->train;
    if (!train || train->source == of->source)
        return false;
    Spread a = spread_of(train), b = spread_of(of);
    double wider = fmax(a.net_std, b.net_std), narrower = fmin(a.net_std, b.net_std), apart = 0;
    for (int c = 0; c < of->sample.channels; c++)
        apart = fmax(apart, fabs(train->sample.summaries[c].mean - of->sample.summaries[c].mean) /
                                std_of(of, c));
    int fewest = min_int(of->set->count, train->set->count);
    /* Floating point has no fixed range: one set may be from 0 to 1 and the other from −1 to 1. */
    bool compares_ranges =
        fewest >= 8 && max_int(facts_at(of, 0)->type, facts_at(train, 0)->type) >= SAMPLE_F32;
    bool ranges_differ =
        compares_ranges &&
        fmax(share_outside(of, a.net_low - a.net_std / 2, a.net_high + a.net_std / 2),
             share_outside(train, b.net_low - b.net_std / 2, b.net_high + b.net_std / 2)) > 0.2;
    /* By chance, the means of 32 images are at most about a quarter of a std apart. */
    double too_far_apart = (fewest >= 32 ? 1 : 4) * wider;
    if (narrower == 0 || !(wider > 10 * narrower || apart > too_far_apart || ranges_differ))
        return false;
    return FOUND(
        finding,
        "the two sets disagree: %s reaches the net as values from %.3g to %.3g with a mean "
        "of %.2f, and %s from %.3g to %.3g with a mean of %.2f. Pixels of 8 and 16 bits "
        "are divided by 255 and 65535, and floating point by 1; save both sets alike, on "
        "one scale and neither inverted",
        train->source->path, a.net_low, a.net_high, a.net_mean, of->source->path, b.net_low,
        b.net_high, b.net_mean);
}

static int count_grey(const AuditedSet *of) {
    int count = 0;
    for (int i = 0; i < of->set->count; i++)
        count += facts_at(of, i)->shape.channels == 1;
    return count;
}

/* Grey is repeated to fill the channels, so the shapes alone do not give this away. */
static bool only_one_set_is_grey(const AuditedSet *of, Error *finding) {
    if (!of->train || of->train->source == of->source)
        return false;
    bool is_grey = count_grey(of) == of->set->count;
    const AuditedSet *grey = is_grey ? of : of->train, *other = is_grey ? of->train : of;
    return count_grey(grey) == grey->set->count && 2 * count_grey(other) <= other->set->count &&
           FOUND(
               finding,
               "the two sets disagree: all %d images of %s are stored as grey, and %d of the %d in "
               "%s as colour; save both sets alike",
               grey->set->count, grey->source->path, other->set->count - count_grey(other),
               other->set->count, other->source->path);
}

/* Under a set's own mean and std, at most 1/36 of its values can lie beyond ±6 (Chebyshev). */
static bool wrong_scale(const AuditedSet *of, Error *finding) {
    Spread spread = spread_of(of);
    bool is_flat = spread.net_std > 0 &&
                   (spread.net_std < 0.02 || (spread.net_std < 0.1 && fabs(spread.net_mean) > 1));
    /* As values from −1 to 1 are under ImageNet's mean and std. No image from 0 to 1 is. */
    bool is_wide_and_off_centre = spread.net_std > 1.8 && fabs(spread.net_mean) > 1.5;
    if (!is_flat && !is_wide_and_off_centre && share_outside(of, -6, 6) < 0.05)
        return false;
    return FOUND(finding,
                 "%s reaches the net as values from %.3g to %.3g, where about -2 to 2 is usual. "
                 "Before data.mean and data.std they lie from %.3g to %.3g, as 8 and 16 bits are "
                 "divided by 255 and 65535, and floating point by 1; rescale the images, or set "
                 "data.mean and data.std on that scale",
                 of->source->path, spread.net_low, spread.net_high, spread.low, spread.high);
}

/* Content that is thrown away */

/* How many examples lost this, if they are more than a stray few; else 0. */
static int count_dropped(const AuditedSet *of, Dropped what, int *first) {
    int count = 0;
    for (int i = of->set->count - 1; i >= 0; i--)
        if (traits_at(of, i)->dropped == what) {
            *first = i;
            count++;
        }
    return count >= 0.02 * of->set->count ? count : 0;
}

static bool content_in_alpha(const AuditedSet *of, Error *finding) {
    int first = 0, count = count_dropped(of, DROPPED_SHAPE, &first);
    return count && FOUND(finding,
                          "%s: in %d of %d images, such as %s, the alpha channel draws "
                          "something that the colours do not show, and alpha is dropped; "
                          "set data.background=white or data.background=black",
                          of->source->path, count, of->set->count, name_of(of, first).text);
}

static bool dropped_band(const AuditedSet *of, Error *finding) {
    int first = 0, count = count_dropped(of, DROPPED_BAND, &first);
    int band = facts_at(of, first)->shape.channels + 1;
    return count &&
           FOUND(finding,
                 "%s: in %d of %d images, such as %s, band %d varies, but it is "
                 "marked as alpha and dropped; keep it with data.channels=%d, or "
                 "set data.background if it is transparency",
                 of->source->path, count, of->set->count, name_of(of, first).text, band, band);
}

/* tifffile saves an array of H×W×5 as H pages of W×5, and pages are read as channels. */
static bool bands_taken_for_columns(const AuditedSet *of, Error *finding) {
    Shape shape = facts_at(of, 0)->shape;
    return of->source->files.count &&
           side_looks_like_channels(shape.width, shape.height, shape.channels) &&
           FOUND(finding,
                 "%s is read as %d high and %d wide with %d channels, one for each page; if it has "
                 "%d bands, save such files with tifffile's photometric=\"minisblack\", "
                 "planarconfig=\"contig\"",
                 name_of(of, 0).text, shape.height, shape.width, shape.channels, shape.width);
}

static bool blank_images(const AuditedSet *of, Error *finding) {
    int count = 0, first = 0;
    for (int i = of->set->count - 1; i >= 0; i--)
        if (traits_at(of, i)->is_blank) {
            first = i;
            count++;
        }
    return count && FOUND(finding,
                          "%s: %d of %d images %s blank, with all pixels alike, such as %s; "
                          "check how they were saved, or remove them",
                          of->source->path, count, of->set->count, count == 1 ? "is" : "are",
                          name_of(of, first).text);
}

/* More than half is lost, beyond a narrow margin on all sides such as the usual 224 of 256 has.
 * That cut keeps 57% of a 4:3 photo and 43% of a 16:9 one, and must pass. */
static bool lost_to_the_cut(const AuditedSet *of, Error *finding) {
    const DataConfig *config = of->data->config;
    Shape cut = of->data->shape, previous = {0}, whole = {0};
    if (!size_is_set(config->size) ||
        (of->set == &of->data->train && augments(config->augment, AUGMENT_RESIZED_CROP)))
        return false;
    if (config->segments && of->set != &of->data->train) /* it is scored whole */
        return false;
    double kept = 0, inside_margin = 0, filled = 0;
    for (int i = 0; i < of->set->count; i++) {
        if (!same_size(previous, facts_at(of, i)->shape))
            whole = shape_resized(previous = facts_at(of, i)->shape, config->resize);
        double both = (double)min_int(whole.height, cut.height) * min_int(whole.width, cut.width);
        kept += both / whole.height / whole.width / of->set->count;
        double side = fmax((double)cut.height / whole.height, (double)cut.width / whole.width);
        inside_margin += (side >= 0.75 && side < 1 ? side * side : 1) / of->set->count;
        filled += both / cut.height / cut.width / of->set->count;
    }
    Shape first = facts_at(of, 0)->shape;
    if (filled < 0.36)
        return FOUND(finding,
                     "%s: data.size is larger than the images, so %.0f%% of the input is "
                     "black padding; lower it, or scale the images with data.resize=[%d,%d]",
                     of->source->path, 100 - 100 * filled, cut.height, cut.width);
    if (config->segments)
        return kept < 0.75 && !augments(config->augment, AUGMENT_CROP) &&
               FOUND(
                   finding,
                   "%s: data.size cuts out the centre, so training never sees %.0f%% of an image; "
                   "add crop to data.augment, which cuts anywhere",
                   of->source->path, 100 - 100 * kept);
    /* The suggestion keeps the first image's proportions. */
    Shape fitted = shape_resized(first, (Size){.side = min_int(cut.height, cut.width)});
    return kept < 0.499 * inside_margin &&
           FOUND(finding,
                 "%s: data.size cuts off %.0f%% of an image on average (the first is %d "
                 "high and %d wide); to keep it all, set 'data.resize=[%d,%d]' "
                 "data.size=native",
                 of->source->path, floor(100 - 100 * kept + 1e-6), first.height, first.width,
                 fitted.height, fitted.width);
}

/* Leaks */

static bool leaked_examples(const AuditedSet *of, Error *finding) {
    const AuditedSet *train = of->train;
    if (!train)
        return false;
    int *twins = find_twins(of->set, train->set), count = 0, first = 0;
    for (int i = of->set->count - 1; i >= 0; i--)
        if (twins[i] >= 0 && !traits_at(of, i)->is_blank) {
            first = i;
            count++;
        }
    int its_twin = twins[first];
    free(twins);
    return count && FOUND(finding,
                          "%d of the %d validation images %s, so the scores are too good: "
                          "%s has the same pixels as %s; remove the copies, or name "
                          "unseen images in data.val",
                          count, of->set->count,
                          count == 1 ? "is also a training image" : "are also training images",
                          name_of(of, first).text, name_of(train, its_twin).text);
}

/* Findings of one topic usually have one cause, so only the first of them is reported. */
typedef enum { LABELS, MASKS, SCALE, PIXELS, CUT, LEAKS, TOPIC_COUNT } Topic;

static const struct {
    bool (*finds)(const AuditedSet *of, Error *finding);
    Topic topic;
    bool refuses; /* as no result could mean anything */
    bool needs_mean_std, compares_sets;
} CHECKS[] = {
    {single_class, LABELS, .refuses = true},
    {splits_by_structure, .topic = LABELS},
    {splits_by_name, .topic = LABELS},
    {one_class_holds_the_classes, .topic = LABELS},
    {class_for_each_example, .topic = LABELS},
    {classes_without_examples, .topic = LABELS},
    {masks_of_one_class, MASKS, .refuses = true},
    {classes_without_pixels, .topic = MASKS},
    {depths_disagree, .topic = SCALE},
    {extreme_values, .topic = SCALE},
    {floats_on_two_scales, .topic = SCALE},
    {sets_disagree, SCALE, .needs_mean_std = true, .compares_sets = true},
    {only_one_set_is_grey, SCALE, .compares_sets = true},
    {wrong_scale, SCALE, .needs_mean_std = true},
    {content_in_alpha, .topic = PIXELS},
    {dropped_band, .topic = PIXELS},
    {bands_taken_for_columns, .topic = PIXELS},
    {blank_images, .topic = PIXELS},
    {lost_to_the_cut, .topic = CUT},
    {leaked_examples, LEAKS, .compares_sets = true},
};

static bool applies(int check, const AuditedSet *of, AuditPurpose purpose) {
    Topic topic = CHECKS[check].topic;
    if (!of->set->count || (CHECKS[check].needs_mean_std && !of->is_normalised) ||
        (purpose == AUDIT_TO_COMPARE && !CHECKS[check].compares_sets))
        return false;
    if (of->source->format == &synthetic_format) /* which is for trying out any other setting */
        return topic == SCALE;
    if (topic != LABELS && topic != MASKS)
        return true;
    return (topic == MASKS) == of->data->config->segments && of->set == &of->data->train &&
           purpose != AUDIT_TO_SCORE;
}

static Status run_checks(const AuditedSet sets[2], AuditPurpose purpose, Error *error) {
    bool reported[TOPIC_COUNT] = {0};
    for (int check = 0; check < COUNT_OF(CHECKS); check++)
        for (int s = 0; s < 2; s++) {
            Error finding;
            if (reported[CHECKS[check].topic] || !applies(check, &sets[s], purpose) ||
                !CHECKS[check].finds(&sets[s], &finding))
                continue;
            if (CHECKS[check].refuses && purpose == AUDIT_TO_TRAIN)
                return BAD_INPUT(error, "%s", finding.message);
            warning("%s", finding.message);
            reported[CHECKS[check].topic] = true;
        }
    return STATUS_OK;
}

static Status prepare(AuditedSet *of, const Data *data, const Dataset *set, AuditPurpose purpose,
                      Error *error) {
    *of = (AuditedSet){data, set, set->source, .class_sizes = set->class_sizes,
                       .is_normalised = purpose != AUDIT_TO_PACK};
    for (int c = 0; c < data->classes && set->count && set == &data->train; c++)
        of->classes_present += set->class_sizes[c] > 0;
    return pixel_sample_take(&of->sample, data, set, error);
}

Status data_audit(const Data *data, AuditPurpose purpose, Error *error) {
    if (purpose == AUDIT_NONE)
        return STATUS_OK;
    AuditedSet sets[2] = {0};
    Status status = prepare(&sets[0], data, &data->train, purpose, error);
    if (status == STATUS_OK)
        status = prepare(&sets[1], data, &data->val, purpose, error);
    sets[1].train = data->train.count ? &sets[0] : NULL;
    if (status == STATUS_OK)
        status = run_checks(sets, purpose, error);
    for (int s = 0; s < 2; s++)
        pixel_sample_free(&sets[s].sample);
    return status;
}
