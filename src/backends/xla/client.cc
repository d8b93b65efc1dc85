#include "backends/xla/client.h"

#include "base/error.h"

#if __has_include(<pjrt_c_api.h>)

#include <dlfcn.h>
#include <pjrt_c_api.h>

#include <cstdlib>
#include <map>
#include <mutex>

#include "backends/xla/compile_options.h"
#include "backends/xla/program_cache.h"
#include "base/text.h"
#include "runtime/backend.h"

namespace gradus::xla {
namespace {

// A plugin refuses a struct that is smaller than its own, and today's need those of this version.
static_assert(PJRT_API_MAJOR == 0 && PJRT_API_MINOR >= 78);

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
const PJRT_Api* load(const Plugin& plugin) {
  const std::string& file = plugin.file;
  for (const std::string& library : plugin.libraries) {
    if (dlopen(library.c_str(), RTLD_LAZY) == nullptr) throw std::runtime_error(dlerror());
  }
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
  explicit PjrtClient(const Plugin& plugin) : api_(load(plugin)), plugin_(plugin), cache_(plugin) {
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
      if (has_flag(flag)) flags_off_.push_back(flag);
    }
  }

  std::vector<Device> devices() const override {
    std::vector<Device> all;
    for (PJRT_Device* device : devices_) {
      PJRT_DeviceDescription* description =
          GRADUS_PJRT(Device_GetDescription, .device = device).device_description;
      const auto kind = GRADUS_PJRT(DeviceDescription_Kind, .device_description = description);
      all.push_back({{kind.device_kind, kind.device_kind_size}, memory_budget_of(device), number_of(device)});
    }
    return all;
  }

  bool has_fused_attention() const override { return plugin_.has_fused_attention; }

  Compiled compile(const std::string& text, int first, int count) override {
    const std::string options =
        CompileOptions{count, number_of(devices_[first]), flags_off_, plugin_.cuda_folder}.serialized();
    const std::optional<fs::path> file = cache_.file_for(text, options, devices()[first].kind);
    Loaded module = file ? load_cached(*file) : nullptr;
    if (!module) {
      module = compile_with(text, options);
      if (file) keep_in_cache(*file, module);
    }
    return {module, working_bytes(module)};
  }

  Buffer upload(const void* data, std::string_view element, const Shape& shape, int device) override {
    const PJRT_Buffer_Type whole = element == "i32" ? PJRT_Buffer_Type_S32 : PJRT_Buffer_Type_U8;
    const auto made = GRADUS_PJRT(Client_BufferFromHostBuffer, .client = client_.get(), .data = data,
                                  .type = element == "f32" ? PJRT_Buffer_Type_F32 : whole,
                                  .dims = shape.data(), .num_dims = shape.size(),
                                  .host_buffer_semantics = PJRT_HostBufferSemantics_kImmutableOnlyDuringCall,
                                  .device = devices_[device]);
    Buffer buffer = owned(made.buffer);
    wait(owned(made.done_with_host_buffer));
    return buffer;
  }

  void run(const Compiled& compiled, std::span<Launch> launches, int device) override {
    // For each device, its arguments and then its results.
    std::vector<std::vector<PJRT_Buffer*>> lists(launches.size());
    std::vector<PJRT_Buffer* const*> inputs;
    std::vector<PJRT_Buffer**> outputs;
    const size_t arguments = launches[0].arguments.size();
    for (size_t i = 0; i < launches.size(); ++i) {
      for (const Buffer& argument : launches[i].arguments) lists[i].push_back(raw(argument));
      lists[i].resize(arguments + launches[i].results.size());
      inputs.push_back(lists[i].data());
      outputs.push_back(lists[i].data() + arguments);
    }
    std::vector<PJRT_Event*> events(launches.size());
    PJRT_ExecuteOptions options{.struct_size = PJRT_ExecuteOptions_STRUCT_SIZE};
    GRADUS_PJRT(LoadedExecutable_Execute,
                .executable = static_cast<PJRT_LoadedExecutable*>(compiled.module.get()), .options = &options,
                .argument_lists = inputs.data(), .num_devices = launches.size(), .num_args = arguments,
                .output_lists = outputs.data(), .device_complete_events = events.data(),
                .execute_device = launches.size() == 1 ? devices_[device] : nullptr);
    for (size_t i = 0; i < launches.size(); ++i) {
      for (Buffer& result : launches[i].results) result = owned(*outputs[i]++);
      launches[i].done = owned(events[i]);
    }
  }

  bool is_used_up(const Buffer& buffer) const override {
    return GRADUS_PJRT(Buffer_IsDeleted, .buffer = raw(buffer)).is_deleted;
  }

  void wait(const Event& event) override {
    GRADUS_PJRT(Event_Await, .event = static_cast<PJRT_Event*>(event.get()));
  }

  void download(const Buffer& buffer, const Tensor& tensor) override {
    wait(owned(GRADUS_PJRT(Buffer_ToHostBuffer, .src = raw(buffer), .dst = tensor.bytes().data(),
                           .dst_size = tensor.bytes().size())
                   .event));
  }

 private:
  using Loaded = std::shared_ptr<PJRT_LoadedExecutable>;

  static PJRT_Buffer* raw(const Buffer& buffer) { return static_cast<PJRT_Buffer*>(buffer.get()); }

