#pragma once

#include <memory>
#include <span>

#include "backends/xla/plugin.h"
#include "gradus/tensor.h"

namespace gradus::xla {

/// A plugin's client. Where a device lacks memory, its calls throw a DeviceMemoryError.
class Client : public std::enable_shared_from_this<Client> {
 public:
  using Buffer = std::shared_ptr<void>;  ///< It keeps the client open, as does an Event.
  using Buffers = std::vector<Buffer>;
  using Event = std::shared_ptr<void>;
  struct Compiled {
    std::shared_ptr<void> module;  ///< It must not outlive the client.
    int64_t working_bytes = 0;     ///< What a run needs on a device beside its arguments.
  };
  struct Device {
    std::string kind;
    std::optional<int64_t> bytes;  ///< That the client may use.
    int number = 0;                ///< As its driver counts.
  };
  /// One device's part in a run.
  struct Launch {
    Buffers arguments, results;
    Event done;
  };

  /// One that is open already, if there is one for the same plugin and options. The last holder closes it,
  /// which frees the devices' memory.
  static std::shared_ptr<Client> open(const Plugin& plugin);

  virtual ~Client() = default;
  virtual std::vector<Device> devices() const = 0;
  virtual bool has_fused_attention() const = 0;
  /// For so many devices from the first on. What has been compiled for one runs on any.
  virtual Compiled compile(const std::string& text, int first, int devices) = 0;
  /// The elements are "f32", "i32" or "ui8". They are free again on return.
  virtual Buffer upload(const void* data, std::string_view element, const Shape& shape, int device) = 0;
  /// Fills in the results, of which each launch has as many as the module, and returns before they are
  /// computed. The arguments that the module donates are then used up. A single launch is on that device.
  virtual void run(const Compiled& compiled, std::span<Launch> launches, int device) = 0;
  virtual bool is_used_up(const Buffer& buffer) const = 0;
  virtual void wait(const Event& event) = 0;
  /// Waits until the buffer has been computed.
  virtual void download(const Buffer& buffer, const Tensor& tensor) = 0;
};

/// Why this build can open none, or nothing. It needs PJRT's header, which comes from a package.
std::optional<std::string> missing_from_build();

}  // namespace gradus::xla
