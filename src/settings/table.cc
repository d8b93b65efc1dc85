#include "settings/table.h"

#include "settings/sections/sections.h"

namespace gradus {

const std::vector<Setting>& setting_table() {
  static const std::vector<Setting> kTable = [] {
    std::vector<Setting> all;
    for (const auto section : {run_settings, model_settings, data_settings, optimizer_settings, loss_settings,
                               search_settings, output_settings, monitoring_settings}) {
      for (Setting& setting : section()) all.push_back(std::move(setting));
    }
    return all;
  }();
  return kTable;
}

}  // namespace gradus
