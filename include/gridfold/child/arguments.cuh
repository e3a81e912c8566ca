// The arguments of a device-side launch: their checks, and the continuation that follows `out`.
#pragma once

#include <gridfold/arch/memory.cuh>
#include <gridfold/child/account.cuh>
#include <gridfold/launch/array.cuh>

namespace gridfold::detail {

template <class Part>
GRIDFOLD_DEVICE bool reads_private([[maybe_unused]] const Part& part) {
  if constexpr (has_first_item<Part>) {
    return detail::is_private(part.first);
  } else {
    return false;
  }
}
template <class T, class Integer>
GRIDFOLD_DEVICE bool reads_private(const list_source<T, Integer>& source) {
  return detail::is_private(static_cast<const void*>(source.pointers)) || detail::is_private(source.list.counts);
}
template <class Integer>
GRIDFOLD_DEVICE bool reads_private(const count_in_memory<Integer>& count) {
  return detail::is_private(count.pointer);
}

template <class Items>
GRIDFOLD_DEVICE constexpr bool check_range_or_matrix() {
  if constexpr (is_matrix<Items>) {
    return true;
  } else {
    return check_range<Items>();
  }
}

template <class Items, class Out>
GRIDFOLD_DEVICE bool has_private_pointer(const Items& items, [[maybe_unused]] const Out& out) {
  bool found = false;
  [[maybe_unused]] const auto look = [&](const auto& part) { found |= detail::reads_private(part); };
  if constexpr (is_matrix<Items>) {
    found = detail::is_private(items.first);
    if constexpr (Items::gathers) look(items.chosen.indices);
  } else {
    detail::each_source(items.source, look);
    detail::each_count(items.count, look);
  }
  if constexpr (cuda::std::is_pointer_v<Out>) found |= detail::is_private(out);
  return found;
}

// `out`, and then the continuation. The collecting thread has taken every block's total by then.
template <class Out, class Continuation>
struct then {
  Out out;
  mutable Continuation continuation;

  // `out` decides the accumulator, unless its type cannot be seen or the continuation takes a wider number.
  template <class Op>
  GRIDFOLD_DEVICE static auto op_for(const Op& op) {
    using first = destination_t<Out>;
    using second = destination_t<Continuation>;
    constexpr bool second_decides = cuda::std::is_void_v<first> || is_wider<second, first>();
    return detail::op_into<cuda::std::conditional_t<second_decides, Continuation, Out>>(op);
  }

  template <class Result>
  GRIDFOLD_DEVICE void operator()(const Result& result) const {
    detail::deliver(out, result);
    if constexpr (cuda::std::is_invocable_v<Continuation&, const handed_t<Continuation, Result>&>) {
      continuation(detail::handed<Continuation>(result));
    } else {
      static_assert(always_false<Continuation>, "gridfold: the continuation must be a callable f(result)");
    }
  }
};

struct no_continuation {
  template <class Result>
  GRIDFOLD_DEVICE void operator()(const Result&) const {}
};

// Checks what every call passes, and records a fault for the host. check() looks at the rest.
template <class Arguments, class Check>
GRIDFOLD_DEVICE fault check_call(workspace_ref workspace, bool private_pointer, const Check& check) {
  static_assert(sizeof(Arguments) + sizeof(workspace_ref) <= 4096,
                "gridfold: a child's arguments are limited to 4 KB. Keep large captures in global memory");
  if (detail::is_private(workspace.data())) return describe(child_error::not_global, 0);
  GRIDFOLD_DETAIL_TRY(check_workspace_header(workspace)); // without one, there is nowhere to record
  if (private_pointer) return child_account(workspace).refuse(child_error::not_global);
  const fault found = check();
  if (!found.ok()) child_account(workspace).record(child_error::bad_argument, found.code());
  return found;
}

} // namespace gridfold::detail
