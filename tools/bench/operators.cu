// norm2 and a complex dot product beside cuBLAS; and users' reducers, partials and the NCCL launcher beside the plain
// calls that they match.
#include "arena.cuh"

#include <cuda/std/complex>

#ifdef GRIDFOLD_BENCH_HAS_CUSPARSE
#include <cublas_v2.h>
#endif
#ifdef GRIDFOLD_BENCH_HAS_NCCL
#include <gridfold/nccl.cuh>
#endif

namespace bench {
namespace {

template <class T, class Ours, class Peer, class Agree>
void row_of(report& out, const arena<T>& data, const std::string& what, int power, const Ours& ours,
            const std::string& peer_name, const Peer& peer, const Agree& agree) {
  const std::int64_t count = std::int64_t{1} << power;
  const std::string job = what + " of " + size_name(count);
  ours(0, count).check();
  peer(0, count);
  support::expect(agree(), job + " differs from " + peer_name);
  out.add(job, data.time(count, [&](int call) { ours(call, count).check(); }),
          {{peer_name, data.time(count, [&](int call) { peer(call, count); })}});
}

template <class T, class Op, class Out>
auto launch_of(const arena<T>& data, const Op& op, Out* result) {
  return [&data, op, result](int call, std::int64_t count) {
    return gf::launch_reduce(gf::items(data.input(call, count), count), op, result, data.workspace, data.options());
  };
}

#ifdef GRIDFOLD_BENCH_HAS_CUSPARSE
void ok(cublasStatus_t code) { support::expect(code == CUBLAS_STATUS_SUCCESS, cublasGetStatusString(code)); }

// Its results stay on the device, and it has its own scratch memory, so that it can be captured.
class blas {
 public:
  explicit blas(cudaStream_t stream) {
    ok(cublasCreate(&handle_));
    ok(cublasSetStream(handle_, stream));
    ok(cublasSetPointerMode(handle_, CUBLAS_POINTER_MODE_DEVICE));
    ok(cublasSetWorkspace(handle_, scratch_.data(), scratch_.size()));
  }
  blas(const blas&) = delete;
  blas& operator=(const blas&) = delete;
  ~blas() { cublasDestroy(handle_); }
  [[nodiscard]] cublasHandle_t handle() const { return handle_; }

