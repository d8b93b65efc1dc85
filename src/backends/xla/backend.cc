#include "backends/xla/backend.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backends/xla/module.h"
#include "backends/xla/palette.h"
#include "backends/xla/quantizer.h"
#include "backends/xla/text.h"
#include "base/messages.h"
#include "base/text.h"
#include "graph/op_def.h"
#include "runtime/backend.h"

namespace gradus {
namespace xla {
namespace {

/// By the time that such a failure shows, the run has used up the variables.
template <class Wait>
void after_start(Wait wait) {
  try {
    wait();
  } catch (const DeviceMemoryError& lack) {
    throw std::runtime_error(fmt::format(
        "{}\n  fix: free some of it, or lower gpu.memory_fraction to what is free so that steps are "
        "split into micro-batches; the run then goes on from its last checkpoint",
        lack.what()));
  }
}

class XlaBackend : public Backend {
 public:
  XlaBackend(const Devices& devices, std::shared_ptr<ThreadPool> pool, bool quantizes_images)
      : client_(devices.client),
        first_(devices.first),
        devices_(devices.count),
        pool_(std::move(pool)),
        fuses_attention_(client_->has_fused_attention()) {
    if (quantizes_images) packer_ = Quantizer();
  }

  std::unique_ptr<Executable> compile(const Program& program) override;

  Tensor read(int variable) const override {
    const Tensor value(variables_.at(variable).type);
    after_start([&] { client_->download(variables_.at(variable).copies[0], value); });
    return value;
  }
  void write(int variable, const Tensor& value) override {
    Client::Buffers copies(devices_);
    for (int device = 0; device < devices_; ++device)
      copies[device] = client_->upload(value.bytes().data(), element_of(value.type().dtype), value.shape(),
                                       first_ + device);
    variables_[variable] = {value.type(), std::move(copies)};
  }
  void clear(int variable, const TensorType& type) override {
    variables_[variable] = {type, Client::Buffers(devices_)};
  }
  bool is_async() const override { return true; }
  int64_t planned_bytes() const override {
    int64_t bytes = 0;
    for (const auto& [variable, stored] : variables_) bytes += stored.copies[0] ? byte_count(stored.type) : 0;
    return bytes;
  }

  /// Starts a run once its feeds are up, and returns its outputs when the run before it has ended.
  Client::Buffers start(const Client::Compiled& compiled, const Module& module, std::span<const Feed> feeds,
                        size_t outputs, std::span<const Program::Store> stores) {
    std::vector<Client::Launch> launches(devices_);
    for (int device = 0; device < devices_; ++device) {
      Client::Buffers& arguments = launches[device].arguments;
      for (const int feed : module.feeds) arguments.push_back(upload_share(feeds[feed].value, device));
      for (const int variable : module.variables) arguments.push_back(variables_.at(variable).copies[device]);
      launches[device].results.resize(outputs + stores.size());
    }
    try {
      client_->run(compiled, launches, first_);
    } catch (const DeviceMemoryError&) {
      const auto is_lost = [&](const Client::Buffer& argument) { return client_->is_used_up(argument); };
      for (const Client::Launch& launch : launches) {
        if (std::ranges::any_of(launch.arguments, is_lost)) after_start([] { throw; });
      }
      throw;
    }
    for (int device = 0; device < devices_; ++device) {
      for (size_t i = 0; i < stores.size(); ++i)
        variables_.at(stores[i].variable).copies[device] = launches[device].results[outputs + i];
    }
    if (const Client::Event earlier = std::exchange(last_run_, launches[0].done))
      after_start([&] { client_->wait(earlier); });
    launches[0].results.resize(outputs);
    return launches[0].results;
  }

  /// Returns a program's module, whose text has been used up, and what XLA makes of it.
  std::pair<Module, Client::Compiled> build(const Program& program) {
    Module module(program, {devices_, fuses_attention_});
    if (program.results().empty()) return {std::move(module), Client::Compiled()};
    try {
      Client::Compiled compiled = client_->compile(std::exchange(module.text, ""), first_, devices_);
      return {std::move(module), std::move(compiled)};
    } catch (const DeviceMemoryError&) {
      throw;
    } catch (const std::runtime_error& refusal) {
      if (!module.fuses_attention) throw;
      print_warning(
          fmt::format("attention is slower here, without cuDNN's fused call ({:.200})", refusal.what()),
          "install a newer plugin and cuDNN");
      fuses_attention_ = false;
      return build(program);
    }
  }

