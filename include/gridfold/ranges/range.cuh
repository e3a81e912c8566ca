// Ranges: a count of items that a group shares, with maps and filters applied as they are read.
#pragma once

#include <gridfold/core/config.cuh>

#include <cuda/std/optional>
#include <cuda/std/type_traits>
#include <cuda/std/utility>

namespace gridfold {
namespace detail {

template <class T>
struct optional_traits {
  static constexpr bool is_optional = false;
  using value = T;
};
template <class T>
struct optional_traits<cuda::std::optional<T>> {
  static constexpr bool is_optional = true;
  using value = T;
};
template <class T>
inline constexpr bool is_optional = optional_traits<T>::is_optional;
template <class T>
using present_t = typename optional_traits<T>::value;

// Host code sees a stand-in for an extended __device__ lambda, which reports the wrong return type.
#if defined(__NVCC__) && defined(__CUDACC_EXTENDED_LAMBDA__)
template <class F>
inline constexpr bool is_device_lambda = __nv_is_extended_device_lambda_closure_type(F);
template <class F>
inline constexpr bool hides_return_type =
    is_device_lambda<F> && !__nv_is_extended_device_lambda_with_preserved_return_type(F);
#else
template <class F>
inline constexpr bool is_device_lambda = false;
template <class F>
inline constexpr bool hides_return_type = false;
#endif

// Sources give the raw item at a position. Only a pointer source can be read 16 bytes at a time.
template <class T>
struct pointer_source {
  using raw = T;
  const T* first;
  GRIDFOLD_HOST_DEVICE raw operator()(int64_t i) const { return first[i]; }
};

template <class Iterator>
struct iterator_source {
  using raw = cuda::std::remove_cv_t<typename Iterator::value_type>;
  mutable Iterator first;
  GRIDFOLD_HOST_DEVICE raw operator()(int64_t i) const {
    return *(first + static_cast<typename Iterator::difference_type>(i));
  }
};

template <class T, class = void>
inline constexpr bool is_iterator = false;
template <class T>
inline constexpr bool is_iterator<
    T,
    cuda::std::void_t<typename T::value_type, decltype(*(cuda::std::declval<T&>() + typename T::difference_type{}))>> =
    true;

struct position_source {
  using raw = int64_t;
  GRIDFOLD_HOST_DEVICE raw operator()(int64_t i) const { return i; }
};

template <class Source>
inline constexpr bool is_pointer_source = false;
template <class T>
inline constexpr bool is_pointer_source<pointer_source<T>> = true;

// Stages turn a raw item into the item to reduce, or into an optional once it may be dropped.
struct no_stage {
  static constexpr bool hides_type = false;
  template <class Raw>
  using output = Raw;
  template <class Raw>
  GRIDFOLD_HOST_DEVICE Raw operator()(const Raw& raw) const {
    return raw;
  }
};

template <class Before, class F>
struct map_stage {
  static constexpr bool hides_type = Before::hides_type || hides_return_type<F>;
  template <class Raw>
  using input = typename Before::template output<Raw>;
  template <class Raw>
  using mapped = cuda::std::decay_t<decltype(cuda::std::declval<F&>()(cuda::std::declval<present_t<input<Raw>>&>()))>;
  template <class Raw>
  using output =
      cuda::std::conditional_t<is_optional<input<Raw>>, cuda::std::optional<present_t<mapped<Raw>>>, mapped<Raw>>;

  Before before;
  mutable F f;

  template <class Raw>
  GRIDFOLD_HOST_DEVICE output<Raw> operator()(const Raw& raw) const {
    auto item = before(raw);
    if constexpr (is_optional<input<Raw>>) {
      if (!item) return {};
      return f(*item);
    } else {
      return f(item);
    }
  }
};

template <class Before, class Predicate>
struct filter_stage {
  static constexpr bool hides_type = Before::hides_type;
  template <class Raw>
  using output = cuda::std::optional<present_t<typename Before::template output<Raw>>>;

  Before before;
  mutable Predicate keep;

