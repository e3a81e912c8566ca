// The queue of concurrent requests, in a workspace's dirty slots.
//
// Requests come in *generations*, which alternate between the two halves of those slots: one is served while the next
// is filled. A half is a row of 16-byte units. Requests' records rise from its start, and their entries fall from its
// end.
#pragma once

#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/arch/warp.cuh>
#include <gridfold/child/ledger.cuh>

namespace gridfold::detail {

// Where a record starts, and the number of its type in the generation.
class request_handle {
 public:
  request_handle() = default;
  GRIDFOLD_DEVICE request_handle(unsigned unit, unsigned type) : bits_(unit * max_request_types + type) {}

  [[nodiscard]] GRIDFOLD_DEVICE unsigned unit() const { return bits_ / max_request_types; }
  [[nodiscard]] GRIDFOLD_DEVICE unsigned type() const { return bits_ % max_request_types; }

  static constexpr unsigned most_units = ~0U / max_request_types;

 private:
  uint32_t bits_;
};

// Entry k has request k, and also split request k: one that is long enough for several blocks, each of which folds a
// *piece*. Pieces are numbered through all the split requests.
struct alignas(16) queue_entry {
  request_handle request, split;
  word first_piece;
};

// A count of things and of their parts, which one atomic adds to.
struct two_counts {
  static constexpr word thing = word{1} << 37;
  word both;

  [[nodiscard]] GRIDFOLD_DEVICE unsigned things() const { return static_cast<unsigned>(both / thing); }
  [[nodiscard]] GRIDFOLD_DEVICE word parts() const { return both % thing; }
};

inline constexpr unsigned queue_unit_bytes = 16, page_queue_units = sizeof(slot_page::dirty[0]) / queue_unit_bytes;

GRIDFOLD_HOST_DEVICE constexpr size_t queue_units_for(size_t bytes) {
  return (bytes + queue_unit_bytes - 1) / queue_unit_bytes;
}

// The size of a workspace in which each generation has this many units.
GRIDFOLD_HOST_DEVICE constexpr size_t bytes_for_queue(size_t units) {
  return workspace_layout::bytes_for((units + page_queue_units - 1) / page_queue_units * slot_page::slots);
}

// What a request finds when it joins a generation.
struct queue_place {
  unsigned number; // of the requests before it
  request_handle handle;
  word units_needed; // by those and this one
  child_error refusal;
};

class generation {
 public:
  GRIDFOLD_DEVICE generation(workspace_layout layout, unsigned half) : layout_(layout), half_(half) {}

  [[nodiscard]] GRIDFOLD_DEVICE generation_counts& counts() const { return queue_of(layout_).generations[half_]; }

  // Any thread. It takes room for an entry and for a record of `units`, which `server` will serve. The lanes that come
  // together share their atomics.
  [[nodiscard]] GRIDFOLD_DEVICE queue_place join(word server, unsigned units) const {
    const unsigned together = __activemask();
    const some_lanes alike{__match_any_sync(together, server) & __match_any_sync(together, word{layout_.address()})};
    const word each = two_counts::thing + units;
    struct {
      word taken;
      unsigned type;
    } first{};
    if (alike.rank() == 0) {
      first.type = type_of(server);
      if (first.type < max_request_types) first.taken = global_atomic(counts().taken).fetch_add(alike.size() * each);
    }
    first = shuffle(alike.mask(), first, lowest_bit(alike.mask()));
    if (first.type == max_request_types) return {~0U, {}, 0, child_error::too_many_types};

    const two_counts before{first.taken + alike.rank() * each};
    queue_place place{before.things(),
                      {static_cast<unsigned>(before.parts()), first.type},
                      before.things() + 1 + before.parts() + units,
                      child_error::none};
    if (GRIDFOLD_LIKELY(place.units_needed <= capacity())) {
      entry(place.number).request = place.handle;
    } else { // as are all later ones, so the accepted requests are those before the first refusal
      global_atomic(counts().refused).raise_to(~word{place.number});
      place.refusal = child_error::queue_full;
    }
    return place;
  }

  // Lists a request that has joined as split. There are no more of those than entries.
  GRIDFOLD_DEVICE void split(request_handle handle, unsigned pieces) const {
    const two_counts before{global_atomic(counts().split).fetch_add(two_counts::thing + pieces)};
    entry(before.things()).split = handle;
    entry(before.things()).first_piece = before.parts();
  }

  // Once no more can join.
  [[nodiscard]] GRIDFOLD_DEVICE unsigned requests() const {
    return static_cast<unsigned>(min_of<word>(two_counts{counts().taken}.things(), ~counts().refused));
  }

  // The number of the split request that has this piece.
  [[nodiscard]] GRIDFOLD_DEVICE unsigned split_with(word piece, unsigned split_requests) const {
    unsigned first = 0;
    GRIDFOLD_NO_UNROLL
    for (unsigned left = split_requests; left > 1; left -= left / 2) {
      if (entry(first + left / 2).first_piece <= piece) first += left / 2;
    }
    return first;
  }

  [[nodiscard]] GRIDFOLD_DEVICE queue_entry& entry(unsigned number) const {
    return reinterpret_cast<queue_entry&>(unit(capacity() - 1 - number));
  }

  GRIDFOLD_DEVICE void prefetch(unsigned first_unit) const { global_atomic(unit(first_unit).x).prefetch(); }

  template <class T>
  GRIDFOLD_DEVICE void write(unsigned first_unit, const T& value) const {
    units_of<T> units{};
    memcpy(&units, static_cast<const void*>(&value), sizeof value);
    GRIDFOLD_UNROLL
    for (int k = 0; k < units.size; ++k) {
      unit(first_unit + k) = units[k];
    }
  }

  template <class T>
  [[nodiscard]] GRIDFOLD_DEVICE T read(unsigned first_unit) const {
    const auto units = make_pack<units_of<T>::size>([&](int k) { return unit(first_unit + k); });
    return detail::from_bytes<T>(&units);
  }

 private:
  template <class T>
  using units_of = pack<uint4, queue_units_for(sizeof(T))>;

  [[nodiscard]] GRIDFOLD_DEVICE unsigned capacity() const {
    return static_cast<unsigned>(
        min_of<size_t>(layout_.slots() / slot_page::slots * page_queue_units, request_handle::most_units));
  }

  [[nodiscard]] GRIDFOLD_DEVICE uint4& unit(unsigned number) const {
    return reinterpret_cast<uint4*>(
        &layout_.dirty(half_, number / page_queue_units * slot_page::slots))[number % page_queue_units];
  }

  // The first request of a type gives it the next free number. It is max_request_types if there is none.
  [[nodiscard]] GRIDFOLD_DEVICE unsigned type_of(word server) const {
    unsigned type = 0;
    GRIDFOLD_NO_UNROLL
    for (; type < max_request_types; ++type) {
      word found = global_atomic(counts().servers[type]).load_cached();
      if (found == 0) found = atomicCAS(&counts().servers[type], 0, server);
      if (found == 0 || found == server) break;
    }
    return type;
  }

  workspace_layout layout_;
  unsigned half_;
};

} // namespace gridfold::detail
