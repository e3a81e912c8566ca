// exact_sum, beside CUB's reproducible sum (which is not exact) and its plain one.
#include "arena.cuh"

#include <support/exact_reference.hpp>
#include <support/fill.cuh>

#if CUB_VERSION >= 300200
#include <cuda/__execution/determinism.h>
#include <cuda/__execution/require.h>
#endif

namespace bench {
namespace {

// Random bits, but for the highest exponents, whose sum would overflow.
template <class T>
struct all_exponents {
  __device__ T operator()(std::size_t i) const {
    using limits = cuda::std::numeric_limits<T>;
    constexpr int lowest = limits::min_exponent - limits::digits;
    const int exponent = lowest + static_cast<int>(support::hash(i, 1) % (limits::max_exponent - 16 - lowest));
    return static_cast<T>(ldexp(support::uniform(i), exponent));
  }
};

template <class T>
void check_exact(const T* items, std::int64_t count, T found) {
  std::vector<T> host(count);
  support::check(cudaMemcpy(host.data(), items, count * sizeof(T), cudaMemcpyDeviceToHost));
  support::exact_reference reference;
  for (const T value : host) reference.add(value);
  support::expect(found == reference.rounded<T>(), "exact_sum of " + size_name(count) + " differs from the host's");
}

template <class T>
void exact_row(report& out, const arena<T>& data, const std::string& what, int power) {
  const std::int64_t count = std::int64_t{1} << power;
  const std::string job = what + ", " + size_name(count);
  const support::device_array<T> result(1);
  const auto ours = [&](int call) {
    gf::launch_reduce(gf::items(data.input(call, count), count), gf::exact_sum{}, result.data(), data.workspace,
                      data.options())
        .check();
  };
  ours(0);
  check_exact(data.input(0, count), count, result.at(0));
  const support::timing time = data.time(count, ours);

  if (count * sizeof(T) >= (1 << 30)) {
    out.add(job, time, {{"CUB's plain sum", data.time(count, [&](int call) {
                           data.cub([&](void* scratch, std::size_t& bytes) {
                             return cub::DeviceReduce::Sum(scratch, bytes, data.input(call, count), result.data(),
                                                           static_cast<int>(count), data.stream);
                           });
                         })}});
  }
#if CUB_VERSION >= 300200
  out.add(job, time, {{"CUB's gpu_to_gpu sum", data.time(count, [&](int call) {
                         const auto environment = cuda::std::execution::env{
                             cuda::execution::require(cuda::execution::determinism::gpu_to_gpu),
                             cuda::stream_ref{static_cast<cudaStream_t>(data.stream)}};
                         support::check(cub::DeviceReduce::Sum(data.input(call, count), result.data(),
                                                               static_cast<int>(count), environment));
                       })}});
#else
  out.skip(job + " against CUB's gpu_to_gpu sum", "that needs CCCL 3.2");
#endif
}

template <class T, class Rows>
void on_both_data(const std::string& type, const Rows& rows) {
  const arena<T> data;
  rows(data, type + ", narrow");
  support::fill(data.data(), data.capacity(), all_exponents<T>{});
  rows(data, type + ", all exponents");
}

void exact(report& out) {
  on_both_data<float>("float", [&](const arena<float>& data, const std::string& what) {
    for (const int power : {10, 14, 18, 20, 22, 24}) exact_row(out, data, what, power);
    exact_row(out, data, what, 28);
  });
  on_both_data<double>("double", [&](const arena<double>& data, const std::string& what) {
    exact_row(out, data, what, 20);
    exact_row(out, data, what, 27);
  });
}

const registration suite("exact", exact);

} // namespace
} // namespace bench
