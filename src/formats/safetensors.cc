#include "formats/safetensors.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <set>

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

struct StoredType {
  std::string_view name;
  int64_t bytes;
  double (*decode)(const char*) = nullptr;
  DType dtype = f32;
};

constexpr auto kStoredTypes = std::to_array<StoredType>({{"F32", 4, plain<float>},
                                                         {"F64", 8, plain<double>},
                                                         {"F16", 2, from_half},
                                                         {"BF16", 2, from_bfloat},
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

template <class... Args>
Error broken(const fs::path& path, fmt::format_string<Args...> cause, Args&&... args) {
  return error(path.string(), "is not a sound safetensors file: {}",
               fmt::format(cause, std::forward<Args>(args)...))
      .fix("download or export it again; a PyTorch .pt or .bin file must first be converted");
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
  std::error_code failure;
  const auto size = static_cast<int64_t>(fs::file_size(path_, failure));
  if (failure || !stream_) {
    throw error(path_.string(), "cannot be read: {}", failure ? failure.message() : "Permission denied")
        .fix("give the path of a .safetensors file");
  }
  if (size < 8) throw broken(path_, "it has only {} bytes", size);
  const auto length = number_at<uint64_t>(read_bytes(0, 8).data());
  if (std::cmp_greater(length, std::min(size - 8, kLongestHeader))) {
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

Tensor SafetensorsFile::read(const std::string& name) {
  const Entry& entry = entries_.at(name);
  const StoredType& type = *find_named(kStoredTypes, entry.dtype);
  if (type.decode == nullptr) {
    throw error(path_.string(), "\"{}\" is {}, which gradus does not read", name, type.name)
        .fix("save it as F32, F16 or BF16");
  }
  const std::string bytes = read_bytes(data_start_ + entry.begin, entry.end - entry.begin);
  Tensor tensor({type.dtype, entry.shape});
  const auto fill = [&]<class T>(std::span<T> values) {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const double value = type.decode(bytes.data() + i * type.bytes);
      if (std::isfinite(value) && std::abs(value) > std::numeric_limits<T>::max()) {
        throw error(path_.string(), "\"{}\" holds {}, which is too large for {}", name, value,
                    to_string(type.dtype));
      }
      values[i] = static_cast<T>(value);
    }
  };
  type.dtype == f32 ? fill(tensor.values()) : fill(tensor.values<int32_t>());
  return tensor;
}

void write_safetensors(const fs::path& path, const std::map<std::string, Tensor>& tensors,
                       const Metadata& metadata) {
  nlohmann::json header{{"__metadata__", metadata}};
  std::string data;
  for (const DType dtype : {i32, f32}) {  // The wider type first keeps every tensor aligned.
    for (const auto& [name, tensor] : tensors) {
      if (tensor.type().dtype != dtype) continue;
      const size_t begin = data.size();
      if (dtype == f32) {
        data.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
      } else {
        for (const int64_t wide : tensor.values<int32_t>())
          data.append(reinterpret_cast<const char*>(&wide), sizeof(wide));
      }
      header[name] = {{"dtype", dtype == f32 ? "F32" : "I64"},
                      {"shape", tensor.shape()},
                      {"data_offsets", {begin, data.size()}}};
    }
  }
  std::string text = header.dump();
  const int64_t length = round_up(std::ssize(text), 8);
  text.resize(length, ' ');
  write_file(path, std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + text + data);
}

}  // namespace gradus
