#include "train/storage/run_result.h"

#include "base/messages.h"
#include "base/text.h"
#include "formats/json_reader.h"

namespace gradus {

std::optional<RunResult> RunResult::read(const RunFiles& run) {
  constexpr int64_t kLargestResult = 16 << 20;
  if (!path_exists(run.result())) return std::nullopt;
  try {
    const nlohmann::json fields = parse_json(read_file(run.result(), kLargestResult));
    const auto count = [&](const char* key) { return parse_integer(fields.at(key).dump()).value_or(0); };
    RunResult result{count("step"), fields.at("is_probe"), fields.at("is_cross_validated"), count("examples"),
                     std::clamp<int64_t>(count("correct"), 0, std::max<int64_t>(0, count("examples")))};
    if (fields.contains("mean_average_precision"))
      result.mean_average_precision = fields["mean_average_precision"];
    result.confidence = Confidence::from(fields.at("metadata").get<Metadata>(), run.result());
    result.is_augmented = fields.value("test_augmentation", false);
    return result;
  } catch (const std::exception&) {
    print_warning(run.result().string() + " is damaged, and is passed over",
                  "run the run's command again, which writes it anew");
    return std::nullopt;
  }
}

void RunResult::write(const RunFiles& run) const {
  Metadata metadata;
  confidence.write_to(metadata);
  Json fields{{"step", step},
              {"is_probe", is_probe},
              {"is_cross_validated", is_cross_validated},
              {"examples", examples},
              {"correct", correct}};
  if (mean_average_precision) fields["mean_average_precision"] = *mean_average_precision;
  if (is_augmented) fields["test_augmentation"] = true;
  fields["metadata"] = metadata;
  write_file(run.result(), fields.dump() + "\n");
}

std::optional<double> seconds_spent(const RunFiles& run) {
  constexpr int64_t kLongestNumber = 64;
  std::error_code missing;
  if (fs::file_size(run.seconds(), missing) > kLongestNumber) return std::nullopt;
  return parse_number(trim(read_file(run.seconds())));
}

RunClock::~RunClock() {
  try {
    if (run_)
      write_file(run_->seconds(),
                 fmt::format("{:.2f}\n", seconds_spent(*run_).value_or(0) + watch_.seconds()));
  } catch (const std::exception&) {  // A full disk has been reported already.
    return;
  }
}

}  // namespace gradus
