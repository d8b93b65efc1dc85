#include "formats/row_reader.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "formats/images/formats.h"
#include "formats/json_reader.h"

namespace gradus {
namespace {

constexpr int64_t kObjectsWithKeys = 1000;
/// A list is parsed whole, into several times its size.
constexpr int64_t kLongestJsonList = 256 << 20;

}  // namespace

RowReader::RowReader(std::string_view text, char syntax, std::string source)
    : csv_(text, syntax, source), rest_(text), syntax_(syntax), source_(std::move(source)) {
  if (syntax != kJson || !trim(text).starts_with('[')) return;
  if (std::ssize(text) > kLongestJsonList)
    throw error(source_, "is a JSON list of over {}", in_mebibytes(kLongestJsonList))
        .fix("save it as JSON Lines");
  list_ = std::make_shared<const nlohmann::json>(parse_json(text));
  if (list_->is_discarded()) throw Error(source_, json_fault(text)).fix("export it again");
}

bool RowReader::next(CsvRow& row) {
  if (syntax_ == kJson) return next_values(row);
  return syntax_ == kSpaces ? next_words(row) : csv_.next(row);
}

bool RowReader::next_line(std::string_view& line) {
  for (line = {}; line.empty() && !rest_.empty(); ++line_) {
    const size_t end = std::min(rest_.find_first_of("\r\n"), rest_.size());
    line = trim(rest_.substr(0, end));
    rest_.remove_prefix(std::min(rest_.size(), end + (rest_.substr(end).starts_with("\r\n") ? 2 : 1)));
  }
  return !line.empty();
}

bool RowReader::next_words(CsvRow& row) {
  std::string_view line;
  do {
    if (!next_line(line)) return false;
  } while (line.starts_with('#'));
  row = {line_};
  const char* start = line.data();
  bool has_picture = false;
  while (!line.empty()) {
    if (row.fields.size() == CsvReader::kMaxFields) {
      throw error(fmt::format("{}:{}", source_, line_), "has over {} fields",
                  with_commas(CsvReader::kMaxFields))
          .fix("put each row on a line of its own");
    }
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    line = trim(line.substr(word.size()));
    row.fields.emplace_back(word);
    if (has_picture || !is_picture_name(word)) continue;
    // A path may have spaces. It starts the line, or in a list whose labels come first, it follows one word.
    has_picture = true;
    const bool is_last = line.empty() && row.fields.size() > 1 && !starts_with_path_;
    starts_with_path_ |= !line.empty();
    const std::string_view from(start + (is_last ? row.fields[0].size() : 0), word.end());
    row.fields.resize(is_last ? 1 : 0);
    row.fields.emplace_back(trim(from));
  }
  return true;
}

bool RowReader::next_object(nlohmann::json& object) {
  std::string_view line;
  if (list_ ? line_ == std::ssize(*list_) : !next_line(line)) return false;
  object = list_ ? (*list_)[line_++] : parse_json(line);
  if (object.is_object()) return true;
  throw error(source_, "{} {} is not a JSON object of at most {} levels", list_ ? "item" : "line", line_,
              kDeepestJson)
      .fix(R"(write each picture as in {"file": "1.jpg", "label": "cat"})");
}

bool RowReader::next_values(CsvRow& row) {
  nlohmann::json object;
  if (keys_.empty()) {
    std::set<std::string> keys;
    RowReader ahead = *this;
    for (int64_t i = 0; i < kObjectsWithKeys && ahead.next_object(object); ++i) {
      for (const auto& item : object.items()) keys.insert(item.key());
    }
    if (keys.size() > CsvReader::kMaxFields)
      throw error(source_, "has over {} keys", with_commas(CsvReader::kMaxFields))
          .fix("give each picture an object");
    keys_.assign(keys.begin(), keys.end());
    row = {0, keys_};
    return !keys_.empty();
  }
  if (!next_object(object)) return false;
  row = {line_};
  for (const std::string& key : keys_) {
    const nlohmann::json& value = object[key];
    const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
    row.fields.push_back(value.is_null() ? "" : text);
  }
  return true;
}

}  // namespace gradus
