#include "train/observers/wandb_reporter.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <system_error>
#include <thread>
#include <utility>

#include "base/messages.h"
#include "base/signals.h"
#include "base/stopwatch.h"

namespace gradus {
namespace {

constexpr const char* kFollower =
#include "train/observers/wandb_follower.inc"
    ;

constexpr double kLongestWaitSeconds = 30;

/// In a process group of its own, so that it outlives a Ctrl-C and sends what it has.
pid_t spawn(std::vector<std::string> command, int input, const fs::path& log) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, words[0], &actions, &attributes, words.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(input);
  if (failure != 0) throw std::system_error(failure, std::generic_category(), command[0]);
  return child;
}

}  // namespace

WandbReporter::WandbReporter(const RunFiles& files, const Experiment& experiment, const Json& described)
    : EpochObserver(experiment), feed_(files.wandb() / "feed.jsonl"), log_(files.wandb() / "follower.log") {
  if (!experiment.config.wandb.enabled) return;
  try {
    start(experiment.config, described);
  } catch (const std::exception& failure) {
    print_warning(fmt::format("wandb: the run is not reported ({})", failure.what()), "check wandb.python");
  }
}

void WandbReporter::start(const RunConfig& config, const Json& described) {
  const Json opening{
      {"project", config.wandb.project}, {"name", config.wandb.run_name}, {"config", described}};
  make_writable_folder(feed_.parent_path());
  write_file(feed_, opening.dump() + "\n");

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  pipe_ = ends[1];
  follower_ = spawn({config.wandb.python, "-c", kFollower, fs::absolute(feed_).string()}, ends[0], log_);
}

void WandbReporter::on_epoch(int64_t epoch, const Json& metrics) {
  if (is_following()) append_to_file(feed_, Json{{"epoch", epoch}, {"metrics", metrics}}.dump() + "\n");
}

void WandbReporter::finish() {
  if (!is_following()) return;
  append_to_file(feed_, "{\"complete\": true}\n");
  close_pipe();
  for (const Stopwatch watch; is_following(); std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    if (watch.seconds() < kLongestWaitSeconds && !stop_requested()) continue;
    return print_warning(fmt::format("wandb: its client is not done, and goes on as process {}", follower_),
                         "let it finish before this machine stops");
  }
}

bool WandbReporter::is_following() {
  int status = 0;
  if (follower_ == 0 || waitpid(follower_, &status, WNOHANG) == 0) return follower_ != 0;
  follower_ = 0;
  if (status != 0) print_warning("wandb: its client failed", fmt::format("{} says why", log_.string()));
  return false;
}

void WandbReporter::close_pipe() {
  if (pipe_ >= 0) close(std::exchange(pipe_, -1));
}

}  // namespace gradus
