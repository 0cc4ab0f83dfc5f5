/* Reading metrics.jsonl, and its copy for TensorBoard. */
#include "base/arena.h"
#include "io/run_state.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <tensorboard.pb-c.h>

enum { LONGEST_LINE = 1 << 14 }; /* an event takes a few hundred bytes */

Status metrics_visit(const char *path, EventVisitor *visit, void *context, Error *error) {
    SCOPED(stream_release) FILE *file = fopen(path, "r");
    if (!file)
        return errno == ENOENT ? STATUS_OK : file_cannot_open(path, error);
    char line[LONGEST_LINE];
    long end = 0;
    for (int byte = 0; byte != EOF;) {
        size_t length = 0;
        for (; (byte = getc_unlocked(file)) != EOF && byte != '\n'; length++)
            if (length < sizeof line)
                line[length] = (char)byte;
        end += (long)length + 1;
        json_t *event = length <= sizeof line ? json_loadb(line, length, 0, NULL) : NULL;
        if (json_is_number(json_object_get(event, "step")))
            visit(context, event, byte == EOF ? 0 : end);
        json_decref(event);
    }
    if (ferror(file))
        return FAILED(error, "cannot read %s: %s; check the file", path, strerror(errno));
    return STATUS_OK;
}

#define NAME_START "events.out.tfevents."
#define NAME_END ".cohort"
enum { MAX_VALUES = 32, MAX_TAG = 64, MAX_EVENT_BYTES = 4096 };

struct EventFile {
    char *path;
    FILE *file;
    FILE *old;          /* while the earlier lines are copied, for their times */
    int evaluated_step; /* of the last evaluation's line */
};

/* CRC-32C, which is not zlib's CRC, masked as the format asks. */
static uint32_t masked_crc(const void *bytes, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++) {
        crc ^= ((const uint8_t *)bytes)[i];
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
    }
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xa282ead8;
}

/* A record is two checked parts: a 64-bit length, and then an event. */
static void write_checked(FILE *file, const void *bytes, size_t size) {
    uint32_t crc = masked_crc(bytes, size);
    fwrite(bytes, 1, size, file);
    fwrite(&crc, sizeof crc, 1, file);
}

static bool read_checked(FILE *file, void *bytes, size_t size) {
    uint32_t crc;
    return fread(bytes, 1, size, file) == size && fread(&crc, sizeof crc, 1, file) == 1 &&
           crc == masked_crc(bytes, size);
}

/* metrics.jsonl has no times, so a copied line keeps that of its old record, if there is one. */
static double next_wall_time(FILE *old) {
    uint64_t size;
    uint8_t bytes[MAX_EVENT_BYTES];
    bool is_there = old && read_checked(old, &size, sizeof size) && size <= sizeof bytes &&
                    read_checked(old, bytes, size);
    Board__Event *event = is_there ? board__event__unpack(NULL, size, bytes) : NULL;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double seconds = event ? event->wall_time : (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
    board__event__free_unpacked(event, NULL);
    return seconds;
}

static void write_event(EventFile *events, Board__Event event) {
    event.base.descriptor = &board__event__descriptor;
    event.wall_time = next_wall_time(events->old);
    uint8_t bytes[MAX_EVENT_BYTES]; /* room for MAX_VALUES tags */
    uint64_t size = board__event__pack(&event, bytes);
    write_checked(events->file, &size, sizeof size);
    write_checked(events->file, bytes, size);
}

/* Tags start with train or val; a step's further evaluations have val_precise and so on. */
static void write_line(void *context, json_t *line, long end) {
    (void)end;
    EventFile *events = context;
    int step = (int)json_integer_value(json_object_get(line, "step"));
    const char *stats = json_string_value(json_object_get(line, "stats"));
    char group[MAX_TAG / 2] = "train", tags[MAX_VALUES][MAX_TAG];
    if (stats) {
        snprintf(group, sizeof group, step == events->evaluated_step ? "val_%s" : "val", stats);
        events->evaluated_step = step;
    }
    Board__Value values[MAX_VALUES], *listed[MAX_VALUES];
    Board__Summary summary = {.base.descriptor = &board__summary__descriptor, .value = listed};
    const char *key;
    json_t *number;
    json_object_foreach (line, key, number) {
        size_t i = summary.n_value;
        /* The whole numbers are the step and the count of examples. */
        if (!json_is_real(number) || strcmp(key, "epoch") == 0 || i == MAX_VALUES)
            continue;
        snprintf(tags[i], MAX_TAG, "%s/%s", group, key);
        values[i] = (Board__Value){.base.descriptor = &board__value__descriptor,
                                   .tag = tags[i],
                                   .simple_value = (float)json_real_value(number)};
        listed[summary.n_value++] = &values[i];
    }
    write_event(events, (Board__Event){.step = step, .summary = &summary});
}

static int is_event_file(const struct dirent *entry) {
    return fnmatch(NAME_START "*" NAME_END, entry->d_name, 0) == 0;
}

/* TensorBoard reads files in the order of their names, so this is later than the `last` one's. */
static long long next_stamp(const char *last) {
    long long now = time(NULL), old = last ? strtoll(last + strlen(NAME_START), NULL, 10) : 0;
    return old >= now && old < INT64_MAX ? old + 1 : now;
}

Status event_file_create(EventFile **created, const char *dir, const char *metrics_path,
                         Error *error) {
    struct dirent **old = NULL;
    int count = scandir(dir, &old, is_event_file, alphasort);
    arena_keep((void *)old);
    const char *last = NULL;
    for (int i = 0; i < count; i++)
        last = ((struct dirent *)arena_keep(old[i]))->d_name;

    EventFile *events = *created = arena_allocate(1, sizeof *events);
    events->path = arena_text("%s/" NAME_START "%lld" NAME_END, dir, next_stamp(last));
    events->file = fopen(events->path, "we");
    if (!events->file)
        return file_cannot_write(events->path, error);
    events->old = last ? fopen(path_in_folder(dir, last), "re") : NULL;
    Board__SessionLog start = {.base.descriptor = &board__session_log__descriptor,
                               .status = BOARD__SESSION_LOG__STATUS__START};
    write_event(events, (Board__Event){.file_version = "brain.Event:2"});
    write_event(events, (Board__Event){.session_log = &start});
    Status copied = metrics_visit(metrics_path, write_line, events, error);
    stream_release(&events->old);
    events->old = NULL;
    TRY(copied);
    TRY(event_file_add(events, NULL, error));
    /* TensorBoard's Python reader would wait for ever for a file that was removed. */
    for (int i = 0; i < count; i++)
        if (truncate(path_in_folder(dir, old[i]->d_name), 0) != 0)
            return file_cannot_write(path_in_folder(dir, old[i]->d_name), error);
    return STATUS_OK;
}

Status event_file_add(EventFile *events, json_t *line, Error *error) {
    if (line)
        write_line(events, line, 0);
    bool written = fflush(events->file) == 0 && !ferror(events->file);
    return written ? STATUS_OK : file_cannot_write(events->path, error);
}

void event_file_close(EventFile *events) {
    if (events && events->file)
        fclose(events->file);
}
