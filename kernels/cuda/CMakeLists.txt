add_library(signet_gpu STATIC)
target_link_libraries(signet_gpu PUBLIC signet_kernels PRIVATE CUDA::cudart_static)

# Compiles the kernels of one folder for these architectures. The driver compiles the PTX of a "virtual" one for
# any later card.
function(signet_cuda_tier folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cu)
  set(flags --expt-relaxed-constexpr -Xptxas=-warn-spills,-warn-lmem-usage
            -Xcompiler=-Wall,-Wextra,-Wno-psabi,-Wno-missing-field-initializers,-Wno-unknown-pragmas)
  if(SIGNET_WERROR)
    list(APPEND flags -Werror=all-warnings)
  endif()
  foreach(architecture IN LISTS ARGN)
    if(architecture MATCHES "^(.*)-virtual$")
      list(APPEND flags -gencode=arch=compute_${CMAKE_MATCH_1},code=compute_${CMAKE_MATCH_1})
    else()
      list(APPEND flags -gencode=arch=compute_${architecture},code=sm_${architecture})
    endif()
  endforeach()
  target_sources(signet_gpu PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${flags}")
endfunction()

signet_cuda_tier(plain 75 80 90 90-virtual)
signet_cuda_tier(tensor_core 80 90 90-virtual)
signet_cuda_tier(hopper 90a)

file(GLOB_RECURSE host_sources CONFIGURE_DEPENDS *.cpp)
target_sources(signet_gpu PRIVATE ${host_sources})
