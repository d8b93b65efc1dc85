#pragma once

#include <memory>
#include <span>

#include "backends/xla/plugin.h"
#include "gradus/tensor.h"

namespace gradus::xla {

/// A plugin's client, which computes on its first device. What it makes must not outlive it.
class Client {
 public:
  using Buffer = std::shared_ptr<void>;
  using Compiled = std::shared_ptr<void>;
  struct Device {
    std::string kind;
    std::optional<int64_t> bytes;  ///< That the client may use.
  };

  /// One that is open already, if there is one for the same plugin and options. The last holder closes it,
  /// which frees the device's memory.
  static std::shared_ptr<Client> open(const Plugin& plugin);

  virtual ~Client() = default;
  virtual std::vector<Device> devices() const = 0;
  virtual Compiled compile(std::string text) = 0;
  virtual Buffer upload(const Tensor& tensor) = 0;
  /// Waits until the buffer has been computed.
  virtual void download(const Buffer& buffer, const Tensor& tensor) = 0;
  /// Returns at once. The arguments that the module donates are then used up.
  virtual std::vector<Buffer> run(const Compiled& module, std::span<const Buffer> arguments,
                                  size_t results) = 0;
};

/// Why this build can open none, or nothing. It needs PJRT's header, which comes from a package.
std::optional<std::string> missing_from_build();

}  // namespace gradus::xla
