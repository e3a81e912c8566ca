// The operators, ranges and partial results, for host code. A plain C++17 compiler can include this.
#pragma once

#include <gridfold/exact/exact_sum.cuh>
#include <gridfold/operators/operators.cuh>
#include <gridfold/partial/host_partial.cuh>
#include <gridfold/partial/partial.cuh>
