#include "train/storage/confidence.h"

#include <cmath>
#include <numeric>

#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/base64.h"
#include "formats/json_reader.h"
#include "gradus/ops.h"

namespace gradus {
namespace {

constexpr const char* kTemperature = "temperature";
constexpr const char* kFeatureSummary = "feature_summary";
constexpr double kLeastTemperature = 1e-3, kGreatestTemperature = 1e3;

std::optional<FeatureSummary> parse_summary(const std::string& text) try {
  const nlohmann::json fields = parse_json(text);
  if (!fields.at("width").is_number_unsigned() || !fields.at("clusters").is_number_unsigned())
    return std::nullopt;
  FeatureSummary summary{
      fields.at("width"),
      from_bytes<int8_t>(from_base64(fields.at("prototypes").get<std::string>()).value_or("")),
      fields.at("threshold")};
  const auto clusters = fields.at("clusters").get<int64_t>();
  if (summary.width < 1 || clusters < 1 || std::ssize(summary.prototypes) / summary.width < clusters ||
      summary.threshold <= 0 || summary.threshold > 2)
    return std::nullopt;
  summary.prototypes.resize(clusters * summary.width);
  return summary;
} catch (const nlohmann::json::exception&) {
  return std::nullopt;
}

}  // namespace

std::vector<float> FeatureSummary::directions() const {
  std::vector<float> rows(prototypes.begin(), prototypes.end());
  for (auto row = rows.begin(); row != rows.end(); row += width) {
    const float length = std::sqrt(std::max(1.0F, std::inner_product(row, row + width, row, 0.0F)));
    std::for_each(row, row + width, [&](float& number) { number /= length; });
  }
  return rows;
}

Value FeatureSummary::unfamiliarity(Value features) const {
  const std::vector<float> rows = directions();
  const int64_t clusters = std::ssize(rows) / width;
  const Tensor columns({f32, {width, clusters}});
  for (int64_t i = 0; i < std::ssize(rows); ++i) columns.values()[i % width * clusters + i / width] = rows[i];
  // Scaled first, so that the squares fit into fp16.
  const Value scaled = features / maximum(max(abs(features), {1}, {.keep_dims = true}), 1e-4);
  const Value length = sqrt(maximum(sum(square(scaled), {1}), 1e-4));
  return (1 - max(matmul(scaled, constant(features.graph(), columns)), {1}) / length) * (1 / threshold);
}

Confidence Confidence::from(const Metadata& metadata, const fs::path& file) {
  const auto damaged = [&](const char* key) {
    return error(file.string(), "its {} is damaged", key).fix("repeat the run's command, or export it again");
  };
  Confidence confidence;
  if (metadata.contains(kTemperature)) {
    const double temperature = parse_number(metadata.at(kTemperature)).value_or(0);
    if (std::isnan(temperature) || temperature < kLeastTemperature || temperature > kGreatestTemperature)
      throw damaged(kTemperature);
    confidence.temperature = temperature;
  }
  if (metadata.contains(kFeatureSummary)) {
    const std::optional<FeatureSummary> summary = parse_summary(metadata.at(kFeatureSummary));
    if (!summary) throw damaged(kFeatureSummary);
    confidence.summary = *summary;
  }
  return confidence;
}

void Confidence::write_to(Metadata& metadata) const {
  for (const char* key : {kTemperature, kFeatureSummary}) metadata.erase(key);
  if (temperature) metadata[kTemperature] = fmt::to_string(*temperature);
  if (summary.empty()) return;
  metadata[kFeatureSummary] = nlohmann::json{{"width", summary.width},
                                             {"clusters", std::ssize(summary.prototypes) / summary.width},
                                             {"threshold", summary.threshold},
                                             {"prototypes", to_base64(bytes_of(summary.prototypes))}}
                                  .dump();
}

}  // namespace gradus
