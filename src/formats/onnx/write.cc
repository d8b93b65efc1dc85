#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/shape.h"
#include "base/text.h"
#include "formats/onnx/model.h"
#include "formats/onnx/onnx.pb.h"

namespace gradus::onnx {
namespace {

namespace messages = proto::onnx;
using google::protobuf::io::CodedOutputStream;

constexpr int kIrVersion = 8;
constexpr int kOperatorSet = 18;
constexpr int64_t kLargestMessage = INT32_MAX;

template <class Stored, class Given>
void append_as(const Tensor& tensor, AtomicFile& file) {
  std::array<Stored, 8192> chunk{};
  for (std::span<const Given> rest = tensor.values<Given>(); !rest.empty();) {
    const size_t count = std::min(rest.size(), chunk.size());
    std::ranges::transform(rest.first(count), chunk.begin(), [](Given x) { return static_cast<Stored>(x); });
    file.append({reinterpret_cast<const char*>(chunk.data()), count * sizeof(Stored)});
    rest = rest.subspan(count);
  }
}

struct Encoding {
  int64_t bytes;
  void (*append)(const Tensor& tensor, AtomicFile& file);
};

Encoding encoding_of(Element element) {
  switch (element) {
    case Element::uint8:
      return {1, append_as<uint8_t, int32_t>};
    case Element::int8:
      return {1, append_as<int8_t, int32_t>};
    case Element::int32:
      return {4, append_as<int32_t, int32_t>};
    case Element::int64:
      return {8, append_as<int64_t, int32_t>};
    case Element::float16:
      return {2, append_as<_Float16, float>};
    case Element::float32:
      break;
  }
  return {4, append_as<float, float>};
}

/// The first bytes of a field that holds `start` and then `more` bytes.
std::string opening(int field, const std::string& start, int64_t more) {
  constexpr int kLengthDelimited = 2;
  std::array<uint8_t, 16> bytes{};
  uint8_t* end = CodedOutputStream::WriteTagToArray(field << 3 | kLengthDelimited, bytes.data());
  end = CodedOutputStream::WriteVarint64ToArray(start.size() + more, end);
  return std::string(bytes.data(), end) + start;
}

int64_t data_bytes(const Constant& constant) {
  return element_count(constant.shape) * encoding_of(constant.element).bytes;
}

/// All that stands before a constant's numbers.
std::string opening(const std::string& name, const Constant& constant) {
  messages::TensorProto tensor;
  tensor.set_name(name);
  tensor.set_data_type(static_cast<int>(constant.element));
  tensor.mutable_dims()->Add(constant.shape.begin(), constant.shape.end());
  const int64_t bytes = data_bytes(constant);
  return opening(messages::GraphProto::kInitializerFieldNumber,
                 tensor.SerializeAsString() + opening(messages::TensorProto::kRawDataFieldNumber, "", bytes),
                 bytes);
}

void describe(const Model::Port& port, messages::ValueInfoProto& info) {
  info.set_name(port.name);
  auto& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(Element::float32));
  for (const int64_t size : port.shape) {
    auto& dimension = *type.mutable_shape()->add_dim();
    size == kBatch ? dimension.set_dim_param("batch") : dimension.set_dim_value(size);
  }
}

void describe(const Operation& operation, messages::NodeProto& node) {
  node.set_op_type(operation.type);
  node.set_name(operation.output);
  node.add_output(operation.output);
  for (const std::string& input : operation.inputs) node.add_input(input);
  for (const auto& [name, value] : operation.attributes) {
    messages::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    if (const auto* list = std::get_if<Shape>(&value)) {
      attribute.set_type(messages::AttributeProto::INTS);
      attribute.mutable_ints()->Add(list->begin(), list->end());
    } else if (const auto* number = std::get_if<float>(&value)) {
      attribute.set_type(messages::AttributeProto::FLOAT);
      attribute.set_f(*number);
    } else {
      attribute.set_type(messages::AttributeProto::INT);
      attribute.set_i(std::get<int64_t>(value));
    }
  }
}

std::string without_graph(const Model& model) {
  messages::ModelProto message;
  message.set_ir_version(kIrVersion);
  message.set_producer_name("gradus");
  auto& operators = *message.add_opset_import();
  operators.set_domain("");
  operators.set_version(kOperatorSet);
  for (const auto& [key, value] : model.metadata) {
    auto& property = *message.add_metadata_props();
    property.set_key(key);
    property.set_value(value);
  }
  return message.SerializeAsString();
}

std::string graph_without_constants(const Model& model) {
  messages::GraphProto graph;
  graph.set_name(model.name);
  describe(model.input, *graph.add_input());
  for (const Model::Port& output : model.outputs) describe(output, *graph.add_output());
  for (const Operation& operation : model.operations) describe(operation, *graph.add_node());
  return graph.SerializeAsString();
}

}  // namespace

void write(const fs::path& path, const Model& model) {
  int64_t constant_bytes = 0;
  for (const auto& [name, constant] : model.constants)
    constant_bytes += std::ssize(opening(name, constant)) + data_bytes(constant);
  const std::string start = without_graph(model) + opening(messages::ModelProto::kGraphFieldNumber,
                                                           graph_without_constants(model), constant_bytes);
  if (std::ssize(start) + constant_bytes > kLargestMessage) {
    throw error(path.string(), "would take {}, and an ONNX file holds 2 GiB", in_mebibytes(constant_bytes))
        .fix("export at a lower --precision, or with --format safetensors");
  }

  AtomicFile file(path);
  file.append(start);
  for (const auto& [name, constant] : model.constants) {
    file.append(opening(name, constant));
    encoding_of(constant.element).append(constant.make(), file);
  }
  file.commit();
}

}  // namespace gradus::onnx
