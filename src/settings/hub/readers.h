#pragma once

#include <nlohmann/json.hpp>

#include "settings/hub/config.h"

// Each reader throws a Json::exception where a field is missing or has the wrong type.
namespace gradus {

/// An object in one of the hub's files. It notes each field that is asked for, so that a fault can be placed.
struct HubObject {
  struct Field {
    std::string file, key;
  };

  const Json& at(const std::string& key) const { return asked_for(key).at(key); }
  HubObject object_at(const std::string& key) const { return {at(key), file, latest}; }
  template <class Value>
  Value value(const std::string& key, const Value& usual) const {
    return asked_for(key).value(key, usual);
  }
  const Json& asked_for(const std::string& key) const {
    latest = {file, key};
    return json;
  }

  const Json& json;
  std::string file;
  Field& latest;
};

/// For a transformer whose weights have no classifier.
inline constexpr int64_t kPatchesAcross = 14;

void read_timm_config(const HubObject& json, HubConfig& config);
void read_transformers_config(const HubObject& json, const HubObject& preprocessor, HubConfig& config);

/// A side in pixels. One that is out of range stays so, and does not overflow.
int64_t side_in(const Json& number);

}  // namespace gradus
