#pragma once

#include "settings/hub/config.h"

// Each reader throws a Json::exception where a field is missing or has the wrong type.
namespace gradus {

/// For a transformer whose weights have no classifier.
inline constexpr int64_t kPatchesAcross = 14;

void read_timm_config(const Json& json, HubConfig& config);
void read_transformers_config(const Json& json, const Json& preprocessor, HubConfig& config);

/// A side in pixels. One that is out of range stays so, and does not overflow.
int64_t side_in(const Json& number);

}  // namespace gradus