  const std::shared_ptr<Client>& client() const { return client_; }
  int devices() const { return devices_; }
  std::optional<int64_t> room() const { return client_->devices()[first_].bytes; }

 private:
  struct Stored {
    TensorType type;
    Client::Buffers copies;
  };

  Client::Buffer upload_share(const Tensor& feed, int number) {
    const int device = first_ + number;
    TensorType share = feed.type();
    const bool is_divided = divides_among(share.shape, devices_);
    if (is_divided) share.shape[0] /= devices_;
    const int64_t count = element_count(share.shape);
    const int64_t first = is_divided ? number * count : 0;
    const auto upload_packed = [&](auto& packer) -> Client::Buffer {
      if (!packer.suits(share) || !packer.encode(feed.values().subspan(first, count), share.shape, *pool_))
        return client_->upload(&feed.bytes()[first * kElementBytes], element_of(share.dtype), share.shape,
                               device);
      Client::Compiled& decoder = decoders_[share.shape];
      if (!decoder.module) decoder = client_->compile(packer.decoder(share.shape), first_, 1);
      Client::Launch launch{
          {client_->upload(packer.bytes.data(), "ui8", share.shape, device),
           client_->upload(packer.tables.data(), "f32", {std::ssize(packer.tables)}, device)},
          Client::Buffers(1)};
      client_->run(decoder, {&launch, 1}, device);
      return launch.results[0];
    };
    return std::visit(upload_packed, packer_);
  }

  std::shared_ptr<Client> client_;
  int first_, devices_;
  std::shared_ptr<ThreadPool> pool_;
  std::map<int, Stored> variables_;
  bool fuses_attention_;
  std::variant<Palette, Quantizer> packer_;
  std::map<Shape, Client::Compiled> decoders_;
  Client::Event last_run_;
};

class XlaExecutable : public Executable {
 public:
  XlaExecutable(const Program& program, XlaBackend& backend, std::pair<Module, Client::Compiled> built)
      : backend_(backend),
        module_(std::move(built.first)),
        stores_(program.stores),
        compiled_(std::move(built.second)) {
    if (!compiled_.module) return;
    // Known now, a lack of memory costs no variable.
    int64_t needed = backend.planned_bytes() + compiled_.working_bytes;
    for (const Node& node : program.nodes) {  // This run's feeds, and the next one's.
      if (node.op == &kPlaceholder) needed += 2 * byte_count(node.type) / backend.devices();
    }
    if (const std::optional<int64_t> room = backend.room(); room && needed > *room) {
      throw DeviceMemoryError(fmt::format("the device is out of memory ({} are needed, and it has {})",
                                          in_mebibytes(needed), in_mebibytes(*room)));
    }
  }

  PendingResults run(std::span<const Feed> feeds, std::span<const Tensor> outputs) override {
    if (!compiled_.module) return {};
    return [client = backend_.client(), buffers = backend_.start(compiled_, module_, feeds, outputs.size(),
                                                                 stores_)](std::span<const Tensor> tensors) {
      for (size_t i = 0; i < tensors.size(); ++i)
        after_start([&] { client->download(buffers[i], tensors[i]); });
    };
  }

 private:
  XlaBackend& backend_;
  Module module_;
  std::vector<Program::Store> stores_;
  Client::Compiled compiled_;
};

std::unique_ptr<Executable> XlaBackend::compile(const Program& program) {
  return std::make_unique<XlaExecutable>(program, *this, build(program));
}

}  // namespace
}  // namespace xla

std::shared_ptr<Backend> xla_backend(const xla::Devices& devices, std::shared_ptr<ThreadPool> pool,
                                     bool quantizes_images) {
  return std::make_shared<xla::XlaBackend>(devices, std::move(pool), quantizes_images);
}

}  // namespace gradus
