#include "train/bad_files.h"

#include "base/error.h"
#include "base/text.h"
#include "train/console.h"

namespace gradus {

BadFiles::BadFiles(const Settings& settings, const Dataset& data)
    : is_strict_(settings.get<bool>("data.strict")),
      source_(settings.get<std::string>("data.source")),
      files_(data.train.size() + data.validation.size() + data.architecture.size()) {}

Loader::Options BadFiles::watching(const Split& split, Loader::Options options) {
  options.on_bad_file = [this, &split](int64_t index, const Error& fault) { add(split, index, fault); };
  return options;
}

void BadFiles::add(const Split& split, int64_t index, const Error& fault) {
  if (is_strict_) throw Error(fault);
  if (!met_.emplace(&split, index).second) return;
  print_warning(fmt::format("{}; it is left out", split_lines(fault.what()).front()));
  if (10 * std::ssize(met_) <= files_) return;
  throw error(source_, "over a tenth of its {} files cannot be read", with_commas(files_))
      .fix("remove or replace them");
}

}  // namespace gradus
