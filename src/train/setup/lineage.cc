#include "train/setup/lineage.h"

#include <algorithm>

#include "base/digest.h"
#include "base/text.h"
#include "data/digests.h"
#include "data/example_list.h"
#include "train/setup/weights_source.h"

namespace gradus {

Lineage::Lineage(const RunFiles& run) {
  if (!run.folder.empty() && path_exists(run.inherited()))
    digests_ = from_bytes<uint64_t>(read_file(run.inherited()));
  std::ranges::sort(digests_);
}

Lineage::Lineage(const RunConfig& config, const Dataset& data) : Lineage(RunFiles{config.run_dir}) {
  const std::string weights = config.model.weights.value_or("");
  if (!digests_.empty() || !path_exists(weights) || !path_exists(weights_file(weights))) return;
  const ModelFile file(weights_file(weights));
  if (const std::optional<RunFiles> run = RunFiles::of_model(file); run && path_exists(run->examples())) {
    digests_ = ExampleList(read_file(run->examples()), run->examples().string()).trained_digests();
    std::ranges::copy(Lineage(*run).digests_, std::back_inserter(digests_));
  } else {
    // A file without its run's list tells only whether it has met this data, so any of that may have been
    // seen.
    for (const Split* split : data.splits()) {
      if (holds_some_of(*split, file.data_sample()))
        std::ranges::copy(split->digests, std::back_inserter(digests_));
    }
  }
  std::ranges::sort(digests_);
  digests_.erase(std::ranges::unique(digests_).begin(), digests_.end());
}

void Lineage::save(const RunFiles& run) const {
  if (!digests_.empty()) write_file(run.inherited(), bytes_of(digests_));
}

std::vector<bool> Lineage::find_seen(const Split& split) const {
  std::vector<bool> is_seen(split.size());
  for (size_t i = 0; i < split.digests.size(); ++i)
    is_seen[i] = std::ranges::binary_search(digests_, split.digests[i]);
  return is_seen;
}

std::optional<std::string> Lineage::flattery(const Split& split) const {
  const auto seen = std::ranges::count(find_seen(split), true);
  if (seen == 0) return std::nullopt;
  return fmt::format(
      "the run's first weights were trained on {} of the validation images, which flatters the score",
      with_commas(seen));
}

}  // namespace gradus
