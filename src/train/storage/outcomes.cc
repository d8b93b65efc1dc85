#include "train/storage/outcomes.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/messages.h"
#include "base/text.h"
#include "train/storage/weights.h"

namespace gradus {
namespace {

template <class T>
StoredTensor stored_column(const char* name, const std::vector<Outcome>& outcomes, T Outcome::* field) {
  return stored(name, {std::is_same_v<T, float> ? f32 : i32, {std::ssize(outcomes)}}, [&outcomes, field] {
    std::vector<T> column;
    for (const Outcome& outcome : outcomes) column.push_back(outcome.*field);
    return Tensor::of<T>(column);
  });
}

template <class T>
void read_column(SafetensorsFile& file, const char* name, std::vector<Outcome>& outcomes,
                 T Outcome::* field) {
  const Tensor column = file.read(name);
  outcomes.resize(column.values<T>().size());
  for (size_t i = 0; i < outcomes.size(); ++i) outcomes[i].*field = column.values<T>()[i];
}

}  // namespace

Outcome Outcome::of(std::span<const float> logits, const Split& split, int64_t index, double temperature) {
  const auto top = std::ranges::max_element(logits);
  if (split.is_multi_label()) {
    double loss = 0;
    for (const double logit : logits) loss += std::max(logit, 0.0) + std::log1p(std::exp(-std::abs(logit)));
    for (const int32_t label : split.labels_of(index)) loss -= logits[label];
    return {.predicted = static_cast<int32_t>(top - logits.begin()),
            .loss = static_cast<float>(loss / static_cast<double>(logits.size())),
            .logits = {logits.begin(), logits.end()}};
  }
  const int32_t label = split.labels[index];
  double total = 0;
  for (const double logit : logits) total += std::exp(logit - *top);
  double tempered = temperature == 1 ? total : 0;
  for (size_t i = 0; temperature != 1 && i < logits.size(); ++i)
    tempered += std::exp((logits[i] - *top) / temperature);
  const float own = logits[label];
  const auto before = std::ranges::count_if(logits.first(label), [&](float other) { return other >= own; }) +
                      std::ranges::count_if(logits.subspan(label), [&](float other) { return other > own; });
  return {static_cast<int32_t>(top - logits.begin()), static_cast<int32_t>(before),
          static_cast<float>(*top - own + std::log(total)), static_cast<float>(1 / tempered)};
}

std::optional<ProbeCheckpoint> ProbeCheckpoint::read(const fs::path& path) try {
  if (!path_exists(path)) return std::nullopt;
  SafetensorsFile file(path);
  file.verify_checksum();
  ProbeCheckpoint probe{in_graph_layout(file.read("weight")), file.read("bias"),
                        parse_number(file.metadata().at("inverse_penalty")).value_or(0),
                        file.metadata().at("scored") == "train"};
  probe.confidence = Confidence::from(file.metadata(), path);
  if (file.metadata().contains("findings"))
    probe.findings = Findings::from_text(file.metadata().at("findings"));
  if (file.metadata().contains(kThresholds))
    probe.thresholds = parse_thresholds(file.metadata().at(kThresholds), probe.bias.shape()[0], path);
  if (!file.entries().contains("predicted")) return probe;
  read_column(file, "predicted", probe.outcomes, &Outcome::predicted);
  read_column(file, "rank", probe.outcomes, &Outcome::rank);
  read_column(file, "loss", probe.outcomes, &Outcome::loss);
  read_column(file, "probability", probe.outcomes, &Outcome::probability);
  if (probe.thresholds.empty()) return probe;
  const Tensor logits = file.read("logits");
  for (size_t i = 0; i < probe.outcomes.size(); ++i) {
    const auto row = logits.values().subspan(i * probe.thresholds.size(), probe.thresholds.size());
    if (probe.outcomes[i].is_scored()) probe.outcomes[i].logits.assign(row.begin(), row.end());
  }
  return probe;
} catch (const Error& damage) {
  print_warning(fmt::format("{}; it is passed over", split_lines(damage.what()).front()),
                "run the run's command again, which fits the probe anew");
  return std::nullopt;
}

void ProbeCheckpoint::write(const fs::path& path) const {
  std::vector<StoredTensor> tensors{
      stored("weight", {f32, file_shape(weight.shape())}, [&] { return in_file_layout(weight); }),
      stored("bias", bias.type(), [&] { return bias; })};
  if (!outcomes.empty()) {
    tensors.insert(tensors.end(), {stored_column("predicted", outcomes, &Outcome::predicted),
                                   stored_column("rank", outcomes, &Outcome::rank),
                                   stored_column("loss", outcomes, &Outcome::loss),
                                   stored_column("probability", outcomes, &Outcome::probability)});
  }
  Metadata metadata{{"inverse_penalty", fmt::to_string(inverse_penalty)},
                    {"scored", is_cross_validated ? "train" : "validation"}};
  confidence.write_to(metadata);
  metadata["findings"] = findings.to_text();
  if (!thresholds.empty()) metadata[kThresholds] = Json(thresholds).dump();
  if (!thresholds.empty() && !outcomes.empty()) {
    const TensorType type{f32, {std::ssize(outcomes), std::ssize(thresholds)}};
    tensors.push_back(stored("logits", type, [&, type] {
      const Tensor logits(type);
      for (size_t i = 0; i < outcomes.size(); ++i)
        std::ranges::copy(outcomes[i].logits, &logits.values()[i * thresholds.size()]);
      return logits;
    }));
  }
  write_safetensors(path, std::move(tensors), metadata, Checksum::yes);
}

}  // namespace gradus
