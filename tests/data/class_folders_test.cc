#include <sys/stat.h>

#include <set>

#include "base/error.h"
#include "data/hold_out.h"
#include "data/source.h"
#include "support/support.h"

namespace gradus::test {
namespace {

using Names = std::vector<std::string>;
using testing::IsEmpty;

class ClassFolders : public testing::Test {
 protected:
  /// Each file holds its own name: a source does not look inside.
  void add(const Names& names) const {
    for (const std::string& name : names) {
      fs::create_directories((root / name).parent_path());
      write_file(root / name, name);
    }
  }
  Dataset open(const Names& classes = {}) const { return open_source(root, "", {.classes = classes}); }
  std::string refusal(const Names& classes = {}) const {
    return error_of([&] { open(classes); });
  }
  static Names contents(const Split& split) {
    Names all(split.size());
    for (int64_t i = 0; i < split.size(); ++i) split.read(i, all[i]);
    return all;
  }

  TemporaryFolder folder;
  fs::path root = folder.path() / "photos";
};

TEST_F(ClassFolders, PicturesAreFoundOnceInAnyCaseAndAtAnyDepth) {
  add({"b/3.Png", "a/2.JPEG", "a/1.JPG", "a/trip/day/0.webp", "a/notes.txt", "a/4.dcm", "cover.jpg"});
  const Dataset data = open();
  EXPECT_EQ(data.name, "photos");
  EXPECT_THAT(contents(data.train), ElementsAre("a/1.JPG", "a/2.JPEG", "a/trip/day/0.webp", "b/3.Png"));
  EXPECT_THAT(data.train.labels, ElementsAre(0, 0, 0, 1));
  EXPECT_EQ(data.train.place(3), root / "b/3.Png");
  EXPECT_THAT(data.notes, ElementsAre(HasSubstr("4.dcm and 1 more")));
  EXPECT_THAT(data.warnings, ElementsAre(testing::Field(&Warning::cause, HasSubstr("cover.jpg"))));
}

TEST_F(ClassFolders, LitterChangesNothing) {
  add({"a/1.jpg", "b/2.jpg"});
  const std::string clean = fingerprint(open());
  for (const std::string place : {"", "a/"}) {
    for (const char* name :
         {".DS_Store", "._a.jpg", "Thumbs.db", "__MACOSX/a/1.jpg", ".ipynb_checkpoints/1.jpg"})
      add({place + name});
  }
  add({"runs/first/config.yaml"});
  EXPECT_EQ(fingerprint(open()), clean);
  EXPECT_THAT(open().notes, IsEmpty());
  EXPECT_THAT(open().warnings, IsEmpty());
}

TEST_F(ClassFolders, AClassThatValidationLacksKeepsItsPlace) {
  add({"train/a/1.jpg", "train/b/2.jpg", "train/c/3.jpg", "val/a/4.jpg", "val/c/5.jpg"});
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_THAT(open().validation.labels, ElementsAre(0, 2));
    EXPECT_THAT(open().warnings,
                ElementsAre(testing::Field(&Warning::cause, HasSubstr("val has no picture of \"b\""))));
    fs::create_directory(root / "val/b");
  }
  add({"val/C/6.jpg"});
  EXPECT_THAT(refusal(), HasSubstr("\"C\" is not among the classes of the training folder"));
}

TEST_F(ClassFolders, TestValidatesOnlyIfItHasLabelsAndNothingElseDoes) {
  add({"Train/a/1.jpg", "Train/b/2.jpg", "test/3.jpg"});
  EXPECT_EQ(open().validation.size(), 0);
  add({"test/a/4.jpg"});
  EXPECT_THAT(contents(open().validation), ElementsAre("test/a/4.jpg"));
  add({"valid/b/5.jpg"});
  EXPECT_THAT(contents(open().validation), ElementsAre("valid/b/5.jpg"));
  EXPECT_THAT(open().unused_splits, ElementsAre("test"));
}

TEST_F(ClassFolders, TrainMayBeAVehicle) {
  add({"bus/1.jpg", "train/2.jpg"});
  EXPECT_THAT(open().classes, ElementsAre("bus", "train"));
  add({"train/steam/3.jpg", "train/diesel/4.jpg"});
  EXPECT_THAT(refusal(), HasSubstr("may be the training split, or a class beside \"bus\""));
  EXPECT_THAT(open({"bus", "train"}).train.labels, ElementsAre(0, 1, 1, 1));
}

TEST_F(ClassFolders, FoldersThatAreNoClassesAreRefused) {
  add({"train/cat.1.jpg", "test/2.jpg"});
  EXPECT_THAT(refusal(), HasSubstr("splits without labels"));
  fs::remove_all(root);
  add({"images/1.jpg"});
  EXPECT_THAT(refusal(), HasSubstr("no folders of classes"));
  fs::rename(root / "images", root / "cats");
  EXPECT_THAT(refusal(), HasSubstr("one class only"));
}

TEST_F(ClassFolders, TheFolderThatAnArchiveAddsIsEntered) {
  add({"photos/a/1.jpg", "photos/b/2.jpg", "__MACOSX/photos/a/._1.jpg"});
  EXPECT_THAT(open().classes, ElementsAre("a", "b"));
}

TEST_F(ClassFolders, ClassesAreInTheOrderOfNumbersOrCodePointsOrTheList) {
  add({"10/x.jpg", "2/x.jpg", "1/x.jpg"});
  EXPECT_THAT(open().classes, ElementsAre("1", "2", "10"));
  EXPECT_THAT(open().train.labels, ElementsAre(0, 2, 1));
  EXPECT_THAT(open({"2", "7", "10", "1"}).train.labels, ElementsAre(3, 2, 0));
  EXPECT_THAT(refusal({"1", "2"}), HasSubstr("\"10\" is not among the classes in data.classes"));
  add({"猫/x.jpg", "été chaud/x.jpg", "a/x.jpg", "Z/x.jpg", "caf\xE9/x.jpg"});
  EXPECT_THAT(refusal(), HasSubstr("--data.encoding=windows-1252"));
  EXPECT_THAT(open_source(root, "", {.encoding = "windows-1252"}).classes,
              ElementsAre("1", "10", "2", "Z", "a", "café", "été chaud", "猫"));
}

TEST_F(ClassFolders, LinksAreFollowedAndLoopsEnd) {
  add({"a/1.jpg", "../elsewhere/2.jpg"});
  fs::create_symlink("../elsewhere", root / "b");
  fs::create_symlink("../../elsewhere/2.jpg", root / "a/2.jpg");
  fs::create_symlink("..", root / "a/up");
  fs::create_symlink(root, root / "b/back");
  fs::create_symlink(".", root / "here");
  fs::create_symlink("self", root / "a/self");
  EXPECT_THAT(contents(open().train), ElementsAre("a/1.jpg", "../elsewhere/2.jpg", "../elsewhere/2.jpg"));
}

TEST_F(ClassFolders, ADanglingLinkOrAPipeFailsWhenItIsRead) {
  add({"a/1.jpg", "b/2.jpg"});
  fs::create_symlink("gone", root / "b/3.jpg");
  ASSERT_EQ(mkfifo((root / "b/4.jpg").c_str(), 0600), 0);
  const Split train = open().train;
  std::string bytes;
  EXPECT_THAT(error_of([&] { train.read(2, bytes); }), HasSubstr("3.jpg: cannot be read"));
  EXPECT_THAT(error_of([&] { train.read(3, bytes); }), HasSubstr("4.jpg: is not a plain file"));
}

TEST_F(ClassFolders, TheFingerprintKnowsNamesLabelsAndSizesButNotTheLocation) {
  add({"a/1.jpg", "a/2.jpg", "b/3.jpg"});
  std::set<std::string> seen{fingerprint(open())};
  fs::rename(root, folder.path() / "moved");
  root = folder.path() / "moved";
  EXPECT_FALSE(seen.insert(fingerprint(open())).second);
  fs::rename(root / "a/2.jpg", root / "a/20.jpg");
  EXPECT_TRUE(seen.insert(fingerprint(open())).second);
  fs::rename(root / "a/20.jpg", root / "b/20.jpg");
  EXPECT_TRUE(seen.insert(fingerprint(open())).second);
  write_file(root / "a/1.jpg", "another size");
  EXPECT_TRUE(seen.insert(fingerprint(open())).second);
}

TEST_F(ClassFolders, ANewPhotoMovesAtMostOneOtherIntoOrOutOfValidation) {
  for (int i = 0; i < 50; ++i) add({fmt::format("a/{}.jpg", i), fmt::format("b/{}.jpg", i)});
  const auto held_out = [&] {
    Dataset data = open();
    data.validation = hold_out(data.train, 0.2);
    EXPECT_EQ(std::ranges::count(data.validation.labels, 1), 10);
    Names names = contents(data.validation);
    std::erase_if(names, [](const std::string& name) { return name.starts_with("a/-"); });
    return names;
  };
  for (int i = 1; i <= 20; ++i) {
    const Names before = held_out();
    add({fmt::format("a/-{}.jpg", i)});
    Names moved;
    std::ranges::set_symmetric_difference(before, held_out(), std::back_inserter(moved));
    EXPECT_LE(moved.size(), 1);
  }
}

}  // namespace
}  // namespace gradus::test
