#pragma once

#include <set>

#include "data/layout/table_columns.h"
#include "data/sources/picture_files.h"

namespace gradus {

/// Gathers the rows of one table or of several, and makes splits of them.
class TableRows {
 public:
  /// The split of a picture whose row and table name none. It may be empty.
  using SplitOfFile = std::function<std::string(std::string_view file)>;

  /// Labels are numbered in `classes`. Notes and warnings go to the data set.
  TableRows(PictureFinder& finder, const SourceOptions& options, Numbering& classes, Dataset& dataset)
      : finder_(finder), options_(options), classes_(classes), dataset_(dataset) {}

  /// `split` is that of rows that name none. It may be empty.
  void read(const Table& table, const TableColumns& columns, const std::string& split,
            const SplitOfFile& split_of_file = {});
  /// Fills in the data set's training and validation splits. Throws one Error for all faulty rows.
  void deal();
  /// The same for the rows of one split, whose classes must be known already.
  Split take_split(const std::string& name);
  bool has_file_in(std::string_view folder) const;

 private:
  struct Row {
    int32_t source, line;
    int32_t cell;    ///< Its label as it is written, in `cells_`.
    int32_t split;   ///< In `splits_`.
    int32_t folder;  ///< For a file that had to be searched for, the folder in its cell; else -1.
    int64_t bytes;
    uint64_t group;  ///< 0 for none.
  };
  using Wanted = std::function<bool(const std::string& split)>;

  void add(CsvRow& row, const Table& table, const TableColumns& columns, const std::string& split,
           const SplitOfFile& split_of_file);
  /// role_in, without working it out for each row.
  SplitRole role_named(const std::string& split);
  void fault(int32_t source, int64_t line, std::string_view cause, std::string_view fix);
  void missing(int32_t source, int64_t line, std::string_view file);
  void throw_if_faulty() const;
  void sort_rows();
  void read_cells();
  const std::string& cell_of(const Row& row) const { return cells_.names[row.cell]; }
  Split make_split(const Wanted& is_wanted, std::string origin, const std::set<std::string>& allowed);
  std::vector<int32_t> labels_of(const Row& row, const std::set<std::string>& allowed);

  PictureFinder& finder_;
  const SourceOptions& options_;
  Numbering& classes_;
  Dataset& dataset_;
  Names sources_;
  PackedNames files_;
  std::vector<Row> rows_;
  std::vector<std::vector<int32_t>> by_file_;  ///< The rows of each file, in the order of the files' names.
  Numbering cells_, splits_, folders_;
  std::vector<Names> lists_;  ///< The labels in each cell.
  std::map<std::string, SplitRole> roles_;
  std::set<int32_t> exact_folders_;
  Names one_hot_classes_;
  bool are_splits_inferred_ = false;
  int64_t repeated_ = 0;
  int64_t fault_count_ = 0;
  int32_t faulty_source_ = 0;
  Names causes_, fixes_;
};

}  // namespace gradus
