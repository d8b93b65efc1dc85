#include "data/dataset.h"

#include <algorithm>
#include <map>
#include <memory>

#include "base/digest.h"
#include "base/error.h"
#include "base/random.h"
#include "base/text.h"

namespace gradus {
namespace {

using Indices = std::shared_ptr<const std::vector<int64_t>>;

/// The function over the chosen examples. An empty one stays empty.
template <class Result, class... Rest>
std::function<Result(int64_t, Rest...)> over(const Indices& chosen,
                                             const std::function<Result(int64_t, Rest...)>& function) {
  if (!function) return {};
  return [chosen, function](int64_t index, Rest... rest) { return function((*chosen)[index], rest...); };
}

}  // namespace

std::string Split::name_of(int64_t index) const {
  return place ? place(index) : fmt::format("example {}", index + 1);
}

Split subset(const Split& whole, std::vector<int64_t> chosen) {
  Split part{whole.origin};
  const auto pick = [&](const auto& all, auto& some) {
    for (size_t i = 0; !all.empty() && i < chosen.size(); ++i) some.push_back(all[chosen[i]]);
  };
  pick(whole.labels, part.labels);
  pick(whole.label_sets, part.label_sets);
  pick(whole.groups, part.groups);
  pick(whole.digests, part.digests);
  const Indices shared = std::make_shared<const std::vector<int64_t>>(std::move(chosen));
  part.load = over(shared, whole.load);
  part.read = over(shared, whole.read);
  part.place = over(shared, whole.place);
  part.identify = over(shared, whole.identify);
  part.read_ahead = over(shared, whole.read_ahead);
  part.is_grey = whole.is_grey;
  part.pixel_range = whole.pixel_range;
  part.budget = whole.budget;
  part.digest = over(shared, whole.digest);
  part.stamp = over(shared, whole.stamp);
  return part;
}

int64_t implied_class_count(const Dataset& dataset) {
  // A small sample of digits may lack some. Past 9, a label counts only if the training labels lead up to it
  // without a gap and it is no stray among them, so that a damaged one does not become a class.
  std::map<int32_t, int64_t> examples;
  for (const int32_t label : dataset.train.labels) ++examples[label];
  const int64_t usual = dataset.train.size() / std::ssize(examples);
  const int64_t fewest = usual < 3 ? 1 : std::max<int64_t>(2, usual / 50);
  int32_t count = 1;
  for (const Split* split : {&dataset.train, &dataset.validation}) {
    for (const int32_t label : split->labels) count = label < 10 ? std::max(count, label + 1) : count;
  }
  while (examples[count] >= fewest) ++count;
  return count;
}

void check_labels(const Dataset& dataset, int64_t classes) {
  for (const Split* split : dataset.splits()) {
    for (int64_t i = 0; i < split->size(); ++i) {
      const std::span<const int32_t> labels = split->labels_of(i);
      if (labels.empty() || labels.back() < classes) continue;
      throw error(split->origin, "example {} has the label {}, but the {} classes are 0 to {}", i + 1,
                  labels.back(), classes, classes - 1)
          .fix("mend the label; if there really are more classes, set model.num_classes");
    }
  }
}

std::string fingerprint(const Dataset& dataset) {
  std::string facts = to_string(dataset.image) + join(dataset.classes, "\n") + dataset.pixels_digest;
  for (const Split* split : dataset.splits()) {
    if (split == &dataset.architecture && split->size() == 0) continue;
    facts += fmt::format("\n{}\n", split->size());
    facts.append(bytes_of(split->labels));
    if (!split->identify) continue;
    uint64_t digest = 0;
    for (int64_t i = 0; i < split->size(); ++i) {
      const PictureIdentity picture = split->identify(i);
      digest = threefry(threefry(digest, picture.name_key), picture.bytes);
    }
    facts += std::to_string(digest);
  }
  return sha256(facts);
}

}  // namespace gradus
