find_package(Threads REQUIRED)
cohort_test(norm BOTH USES core LINKS Threads::Threads)
cohort_test(loss F64 USES tasks)
cohort_test(planner USES core)
cohort_test(streams BOTH USES core)
cohort_test(threads BOTH USES core)
cohort_test(inference BOTH USES core)
cohort_test(schedule USES core)
cohort_test(kernels BOTH USES core SOURCES kernel_check.c)
cohort_test(dispatch USES core SOURCES kernel_check.c)
# Threads that spin while they wait are very slow when tests share the cores.
set(passive PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
set_tests_properties(norm norm-f64 kernels kernels-f64 streams streams-f64 threads threads-f64 inference inference-f64
  dispatch ${passive})
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  return()
endif()

# The tests of the kernels, and of whole trainings, then find AMX on any CPU with AVX512-BF16.
add_library(amx-emulator SHARED amx_emulator.c)
target_compile_options(amx-emulator PRIVATE -O3 -fno-sanitize=all)
target_link_options(amx-emulator PRIVATE -fno-sanitize=all)
target_link_libraries(test_kernels amx-emulator)
cohort_test(amx USES io SOURCES ../train/runs.c)
add_dependencies(test_amx amx-emulator cohort)

# AVX-512's tile sizes, its bf16 pairs, and AMX, on any CPU with AVX2.
function(foreign_test name limit)
  add_executable(${name}_kernels foreign_kernels.c kernel_check.c)
  target_link_libraries(${name}_kernels real)
  cohort_kernel_set(${name}_kernels real foreign ${ARGN} -mavx2 -mfma -Wno-psabi)
  add_test(NAME kernels-${name} COMMAND ${name}_kernels ${limit})
  set_tests_properties(kernels-${name} ${passive} SKIP_RETURN_CODE 77)
endfunction()
foreign_test(wide inf 64)
foreign_test(paired inf 32 -DBF16 -DPAIRS)
if(NOT COHORT_SANITIZE) # it takes long to compile, and no sanitizer sees into assembly
  foreign_test(amx 4e6 64 -DBF16 -DPAIRS -DAMX -O1)
  target_compile_definitions(amx_kernels PRIVATE AMX)
  target_link_libraries(amx_kernels amx-emulator)
endif()

# Other CPUs, under emulators, which cannot run sanitized programs.
find_program(QEMU_X86_64 qemu-x86_64)
find_program(QEMU_AARCH64 qemu-aarch64)
find_program(AARCH64_GCC aarch64-linux-gnu-gcc)
if(QEMU_X86_64 AND NOT COHORT_SANITIZE)
  add_test(NAME dispatch-nehalem
    COMMAND ${QEMU_X86_64} -cpu Nehalem $<TARGET_FILE:test_dispatch> portable)
  set_tests_properties(dispatch-nehalem ${passive})
endif()
if(NOT QEMU_AARCH64 OR NOT AARCH64_GCC OR COHORT_SANITIZE)
  return()
endif()

# `core` for Arm. The linker drops all that would need another library.
set(src ${CMAKE_SOURCE_DIR}/src)
set(cross ${AARCH64_GCC} -std=c11 -D_GNU_SOURCE -Wall -Wextra -Wno-unknown-pragmas
  $<$<BOOL:${COHORT_WERROR}>:-Werror> -I${src} -idirafter ${RANDOM123_INCLUDE_DIR}
  -ffunction-sections -fdata-sections)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${src}/core/*.h ${src}/base/*.h)
function(arm_kernel_set name)
  add_custom_command(OUTPUT ${name}.o
    COMMAND ${cross} -O2 -ffp-contract=fast -DKERNEL_SET=${name}_kernels -DVECTOR_BYTES=16 ${ARGN}
      -c ${src}/core/kernels/vector/kernel_set.c -o ${name}.o
    DEPENDS ${src}/core/kernels/vector/kernel_set.c ${headers} VERBATIM COMMAND_EXPAND_LISTS)
endfunction()
arm_kernel_set(neon ${NEON} -DBF16_SET=neon_bf16_kernels)
arm_kernel_set(neon_bf16 ${NEON} -DBF16)
arm_kernel_set(neon_paired ${NEON_PAIRED})
file(GLOB sources CONFIGURE_DEPENDS ${src}/core/layers/*.c)
foreach(name core/array core/loss core/net core/norm core/planner core/random core/registry
    core/kernels/dispatch base/error base/machine base/memory base/process)
  list(APPEND sources ${src}/${name}.c)
endforeach()
list(APPEND sources ${CMAKE_CURRENT_SOURCE_DIR}/short_training.c
  ${CMAKE_CURRENT_SOURCE_DIR}/kernel_check.c neon.o neon_bf16.o neon_paired.o)
add_custom_command(OUTPUT short_training_arm
  COMMAND ${cross} -O1 -static ${sources} -lm -Wl,--gc-sections -o short_training_arm
    -Wl,--defsym=portable_kernels=neon_kernels,--defsym=im2col_kernels=neon_kernels
  DEPENDS ${sources} ${headers} kernel_check.h VERBATIM COMMAND_EXPAND_LISTS)
add_custom_target(cross-training DEPENDS short_training_arm)
add_executable(short_training short_training.c kernel_check.c)
target_link_libraries(short_training core)
cohort_test(arm)
add_dependencies(test_arm short_training cross-training)
