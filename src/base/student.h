#pragma once

/* The t for which Student's distribution has 95% of its mass between −t and t. */
double student_t_95(int degrees_of_freedom);
