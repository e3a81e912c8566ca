// The verbs that run inside a kernel, with every operator. It compiles under NVRTC.
#pragma once

// Before 13.2, NVRTC reports a generic lambda in a device function as a host function, though it compiles it for the
// device.
#ifdef __CUDACC_RTC__
#pragma nv_diagnostic push
#pragma nv_diag_suppress unannotated_function_in_jit
#endif

#include <gridfold/across/reduce_across.cuh>
#include <gridfold/by_key/reduce_by_key.cuh>
#include <gridfold/exact/folds.cuh>
#include <gridfold/input/each.cuh>
#include <gridfold/input/held_input.cuh>
#include <gridfold/operators/operators.cuh>
#include <gridfold/partial/partial.cuh>
#include <gridfold/reduce/all_reduce.cuh>
#include <gridfold/reduce/atomic_reduce.cuh>
#include <gridfold/reduce/single_pass_reduce.cuh>
#include <gridfold/reduce/start_all_reduce.cuh>
#include <gridfold/reduce/store.cuh>
#include <gridfold/segments/segmented_reduce.cuh>
#include <gridfold/select/select.cuh>
#include <gridfold/select/top_k.cuh>
#include <gridfold/select/weighted.cuh>
#include <gridfold/workspace/sizes.cuh>

#ifdef __CUDACC_RTC__
#pragma nv_diagnostic pop
#endif
