#include "data/layout/label_lists.h"
#include "formats/text_file.h"
#include "settings/sections/sections.h"

namespace gradus {
namespace {

SettingType encoding() {
  return {"the name of an encoding, such as windows-1252, GBK or Shift_JIS",
          {{"type", "string"}},
          [](const Yaml& given, const std::string&) {
            return is_encoding(given.text) ? std::optional<Json>(given.text) : std::nullopt;
          }};
}

SettingType column() {
  const SettingType text = setting_type::path();
  return {"a column's heading, or its number from 1",
          {{"type", Json::array({"string", "integer"})}},
          text.read,
          true};
}

/// Read as a list. On a command line a pattern may start with *, which YAML would refuse.
SettingType one_or_more(const std::string& noun) {
  return {noun + ", or a list of those",
          {{"type", Json::array({"string", "integer", "array"})}},
          [](const Yaml& given, const std::string& place) -> std::optional<Json> {
            if (given.kind != Yaml::Kind::scalar) return setting_type::names().read(given, place);
            Yaml list{.kind = Yaml::Kind::list};
            for (const std::string& item : bracketed_list(given.text).value_or(Names{given.text}))
              list.items.push_back({.text = item});
            return setting_type::names().read(list, place);
          },
          true};
}

SettingType pixel_range() {
  const SettingType bound = setting_type::number({.least = -NumberRange().most});
  return {"[low, high]",
          {{"type", "array"}, {"items", {{"type", "number"}}}, {"minItems", 2}, {"maxItems", 2}},
          [=](const Yaml& given, const std::string& place) -> std::optional<Json> {
            if (given.kind != Yaml::Kind::list || given.items.size() != 2) return std::nullopt;
            const std::optional<Json> low = bound.read(given.items[0], place);
            const std::optional<Json> high = bound.read(given.items[1], place);
            if (!low || !high || *low >= *high) return std::nullopt;
            return std::optional<Json>(std::in_place, Json::array({*low, *high}));
          }};
}

}  // namespace

std::vector<Setting> data_settings(SettingValues& config) {
  using namespace setting_type;
  using enum SettingKind;
  return {
      {"data.source", config.data.source, path(), "shapes", operational,
       "A folder, an archive, a table of files and labels, or shapes, mnist, fashion_mnist, cifar10 or "
       "cifar100. A run knows its data by a fingerprint, so the folder may move."},
      {"data.root", config.data.root, path(), nullptr, operational,
       "Where the paths in a table start. By default at the table's own folder."},
      {"data.encoding", config.data.encoding, encoding(), "UTF-8", operational,
       "Of a table without a byte-order mark, and of the names of class folders that are not UTF-8."},
      {"data.ignore", config.data.ignore, one_or_more("a pattern such as '*/masks/*'"), nullptr, operational,
       "Files and folders to leave out, by a name or a part of the path."},
      {"data.labels", config.data.labels, one_of({"auto", "table", "folders", "subfolders", "names"}), "auto",
       operational,
       "What gives the labels of a folder's pictures: a table in it, its folders, the folders inside those, "
       "or "
       "the start of each file's name."},
      {"data.file_column", config.data.file_column, column(), nullptr, operational,
       "The column of a table that names the files. By default its heading or its values tell."},
      {"data.label_column", config.data.label_column, one_or_more("a column's heading or number"), nullptr,
       operational, "The same for the labels. Several columns are one-hot."},
      {"data.split_column", config.data.split_column, column(), nullptr, operational,
       "The same for the splits. With off, no column does."},
      {"data.strict", config.data.strict, flag(), false, operational,
       "Whether a picture that cannot be read ends the run. If not, up to a tenth are left out."},
      {"data.skip_missing", config.data.skip_missing, flag(), false, operational,
       "Whether the run in run_dir goes on without those of its pictures that have gone or changed."},
      {"data.download_dir", config.data.download_dir, path(), nullptr, operational,
       "Where named data sets are kept. By default ~/.cache/gradus, and ~/tensorflow_datasets for those that "
       "TensorFlow Datasets prepares."},
      {"data.classes", config.data.classes, names(), nullptr, identity,
       "The name of each label, in order. By default from the data."},
      {"data.channels", config.data.channels, whole(1, 1024), nullptr, identity,
       "With 1, picture files are read in grey. By default they are RGB."},
      {"data.pixel_range", config.data.pixel_range, pixel_range(), nullptr, identity,
       "The numbers that become black and white in pictures of more than 8 bits. By default a new run finds "
       "them in its data."},
      {"data.group_column", config.data.group_column, column(), nullptr, identity,
       "A column, such as the patient's, whose pictures stay on one side of every hold-out, slice and fold."},
      {"data.train_split", config.data.train_split, split(), nullptr, identity,
       "What trains. By default the split named train."},
      {"data.val_split", config.data.val_split, split(), nullptr, identity,
       "What validates. By default the split named validation, or else test."},
      {"data.shuffle", config.data.shuffle, flag(), true, identity,
       "Whether each epoch has an order of its own."},
      {"data.balanced_sampling", config.data.balanced_sampling, flag(), false, identity,
       "Whether training draws each class equally often, with replacement."},
      {"data.drop_last", config.data.drop_last, flag(), false, identity,
       "Whether to leave out the last update of an epoch if it is short."},
      {"data.val_fraction", config.data.val_fraction, fraction(), 0.1, identity,
       "The part of each class that is held out where the data has no validation split. A probe by default "
       "holds out none."},
      {"data.train_transforms", config.data.train_transforms, transforms(), nullptr, identity,
       "By default those usual for the data. [] gives pixel / 255."},
      {"data.val_transforms", config.data.val_transforms, transforms(), nullptr, identity,
       "By default the training transforms without their randomness."},
      {"data.test_augmentation", config.data.test_augmentation, one_of({"none", "flip", "flip_and_shift"}),
       "none", identity,
       "The result's score, eval and predict take the mean logits of two views of an image, or of six."},
      {"data.mixup_alpha", config.data.mixup_alpha, number({.most = 1000}), 0.0, identity,
       "Blends in another example, with a share from Beta(alpha, alpha); 0 for no mixup."},
      {"data.cutmix_alpha", config.data.cutmix_alpha, number({.most = 1000}), 0.0, identity,
       "Pastes in a box of another example, with such a share of the area; 0 for no CutMix."},
  };
}

}  // namespace gradus
