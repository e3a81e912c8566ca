// Ranges over pitched and strided arrays, such as an image or a volume inside its halo.
#pragma once

#include <gridfold/input/matrix.cuh>
#include <gridfold/input/range.cuh>
#include <gridfold/input/run_source.cuh>

namespace gridfold {
namespace detail {

// Divides positions by an extent, with a multiplication.
class extent_divider {
 public:
  extent_divider() = default;
  GRIDFOLD_HOST_DEVICE explicit extent_divider(int64_t extent)
      : extent_(max_of<int64_t>(extent, 1)), inverse_(~uint64_t{0} / extent_) {}

  [[nodiscard]] GRIDFOLD_HOST_DEVICE uint64_t extent() const { return extent_; }

  // Leaves the remainder in `position`. The first guess is right, or one too small.
  template <class Index>
  GRIDFOLD_HOST_DEVICE Index divide(Index& position) const {
    const auto extent = static_cast<Index>(extent_);
#ifdef __CUDA_ARCH__
    auto quotient =
        static_cast<Index>(sizeof(Index) == 4 ? position * (inverse_ >> 32) >> 32 : __umul64hi(position, inverse_));
#else
    Index quotient = position / extent;
#endif
    position -= quotient * extent;
    if (position >= extent) position -= extent, ++quotient;
    return quotient;
  }

 private:
  uint64_t extent_;
  [[maybe_unused]] uint64_t inverse_; // on the host
};

// Positions are row-major over the extents. A *row* is the last dimension.
template <class T, int Rank>
struct strided_source {
  using raw = T;
  const T* first;
  extent_divider extents[Rank]; // the first divides nothing
  int64_t strides[Rank];

  bool is_small;   // positions and offsets fit 31 bits
  unsigned period; // if it is small, then rows are whole, aligned runs of any power of two up to this; or else 0

  struct place {
    const T* item;
    unsigned left; // the items from it to the end of its row, or 32 if they are more
  };

  template <class Index = uint64_t>
  [[nodiscard]] GRIDFOLD_HOST_DEVICE place locate(int64_t position) const {
    auto rest = static_cast<Index>(position);
    Index offset = 0, left = static_cast<Index>(extents[0].extent()) - rest;
    GRIDFOLD_UNROLL
    for (int k = Rank - 1; k > 0; --k) {
      Index index = rest;
      rest = extents[k].divide(index);
      offset += index * static_cast<Index>(strides[k]);
      if (k == Rank - 1) left = static_cast<Index>(extents[k].extent()) - index;
    }
    offset += rest * static_cast<Index>(strides[0]);
    return {first + static_cast<cuda::std::make_signed_t<Index>>(offset),
            static_cast<unsigned>(min_of<Index>(left, 32))};
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE int64_t span(int64_t count) const {
    return count > 0 ? locate(count - 1).item - first + 1 : count;
  }

  GRIDFOLD_HOST_DEVICE raw operator()(int64_t position) const {
    return *(is_small ? locate<uint32_t>(position) : locate(position)).item;
  }
};

template <class T, int Rank>
inline constexpr bool has_first_item<strided_source<T, Rank>> = true;

template <class T, int Rank>
struct run_source<strided_source<T, Rank>> : run_source<pointer_source<T>> {
  // The runs that lie in one row take one way, so that their loads are in flight together.
  template <int Run, int Batch, class Runs>
  GRIDFOLD_DEVICE static pack<item_run<T, Run>, Batch> load(const strided_source<T, Rank>& source, const Runs& at) {
    pack<item_run<T, Run>, Batch> runs{};
    if (GRIDFOLD_LIKELY(all_of(source.period >= Run, at.origin % Run == 0))) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < Batch; ++k) {
        if (at.exists(k)) runs[k] = wide_run<T, Run>::load(source.template locate<uint32_t>(at.position(k)).item);
      }
      return runs;
    }
    const auto places = GRIDFOLD_LIKELY(source.is_small)
                            ? make_pack<Batch>([&](int k) { return source.template locate<uint32_t>(at.position(k)); })
                            : make_pack<Batch>([&](int k) { return source.locate(at.position(k)); });
    const unsigned least = Run == 1 || source.strides[Rank - 1] == 1 ? Run : ~0U;
    const auto is_whole = [&](int k) { return all_of(at.exists(k), places[k].left >= least); };
    bool aligned = true;
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      aligned &= !is_whole(k) || wide_run<T, Run>::fits(places[k].item);
    }
    if (aligned) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < Batch; ++k) {
        if (is_whole(k)) runs[k] = wide_run<T, Run>::load(places[k].item);
      }
    } else {
      GRIDFOLD_UNROLL
      for (int k = 0; k < Batch; ++k) {
        if (is_whole(k)) runs[k] = detail::make_run<T, Run>([&](int j) { return places[k].item[j]; });
      }
    }
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      if (GRIDFOLD_UNLIKELY(all_of(at.exists(k), places[k].left < least)))
        runs[k] = load_apart<Run>(source, at.position(k));
    }
    return runs;
  }

 private:
  // A run that crosses rows, or whose items are not adjacent.
  template <int Run>
  GRIDFOLD_DEVICE static item_run<T, Run> load_apart(const strided_source<T, Rank>& source, int64_t position) {
    if (source.extents[Rank - 1].extent() >= Run) { // at most two rows
      const auto own = source.locate(position);
      const int64_t step = source.strides[Rank - 1];
      const T* const next = source.locate(position + min_of<unsigned>(own.left, Run - 1)).item;
      const T* item = own.item;
      return detail::make_run<T, Run>([&](int j) {
        if (j > 0) item = j == static_cast<int>(own.left) ? next : item + step;
        return *item;
      });
    }
    item_run<T, Run> run{};
    GRIDFOLD_NO_UNROLL
    for (int j = Run - 1; j >= 0; --j) run = run.shifted_up(*source.locate(position + j).item);
    return run;
  }
};

