/* Which files in a folder are an earlier report's. */
#pragma once

#include "base/error.h"

#define PAGE_START "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"

/* Whether a report has been written into the folder. */
bool folder_has_report(const char *dir);

/* Fails if DIR/STEM.ENDING is the user's. `remedy` names another place. */
Status report_file_claim(const char *dir, const char *stem, const char *ending, const char *remedy,
                         Error *error);
/* Removes an earlier report's file that this one does not have, and says whether it was one. */
bool report_file_drop(const char *path);
