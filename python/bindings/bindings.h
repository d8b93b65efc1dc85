#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "gradus/gradus.h"

// The module gradus._core. It takes arguments by position, as the Python files have checked and converted
// them.
namespace gradus::python {

namespace nb = nanobind;

void bind_graph(nb::module_& module);
void bind_ops(nb::module_& module);
void bind_layers(nb::module_& module);
void bind_trainer(nb::module_& module);
void bind_predictor(nb::module_& module);

using Array = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

inline Shape shape_of(const Array& array) { return {array.shape_ptr(), array.shape_ptr() + array.ndim()}; }

using Pair = std::array<int64_t, 2>;
/// Top, bottom, left, right.
using Sides = std::array<int64_t, 4>;

inline Size2d size_of(Pair pair) { return {pair[0], pair[1]}; }
inline Padding padding_of(Sides sides) { return {Size2d(sides[0], sides[2]), Size2d(sides[1], sides[3])}; }

}  // namespace gradus::python

// NOLINTBEGIN(readability-identifier-naming): nanobind sets these names.
namespace nanobind::detail {

/// For a type that has no default constructor.
template <class T>
struct ByValue {
  using Value = T;
  template <class>
  using Cast = T;
  template <class>
  static constexpr bool can_cast() {
    return true;
  }
  operator T() { return value.value(); }  // NOLINT(bugprone-unchecked-optional-access)
  std::optional<T> value;
};

// Python's traceback names the caller's line, so these two note none.

template <>
struct type_caster<gradus::Input> : ByValue<gradus::Input> {
  static constexpr auto Name = const_name<gradus::Value>();
  bool from_python(handle source, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    gradus::Value given;
    if (try_cast(source, given)) value.emplace(given, std::source_location());
    return value.has_value();
  }
};

template <>
struct type_caster<gradus::Operand> : ByValue<gradus::Operand> {
  static constexpr auto Name = const_name<gradus::Value>() + const_name(" | float");
  bool from_python(handle source, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    if (gradus::Value given; try_cast(source, given)) value.emplace(given, std::source_location());
    if (double number = 0; !value && try_cast(source, number)) value.emplace(number, std::source_location());
    return value.has_value();
  }
};

}  // namespace nanobind::detail
// NOLINTEND(readability-identifier-naming)
