cohort_folder(dist USES models core LINKS MPI::MPI_C)
