#pragma once

#include "data/layout/table.h"
#include "gradus/error.h"

namespace gradus {

/// What the columns of a table beside its files stand for: by the settings, by their headings, or by their
/// values.
struct TableColumns {
  /// `known` are classes that are known already, such as those of the training folders.
  TableColumns(const Table& table, const SourceOptions& options, const Names& known);

  /// A row's label as it is written. One-hot columns give a JSON list. Nothing if one of those is neither 0
  /// nor 1.
  std::optional<std::string> label_of(const Table& table, const CsvRow& row) const;
  /// Empty without such a column.
  std::string split_of(const CsvRow& row) const;

  enum class Kind : uint8_t {
    text,     ///< One column.
    one_hot,  ///< A column for each class.
    words,    ///< All the words after the file, in a list with spaces.
  };
  Kind kind = Kind::text;
  std::vector<size_t> labels;    ///< Empty if no column is left, or if it is not clear which.
  std::optional<Error> refusal;  ///< Set if there are no labels.
  bool is_unclear = false;
  /// Whether a column has been taken for the labels only because no other was left.
  bool is_guess = false;
  bool has_minus_ones = false;  ///< Whether one-hot columns have -1 in place of 0.
  std::optional<size_t> split, group;
  /// For a column such as is_valid, the splits of false and of true.
  std::optional<std::pair<std::string, std::string>> by_flag;
  Names unused;
};

}  // namespace gradus
