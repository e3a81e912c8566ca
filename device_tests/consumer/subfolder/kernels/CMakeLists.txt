enable_language(CUDA)

# gridfold must still raise the standard where there is CUDA.
set(CMAKE_CUDA_STANDARD 14)
add_library(kernels SHARED ../example.cu)
target_link_libraries(kernels PUBLIC gridfold::gridfold)
