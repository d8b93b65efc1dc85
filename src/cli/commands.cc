#include "cli/commands.h"

#include <array>

namespace gradus {
namespace {

constexpr auto kCommands = std::to_array<Command>({
    {"train", "[DATA] [settings]", "Trains, evaluates and exports a model. The same command resumes its run.",
     train_command},
    {"search", "[DATA] [settings]",
     "Finds how wide each layer should be, and writes architecture.yaml for train's --model.architecture.",
     search_command},
    {"check", "[DATA] [settings] [--output FILE] [--json]",
     "Reads every file, plans the run, and draws a sheet of augmented samples. It trains nothing.",
     check_command},
    {"eval", "MODEL [DATA] [settings] [--use result|last|best|ema|averaged] [--json]",
     "Scores a run folder, a checkpoint or an export on validation images.", eval_command},
    {"predict",
     "MODEL PATH... [settings] [--use result|last|best|ema|averaged] [--top N] [--min-confidence P] "
     "[--heatmaps DIR] [--json | --csv]",
     "Names the class of each picture, in files or folders.", predict_command},
    {"compare", "RUN... [--json]", "Lists runs with their scores, times, sizes and the settings that differ.",
     compare_command},
    {"average",
     "INPUT... [--last N | --best N] [--ignore REGEX]... [--output FILE] [--recompute-norm [--batches N] "
     "[settings]]",
     "Averages the weights of one run folder's checkpoints, or of files.", average_command},
    {"export",
     "MODEL [DATA] [settings] [--use result|last|best|ema|averaged] [--format onnx|safetensors] "
     "[--precision fp32|fp16|int8] [--output FILE]",
     "Writes a model for other programs. int8 is calibrated on the training data.", export_command},
    {"inspect", "FILE [--json]", "Checks a checkpoint, and lists its metadata and tensors.", inspect_command},
    {"bench", "[DATA] [settings] [--seconds S] [--profile] [--avx2] [--json]",
     "Times the step that train runs.", bench_command},
    {"models", "[NAME] [settings]", "Lists the models, or the layers of one with their parameters and FLOPs.",
     models_command},
    {"devices", "[settings]", "Lists the devices with their memory, or with what they lack.",
     devices_command},
    {"settings", "[--schema | --markdown]", "Lists the settings.", settings_command},
    {"completion", "bash|zsh|fish", "Prints a script with which that shell completes commands and settings.",
     completion_command},
});

constexpr auto kSwitches = std::to_array<std::string_view>(
    {"help", "json", "csv", "profile", "avx2", "schema", "markdown", "recompute-norm"});

}  // namespace

std::span<const Command> commands() { return kCommands; }
std::span<const std::string_view> switches() { return kSwitches; }

}  // namespace gradus
