#pragma once

#include <span>
#include <string>

namespace gradus {

/// A PNG file of finite losses against their rates, on a logarithmic axis. There is at least one.
std::string rate_plot(std::span<const double> rates, std::span<const double> losses);

}  // namespace gradus
