#pragma once

#include "settings/types.h"

// The keys of the config files of UpStride's classification-api, which have a nested and a flat layout.
namespace gradus::upstride {

struct Key {
  std::string name;
  SettingType type;
  Json fallback;     ///< Null where there is none, or the translation has its own.
  std::string flat;  ///< What the flat layout calls it, if something else.
};

const std::vector<Key>& keys();
/// By either of its names, or null.
const Key* find_key(std::string_view name);
/// Whether keys lie under it, as under "dataloader".
bool is_section(std::string_view name);
/// By its first name: whether it is one of those that only the search trainer has.
bool is_search_key(std::string_view name);

}  // namespace gradus::upstride
