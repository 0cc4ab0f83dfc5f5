/* Which release this is, and which one began a stored run. */
#pragma once

#define COHORT_VERSION "0.3.0"

/* A stored run resumes as it began, so a new default asks which release that was. The first two
 * releases both called themselves 0.1.0 and stored no version. */
typedef enum { RELEASE_CURRENT, RELEASE_0_2, RELEASE_0_1, RELEASE_COUNT } Release;
