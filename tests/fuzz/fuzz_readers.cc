// libFuzzer's entry points; scripts/fuzz.sh runs them. A file must be read or refused with an Error.
// Any other exception, a broken expectation and a sanitizer's report are findings.
#include <unistd.h>
#include <zlib.h>

#include <cstdlib>
#include <fstream>

#include "base/error.h"
#include "base/shape.h"
#include "base/table.h"
#include "base/text.h"
#include "formats/idx.h"
#include "formats/safetensors.h"
#include "formats/tensorboard/event_files.h"
#include "formats/tfrecord.h"

namespace gradus {
namespace {

using namespace std::string_literals;
using Seeds = std::vector<std::string>;

void expect(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

/// The one file in a folder of this process's own, which goes when the process ends.
const fs::path& scratch_file() {
  static const struct Scratch {
    Scratch() { fs::create_directory(file.parent_path()); }
    ~Scratch() { fs::remove_all(file.parent_path()); }
    fs::path file = fs::temp_directory_path() / fmt::format("gradus-fuzz-{}/events.out.tfevents.0", getpid());
  } kScratch;
  return kScratch.file;
}

const fs::path& as_file(std::string_view content) {
  expect((std::ofstream(scratch_file(), std::ios::binary) << content).flush().good(),
         "the input can be stored");
  return scratch_file();
}

void fuzz_idx(std::string_view input) {
  const ByteArray array = read_idx(as_file(input));
  expect(element_count(array.shape) == std::ssize(array.values), "the values fill the shape");
}

Seeds idx_seeds() {
  const std::string plain = "\0\0\x08\x02\0\0\0\x02\0\0\0\x03uvwxyz"s;
  gzFile packed = gzopen(scratch_file().c_str(), "wb");
  gzwrite(packed, plain.data(), plain.size());
  gzclose(packed);
  return {plain, read_file(scratch_file())};
}

/// A mutation rarely mends a length. So an input may also be a header, a line break and the data.
void fuzz_safetensors(std::string_view input) {
  std::string content(input);
  if (const uint64_t length = content.find('\n'); content.starts_with('{') && length != std::string::npos)
    content.erase(length, 1).insert(0, reinterpret_cast<const char*>(&length), sizeof(length));
  SafetensorsFile file(as_file(content));
  for (const auto& [name, entry] : file.entries()) {
    expect(file.read(name).shape() == entry.shape, "a tensor has its header's shape");
    std::vector<double> sums(element_count(entry.shape));
    file.add_to(sums, name);
  }
  file.verify_checksum();
}

Seeds safetensors_seeds() {
  const auto as_stored = [](const char* name, const Tensor& tensor) {
    return stored(name, tensor.type(), [=] { return tensor; });
  };
  write_safetensors(scratch_file(), {as_stored("w", Tensor::of({1, 2, 3, 4}, {2, 2})), as_stored("n", 5)},
                    {{"k", "v"}}, Checksum::yes);
  Seeds seeds{read_file(scratch_file())};
  for (const auto& [dtype, count] :
       std::map<std::string, int>{{"F64", 1}, {"I64", 1}, {"I32", 2}, {"F16", 4}, {"BF16", 4}, {"U8", 8}}) {
    seeds.push_back(
        fmt::format(R"({{"x":{{"dtype":"{}","shape":[1,{}],"data_offsets":[0,8]}}}})", dtype, count) +
        "\n12345678");
  }
  return seeds;
}

/// A mutation never mends a checksum. So each part that a "|" ends is framed, and the rest follows as it is.
void fuzz_events(std::string_view input) {
  std::string content;
  for (size_t end = 0; (end = input.find('|')) != std::string_view::npos; input.remove_prefix(end + 1))
    content += frame_record(input.substr(0, end));
  const fs::path& file = as_file(content.append(input));
  remove_events_after(file.parent_path(), 5);
  if (!fs::exists(file)) return;
  expect(content.starts_with(read_file(file)), "what stays is a beginning of the file");
  RecordReader reader(file);
  while (reader.next()) {
  }
  expect(reader.position() == reader.size(), "what stays is sound");
}

Seeds event_seeds() {
  // Field 2 (0x10) is the step. Fields 4 (0x22) and 5 (0x2A) hold a node and a scalar, each named "x".
  const std::string graph = "\x22\x05\x0A\x03\x0A\x01x";
  const std::string scalar = "\x10\x01\x2A\x0A\x0A\x08\x0A\x01x\x15\0\0\x80\x3F"s;
  return {graph + "|" + scalar + "|\x10\x09|", frame_record(graph) + frame_record(scalar)};
}

struct Target {
  std::string_view name;
  void (*read)(std::string_view input);
  Seeds (*seeds)();
};

constexpr auto kTargets = std::to_array<Target>({{"idx", fuzz_idx, idx_seeds},
                                                 {"safetensors", fuzz_safetensors, safetensors_seeds},
                                                 {"events", fuzz_events, event_seeds}});

const Target* target = nullptr;

/// The last argument is a corpus folder or a file in one. The folder's name chooses the reader.
void choose_target(const fs::path& argument) {
  const fs::path corpus = fs::is_regular_file(argument) ? argument.parent_path() : argument;
  target = find_named(kTargets, corpus.filename().string());
  if (target == nullptr) {
    fmt::println(stderr, "error: {} is not named idx, safetensors or events", corpus.string());
    std::exit(2);
  }
  fs::create_directories(corpus);
  for (const std::string& seed : target->seeds()) write_file(corpus / sha256(seed), seed);
}

}  // namespace
}  // namespace gradus

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer declares these.
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  gradus::choose_target((*argv)[*argc - 1]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    gradus::target->read({reinterpret_cast<const char*>(data), size});
  } catch (const gradus::Error& refusal) {
    gradus::expect(gradus::is_utf8(refusal.what()), "a message is text");
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
