#pragma once

#include <cstdint>
#include <optional>

namespace gradus {

/// Means over some examples. Steps and epochs count from 1.
struct Report {
  enum class Kind : uint8_t { step, train, eval };

  Kind kind = Kind::step;
  int64_t step = 0;
  int64_t epoch = 0;
  double loss = 0;
  double accuracy = 0;
  int64_t examples = 0;
  std::optional<double> learning_rate;
  std::optional<double> gradient_norm;
};

/// Watches a run. All that a run shows or records is one of these.
class Observer {
 public:
  virtual ~Observer() = default;
  /// After each step, with the number of steps done and the examples in the last.
  virtual void on_step(int64_t /*step*/, int64_t /*examples*/) {}
  virtual void on_report(const Report& report) = 0;
};

}  // namespace gradus
