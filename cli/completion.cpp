#include "cli/completion.hpp"

#include <fmt/core.h>

#include <map>
#include <sstream>
#include <utility>

#include "models/architecture.hpp"

namespace signet::cli {
namespace {

using Offers = std::map<std::string, std::string>;  // with their descriptions

// CLI11 tells an option's choices only as its help shows them, such as "TEXT:{fp32,bf16}".
void offer_values(const CLI::Option& option, Offers& offers) {
  if (option.get_name() == "MODEL") {
    for (const Architecture& architecture : architectures()) offers[std::string(architecture.name)] = "";
  }
  const std::string type = option.get_type_name();
  const std::size_t start = type.find('{');
  if (start == std::string::npos) return;
  std::istringstream choices(type.substr(start + 1, type.find('}') - start - 1));
  for (std::string choice; std::getline(choices, choice, ',');) offers[choice] = "";
}

// What the words so far lead up to.
struct Place {
  const CLI::App* verb;
  const CLI::Option* flag = nullptr;  // which is waiting for its value
  std::size_t positionals = 0;        // that the verb has been given

  void pass(const std::string& word) {
    if (word == "=") return;  // bash splits --flag=value into three
    if (std::exchange(flag, nullptr) != nullptr) return;
    if (word.starts_with('-')) {
      const CLI::Option* named = verb->get_option_no_throw(word);
      if (named != nullptr && named->get_items_expected_min() > 0) flag = named;
      return;
    }
    const auto verbs = verb->get_subcommands([&](const CLI::App* each) { return each->get_name() == word; });
    if (verbs.empty()) {
      ++positionals;
    } else {
      *this = {verbs.front()};
    }
  }

  Offers offers(std::string_view word) const {
    Offers found;
    if (flag != nullptr) {
      offer_values(*flag, found);
    } else if (word.starts_with('-')) {
      for (const CLI::Option* option : verb->get_options()) {
        for (const std::string& name : option->get_lnames()) found["--" + name] = option->get_description();
      }
    } else {
      for (const CLI::App* each : verb->get_subcommands({})) found[each->get_name()] = each->get_description();
      const auto options = verb->get_options([](const CLI::Option* each) { return each->get_positional(); });
      if (positionals < options.size()) offer_values(*options[positionals], found);
    }
    return found;
  }
};

}  // namespace

void print_completions(const CLI::App& program, std::span<char* const> words) {
  if (words.empty()) return;
  Place place{&program};
  for (const char* word : words.first(words.size() - 1)) place.pass(word);
  for (const auto& [offer, description] : place.offers(words.back())) {
    if (offer.starts_with(words.back())) fmt::print("{}\t{}\n", offer, description.substr(0, description.find('\n')));
  }
}

}  // namespace signet::cli
