#include "base/error.h"

#include "base/text.h"

namespace gradus {

Error::Error(std::string_view place, std::string_view cause)
    : text_(printable(fmt::format("{}: {}", place, cause))) {}

Error Error::fix(std::string_view advice) const {
  Error advised = *this;
  advised.text_ += "\n  fix: " + printable(advice);
  return advised;
}

}  // namespace gradus
