#include "formats/safetensors.h"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/shape.h"
#include "base/table.h"
#include "base/text.h"

// Eight bytes give the length of a JSON header, which places each tensor in the bytes after it.
namespace gradus {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr int64_t kLongestHeader = 16 << 20;
constexpr int kDeepestHeader = 4;
constexpr int64_t kChunkBytes = 1 << 16;

constexpr std::string_view kBeforeChecksum = R"("checksum":"crc32:)";
constexpr std::string_view kBlankChecksum = "00000000";

class Crc32 {
 public:
  void add(std::string_view bytes) {
    sum_ = crc32_z(sum_, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  }
  std::string digits() const { return fmt::format("{:08x}", sum_); }

 private:
  uLong sum_ = 0;
};

template <class T>
std::string_view bytes_of(const T& number) {
  return {reinterpret_cast<const char*>(&number), sizeof(T)};
}

template <class T>
T number_at(const char* bytes) {
  T number;
  std::memcpy(&number, bytes, sizeof(T));
  return number;
}

template <class T>
double plain(const char* bytes) {
  return static_cast<double>(number_at<T>(bytes));
}

double from_bfloat(const char* bytes) {
  return std::bit_cast<float>(uint32_t{number_at<uint16_t>(bytes)} << 16);
}

double from_half(const char* bytes) {
  const auto bits = number_at<uint16_t>(bytes);
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 == 0 ? size : -size;
}

template <class T>
void to_plain(double value, std::string& bytes) {
  bytes += bytes_of(static_cast<T>(value));
}

/// Rounds to the nearest 16-bit float, ties to even. The value is within the type's range.
template <int FractionBits, int LeastExponent>
void to_narrow(double value, std::string& bytes) {
  const int exponent = std::max(std::ilogb(value), LeastExponent);
  // The leading one carries into the exponent's bits, which is right for subnormals too.
  const auto units = static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), FractionBits - exponent)));
  const int sign = std::signbit(value) ? 0x8000 : 0;
  bytes += bytes_of(static_cast<uint16_t>(sign + ((exponent - LeastExponent) << FractionBits) + units));
}

struct StoredType {
  std::string_view name;
  int64_t bytes;
  double (*decode)(const char*) = nullptr;
  DType dtype = f32;
  void (*encode)(double, std::string&) = nullptr;
};

constexpr auto kStoredTypes = std::to_array<StoredType>({{"F32", 4, plain<float>, f32, to_plain<float>},
                                                         {"F64", 8, plain<double>, f32, to_plain<double>},
                                                         {"F16", 2, from_half, f32, to_narrow<10, -14>},
                                                         {"BF16", 2, from_bfloat, f32, to_narrow<7, -126>},
                                                         {"I32", 4, plain<int32_t>, i32},
                                                         {"I64", 8, plain<int64_t>, i32},
                                                         {"BOOL", 1},
                                                         {"U8", 1},
                                                         {"I8", 1},
                                                         {"F8_E5M2", 1},
                                                         {"F8_E4M3", 1},
                                                         {"I16", 2},
                                                         {"U16", 2},
                                                         {"U32", 4},
                                                         {"U64", 8}});

const StoredType& type_named(std::string_view dtype) { return *find_named(kStoredTypes, dtype); }

template <class... Args>
Error broken(const fs::path& path, fmt::format_string<Args...> cause, Args&&... args) {
  return error(path.string(), "is not a sound safetensors file: {}",
               fmt::format(cause, std::forward<Args>(args)...))
      .fix("download or export it again");
}

/// Loading a pickle can run any code that it names.
Error pickled(const fs::path& path) {
  const auto literal = [](const fs::path& name) {
    return nlohmann::json(name.string()).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  };
  return error(path.string(), "is a file of torch.save, which gradus does not read")
      .fix(fmt::format("convert it in Python, with torch and safetensors.torch imported: state = "
                       "torch.load({}, \"cpu\", weights_only=True); "
                       "safetensors.torch.save_file({{k: v.contiguous() for k, v in "
                       "state.get(\"state_dict\", state).items()}}, {})",
                       literal(path), literal(fs::path(path).replace_extension(".safetensors"))));
}

