#include "base/memory.h"
#include "base/process.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { CACHE_LINE = 64, HUGE_PAGE = 2 << 20 };

static void *or_give_up(void *memory) {
    if (memory)
        return memory;
    process_give_up("out of memory; lower run.max_resident or run.cache_mb");
}

void *allocate(size_t count, size_t size) {
    return or_give_up(calloc(count ? count : 1, size));
}

void *reallocate(void *memory, size_t count, size_t size) {
    return or_give_up(reallocarray(memory, count ? count : 1, size));
}

char *text_with(char *text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t start = text ? strlen(text) : 0, added = vsnprintf(NULL, 0, format, arguments);
    text = reallocate(text, start + added + 1, 1);
    vsnprintf(text + start, added + 1, format, again);
    va_end(again);
    return text;
}

char *format_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = text_with(NULL, format, arguments);
    va_end(arguments);
    return text;
}

void *allocate_aligned(size_t count, size_t size) {
    size_t bytes;
    void *memory;
    if (__builtin_mul_overflow(count ? count : 1, size, &bytes) ||
        posix_memalign(&memory, bytes < HUGE_PAGE ? CACHE_LINE : HUGE_PAGE, bytes) != 0)
        return NULL;
    if (bytes >= HUGE_PAGE)
        madvise(memory, bytes, MADV_HUGEPAGE);
    return memory;
}

real *allocate_reals(size_t count) {
    return memset(or_give_up(allocate_aligned(count, sizeof(real))), 0, count * sizeof(real));
}

void *with_room(void *items, size_t count, size_t size) {
    return count & (count - 1) ? items : reallocate(items, 2 * count, size);
}

void numbers_append(Numbers *numbers, double value) {
    numbers->values = with_room(numbers->values, numbers->count, sizeof(double));
    numbers->values[numbers->count++] = value;
}

void numbers_free(Numbers *numbers) {
    free(numbers->values);
    *numbers = (Numbers){0};
}

void strings_append(Strings *strings, const char *text) {
    strings->items = with_room(strings->items, strings->count, sizeof(char *));
    strings->items[strings->count++] = format_text("%s", text);
}

void strings_free(Strings *strings) {
    for (int i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (Strings){0};
}
