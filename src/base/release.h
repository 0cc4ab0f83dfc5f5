/* Which release began a stored run, and all that follows from that. A run resumes as it began, so
 * a change of behaviour adds a field to Legacy, and sets it for the earlier releases in release.c.
 * Other code reads the field, and never compares releases. */
#pragma once

#include <stdbool.h>

#define COHORT_VERSION "0.3.0"

typedef enum { RELEASE_CURRENT, RELEASE_0_2, RELEASE_0_1, RELEASE_COUNT } Release;

/* How a release differs from the current one, for which every field is zero. */
typedef struct {
    /* The config; see config/migrate.c. */
    double rate;               /* what optim.lr=auto is, for any optimiser */
    bool split_all_is_auto;    /* data.split and data.val_split spelt their default `all` */
    bool val_split_needs_val;  /* without data.val, data.val_split had no effect */
    bool trusts_running_stats; /* eval.stats=auto did not exist */
    /* The data. */
    bool accepts_doubtful_data; /* the later refusals of data do not apply */
    bool holds_out_by_position; /* data.val_fraction ignores groups and copies of an image */
    bool keeps_overlap;         /* an image that is in both sets stays in both */
    bool plain_class_lists;     /* the file of data.classes is read by the simpler rules */
    bool plain_bmp;             /* so are BMP files */
    bool skips_gif;             /* data.skip_unreadable leaves GIF files out */
    bool may_read_as_0_1;       /* if the fingerprints differ, the data is read as 0.1 did */
    /* The model. */
    bool takes_only_tensors; /* model.init gives no groups, eps, preprocessing or class order */
    bool has_no_history;     /* nothing records which images it saw, or how they were packed */
    bool rounds_as_before; /* the later kernels, and ways of sharing among threads, are not used */
    bool average_keeps_start; /* the moving average includes the initial weights */
    bool sums_ignore_hosts;   /* ranks add up their values in MPI's order, not host by host */
} Legacy;

const Legacy *legacy(Release release);

const char *release_name(Release release); /* "0.2.0" */
/* Any name but an earlier release's is taken for the current one. */
Release release_named(const char *name);

/* A stored config starts with this line, filled with release_name. To YAML it is a comment. */
#define BEGAN_WITH_LINE "# Begun with Cohort %s\n"
/* The release that began the run whose stored config is `text`. */
Release release_of_config(const char *text);