/// Empty unless the JSON is a list of whole numbers from 0.
std::optional<Shape> as_sizes(const nlohmann::json& list) {
  const auto is_size = [](const nlohmann::json& size) {
    return size.is_number_unsigned() && size.get<uint64_t>() <= INT64_MAX;
  };
  if (!list.is_array() || !std::ranges::all_of(list, is_size)) return std::nullopt;
  return list.get<Shape>();
}

SafetensorsFile::Entry parse_entry(const fs::path& path, const std::string& name, nlohmann::json& fields) {
  const auto shape = fields.is_object() ? as_sizes(fields["shape"]) : std::nullopt;
  const auto offsets = shape ? as_sizes(fields["data_offsets"]) : std::nullopt;
  if (!shape || !offsets || offsets->size() != 2 || !fields["dtype"].is_string()) {
    throw broken(path, "\"{}\" lacks a sound dtype, shape or data_offsets", name);
  }
  const SafetensorsFile::Entry entry{fields["dtype"].get<std::string>(), *shape, offsets->front(),
                                     offsets->back()};
  const StoredType* type = find_named(kStoredTypes, entry.dtype);
  if (type == nullptr) throw broken(path, "\"{}\" has the unknown dtype {}", name, entry.dtype);
  int64_t bytes = type->bytes;
  const bool overflows = std::ranges::any_of(
      entry.shape, [&](int64_t size) { return __builtin_mul_overflow(bytes, size, &bytes); });
  if (overflows || bytes != entry.end - entry.begin) {
    throw broken(path, "\"{}\" is {} {}, which does not match its {} bytes", name, entry.dtype,
                 to_string(entry.shape), entry.end - entry.begin);
  }
  return entry;
}

}  // namespace

SafetensorsFile::SafetensorsFile(fs::path path) : path_(std::move(path)), stream_(path_, std::ios::binary) {
  std::error_code failure(stream_ ? 0 : errno, std::generic_category());
  const auto size = failure ? 0 : static_cast<int64_t>(fs::file_size(path_, failure));
  if (failure) {
    throw error(path_.string(), "cannot be read: {}", failure.message())
        .fix("give the path of a .safetensors file");
  }
  if (size < 8) throw broken(path_, "it has only {} bytes", size);
  const auto length = number_at<uint64_t>(read_bytes(0, 8).data());
  if (std::cmp_greater(length, std::min(size - 8, kLongestHeader))) {
    if (const std::string start = read_bytes(0, 4); start == "PK\x03\x04" || start.starts_with("\x80\x02"))
      throw pickled(path_);
    // An ONNX model starts with its version, as field 1 of a protobuf message.
    if (read_bytes(0, 1) == "\x08" && lower_case(path_.extension().string()) != ".safetensors") {
      throw error(path_.string(), "is an ONNX file, which gradus writes for other programs but does not run")
          .fix("give the run's folder, or the model.safetensors in its export folder");
    }
    throw broken(path_, "its header claims {} bytes; the file has {}, and the limit is {}", length, size,
                 in_mebibytes(kLongestHeader));
  }
  data_start_ = 8 + static_cast<int64_t>(length);
  parse_header(read_bytes(8, data_start_ - 8));
  check_coverage(size - data_start_);
}

void SafetensorsFile::parse_header(const std::string& header) {
  // Read once for depth and repeated names, keeping nothing, and only then into a tree.
  std::set<std::string> names;
  const auto inspect = [&](int depth, nlohmann::json::parse_event_t event, const nlohmann::json& parsed) {
    if (depth > kDeepestHeader) throw broken(path_, "its header is nested too deeply");
    const bool is_name = depth == 1 && event == nlohmann::json::parse_event_t::key;
    if (is_name && !names.insert(parsed.get<std::string>()).second)
      throw broken(path_, "it holds {} twice", parsed.dump());
    return depth == 0 || event == nlohmann::json::parse_event_t::object_start ||
           event == nlohmann::json::parse_event_t::array_start;
  };
  if (!nlohmann::json::parse(header, inspect, false).is_object())
    throw broken(path_, "its header is not a JSON object");
  nlohmann::json tree = nlohmann::json::parse(header);
  for (const auto& [name, fields] : tree.items()) {
    if (name != "__metadata__") {
      entries_[name] = parse_entry(path_, name, fields);
    } else if (!fields.is_null()) {
      const auto is_text = [](const nlohmann::json& value) { return value.is_string(); };
      if (!fields.is_object() || !std::ranges::all_of(fields, is_text))
        throw broken(path_, "its metadata is not all text");
      metadata_ = fields.get<Metadata>();
    }
  }
}

