// Enters an item type's methods, for every operator, in the program's table. Each source that includes this is compiled
// once for each type, so that they build side by side: COMPARED_TYPE is the type, and COMPARED_NAME its name.
#pragma once

#include "methods.hpp"

#include <gridfold/gridfold.cuh>

namespace compare {

namespace gf = gridfold;

template <class T>
answer as_answer(T value) {
  return {static_cast<long double>(gf::detail::widen(value)), -1};
}
template <class T>
answer as_answer(gf::indexed<T> found) {
  return {as_answer(found.value).value, found.index};
}

// CUB has no exact sum.
template <class Op>
using cub_op = std::conditional_t<std::is_same_v<Op, gf::exact_sum>, gf::sum, Op>;

template <class T, class Op>
struct typed_job {
  using result = gf::result_t<Op, T>;
  const job& raw;

  [[nodiscard]] const T* items() const { return static_cast<const T*>(raw.items); }
  [[nodiscard]] result* out() const { return static_cast<result*>(raw.out); }
  [[nodiscard]] gf::launch_options options() const {
    return gf::launch_options{}.stream(raw.stream).threads(raw.threads);
  }
};

// Methods<T, Op>::add_to(set) lists the methods.
template <template <class, class> class Methods, class T = COMPARED_TYPE>
struct registration {
  registration() noexcept {
    const char* type = COMPARED_NAME;
    add<gf::sum>(type, "sum");
#ifndef COMPARED_SUM_ALONE
    add<gf::minimum>(type, "minimum");
    add<gf::maximum>(type, "maximum");
    add<gf::arg_min>(type, "arg_min");
    add<gf::arg_max>(type, "arg_max");
    if constexpr (gf::detail::is_float<T>) add<gf::exact_sum>(type, "exact_sum");
#endif
  }

  template <class Op>
  static void add(const std::string& type, const char* op) {
    using result = gf::result_t<Op, T>;
    method_set& set = method_sets()[type + " " + op];
    set.result_bytes = sizeof(result);
    set.decode = [](const void* bytes) { return as_answer(gf::detail::from_bytes<result>(bytes)); };
    Methods<T, Op>::add_to(set);
  }
};

} // namespace compare
