/* Classes that are really the splits of a data set, as when the user names a folder too high. There
 * are two signs: a class is named like a split, or its subfolders are classes themselves. Listing
 * the classes in data.classes says that they are meant. */
#include "data/audit/audit.h"
#include "data/labels/class_names.h"

#include <ctype.h>

enum { MOST_SPLITS = 12, MOST_SUBFOLDERS = 1024 };

#define IF_THEY_ARE_CLASSES ". If they really are classes, list them in data.classes"

/* How one class of an image folder is laid out. It is empty for other formats. */
typedef struct {
    const char *parent;  /* the deepest folder that holds all of the class's images */
    Strings names;       /* the folders in it that hold any */
    bool has_own_images; /* which lie in none of those */
} Subfolders;

static Subfolders subfolders_of_class(const Dataset *set, int class) {
    TEMPORARY char **borrowed = allocate(set->count, sizeof *borrowed);
    Strings paths = {borrowed, 0};
    for (int i = 0; i < set->count && set->source->format == &folder_format; i++)
        if (set->labels[i] == class)
            paths.items[paths.count++] = path_at(set, i);
    size_t shared = paths.count ? shared_start(&paths) : 0;
    bool has_parent = shared > strlen(set->source->path) + 1; /* two spellings are two folders */
    Subfolders found = {.parent =
                            has_parent ? arena_text("%.*s", (int)shared - 1, *paths.items) : ""};
    for (int i = 0; has_parent && i < paths.count && found.names.count < MOST_SUBFOLDERS; i++) {
        const char *inside = paths.items[i] + shared;
        size_t length = strcspn(inside, "/");
        found.has_own_images |= !inside[length];
        /* The files of a folder follow each other. */
        if (inside[length] && (!i || strncmp(inside, paths.items[i - 1] + shared, length + 1) != 0))
            strings_append(&found.names, arena_text("%.*s", (int)length, inside));
    }
    texts_make_set(&found.names);
    arena_keep_strings(found.names);
    return found;
}

void single_class(AuditedSet *of) {
    if (of->classes_present > 1)
        return;
    int class = 0;
    while (!of->set->class_sizes[class])
        class += 1;
    Subfolders below = subfolders_of_class(of->set, class);
    const char *remedy =
        of->data->config->segments ? "check the masks, and data.ignore_label"
        : below.names.count > 1
            ? arena_text("its classes seem to be in %s, so name that folder", below.parent)
        : *below.parent ? "give each class a folder, or name a CSV list of the labels"
                        : "check the labels, and data.labels if they are a column";
    audit_report(of, of->purpose == AUDIT_TO_PACK ? DOUBTFUL : WRONG,
                 "%s has a single class, \"%s\", so every prediction would be right; %s", of->path,
                 of->data->class_names.items[class], remedy);
}

typedef enum { NO_SPLIT, TRAINING, VALIDATION, TEST, FOLD } Role;

/* A name such as seg_train or val2017, taken apart. */
typedef struct {
    Role role;
    int prefix_length;
    const char *name, *ending;
} SplitName;