void SafetensorsFile::check_coverage(int64_t data_size) const {
  std::set<std::tuple<int64_t, int64_t, std::string>> in_order;
  for (const auto& [name, entry] : entries_) in_order.emplace(entry.begin, entry.end, name);
  int64_t covered = 0;
  for (const auto& [begin, end, name] : in_order) {
    if (begin != covered) throw broken(path_, "\"{}\" starts at byte {}, not {}", name, begin, covered);
    covered = end;
  }
  if (covered != data_size)
    throw broken(path_, "its header lists {} bytes of tensors, but it holds {}", covered, data_size);
}

std::string SafetensorsFile::read_bytes(int64_t offset, int64_t count) {
  std::string bytes(count, '\0');
  if (!stream_.seekg(offset).read(bytes.data(), count))
    throw broken(path_, "it ends before byte {}", offset + count);
  return bytes;
}

void SafetensorsFile::read_chunks(int64_t begin, int64_t end, const ByteSink& sink) {
  for (; begin < end; begin += kChunkBytes)
    sink(read_bytes(data_start_ + begin, std::min(kChunkBytes, end - begin)));
}

void SafetensorsFile::read_stored(const std::string& name, const ByteSink& sink) {
  read_chunks(entries_.at(name).begin, entries_.at(name).end, sink);
  for (const auto& [begin, end] : entries_.at(name).more) read_chunks(begin, end, sink);
}

template <class Take>
void SafetensorsFile::read_numbers(const std::string& name, Take take) {
  const StoredType& type = type_named(entries_.at(name).dtype);
  if (type.decode == nullptr) {
    throw error(path_.string(), "\"{}\" is {}, which gradus does not read", name, type.name)
        .fix("save it as F32, F16 or BF16");
  }
  int64_t index = 0;
  read_stored(name, [&](std::string_view chunk) {
    for (int64_t at = 0; at < std::ssize(chunk); at += type.bytes) take(index++, type.decode(&chunk[at]));
  });
}

Tensor SafetensorsFile::read(const std::string& name) {
  const Entry& entry = entries_.at(name);
  const DType dtype = type_named(entry.dtype).dtype;
  Tensor tensor({dtype, entry.shape});
  if (entry.dtype == "F32") {
    std::byte* to = tensor.bytes().data();
    read_stored(name, [&](std::string_view chunk) {
      to = std::ranges::copy(std::as_bytes(std::span(chunk)), to).out;
    });
    return tensor;
  }
  const auto fill = [&]<class T>(std::span<T> values) {
    read_numbers(name, [&](int64_t index, double value) {
      if (std::isfinite(value) && std::abs(value) > std::numeric_limits<T>::max())
        throw error(path_.string(), "\"{}\" holds {}, which is too large for {}", name, value,
                    to_string(dtype));
      values[index] = static_cast<T>(value);
    });
  };
  dtype == f32 ? fill(tensor.values()) : fill(tensor.values<int32_t>());
  return tensor;
}

bool SafetensorsFile::add_to(std::span<double> sums, const std::string& name) {
  bool finite = true;
  read_numbers(name, [&](int64_t index, double value) {
    sums[index] += value;
    finite &= std::isfinite(value);
  });
  return finite;
}

void SafetensorsFile::verify_checksum() {
  const auto damaged = [&] {
    return Error(path_.string(), "is damaged: it does not match its checksum")
        .fix("take an earlier checkpoint, or a sound copy of this one");
  };
  std::string header = read_bytes(0, data_start_);
  const size_t key = header.find(kBeforeChecksum);
  if (key == std::string::npos) throw damaged();
  const size_t at = key + kBeforeChecksum.size();
  const std::string claimed = header.substr(at, kBlankChecksum.size());
  Crc32 crc;
  crc.add(header.replace(at, claimed.size(), kBlankChecksum));
  int64_t size = 0;
  for (const auto& [name, entry] : entries_) size = std::max(size, entry.end);
  read_chunks(0, size, [&](std::string_view chunk) { crc.add(chunk); });
  if (crc.digits() != claimed) throw damaged();
}

