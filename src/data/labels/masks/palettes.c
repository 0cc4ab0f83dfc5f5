/* A palette mask means its indices only if they mean the same in every file. A program that
 * quantises or shrinks images gives each file a palette of its own. */
#include "data/decode/decode.h"
#include "data/labels/masks/masks.h"

enum { FIRST = 0, OTHER = PALETTE_INDICES, UNLISTED = 2 * PALETTE_INDICES, MISPLACED };

static const char *mask_path(const Data *data, int example) {
    const Dataset *set = example < data->train.count ? &data->train : &data->val;
    int member = set->members[example - (set == &data->val ? data->train.count : 0)];
    const Source *masks = set->source->masks;
    return masks && masks->files.count && !source_is_as_stored(masks) ? masks->files.items[member]
                                                                      : NULL;
}

/* Fills in the indices that a mask uses. The scan has reported any error. */
static void read_palette(PaletteUse *uses, const char *path, int example) {
    enum { COLOUR_TYPE = 25, PALETTE = 3 };
    FileHead head = file_head(path);
    if (memcmp(head.bytes, "\x89PNG", 4) == 0 && head.bytes[COLOUR_TYPE] != PALETTE)
        return; /* most masks are grey PNG files, which need not be decoded again */
    SCOPED(decoded_free) Decoded indices = {0};
    SCOPED(image_free) Image colours = {0};
    bool has_palette =
        !image_file_decode(path, &(DataConfig){.keeps_indices = true}, &indices, &(Error){0}) &&
        indices.holds_indices && !image_file_read(path, &(DataConfig){0}, &colours, &(Error){0}) &&
        colours.type == SAMPLE_U8;
    size_t channels = colours.shape.channels, step = channels >= 3;
    for (size_t p = 0; has_palette && p < shape_size(indices.image.shape); p++) {
        int index = mask_value_at(&indices.image, p);
        const uint8_t *rgb = (const uint8_t *)colours.samples + p * channels;
        if (index < PALETTE_INDICES && !uses[index].colour)
            uses[index] = (PaletteUse){HAS_COLOUR | rgb[0] << 16 | rgb[step] << 8 | rgb[2 * step],
                                       index, example};
    }
}

static void note(PaletteUse *seen, const PaletteUse *uses, int count, const ClassList *list) {
    for (const PaletteUse *use = uses; use < uses + count; use++) {
        if (!use->colour)
            continue;
        PaletteUse *first = &seen[FIRST + use->index], *other = &seen[OTHER + use->index];
        *first = first->colour ? *first : *use;
        *other = other->colour || use->colour == first->colour ? *other : *use;
        int value = mask_value_of_colour(list, use->colour - HAS_COLOUR);
        if (value == UNKNOWN_COLOUR && !seen[UNLISTED].colour)
            seen[UNLISTED] = *use;
        if (value != UNKNOWN_COLOUR && value != IGNORED && value != use->index)
            seen[MISPLACED] = *use;
    }
}

#define GO_BY_COLOURS \
    "give data.classes a file with a name, R, G and B on each line to go by the colours"
#define OR_BY_INDICES ", or with an id and a name to go by the indices"
#define RGB(use) (use).colour >> 16 & 0xff, (use).colour >> 8 & 0xff, (use).colour & 0xff

static Status judge(const Data *data, const PaletteUse *seen, const ClassList *list, Error *error) {
    const PaletteUse *other = NULL;
    /* Two palettes that share no colour under different indices may be two ways to show them. */
    bool colour_moves = false;
    for (const PaletteUse *use = seen + UNLISTED - 1; use >= seen + OTHER; use--)
        for (int k = 0; k < PALETTE_INDICES && use->colour; k++) {
            other = use;
            colour_moves |=
                k != use->index && (seen[FIRST + k].colour == use->colour ||
                                    seen[OTHER + k].colour == seen[FIRST + use->index].colour);
        }
    bool palettes_differ = other && (!list->ids.count || colour_moves);
    if (list->colours.count && seen[UNLISTED].colour && (palettes_differ || seen[MISPLACED].colour))
        return BAD_INPUT(
            error,
            "%s: its colour %d %d %d is no class, and the masks' palettes do not follow "
            "data.classes; add the colour there, under the name `ignore` if it is to be left out",
            mask_path(data, seen[UNLISTED].example), RGB(seen[UNLISTED]));
    if (list->colours.count || !palettes_differ)
        return STATUS_OK;
    PaletteUse first = seen[FIRST + other->index];
    return BAD_INPUT(error,
                     "%s: its palette shows index %d as the colour %d %d %d, but that of %s as %d "
                     "%d %d, so an index may not be one class; " GO_BY_COLOURS "%s",
                     mask_path(data, other->example), other->index, RGB(*other),
                     mask_path(data, first.example), RGB(first), colour_moves ? "" : OR_BY_INDICES);
}

/* Other colours may only be another way to show the indices. But a colour that has moved from one
 * of the model's indices to another shows that the indices mean other classes. */
static Status compare_with_training(const Data *data, const PaletteUse *seen, Error *error) {
    const int *trained = data->config->history.palette.colours;
    int ignored = data->config->ignore_label.exists ? data->config->ignore_label.value : -1;
    for (int i = 0; i < PALETTE_INDICES; i++) {
        bool differs = seen[i].colour && trained[i] && trained[i] != seen[i].colour && i != ignored;
        for (int was = 0; differs && was < PALETTE_INDICES; was++)
            if (trained[was] == seen[i].colour && was != ignored)
                return BAD_INPUT(error,
                                 "%s: its palette gives the colour %d %d %d the index %d, but the "
                                 "model's training masks gave it %d; " GO_BY_COLOURS OR_BY_INDICES,
                                 mask_path(data, seen[i].example), RGB(seen[i]), i, was);
    }
    return STATUS_OK;
}

Status masks_check_palettes(Tally tally, Peers *peers, Error *error) {
    Data *data = tally.data;
    const ClassList *list = &tally.masks->class_list;
    int ranks = peers ? peers->count : 1, first, end;
    PaletteUse(*all)[PALETTE_USES] = arena_allocate(ranks, sizeof *all);
    PaletteUse *seen = data->census->found.uses;
    int unseen = data->census->is_recalled ? 0 : data->train.count + data->val.count;
    peers_share(peers, unseen, &first, &end);
#pragma omp parallel for ordered schedule(dynamic) num_threads(data->threads)
    for (int example = first; example < end; example++) {
        PaletteUse uses[PALETTE_INDICES] = {0};
        if (mask_path(data, example))
            read_palette(uses, mask_path(data, example), example);
        if (data->config->foreground.is_nonzero) /* instances may have any colours */
            memset(uses + 1, 0, sizeof uses - sizeof *uses);
#pragma omp ordered
        note(all[peers ? peers->rank : 0], uses, PALETTE_INDICES, list);
    }
    TRY(peers_merge(peers, all, ranks * sizeof *all, error));
    for (int rank = 0; rank < ranks; rank++)
        note(seen, all[rank], PALETTE_USES, list);
    TRY(judge(data, seen, list, error));
    if (list->colours.count)
        return STATUS_OK;
    for (int i = 0; i < PALETTE_INDICES; i++)
        data->palette.colours[i] = seen[OTHER + i].colour ? 0 : seen[FIRST + i].colour;
    bool are_renumbered = list->ids.count && data->config->anew.classes;
    return are_renumbered ? STATUS_OK : compare_with_training(data, seen, error);
}
