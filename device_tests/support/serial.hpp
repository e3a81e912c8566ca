// Runs an operator on the host, with a seeded bracketing and with padding mixed in, as a group might.
#pragma once

#include <gridfold/host.cuh>
#include <support/random.hpp>

#include <vector>

namespace test {

template <class T, class Op>
gridfold::result_t<Op, T> reduce_serially(const std::vector<T>& items, Op op, std::uint64_t seed = 0) {
  const auto reducer = gridfold::detail::bind<T>(op);
  std::vector<decltype(reducer.identity())> states{items.empty() ? gridfold::detail::empty_state(reducer)
                                                                 : reducer.identity()};
  for (std::size_t k = 0; k < items.size(); ++k) {
    states.push_back(reducer.lift(items[k], static_cast<std::int64_t>(k)));
    if (k % 3 == 0) states.push_back(reducer.identity());
  }
  while (states.size() > 1) {
    const auto left =
        states.begin() + static_cast<std::ptrdiff_t>(support::hash(states.size(), seed) % (states.size() - 1));
    *left = reducer.combine(left[0], left[1]);
    states.erase(left + 1);
  }
  return reducer.finish(states[0]);
}

} // namespace test
