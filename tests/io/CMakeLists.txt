cohort_test(checkpoint USES io LINKS HDF5::HDF5 SOURCES sample.c)
cohort_test(run_folder USES io SOURCES sample.c)
