# `cmake --install` and the Debian package. See docs/installing.md.
include(GNUInstallDirs)

set(pages ${CMAKE_BINARY_DIR}/pages)
add_executable(write-pages packaging/write_pages.c)
target_link_libraries(write-pages cli)
add_custom_command(OUTPUT ${pages}/cohort.1 ${pages}/cohort
  COMMAND ${CMAKE_COMMAND} -E make_directory ${pages}
  COMMAND write-pages manual > ${pages}/cohort.1
  COMMAND write-pages completion > ${pages}/tables
  COMMAND ${CMAKE_COMMAND} -E cat ${CMAKE_SOURCE_DIR}/packaging/completion.sh ${pages}/tables
    > ${pages}/cohort
  DEPENDS write-pages packaging/completion.sh VERBATIM)
add_custom_target(manual DEPENDS ${pages}/cohort.1 ${pages}/cohort)
add_dependencies(cohort manual) # so that building the programs is enough for installing

install(TARGETS cohort cohort-f64)
install(FILES ${pages}/cohort.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
foreach(name cohort cohort-f64)
  install(FILES ${pages}/cohort RENAME ${name}
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
install(DIRECTORY configs DESTINATION ${CMAKE_INSTALL_DATADIR}/cohort)
install(PROGRAMS scripts/download-cifar.sh scripts/download-weights.sh scripts/slurm-array.sh
  scripts/slurm-job.sh
  DESTINATION ${CMAKE_INSTALL_DATADIR}/cohort/scripts)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Cohort project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "data-parallel ResNet trainer with switchable norms")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "Trains convolutional networks on CPUs across MPI ranks, with BatchNorm,\nSyncBN, GroupNorm and others.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON) # adds the libraries that the programs link
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gnuplot-nox | gnuplot")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "dataset-fashion-mnist, bash-completion, curl")
include(CPack)
