// Loads and stores of a run of consecutive items: wide where the address allows, and narrower where it does not.
// Held items, zipped ranges and gridfold::store use them, since their arrays need not be aligned alike.
#pragma once

#include <gridfold/arch/convert.cuh>
#include <gridfold/arch/memory.cuh>
#include <gridfold/input/chunks.cuh>

namespace gridfold::detail {

// Run items, packed as they are in memory. They are taken out and put in by words where their size allows, since the
// compiler would otherwise go byte by byte.
template <class T, int Run>
struct item_run {
  static constexpr int bits = 8 * sizeof(T);
  words_of<pack<T, Run>> words;

  GRIDFOLD_DEVICE T operator[](int k) const {
    if constexpr (bits % 32 == 0) {
      return detail::bit_cast<T>(make_pack<word_count<T>>([&](int j) { return words[k * word_count<T> + j]; }));
    } else if constexpr (32 % bits == 0) {
      return detail::bit_cast<T>(words[k * bits / 32] >> k * bits % 32);
    } else {
      return detail::from_bytes<T>(reinterpret_cast<const char*>(&words) + k * sizeof(T));
    }
  }

  GRIDFOLD_DEVICE void set(int k, T value) {
    const words_of<T> own = detail::to_words(value);
    if constexpr (bits % 32 == 0) {
      GRIDFOLD_UNROLL
      for (int j = 0; j < word_count<T>; ++j) {
        words[k * word_count<T> + j] = own[j];
      }
    } else if constexpr (32 % bits == 0) {
      const int shift = k * bits % 32;
      uint32_t& word = words[k * bits / 32];
      word = (word & ~(((1U << bits) - 1) << shift)) | own[0] << shift;
    } else {
      memcpy(reinterpret_cast<char*>(&words) + k * sizeof(T), own.at, sizeof(T));
    }
  }

  // For rolled loops, which cannot index registers.
  [[nodiscard]] GRIDFOLD_DEVICE item_run shifted_up(const T& first) const {
    item_run moved{};
    moved.set(0, first);
    GRIDFOLD_UNROLL
    for (int k = 1; k < Run; ++k) {
      moved.set(k, (*this)[k - 1]);
    }
    return moved;
  }
  [[nodiscard]] GRIDFOLD_DEVICE item_run shifted_down() const {
    item_run moved{};
    GRIDFOLD_UNROLL
    for (int k = 1; k < Run; ++k) {
      moved.set(k - 1, (*this)[k]);
    }
    return moved;
  }
};

// item_at(0) to item_at(Run - 1), converted. One instruction narrows two floats.
template <class To, int Run, class ItemAt>
GRIDFOLD_DEVICE item_run<To, Run> make_run(const ItemAt& item_at) {
  item_run<To, Run> run{};
  if constexpr (cuda::std::is_same_v<decltype(item_at(0)), float> && is_half<To> && Run % 2 == 0) {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Run / 2; ++k) {
      if constexpr (cuda::std::is_same_v<To, __half>) {
        run.words[k] = detail::bit_cast<uint32_t>(__floats2half2_rn(item_at(2 * k), item_at(2 * k + 1)));
      } else {
        run.words[k] = detail::bit_cast<uint32_t>(__floats2bfloat162_rn(item_at(2 * k), item_at(2 * k + 1)));
      }
    }
  } else if constexpr (cuda::std::is_same_v<decltype(item_at(0)), float> && is_narrow_float<To> && Run % 4 == 0) {
    const auto pair_at = [&](int k) -> uint32_t {
      return __nv_cvt_float2_to_fp8x2({item_at(k), item_at(k + 1)}, __NV_SATFINITE,
                                      cuda::std::is_same_v<To, __nv_fp8_e4m3> ? __NV_E4M3 : __NV_E5M2);
    };
    run.words = make_pack<Run / 4>([&](int k) { return pair_at(4 * k) | pair_at(4 * k + 2) << 16; });
  } else {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Run; ++k) {
      run.set(k, detail::convert<To>(item_at(k)));
    }
  }
  return run;
}

// The unsigned integer or vector that moves this many bytes in one access.
template <size_t Bytes>
using access_unit = cuda::std::conditional_t<
    Bytes == 16, uint4,
    cuda::std::conditional_t<
        Bytes == 8, uint2,
        cuda::std::conditional_t<Bytes == 4, uint32_t,
                                 cuda::std::conditional_t<Bytes == 2, unsigned short, unsigned char>>>>;

// Run items as accesses of up to 16 bytes. As an array of bytes it would be stored byte by byte, which ptxas 13.0
// miscompiles for a bfloat16 that has just been converted.
template <class T, int Run>
struct wide_run {
  using unit = access_unit<common_alignment(sizeof(T) * Run)>;
  static constexpr int count = static_cast<int>(sizeof(T) * Run / sizeof(unit));
  unit units[count];

  // The bytes from an access's edge to the address.
  GRIDFOLD_HOST_DEVICE static unsigned skew_at(const T* address) {
    return alignof(T) >= sizeof(unit) ? 0 : reinterpret_cast<cuda::std::uintptr_t>(address) % sizeof(unit);
  }
  GRIDFOLD_DEVICE static bool fits(const T* address) { return skew_at(address) == 0; }

  template <class Hint = no_hint>
  GRIDFOLD_DEVICE static item_run<T, Run> load(const T* address, [[maybe_unused]] Hint hint = {}) {
    if constexpr (sizeof(unit) == 16) {
      item_run<T, Run> run;
      GRIDFOLD_UNROLL
      for (int k = 0; k < count; ++k) {
        detail::load_vector(reinterpret_cast<const unit*>(address) + k, &run.words[4 * k], hint);
      }
      return run;
    } else {
      return {detail::to_words(*reinterpret_cast<const wide_run*>(address))};
    }
  }

