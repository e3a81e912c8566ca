// The core's operators. A plain host compiler can include this.
#pragma once

#include <gridfold/operators/arithmetic.cuh>
#include <gridfold/operators/bitwise.cuh>
#include <gridfold/operators/callable.cuh>
#include <gridfold/operators/custom.cuh>
#include <gridfold/operators/estimate.cuh>
#include <gridfold/operators/extrema.cuh>
#include <gridfold/operators/fuse.cuh>
#include <gridfold/operators/norm.cuh>
#include <gridfold/operators/standard.cuh>
#include <gridfold/operators/statistics.cuh>
#include <gridfold/operators/widening.cuh>
#include <gridfold/operators/with_identity.cuh>