 private:
  support::device_array<char> scratch_{32 << 20};
  cublasHandle_t handle_ = nullptr;
};

template <class T, class Nrm2>
void norm_rows(report& out, const std::string& type, const std::string& peer_name, const Nrm2& nrm2) {
  const arena<T> data;
  const blas library(data.stream);
  const support::device_array<T> results(2);
  const auto peer = [&](int call, std::int64_t count) {
    ok(nrm2(library.handle(), static_cast<int>(count), data.input(call, count), 1, results.data() + 1));
  };
  for (const int power : {10, 14, 18, 22, 26}) {
    row_of(out, data, type + " norm2", power, launch_of(data, gf::norm2{}, results.data()), peer_name, peer,
           [&] { return std::abs(results.at(0) / results.at(1) - 1) < 100 * std::numeric_limits<T>::epsilon(); });
  }
}

using complex = cuda::std::complex<double>;

struct conjugate_times {
  __host__ __device__ complex operator()(complex a, complex b) const {
    return {a.real() * b.real() + a.imag() * b.imag(), a.real() * b.imag() - a.imag() * b.real()};
  }
};

void complex_dot_rows(report& out) {
  const arena<complex> data;
  support::fill(reinterpret_cast<double*>(data.data()), 2 * data.capacity(), uniform_items<double>{});
  const blas library(data.stream);
  const support::device_array<complex> results(2);
  const auto ours = [&](int call, std::int64_t count) {
    const auto pairs =
        gf::zip(gf::items(data.input(2 * call, count), count), gf::items(data.input(2 * call + 1, count), count));
    return gf::launch_reduce(pairs.map(conjugate_times{}), gf::sum{}, results.data(), data.workspace, data.options());
  };
  const auto peer = [&](int call, std::int64_t count) {
    const auto input = [&](int k) { return reinterpret_cast<const cuDoubleComplex*>(data.input(k, count)); };
    ok(cublasZdotc(library.handle(), static_cast<int>(count), input(2 * call), 1, input(2 * call + 1), 1,
                   reinterpret_cast<cuDoubleComplex*>(results.data() + 1)));
  };
  for (const int power : {10, 14, 18, 24}) {
    row_of(out, data, "complex dot product", power, ours, "cublasZdotc", peer,
           [&] { return abs(results.at(0) - results.at(1)) < 1e-9; });
  }
}
#endif

struct sum_of_floats {
  using state = double;
  static constexpr bool commutative = true;
  __host__ __device__ static state identity() { return 0; }
  __host__ __device__ static state lift(float item) { return item; }
  __host__ __device__ static state combine(state a, state b) { return a + b; }
};

void own_peer_rows(report& out) {
  const arena<float> data;
  const support::device_array<double> sums(2);
  const support::device_array<gf::partial_t<gf::arg_max, float>> partial(1);
  const support::device_array<gf::indexed<float>> best(1);
  const auto checked = [](const auto& launch) {
    return [launch](int call, std::int64_t count) { launch(call, count).check(); };
  };
  for (const int power : {14, 20, 28}) {
    row_of(out, data, "a reducer's sum in double", power, launch_of(data, gf::reducer(sum_of_floats{}), sums.data()),
           "our sum", checked(launch_of(data, gf::sum{}, sums.data() + 1)),
           [&] { return std::abs(sums.at(0) - sums.at(1)) < 1e-6; });
    row_of(out, data, "a partial arg_max", power, launch_of(data, gf::partial(gf::arg_max{}), partial.data()),
           "our arg_max", checked(launch_of(data, gf::arg_max{}, best.data())),
           [&] { return gf::finish(gf::arg_max{}, partial.at(0)).index == best.at(0).index; });
  }
}

#ifdef GRIDFOLD_BENCH_HAS_NCCL
void ok(ncclResult_t code) { support::expect(code == ncclSuccess, ncclGetErrorString(code)); }

// With one rank no bytes leave the GPU, so these rows show what the partial and the merge cost.
void nccl_rows(report& out) {
  const arena<float> data;
  const support::device_array<float> sums(3);
  ncclComm_t comm = nullptr;
  ok(ncclCommInitAll(&comm, 1, nullptr));
  const auto ours = [&](int call, std::int64_t count) {
    return gf::launch_all_reduce(comm, gf::items(data.input(call, count), count), gf::sum{}, sums.data(),
                                 data.workspace, data.options());
  };
  const auto peer = [&](int call, std::int64_t count) {
    launch_of(data, gf::sum{}, sums.data() + 2)(call, count).check();
    ok(ncclAllReduce(sums.data() + 2, sums.data() + 1, 1, ncclFloat, ncclSum, comm, data.stream));
  };
  for (const int power : {14, 24}) {
    row_of(out, data, "one NCCL rank's float sum", power, ours, "our sum and ncclAllReduce", peer,
           [&] { return std::abs(sums.at(0) - sums.at(1)) < 1e-5 * std::abs(sums.at(1)) + 1e-2; });
  }
  ok(ncclCommDestroy(comm));
}
#endif

void operators(report& out) {
#ifdef GRIDFOLD_BENCH_HAS_CUSPARSE
  norm_rows<float>(out, "float", "cublasSnrm2", cublasSnrm2);
  norm_rows<double>(out, "double", "cublasDnrm2", cublasDnrm2);
  complex_dot_rows(out);
#else
  out.skip("norm2 and the complex dot product", "cuBLAS was not found");
#endif
  own_peer_rows(out);
#ifdef GRIDFOLD_BENCH_HAS_NCCL
  nccl_rows(out);
#else
  out.skip("launch_all_reduce", "NCCL was not found");
#endif
}

const registration suite("operators", operators);

} // namespace
} // namespace bench