void SafetensorsFile::rename_tensors(std::string (*new_name)(const std::string& name)) {
  for (auto& [name, entry] : std::exchange(entries_, {})) entries_[new_name(name)] = std::move(entry);
  entries_.erase("");
}

void SafetensorsFile::stack_tensors(const std::vector<std::string>& parts, const std::string& name) {
  const Entry first = entries_.at(parts.front());
  Entry whole = first;
  for (const std::string& part : std::span(parts).subspan(1)) {
    const auto next = entries_.find(part);
    if (next == entries_.end() || next->second.dtype != first.dtype || next->second.shape != first.shape ||
        first.begin == first.end || first.shape.empty())
      throw broken(path_, R"(it has no "{}" that matches "{}")", part, parts.front());
    whole.more.emplace_back(next->second.begin, next->second.end);
    whole.shape[0] += first.shape[0];
  }
  for (const std::string& part : parts) entries_.erase(part);
  entries_[name] = std::move(whole);
}

bool is_floating(std::string_view dtype) { return dtype.starts_with('F') || dtype.starts_with("BF"); }

StoredTensor stored(const std::string& name, const TensorType& type, std::function<Tensor()> make) {
  return {name, type.dtype == f32 ? "F32" : "I64", type.shape,
          [make = std::move(make)](const ByteSink& sink) {
            const Tensor tensor = make();
            if (tensor.type().dtype == f32)
              return sink({reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()});
            std::string bytes;
            for (const int64_t wide : tensor.values<int32_t>()) bytes += bytes_of(wide);
            sink(bytes);
          }};
}

StoredTensor stored(const std::string& name, const SafetensorsFile::Entry& like,
                    std::function<std::vector<double>()> make) {
  return {name, like.dtype, like.shape,
          [make = std::move(make), encode = type_named(like.dtype).encode](const ByteSink& sink) {
            std::string chunk;
            for (const double value : make()) {
              encode(value, chunk);
              if (std::ssize(chunk) < kChunkBytes) continue;
              sink(chunk);
              chunk.clear();
            }
            sink(chunk);
          }};
}

void write_safetensors(const fs::path& path, std::vector<StoredTensor> tensors, Metadata metadata,
                       Checksum checksum) {
  std::ranges::sort(tensors, {}, [](const StoredTensor& tensor) {  // The widest first keeps all aligned.
    return std::pair(-type_named(tensor.dtype).bytes, std::string_view(tensor.name));
  });
  if (checksum == Checksum::yes) metadata["checksum"] = fmt::format("crc32:{}", kBlankChecksum);
  nlohmann::json fields{{"__metadata__", metadata}};
  int64_t size = 0;
  for (const auto& [name, dtype, shape, write] : tensors) {
    const int64_t begin = std::exchange(size, size + element_count(shape) * type_named(dtype).bytes);
    fields[name] = {{"dtype", dtype}, {"shape", shape}, {"data_offsets", {begin, size}}};
  }
  std::string header = fields.dump();
  const int64_t length = round_up(std::ssize(header), 8);
  header.resize(length, ' ');
  header.insert(0, bytes_of(length));

  AtomicFile file(path);
  Crc32 crc;
  const ByteSink sink = [&](std::string_view bytes) {
    file.append(bytes);
    if (checksum == Checksum::yes) crc.add(bytes);
  };
  sink(header);
  for (const StoredTensor& tensor : tensors) tensor.write(sink);
  if (checksum == Checksum::yes)
    file.overwrite(static_cast<int64_t>(header.find(kBeforeChecksum) + kBeforeChecksum.size()), crc.digits());
  file.commit();
}

void write_safetensors(const fs::path& path, const std::map<std::string, Tensor>& tensors,
                       const Metadata& metadata) {
  std::vector<StoredTensor> all;
  for (const auto& named : tensors)
    all.push_back(stored(named.first, named.second.type(), [&] { return named.second; }));
  write_safetensors(path, std::move(all), metadata, Checksum::no);
}

}  // namespace gradus
