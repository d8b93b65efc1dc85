#include "models/recording.h"

#include <algorithm>
#include <bit>

#include "base/digest.h"
#include "formats/json.h"
#include "formats/json_reader.h"
#include "graph/needs.h"
#include "graph/op_call.h"
#include "ops/primitives.h"

namespace gradus {
namespace {

constexpr int64_t kLongestText = 8 << 20;
constexpr int64_t kMaxSteps = 20'000;

/// A step as it is read.
struct Step {
  Value x(size_t input = 0) const { return inputs.at(input); }
  Size2d pair(size_t first) const { return {attributes.at(first), attributes.at(first + 1)}; }
  PoolOptions window() const { return {pair(0), pair(2), {pair(4), pair(6)}}; }

  Graph graph;
  Values inputs;
  Shape shape;  ///< Of its result.
  Shape attributes;
};

Shape flattened(std::initializer_list<Size2d> pairs) {
  Shape attributes;
  for (const auto& [height, width] : pairs) attributes.insert(attributes.end(), {height, width});
  return attributes;
}

Shape bits_of_constant(const Node& node) {
  const std::span<const std::byte> bytes = node.attribute.get<Tensor>().bytes();
  std::vector<int32_t> bits(bytes.size() / kElementBytes);
  std::ranges::copy(bytes, std::as_writable_bytes(std::span(bits)).begin());
  return {bits.begin(), bits.end()};
}

Value constant_from(const Step& step) {
  const Tensor bits = Tensor::of<int32_t>({step.attributes.begin(), step.attributes.end()}, step.shape);
  const Tensor numbers({f32, step.shape});
  std::ranges::copy(bits.bytes(), numbers.bytes().begin());
  return constant(step.graph, numbers);
}

Shape attributes_of_conv(const Node& node) {
  const auto& [stride, padding, dilation, groups] = node.attribute.get<ConvOptions>();
  Shape attributes = flattened({stride, padding.before, padding.after, dilation});
  attributes.push_back(groups);
  return attributes;
}

Value conv_from(const Step& s) {
  return conv2d(s.x(0), s.x(1), {s.pair(0), {s.pair(2), s.pair(4)}, s.pair(6), s.attributes.at(8)});
}

Shape attributes_of_pool(const Node& node) {
  const auto& [kernel, stride, padding] = node.attribute.get<PoolSpec>();
  return flattened({kernel, stride, padding.before, padding.after});
}

Shape attributes_of_slice(const Node& node) {
  const auto& [start, step] = node.attribute.get<SliceSpec>();
  Shape attributes;
  for (size_t axis = 0; axis < start.size(); ++axis)
    attributes.insert(attributes.end(), {start[axis], step[axis]});
  return attributes;
}

Value slice_from(const Step& s) {
  std::vector<Range> ranges;
  for (size_t axis = 0; axis < s.shape.size(); ++axis) {
    const auto [start, step] = s.pair(2 * axis);
    const int64_t stop = start + s.shape[axis] * step;
    ranges.push_back({start, stop < 0 ? std::nullopt : std::optional(stop), step});
  }
  return slice(s.x(), ranges);
}

Shape attributes_of_transpose(const Node& node) {
  const auto& order = node.attribute.get<Axes>();
  return {order.begin(), order.end()};
}

template <Value (*kReduce)(const Input&, const Axes&, ReduceOptions)>
Value reduction_from(const Step& s) {
  Axes axes;
  for (int axis = 0; axis < s.x().rank(); ++axis) {
    if (s.x().dim(axis) != s.shape.at(axis)) axes.push_back(axis);
  }
  return kReduce(s.x(), axes, {.keep_dims = true});
}

template <Value (*kFunction)(const Operand&, const Operand&)>
Value of_two(const Step& s) {
  return kFunction(s.x(0), s.x(1));
}

/// An op that needs more than kFunctions says of it. Files hold these names and the order of the attributes.
struct RecordedOp {
  std::string_view name;
  const OpDef* op;
  std::function<Value(const Step& step)> make;
  Shape (*attributes)(const Node& node) = [](const Node&) { return Shape(); };
};

const auto kRecordedOps = std::to_array<RecordedOp>({
    {"constant", &kConstant, constant_from, bits_of_constant},
    {"add", &kAdd, of_two<operator+ >},
    {"subtract", &kSubtract, of_two<operator- >},
    {"multiply", &kMultiply, of_two<operator*>},
    {"divide", &kDivide, of_two<operator/ >},
    {"maximum", &kMaximum, of_two<maximum>},
    {"minimum", &kMinimum, of_two<minimum>},
    {"less", &kLess, of_two<less>},
    {"equal", &kEqual, of_two<equal>},
    {"where", &kWhere, [](const Step& s) { return where(s.x(0), s.x(1), s.x(2)); }},
    {"stop_gradient", &kStopGradient, [](const Step& s) { return stop_gradient(s.x()); }},
    {"reshape", &kReshape, [](const Step& s) { return reshape(s.x(), s.shape); }},
    {"broadcast_to", &kBroadcast, [](const Step& s) { return broadcast_to(s.x(), s.shape); }},
    {"transpose", &kTranspose,
     [](const Step& s) { return transpose(s.x(), {s.attributes.begin(), s.attributes.end()}); },
     attributes_of_transpose},
    {"slice", &kSlice, slice_from, attributes_of_slice},
    {"sum", &kSum, reduction_from<sum>},
    {"max", &kMax, reduction_from<max>},
    {"matmul", &kMatmul, [](const Step& s) { return matmul(s.x(0), s.x(1)); }},
    {"layer_norm", &kLayerNorm,
     [](const Step& s) {
       return layer_norm(s.x(0), s.x(1), s.x(2),
                         std::bit_cast<float>(static_cast<int32_t>(s.attributes.at(0))));
     },
     [](const Node& node) {
       return Shape{std::bit_cast<int32_t>(static_cast<float>(node.attribute.get<double>()))};
     }},
    {"attention", &kAttention, [](const Step& s) { return attention(s.x(), s.attributes.at(0)); },
     [](const Node& node) { return Shape{node.attribute.get<int64_t>()}; }},
    {"conv2d", &kConv, conv_from, attributes_of_conv},
    {"avg_pool", &kAvgPool, [](const Step& s) { return avg_pool(s.x(), s.window()); }, attributes_of_pool},
    {"max_pool", &kPickAtMax, [](const Step& s) { return max_pool(s.x(), s.window()); }, attributes_of_pool},
});

/// Finds an op by a member, among the table's and the element-wise functions. Returns null if there is none.
template <class Key>
const RecordedOp* find_recorded(Key RecordedOp::* member, const std::type_identity_t<Key>& key) {
  static const std::vector<RecordedOp> kAll = [] {
    std::vector<RecordedOp> all(kRecordedOps.begin(), kRecordedOps.end());
    for (const OpDef* op : kFunctions)
      all.push_back({op->name, op, [op](const Step& s) { return unary(*op, s.x()); }});
    return all;
  }();
  const auto found = std::ranges::find(kAll, key, member);
  return found == kAll.end() ? nullptr : &*found;
}

/// Only a gradient makes these forms.
bool is_backward(const Node& node) {
  return (node.op == &kMatmul && node.attribute.get<MatmulSpec>() != MatmulSpec()) ||
         (node.op == &kPickAtMax && node.inputs[0] != node.inputs[1]);
}

bool has_batch(const Node& node) { return std::ranges::count(node.type.shape, kBatch) > 0; }

Error damage(std::string_view cause) {
  return error("the model's recorded graph", "is damaged: {:.200}", cause).fix("use another file of the run");
}

/// What `read` makes of the parsed text.
template <class Read>
auto reading(const std::string& recording, Read read) {
  const nlohmann::json text = parse_json(recording);
  if (text.is_discarded()) throw damage("it is not JSON, or is nested too deeply");
  try {
    return read(text);
  } catch (const Json::exception& fault) {
    throw damage(fault.what());
  } catch (const std::out_of_range&) {
    throw damage("a step lacks an input or an attribute");
  }
}

Shape integers_in(const nlohmann::json& list) {
  const auto fits = [](const auto& n) { return n.is_number_integer() && n >= INT32_MIN && n <= INT32_MAX; };
  if (!std::ranges::all_of(list, fits)) throw damage("a number is out of range");
  return list.get<Shape>();
}

}  // namespace

std::string record(const Scope& scope, Value images, Value logits) {
  Json text{{"image", Shape(images.shape().begin() + 1, images.shape().end())},
            {"variables", Json::array()},
            {"steps", Json::array()}};
  std::map<int, size_t> numbers{{GraphData::id(images), 0}};  // Then the variables, and then the steps.
  const auto list = [&](const std::vector<Variable>& variables, const char* role) {
    for (const Variable variable : variables) {
      text["variables"].push_back(
          Json::array({variable.name(), variable.dtype() == i32 ? "counter" : role, variable.shape()}));
      numbers.emplace(GraphData::id(variable), numbers.size());
    }
  };
  list(scope.parameters(), "parameter");
  list(scope.states(), "state");

  for (const int id : needed_for({logits})) {
    if (numbers.contains(id)) continue;
    const Node& node = GraphData::of(logits).nodes[id];
    const RecordedOp* kind = find_recorded(&RecordedOp::op, node.op);
    if (kind == nullptr || node.type.dtype != f32 || is_backward(node)) {
      throw error("model", "evaluates with the op {}, giving {}, which cannot be saved", node.op->name,
                  to_string(node.type))
          .fix("outside training, compute in f32, and without gradients or the batch's statistics");
    }
    Json inputs = Json::array();
    for (const int input : node.inputs) {
      if (has_batch(GraphData::of(logits).nodes[input]) && !has_batch(node)) {
        throw error("model", "takes the {} over the batch, so an image's result would depend on the others",
                    node.op->name)
            .fix("name the axes of the reduction, and leave out axis 0");
      }
      inputs.push_back(numbers.at(input));
    }
    text["steps"].push_back(Json::array({kind->name, inputs, node.type.shape, kind->attributes(node)}));
    numbers.emplace(id, numbers.size());
  }
  std::string recording = text.dump();
  if (std::ssize(text["steps"]) > kMaxSteps || std::ssize(recording) > kLongestText) {
    throw error("model", "has more than {} ops, or {} MiB of them and their constants", kMaxSteps,
                kLongestText >> 20)
        .fix("keep large arrays in the scope's state");
  }
  return recording;
}

Value replay(const std::string& recording, const Scope& scope, Value images) {
  return reading(recording, [&](const nlohmann::json& text) {
    Values values{images};
    if (std::ssize(text.at("steps")) + std::ssize(text.at("variables")) > 2 * kMaxSteps)
      throw damage("it is too long");
    for (const auto& variable : text.at("variables")) {
      const auto name = variable.at(0).get<std::string>();
      const auto& role = variable.at(1);
      const Shape shape = integers_in(variable.at(2));
      values.push_back(role == "parameter"
                           ? scope.parameter(name, shape, init::zeros())
                           : scope.state(name, {role == "counter" ? i32 : f32, shape}, init::zeros()));
    }
    for (const auto& entry : text.at("steps")) {
      const RecordedOp* kind = find_recorded(&RecordedOp::name, entry.at(0).get<std::string>());
      if (kind == nullptr) throw damage("it has an unknown op");
      Step step{images.graph(), {}, integers_in(entry.at(2)), integers_in(entry.at(3))};
      for (const int64_t input : integers_in(entry.at(1))) step.inputs.push_back(values.at(input));
      values.push_back(kind->make(step));
    }
    return values.back();
  });
}

Shape recorded_image(const std::string& recording) {
  return reading(recording, [](const nlohmann::json& text) {
    const Shape sizes = integers_in(text.at("image"));
    return Shape{sizes.at(0), sizes.at(1), sizes.at(2)};
  });
}

std::string digest_of(const Values& results) {
  const GraphData& data = GraphData::of(results.at(0));
  std::map<int, int> numbers;
  std::string facts;
  for (const int id : needed_for(results)) {
    const Node& node = data.nodes[id];
    const RecordedOp* kind = find_recorded(&RecordedOp::op, node.op);
    Json inputs = Json::array();
    for (const int input : node.inputs) inputs.push_back(numbers.at(input));
    numbers.emplace(id, numbers.size());
    facts += Json::array(
                 {node.op->name, inputs, node.type.shape, kind == nullptr ? Shape() : kind->attributes(node)})
                 .dump();
    if (node.op != &kVariable) continue;
    const Tensor first = data.initial_value(id);
    facts += node.name + sha256({reinterpret_cast<const char*>(first.bytes().data()), first.bytes().size()});
  }
  return sha256(facts);
}

}  // namespace gradus
