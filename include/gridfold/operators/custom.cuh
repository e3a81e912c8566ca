// gridfold::reducer: a user's struct with an accumulator of its own, as an operator.
#pragma once

#include <gridfold/arch/returned.cuh>
#include <gridfold/operators/reducer.cuh>

namespace gridfold {
namespace detail {

struct no_member {};

template <class Void, template <class...> class Member, class... Args>
struct member_type {
  using type = no_member;
};
template <template <class...> class Member, class... Args>
struct member_type<cuda::std::void_t<Member<Args...>>, Member, Args...> {
  using type = cuda::std::decay_t<Member<Args...>>;
};

// The type Member<Args...>, or no_member if that is not valid.
template <template <class...> class Member, class... Args>
using member_t = typename member_type<void, Member, Args...>::type;

template <template <class...> class Member, class... Args>
inline constexpr bool has_member = !cuda::std::is_same_v<member_t<Member, Args...>, no_member>;

template <class User>
using own_state = typename User::state;
template <class User>
using own_commutative = cuda::std::bool_constant<User::commutative>;
template <class User>
using own_identity = decltype(cuda::std::declval<User&>().identity());
template <class User, class... Args>
using own_lift = decltype(cuda::std::declval<User&>().lift(cuda::std::declval<Args>()...));
template <class User, class... Args>
using own_absorb = decltype(cuda::std::declval<User&>().absorb(cuda::std::declval<Args>()...));
template <class User, class... Args>
using own_combine = decltype(cuda::std::declval<User&>().combine(cuda::std::declval<Args>()...));
template <class User, class... Args>
using own_finish = decltype(cuda::std::declval<User&>().finish(cuda::std::declval<Args>()...));

// An optional member that cannot be called must not be taken for one that is absent. Whatever its signature, a member
// of User makes its name ambiguous in a class that has another from a second base.
struct optional_members {
  int commutative, absorb, finish;
};
template <class User>
struct beside_optional_members : User, optional_members {};
template <class T>
using commutative_address = decltype(&T::commutative);
template <class T>
using absorb_address = decltype(&T::absorb);
template <class T>
using finish_address = decltype(&T::finish);

template <template <class...> class Address, class User>
GRIDFOLD_HOST_DEVICE constexpr bool declares() {
  if constexpr (cuda::std::is_final_v<User>) {
    return has_member<Address, User>;
  } else {
    return !has_member<Address, beside_optional_members<User>>;
  }
}

// What a user's struct offers for items of type Item.
template <class User, class Item>
struct custom_traits {
  using state = member_t<own_state, User>;
  template <template <class...> class Member, class... Args>
  static constexpr bool gives_state = cuda::std::is_same_v<member_t<Member, User, Args...>, state>;

  static constexpr bool lifts_at_position = has_member<own_lift, User, const Item&, int64_t>;
  static constexpr bool lifts =
      lifts_at_position ? gives_state<own_lift, const Item&, int64_t> : gives_state<own_lift, const Item&>;
  static constexpr bool absorbs_at_position = lifts_at_position && gives_state<own_absorb, state, const Item&, int64_t>;
  static constexpr bool absorbs = absorbs_at_position || gives_state<own_absorb, state, const Item&>;
  static constexpr bool finishes = !is_one_of<member_t<own_finish, User, state>, no_member, void>;
};

// Reports the first member that is missing or mistyped.
template <class User, class Item>
GRIDFOLD_HOST_DEVICE constexpr bool check_custom() {
  using traits = custom_traits<User, Item>;
  using state = typename traits::state;
  if constexpr (!has_member<own_state, User>) {
    static_assert(always_false<User>, "gridfold: a reducer needs a member type 'state', its accumulator");
  } else if constexpr (!moves_as_bytes<state>) {
    static_assert(always_false<User>,
                  "gridfold: a reducer's 'state' must be trivially copyable. If copying its bytes copies it, "
                  "specialise gridfold::moves_as_bytes");
  } else if constexpr (!traits::template gives_state<own_identity>) {
    static_assert(always_false<User>, "gridfold: a reducer needs the member 'state identity()'");
  } else if constexpr (!traits::lifts) {
    static_assert(always_false<User, Item>,
                  "gridfold: a reducer needs the member 'state lift(item)' or 'state lift(item, position)', for this "
                  "item type");
  } else if constexpr (!traits::template gives_state<own_combine, state, state>) {
    static_assert(always_false<User>, "gridfold: a reducer needs the member 'state combine(state, state)'");
  } else if constexpr (declares<finish_address, User>() && !traits::finishes) {
    static_assert(always_false<User>, "gridfold: a reducer's 'finish' must take one state and return the result");
  } else if constexpr (declares<absorb_address, User>() && !traits::absorbs) {
    static_assert(always_false<User, Item>,
                  "gridfold: a reducer's 'absorb' must take a state and an item, and return a state");
  } else if constexpr (declares<commutative_address, User>() && !has_member<own_commutative, User>) {
    static_assert(always_false<User>, "gridfold: a reducer's 'commutative' must be a static constexpr bool");
  } else {
    return true;
  }
  return false;
}

// The user's state may have no default constructor, so this one holds its bytes.
template <class User, class Item, operands Order>
struct custom_reducer : reducer_defaults {
  using traits = custom_traits<User, Item>;
  using own = typename traits::state;
  static constexpr family kind = family::custom;
  static constexpr bool commutative = Order == operands::any_order;
  static constexpr bool transforms = traits::finishes;
  static constexpr bool hides_positions = traits::lifts_at_position;
  static constexpr bool has_absorb = traits::absorbs;
  using state = words_of<own>;
  using result = cuda::std::conditional_t<transforms, member_t<own_finish, User, own>, own>;