  GRIDFOLD_DEVICE void store(T* address) const {
    if constexpr (sizeof(unit) == 16) {
      GRIDFOLD_UNROLL
      for (int k = 0; k < count; ++k) {
        store_vector(reinterpret_cast<unit*>(address) + k, units[k]);
      }
    } else {
      *reinterpret_cast<wide_run*>(address) = *this;
    }
  }
};

// The bytes of `words` from `skew` on, which is a multiple of Step and less than Unit.
template <size_t Step, size_t Unit, int N>
GRIDFOLD_DEVICE pack<uint32_t, N> without_skew(pack<uint32_t, N> words, unsigned skew) {
  const auto word_at = [&](int k) { return words[min_of(k, N - 1)]; };
  if constexpr (Step <= 8 && Unit > 8)
    words = make_pack<N>([&](int k) { return (skew & 8) != 0 ? word_at(k + 2) : word_at(k); });
  if constexpr (Step <= 4 && Unit > 4)
    words = make_pack<N>([&](int k) { return (skew & 4) != 0 ? word_at(k + 1) : word_at(k); });
  if constexpr (Step < 4 && Step < Unit)
    words = make_pack<N>([&](int k) { return __funnelshift_r(words[k], word_at(k + 1), 8 * skew); });
  return words;
}

// The runs at address_of(k), where exists(k). If they MaySkew, and do not start on an access's edge, they are cut from
// the narrower accesses around them. So the array must go on for a run's length on both sides.
template <int Run, int Batch, bool MaySkew, class AddressOf, class Exists, class Hint>
GRIDFOLD_DEVICE auto load_inner_runs(const AddressOf& address_of, const Exists& exists, Hint hint) {
  using T = cuda::std::decay_t<decltype(*address_of(0))>;
  pack<item_run<T, Run>, Batch> runs{};
  if (!MaySkew || wide_run<T, Run>::fits(address_of(0))) {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      if (exists(k)) runs[k] = wide_run<T, Run>::load(address_of(k), hint);
    }
  } else if (exists(0)) { // a missing run is read from the first one's place: a branch would wait for earlier loads
    constexpr size_t unit = min_of<size_t>(common_alignment(sizeof(T) * Run), 8);
    const unsigned skew = wide_run<T, Run>::skew_at(address_of(0)) % unit;
    runs = make_pack<Batch>([&](int k) {
      const char* start = reinterpret_cast<const char*>(exists(k) ? address_of(k) : address_of(0)) - skew;
      const auto around =
          detail::to_words(*reinterpret_cast<const pack<access_unit<unit>, sizeof(T) * Run / unit + 1>*>(start));
      return detail::bit_cast<item_run<T, Run>>(detail::without_skew<alignof(T), unit>(around, skew));
    });
  }
  return runs;
}

// A run of 16-bit items at any address: the whole words within it, and the two items outside them. `odd` tells that it
// starts in the middle of a word.
template <int Run, class T>
GRIDFOLD_DEVICE pack<uint32_t, Run / 2> load_halves(const T* items, bool odd) {
  const uint32_t first = detail::to_words(items[0])[0];
  const uint32_t other = detail::to_words(items[odd ? Run - 1 : 1])[0];
  const auto* whole = reinterpret_cast<const uint32_t*>(items + (odd ? 1 : 2));
  const auto words = make_pack<Run / 2>([&](int k) { return k < Run / 2 - 1 ? whole[k] : other; });
  return make_pack<Run / 2>([&](int k) {
    return k == 0 ? first | (odd ? words[0] : other) << 16 : __funnelshift_r(words[k - 1], words[k], odd ? 16 : 0);
  });
}

// The runs from first + k * stride, where exists(k), which holds up to some k. One test serves them all: with a test
// for each, a wide load would wait for the one before.
template <int Run, int Batch, class T, class Exists>
GRIDFOLD_DEVICE pack<item_run<T, Run>, Batch> load_runs(const T* first, bool fits, int stride, const Exists& exists) {
  pack<item_run<T, Run>, Batch> runs{};
  if (GRIDFOLD_LIKELY(fits)) {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      if (exists(k)) runs[k] = wide_run<T, Run>::load(first + k * stride);
    }
  } else if constexpr (sizeof(T) == 2 && alignof(T) == 2 && Run >= 4) {
    const bool odd = reinterpret_cast<cuda::std::uintptr_t>(first) % 4 != 0;
    if (exists(
            0)) { // a missing run is read from the first one's place, since a branch would wait for the loads before it
      runs = make_pack<Batch>(
          [&](int k) { return item_run<T, Run>{detail::load_halves<Run>(first + (exists(k) ? k * stride : 0), odd)}; });
    }
  } else {
    GRIDFOLD_UNROLL
    for (int k = 0; k < Batch; ++k) {
      if (exists(k)) runs[k] = detail::make_run<T, Run>([&](int j) { return first[k * stride + j]; });
    }
  }
  return runs;
}

// Writes item_at(0) to item_at(Run - 1), converted: at once if `whole`, which needs an address that fits; and otherwise
// those that are kept.
template <int Run, class U, class ItemAt, class Kept>
GRIDFOLD_DEVICE void store_run(U* to, bool whole, const ItemAt& item_at, const Kept& kept) {
  if (GRIDFOLD_LIKELY(whole)) {
    detail::bit_cast<wide_run<U, Run>>(detail::make_run<U, Run>(item_at)).store(to);
    return;
  }
  GRIDFOLD_UNROLL
  for (int k = 0; k < Run; ++k) {
    if (kept(k)) to[k] = detail::convert<U>(item_at(k));
  }
}

} // namespace gridfold::detail
