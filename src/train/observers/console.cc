#include "train/observers/console.h"

#include <fmt/format.h>

#include <cmath>

#include "base/messages.h"
#include "base/text.h"

namespace gradus {
namespace {

std::string as_clock(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

Console::Console(int64_t steps_done, int64_t steps)
    : first_step_(steps_done), steps_(steps), on_terminal_(shows_status()) {}

Console::~Console() { show_status(""); }

void Console::on_step(const Position& at, const StepResult& /*result*/) {
  const int64_t step = at.step + 1;
  examples_ += at.count;
  const double seconds = watch_.seconds();
  if (!on_terminal_ || seconds < next_drawing_) return;
  next_drawing_ = seconds + 0.1;
  const double done = static_cast<double>(step) / static_cast<double>(steps_);
  bar_ = fmt::format(
      "[{:<20}] step {}/{}, {} images/s, {} left", std::string(static_cast<size_t>(20 * done), '='), step,
      steps_, with_commas(std::llround(static_cast<double>(examples_) / seconds)),
      as_clock(seconds * static_cast<double>(steps_ - step) / static_cast<double>(step - first_step_)));
  show_status(bar_);
}

void Console::on_report(const Report& report) {
  const bool is_step = report.kind == Report::Kind::step;
  if (!is_step && !report.pass.empty()) return;  // A search has lines of its own.
  const std::optional<double> precision = report.mean_average_precision();
  print_line(fmt::format("{} {}: {}, loss: {:.4f}, accuracy: {:.2f}{}",
                         report.kind == Report::Kind::eval ? "eval" : "train", is_step ? "steps" : "epoch",
                         is_step ? report.step : report.epoch, std::isnan(report.loss) ? NAN : report.loss,
                         100 * report.accuracy,
                         precision ? fmt::format(", mean average precision: {:.2f}", 100 * *precision) : ""));
  show_status(bar_);
}

}  // namespace gradus
