cohort_test(format_1)
