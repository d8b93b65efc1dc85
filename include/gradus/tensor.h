#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace gradus {

enum class DType : uint8_t { f32, i32 };
using DType::f32;
using DType::i32;

/// Sizes, outermost first. Each is at least 1, or, in a graph, kBatch.
using Shape = std::vector<int64_t>;

/// The one size that a graph may leave open. Each run takes it from its feeds.
inline constexpr int64_t kBatch = std::numeric_limits<int32_t>::min();

struct TensorType {
  DType dtype = f32;
  Shape shape;
  bool operator==(const TensorType&) const = default;
};

/// For example "f32 [batch, 28, 28, 1]".
std::string to_string(const TensorType& type);

/// Dense row-major numbers in host memory. Copies of a Tensor share them; clone() does not.
class Tensor {
 public:
  /// Zeros.
  explicit Tensor(const TensorType& type);
  /// An f32 or an i32 scalar.
  Tensor(double value);
  Tensor(int32_t value);

  /// A vector, as in Tensor::of({1, 2}) or Tensor::of<int32_t>({1, 2}).
  template <class T = float>
  static Tensor of(const std::type_identity_t<std::vector<T>>& values) {
    return of<T>(values, {static_cast<int64_t>(values.size())});
  }
  template <class T = float>
  static Tensor of(const std::type_identity_t<std::vector<T>>& values, const Shape& shape) {
    return {{dtype_of<T>(), shape}, std::as_bytes(std::span(values))};
  }

  const TensorType& type() const;
  const Shape& shape() const { return type().shape; }
  std::span<std::byte> bytes() const;
  Tensor clone() const { return {type(), bytes()}; }

  /// The elements. T is float or int32_t, and must be the tensor's own type.
  template <class T = float>
  std::span<T> values() const {
    return {static_cast<T*>(data(dtype_of<T>())), bytes().size() / sizeof(T)};
  }
  template <class T = float>
  std::vector<T> to_vector() const {
    return {values<T>().begin(), values<T>().end()};
  }
  /// The only element.
  template <class T = float>
  T item() const {
    expect_one_element();
    return values<T>()[0];
  }

  /// The same type and the same bits.
  bool operator==(const Tensor& other) const;

 private:
  friend class Session;
  struct Storage;

  /// Whether another Tensor holds the same memory.
  bool is_shared() const { return storage_.use_count() > 1; }
  Tensor(const TensorType& type, std::span<const std::byte> content);
  void* data(DType expected) const;
  void expect_one_element() const;

  template <class T>
  static constexpr DType dtype_of() {
    static_assert(std::is_same_v<T, float> || std::is_same_v<T, int32_t>);
    return std::is_same_v<T, float> ? f32 : i32;
  }

  std::shared_ptr<Storage> storage_;
};

}  // namespace gradus
