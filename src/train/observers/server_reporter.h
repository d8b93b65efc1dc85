#pragma once

#include <atomic>

#include "net/http.h"
#include "net/outbox.h"
#include "train/observers/epoch_observer.h"
#include "train/storage/run_files.h"

namespace gradus {

/// Reports a run to the monitoring server, if the settings name one. docs/monitoring.md has the calls. They
/// are made in order, on a thread of their own, and one that fails costs a warning.
class ServerReporter : public EpochObserver {
 public:
  /// Starts on the registration of the described run, and on the model's size.
  ServerReporter(RunFiles files, const Experiment& experiment, const Json& described);

  /// Whether the registration was refused for its credentials.
  bool ends_run() const override { return is_refused_; }
  void throw_if_refused() const;
  /// Sends the exported files, if there are any and the settings ask for that, and waits for the calls that
  /// are left.
  void finish(const std::vector<fs::path>& exported);

 private:
  void on_epoch(int64_t epoch, const Json& metrics) override;

  // These run on the outbox's thread.
  void register_run(const Json& body);
  void put(std::string_view what, std::string_view route, const Json& body);
  void upload(const std::vector<fs::path>& exported);
  HttpRequest request_to(std::string_view method, const std::string& route) const;
  bool may_report() const;
  void send(std::string_view what, const HttpRequest& request);

  const RunConfig config_;
  const RunFiles files_;
  std::string url_;
  std::string id_;
  std::string last_warning_;
  std::atomic<bool> is_refused_ = false;
  std::optional<Outbox> outbox_;  // Last, so that its thread ends first.
};

}  // namespace gradus
