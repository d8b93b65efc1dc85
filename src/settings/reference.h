#pragma once

#include <string>

#include "formats/json.h"

// The table of settings, written out for people and for tools.
namespace gradus {

std::string settings_as_text();
std::string settings_as_markdown();
Json settings_schema();

}  // namespace gradus