// A negative extent gives a negative count, which every call refuses.
template <class T, int Rank, class ExtentOf, class StrideOf>
GRIDFOLD_HOST_DEVICE auto strided_range(const T* first, const ExtentOf& extent_of, const StrideOf& stride_of) {
  strided_source<T, Rank> source{first, {}, {}, false, 0};
  int64_t count = 1, least = 0, reach = 0;
  GRIDFOLD_UNROLL
  for (int k = 0; k < Rank; ++k) {
    const int64_t extent = extent_of(k);
    source.extents[k] = extent_divider(extent);
    source.strides[k] = stride_of(k);
    count *= extent;
    least = min_of(least, extent);
    reach += extent * max_of(source.strides[k], -source.strides[k]);
  }
  source.is_small = max_of(count, reach) < int64_t{top_bit<uint32_t>};
  auto steps = static_cast<unsigned>(source.extents[Rank - 1].extent()) | warp_size;
  for (int k = 0; k + 1 < Rank; ++k) steps |= static_cast<unsigned>(source.strides[k]);
  if (all_of(source.is_small, source.strides[Rank - 1] == 1, reinterpret_cast<cuda::std::uintptr_t>(first) % 16 == 0))
    source.period = steps & (0 - steps);
  return detail::make_range(source, least < 0 ? least : count);
}

template <class T, class = void>
inline constexpr bool is_mdspan = false;
template <class T>
inline constexpr bool is_mdspan<T, cuda::std::void_t<typename T::mapping_type, typename T::accessor_type>> = true;

} // namespace detail

/// The items of a matrix, row after row.
template <class T, class Stage, class Rows>
GRIDFOLD_HOST_DEVICE auto items(const detail::matrix_view<T, Stage, Rows>& matrix) {
  static_assert(cuda::std::is_same_v<detail::matrix_view<T, Stage, Rows>, detail::matrix_view<T>>,
                "gridfold: items takes a plain matrix. Call map or enumerate on the range that it gives");
  return detail::strided_range<T, 2>(
      matrix.first, [&](int k) { return k == 0 ? matrix.rows : matrix.columns; },
      [&](int k) { return k == 0 ? matrix.pitch : int64_t{1}; });
}

/// The items of an mdspan of rank 1 to 4 with a strided layout, in row-major order of its extents.
GRIDFOLD_ONE_SIDED
template <class Mdspan, class = cuda::std::enable_if_t<detail::is_mdspan<Mdspan>>>
GRIDFOLD_HOST_DEVICE auto items(const Mdspan& view) {
  using item = typename Mdspan::value_type;
  constexpr bool is_plain = cuda::std::is_pointer_v<typename Mdspan::data_handle_type> &&
                            cuda::std::is_lvalue_reference_v<typename Mdspan::reference> &&
                            Mdspan::is_always_strided() && detail::in_range(Mdspan::rank(), 1, 4);
  static_assert(is_plain,
                "gridfold: items takes an mdspan of rank 1 to 4, with a strided layout and plain references. For any "
                "other, use gridfold::generate");
  if constexpr (is_plain) {
    constexpr int rank = Mdspan::rank();
    detail::pack<int64_t, rank> extents{}, strides{};
    for (int k = 0; k < rank; ++k) extents[k] = view.extent(k), strides[k] = view.stride(k);
    return detail::strided_range<item, rank>(
        view.data_handle(), [&](int k) { return extents[k]; }, [&](int k) { return strides[k]; });
  } else {
    return gridfold::items(static_cast<const item*>(nullptr), 0);
  }
}

} // namespace gridfold
