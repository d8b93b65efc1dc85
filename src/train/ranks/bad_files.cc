#include "train/ranks/bad_files.h"

#include <utility>

#include "base/error.h"
#include "base/messages.h"
#include "base/text.h"
#include "data/example_list.h"

namespace gradus {

BadFiles::BadFiles(const RunConfig& config, const Dataset& data, Ranks ranks)
    : is_strict_(config.data.strict),
      source_(config.data.source),
      files_(data.train.size() + data.validation.size() + data.architecture.size()),
      ranks_(std::move(ranks)) {}

Loader::Options BadFiles::watching(Loader::Options options) {
  options.on_bad_file = [this, split = splits_++](int64_t index, const Error& fault) {
    // Leaving it out would make the result depend on the memory limit.
    if (const auto* large = dynamic_cast<const PictureTooLarge*>(&fault)) throw PictureTooLarge(*large);
    if (dynamic_cast<const MissingPicture*>(&fault) != nullptr) return;
    if (is_strict_) throw Error(fault);
    const std::string line = fmt::format("{} {}\t{}", split, index, split_lines(fault.what()).front());
    if (ranks_.leads()) return add(line);
    uncollected_ += line + "\n";
  };
  return options;
}

void BadFiles::collect() {
  for (const std::string& lines : ranks_.all()->gather(std::exchange(uncollected_, ""))) {
    for (const std::string_view line : split_lines(lines)) {
      if (ranks_.leads() && !line.empty()) add(line);
    }
  }
}

void BadFiles::add(std::string_view line) {
  const size_t tab = line.find('\t');
  if (!met_.emplace(line.substr(0, tab)).second) return;
  print_warning(fmt::format("{}; it is left out", line.substr(tab + 1)), "repair or remove it");
  if (10 * std::ssize(met_) <= files_) return;
  throw error(source_, "over a tenth of its {} files cannot be read", with_commas(files_))
      .fix("remove or replace them");
}

}  // namespace gradus
