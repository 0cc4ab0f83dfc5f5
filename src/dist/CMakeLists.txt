cohort_folder(dist USES core LINKS MPI::MPI_C)
