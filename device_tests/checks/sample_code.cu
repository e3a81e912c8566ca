// The samples' row kernels, held to their registers and instructions. Each count of instructions includes the rare
// paths, and leaves about 5% of room. A kernel with no register from R38 on has at most 40.
#include <add_rms_norm.cuh>
#include <invariant_rows.cuh>
#include <layer_norm.cuh>
#include <rms_norm.cuh>
#include <rms_norm_fp8.cuh>

using rows::bf16;

// SASS 4rows8rms_normI: 0 [^U]R(3[89]|[4-9][0-9]|[12][0-9][0-9]), <=1175 [*]/
template __global__ void rows::rms_norm(const bf16*, const bf16*, bf16*, int);

// SASS 10layer_normI: 0 [^U]R(3[89]|[4-9][0-9]|[12][0-9][0-9]), <=2845 [*]/
template __global__ void rows::layer_norm(const bf16*, const bf16*, const bf16*, bf16*, int);

// SASS 12rms_norm_fp8I: 0 [^U]R(4[6-9]|[5-9][0-9]|[12][0-9][0-9]), <=1610 [*]/
template __global__ void rows::rms_norm_fp8(const bf16*, const bf16*, rows::fp8*, float*, int);

// SASS 9invariant8rms_normI: 0 [^U]R(4[6-9]|[5-9][0-9]|[12][0-9][0-9]), <=2630 [*]/
template __global__ void invariant::rms_norm<invariant::by_block>(const bf16*, const bf16*, bf16*, int);

// SASS 12add_rms_normI: 0 [^U]R(6[2-9]|[7-9][0-9]|[12][0-9][0-9]), <=1580 [*]/
template __global__ void rows::add_rms_norm<16>(const bf16*, bf16*, const bf16*, bf16*, int);
