// Stands in for NVIDIA's driver and for its plugin, and has XLA's CPU plugin do the work. It reads:
//   MOCK_GPUS         a digit for each GPU: its generation
//   MOCK_MINOR        the minor compute capability of all
//   MOCK_CUDA         the driver's version
//   MOCK_PLUGIN       the CPU plugin's file
//   MOCK_BYTES        the memory of a GPU
//   MOCK_FAILING_RUN  the number of the first run that finds no memory
//   MOCK_LOG          a file, which gets a line for each option, long module, upload, run and download

#include <dlfcn.h>
#include <pjrt_c_api.h>

#include <cstdlib>
#include <fstream>
#include <span>
#include <string>

namespace {

const PJRT_Api* real;
char out_of_memory;  // Its address is the error.

std::string variable(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : value;
}

void log(const std::string& line) { std::ofstream(variable("MOCK_LOG"), std::ios::app) << line + "\n"; }

bool is_ours(const void* error) { return error == &out_of_memory; }

std::string text_of(const PJRT_NamedValue& option) {
  if (option.type == PJRT_NamedValue_kBool) return option.bool_value ? "true" : "false";
  if (option.type == PJRT_NamedValue_kFloat) return std::to_string(option.float_value);
  std::string list;
  for (const int64_t number : std::span(option.int64_array_value, option.value_size))
    list += (list.empty() ? "" : ",") + std::to_string(number);
  return list;
}

void watch_calls(PJRT_Api& api) {
  api.PJRT_Client_Create = [](PJRT_Client_Create_Args* call) {
    for (const PJRT_NamedValue& option : std::span(call->create_options, call->num_options))
      log(std::string(option.name, option.name_size) + "=" + text_of(option));
    call->num_options = 0;
    return real->PJRT_Client_Create(call);
  };
  api.PJRT_Client_BufferFromHostBuffer = [](PJRT_Client_BufferFromHostBuffer_Args* call) {
    if (call->num_dims == 4 && call->type == PJRT_Buffer_Type_U8) log("bytes");
    return real->PJRT_Client_BufferFromHostBuffer(call);
  };
  api.PJRT_Client_Compile = [](PJRT_Client_Compile_Args* call) {
    if (call->program->code_size > 20000) log("compile");
    return real->PJRT_Client_Compile(call);
  };
  api.PJRT_Buffer_ToHostBuffer = [](PJRT_Buffer_ToHostBuffer_Args* call) {
    log("download");
    return real->PJRT_Buffer_ToHostBuffer(call);
  };
}

void limit_memory(PJRT_Api& api) {
  api.PJRT_Device_MemoryStats = [](PJRT_Device_MemoryStats_Args* call) -> PJRT_Error* {
    call->bytes_limit = std::stoll(variable("MOCK_BYTES", "8589934592"));
    call->bytes_limit_is_set = true;
    return nullptr;
  };
  api.PJRT_LoadedExecutable_Execute = [](PJRT_LoadedExecutable_Execute_Args* call) {
    static int64_t runs = 0;
    if (++runs >= std::stoll(variable("MOCK_FAILING_RUN", "1000000")))
      return reinterpret_cast<PJRT_Error*>(&out_of_memory);
    log("run");
    return real->PJRT_LoadedExecutable_Execute(call);
  };
  api.PJRT_Error_Message = [](PJRT_Error_Message_Args* call) {
    if (!is_ours(call->error)) return real->PJRT_Error_Message(call);
    call->message = "full";
    call->message_size = 4;
  };
  api.PJRT_Error_GetCode = [](PJRT_Error_GetCode_Args* call) {
    call->code = PJRT_Error_Code_RESOURCE_EXHAUSTED;
    return is_ours(call->error) ? nullptr : real->PJRT_Error_GetCode(call);
  };
  api.PJRT_Error_Destroy = [](PJRT_Error_Destroy_Args* call) {
    if (!is_ours(call->error)) real->PJRT_Error_Destroy(call);
  };
}

int answer(int* place, int value) {
  *place = value;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

const PJRT_Api* GetPjrtApi() {
  static PJRT_Api api;
  void* plugin = dlopen(variable("MOCK_PLUGIN").c_str(), RTLD_NOW);
  real = reinterpret_cast<const PJRT_Api* (*)()>(dlsym(plugin, "GetPjrtApi"))();
  api = *real;
  watch_calls(api);
  limit_memory(api);
  return &api;
}

int cuInit(unsigned /*flags*/) { return variable("MOCK_GPUS").empty() ? 100 : 0; }
int cuDriverGetVersion(int* version) { return answer(version, std::stoi(variable("MOCK_CUDA", "13000"))); }
int cuDeviceGetCount(int* count) { return answer(count, static_cast<int>(variable("MOCK_GPUS").size())); }
int cuDeviceGet(int* device, int number) { return answer(device, number); }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  if (attribute == 76) return answer(value, std::stoi(variable("MOCK_MINOR", "0")));
  return attribute == 75 ? answer(value, variable("MOCK_GPUS")[device] - '0') : 1;
}
}
// NOLINTEND(readability-identifier-naming)
