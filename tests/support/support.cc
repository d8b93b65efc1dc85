#include "support/support.h"

#include <hwy/targets.h>

#include <cmath>
#include <cstdlib>

#include "backends/devices.h"
#include "backends/xla/backend.h"
#include "graph/array.h"

namespace gradus::test {

Tensor random_tensor(const Shape& shape, uint64_t key) { return init::uniform(-1, 1)({f32, shape}, key); }

testing::AssertionResult close(const Tensor& actual, const Tensor& expected, double tolerance) {
  if (actual.type() != expected.type()) {
    return testing::AssertionFailure()
           << to_string(actual.type()) << " is not " << to_string(expected.type());
  }
  const std::vector<double> got = Array::from(actual).values;
  const std::vector<double> wanted = Array::from(expected).values;
  double scale = 1;
  for (const double value : wanted) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
  for (size_t i = 0; i < got.size(); ++i) {
    const bool same = got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]));
    if (same || std::abs(got[i] - wanted[i]) <= tolerance * scale) continue;
    return testing::AssertionFailure() << "element " << i << " of " << to_string(actual.type()) << " is "
                                       << got[i] << ", not " << wanted[i];
  }
  return testing::AssertionSuccess();
}

Value weighted_sum(Value y, uint64_t key) {
  return sum(y * constant(y.graph(), random_tensor(y.shape(), key)));
}

void for_each_instruction_set(const std::function<void(const char*)>& function) {
  for (const int64_t target : {HWY_AVX3, HWY_AVX2, HWY_STATIC_TARGET}) {
    if ((hwy::SupportedTargets() & target) == 0) continue;
    hwy::SetSupportedTargetsForTest(target);
    function(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(0);
  }
}

testing::AssertionResult backends_agree(const std::vector<Shape>& inputs,
                                        const std::function<Value(const Values&)>& build, int threads) {
  const Graph graph;
  Values xs;
  std::vector<Feed> feeds;
  for (const Shape& shape : inputs) {
    xs.push_back(graph.placeholder("x" + std::to_string(xs.size()), {f32, shape}));
    feeds.push_back({xs.back(), random_tensor(shape, xs.size())});
  }
  const Value y = build(xs);
  Values compared = grad(weighted_sum(y), xs);
  compared.push_back(y);
  const std::vector<Fetch> fetches(compared.begin(), compared.end());

  const Results truth = Session(graph, reference_backend()).run(feeds, fetches);
  testing::AssertionResult verdict = testing::AssertionSuccess();
  const auto check = [&](std::shared_ptr<Backend> backend, const char* name) {
    Session session(graph, std::move(backend));
    session.run(feeds, fetches);  // The second run finds the arena dirty.
    const Results results = session.run(feeds, fetches);
    for (size_t i = 0; i < compared.size() && verdict; ++i) {
      verdict = close(results[compared[i]], truth[compared[i]]);
      verdict << (i < xs.size() ? " in the gradient of input " + std::to_string(i) : " in the result")
              << " on " << name;
    }
  };
  for_each_instruction_set([&](const char* name) { check(cpu_backend({threads}), name); });
  if (std::shared_ptr<Backend> xla = xla_under_test()) check(std::move(xla), "XLA");
  return verdict;
}

std::string xla_device() {
  const char* device = std::getenv("GRADUS_TEST_DEVICE");
  return device == nullptr ? "xla" : device;
}

std::shared_ptr<Backend> xla_under_test() {
  if (xla::missing_from_build()) return nullptr;
  static const OpenDevice kDevice = open_device(xla_device(), {});
  return xla_backend(kDevice.xla);
}

std::vector<std::string> backend_names() {
  if (xla::missing_from_build()) return {"cpu", "reference"};
  return {"cpu", "reference", xla_device()};
}

std::shared_ptr<Backend> backend_named(const std::string& name) {
  if (name == xla_device()) return xla_under_test();
  return name == "cpu" ? cpu_backend() : reference_backend();
}

std::string error_of(const std::function<void()>& function) {
  try {
    function();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::temp_directory_path() / "gradus-test-XXXXXX";
  path_ = mkdtemp(name.data());
}

fs::path TemporaryFolder::write(const fs::path& name, std::string_view content) const {
  make_writable_folder((path_ / name).parent_path());
  write_file(path_ / name, content);
  return path_ / name;
}

}  // namespace gradus::test
