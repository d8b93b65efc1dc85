#include "backends/xla/backend.h"

#include "backends/xla/module.h"
#include "base/shape.h"
#include "runtime/backend.h"

namespace gradus {
namespace xla {
namespace {

class XlaBackend : public Backend {
 public:
  explicit XlaBackend(std::shared_ptr<Client> client) : client_(std::move(client)) {}

  std::unique_ptr<Executable> compile(const Program& program) override;

  Tensor read(int variable) const override {
    const Tensor value(variables_.at(variable).type);
    client_->download(variables_.at(variable).buffer, value);
    return value;
  }
  void write(int variable, const Tensor& value) override {
    variables_[variable] = {value.type(), client_->upload(value)};
  }
  int64_t planned_bytes() const override {
    int64_t bytes = 0;
    for (const auto& [variable, stored] : variables_) bytes += byte_count(stored.type);
    return bytes;
  }

  Client& client() const { return *client_; }
  Client::Buffer& buffer(int variable) { return variables_.at(variable).buffer; }

 private:
  struct Stored {
    TensorType type;
    Client::Buffer buffer;
  };

  std::shared_ptr<Client> client_;
  std::map<int, Stored> variables_;
};

class XlaExecutable : public Executable {
 public:
  XlaExecutable(const Program& program, XlaBackend& backend)
      : backend_(backend), module_(program), stores_(program.stores) {
    if (!program.results().empty()) compiled_ = backend.client().compile(std::move(module_.text));
  }

  void run(std::span<const Feed> feeds, std::span<const Tensor> outputs) override {
    if (!compiled_) return;
    Client& client = backend_.client();
    std::vector<Client::Buffer> arguments;
    arguments.reserve(module_.feeds.size() + module_.variables.size());
    for (const int feed : module_.feeds) arguments.push_back(client.upload(feeds[feed].value));
    for (const int variable : module_.variables) arguments.push_back(backend_.buffer(variable));
    const std::vector<Client::Buffer> results =
        client.run(compiled_, arguments, outputs.size() + stores_.size());
    for (size_t i = 0; i < stores_.size(); ++i)
      backend_.buffer(stores_[i].variable) = results[outputs.size() + i];
    for (size_t i = 0; i < outputs.size(); ++i) client.download(results[i], outputs[i]);
  }

 private:
  XlaBackend& backend_;
  Module module_;
  std::vector<Program::Store> stores_;
  Client::Compiled compiled_;
};

std::unique_ptr<Executable> XlaBackend::compile(const Program& program) {
  return std::make_unique<XlaExecutable>(program, *this);
}

}  // namespace
}  // namespace xla

std::shared_ptr<Backend> xla_backend(std::shared_ptr<xla::Client> client) {
  return std::make_shared<xla::XlaBackend>(std::move(client));
}

}  // namespace gradus
