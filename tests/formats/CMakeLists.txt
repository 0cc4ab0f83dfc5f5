cohort_test(saved_folder USES io)
cohort_test(format_1)
cohort_test(release_0_2)
