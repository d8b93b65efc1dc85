#include "settings/run_config.h"

#include "base/table.h"
#include "optim/catalog.h"
#include "settings/parameter_groups.h"
#include "settings/sections/sections.h"

namespace gradus {
namespace {

std::vector<Setting> rows_of(SettingValues& values) {
  std::vector<Setting> all;
  for (const auto section : {run_settings, model_settings, data_settings, optimizer_settings, loss_settings,
                             search_settings, output_settings, monitoring_settings}) {
    for (Setting& setting : section(values)) all.push_back(std::move(setting));
  }
  return all;
}

}  // namespace

const std::vector<Setting>& setting_table() {
  static SettingValues never_assigned;
  static const std::vector<Setting> kTable = rows_of(never_assigned);
  return kTable;
}

RunConfig::RunConfig(Settings values, Shape model_image)
    : settings(std::move(values)), image(std::move(model_image)) {
  const std::vector<Setting> rows = rows_of(*this);
  for (const Setting& row : rows) row.member.assign(row.fallback);
  search.optimizer = optimizer;
  search.schedule = schedule;
  for (const Setting& row : rows) row.member.assign(settings.get(row.name));
  optimizer.groups = parameter_groups_of(optimizer);

  if (search.optimizer.epsilon == optim::Epsilon().value)
    search.optimizer.epsilon = find_named(optim::optimizers(), search.optimizer.name)->epsilon;
  search.schedule.name = "warmup_cosine";
  search.schedule.interval = "epoch";
  search.schedule.final_learning_rate = 1e-6 * search.optimizer.learning_rate;
  search.schedule.min_learning_rate = 1e-7;
}

}  // namespace gradus
