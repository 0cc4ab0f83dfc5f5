/* A palette mask means its indices only if they mean the same in every file. A program that
 * quantises or shrinks images gives each file a palette of its own. */
#include "base/arena.h"
#include "base/memory.h"
#include "data/decode/decode.h"
#include "data/labels/masks/masks.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int32_t exists, index, colour;
    int32_t example; /* the validation set's come after the training set's */
} Use;

/* What one peer has seen. */
typedef struct {
    Use first[PALETTE_INDICES], other[PALETTE_INDICES]; /* two colours of an index */
    Use unlisted, misplaced; /* a colour that data.classes lacks, or gives another index */
} Seen;

static const char *mask_path(const Data *data, int example) {
    const Dataset *set = example < data->train.count ? &data->train : &data->val;
    int member = set->members[example - (set == &data->val ? data->train.count : 0)];
    const Source *masks = set->source->masks;
    return masks && masks->files.count && !source_is_as_stored(masks) ? masks->files.items[member]
                                                                      : NULL;
}

/* Most masks are grey PNG files, which need not be decoded again. */
static bool may_have_palette(const char *path) {
    enum { COLOUR_TYPE = 25, PALETTE = 3 };
    unsigned char head[COLOUR_TYPE + 1] = {0};
    FILE *file = fopen(path, "rb");
    bool is_read = file && fread(head, sizeof head, 1, file);
    if (file)
        fclose(file);
    return is_read && (memcmp(head, "\x89PNG", 4) != 0 || head[COLOUR_TYPE] == PALETTE);
}

/* Fills in the indices that a mask uses. */
static void read_palette(Use *uses, const char *path, int example) {
    Decoded indices = {0};
    Image colours = {0};
    Error unused; /* the scan has read the file */
    bool has_palette =
        path && may_have_palette(path) &&
        !image_file_decode(path, &(DataConfig){.keeps_indices = true}, &indices, &unused) &&
        indices.holds_indices && !image_file_read(path, &(DataConfig){0}, &colours, &unused) &&
        colours.type == SAMPLE_U8;
    size_t channels = colours.shape.channels, step = channels >= 3;
    for (size_t p = 0; has_palette && p < shape_size(indices.image.shape); p++) {
        int index = mask_value_at(&indices.image, p);
        const uint8_t *rgb = (const uint8_t *)colours.samples + p * channels;
        if (index < PALETTE_INDICES && !uses[index].exists)
            uses[index] =
                (Use){true, index, rgb[0] << 16 | rgb[step] << 8 | rgb[2 * step], example};
    }
    free(indices.image.samples);
    free(colours.samples);
}

static void note(Seen *seen, Use use, const ClassList *list) {
    if (!use.exists)
        return;
    Use *first = &seen->first[use.index], *other = &seen->other[use.index];
    if (!first->exists)
        *first = use;
    else if (!other->exists && use.colour != first->colour)
        *other = use;
    int value = mask_value_of_colour(list, use.colour);
    if (value == UNKNOWN_COLOUR && !seen->unlisted.exists)
        seen->unlisted = use;
    if (value != UNKNOWN_COLOUR && value != IGNORED && value != use.index)
        seen->misplaced = use;
}

#define RGB(use) (use).colour >> 16, (use).colour >> 8 & 0xff, (use).colour & 0xff

/* Two palettes that share no colour under different indices may only be two ways to show them. */
static bool a_colour_moves(const Seen *seen) {
    for (int i = 0; i < PALETTE_INDICES; i++)
        for (int k = 0; k < PALETTE_INDICES && seen->other[i].exists; k++)
            if (k != i &&
                ((seen->first[k].exists && seen->first[k].colour == seen->other[i].colour) ||
                 (seen->other[k].exists && seen->other[k].colour == seen->first[i].colour)))
                return true;
    return false;
}

