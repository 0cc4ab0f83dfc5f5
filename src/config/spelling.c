/* Names as people type them: in any letter case, with or without `-` and `_`, or misspelt. */
#include "config/options.h"

#include "base/arena.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

enum { LONGEST_WORD = 63 };

typedef struct {
    char letters[LONGEST_WORD];
    int count;
} Word;

static Word essence(const char *text, size_t length) {
    Word word = {0};
    for (size_t i = 0; i < length && word.count < LONGEST_WORD; i++)
        if (!strchr("-_ ", text[i]))
            word.letters[word.count++] = (char)tolower((unsigned char)text[i]);
    return word;
}

/* The fewest insertions, deletions, replacements and swaps of neighbours from a to b. */
static int edit_distance(const Word *a, const Word *b) {
    int edits[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (int i = 0; i <= a->count; i++)
        for (int j = 0; j <= b->count; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = i + j;
                continue;
            }
            const char *x = &a->letters[i - 1], *y = &b->letters[j - 1];
            int best = min_int(edits[i - 1][j], edits[i][j - 1]) + 1;
            best = min_int(best, edits[i - 1][j - 1] + (*x != *y));
            if (i > 1 && j > 1 && x[0] == y[-1] && x[-1] == y[0])
                best = min_int(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = best;
        }
    return edits[a->count][b->count];
}

static int distance_to_any(const char *text, const char *spellings) {
    Word typed = essence(text, strlen(text));
    int least = INT_MAX;
    while (spellings && *spellings) {
        size_t length = strcspn(spellings, " ");
        Word known = essence(spellings, length);
        least = min_int(least, edit_distance(&typed, &known));
        spellings += length + (spellings[length] == ' ');
    }
    return least;
}

bool spelt_as(const char *text, const char *spellings) {
    return distance_to_any(text, spellings) == 0;
}

static int choice_within(ChoiceNames *names, const char *text, int edits) {
    int nearest = -1;
    for (int i = 0; names(i); i++) {
        int distance = distance_to_any(text, names(i));
        if (distance <= edits) {
            nearest = i;
            edits = distance - 1;
        }
    }
    return nearest;
}

int choice_find(ChoiceNames *names, const char *text) {
    return choice_within(names, text, 0);
}

int choice_nearest(ChoiceNames *names, const char *text) {
    return choice_within(names, text, strlen(text) < 6 ? 1 : 2);
}

ChoiceName choice_name(ChoiceNames *names, int index) {
    ChoiceName name;
    snprintf(name.text, sizeof name.text, "%.*s", (int)strcspn(names(index), " "), names(index));
    return name;
}

char *choice_list(ChoiceNames *names, const char *separator) {
    char *list = NULL;
    for (int i = 0; names(i); i++)
        arena_append(&list, "%s%s", i ? separator : "", choice_name(names, i).text);
    return list;
}
