add_library(gridfold_support STATIC support/linear_system.cpp support/matrix_market.cpp support/sparse.cpp)
target_include_directories(gridfold_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gridfold_support PUBLIC gridfold_settings)

# Every sample checks its own result, so each is a test too.
function(gridfold_sample name)
  gridfold_program(${name} ${ARGN} ${name}.cu)
  gridfold_gpu_test(sample.${name} ${name})
endfunction()

foreach(name warp_dot block_standardize grid_normalize conjugate_gradient single_pass_arg_max persistent_loop
             fp8_quantize add_rms_norm layer_norm softmax top_k clip_gradients warp_specialised rigid_bodies pagerank
             gram_schmidt rms_norm_backward overlapped_loop)
  gridfold_sample(${name})
endforeach()
gridfold_sample(sigma_clipping DYNAMIC)

find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
if(NCCL_INCLUDE_DIR AND NCCL_LIBRARY)
  gridfold_sample(exact_sum_nccl)
  target_include_directories(exact_sum_nccl SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
  target_link_libraries(exact_sum_nccl PRIVATE ${NCCL_LIBRARY})
else()
  gridfold_skipped_test(sample.exact_sum_nccl "NCCL was not found")
endif()

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND)
  gridfold_program(exact_sum_mpi exact_sum_mpi.cu)
  target_include_directories(exact_sum_mpi SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
  target_compile_definitions(exact_sum_mpi PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS})
  target_link_libraries(exact_sum_mpi PRIVATE ${MPI_CXX_LIBRARIES})
  foreach(ranks 2 7)
    gridfold_gpu_test(sample.exact_sum_mpi.${ranks} ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:exact_sum_mpi>)
    # For Open MPI in a container or on few cores. The ranks share one machine, so they talk through its memory.
    set_property(TEST sample.exact_sum_mpi.${ranks} PROPERTY ENVIRONMENT OMPI_ALLOW_RUN_AS_ROOT=1
      OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_btl=^tcp,openib
      PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
  endforeach()
else()
  gridfold_skipped_test(sample.exact_sum_mpi "MPI was not found")
endif()

find_package(Python3 QUIET COMPONENTS Interpreter)
foreach(name cupy_raw_kernel torch_extension)
  if(Python3_FOUND)
    gridfold_gpu_test(sample.${name} ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
  else()
    gridfold_skipped_test(sample.${name} "Python was not found")
  endif()
endforeach()

get_property(programs DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
gridfold_part(sample ${programs})