static Status judge(const Data *data, const Seen *seen, const ClassList *list, Error *error) {
    int index = 0;
    while (index < PALETTE_INDICES && !seen->other[index].exists)
        index++;
    bool palettes_differ = index < PALETTE_INDICES && (!list->ids.count || a_colour_moves(seen));
    if (list->colours.count && seen->unlisted.exists && (palettes_differ || seen->misplaced.exists))
        return BAD_INPUT(
            error,
            "%s: its colour %d %d %d is no class, and the masks' palettes do not follow "
            "data.classes; add the colour there, under the name `ignore` if it is to be "
            "left out",
            mask_path(data, seen->unlisted.example), RGB(seen->unlisted));
    if (list->colours.count || !palettes_differ)
        return STATUS_OK;
    Use first = seen->first[index], other = seen->other[index];
    return BAD_INPUT(
        error,
        "%s: its palette shows index %d as the colour %d %d %d, but that of %s as %d %d "
        "%d, so an index may not be one class; give data.classes a file with a name, R, "
        "G and B on each line to go by the colours%s",
        mask_path(data, other.example), index, RGB(other), mask_path(data, first.example),
        RGB(first), a_colour_moves(seen) ? "" : ", or with an id and a name to go by the indices");
}

static bool is_ignored(const DataConfig *config, int index) {
    return config->ignore_label.exists && config->ignore_label.value == index;
}

/* Other colours may only be another way to show the indices. But a colour that has moved from one
 * of the model's indices to another shows that the indices mean other classes. */
static Status compare_with_training(const Data *data, const Seen *seen, Error *error) {
    const DataConfig *config = data->config;
    const int *trained = config->history.palette.colours;
    for (const Use *use = seen->first; use < seen->first + PALETTE_INDICES; use++) {
        int colour = use->colour | HAS_COLOUR;
        if (!use->exists || !trained[use->index] || trained[use->index] == colour ||
            is_ignored(config, use->index))
            continue;
        for (int was = 0; was < PALETTE_INDICES; was++)
            if (trained[was] == colour && !is_ignored(config, was))
                return BAD_INPUT(error,
                                 "%s: its palette gives the colour %d %d %d the index %d, but the "
                                 "model's training masks "
                                 "gave it %d; give data.classes a file with a name, R, G and B on "
                                 "each line to go by the "
                                 "colours, or with an id and a name to go by the indices",
                                 mask_path(data, use->example), RGB(*use), use->index, was);
    }
    return STATUS_OK;
}

Status masks_check_palettes(Data *data, const ClassList *list, Peers *peers, Error *error) {
    int ranks = peers ? peers->count : 1, first, end;
    Seen *seen = arena_allocate(ranks, sizeof *seen), *own = seen + (peers ? peers->rank : 0);
    peers_share(peers, data->train.count + data->val.count, &first, &end);
#pragma omp parallel for ordered schedule(dynamic) num_threads(data->threads)
    for (int example = first; example < end; example++) {
        Use uses[PALETTE_INDICES] = {0};
        read_palette(uses, mask_path(data, example), example);
#pragma omp ordered
        for (int i = 0; i < PALETTE_INDICES; i++)
            note(own, uses[i], list);
    }
    TRY(peers_merge(peers, seen, ranks * sizeof *seen, error));
    for (int rank = 1; rank < ranks; rank++) {
        note(seen, seen[rank].unlisted, list);
        note(seen, seen[rank].misplaced, list);
        for (int i = 0; i < PALETTE_INDICES; i++) {
            note(seen, seen[rank].first[i], list);
            note(seen, seen[rank].other[i], list);
        }
    }
    TRY(judge(data, seen, list, error));
    if (list->colours.count)
        return STATUS_OK;
    for (int i = 0; i < PALETTE_INDICES; i++)
        if (seen->first[i].exists && !seen->other[i].exists)
            data->palette.colours[i] = seen->first[i].colour | HAS_COLOUR;
    bool are_renumbered = list->ids.count && data->config->anew.classes;
    return are_renumbered ? STATUS_OK : compare_with_training(data, seen, error);
}
