#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gradus {

/// The words after a command: `--name=value`, `--name value`, bare `--name`, and plain words.
/// A command takes what it knows, and what is left is an error or a setting.
class Arguments {
 public:
  struct Option {
    std::string name;
    std::optional<std::string> value;
    std::vector<std::string> more;  ///< The words after the value, where options take lists.

    std::vector<std::string> values() const;
  };

  /// `switches` are the options that never take the next word as their value. With `takes_lists`, an option
  /// takes all the words up to the next one, as in argparse.
  Arguments(std::span<const std::string> words, std::span<const std::string_view> switches,
            bool takes_lists = false);

  bool takes_lists() const { return takes_lists_; }
  /// Those that have not been taken.
  const std::vector<Option>& options() const { return options_; }
  bool take_switch(std::string_view name);
  /// The value of each use of the option, in order.
  std::vector<std::string> take_values(std::string_view name);
  /// That of its last use.
  std::optional<std::string> take_value(std::string_view name);
  /// The same, where it must be a whole number from 1.
  std::optional<int64_t> take_count(std::string_view name);
  std::vector<Option> take_options();
  std::optional<std::string> take_word();
  /// Throws, naming `what`, if there is none.
  std::string expect_word(std::string_view what);
  /// Throws if anything was not taken.
  void expect_end() const;

 private:
  bool takes_lists_;
  std::vector<Option> options_;
  std::vector<std::string> words_;
};

}  // namespace gradus
