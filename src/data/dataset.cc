#include "data/dataset.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/files.h"
#include "base/random.h"
#include "base/text.h"

namespace gradus {
namespace {

Split subset(const Split& whole, std::vector<int64_t> chosen) {
  std::ranges::sort(chosen);
  Split part{whole.origin};
  for (const int64_t index : chosen) part.labels.push_back(whole.labels[index]);
  part.load = [load = whole.load, chosen](int64_t index, Image& image) { load(chosen[index], image); };
  return part;
}

}  // namespace

void hold_out(Dataset& dataset, double fraction) {
  std::map<int32_t, std::vector<int64_t>> by_class;
  for (int64_t i = 0; i < dataset.train.size(); ++i) by_class[dataset.train.labels[i]].push_back(i);
  std::vector<int64_t> kept;
  std::vector<int64_t> held;
  for (auto& [label, members] : by_class) {
    std::ranges::sort(members, {}, [](int64_t index) { return threefry(0, index); });
    const int64_t count = std::min<int64_t>(std::llround(fraction * static_cast<double>(members.size())),
                                            std::ssize(members) - 1);
    held.insert(held.end(), members.begin(), members.begin() + count);
    kept.insert(kept.end(), members.begin() + count, members.end());
  }
  dataset.validation = subset(dataset.train, held);
  dataset.train = subset(dataset.train, kept);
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
  for (const Split* split : {&dataset.train, &dataset.validation}) {
    const auto stray = std::ranges::find_if(split->labels, [&](int32_t label) { return label >= classes; });
    if (stray == split->labels.end()) continue;
    throw error(split->origin, "example {} has the label {}, but the {} classes are 0 to {}",
                stray - split->labels.begin() + 1, *stray, classes, classes - 1)
        .fix("mend the label; if there really are more classes, set model.num_classes");
  }
}

std::string fingerprint(const Dataset& dataset) {
  std::string facts = to_string(dataset.image) + join(dataset.classes, "\n");
  for (const Split* split : {&dataset.train, &dataset.validation}) {
    facts += fmt::format("\n{}\n", split->size());
    facts.append(reinterpret_cast<const char*>(split->labels.data()), split->labels.size() * sizeof(int32_t));
  }
  return sha256(facts);
}

}  // namespace gradus
