// y = A x in double, by cuSPARSE.
#pragma once

#include <cusparse.h>
#include <support/device.cuh>

namespace bench {

template <class Status>
void expect_success(Status code) {
  support::expect(code == Status{}, "cuSPARSE or cuBLAS failed with status " + std::to_string(code));
}

class cusparse_product {
 public:
  // Matrix has rows, entries, offsets, indices and values. It is square, and is preprocessed here.
  template <class Matrix>
  cusparse_product(const Matrix& a, double* x, double* y, cusparseSpMVAlg_t algorithm, cudaStream_t stream)
      : algorithm_(algorithm) {
    expect_success(cusparseCreate(&handle_));
    expect_success(cusparseSetStream(handle_, stream));
    expect_success(cusparseCreateConstCsr(&matrix_, a.rows, a.rows, a.entries, a.offsets, a.indices, a.values,
                                          CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                                          CUDA_R_64F));
    expect_success(cusparseCreateDnVec(&x_, a.rows, x, CUDA_R_64F));
    expect_success(cusparseCreateDnVec(&y_, a.rows, y, CUDA_R_64F));
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    scratch_ = support::device_array<char>(bytes);
    call(cusparseSpMV_preprocess, scratch_.data());
  }
  cusparse_product(const cusparse_product&) = delete;
  cusparse_product& operator=(const cusparse_product&) = delete;
  ~cusparse_product() {
    cusparseDestroyDnVec(y_);
    cusparseDestroyDnVec(x_);
    cusparseDestroySpMat(matrix_);
    cusparseDestroy(handle_);
  }

  void enqueue() const { call(cusparseSpMV, scratch_.data()); }

 private:
  template <class Function, class Last>
  void call(Function function, Last last) const {
    const double one = 1;
    const double zero = 0;
    expect_success(function(handle_, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix_, x_, &zero, y_, CUDA_R_64F,
                            algorithm_, last));
  }

  cusparseSpMVAlg_t algorithm_;
  cusparseHandle_t handle_ = nullptr;
  cusparseConstSpMatDescr_t matrix_ = nullptr;
  cusparseDnVecDescr_t x_ = nullptr;
  cusparseDnVecDescr_t y_ = nullptr;
  support::device_array<char> scratch_{std::size_t{0}};
};

} // namespace bench
