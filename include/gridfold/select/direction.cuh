// The tags that say from which end a selection counts.
#pragma once

#include <gridfold/arch/floats.cuh>

namespace gridfold {
namespace detail {

template <wanted Wanted>
struct direction {};

} // namespace detail

/// Passed last to top_k, select or select_weighted, these say which items come first.
GRIDFOLD_DETAIL_TAG detail::direction<detail::wanted::largest> largest{};
GRIDFOLD_DETAIL_TAG detail::direction<detail::wanted::smallest> smallest{};

} // namespace gridfold
