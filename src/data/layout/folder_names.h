#pragma once

#include "data/layout/folder_tree.h"

// What people mean by the names of their folders and tables.
namespace gradus {

/// Where several can validate, the earlier does.
enum class SplitRole : uint8_t { none, train, validation, test, unlabelled };

/// The split that a name mentions, as in ISIC_2019_Training_Input or trainLabels.csv.
SplitRole role_in(std::string_view name);
/// The split that a name stands for by itself, as do Train, test1 and val_images. freight_train has none.
SplitRole role_of(std::string_view name);
/// For folders side by side. Further words may be part of a split's name if another split has them too, as
/// seg_train and seg_test do.
std::vector<SplitRole> roles_of(const Names& names);
/// Of some splits, the one that validates unless the user chooses. Empty if none can.
std::string usual_validation(const Names& splits);
/// Whether two names differ only in their numbers, as train_1 and train_2 do.
bool differ_in_numbers(std::string_view a, std::string_view b);

/// Whether a name says only that there are pictures, as images and JPEGImages do.
bool is_generic(std::string_view name);
/// Whether folders side by side only divide the pictures up: batch1 and batch2, days, or a camera's folders.
bool are_batches(const Names& names);
/// Whether a folder beside class folders has the pictures that are still to be labelled. no_label beside
/// torn_label is a class.
bool is_unlabelled(std::string_view name, const Names& beside);
/// Whether a name is that of what goes with pictures, as masks and ground_truth are.
bool is_companion(std::string_view name);

}  // namespace gradus
