#pragma once

#include "settings/table.h"

// The rows of the table of settings, one file a subject.
namespace gradus {

std::vector<Setting> run_settings();
std::vector<Setting> model_settings();
std::vector<Setting> data_settings();
std::vector<Setting> optimizer_settings();
std::vector<Setting> loss_settings();
std::vector<Setting> search_settings();
std::vector<Setting> output_settings();
std::vector<Setting> monitoring_settings();

namespace setting_type {
inline SettingType fraction() { return number({.most = 1, .below_most = true}); }
inline SettingType positive() { return number({.above_least = true}); }
}  // namespace setting_type

}  // namespace gradus
