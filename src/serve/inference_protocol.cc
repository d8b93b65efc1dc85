#include "serve/inference_protocol.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <mutex>

#include "base/shape.h"
#include "base/text.h"
#include "formats/base64.h"
#include "formats/json_reader.h"
#include "serve/limits.h"

namespace gradus::serve {
namespace {

static_assert(std::endian::native == std::endian::little, "Binary tensors are copied as they lie.");

using Tree = nlohmann::json;
constexpr const char* kOutput = "probabilities";

/// Null where the parent lacks it, or is no object.
const Tree& member(const Tree& parent, const char* key) {
  static const Tree kNull;
  return parent.is_object() && parent.contains(key) ? parent[key] : kNull;
}

std::string shown(const Tree& value) {
  return value.is_structured() && value.size() > 8 ? "too long"
                                                   : fmt::format("{:.80}", value.dump(-1, ' ', true));
}

/// The elements of `data`, which may be flat or nested, in order.
template <class Take>
void for_each_element(const Tree& data, const Take& take) {
  if (!data.is_array()) return take(data);
  for (const Tree& item : data) for_each_element(item, take);
}

/// The first size of a shape whose others must be these.
int64_t count_in(const Tree& input, const std::string& name, const Shape& rest) {
  const Tree& shape = member(input, "shape");
  if (!shape.is_array() || shape.size() != rest.size() + 1 || !shape[0].is_number_unsigned() ||
      shape[0] == 0 ||
      !std::equal(rest.begin(), rest.end(), shape.begin() + 1,
                  [](int64_t size, const Tree& given) { return given == size; })) {
    std::string wanted = "count";
    for (const int64_t size : rest) wanted += fmt::format(", {}", size);
    throw error(name, "its shape is {}", shown(shape))
        .fix(fmt::format("give [{}], with a count from 1", wanted));
  }
  if (shape[0].get<uint64_t>() > kMaxRequestPictures)
    throw Refusal(
        413, error(name, "has over {} pictures", kMaxRequestPictures).fix("send them in several requests"));
  return shape[0].get<int64_t>();
}

std::vector<std::string> read_pictures(const Tree& data, std::optional<std::string_view> binary,
                                       int64_t count) {
  std::vector<std::string> pictures;
  const auto miscounted = [&] {
    return error("picture", "does not hold the {} that its shape says", counted(count, "element"))
        .fix("give one encoded file for each");
  };
  const auto add = [&](std::string bytes) {
    if (std::ssize(pictures) == count) throw miscounted();
    pictures.push_back(std::move(bytes));
  };
  while (binary && !binary->empty()) {
    uint32_t length = 0;
    if (binary->size() >= sizeof length) std::memcpy(&length, binary->data(), sizeof length);
    if (binary->size() < sizeof length + size_t{length})
      throw error("picture", "element {} is cut short", pictures.size())
          .fix("give each as a length of four bytes, and then the file");
    add(std::string(binary->substr(sizeof length, length)));
    binary->remove_prefix(sizeof length + length);
  }
  if (!binary) {
    for_each_element(data, [&](const Tree& element) {
      std::optional<std::string> bytes =
          element.is_string() ? from_base64(element.get_ref<const std::string&>()) : std::nullopt;
      if (!bytes)
        throw error("picture", "element {} is not Base64", pictures.size())
            .fix("in JSON, give each file as a Base64 string");
      add(std::move(*bytes));
    });
  }
  if (std::ssize(pictures) != count) throw miscounted();
  return pictures;
}

std::vector<float> read_pixels(const Tree& data, std::optional<std::string_view> binary, int64_t count) {
  std::vector<float> pixels;
  if (!binary) {
    for_each_element(data, [&](const Tree& element) {
      const double number = element.is_number() ? element.get<double>() : NAN;
      pixels.push_back(std::abs(number) <= std::numeric_limits<float>::max() ? static_cast<float>(number)
                                                                             : NAN);
    });
  } else if (std::ssize(*binary) == count * kElementBytes) {
    pixels.resize(count);
    std::memcpy(pixels.data(), binary->data(), binary->size());
  }
  if (std::ssize(pixels) != count)
    throw error("image", "does not hold the {} that its shape says", counted(count, "number"))
        .fix("give one FP32 number for each");
  if (!std::ranges::all_of(pixels, [](float number) { return std::isfinite(number); }))
    throw error("image", "holds something that is no finite number").fix("give pixel / 255");
  return pixels;
}

/// The bytes after the JSON, if the input says that they are its data.
std::optional<std::string_view> binary_data_of(const Tree& input, const std::string& name,
                                               std::string_view tail) {
  const Tree& size = member(member(input, "parameters"), "binary_data_size");
  if (size.is_null() == member(input, "data").is_null())
    throw error(name, "needs either data or parameters.binary_data_size").fix("give one of the two");
  if (size.is_null() ? !tail.empty() : size != tail.size()) {
    throw error(name, "its binary_data_size is {}, but {} follow the JSON", shown(size),
                counted(std::ssize(tail), "byte"))
        .fix(fmt::format("give the JSON's length in the header {}", kJsonLengthHeader));
  }
  return size.is_null() ? std::nullopt : std::optional(tail);
}

bool wants_binary(const Tree& root) {
  const Tree& outputs = member(root, "outputs");
  if (!outputs.is_null() && !outputs.is_array()) throw error("outputs", "is no list").fix("leave it out");
  bool is_binary = member(member(root, "parameters"), "binary_data_output") == true;
  for (const Tree& output : outputs) {
    if (member(output, "name") != kOutput)
      throw error("outputs", "the model has no output {}", shown(member(output, "name")))
          .fix("ask for probabilities");
    const Tree& parameters = member(output, "parameters");
    for (const char* extension : {"classification", "shared_memory_region"}) {
      if (const Tree& value = member(parameters, extension); !value.is_null() && value != 0)
        throw error("outputs", "the parameter {} is not supported", extension).fix("leave it out");
    }
    if (const Tree& own = member(parameters, "binary_data"); own.is_boolean()) is_binary = own.get<bool>();
  }
  return is_binary;
}

}  // namespace

InferRequest read_infer_request(std::string_view body, const std::optional<std::string>& json_length,
                                const Shape& image) {
  const int64_t length = json_length ? parse_integer(*json_length).value_or(-1) : std::ssize(body);
  if (length < 0 || length > std::ssize(body))
    throw error(kJsonLengthHeader, "is no length within the body's {}", counted(std::ssize(body), "byte"))
        .fix("give that of the JSON");
  if (length > kMaxJsonBytes)
    throw Refusal(413, error("request", "has over {} of JSON", in_mebibytes(kMaxJsonBytes))
                           .fix("send the tensor as binary data"));

  // A tree takes up to 20 times the memory of its text, so only one large one exists at a time.
  static std::mutex large_tree;
  const std::unique_lock turn =
      length > kMaxJsonBytes / 256 ? std::unique_lock(large_tree) : std::unique_lock<std::mutex>();
  const std::string_view text = body.substr(0, length);
  const Tree root = parse_json(text);
  if (root.is_discarded())
    throw error("request", "{}", printable(json_fault(text)))
        .fix("send an infer request here, or a picture file to /predict");
  const Tree& inputs = member(root, "inputs");
  if (!inputs.is_array() || inputs.size() != 1)
    throw error("inputs", "must be a list of one tensor").fix("give either picture or image");

  InferRequest request{.wants_binary = wants_binary(root)};
  if (const Tree& id = member(root, "id"); !id.is_null()) {
    if (!id.is_string()) throw error("id", "is {}", shown(id)).fix("give a string");
    request.id = id.get<std::string>();
  }
  const Tree& input = inputs[0];
  const bool is_picture = member(input, "name") == "picture";
  if (!is_picture && member(input, "name") != "image")
    throw error("inputs", "the model has no input {}", shown(member(input, "name")))
        .fix("give either picture or image");
  const std::string name = input["name"];
  if (const char* datatype = is_picture ? "BYTES" : "FP32"; member(input, "datatype") != datatype)
    throw error(name, "its datatype is {}", shown(member(input, "datatype")))
        .fix(fmt::format("give {}", datatype));
  const std::optional<std::string_view> binary = binary_data_of(input, name, body.substr(length));
  if (is_picture) {
    request.count = count_in(input, name, member(input, "shape").size() == 2 ? Shape{1} : Shape{});
    request.pictures = read_pictures(member(input, "data"), binary, request.count);
  } else {
    request.count = count_in(input, name, {image[2], image[0], image[1]});
    request.pixels = read_pixels(member(input, "data"), binary, request.count * element_count(image));
  }
  return request;
}

InferReply write_infer_reply(const InferRequest& request, const std::string& model,
                             std::span<const float> probabilities) {
  Tree output{{"name", kOutput},
              {"datatype", "FP32"},
              {"shape", {request.count, std::ssize(probabilities) / request.count}}};
  if (request.wants_binary) {
    output["parameters"]["binary_data_size"] = probabilities.size_bytes();
  } else {
    output["data"] = std::vector(probabilities.begin(), probabilities.end());
  }
  Tree root{{"model_name", model}, {"model_version", "1"}, {"outputs", Tree::array({output})}};
  if (request.id) root["id"] = *request.id;
  InferReply reply{root.dump()};
  if (!request.wants_binary) return reply;
  reply.json_length = std::ssize(reply.body);
  reply.body.append(reinterpret_cast<const char*>(probabilities.data()), probabilities.size_bytes());
  return reply;
}

std::string write_model_metadata(const std::string& model, const Shape& image,
                                 const std::vector<std::string>& classes) {
  const auto tensor = [](const char* name, const char* datatype, const Shape& shape) {
    return Tree{{"name", name}, {"datatype", datatype}, {"shape", shape}};
  };
  return Tree{
      {"name", model},
      {"versions", Tree::array({"1"})},
      {"platform", "gradus"},
      {"inputs",
       {tensor("picture", "BYTES", {-1}), tensor("image", "FP32", {-1, image[2], image[0], image[1]})}},
      {"outputs", Tree::array({tensor(kOutput, "FP32", {-1, std::ssize(classes)})})},
      {"classes", classes}}
      .dump(-1, ' ', false, Tree::error_handler_t::replace);
}

}  // namespace gradus::serve
