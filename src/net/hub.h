#pragma once

#include "base/files.h"

namespace gradus {

/// Whether it reads as OWNER/MODEL or OWNER/MODEL@REVISION.
bool is_hub_name(const std::string& name);

/// A file of a model on the Hugging Face hub, in the cache that the hub's own client keeps. One that is there
/// already costs no request. A download is checked, and goes on where an earlier one broke off.
fs::path hub_file(const std::string& name, const std::string& file);

}  // namespace gradus
