#include "gradus/tensor.h"

#include <cstring>

#include "base/error.h"
#include "base/memory.h"
#include "base/shape.h"

namespace gradus {

struct Tensor::Storage {
  TensorType type;
  Memory memory;
};

Tensor::Tensor(const TensorType& type) {
  check_shape("Tensor", type.shape);
  if (is_open(type.shape)) throw error("Tensor", "the shape {} has an open size", to_string(type.shape));
  storage_ = std::make_shared<Storage>(Storage{type, Memory(byte_count(type))});
}

Tensor::Tensor(double value) : Tensor(TensorType{f32, {}}) { values()[0] = static_cast<float>(value); }
Tensor::Tensor(int32_t value) : Tensor(TensorType{i32, {}}) { values<int32_t>()[0] = value; }

Tensor::Tensor(const TensorType& type, std::span<const std::byte> content) : Tensor(type) {
  if (content.size() != bytes().size()) {
    throw error("Tensor", "{} values cannot fill the shape {}", content.size() / kElementBytes,
                to_string(type.shape));
  }
  std::memcpy(bytes().data(), content.data(), content.size());
}

const TensorType& Tensor::type() const { return storage_->type; }

std::span<std::byte> Tensor::bytes() const {
  return {storage_->memory.data(), static_cast<size_t>(storage_->memory.size())};
}

void* Tensor::data(DType expected) const {
  if (type().dtype != expected) {
    throw error("Tensor", "{} cannot be read as {}", to_string(type()), to_string(expected));
  }
  return bytes().data();
}

void Tensor::expect_one_element() const {
  if (element_count(shape()) != 1) throw error("Tensor", "{} is not one number", to_string(type()));
}

bool Tensor::operator==(const Tensor& other) const {
  return type() == other.type() && std::memcmp(bytes().data(), other.bytes().data(), bytes().size()) == 0;
}

}  // namespace gradus
