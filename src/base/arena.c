/* Each object is a malloc of its own, so that AddressSanitizer still sees its bounds. */
#include "base/arena.h"

#include "base/memory.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct {
    void *object;
    void (*release)(void *object);
} Entry;

static Entry *entries;
static size_t entry_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *keep(void *object, void (*release)(void *)) {
    pthread_mutex_lock(&lock);
    entries = with_room(entries, entry_count, sizeof *entries);
    entries[entry_count++] = (Entry){object, release};
    pthread_mutex_unlock(&lock);
    return object;
}

void *arena_keep(void *memory) {
    return keep(memory, free);
}

static void release_json(void *json) {
    json_decref(json);
}

json_t *arena_keep_json(json_t *json) {
    return keep(json, release_json);
}

static void release_strings(void *strings) {
    strings_free(strings);
}

Strings arena_keep_strings(Strings strings) {
    Strings *kept = keep(arena_allocate(1, sizeof *kept), release_strings);
    return *kept = strings;
}

void *arena_allocate(size_t count, size_t size) {
    return arena_keep(allocate(count, size));
}

char *arena_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = text_with(NULL, format, arguments);
    va_end(arguments);
    return arena_keep(text);
}

void arena_append(char **text, const char *format, ...) {
    if (!*text)
        *text = arena_allocate(1, 1);
    va_list arguments;
    va_start(arguments, format);
    pthread_mutex_lock(&lock);
    size_t after = entry_count;
    while (after > 0 && entries[after - 1].object != *text)
        after--;
    assert(after > 0);
    entries[after - 1].object = *text = text_with(*text, format, arguments);
    pthread_mutex_unlock(&lock);
    va_end(arguments);
}

size_t arena_mark(void) {
    return entry_count;
}

void arena_release(size_t mark) {
    for (; entry_count > mark; entry_count--)
        entries[entry_count - 1].release(entries[entry_count - 1].object);
}
