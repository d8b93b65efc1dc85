#include "base/error.h"
#include "base/text.h"
#include "data/source.h"
#include "support/support.h"

namespace gradus::test {
namespace {

using namespace std::string_literals;
using Names = std::vector<std::string>;
using testing::AllOf;

class LabelTable : public testing::Test {
 protected:
  LabelTable() {
    fs::create_directory(folder.path() / "in");
    for (const char* name : {"007", "a, b.jpg", "in/é.png", "a.jpg", "b.jpg", "c.jpg"})
      folder.write(name, name);
  }
  Dataset open(std::string_view text, const SourceOptions& options = {}) const {
    return open_source(folder.write("labels.csv", text), "", options);
  }
  std::string refusal(std::string_view text, const SourceOptions& options = {}) const {
    return error_of([&] { open(text, options); });
  }
  /// "content=class" for each picture, whose content is its name.
  static Names rows(const Dataset& data, const Split& split) {
    Names all(split.size());
    for (int64_t i = 0; i < split.size(); ++i) {
      split.read(i, all[i]);
      all[i] += "=" + data.classes[split.labels[i]];
    }
    return all;
  }
  static Names rows(const Dataset& data) { return rows(data, data.train); }

  TemporaryFolder folder;
};

TEST_F(LabelTable, ATableReadsTheSameHoweverItIsSaved) {
  const std::string clean = "file,label\r\n007,NA\r\n\"a, b.jpg\",01\r\nin/é.png,thé\r\n\r\n";
  std::string utf16 = "\xFF\xFE";
  for (const char letter : "File\tLabel\r\n007\tNA\r\na, b.jpg\t01\r\nin/\xE9.png\tth\xE9\r\n"s)
    utf16 += {letter, '\0'};
  const Names forms{
      clean,
      utf16,
      "\xEF\xBB\xBF" + clean,
      clean + clean,
      "My photos,\nExported,today\n,\n" + clean,
      "sep=;\nFile Name;CLASS;;\n007;NA;;\n;;;\na, b.jpg;01;;\nin\\é.png;thé;;",
      "Fotos\nDatei;Klasse\n007;NA\na, b.jpg;01\nin/é.png;thé\n",
      "007|NA\ra, b.jpg|01\rin/é.png|thé\r",
      "NA\t007\n01\ta, b.jpg\nthé\tin/é.png\n",
      "file , label\n./in//é.png , thé\u00A0\n \"a, b.jpg\" , \"01\" \n" + folder.path().string() +
          "/007, NA\n",
      ",label,note,image_path\n0,NA,\"2\nrows, \"\"q\"\"\",007\n1,01,,\"a, b.jpg\"\n2,thé,5\" w,in/é.png\n",
  };
  for (const std::string& form : forms) {
    SCOPED_TRACE(printable(form));
    EXPECT_THAT(rows(open(form)), ElementsAre("007=NA", "a, b.jpg=01", "in/é.png=thé"));
    EXPECT_EQ(fingerprint(open(form)), fingerprint(open(clean)));
  }
}

TEST_F(LabelTable, PathsStartAtTheTableUnlessARootIsGiven) {
  folder.write("in/a.jpg", "inner");
  EXPECT_THAT(rows(open("a.jpg,x\né.png,y", {.root = folder.path() / "in"})),
              ElementsAre("inner=x", "in/é.png=y"));
  EXPECT_THAT(rows(open_source(folder.write("in/t.TSV", "a.jpg\tx\n../a.jpg\ty"), "")),
              ElementsAre("a.jpg=y", "inner=x"));
}

TEST_F(LabelTable, AnAccentFindsItsFileInEitherForm) {
  fs::create_directory(folder.path() / "e\u0301te\u0301");
  folder.write("e\u0301te\u0301/\u00E0.jpg", "mixed");
  EXPECT_THAT(rows(open("in/e\u0301.png,x\n\u00E9t\u00E9/a\u0300.jpg,y")),
              ElementsAre("mixed=y", "in/é.png=x"));
  EXPECT_THAT(refusal("in/e\u0301.png,x\nin/\u00E9.png,y"), HasSubstr("has another label on line 1"));
  folder.write("in/e\u0301.png", "its own");
  EXPECT_THAT(rows(open("in/e\u0301.png,x\nin/\u00E9.png,y")), ElementsAre("its own=x", "in/é.png=y"));
}

TEST_F(LabelTable, ClassesAreInOrderOrAsListed) {
  EXPECT_THAT(open("a.jpg,10\nb.jpg,2\nc.jpg,1").train.labels, ElementsAre(2, 1, 0));
  EXPECT_THAT(open("a.jpg,cat\nb.jpg,dog", {.classes = {"dog", "cat"}}).train.labels, ElementsAre(1, 0));
  EXPECT_THAT(open("a.jpg,cat\nb.jpg,Cat").warnings,
              ElementsAre(testing::Field(&Warning::cause, HasSubstr("\"Cat\", \"cat\""))));
  EXPECT_THAT(open("a.jpg,1\nb.jpg,1.0").warnings,
              ElementsAre(testing::Field(&Warning::cause, HasSubstr("may be one"))));
}

TEST_F(LabelTable, ASplitColumnSaysWhatValidates) {
  const Dataset data = open("file,label,split\na.jpg,x,Train\nb.jpg,y,train\nc.jpg,y,val\n007,x,test");
  EXPECT_THAT(rows(data), ElementsAre("a.jpg=x", "b.jpg=y"));
  EXPECT_THAT(rows(data, data.validation), ElementsAre("c.jpg=y"));
  EXPECT_THAT(data.notes, ElementsAre(HasSubstr("not used")));
  EXPECT_THAT(refusal("file,label,split\na.jpg,x,train\na.jpg,x,val\nb.jpg,y,3"),
              AllOf(HasSubstr("line 3: \"a.jpg\" has another split on line 2"),
                    HasSubstr("line 4: \"3\" is no split")));
}

TEST_F(LabelTable, FaultyRowsAreRefusedTogetherByLine) {
  const std::string message = refusal(
      "file,label,note\na.jpg,x,\"two\r\nlines\"\ngone.jpg,x\n\nb.jpg,\nc.jpg,z\n./a.jpg,y\n007,x,so,so\n",
      {.classes = {"x", "y"}});
  for (const char* fault : {"line 4: there is no file \"gone.jpg\"", "line 6: the label is empty",
                            "line 7: the label \"z\" is not in data.classes",
                            "line 8: \"a.jpg\" has another label on line 2", "line 9: has 4 fields, not 3"})
    EXPECT_THAT(message, HasSubstr(fault));
}

TEST_F(LabelTable, NoRowIsLostAsAHeaderOrInsideAQuotation) {
  EXPECT_THAT(refusal("gone.jpg,x\na.jpg,x\nb.jpg,y"), HasSubstr("line 1: there is no file"));
  EXPECT_THAT(refusal("006,x\n007,x\nb.jpg,y"), HasSubstr("line 1: there is no file"));
  EXPECT_THAT(refusal("a.jpg\nb.jpg,x\nc.jpg,y"), HasSubstr("labels.csv:1: "));
  EXPECT_THAT(refusal("file,label\na.jpg,\"x\nb.jpg,y"), HasSubstr("labels.csv:2: a quotation mark"));
  EXPECT_THAT(refusal("file,label,note\na.jpg,x,\"so\nb.jpg,y,\nc.jpg,y,\"fine\""),
              HasSubstr("labels.csv:2: a quotation mark"));
}

TEST_F(LabelTable, WhatIsNoTableOfLabelsIsRefused) {
  EXPECT_THAT(refusal(""), HasSubstr("has no header"));
  EXPECT_THAT(refusal("file,label\n"), HasSubstr("has no rows"));
  EXPECT_THAT(refusal("a.jpg,x\nb.jpg,x"), HasSubstr("one label only"));
  EXPECT_THAT(refusal("file,colour,breed\na.jpg,x,y"), HasSubstr("not clear which"));
  EXPECT_THAT(refusal("file,label,Label\na.jpg,x,y"), HasSubstr("two columns are headed"));
  EXPECT_THAT(refusal("PK\3\4\0\0"s), HasSubstr("is not text"));
  EXPECT_THAT(refusal("file,label\n" + std::string(20000, ',')), HasSubstr("over 16,384 fields"));
  EXPECT_THAT(error_of([&] { open_source(folder.write("labels.xlsx", ""), ""); }), HasSubstr("as CSV"));
}

}  // namespace
}  // namespace gradus::test
