/* CSV that a spreadsheet shows as it is, and never runs. */
#pragma once

#include <stdio.h>

/* Writes one cell, then `end`: ',' or '\n'. Text that a spreadsheet would take for a formula gets
 * an apostrophe before it; a number such as -1.5e-3 stays as it is. */
void csv_write_cell(FILE *file, const char *text, char end);
