// The verbs that run inside a kernel, with every operator. It compiles under NVRTC.
#pragma once

#include <gridfold/keys/reduce_by_key.cuh>
#include <gridfold/operators/operators.cuh>
#include <gridfold/segments/segmented_reduce.cuh>
#include <gridfold/verbs/atomic_reduce.cuh>
#include <gridfold/verbs/held.cuh>
#include <gridfold/verbs/reduce.cuh>
#include <gridfold/verbs/reduce_across.cuh>
#include <gridfold/verbs/single_pass_reduce.cuh>
#include <gridfold/verbs/start_all_reduce.cuh>
#include <gridfold/verbs/store.cuh>
#include <gridfold/verbs/top_k.cuh>
#include <gridfold/workspace/sizes.cuh>
