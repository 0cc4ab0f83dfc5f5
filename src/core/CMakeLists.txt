cohort_folder(core USES base LINKS PkgConfig::OPENBLAS)

# Strict C11 would not fuse a multiply and an add, nor would a sqrt that sets errno be vectorised.
set(CORE_OPTIONS -ffp-contract=fast -fno-math-errno $<$<NOT:$<BOOL:${COHORT_SANITIZE}>>:-O3>
  CACHE INTERNAL "")

# Compiles kernels/vector once more, as the table NAME_kernels, with vectors of BYTES bytes.
function(cohort_kernel_set target real name bytes)
  add_library(${target}-${name} OBJECT ${CMAKE_SOURCE_DIR}/src/core/kernels/vector/kernel_set.c)
  target_link_libraries(${target}-${name} PRIVATE ${real})
  target_compile_definitions(${target}-${name} PRIVATE KERNEL_SET=${name}_kernels VECTOR_BYTES=${bytes})
  target_compile_options(${target}-${name} PRIVATE ${CORE_OPTIONS} ${ARGN})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}-${name}>)
endfunction()

# The same, and for float a second table that stores activations as bf16.
function(cohort_kernel_sets suffix name bytes)
  cohort_kernel_set(core${suffix} real${suffix} ${name} ${bytes} ${ARGN})
  if(NOT suffix)
    cohort_kernel_set(core real ${name}_bf16 ${bytes} -DBF16 ${ARGN})
    target_compile_definitions(core-${name} PRIVATE BF16_SET=${name}_bf16_kernels)
  endif()
endfunction()

# The sanitizers make the kernels 25 times as slow. So they check the one source in its portable set
# and in the test kernels-wide, and leave the sets that real jobs run on at their speed.
set(FULL_SPEED -O3 -fno-sanitize=all)
set(AVX512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma)

foreach(suffix "" -f64)
  target_compile_options(core${suffix} PRIVATE ${CORE_OPTIONS})
  cohort_kernel_sets("${suffix}" portable 16)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    cohort_kernel_sets("${suffix}" avx2 32 ${FULL_SPEED} -mavx2 -mfma)
    cohort_kernel_sets("${suffix}" avx512 64 ${FULL_SPEED} ${AVX512})
  endif()
endforeach()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  cohort_kernel_set(core real avx512_paired 64 ${FULL_SPEED} ${AVX512} -mavx512bf16 -DBF16 -DPAIRS)
endif()
