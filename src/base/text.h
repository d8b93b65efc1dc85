#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gradus {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
/// The lines of a text, whether they end in LF, CRLF or CR.
std::vector<std::string_view> split_lines(std::string_view text);

bool is_utf8(std::string_view text);
/// One line that is safe to show on a terminal: control characters and stray bytes become \xNN.
std::string printable(std::string_view text);

/// The whole text as a number, in any locale.
std::optional<double> parse_number(std::string_view text);
std::optional<int64_t> parse_integer(std::string_view text);

/// From "512MiB", "1.5 GB" or "2g". As in Docker and Slurm, K, M, G and T alone are powers of 1024.
std::optional<int64_t> parse_bytes(std::string_view text);

/// From "90s", "10min" or "1.5 h".
std::optional<double> parse_seconds(std::string_view text);

/// "824,458"
std::string with_commas(int64_t number);
/// "1 example", "1,024 examples"
std::string counted(int64_t count, std::string_view noun);
/// "a", "b", "c" and 4 more
std::string some_of(const std::vector<std::string>& names);
/// "12 s", "7 min", "2.5 h"
std::string rough_duration(double seconds);
/// "31 MiB"
std::string in_mebibytes(int64_t bytes);

/// The number of insertions, deletions, replacements and swaps of neighbours between two words.
int edit_distance(std::string_view a, std::string_view b);
/// Whether a word could be a slip for another: about one letter in three differs, and at most three.
bool is_close(std::string_view word, std::string_view other);
/// "did you mean NAME? " for the nearest candidate, whatever its case. Empty unless that is close.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates);
/// The text as one word of a shell's command, quoted if it needs that.
std::string shell_word(std::string_view text);

}  // namespace gradus
