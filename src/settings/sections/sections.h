#pragma once

#include "settings/run_config.h"

// The rows of the table of settings, one file a subject.
namespace gradus {

std::vector<Setting> run_settings(SettingValues& config);
std::vector<Setting> model_settings(SettingValues& config);
std::vector<Setting> data_settings(SettingValues& config);
std::vector<Setting> optimizer_settings(SettingValues& config);
std::vector<Setting> loss_settings(SettingValues& config);
std::vector<Setting> search_settings(SettingValues& config);
std::vector<Setting> output_settings(SettingValues& config);
std::vector<Setting> monitoring_settings(SettingValues& config);

namespace setting_type {
inline SettingType fraction() { return number({.most = 1, .below_most = true}); }
inline SettingType positive() { return number({.above_least = true}); }
}  // namespace setting_type

}  // namespace gradus
