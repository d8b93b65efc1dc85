#pragma once

#include <exception>

#include "base/host.h"
#include "base/signals.h"
#include "base/stopwatch.h"
#include "bindings.h"

namespace gradus::python {

/// Python as the trainer's host. An exception of Python's, such as that of Ctrl-C, asks the work to stop, and
/// is raised once that has saved itself.
class Interpreter : public Host {
 public:
  /// Does the work without the GIL.
  template <class Work>
  void run(Work work) {
    try {
      const nb::gil_scoped_release unlocked;
      work();
    } catch (const Stopped&) {
      if (!raised_) throw;
    }
    if (raised_) std::rethrow_exception(raised_);
  }

  /// From within the work.
  template <class Call>
  void call_python(Call call) {
    const nb::gil_scoped_acquire locked;
    try {
      call();
    } catch (const nb::python_error&) {
      if (!raised_) raised_ = std::current_exception();
    }
  }

  void write(Stream stream, std::string_view text) override {
    call_python([&] {
      const nb::bytes bytes(text.data(), text.size());
      nb::module_::import_("gradus._streams")
          .attr("write")(stream == Stream::results ? "stdout" : "stderr", bytes);
    });
  }

  bool wants_stop() override {
    constexpr double kSecondsBetweenLooks = 0.05;  // Another thread may hold the GIL for 5 ms.
    if (!raised_ && since_look_.seconds() >= kSecondsBetweenLooks) {
      call_python([] {
        if (PyErr_CheckSignals() != 0) throw nb::python_error();
        nb::module_::import_("gradus._exit").attr("stop_if_exiting")();
      });
      since_look_ = {};
    }
    return raised_ != nullptr;
  }

 private:
  std::exception_ptr raised_;
  Stopwatch since_look_;
};

}  // namespace gradus::python
