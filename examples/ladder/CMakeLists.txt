file(GLOB rungs CONFIGURE_DEPENDS *.cu)

function(signet_ladder target is_emulated)
  add_executable(${target} ${PROJECT_SOURCE_DIR}/examples/ladder/main.cpp ${rungs})
  signet_headers(${target} PRIVATE examples)
  target_link_libraries(${target} PRIVATE signet_engine) # for its timer
  target_compile_definitions(${target} PRIVATE SIGNET_EMULATED=${is_emulated})
endfunction()

if(SIGNET_HAS_CUDA)
  signet_ladder(example-ladder false)
  target_link_libraries(example-ladder PRIVATE signet_gpu)
  signet_cuda_architectures("1_naive.cu;2_coalesced.cu;3_shared_tiles.cu" 75-virtual 90)
  signet_cuda_architectures(4_tensor_cores.cu 80-virtual 90)
  signet_cuda_architectures("5_tma_wgmma.cu;6_halo_reuse.cu" 90a)
endif()

add_subdirectory(emulated) # a folder of its own, as a file has one language in each