  mutable User user;

  GRIDFOLD_HOST_DEVICE state identity() const { return detail::to_words(detail::returned(user.identity())); }
  GRIDFOLD_HOST_DEVICE state lift(const Item& item, [[maybe_unused]] int64_t position) const {
    if constexpr (traits::lifts_at_position) {
      return detail::to_words(detail::returned(user.lift(item, position)));
    } else {
      return detail::to_words(detail::returned(user.lift(item)));
    }
  }
  GRIDFOLD_HOST_DEVICE state absorb(const state& before, const Item& item, [[maybe_unused]] int64_t position) const {
    if constexpr (traits::absorbs_at_position) {
      return detail::to_words(detail::returned(user.absorb(detail::bit_cast<own>(before), item, position)));
    } else {
      return detail::to_words(detail::returned(user.absorb(detail::bit_cast<own>(before), item)));
    }
  }
  GRIDFOLD_HOST_DEVICE state combine(const state& left, const state& right) const {
    return detail::to_words(detail::returned(user.combine(detail::bit_cast<own>(left), detail::bit_cast<own>(right))));
  }
  GRIDFOLD_HOST_DEVICE result finish(const state& total) const {
    if constexpr (transforms) {
      return detail::returned(user.finish(detail::bit_cast<own>(total)));
    } else {
      return detail::bit_cast<own>(total);
    }
  }

  [[nodiscard]] GRIDFOLD_HOST_DEVICE custom_reducer<User, Item, operands::any_order> in_any_order() const {
    return {{}, user};
  }
};

template <class User>
struct custom_op {
  User user;
};

template <class User>
struct binder<custom_op<User>> {
  template <class Item, class Position>
  GRIDFOLD_HOST_DEVICE static auto bind([[maybe_unused]] const custom_op<User>& op) {
    if constexpr (check_custom<User, Item>()) {
      constexpr bool commutative = cuda::std::is_same_v<member_t<own_commutative, User>, cuda::std::true_type>;
      using R = custom_reducer<User, Item, (commutative ? operands::any_order : operands::in_order)>;
      return R{{}, op.user};
    } else {
      return refused_reducer<Item>{};
    }
  }
};

} // namespace detail

/// Makes an operator of a struct that has its own accumulator:
///
///   state                        a trivially copyable type
///   identity()                   the state that changes nothing. Groups pad with it
///   lift(item[, position])       the state of one item
///   combine(state, state)        associative
///   finish(state)                optional: the result, which is otherwise the state
///   absorb(state, item)          optional: a cheaper combine(state, lift(item))
///   commutative                  optional: a static constexpr bool. Without it, order is kept
template <class User>
GRIDFOLD_HOST_DEVICE detail::custom_op<User> reducer(User user) {
  return {user};
}

} // namespace gridfold
