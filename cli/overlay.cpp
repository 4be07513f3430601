#include <fmt/core.h>

#include <memory>

#include "cli/page_flags.hpp"
#include "cli/verbs.hpp"
#include "tasks/reports/report.hpp"

namespace signet::cli {
namespace {

struct OverlayFlags {
  std::vector<std::string> folders;
  std::string page;
  bool json = false;
};

void run(const OverlayFlags& flags) {
  const std::vector<tasks::OverlaidRun> runs = tasks::overlay_runs(flags.folders, flags.page);
  if (flags.json) {
    Json json{{"page", flags.page}};
    for (const auto& [name, last, best] : runs) {
      const std::string score = fmt::format("val_{}", name_of(last.measure));
      json["runs"].push_back({{"run_folder", name},
                              {"epochs", last.epoch},
                              {score, last.val_score},
                              {"best_" + score, best.val_score},
                              {"best_epoch", best.epoch}});
    }
    return print_json(json);
  }
  fmt::print("{:>8} {:>8} {:>8} {:>8}  run\n", "last", "epochs", "best", "in epoch");
  for (const auto& [name, last, best] : runs) {
    fmt::print("{:8.4f} {:8} {:8.4f} {:8}  {}\n", last.val_score, last.epoch, best.val_score, best.epoch, name);
  }
  fmt::print("Curves: {}\n", flags.page);
}

}  // namespace

void add_overlay(CLI::App& program) {
  const auto flags = std::make_shared<OverlayFlags>();
  CLI::App& verb = *program.add_subcommand("overlay", "Lay the curves of several runs over each other");
  verb.add_option("RUN", flags->folders, "Folders that train wrote")->required();
  add_page_flag(verb, "--out", flags->page, "The page to write")->required();
  add_json_flag(verb, flags->json);
  verb.callback([flags] { run(*flags); });
}

}  // namespace signet::cli
