/* Classes that are really the splits of a data set, as when the user names a folder too high. There
 * are two signs: a class is named like a split, or its subfolders are classes themselves. Listing
 * the classes in data.classes says that they are meant. */
#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/audit/checks.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

enum { MOST_SPLITS = 12, MOST_SUBFOLDERS = 1024 };

#define IF_THEY_ARE_CLASSES ". If they really are classes, list them in data.classes"

static const char *file_of(const Dataset *set, int example) {
    return set->source->files.items[set->members[example]];
}

/* How one class of an image folder is laid out. It is empty for other formats. */
typedef struct {
    const char *parent;  /* the deepest folder that holds all of the class's images */
    Strings names;       /* the folders in it that hold any */
    bool has_own_images; /* which lie in none of those */
} Subfolders;

static Subfolders subfolders_of_class(const Dataset *set, int class) {
    const char *first = NULL;
    size_t shared = 0; /* bytes that all the paths start with, up to and with a slash */
    for (int i = 0; i < set->count && set->source->format == &folder_format; i++) {
        if (set->labels[i] != class)
            continue;
        if (!first)
            shared = strlen(first = file_of(set, i));
        while (first[shared - 1] != '/' || strncmp(first, file_of(set, i), shared) != 0)
            shared--;
    }
    if (shared <= strlen(set->source->path) + 1) /* two spellings of a name are two folders */
        first = NULL;
    Subfolders found = {.parent =
                            arena_text("%.*s", first ? (int)shared - 1 : 0, first ? first : "")};
    const char *previous = "";
    for (int i = 0; first && i < set->count && found.names.count < MOST_SUBFOLDERS; i++) {
        const char *inside = set->labels[i] == class ? file_of(set, i) + shared : "";
        size_t length = strcspn(inside, "/");
        found.has_own_images |= length && !inside[length];
        if (!inside[length] || strncmp(inside, previous, length + 1) == 0)
            continue;
        previous = inside;
        char name[NAME_MAX + 1];
        snprintf(name, sizeof name, "%.*s", (int)length, inside);
        if (strings_find(&found.names, name) < 0)
            strings_append(&found.names, name);
    }
    arena_keep_strings(found.names);
    return found;
}

Verdict single_class(const AuditedSet *of, Error *finding) {
    if (of->classes_present > 1)
        return SOUND;
    int class = of->set->labels[0];
    Subfolders below = subfolders_of_class(of->set, class);
    const char *remedy =
        below.names.count > 1
            ? arena_text("its classes seem to be in %s, so name that folder", below.parent)
        : *below.parent ? "give each class a folder, or name a CSV list of the labels"
                        : "check the labels, and data.labels if they are a column";
    return FOUND(of->is_for_pack ? DOUBTFUL : WRONG, finding,
                 "%s has a single class, \"%s\", so every prediction would be right; %s",
                 of->source->path, of->data->class_names.items[class], remedy);
}

typedef enum { NO_SPLIT, TRAINING, VALIDATION, TEST, FOLD } Role;

/* A name such as seg_train or val2017, taken apart. */
typedef struct {
    Role role;
    int prefix_length;
    const char *name, *ending;
} SplitName;

static SplitName split_name(const char *name) {
    static const struct {
        const char *word;
        Role role;
    } words[] = {{"training", TRAINING},   {"train", TRAINING},   {"validation", VALIDATION},
                 {"validate", VALIDATION}, {"valid", VALIDATION}, {"val", VALIDATION},
                 {"dev", VALIDATION},      {"evaluation", TEST},  {"eval", TEST},
                 {"testing", TEST},        {"test", TEST},        {"holdout", TEST},
                 {"fold", FOLD},           {"split", FOLD}};
    for (const char *at = name; *at; at++)
        for (int w = 0; w < COUNT_OF(words); w++) {
            size_t length = strlen(words[w].word);
            if (strncasecmp(at, words[w].word, length) == 0)
                return (SplitName){words[w].role, (int)(at - name), name, at + length};
        }
    return (SplitName){.role = NO_SPLIT};
}

/* Whether the name is the word alone, or the word with a number. */
static bool is_bare(SplitName split) {
    return split.role && !split.prefix_length &&
           !split.ending[strspn(split.ending, "0123456789_- ")];
}

/* "train" beside "test tube" is ImageNet, but beside "test" it is a split. */
static bool are_two_splits(SplitName a, SplitName b) {
    if (!a.role || !b.role || a.role == FOLD || b.role == FOLD || a.role == b.role)
        return false;
    bool same_prefix =
        a.prefix_length == b.prefix_length && strncasecmp(a.name, b.name, a.prefix_length) == 0;
    return same_prefix && (strcasecmp(a.ending, b.ending) == 0 || (is_bare(a) && is_bare(b)) ||
                           (a.role == TRAINING && is_bare(b) && !isalpha((uint8_t)*a.ending)));
}

/* "valid" is as often a class, beside "invalid". */
static bool names_a_held_out_set(SplitName split) {
    return is_bare(split) && split.role != TRAINING && strcasecmp(split.name, "valid") != 0;
}