  template <class Arguments>
  Arguments call(PJRT_Error* (*function)(Arguments*), Arguments arguments) const {
    PJRT_Error* failure = function(&arguments);
    if (failure == nullptr) return arguments;
    PJRT_Error_Message_Args said{.struct_size = PJRT_Error_Message_Args_STRUCT_SIZE, .error = failure};
    api_->PJRT_Error_Message(&said);
    const std::string message = fmt::format("{:.600}", printable({said.message, said.message_size}));
    PJRT_Error_GetCode_Args kind{.struct_size = PJRT_Error_GetCode_Args_STRUCT_SIZE, .error = failure};
    api_->PJRT_Error_GetCode(&kind);
    PJRT_Error_Destroy_Args done{.struct_size = PJRT_Error_Destroy_Args_STRUCT_SIZE, .error = failure};
    api_->PJRT_Error_Destroy(&done);
    if (kind.code == PJRT_Error_Code_RESOURCE_EXHAUSTED)
      throw DeviceMemoryError(fmt::format("the device is out of memory ({})", message));
    throw std::runtime_error("XLA: " + message);
  }

  /// Nothing can be done about a failure to free something.
  template <class T, class Free>
  static std::shared_ptr<T> owned(T* thing, const Free& free) {
    return {thing, [free](T* last) {
              try {
                free(last);
              } catch (const std::exception&) {
                return;
              }
            }};
  }
  Buffer owned(PJRT_Buffer* buffer) const {
    return owned(buffer, [this, open = shared_from_this()](PJRT_Buffer* last) {
      GRADUS_PJRT(Buffer_Destroy, .buffer = last);
    });
  }
  Event owned(PJRT_Event* event) const {
    return owned(event, [this, open = shared_from_this()](PJRT_Event* last) {
      GRADUS_PJRT(Event_Destroy, .event = last);
    });
  }

  Loaded owned(PJRT_LoadedExecutable* module) const {
    return owned(module, [this](PJRT_LoadedExecutable* last) {
      GRADUS_PJRT(LoadedExecutable_Destroy, .executable = last);
    });
  }

  std::shared_ptr<PJRT_Executable> executable_of(const Loaded& module) const {
    return owned(GRADUS_PJRT(LoadedExecutable_GetExecutable, .loaded_executable = module.get()).executable,
                 [this](PJRT_Executable* last) { GRADUS_PJRT(Executable_Destroy, .executable = last); });
  }

  int number_of(PJRT_Device* device) const {
    return GRADUS_PJRT(Device_LocalHardwareId, .device = device).local_hardware_id;
  }

  Loaded compile_with(std::string text, const std::string& options) const {
    constexpr std::string_view kFormat = "mlir";
    const PJRT_Program program{PJRT_Program_STRUCT_SIZE, nullptr,       text.data(), text.size(),
                               kFormat.data(),           kFormat.size()};
    return owned(GRADUS_PJRT(Client_Compile, .client = client_.get(), .program = &program,
                             .compile_options = options.data(), .compile_options_size = options.size())
                     .executable);
  }

  /// Null where the cache has nothing that the plugin loads.
  Loaded load_cached(const fs::path& file) const {
    try {
      const std::optional<std::string> bytes = ProgramCache::read(file);
      if (!bytes) return nullptr;
      return owned(GRADUS_PJRT(Executable_DeserializeAndLoad, .client = client_.get(),
                               .serialized_executable = bytes->data(),
                               .serialized_executable_size = bytes->size())
                       .loaded_executable);
    } catch (const std::exception&) {
      return nullptr;
    }
  }

  void keep_in_cache(const fs::path& file, const Loaded& module) const {
    try {
      const auto made = GRADUS_PJRT(Executable_Serialize, .executable = executable_of(module).get());
      const std::shared_ptr<void> held(made.serialized_executable, made.serialized_executable_deleter);
      ProgramCache::write(file, {made.serialized_bytes, made.serialized_bytes_size});
    } catch (const std::exception&) {  // A plugin need not serialise, and a home folder may be read-only.
      return;
    }
  }

  /// XLA refuses a flag that it no longer has.
  bool has_flag(std::string_view flag) const {
    try {
      return compile_with("func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }",
                          CompileOptions{.flags_off = {flag}}.serialized()) != nullptr;
    } catch (const std::runtime_error& failure) {
      if (std::string_view(failure.what()).find(flag) == std::string_view::npos) throw;
      return false;
    }
  }

  int64_t working_bytes(const Loaded& module) const {
    try {
      const auto sizes =
          GRADUS_PJRT(Executable_GetCompiledMemoryStats, .executable = executable_of(module).get());
      return sizes.temp_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes;
    } catch (const std::runtime_error&) {  // A plugin need not say.
      return 0;
    }
  }

  std::optional<int64_t> memory_budget_of(PJRT_Device* device) const {
    try {
      const auto stats = GRADUS_PJRT(Device_MemoryStats, .device = device);
      return stats.bytes_limit_is_set ? std::optional(stats.bytes_limit) : std::nullopt;
    } catch (const std::runtime_error&) {  // The CPU's plugin keeps none.
      return std::nullopt;
    }
  }

  const PJRT_Api* api_;
  Plugin plugin_;
  ProgramCache cache_;
  std::shared_ptr<PJRT_Client> client_;
  std::span<PJRT_Device* const> devices_;
  std::vector<std::string_view> flags_off_;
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
  // XLA would silently go on with the first ones that it was shown.
  static std::map<std::string, std::vector<int64_t>> shown;
  for (const auto& [name, value] : plugin.options) {
    const auto* gpus = std::get_if<std::vector<int64_t>>(&value);
    if (gpus != nullptr && shown.try_emplace(plugin.file, *gpus).first->second != *gpus)
      throw error("device", "this process has opened other GPUs before").fix("start a new process for these");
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
