// An `out` argument, which is a pointer, an output iterator or a callable: the type that it takes, and how it is
// handed a result.
#pragma once

#include <gridfold/arch/convert.cuh>

#include <cuda/std/type_traits>

namespace gridfold::detail {

// The last parameter of a function, or of a call operator. It is void if there is none.
template <class... Params>
struct last_of {
  using type = void;
};
template <class First, class... Rest>
struct last_of<First, Rest...> : last_of<Rest...> {};
template <class Last>
struct last_of<Last> {
  using type = cuda::std::decay_t<Last>;
};

__host__ __device__ last_of<> last_parameter(...);
template <class Return, class... Params>
__host__ __device__ last_of<Params...> last_parameter(Return (*)(Params...));
template <class Return, class Class, class... Params>
__host__ __device__ last_of<Params...> last_parameter(Return (Class::*)(Params...));
template <class Return, class Class, class... Params>
__host__ __device__ last_of<Params...> last_parameter(Return (Class::*)(Params...) const);
template <class Return, class Class, class... Params>
__host__ __device__ last_of<Params...> last_parameter(Return (Class::*)(Params...) const&);

// The value_type of an iterator that cannot be read. It may pass a result through a function on the way there, so that
// type counts only if it is a wider number of the result's kind.
template <class T>
struct if_wider {
  using type = T;
};

template <class Out, class = void>
struct iterator_destination {
  using type = void;
};
template <class Out>
struct iterator_destination<Out, cuda::std::void_t<typename Out::value_type, decltype(cuda::std::declval<Out&>()[0])>> {
  using value = cuda::std::remove_cv_t<typename Out::value_type>;
  using type = cuda::std::conditional_t<cuda::std::is_convertible_v<decltype(cuda::std::declval<Out&>()[0]), value>,
                                        value, if_wider<value>>;
};

// The type that `out` takes, or void if that cannot be seen. Host code cannot see into a __device__ lambda.
template <class Out, class = void>
struct destination : iterator_destination<Out> {};
template <class Out>
struct destination<Out, cuda::std::void_t<decltype(&Out::operator())>> {
  using type = typename decltype(detail::last_parameter(&Out::operator()))::type;
};
template <class T>
struct destination<T*> {
  using type = cuda::std::conditional_t<cuda::std::is_function_v<T>,
                                        typename decltype(detail::last_parameter(static_cast<T*>(nullptr)))::type,
                                        cuda::std::remove_cv_t<T>>;
};

template <class Out>
inline constexpr bool is_array_pointer =
    cuda::std::is_pointer_v<Out> && cuda::std::is_object_v<cuda::std::remove_pointer_t<Out>>;

template <class Out>
using destination_t = typename destination<Out>::type;

// What `out` is handed: its own type if the library converts to that, since assignment may lack the conversion or
// flush a subnormal; and otherwise the result.
template <class Out, class Result>
using handed_t = cuda::std::conditional_t<conversion<destination_t<Out>, Result>::applies, destination_t<Out>, Result>;

#ifdef GRIDFOLD_DEVICE
template <class Out, class Result>
GRIDFOLD_DEVICE decltype(auto) handed(const Result& result) {
  check_not_truncated<destination_t<Out>, Result>();
  if constexpr (cuda::std::is_same_v<handed_t<Out, Result>, Result>) {
    return result;
  } else {
    return conversion<handed_t<Out, Result>, Result>::of(result);
  }
}

template <class Out, class Result, class = void>
inline constexpr bool is_assignable_at = false;
template <class Out, class Result>
inline constexpr bool is_assignable_at<
    Out, Result,
    cuda::std::void_t<decltype(cuda::std::declval<Out&>()[0] = cuda::std::declval<handed_t<Out, Result>>())>> = true;

// Hands `out` its only result, or the one with this index.
template <class Out, class Result, class... Index>
GRIDFOLD_DEVICE void deliver(Out out, const Result& result, Index... index) {
  if constexpr (cuda::std::is_invocable_v<Out&, decltype(int64_t{index})..., const handed_t<Out, Result>&>) {
    out(int64_t{index}..., detail::handed<Out>(result));
  } else if constexpr (is_assignable_at<Out, Result>) {
    out[(int64_t{0} + ... + index)] = detail::handed<Out>(result);
  } else {
    static_assert(always_false<Out>,
                  "gridfold: 'out' must be a pointer to gridfold::result_t<Op, Item>, or a callable f(result). Where "
                  "there are several results, it is f(index, result)");
  }
}

#endif

} // namespace gridfold::detail
