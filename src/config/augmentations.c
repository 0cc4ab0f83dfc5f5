/* The entries of data.augment that have parameters, such as {erase: {p: 0.1}}. */
#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "config/values.h"
#include "data/transforms/augment.h"

#include <math.h>

static Status read_parameter(Ends *range, const Parameter *parameter, const char *key,
                             const Node *node, Error *error) {
    SCOPED(numbers_free) Numbers given = {0};
    Option option = {key, 0, OPTION_NUMBERS,
                     .range = {.low = parameter->least, .high = parameter->most}};
    if (parameter->form <= ONE_WHOLE) {
        union {
            double number;
            int whole;
            bool flag;
        } one = {0};
        option.type = parameter->form == ONE_WHOLE  ? OPTION_WHOLE
                      : parameter->form == ONE_FLAG ? OPTION_FLAG
                                                    : OPTION_NUMBER;
        option.range = option.type == OPTION_FLAG ? (Option){0}.range : option.range;
        TRY(value_set(&one, &option, node, error));
        range->low = range->high = option.type == OPTION_WHOLE  ? one.whole
                                   : option.type == OPTION_FLAG ? one.flag
                                                                : one.number;
        return STATUS_OK;
    }
    TRY(value_set(&given, &option, node, error));
    const double *ends = given.values;
    if (given.count == 2 && ends[0] <= ends[1])
        *range = (Ends){ends[0], ends[1]};
    else if (given.count != 1 || parameter->form == TWO_ENDS || ends[0] < 0)
        return BAD_NODE(node, error, "%s takes [lowest, highest]%s", key,
                        parameter->form == TWO_ENDS ? "" : ", or one number from 0");
    else
        *range = parameter->form == AROUND_0 ? (Ends){-ends[0], ends[0]}
                                             : (Ends){fmax(1 - ends[0], 0), 1 + ends[0]};
    return STATUS_OK;
}

Status augmentation_read(Augmentations *augment, Augmentation kind, const Node *map, Error *error) {
    const char *name = arena_text("%s", choice_name(augmentation_names, kind).text);
    char *known = NULL;
    int found = 0;
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        const Parameter *parameter = &PARAMETERS[i];
        if (parameter->of != kind)
            continue;
        arena_append(&known, "%s%s", known ? ", " : "", parameter->name);
        const Node *node = map->kind == NODE_MAP ? node_find(map, parameter->name) : NULL;
        if (!node)
            continue;
        found++;
        Ends *range = &augment->parameters[i];
        TRY(read_parameter(range, parameter,
                           arena_text("data.augment: %s of %s", parameter->name, name), node,
                           error));
        if (range->low != parameter->usual.low || range->high != parameter->usual.high)
            augment->changed |= 1U << i;
    }
    if (node_is_null(map) || (map->kind == NODE_MAP && found == map->count))
        return STATUS_OK;
    return BAD_NODE(map, error,
                    "data.augment: %s takes only %s; write {%s: {NAME: VALUE}}, with a space after "
                    "each colon and each name once",
                    name, known, name);
}

void augmentation_write(char **text, const Augmentations *augment, Augmentation kind) {
    ChoiceName name = choice_name(augmentation_names, kind);
    int written = 0;
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        if (PARAMETERS[i].of != kind || !(augment->changed >> i & 1))
            continue;
        Ends range = augment->parameters[i];
        bool is_pair = PARAMETERS[i].form > ONE_WHOLE;
        Numbers ends = {(double[]){range.low, range.high}, 2};
        text_append(text, written++ ? ", " : "{%s: {", name.text);
        text_append(text, "%s: %s", PARAMETERS[i].name,
                    is_pair ? value_text(&ends, &(Option){.type = OPTION_NUMBERS})
                    : PARAMETERS[i].form == ONE_FLAG
                        ? "true" /* it is false unless changed */
                        : value_text(&range.low, &(Option){.type = OPTION_NUMBER}));
    }
    text_append(text, "%s", written ? "}}" : name.text);
}
