#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"

// StableHLO in MLIR's generic syntax, which changes less between versions than each op's own.
namespace gradus::xla {

/// A value in the text.
struct Ssa {
  std::string type() const;
  std::string declaration() const { return name + ": " + type(); }

  std::string name;
  std::string_view element;  ///< Such as "f32".
  Shape shape;
};

/// `array<i64: 1, 2>`
std::string numbers(const Shape& values);

/// How Shardy, XLA's partitioner, is told that devices share a value's rows, or that each has all of it.
std::string spread(const Ssa& x, bool by_rows);

/// The body of a function, an op at a time. An op that is there already is not written again.
class Text {
 public:
  /// For so many devices, which share the rows of a batch.
  explicit Text(int devices = 1) : devices_(devices) {}

  int devices() const { return devices_; }
  /// With these declarations of its arguments. Each of several devices gets all the results.
  std::string as_module(const std::vector<std::string>& arguments, const std::vector<Ssa>& results) const;

  /// Any op of the dialect, or one of CHLO with its prefix. `regions` comes with its parentheses.
  Ssa op(std::string_view name, const std::vector<Ssa>& inputs, std::string_view element, Shape shape,
         std::string_view attributes = "", std::string_view regions = "");
  /// One with a result like each of these.
  std::vector<Ssa> op(std::string_view name, const std::vector<Ssa>& inputs, const std::vector<Ssa>& results,
                      std::string_view attributes, std::string_view regions);
  /// An element-wise op, whose result is like its last input.
  Ssa each(std::string_view name, const std::vector<Ssa>& inputs, std::string_view attributes = "");

  Ssa constant(const Tensor& value);
  Ssa number(double value, std::string_view element, const Shape& shape = {});
  Ssa like(double value, const Ssa& x) { return number(value, x.element, x.shape); }
  /// `direction` is such as "LT".
  Ssa compare(std::string_view direction, const Ssa& a, const Ssa& b);
  Ssa convert(const Ssa& x, std::string_view element);

  Ssa reshape(const Ssa& x, const Shape& shape);
  Ssa broadcast(const Ssa& x, const Shape& shape);
  Ssa transpose(const Ssa& x, const Shape& order);
  Ssa reverse(const Ssa& x, const Shape& axes);
  Ssa slice(const Ssa& x, const Shape& start, const Shape& step, const Shape& shape);
  /// The filler, with x from `start` on at that step.
  Ssa pad(const Ssa& x, const Shape& start, const Shape& step, const Shape& shape, double filler = 0);
  /// Folds the axes where the shape has size 1, with "add" or "maximum".
  Ssa reduce(std::string_view how, const Ssa& x, const Shape& shape);

  /// The same value, of which each device has some rows.
  Ssa share_rows(const Ssa& x);
  using OnShard = std::function<std::vector<Ssa>(Text& text, const std::vector<Ssa>& rows)>;
  /// What each device builds from its own rows of the inputs, joined along the first axis. Rows of zeros make
  /// the shards equal.
  std::vector<Ssa> on_each_device(std::vector<Ssa> inputs, const OnShard& build);

  /// What changes nothing in an "add" or a "maximum".
  Ssa neutral(std::string_view how);
  /// A region that takes scalars of these types, and returns what build(text, scalars) gives.
  template <class Build>
  std::string region(const std::vector<std::string_view>& elements, Build build) {
    Text inner;
    inner.prefix_ = prefix_ + "r";
    std::vector<Ssa> scalars;
    scalars.reserve(elements.size());
    for (const std::string_view element : elements) scalars.push_back({inner.new_name(), element, {}});
    const std::vector<Ssa> results = build(inner, scalars);
    return inner.as_region(scalars, results);
  }
  /// A region of one element-wise op on two scalars.
  std::string combiner(std::string_view how);

 private:
  std::string new_name() { return prefix_ + std::to_string(count_++); }
  std::string as_region(const std::vector<Ssa>& arguments, const std::vector<Ssa>& results) const;

  /// Writes "results = definition", unless that has been written.
  std::vector<Ssa> define(const std::vector<Ssa>& results, const std::string& definition);

  int devices_;
  std::map<std::string, std::vector<Ssa>> defined_;
  std::string prefix_ = "%v";
  int count_ = 0;
  std::string body_;
};

std::string_view element_of(DType dtype);
/// Such as "%a, %b", and "tensor<f32>, tensor<2xf32>".
std::string names_in(const std::vector<Ssa>& values);
std::string types_in(const std::vector<Ssa>& values);

}  // namespace gradus::xla
