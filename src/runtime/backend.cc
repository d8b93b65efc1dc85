#include "runtime/backend.h"

#include <algorithm>

namespace gradus {

namespace {

class BackendWithPass : public Backend {
 public:
  BackendWithPass(std::shared_ptr<Backend> backend, ProgramPass pass)
      : backend_(std::move(backend)), pass_(pass) {}

  std::unique_ptr<Executable> compile(const Program& program) override {
    return backend_->compile(pass_(program));
  }
  Tensor read(int variable) const override { return backend_->read(variable); }
  void write(int variable, const Tensor& value) override { backend_->write(variable, value); }
  void clear(int variable, const TensorType& type) override { backend_->clear(variable, type); }
  bool is_async() const override { return backend_->is_async(); }
  int64_t planned_bytes() const override { return backend_->planned_bytes(); }
  Footprint footprint(const Program& program) const override { return backend_->footprint(pass_(program)); }

 private:
  std::shared_ptr<Backend> backend_;
  ProgramPass pass_;
};

}  // namespace

std::shared_ptr<Backend> with_pass(std::shared_ptr<Backend> backend, ProgramPass pass) {
  return std::make_shared<BackendWithPass>(std::move(backend), pass);
}

void HostBackend::write(int variable, const Tensor& value) {
  const Tensor& stored = variables_.try_emplace(variable, value.type()).first->second;
  std::ranges::copy(value.bytes(), stored.bytes().begin());
}

int64_t HostBackend::planned_bytes() const {
  int64_t bytes = 0;
  for (const auto& [variable, tensor] : variables_) bytes += std::ssize(tensor.bytes());
  return bytes;
}

}  // namespace gradus