/* Finds two of the names that are splits of one data set. */
static bool find_two_splits(const Strings *names, SplitName *first, SplitName *second) {
    SplitName splits[MOST_SUBFOLDERS];
    int count = 0;
    for (int i = 0; i < names->count && count < COUNT_OF(splits); i++) {
        splits[count] = split_name(names->items[i]);
        count += splits[count].role != NO_SPLIT;
    }
    for (int a = 0; a < count; a++)
        for (int b = 0; b < count; b++)
            if (splits[a].role < splits[b].role && are_two_splits(splits[a], splits[b])) {
                *first = splits[a];
                *second = splits[b];
                return true;
            }
    return false;
}

/* If the classes are splits, the one to train on: the one that says so, or else the largest. */
static int likely_training_split(const AuditedSet *of) {
    int largest = 0;
    for (int c = 0; c < of->data->classes; c++) {
        if (of->set->class_sizes[c] && strcasestr(of->data->class_names.items[c], "train"))
            return c;
        largest = of->set->class_sizes[c] > of->set->class_sizes[largest] ? c : largest;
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

/* What a class is compared with. There are no subfolders here if the classes are too many for
 * splits. */
typedef struct {
    int class; /* the likely training split */
    Subfolders below;
    int divided; /* classes that have subfolders */
} Others;

static Verdict judge_class(const AuditedSet *of, int class, const Others *train, Error *finding) {
    const Strings *names = &of->data->class_names;
    SplitName name = split_name(names->items[class]);
    bool is_held_out = names_a_held_out_set(name);
    if (!is_held_out && !train->divided)
        return SOUND;
    Subfolders below = subfolders_of_class(of->set, class);
    bool holds_classes = count_shared(&below.names, names) > 1;
    bool can_share = class != train->class && train->below.names.count;
    int shared = can_share ? count_shared(&below.names, &train->below.names) : 0;
    /* Only a name makes this certain, as cat/indoor and dog/indoor are correct. */
    if (shared >= 2 && 2 * shared > below.names.count)
        return FOUND(is_held_out || are_two_splits(split_name(names->items[train->class]), name)
                         ? WRONG
                         : DOUBTFUL,
                     finding,
                     "%s and %s are read as classes, but both hold the same %d folders, such "
                     "as \"%s\", as the splits of a data set do; for splits, set "
                     "data.train=%s data.val=%s" IF_THEY_ARE_CLASSES,
                     train->below.parent, below.parent, shared, train->below.names.items[0],
                     train->below.parent, below.parent);
    if (is_held_out)
        return FOUND(holds_classes ? WRONG : DOUBTFUL, finding,
                     "\"%s\" in %s is read as a class, with %.0f images; if it is a split, move it "
                     "out and name it in data.val" IF_THEY_ARE_CLASSES,
                     name.name, of->source->path, of->set->class_sizes[class]);
    if (holds_classes && train->divided == 1 && !below.has_own_images)
        return FOUND(WRONG, finding,
                     "%s is read as one class, but it holds the classes again, such as \"%s\"; "
                     "set data.train=%s, or move it out" IF_THEY_ARE_CLASSES,
                     below.parent, below.names.items[0], below.parent);
    return SOUND;
}

/* The worst finding on any class. Among equals, that on a validation split suggests the best keys.
 */
static Verdict judge_classes(const AuditedSet *of, Error *finding) {
    Others train = {.class = likely_training_split(of)};
    for (int c = 0; c < of->data->classes && of->classes_present <= MOST_SPLITS; c++) {
        Subfolders below =
            of->set->class_sizes[c] ? subfolders_of_class(of->set, c) : (Subfolders){0};
        train.divided += below.names.count > 0;
        train.below = c == train.class ? below : train.below;
    }
    Verdict worst = SOUND;
    for (int c = 0; c < of->data->classes; c++) {
        Error own;
        Verdict verdict = of->set->class_sizes[c] ? judge_class(of, c, &train, &own) : SOUND;
        if (verdict > worst || (verdict && verdict == worst &&
                                split_name(of->data->class_names.items[c]).role == VALIDATION))
            worst = FOUND(verdict, finding, "%s", own.message);
    }
    return worst;
}

Verdict splits_read_as_classes(const AuditedSet *of, Error *finding) {
    if (of->data->config->classes.count)
        return SOUND;
    Verdict verdict = judge_classes(of, finding);
    SplitName a, b;
    if (verdict != WRONG && find_two_splits(&of->data->class_names, &a, &b))
        return FOUND(
            WRONG, finding,
            "\"%s\" and \"%s\" in %s are read as classes, but are named like splits; "
            "%s" IF_THEY_ARE_CLASSES,
            a.name, b.name, of->source->path,
            of->source->format == &folder_format
                ? "name the training images alone in data.train, and the others in data.val"
                : "name the labels with data.labels");
    /* With cat/train beside cat/test, the test images would be trained on. */
    Subfolders below = subfolders_of_class(of->set, of->set->labels[0]);
    if (verdict != WRONG && find_two_splits(&below.names, &a, &b) && a.role == TRAINING)
        return FOUND(WRONG, finding,
                     "%s holds \"%s\" and \"%s\", and both would be trained on; give each split "
                     "a folder of classes, for data.train and data.val. To train on both, list "
                     "the classes in data.classes",
                     below.parent, a.name, b.name);
    return verdict;
}
