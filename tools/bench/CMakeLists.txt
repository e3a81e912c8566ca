add_library(gridfold_bench_main OBJECT ${unrunnable} main.cpp report.cpp)
target_link_libraries(gridfold_bench_main PUBLIC gridfold_support)

gridfold_program(gridfold-bench GPU_ONLY in_kernel.cu cluster.cu grid.cu grid_shapes.cu across.cu arrays.cu array_types.cu methods.cu
  segments.cu segment_search.cu segment_operators.cu sparse.cu keys.cu key_jobs.cu key_search.cu columns.cu feature_rows.cu lists.cu
  exact.cu exact_rows.cu operators.cu solver.cu norms.cu row_sweep.cu row_jobs.cu softmax.cu statistics.cu top_k.cu selection.cu forms.cu
  stencil.cu wide_sums.cu extents.cu scatter.cu pass_search.cu large_grids.cu)
target_link_libraries(gridfold-bench PRIVATE gridfold_bench_main)
if(TARGET CUDA::cusparse AND TARGET CUDA::cublas)
  target_link_libraries(gridfold-bench PRIVATE CUDA::cusparse CUDA::cublas)
  target_compile_definitions(gridfold-bench PRIVATE GRIDFOLD_BENCH_HAS_CUSPARSE)
endif()
if(TARGET gridfold::nccl)
  target_link_libraries(gridfold-bench PRIVATE gridfold::nccl)
  target_compile_definitions(gridfold-bench PRIVATE GRIDFOLD_BENCH_HAS_NCCL)
endif()

# The device runtime can slow other kernels, so its suite is a program of its own.
gridfold_program(gridfold-bench-dynamic DYNAMIC GPU_ONLY child.cu requests.cu)
target_link_libraries(gridfold-bench-dynamic PRIVATE gridfold_bench_main)
