#include "train/step/norm_statistics.h"

#include "ops/normalization.h"

namespace gradus {

StatisticsMeter::StatisticsMeter(const Scope& scope, Value images, Value present)
    : images_(images), present_(present) {
  for (const RunningStatistic& statistic : ScopeTree::of(scope).statistics) {
    names_.push_back(statistic.variable.name());
    batch_values_.push_back(batch_mean(statistic.batch_stats, statistic.variable.shape()));
  }
}

NormStatistics StatisticsMeter::measure(Session& session, const std::function<const Batch*()>& next) const {
  const std::vector<Fetch> fetches(batch_values_.begin(), batch_values_.end());
  NormStatistics means;
  std::map<std::string, double> counts;
  while (const Batch* batch = fetches.empty() ? nullptr : next()) {
    if (batch->bad_files == batch->size()) continue;
    const Results results = session.run({{images_, batch->images}, {present_, batch->present}}, fetches);
    for (size_t layer = 0; layer < names_.size(); ++layer) {
      const std::vector<float> values = results[batch_values_[layer]].to_vector();
      std::vector<double>& mean = means.try_emplace(names_[layer], values.size()).first->second;
      const double count = ++counts[names_[layer]];
      for (size_t i = 0; i < values.size(); ++i) mean[i] += (values[i] - mean[i]) / count;
    }
  }
  return means;
}

}  // namespace gradus
