/* A benchmark: the CPU time of opening a data set with the audit, over that without it.
 *   cmake --build build --target audit_cost && build/tests/data/audit_cost TRAIN VAL [SIZE]
 * The mean and std are given, so that the scan is the only other pass over the data. */
#include "data/data.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PAIRS = 9 };

static double seconds_to_open(DataConfig config, AuditPurpose audit) {
    DataRequest request = {.train = true, .val = true, .audit = audit, .threads = 1};
    Data data;
    Error error;
    clock_t start = clock();
    if (data_open(&data, &config, &request, &error) != STATUS_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(2);
    }
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    data_close(&data);
    return seconds;
}

int main(int count, char **words) {
    if (count < 3) {
        fprintf(stderr, "usage: audit_cost TRAIN VAL [SIZE]\n");
        return 2;
    }
    Size size = {.side = count > 3 ? (int)strtol(words[3], NULL, 10) : 0};
    DataConfig config = {.train = words[1],
                         .val = words[2],
                         .mean = {&(double){0.45}, 1},
                         .std = {&(double){0.25}, 1},
                         .resize = size,
                         .size = size};
    double scan = INFINITY, audited = INFINITY; /* the quickest runs are the least disturbed */
    for (int i = 0; i < PAIRS; i++) {
        scan = fmin(scan, seconds_to_open(config, AUDIT_NONE));
        audited = fmin(audited, seconds_to_open(config, AUDIT_TO_TRAIN));
    }
    printf("%s: the scan takes %.3f s, and the audit adds %.1f%%\n", words[1], scan,
           100 * (audited / scan - 1));
    return 0;
}
