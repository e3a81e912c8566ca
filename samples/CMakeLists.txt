add_library(gridfold_support STATIC support/linear_system.cpp support/matrix_market.cpp support/sparse.cpp)
target_include_directories(gridfold_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(gridfold_support PUBLIC gridfold_settings)

# Every sample checks its own result, so each is a test too.
function(gridfold_sample name)
  gridfold_program(${name} ${ARGN} ${name}.cu)
  gridfold_gpu_test(sample.${name} ${name})
endfunction()

foreach(name warp_dot block_standardize grid_normalize stencil gauss_newton persistent_loop
             fp8_quantize rms_norm rms_norm_fp8 add_rms_norm layer_norm softmax top_k top_p robust_fit clip_gradients warp_specialised
             invariant_rows rigid_bodies neighbour_means pagerank gram_schmidt rms_norm_backward overlapped_loop k_means methods)
  gridfold_sample(${name} GPU_ONLY)
endforeach()
if(GRIDFOLD_EMULATE)
  gridfold_program(conjugate_gradient_by_nvcc GPU_ONLY conjugate_gradient.cu)
  gridfold_skipped_test(sample.conjugate_gradient "it needs a GPU")
  add_executable(conjugate_gradient)
  gridfold_emulated_sources(conjugate_gradient conjugate_gradient.cu)
  add_test(NAME sample.conjugate_gradient.emulated COMMAND conjugate_gradient --poisson 8)
else()
  gridfold_sample(conjugate_gradient)
endif()
gridfold_sample(sigma_clipping DYNAMIC GPU_ONLY)
gridfold_sample(kd_tree DYNAMIC GPU_ONLY)

if(TARGET gridfold::nccl)
  gridfold_sample(sharded_statistics_nccl GPU_ONLY)
  target_link_libraries(sharded_statistics_nccl PRIVATE gridfold::nccl Threads::Threads)
else()
  gridfold_skipped_test(sample.sharded_statistics_nccl "NCCL was not found")
endif()

if(MPI_FOUND)
  gridfold_mpi_program(sharded_statistics_mpi GPU_ONLY sharded_statistics_mpi.cu)
  foreach(ranks 2 7)
    gridfold_mpi_test(sample.sharded_statistics_mpi.${ranks} gpu ${ranks} sharded_statistics_mpi)
  endforeach()
else()
  gridfold_skipped_test(sample.sharded_statistics_mpi "MPI was not found")
endif()

# The Python samples import the package. For the tests it is laid out here, which needs no network.
find_package(Python3 QUIET COMPONENTS Interpreter)
configure_file(${PROJECT_SOURCE_DIR}/tools/python/gridfold/__init__.py python/gridfold/__init__.py COPYONLY)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_BINARY_DIR}/python/gridfold/include SYMBOLIC)
foreach(name cupy_raw_kernel numba_kernel torch_extension)
  if(Python3_FOUND)
    gridfold_gpu_test(sample.${name} ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
    set_property(TEST sample.${name} PROPERTY ENVIRONMENT_MODIFICATION
                 PYTHONPATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR}/python)
  else()
    gridfold_skipped_test(sample.${name} "Python was not found")
  endif()
endforeach()

get_property(programs DIRECTORY PROPERTY BUILDSYSTEM_TARGETS)
gridfold_part(sample ${programs})
