#pragma once

#include <optional>

#include "data/dataset.h"

// Choosing a source's splits by name, and parts of them, in the notation of TensorFlow Datasets.
namespace gradus {

/// Such as train, train[:80%] or test[-100:].
struct SplitChoice {
  /// Below 0, it counts from the end.
  struct Bound {
    double number = 0;
    bool is_percent = false;
  };

  /// Nothing if it is written in another way.
  static std::optional<SplitChoice> parse(std::string_view text);
  /// The first example, and the one after the last.
  std::pair<int64_t, int64_t> range(int64_t size) const;

  std::string name;  ///< Empty for the source's own choice.
  Bound from;
  Bound to{100, true};
};

struct SplitChoices {
  SplitChoice train, validation;
};

/// The one of the names that is wanted, or an empty one. Case does not count, nor train against training,
/// val against valid or validation, test against testing, unless the name itself is there.
std::string find_split(const std::vector<std::string>& names, const std::string& wanted);
/// The same, but it throws an Error that lists the names.
std::string expect_split(std::string_view place, const std::vector<std::string>& names,
                         const std::string& wanted);

/// For a source that is read whole: puts the chosen splits in the two places. The first is named train.
void pick_splits(Dataset& dataset, std::string_view place, const SplitChoices& choices,
                 const std::string& second_name = "test");

/// Files lie sorted by class, so their slices are taken from an order that their names decide at random.
enum class SliceOrder : uint8_t { as_stored, shuffled };
/// Cuts the splits that were chosen down to their slices. Warns if they share examples.
void slice_splits(Dataset& dataset, const SplitChoices& choices, SliceOrder order);

}  // namespace gradus
