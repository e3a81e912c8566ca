// Conjugate gradient from cuSPARSE and cuBLAS, with its scalars on the device so that it can be captured in a graph.
// The vector updates are fused by hand into two kernels, which is faster than a cuBLAS call for each.
#pragma once

#include "peers/sparse.cuh"

#include <cublas_v2.h>
#include <support/solver_state.cuh>

namespace bench {

static __global__ void start(support::solver_view s) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= s.rows) return;
  s.x[i] = 0;
  s.r[i] = s.b[i];
  s.p[i] = s.b[i] * s.inverse_diagonal[i];
}

static __global__ void advance(support::solver_view s, const double* rz, const double* curvature) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i >= s.rows) return;
  const double alpha = *rz / *curvature;
  const double r = s.r[i] - alpha * s.q[i];
  s.x[i] += alpha * s.p[i];
  s.r[i] = r;
  s.z[i] = r * s.inverse_diagonal[i];
}

static __global__ void turn(support::solver_view s, const double* rz, const double* last_rz) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < s.rows) s.p[i] = s.z[i] + *rz / *last_rz * s.p[i];
}

class library_solver {
 public:
  library_solver(const support::solver_view& view, cudaStream_t stream)
      : s_(view), stream_(stream), product_(view, view.p, view.q, CUSPARSE_SPMV_ALG_DEFAULT, stream) {
    expect_success(cublasCreate(&blas_));
    expect_success(cublasSetStream(blas_, stream));
    expect_success(cublasSetPointerMode(blas_, CUBLAS_POINTER_MODE_DEVICE));
    expect_success(cublasSetWorkspace(blas_, blas_scratch_.data(), blas_scratch_.size()));
  }
  library_solver(const library_solver&) = delete;
  library_solver& operator=(const library_solver&) = delete;
  ~library_solver() { cublasDestroy(blas_); }

  // All max_steps steps. It computes no stopping test, which favours it.
  void enqueue() const {
    const int blocks = (s_.rows + threads - 1) / threads;
    double* curvature = scalars_.data() + 2;
    start<<<blocks, threads, 0, stream_>>>(s_);
    expect_success(cublasDdot(blas_, s_.rows, s_.r, 1, s_.p, 1, scalars_.data()));
    for (int step = 0; step < s_.max_steps; ++step) {
      const double* last_rz = scalars_.data() + step % 2;
      double* rz = scalars_.data() + (step + 1) % 2;
      product_.enqueue();
      expect_success(cublasDdot(blas_, s_.rows, s_.p, 1, s_.q, 1, curvature));
      advance<<<blocks, threads, 0, stream_>>>(s_, last_rz, curvature);
      expect_success(cublasDdot(blas_, s_.rows, s_.r, 1, s_.z, 1, rz));
      turn<<<blocks, threads, 0, stream_>>>(s_, rz, last_rz);
    }
  }

 private:
  static constexpr int threads = 256;

  support::solver_view s_;
  cudaStream_t stream_;
  cublasHandle_t blas_ = nullptr;
  cusparse_product product_;
  support::device_array<char> blas_scratch_{std::size_t{32} << 20};
  support::device_array<double> scalars_{3};
};

} // namespace bench
