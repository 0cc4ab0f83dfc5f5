find_package(Threads REQUIRED)
cohort_test(norm BOTH USES core LINKS Threads::Threads)
cohort_test(loss F64 USES tasks)
cohort_test(planner USES core)
cohort_test(streams BOTH USES core)
cohort_test(threads BOTH USES core)
cohort_test(schedule USES core)
cohort_test(kernels BOTH USES core SOURCES kernel_check.c)
cohort_test(dispatch USES core SOURCES kernel_check.c)
# Threads that spin while they wait are very slow when tests share the cores.
set(passive PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
set_tests_properties(norm norm-f64 kernels kernels-f64 streams streams-f64 threads threads-f64
  dispatch ${passive})
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  return()
endif()

# AVX-512's tile sizes, and its bf16 pairs, on any CPU with AVX2.
function(foreign_test name)
  add_executable(${name}_kernels foreign_kernels.c kernel_check.c)
  target_link_libraries(${name}_kernels real)
  cohort_kernel_set(${name}_kernels real foreign ${ARGN} -mavx2 -mfma -Wno-psabi)
  add_test(NAME kernels-${name} COMMAND ${name}_kernels)
  set_tests_properties(kernels-${name} ${passive} SKIP_RETURN_CODE 77)
endfunction()
foreign_test(wide 64)
foreign_test(paired 32 -DBF16 -DPAIRS)

# Other CPUs, under emulators, which cannot run sanitized programs.
find_program(QEMU_X86_64 qemu-x86_64)
find_program(QEMU_AARCH64 qemu-aarch64)
find_program(AARCH64_GCC aarch64-linux-gnu-gcc)
if(QEMU_X86_64 AND NOT COHORT_SANITIZE)
  add_test(NAME dispatch-nehalem
    COMMAND ${QEMU_X86_64} -cpu Nehalem $<TARGET_FILE:test_dispatch> portable)
  set_tests_properties(dispatch-nehalem ${passive})
endif()
if(QEMU_AARCH64 AND AARCH64_GCC AND NOT COHORT_SANITIZE)
  file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS ${CMAKE_SOURCE_DIR}/src/core/kernels/*.h)
  set(sources ${CMAKE_SOURCE_DIR}/src/core/kernels/vector/kernel_set.c
    ${CMAKE_CURRENT_SOURCE_DIR}/foreign_kernels.c ${CMAKE_CURRENT_SOURCE_DIR}/kernel_check.c)
  add_custom_command(OUTPUT neon_kernels
    COMMAND ${AARCH64_GCC} -std=c11 -O2 -ffp-contract=fast -static -I${CMAKE_SOURCE_DIR}/src
      -DKERNEL_SET=foreign_kernels -DVECTOR_BYTES=16 ${sources} -lm -o neon_kernels
    DEPENDS ${sources} ${kernel_files} kernel_check.h VERBATIM)
  add_custom_target(cross_kernels ALL DEPENDS neon_kernels)
  add_test(NAME kernels-neon COMMAND ${QEMU_AARCH64} ${CMAKE_CURRENT_BINARY_DIR}/neon_kernels 7e5)
endif()
