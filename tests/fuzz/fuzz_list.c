/* The input is a CSV list. It may name the images 1.pgm to 4.pgm, here or in images/. */
#include "fuzz.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/stat.h>

static void write_images(void) {
    if (mkdir("images", 0777) != 0)
        return; /* an earlier input wrote them */
    for (int i = 0; i < 8; i++) {
        char path[32], image[32];
        snprintf(path, sizeof path, "%s%d.pgm", i < 4 ? "" : "images/", i % 4 + 1);
        int size = snprintf(image, sizeof image, "P2 2 2 255 0 %d 200 255\n", 20 * i);
        input_write((Input){(const uint8_t *)image, size}, path);
    }
}

/* A path that starts with a slash, or has ../ in it, would lead to the machine's own files. */
static bool stays_in_folder(Input list) {
    uint8_t previous = 0;
    for (size_t i = 0; i < list.size; i++) {
        uint8_t byte = list.bytes[i];
        if ((byte == '/' || byte == '\\') && !isalnum(previous))
            return false;
        if (byte) /* UTF-16 has zeros between the letters */
            previous = byte;
    }
    return true;
}

void try_input(const uint8_t *bytes, size_t size) {
    Input list = {bytes, size};
    if (stays_in_folder(list)) {
        write_images();
        input_write(list, "list.csv");
        try_data_set("list.csv");
    }
}
