#pragma once

#include <optional>

#include "data/layout/folder_tree.h"

// Cells that hold several labels.
namespace gradus {

/// The items of a list as JSON, Python or a labelling tool writes it: ["a", "b"], ['a'] or {"choices":
/// ["a"]}. Nothing for any other text.
std::optional<Names> bracketed_list(std::string_view cell);

/// What separates the labels in these cells: the first of | ; and , that one of them has, or else a space.
char list_separator(const Names& cells);
Names split_list(std::string_view cell, char separator);

/// If all the lists are such as 0, 1, 1, makes each the positions of its ones.
void read_one_hot_vectors(std::vector<Names>& lists);

/// A cell which suggests that these different cells are lists of labels, and not names of classes with
/// several words, such as "polar bear" and "black bear".
std::optional<std::string> seeming_list(const Names& cells);

}  // namespace gradus
