#include "weights/convert.hpp"

#include <fmt/format.h>

#include <memory>

#include "cli/outputs.hpp"
#include "cli/verbs.hpp"
#include "io/names.hpp"
#include "weights/published.hpp"

namespace signet::cli {
namespace {

struct ConvertFlags {
  std::string file, out, labels;
  std::vector<float> input_range;
  weights::ConversionJob job;
  bool list = false, json = false;
};

void list_published(bool json) {
  for (const auto& [what, address, licence, command] : weights::kPublishedWeights) {
    json ? print_json({{"what", what}, {"address", address}, {"licence", licence}, {"command", command}})
         : fmt::print("{}\n  {}\n  Licence: {}\n  {}\n\n", what, address, licence, command);
  }
}

Json to_json(const weights::Conversion& result, const std::string& out) {
  Json loaded = Json::array();
  for (const auto& [name, source, shape] : result.loaded) {
    loaded.push_back({{"name", name}, {"source", source}, {"shape", shape}});
  }
  return {{"tensors", result.loaded.size()},
          {"model", result.model.empty() ? Json() : Json(result.model)},
          {"classes", result.classes},
          {"input", result.model.empty() ? Json() : Json(result.input)},
          {"out", out},
          {"loaded", loaded},
          {"skipped", result.skipped},
          {"new", result.left_new}};
}

void print(const weights::Conversion& result, const std::string& out) {
  for (const auto& [name, source, shape] : result.loaded) {
    fmt::print("loaded   {} [{}]{}\n", name, fmt::join(shape, ", "), source == name ? "" : " from " + source);
  }
  for (const std::string& name : result.skipped) fmt::print("skipped  {}\n", name);
  for (const std::string& name : result.left_new) fmt::print("new      {}\n", name);
  const std::string head = result.classes == 0 ? "no head" : fmt::format("{} classes", result.classes);
  fmt::print("Wrote {}: {}. Tensors loaded: {}, skipped: {}. Layers left new: {}\n", out,
             result.model.empty() ? "plain named tensors" : result.model + " with " + head, result.loaded.size(),
             result.skipped.size(), result.left_new.size());
  if (!result.model.empty()) fmt::print("Input: {}\n", result.input);
  constexpr std::size_t kNamesShown = 5;
  if (result.classes > 0) fmt::print("Classes: {}\n", io::some_of(result.class_names, kNamesShown));
}

void run(ConvertFlags& flags) {
  if (flags.list) return list_published(flags.json);
  if (flags.file.empty() || flags.out.empty()) throw std::invalid_argument("convert needs FILE and --out, or --list");
  weights::ConversionJob& job = flags.job;
  job.file = flags.file;
  job.out = flags.out;
  job.labels = flags.labels;
  if (!flags.input_range.empty()) job.input_range = {flags.input_range.front(), flags.input_range.back()};
  const weights::Conversion result = weights::convert(job);
  flags.json ? print_json(to_json(result, flags.out)) : print(result, flags.out);
  std::fflush(stdout);  // so that the notes come last
  for (const std::string& note : result.notes) fmt::print(stderr, "{}\n", note);
}

}  // namespace

void add_convert(CLI::App& program) {
  const auto flags = std::make_shared<ConvertFlags>();
  CLI::App& verb = *program.add_subcommand("convert", "Import weights from PyTorch, timm, Keras or Darknet");
  CLI::Option* file = verb.add_option("FILE", flags->file, "A .safetensors, .pt, .pth, .h5, .keras or .weights file");
  verb.add_option("--as", flags->job.model,
                  "NET.cfg, yolo-face, vgg16, mobilenet, i3d, pytorch-i3d, wlasl or sequential; a Keras Sequential "
                  "model needs none");
  verb.add_option("--labels", flags->labels, "The names of the classes, one on each line");
  verb.add_option("--out", flags->out, "The .safetensors file to write")->check(why_not_writable);
  add_size_flag(verb, flags->job.size);
  verb.add_option("--input-range", flags->input_range, "What bytes 0 and 255 became in training, such as -1,1")
      ->delimiter(',')
      ->expected(2)
      ->allow_extra_args(false);
  verb.add_flag("--list", flags->list, "Show the published weights that convert into models")->excludes(file);
  add_json_flag(verb, flags->json);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
