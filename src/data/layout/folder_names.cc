#include "data/layout/folder_names.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.h"
#include "data/sources/picture_files.h"

namespace gradus {
namespace {

// Each word stands between spaces.
constexpr auto kRoleWords = std::to_array<std::pair<SplitRole, std::string_view>>(
    {{SplitRole::train, " train training trainval "},
     {SplitRole::validation, " val valid validation validate dev eval evaluation "},
     {SplitRole::test, " test testing holdout "},
     {SplitRole::unlabelled, " pred predict prediction predictions unlabeled unlabelled nolabel "}});
constexpr std::string_view kGenericWords =
    " image images img imgs photo photos picture pictures pics jpg jpeg jpegimages png tif tiff data dataset "
    "set "
    "file files folder input split subset fold batch part chunk shard upload uploads ";
constexpr std::string_view kCompanionWords =
    " mask masks segmentation segmentations trimap trimaps annotation annotations label labels gt ground "
    "truth "
    "groundtruth ";

bool is_among(std::string_view words, std::string_view word) {
  return words.find(' ' + std::string(word) + ' ') != std::string_view::npos;
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_capital(char letter) { return letter >= 'A' && letter <= 'Z'; }
bool is_small(char letter) { return (letter >= 'a' && letter <= 'z') || (letter & 0x80) != 0; }

/// In lower case. Digits, punctuation and a capital after a small letter end a word.
Names words_of(std::string_view name) {
  Names words;
  for (char before = ' '; const char letter : name) {
    if (is_small(letter) || is_capital(letter)) {
      if (!(is_capital(before) || (is_small(before) && is_small(letter)))) words.emplace_back();
      words.back() += lower_case({&letter, 1});
    }
    before = letter;
  }
  return words == Names{"no", "label"} ? Names{"nolabel"} : words;
}

/// Of a word such as val or testset.
SplitRole role_of_word(std::string_view word) {
  constexpr size_t kLongest = 24;
  for (size_t length = 3; length <= word.size() && word.size() <= kLongest; ++length) {
    for (const auto& [role, words] : kRoleWords) {
      if (is_among(words, word.substr(0, length)) &&
          (length == word.size() || is_among(kGenericWords, word.substr(length))))
        return role;
    }
  }
  return SplitRole::none;
}

struct NameParts {
  explicit NameParts(std::string_view name) {
    std::set<SplitRole> roles;
    for (const std::string& word : words_of(name)) {
      if (const SplitRole own = role_of_word(word); own != SplitRole::none) {
        roles.insert(own);
      } else if (is_among(kGenericWords, word)) {
        has_generic_word = true;
      } else if (word != "v" && word != "x") {  // As in test_v2 and train.X1.
        rest += word + ' ';
      }
    }
    if (roles.size() == 1) role = *roles.begin();
  }

  SplitRole role = SplitRole::none;
  bool has_generic_word = false;
  std::string rest;  ///< The words that are neither.
};

std::string with_digits_as_zeros(std::string_view name) {
  std::string pattern(name);
  std::ranges::replace_if(pattern, is_digit, '0');
  return pattern;
}

/// As 2024-05-17, or as a camera's 100APPLE.
bool is_day_or_roll(std::string_view name) {
  const std::string pattern = with_digits_as_zeros(name);
  return pattern == "0000-00-00" || pattern == "0000_00_00" ||
         (pattern.size() == 8 && pattern.starts_with("000") &&
          std::ranges::all_of(name.substr(3), is_capital));
}

}  // namespace

SplitRole role_in(std::string_view name) { return NameParts(name).role; }

SplitRole role_of(std::string_view name) {
  const NameParts parts(name);
  return parts.rest.empty() ? parts.role : SplitRole::none;
}

std::vector<SplitRole> roles_of(const Names& names) {
  const std::vector<NameParts> parts(names.begin(), names.end());
  std::map<std::string, std::set<SplitRole>> by_rest;
  for (const NameParts& one : parts) {
    if (one.role != SplitRole::none) by_rest[one.rest].insert(one.role);
  }
  std::vector<SplitRole> roles;
  for (const NameParts& one : parts)
    roles.push_back(one.rest.empty() || by_rest[one.rest].size() > 1 ? one.role : SplitRole::none);
  return roles;
}

std::string usual_validation(const Names& splits) {
  if (std::string plain = choose_split(splits, kValidationNames); !plain.empty()) return plain;
  for (const SplitRole role : {SplitRole::validation, SplitRole::test}) {
    if (const auto found = std::ranges::find(splits, role, role_in); found != splits.end()) return *found;
  }
  return "";
}

bool differ_in_numbers(std::string_view a, std::string_view b) {
  return words_of(a) == words_of(b) && std::ranges::any_of(a, is_digit) && std::ranges::any_of(b, is_digit);
}

bool is_generic(std::string_view name) {
  const NameParts parts(name);
  return parts.has_generic_word && parts.rest.empty() && parts.role == SplitRole::none;
}

bool are_batches(const Names& names) {
  return std::ranges::all_of(names, [&](const std::string& name) {
    return is_generic(name) || is_day_or_roll(name) ||
           (names.size() > 1 && NameParts(name).has_generic_word && differ_in_numbers(name, names[0]));
  });
}

bool is_unlabelled(std::string_view name, const Names& beside) {
  const auto mentions_label = [](std::string_view text) {
    return lower_case(text).find("label") != std::string::npos;
  };
  return role_of(name) == SplitRole::unlabelled && mentions_label(name) &&
         std::ranges::count_if(beside, mentions_label) == 1;
}

bool is_companion(std::string_view name) {
  const Names words = words_of(name);
  const auto tells = [](const std::string& word) { return is_among(kCompanionWords, word); };
  return std::ranges::any_of(words, tells) && std::ranges::all_of(words, [&](const std::string& word) {
           return tells(word) || is_among(kGenericWords, word) || role_of_word(word) != SplitRole::none;
         });
}

}  // namespace gradus
