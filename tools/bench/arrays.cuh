// launch_reduce beside cub::DeviceReduce.
#pragma once

#include "arena.cuh"

#include <cmath>

namespace bench {

template <class T>
bool agree(T ours, T theirs, double tolerance) {
  return std::abs(static_cast<double>(ours) - static_cast<double>(theirs)) <= tolerance;
}
template <class T>
bool agree(gf::indexed<T> ours, gf::indexed<T> theirs, double) {
  return ours.index == theirs.index && agree(ours.value, theirs.value, 0);
}

// How the launcher is called, where that is not the usual way.
struct array_variant {
  int shift = 0; // items past an aligned address
  bool dependent_launch = true;
};

template <class Op, class T, class Out = gf::result_t<Op, T>>
void array_row(report& out, const arena<T>& data, const std::string& what, std::int64_t count,
               array_variant variant = {}) {
  const int shift = variant.shift;
  const std::string job = what + " of " + size_name(count) + (shift != 0 ? ", misaligned" : "") +
                          (variant.dependent_launch ? "" : ", no dependent launch");
  if (count > data.capacity()) {
    out.skip(job, "the card has too little memory");
    return;
  }
  const support::device_array<Out> results(2, 0x55);
  const auto ours = [&](int call) {
    gf::launch_reduce(gf::items(data.input(call, count, shift), count), Op{}, results.data(), data.workspace,
                      data.options().dependent_launch(variant.dependent_launch))
        .check();
  };
  const auto peer = [&](int call) {
    data.cub([&](void* scratch, std::size_t& bytes) {
      return support::cub_reduce_call<Op>(scratch, bytes, data.input(call, count, shift), static_cast<int>(count),
                                          results.data() + 1, data.stream);
    });
  };
  ours(0);
  peer(0);
  const bool rounds = std::is_same_v<Op, gf::sum> && !std::is_integral_v<T>;
  support::expect(agree(results.at(0), results.at(1), rounds ? 1e-4 * std::sqrt(count) : 0),
                  job + " differs from CUB's");

  const double bytes = static_cast<double>(count) * sizeof(T);
  const support::timing time = data.time(count, ours);
  out.add(job, time, {{"cub::DeviceReduce", data.time(count, peer)}},
          bytes > 4 * 0x1p22 ? gigabytes_per_second(bytes, time) : "");
}

template <class T>
void array_rows(report& out, const arena<T>& data, const std::string& type, std::int64_t count, int shift = 0) {
  array_row<gf::sum>(out, data, type + " sum", count, {shift});
  array_row<gf::maximum>(out, data, type + " maximum", count, {shift});
  array_row<gf::arg_max>(out, data, type + " arg_max", count, {shift});
}

} // namespace bench
