#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

#include "base/files.h"
#include "gradus/gradus.h"

namespace gradus::test {

using testing::ElementsAre;
using testing::HasSubstr;

/// Uniform in (-1, 1).
Tensor random_tensor(const Shape& shape, uint64_t key);

/// Whether no element is further off than `tolerance` times the largest expected one, or times 1.
testing::AssertionResult close(const Tensor& actual, const Tensor& expected, double tolerance = 2e-5);

/// A computation on the given inputs gives the same on the CPU back end, with each instruction set that
/// this machine has, and on XLA, as on the reference. The gradients of its inputs are compared too.
testing::AssertionResult backends_agree(const std::vector<Shape>& inputs,
                                        const std::function<Value(const Values&)>& build, int threads = 2);

/// A scalar that depends on each element of y with a weight of its own.
Value weighted_sum(Value y, uint64_t key = 99);

/// Calls the function with the kernels held to each instruction set in turn.
void for_each_instruction_set(const std::function<void(const char* name)>& function);

/// The device of the XLA back end's tests: GRADUS_TEST_DEVICE, such as "gpu", or else "xla", the CPU plugin.
std::string xla_device();
/// A back end on that device. Null in a build without PJRT's header, such as the sanitizers'.
std::shared_ptr<Backend> xla_under_test();
/// "cpu", "reference", and xla_device() if the build has XLA.
std::vector<std::string> backend_names();
std::shared_ptr<Backend> backend_named(const std::string& name);

/// The text of the Error that the function throws.
std::string error_of(const std::function<void()>& function);

/// A test that runs once on each back end. The macro below declares a suite of them.
class OnEachBackend : public testing::TestWithParam<std::string> {
 protected:
  Session open() const { return Session(graph, backend_named(GetParam())); }
  std::vector<float> eval(Value value) const { return open().eval(value).to_vector(); }
  Graph graph;
};
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name.
#define GRADUS_ON_EACH_BACKEND(suite)                                         \
  using suite = test::OnEachBackend;                                          \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(test::backend_names()), \
                           [](const auto& info) { return info.param; })
// NOLINTEND(bugprone-macro-parentheses)

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { fs::remove_all(path_); }

  const fs::path& path() const { return path_; }
  fs::path write(const fs::path& name, std::string_view content) const;

 private:
  fs::path path_;
};

}  // namespace gradus::test