  template <class Raw>
  GRIDFOLD_HOST_DEVICE output<Raw> operator()(const Raw& raw) const {
    output<Raw> item = before(raw);
    if (item && keep(*item)) return item;
    return {};
  }
};

// Whether F gives a value for each item that Stage lets through. Host code cannot ask a __device__ lambda.
template <class F, class Stage, class Raw>
GRIDFOLD_HOST_DEVICE constexpr bool takes_items() {
  using item = present_t<typename Stage::template output<Raw>>;
  if constexpr (is_device_lambda<F> || Stage::hides_type) {
    return true;
  } else if constexpr (cuda::std::is_invocable_v<F&, item&>) {
    return !cuda::std::is_void_v<decltype(cuda::std::declval<F&>()(cuda::std::declval<item&>()))>;
  } else {
    return false;
  }
}

template <class Integer>
struct count_in_memory {
  const Integer* pointer;
};

template <class Count>
inline constexpr bool is_count_in_memory = false;
template <class Integer>
inline constexpr bool is_count_in_memory<count_in_memory<Integer>> = true;

template <class Count>
GRIDFOLD_HOST_DEVICE auto as_count(Count count) {
  if constexpr (is_count_in_memory<Count>) {
    return count;
  } else if constexpr (cuda::std::is_integral_v<Count>) {
    return static_cast<int64_t>(count);
  } else {
    static_assert(always_false<Count>,
                  "gridfold: a count is an integer, or gridfold::device_count(pointer) for one in device memory");
    return int64_t{0};
  }
}

template <class Source, class Count, class Stage>
struct range {
  using source_type = Source;
  using count_type = Count;
  using stage_type = Stage;

  Source source;
  Count count;
  Stage stage;

  /// The range of f(item). f runs exactly once per item, on an unspecified thread, and may write.
  template <class F>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto map(F f) const {
    return with_stage<map_stage>(f);
  }

  /// The range without the items that fail the predicate. The others keep their positions.
  template <class Predicate>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto filter(Predicate keep) const {
    return with_stage<filter_stage>(keep);
  }

 private:
  template <template <class, class> class Next, class F>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE auto with_stage([[maybe_unused]] const F& f) const {
    if constexpr (takes_items<F, Stage, typename Source::raw>()) {
      return range<Source, Count, Next<Stage, F>>{source, count, {stage, f}};
    } else {
      static_assert(always_false<F>,
                    "gridfold: the callable of map or filter takes one item, and that of generate one "
                    "64-bit position. Each must return a value");
      return *this;
    }
  }
};

template <class Source, class Count>
GRIDFOLD_HOST_DEVICE auto make_range(Source source, Count count) {
  return range<Source, decltype(as_count(count)), no_stage>{source, as_count(count), {}};
}

template <class T>
inline constexpr bool is_range = false;
template <class Source, class Count, class Stage>
inline constexpr bool is_range<range<Source, Count, Stage>> = true;

template <class Range>
using raw_t = typename Range::source_type::raw;

// What the stages give: the item, or an optional of it.
template <class Range>
using staged_t = typename Range::stage_type::template output<raw_t<Range>>;

template <class Range>
GRIDFOLD_HOST_DEVICE staged_t<Range> staged_item(const Range& items, int64_t position) {
  return items.stage(items.source(position));
}

template <class Range>
GRIDFOLD_HOST_DEVICE int64_t count_of(const Range& items) {
  if constexpr (is_count_in_memory<typename Range::count_type>) {
    return static_cast<int64_t>(*items.count.pointer);
  } else {
    return items.count;
  }
}

} // namespace detail

/// A count in device memory, read when the reduction runs.
template <class Integer>
GRIDFOLD_HOST_DEVICE detail::count_in_memory<Integer> device_count(const Integer* pointer) {
  static_assert(cuda::std::is_integral_v<Integer>, "gridfold: device_count takes a pointer to an integer");
  return {pointer};
}

/// `count` items from `first`, a pointer or a random-access iterator. Every thread of the group passes the same range.
template <class Iterator, class Count>
GRIDFOLD_HOST_DEVICE auto items([[maybe_unused]] Iterator first, [[maybe_unused]] Count count) {
  if constexpr (cuda::std::is_pointer_v<Iterator>) {
    using item = cuda::std::remove_const_t<cuda::std::remove_pointer_t<Iterator>>;
    return detail::make_range(detail::pointer_source<item>{first}, count);
  } else if constexpr (detail::is_iterator<Iterator>) {
    return detail::make_range(detail::iterator_source<Iterator>{first}, count);
  } else {
    static_assert(detail::always_false<Iterator>,
                  "gridfold: items takes a pointer or a random-access iterator, and then the count. "
                  "For a container, pass its data() or begin()");
    return detail::make_range(detail::pointer_source<int>{}, 0);
  }
}

/// The range whose item i is f(i), for a 64-bit i from 0 up to `count`.
template <class Count, class F>
GRIDFOLD_HOST_DEVICE auto generate(Count count, F f) {
  return detail::make_range(detail::position_source{}, count).map(f);
}

} // namespace gridfold
