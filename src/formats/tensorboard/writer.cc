#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/error.h"
#include "base/shape.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "formats/tensorboard/event.pb.h"
#include "formats/tensorboard/event_files.h"
#include "formats/tensorboard/node_paths.h"
#include "formats/tfrecord.h"
#include "gradus/tensorboard.h"
#include "graph/graph_data.h"
#include "graph/op_def.h"

namespace gradus {
namespace {

constexpr int kBuckets = 30;  // As many as TensorBoard draws.

proto::Summary::Entry& add_entry(proto::Event& event, const std::string& tag, int64_t step) {
  if (tag.empty()) throw error("EventWriter", "a tag cannot be empty").fix("name the curve, as in \"loss\"");
  event.set_step(step);
  proto::Summary::Entry& entry = *event.mutable_summary()->add_entry();
  entry.set_tag(printable(tag));  // A reader would stop at text that is not UTF-8.
  return entry;
}

template <class Function>
void for_each_finite(const Tensor& tensor, Function function) {
  const auto visit = [&](auto values) {
    for (const double value : values) {
      if (std::isfinite(value)) function(value);
    }
  };
  tensor.type().dtype == f32 ? visit(tensor.values()) : visit(tensor.values<int32_t>());
}

/// Buckets of equal width from the least value to the greatest. False if no value is finite.
bool describe_values(const Tensor& values, proto::Histogram& histogram) {
  double least = HUGE_VAL;
  double greatest = -HUGE_VAL;
  double count = 0;
  double sum = 0;
  double squares = 0;
  for_each_finite(values, [&](double value) {
    least = std::min(least, value);
    greatest = std::max(greatest, value);
    count += 1;
    sum += value;
    squares += value * value;
  });
  if (count == 0) return false;
  histogram.set_min(least);
  histogram.set_max(greatest);
  histogram.set_count(count);
  histogram.set_sum(sum);
  histogram.set_sum_of_squares(squares);

  const int buckets = greatest > least ? kBuckets : 1;
  const double density = greatest > least ? buckets / (greatest - least) : 0;
  std::vector<double> counts(buckets);
  for_each_finite(values, [&](double value) {
    counts[std::min(static_cast<int>((value - least) * density), buckets - 1)] += 1;
  });
  for (int bucket = 0; bucket < buckets; ++bucket) {
    histogram.add_bucket_end(std::lerp(least, greatest, (bucket + 1.0) / buckets));
    histogram.add_bucket_count(counts[bucket]);
  }
  return true;
}

void describe_node(const Node& node, proto::NodeDef& described) {
  const auto attribute = [&](const char* key) {
    proto::NodeDef::Attribute& added = *described.add_attribute();
    added.set_key(key);
    return added.mutable_value();
  };
  // TensorBoard draws a "Const" small, beside its user.
  described.set_op(node.op == &kConstant ? "Const" : std::string(node.op->name));
  attribute("dtype")->set_type(node.type.dtype == f32 ? proto::AttributeValue::FLOAT
                                                      : proto::AttributeValue::INT32);
  proto::TensorShape& shape = *attribute("_output_shapes")->mutable_list()->add_shape();
  for (const int64_t size : node.type.shape) shape.add_axis()->set_size(size == kBatch ? -1 : size);
  if (node.op == &kConstant && element_count(node.type.shape) == 1) {
    const auto& value = node.attribute.get<Tensor>();
    node.type.dtype == f32 ? attribute("value")->set_real(value.item())
                           : attribute("value")->set_integer(value.item<int32_t>());
  }
}

}  // namespace

class EventWriter::File {
 public:
  explicit File(fs::path path) : path_(std::move(path)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    try {
      flush();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): whoever wants to know calls flush().
    }
  }

  void add(proto::Event& event) {
    event.set_wall_time(
        std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count());
    pending_ += frame_record(event.SerializeAsString());
    if (since_flush_.seconds() >= 1) flush();
  }

  void flush() {
    if (pending_.empty()) return;
    try {
      append_to_file(path_, pending_);
    } catch (const std::runtime_error&) {
      std::error_code ignored;
      fs::resize_file(path_, written_, ignored);  // A torn record would hide all later ones.
      throw;
    }
    written_ += pending_.size();
    pending_ = std::string();
    since_flush_ = {};
  }

 private:
  fs::path path_;
  std::string pending_;
  size_t written_ = 0;
  Stopwatch since_flush_;
};

EventWriter::EventWriter(const fs::path& folder) {
  make_writable_folder(folder);
  file_ = std::make_shared<File>(next_event_file(fs::absolute(folder)));
  proto::Event event;
  event.set_file_version("brain.Event:2");
  file_->add(event);
  flush();
}

void EventWriter::scalar(const std::string& tag, double value, int64_t step) {
  proto::Event event;
  add_entry(event, tag, step).set_scalar(static_cast<float>(value));
  file_->add(event);
}

void EventWriter::histogram(const std::string& tag, const Tensor& values, int64_t step) {
  proto::Event event;
  if (describe_values(values, *add_entry(event, tag, step).mutable_histogram())) file_->add(event);
}

void EventWriter::graph(const Graph& graph) {
  const std::deque<Node>& nodes = GraphData::of(graph).nodes;
  const std::vector<std::string> paths = node_paths(graph);
  proto::Event event;
  proto::GraphDef& definition = *event.mutable_graph();
  for (size_t id = 0; id < nodes.size(); ++id) {
    proto::NodeDef& described = *definition.add_node();
    described.set_name(paths[id]);
    for (const int input : nodes[id].inputs) described.add_input(paths[input]);
    describe_node(nodes[id], described);
  }
  file_->add(event);
}

void EventWriter::flush() { file_->flush(); }

}  // namespace gradus
