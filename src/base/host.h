#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace gradus {

enum class Stream : uint8_t { results, remarks };

/// A program that calls the trainer, such as Python. While one lives, it takes the place of stdout, stderr
/// and signals for the thread that made it.
class Host {
 public:
  Host();
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  virtual ~Host();

  /// That of this thread, or null.
  static Host* current();

  virtual void write(Stream stream, std::string_view text) = 0;
  /// Asked after every step. Once true, it stays so.
  virtual bool wants_stop() = 0;

 private:
  friend int64_t own_peak_bytes();
  Host* outer_;
  int64_t earlier_peak_;
};

/// The process's peak of resident memory, unless it is one that a host has reached before its call.
int64_t own_peak_bytes();

/// For a path that is used all through a run. It is absolute under a host, which may change its working
/// folder.
std::filesystem::path lasting(const std::filesystem::path& path);

}  // namespace gradus