static SplitName split_name(const char *name) {
    static const char *const WORDS[FOLD + 1][6] = {
        /* a word comes before those that it starts with */
        [TRAINING] = {"training", "train"},
        [VALIDATION] = {"validation", "validate", "valid", "val", "dev"},
        [TEST] = {"evaluation", "eval", "testing", "test", "holdout"},
        [FOLD] = {"fold", "split"}};
    for (const char *at = name; *at; at++)
        for (Role role = TRAINING; role <= FOLD; role++)
            for (const char *const *word = WORDS[role]; *word; word++)
                if (strncasecmp(at, *word, strlen(*word)) == 0)
                    return (SplitName){role, (int)(at - name), name, at + strlen(*word)};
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

/* Finds two of the names that are splits of one data set, the training split first. */
static bool find_two_splits(const Strings *names, SplitName *a, SplitName *b) {
    for (int i = 0, tried = 0; i < names->count && tried < MOST_SPLITS * MOST_SPLITS; i++) {
        *a = split_name(names->items[i]);
        tried += a->role != NO_SPLIT;
        for (int k = 0; k < names->count && a->role; k++)
            if (are_two_splits(*a, *b = split_name(names->items[k])) && a->role < b->role)
                return true;
    }
    return false;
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

/* `below` has the subfolders of each class. `train` is the class that may be the training split,
 * and `divided` counts the classes with subfolders, unless there are too many for splits. */
static void judge_class(AuditedSet *of, int class, const Subfolders *below, int train,
                        int divided) {
    const Strings *names = &of->data->class_names, *own = &below[class].names;
    const char *parent = below[class].parent;
    SplitName name = split_name(names->items[class]);
    bool is_held_out = names_a_held_out_set(name), holds_classes = count_shared(own, names) > 1;
    int shared = class != train && divided ? count_shared(own, &below[train].names) : 0;
    /* Only a name makes this certain, as cat/indoor and dog/indoor are correct. */
    bool is_certain = is_held_out || are_two_splits(split_name(names->items[train]), name);
    if (shared >= 2 && 2 * shared > own->count)
        audit_report(of, is_certain ? WRONG : DOUBTFUL,
                     "%s and %s are read as classes, but both hold the same %d folders, such "
                     "as \"%s\", as the splits of a data set do; for splits, set "
                     "data.train=%s data.val=%s" IF_THEY_ARE_CLASSES,
                     below[train].parent, parent, shared, below[train].names.items[0],
                     below[train].parent, parent);
    else if (is_held_out)
        audit_report(of, holds_classes ? WRONG : DOUBTFUL,
                     "\"%s\" in %s is read as a class, with %.0f images; if it is a split, move it "
                     "out and name it in data.val" IF_THEY_ARE_CLASSES,
                     name.name, of->path, of->set->class_sizes[class]);
    else if (holds_classes && divided == 1 && !below[class].has_own_images)
        audit_report(of, WRONG,
                     "%s is read as one class, but it holds the classes again, such as \"%s\"; "
                     "set data.train=%s, or move it out" IF_THEY_ARE_CLASSES,
                     parent, own->items[0], parent);
}

void splits_read_as_classes(AuditedSet *of) {
    if (of->data->config->classes.count || of->data->config->segments)
        return;
    char *const *names = of->data->class_names.items;
    const double *sizes = of->set->class_sizes;
    Subfolders *below = arena_allocate(of->data->classes, sizeof *below);
    bool are_few = of->classes_present <= MOST_SPLITS, is_named = false;
    int train = 0, divided = 0; /* the first that is named so, or else the largest */
    for (int c = 0; c < of->data->classes; c++) {
        if (sizes[c] && (are_few || names_a_held_out_set(split_name(names[c]))))
            below[c] = subfolders_of_class(of->set, c);
        divided += are_few && below[c].names.count;
        if (!is_named &&
            ((is_named = sizes[c] && strcasestr(names[c], "train")) || sizes[c] > sizes[train]))
            train = c;
    }
    for (int pass = 0; pass < 2;
         pass++) /* a validation split first, as it suggests the best keys */
        for (int c = 0; c < of->data->classes; c++)
            if (sizes[c] && pass == (split_name(names[c]).role != VALIDATION))
                judge_class(of, c, below, train, divided);
    SplitName a, b;
    if (find_two_splits(&of->data->class_names, &a, &b))
        audit_report(
            of, WRONG,
            "\"%s\" and \"%s\" in %s are read as classes, but are named like splits; "
            "%s" IF_THEY_ARE_CLASSES,
            a.name, b.name, of->path,
            of->set->source->format == &folder_format
                ? "name the training images alone in data.train, and the others in data.val"
                : "name the labels with data.labels");
    /* With cat/train beside cat/test, the test images would be trained on. */
    Subfolders first = subfolders_of_class(of->set, of->set->labels[0]);
    if (find_two_splits(&first.names, &a, &b) && a.role == TRAINING)
        audit_report(of, WRONG,
                     "%s holds \"%s\" and \"%s\", and both would be trained on; give each split "
                     "a folder of classes, for data.train and data.val. To train on both, list "
                     "the classes in data.classes",
                     first.parent, a.name, b.name);
}
