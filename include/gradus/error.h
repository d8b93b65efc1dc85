#pragma once

#include <exception>
#include <string>
#include <string_view>

namespace gradus {

/// A mistake in a call, a setting or an input. Its text reads "place: cause\n  fix: advice".
/// Any other failure is a std::runtime_error.
class Error : public std::exception {
 public:
  Error(std::string_view place, std::string_view cause);

  /// This error, with advice on how to mend it.
  [[nodiscard]] Error fix(std::string_view advice) const;
  const char* what() const noexcept override { return text_.c_str(); }

 private:
  std::string text_;
};

}  // namespace gradus
