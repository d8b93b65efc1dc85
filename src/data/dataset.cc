#include "data/dataset.h"

#include <algorithm>
#include <cmath>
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
  for (const int64_t index : chosen) part.labels.push_back(whole.labels[index]);
  const Indices shared = std::make_shared<const std::vector<int64_t>>(std::move(chosen));
  part.load = over(shared, whole.load);
  part.read = over(shared, whole.read);
  part.place = over(shared, whole.place);
  part.identify = over(shared, whole.identify);
  part.read_ahead = over(shared, whole.read_ahead);
  part.is_grey = whole.is_grey;
  part.budget = whole.budget;
  part.digest = over(shared, whole.digest);
  part.stamp = over(shared, whole.stamp);
  if (!whole.digests.empty()) {
    for (const int64_t index : *shared) part.digests.push_back(whole.digests[index]);
  }
  return part;
}

Split hold_out(Split& whole, double fraction) {
  std::map<int32_t, std::vector<int64_t>> by_class;
  std::vector<uint64_t> lots(whole.size());
  for (int64_t i = 0; i < whole.size(); ++i) {
    by_class[whole.labels[i]].push_back(i);
    lots[i] = threefry(0, whole.identify ? whole.identify(i).name_key : i);
  }
  std::vector<int64_t> kept;
  std::vector<int64_t> held;
  for (auto& [label, members] : by_class) {
    std::ranges::sort(members, {}, [&](int64_t index) { return lots[index]; });
    const int64_t count = std::min<int64_t>(std::llround(fraction * static_cast<double>(members.size())),
                                            std::ssize(members) - 1);
    held.insert(held.end(), members.begin(), members.begin() + count);
    kept.insert(kept.end(), members.begin() + count, members.end());
  }
  std::ranges::sort(held);
  std::ranges::sort(kept);
  Split part = subset(whole, std::move(held));
  whole = subset(whole, std::move(kept));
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
    const auto stray = std::ranges::find_if(split->labels, [&](int32_t label) { return label >= classes; });
    if (stray == split->labels.end()) continue;
    throw error(split->origin, "example {} has the label {}, but the {} classes are 0 to {}",
                stray - split->labels.begin() + 1, *stray, classes, classes - 1)
        .fix("mend the label; if there really are more classes, set model.num_classes");
  }
}

std::string fingerprint(const Dataset& dataset) {
  std::string facts = to_string(dataset.image) + join(dataset.classes, "\n") + dataset.pixels_digest;
  for (const Split* split : dataset.splits()) {
    if (split == &dataset.architecture && split->size() == 0) continue;
    facts += fmt::format("\n{}\n", split->size());
    facts.append(reinterpret_cast<const char*>(split->labels.data()), split->labels.size() * sizeof(int32_t));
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
