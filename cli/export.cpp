#include "weights/onnx/export.hpp"

#include <fmt/format.h>

#include <memory>

#include "cli/outputs.hpp"
#include "cli/verbs.hpp"
#include "weights/model_file.hpp"

namespace signet::cli {
namespace {

struct ExportFlags {
  std::string model_file, out;
  bool json = false;
};

void run(const ExportFlags& flags) {
  if (std::error_code either_is_missing; std::filesystem::equivalent(flags.model_file, flags.out, either_is_missing)) {
    throw std::invalid_argument(fmt::format("{} is the model file, which export never overwrites", flags.out));
  }
  if (!flags.out.ends_with(".onnx")) {
    throw std::invalid_argument(fmt::format("--out must end in .onnx, and {} does not", flags.out));
  }
  const Model model = weights::load_model(flags.model_file, Device::open("cpu"));
  weights::export_onnx(flags.out, model);
  if (model.input().faces)
    fmt::print(stderr, "The face detector is left out: give the network crops, as `faces` does\n");
  const std::string_view name = model.architecture().name;
  if (flags.json) return print_json({{"out", flags.out}, {"model", name}, {"classes", model.classes().size()}});
  const Shape sample = model.input().batch_shape(1);
  fmt::print("Wrote {}: {} with {} classes. It takes float32 {}, as [batch, {}, {}]\n", flags.out, name,
             model.classes().size(), model.input().is_flow() ? "flow in pixels" : "RGB from 0 to 255", sample.back(),
             fmt::join(sample.begin() + 1, sample.end() - 1, ", "));
}

}  // namespace

void add_export(CLI::App& program) {
  const auto flags = std::make_shared<ExportFlags>();
  CLI::App& verb = *program.add_subcommand("export", "Write a model as ONNX");
  verb.add_option("MODEL_FILE", flags->model_file, "A .safetensors file that train or convert wrote")->required();
  verb.add_option("--out", flags->out, "The .onnx file to write")->check(why_not_writable)->required();
  add_json_flag(verb, flags->json);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
