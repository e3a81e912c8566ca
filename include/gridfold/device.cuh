// The verbs that run inside a kernel, with every operator. It compiles under NVRTC.
#pragma once

#include <gridfold/group/atomic.cuh>
#include <gridfold/group/held.cuh>
#include <gridfold/group/reduce.cuh>
#include <gridfold/group/segmented.cuh>
#include <gridfold/group/single_pass.cuh>
#include <gridfold/group/workspace_bytes.cuh>
#include <gridfold/operators/operators.cuh>
