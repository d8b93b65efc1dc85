#include "cli/commands.h"

namespace gradus {
namespace {

constexpr CommandOption kUse{"use", "result|last|best|ema|averaged", "Which of a run's weights."};
constexpr CommandOption kJson{"json", "", "Prints JSON."};
constexpr CommandOption kModel{"model", "NAME", "One of `gradus models`, or OWNER/MODEL on the hub."};
constexpr CommandOption kBatchSize{"batch", "N", "The examples of a step (batch_size)."};
constexpr CommandOption kImageSize{"imgsz", "N", "The side of the model's input (model.input_size)."};
constexpr CommandOption kConfig{"config", "FILE", "Reads settings from YAML or JSON. It may be repeated."};
constexpr CommandOption kYamlConfig{"yaml_config", "FILE...",
                                    "Reads classification-api's configs and options."};
constexpr CommandOption kEpochs{"epochs", "N", "The passes over the data (num_epochs)."};
constexpr CommandOption kRunFolder{"run_dir", "DIR", "The run's folder. By default one under runs/."};
constexpr std::string_view kModelRemark =
    "MODEL is a run's folder, a checkpoint or an exported .safetensors.";
constexpr std::string_view kDataRemark = "DATA is a folder of pictures, a table, or a name such as cifar10.";

std::vector<Command> make_commands() {
  using enum Command::Takes;
  const std::vector<CommandOption> training{
      kModel,
      {"weights", "WEIGHTS", "What to start from: a hub name, a run or a file."},
      {"recipe", "auto|probe|finetune|scratch", "How to train. By default by the data."},
      kEpochs,
      {"time_limit", "TIME", "Plans the run to take so long, as in 10min."},
      kBatchSize,
      {"lr", "RATE", "The learning rate (optimizer.learning_rate)."},
      kImageSize,
      kRunFolder,
      kConfig,
      kYamlConfig};
  return {
      {"train", "[DATA]", "Trains and exports a model. The same command resumes it.", train_command, training,
       run_settings, kDataRemark},
      {"check",
       "[DATA]",
       "Reads every file and plans the run. It trains nothing.",
       check_command,
       {{"output", "FILE", "The PNG file for a sheet of augmented samples."}, kJson, kConfig},
       run_settings,
       kDataRemark},
      {"search",
       "[DATA]",
       "Finds how wide each layer should be.",
       search_command,
       {kModel, kEpochs, kBatchSize, kRunFolder, kConfig, kYamlConfig},
       run_settings,
       "It writes architecture.yaml, for train's --model.architecture."},
      {"eval",
       "MODEL [DATA]",
       "Scores a model on validation images.",
       eval_command,
       {kUse, kJson},
       device_settings,
       kModelRemark},
      {"predict",
       "MODEL PATH...",
       "Names the class of each picture, in files or folders.",
       predict_command,
       {{"top", "N", "Gives the N likeliest classes."},
        {"min-confidence", "P", "Marks answers below P, such as 0.9, as unsure."},
        {"sort-into", "DIR", "Copies each picture into a folder for its class."},
        {"heatmaps", "DIR", "Draws what speaks for each answer."},
        {"json", "", "Prints a line of JSON for each picture."},
        {"csv", "", "Prints a table."},
        kUse},
       device_settings,
       kModelRemark},
      {"embed",
       "MODEL PATH...",
       "Writes the features of pictures for NumPy.",
       embed_command,
       {{"output", "FILE", "The .npy file. The rows' paths go into a CSV beside it."}, kUse},
       device_settings,
       kModelRemark},
      {"serve",
       "MODEL",
       "Answers over HTTP, to programs and in a web page.",
       serve_command,
       {{"host", "ADDRESS", "Where it listens. By default 127.0.0.1."},
        {"port", "N", "By default 8000. With 0, any free one."},
        {"name", "NAME", "The model's name in URLs. By default \"model\"."},
        {"allow-unauthenticated", "", "Serves other machines without a token."},
        kUse},
       device_settings,
       "If GRADUS_SERVE_TOKEN is set, requests must bring it as a bearer token."},
      {"export",
       "MODEL [DATA]",
       "Writes a model for other programs.",
       export_command,
       {{"format", "onnx|safetensors", "By default from the output's name, or else ONNX."},
        {"precision", "fp32|fp16|int8", "int8 is calibrated and checked on the data."},
        {"signed", "", "Writes int8 in the form that TensorRT needs."},
        {"output", "FILE", "By default in the run's export folder."},
        kUse},
       device_settings,
       kModelRemark},
      {"compare",
       "RUN...",
       "Lists runs with their scores, and the settings that differ.",
       compare_command,
       {kJson}},
      {"average",
       "INPUT...",
       "Averages the weights of a run's checkpoints, or of files.",
       average_command,
       {{"last", "N", "Takes the run's newest N checkpoints."},
        {"best", "N", "Takes its best N."},
        {"ignore", "REGEX", "Does not average these tensors. It may be repeated."},
        {"output", "FILE", "By default in the run's folder."},
        {"recompute-norm", "", "Measures batch norm's statistics on the data."},
        {"batches", "N", "Does so on at most N batches."}},
       device_settings},
      {"inspect",
       "FILE",
       "Checks a checkpoint, and lists its metadata and tensors.",
       inspect_command,
       {kJson}},
      {"bench",
       "[DATA]",
       "Times the step that train runs.",
       bench_command,
       {{"seconds", "S", "How long to measure."},
        {"profile", "", "Lists the time of each kernel."},
        {"avx2", "", "Uses no wider vectors than AVX2's."},
        kJson,
        kModel,
        kBatchSize,
        kImageSize},
       run_settings},
      {"models",
       "[NAME]",
       "Lists the models, or the layers of one.",
       models_command,
       {kImageSize},
       run_settings},
      {"devices",
       "",
       "Lists the devices with their memory, or with what they lack.",
       devices_command,
       {},
       device_settings},
      {"settings",
       "",
       "Lists the settings.",
       settings_command,
       {{"schema", "", "Prints a JSON Schema, for editors."}, {"markdown", "", "Prints a table."}}},
      {"completion", "bash|zsh|fish", "Prints a script with which that shell completes options.",
       completion_command},
  };
}

}  // namespace

std::span<const Command> commands() {
  static const std::vector<Command> kCommands = make_commands();
  return kCommands;
}

std::span<const std::string_view> switches() {
  static const std::vector<std::string_view> kSwitches = [] {
    std::vector<std::string_view> names{"help"};
    for (const Command& command : commands()) {
      for (const CommandOption& option : command.options) {
        if (option.value.empty()) names.push_back(option.name);
      }
    }
    return names;
  }();
  return kSwitches;
}

}  // namespace gradus
