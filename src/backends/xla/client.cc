#include "backends/xla/client.h"

#include "base/error.h"

#if __has_include(<pjrt_c_api.h>)

#include <dlfcn.h>
#include <pjrt_c_api.h>

#include <array>
#include <cstdlib>
#include <mutex>

#include "base/text.h"

namespace gradus::xla {
namespace {

// A plugin refuses a struct that is smaller than its own, and today's need those of this version.
static_assert(PJRT_API_MAJOR == 0 && PJRT_API_MINOR >= 78);

using std::literals::operator""sv;

/// A CompileOptionsProto: one replica and one partition, for whichever device runs it.
constexpr std::string_view kCompileOptions =
    "\x1a\x0f"                                      // executable_build_options:
    "\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"  //   device_ordinal -1,
    "\x20\x01\x28\x01"                              //   num_replicas 1, num_partitions 1
    "\x20\x01";                                     // compile_portable_executable

/// With the first, a maximum loses a NaN. With the second, a dense layer goes on using its first weights.
constexpr std::array kUnsoundFlags{"xla_cpu_enable_fast_min_max"sv, "xla_cpu_use_xnnpack"sv};

/// One more entry of that message's env_option_overrides.
std::string turning_off(std::string_view flag) {
  const auto size = static_cast<char>(flag.size());
  return fmt::format("\x3a{}\x0a{}{}{}", static_cast<char>(size + 6), size, flag, "\x12\x02\x10\x00"sv);
}

/// The size that a struct declares is that up to its last field, which is not its sizeof.
#define GRADUS_PJRT(function, ...) \
  call(api_->PJRT_##function,      \
       PJRT_##function##_Args{.struct_size = PJRT_##function##_Args_STRUCT_SIZE __VA_OPT__(, ) __VA_ARGS__})

PJRT_NamedValue named(const std::string& name, const std::variant<bool, float, std::vector<int64_t>>& value) {
  PJRT_NamedValue option{.struct_size = PJRT_NamedValue_STRUCT_SIZE,
                         .name = name.data(),
                         .name_size = name.size(),
                         .value_size = 1};
  if (const bool* flag = std::get_if<bool>(&value)) {
    option.type = PJRT_NamedValue_kBool;
    option.bool_value = *flag;
  } else if (const float* number = std::get_if<float>(&value)) {
    option.type = PJRT_NamedValue_kFloat;
    option.float_value = *number;
  } else {
    const auto& list = std::get<std::vector<int64_t>>(value);
    option.type = PJRT_NamedValue_kInt64List;
    option.int64_array_value = list.data();
    option.value_size = list.size();
  }
  return option;
}

/// A plugin stays loaded, since its threads do.
const PJRT_Api* load(const std::string& file) {
  setenv("TF_CPP_MIN_LOG_LEVEL", "2", 0);
  void* library =
      dlopen((file.find('/') == std::string::npos ? "./" + file : file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const auto get_api = reinterpret_cast<const PJRT_Api* (*)()>(dlsym(library, "GetPjrtApi"));
  if (get_api == nullptr) throw std::runtime_error("it has no GetPjrtApi");
  const PJRT_Api* api = get_api();
  const PJRT_Api_Version& version = api->pjrt_api_version;
  if (version.major_version == PJRT_API_MAJOR) return api;
  throw std::runtime_error(
      fmt::format("it has version {} of PJRT, not {}", version.major_version, PJRT_API_MAJOR));
}

class PjrtClient : public Client {
 public:
  explicit PjrtClient(const Plugin& plugin) : api_(load(plugin.file)) {
    std::vector<PJRT_NamedValue> options;
    options.reserve(plugin.options.size());
    for (const auto& [name, value] : plugin.options) options.push_back(named(name, value));
    GRADUS_PJRT(Plugin_Initialize);
    client_ = owned(
        GRADUS_PJRT(Client_Create, .create_options = options.data(), .num_options = options.size()).client,
        [this](PJRT_Client* client) { GRADUS_PJRT(Client_Destroy, .client = client); });
    const auto found = GRADUS_PJRT(Client_AddressableDevices, .client = client_.get());
    devices_ = {found.addressable_devices, found.num_addressable_devices};
    if (devices_.empty()) throw std::runtime_error("it has no device");
    for (const std::string_view flag : kUnsoundFlags) {
      if (has_flag(flag)) compile_options_ += turning_off(flag);
    }
  }

  std::vector<Device> devices() const override {
    std::vector<Device> all;
    for (PJRT_Device* device : devices_) {
      PJRT_DeviceDescription* description =
          GRADUS_PJRT(Device_GetDescription, .device = device).device_description;
      const auto kind = GRADUS_PJRT(DeviceDescription_Kind, .device_description = description);
      all.push_back({{kind.device_kind, kind.device_kind_size}, memory_of(device)});
    }
    return all;
  }

  Compiled compile(std::string text) override { return compile_with(std::move(text), compile_options_); }

  Buffer upload(const Tensor& tensor) override {
    const auto made = GRADUS_PJRT(
        Client_BufferFromHostBuffer, .client = client_.get(), .data = tensor.bytes().data(),
        .type = tensor.type().dtype == f32 ? PJRT_Buffer_Type_F32 : PJRT_Buffer_Type_S32,
        .dims = tensor.shape().data(), .num_dims = tensor.shape().size(),
        .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall, .device = devices_[0]);
    Buffer buffer = owned(made.buffer);
    await(made.done_with_host_buffer);
    return buffer;
  }

  void download(const Buffer& buffer, const Tensor& tensor) override {
    await(GRADUS_PJRT(Buffer_ToHostBuffer, .src = static_cast<PJRT_Buffer*>(buffer.get()),
                      .dst = tensor.bytes().data(), .dst_size = tensor.bytes().size())
              .event);
  }

  std::vector<Buffer> run(const Compiled& module, std::span<const Buffer> arguments,
                          size_t results) override {
    std::vector<PJRT_Buffer*> inputs;
    for (const Buffer& argument : arguments) inputs.push_back(static_cast<PJRT_Buffer*>(argument.get()));
    std::vector<PJRT_Buffer*> outputs(results);
    PJRT_Buffer* const* const input_list = inputs.data();
    PJRT_Buffer** const output_list = outputs.data();
    PJRT_ExecuteOptions options{.struct_size = PJRT_ExecuteOptions_STRUCT_SIZE};
    GRADUS_PJRT(LoadedExecutable_Execute, .executable = static_cast<PJRT_LoadedExecutable*>(module.get()),
                .options = &options, .argument_lists = &input_list, .num_devices = 1,
                .num_args = inputs.size(), .output_lists = &output_list, .execute_device = devices_[0]);
    std::vector<Buffer> buffers;
    buffers.reserve(results);
    for (PJRT_Buffer* output : outputs) buffers.push_back(owned(output));
    return buffers;
  }

 private:
  template <class Arguments>
  Arguments call(PJRT_Error* (*function)(Arguments*), Arguments arguments) const {
    PJRT_Error* failure = function(&arguments);
    if (failure == nullptr) return arguments;
    PJRT_Error_Message_Args said{.struct_size = PJRT_Error_Message_Args_STRUCT_SIZE, .error = failure};
    api_->PJRT_Error_Message(&said);
    const std::string message(said.message, said.message_size);
    PJRT_Error_Destroy_Args done{.struct_size = PJRT_Error_Destroy_Args_STRUCT_SIZE, .error = failure};
    api_->PJRT_Error_Destroy(&done);
    throw std::runtime_error(fmt::format("XLA: {:.600}", printable(message)));
  }

  /// Nothing can be done about a failure to free something.
  template <class T, class Free>
  static std::shared_ptr<T> owned(T* thing, Free free) {
    return {thing, [free](T* last) {
              try {
                free(last);
              } catch (const std::exception&) {
                return;
              }
            }};
  }
  Buffer owned(PJRT_Buffer* buffer) const {
    return owned(buffer, [this](PJRT_Buffer* last) { GRADUS_PJRT(Buffer_Destroy, .buffer = last); });
  }

  Compiled compile_with(std::string text, const std::string& options) const {
    constexpr std::string_view kFormat = "mlir";
    const PJRT_Program program{PJRT_Program_STRUCT_SIZE, nullptr,       text.data(), text.size(),
                               kFormat.data(),           kFormat.size()};
    return owned(GRADUS_PJRT(Client_Compile, .client = client_.get(), .program = &program,
                             .compile_options = options.data(), .compile_options_size = options.size())
                     .executable,
                 [this](PJRT_LoadedExecutable* module) {
                   GRADUS_PJRT(LoadedExecutable_Destroy, .executable = module);
                 });
  }

  /// XLA refuses a flag that it no longer has.
  bool has_flag(std::string_view flag) const {
    try {
      return compile_with("func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }",
                          compile_options_ + turning_off(flag)) != nullptr;
    } catch (const std::runtime_error& failure) {
      if (std::string_view(failure.what()).find(flag) == std::string_view::npos) throw;
      return false;
    }
  }

  void await(PJRT_Event* event) const {
    const auto held = owned(event, [this](PJRT_Event* last) { GRADUS_PJRT(Event_Destroy, .event = last); });
    GRADUS_PJRT(Event_Await, .event = held.get());
  }

  std::optional<int64_t> memory_of(PJRT_Device* device) const {
    try {
      const auto figures = GRADUS_PJRT(Device_MemoryStats, .device = device);
      return figures.bytes_limit_is_set ? std::optional(figures.bytes_limit) : std::nullopt;
    } catch (const std::runtime_error&) {  // The CPU's plugin keeps none.
      return std::nullopt;
    }
  }

  const PJRT_Api* api_;
  std::shared_ptr<PJRT_Client> client_;
  std::span<PJRT_Device* const> devices_;
  std::string compile_options_{kCompileOptions};
};

}  // namespace

std::optional<std::string> missing_from_build() { return std::nullopt; }

std::shared_ptr<Client> Client::open(const Plugin& plugin) {
  // Two clients on one GPU would each keep a pool of its memory.
  static std::mutex mutex;
  static std::vector<std::pair<Plugin, std::weak_ptr<Client>>> clients;
  const std::scoped_lock lock(mutex);
  std::erase_if(clients, [](const auto& known) { return known.second.expired(); });
  for (const auto& [theirs, client] : clients) {
    if (std::shared_ptr<Client> held = client.lock(); held && theirs == plugin) return held;
  }
  try {
    const auto client = std::make_shared<PjrtClient>(plugin);
    clients.emplace_back(plugin, client);
    return client;
  } catch (const std::runtime_error& failure) {
    throw error(plugin.file, "gives no device: {}", failure.what()).fix(plugin.advice);
  }
}

}  // namespace gradus::xla

#else

namespace gradus::xla {

std::optional<std::string> missing_from_build() {
  return "this gradus was built without PJRT's header, pjrt_c_api.h";
}

std::shared_ptr<Client> Client::open(const Plugin& /*plugin*/) {
  throw Error("device", missing_from_build().value_or(""))
      .fix("run `./run gpu`, which installs it and builds again");
}

}  // namespace gradus::xla

#endif
