// Tables, folders and archives.
#include <archive.h>
#include <archive_entry.h>

#include "data/hold_out.h"
#include "data/layout/layout.h"
#include "formats/archive.h"
#include "formats/csv.h"
#include "targets.h"

namespace gradus {
namespace {

using namespace std::string_literals;

/// Whatever the input is as one quoted field, it comes back, and as a table it is cut into rows in order.
void fuzz_csv(std::string_view input) {
  std::string quoted = "\"<";
  for (const char letter : input) quoted.append(letter == '"' ? 2 : 1, letter);
  quoted += ">\"";
  CsvRow row;
  expect(CsvReader(quoted, ',', "").next(row) && row.fields == Seeds{fmt::format("<{}>", input)},
         "a quoted field comes back");
  int64_t line = 0;
  for (CsvReader reader(input, ',', ""); reader.next(row); line = row.line)
    expect(row.line > line && row.line <= std::ssize(split_lines(input)), "a row knows its line");
}

Seeds table_seeds() {
  return {
      "file,label\r\na.jpg,x\r\n\"b\",\"y, \"\"z\"\"\"\r\n",
      "A title\nx;a.jpg\ny;.\\b\n",
      "\tClass\tPath\tSplit\n0\t1\ta.jpg\ttrain\n1\t2\tb\tval\n",
      "# A list\nc 1 2\nin/c.png 2\n",
      "id,x,y,is_valid\nc,1,0,no\n/old/a.jpg,0,1,0\nb,1,1,1\n",
      "{\"file\": \"c\", \"labels\": [\"x\", 2]}\n{\"file\": \"a.jpg\", \"labels\": \"x|y\"}\n",
      R"([{"image": "/up?d=01234567-%61.jpg", "choice": {"choices": ["x"]}}, {"image": "b", "choice": "['y']"}])",
      "\xFF\xFE"
      "b\0|\0x\0\n\0"s};
}

void read_in_each_way(const std::function<std::optional<Dataset>(const SourceOptions&)>& read) {
  for (const SourceOptions& options : std::vector<SourceOptions>{
           {},
           {.task = "multi_label"},
           {.labels = "names", .ignored = {"*x/*"}, .group_column = "3"},
           {.classes = {"x", "y"}, .labels = "subfolders", .label_columns = {"2", "3"}}}) {
    try {
      std::optional<Dataset> dataset = read(options);
      if (dataset) dataset->validation = hold_out(dataset->train, 0.5);
      expect_sound_data(dataset);
    } catch (const Error& refusal) {
      expect(is_utf8(refusal.what()), "a message is text");
    }
  }
}

void fuzz_table(std::string_view input) {
  fs::create_directory(scratch_file().parent_path() / "in");
  for (const char* name : {"a.jpg", "b", "in/c.png", "in/a.jpg"}) as_file("", name);
  const fs::path table = as_file(input);
  read_in_each_way([&](const SourceOptions& options) { return read_label_table(table, options); });
}

/// The input has a path on each line, then a "|", and then what each of those files holds.
void fuzz_layout(std::string_view input) {
  const fs::path root = scratch_file().parent_path() / "layout";
  fs::remove_all(root);
  fs::create_directory(root);
  const std::string_view paths = take_part(input);
  if (paths.size() > 600 || paths.find("..") != std::string_view::npos) return;
  for (const std::string_view line : split_lines(paths)) {
    const fs::path file = root / fs::path(line).relative_path();
    std::error_code ignored;
    fs::create_directories(file.parent_path(), ignored);
    std::ofstream(file, std::ios::binary) << input;
  }
  read_in_each_way([&](const SourceOptions& options) { return read_picture_folder(root, options); });
}

Seeds layout_seeds() {
  return {"a_train/x/1.jpg\na_train/y/2.png\na_test/a_test/3.jpg\na_test/t.txt|3.jpg x 0 1",
          "train/cat.1.jpg\ntrain/dog.2.jpg\ntest1/3.jpg\ntrain.csv|id,label\ncat.1,x\ndog.2,y",
          "x/train/1.jpg\nx/val/1.jpg\ny/train/1.jpg\nz/1.dcm",
          "batch1/x/images/1.jpg\nbatch2/y/masks/1.jpg\nbatch2/y/1.jpg",
          "x/1.jpg\nx/1_mask.png\ny/2.jpg\nt.csv|file,label\nx/1.jpg,a\ny/2.jpg,a"};
}

/// A mutation never mends a checksum, so an input that starts with a letter is a list of entries: a kind, a
/// path and a link's target, with a "|" after each of the last two.
fs::path as_archive(std::string_view input) {
  if (input.empty() || input[0] < 'a') return as_file(input);
  const std::unique_ptr<archive, int (*)(archive*)> writer(archive_write_new(), archive_write_free);
  archive_write_set_format_gnutar(writer.get());
  archive_write_open_filename(writer.get(), scratch_file().c_str());
  while (!input.empty()) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    const std::string path(take_part(input));
    const std::string target(take_part(input));
    if (path.empty()) continue;
    archive_entry_set_pathname(entry.get(), &path[1]);
    archive_entry_set_size(entry.get(), 0);
    const auto file_type = path[0] == 's' ? AE_IFLNK : AE_IFREG;
    archive_entry_set_filetype(entry.get(), path[0] == 'd' ? AE_IFDIR : file_type);
    if (path[0] == 's') archive_entry_set_symlink(entry.get(), target.c_str());
    if (path[0] == 'h') archive_entry_set_hardlink(entry.get(), target.c_str());
    archive_write_header(writer.get(), entry.get());
  }
  return scratch_file();
}

void fuzz_archive(std::string_view input) {
  const fs::path outer = scratch_file().parent_path() / "outer";
  fs::remove_all(outer);
  if (input.size() > 600) return;
  try {
    unpack(as_archive(input), outer / "inner");
  } catch (const Error& refusal) {
    expect(is_utf8(refusal.what()), "a message is text");
  }
  expect(files_in(outer).size() <= 1, "nothing is written beside the folder");
  if (!is_folder(outer)) return;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(outer))
    expect(!entry.is_symlink(), "there are no symbolic links");
}

Seeds archive_seeds() {
  return {"fa/1.jpg||db||hb/2.jpg|a/1.jpg|sc|..|fc/3.jpg||f../4||",
          "PK\3\4\x0A\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\3\0\0\0a/b"s};
}

}  // namespace

std::vector<Target> layout_targets() {
  return {{"csv", fuzz_csv, table_seeds},
          {"table", fuzz_table, table_seeds},
          {"layout", fuzz_layout, layout_seeds},
          {"archive", fuzz_archive, archive_seeds}};
}

}  // namespace gradus
