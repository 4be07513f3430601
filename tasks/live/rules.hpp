// What `live` does about the labels that it sees: the contents of an actions file. See docs/live.md.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace signet::tasks::live {

// Since the first frame. Whole milliseconds make every comparison exact, so a replay always decides alike.
using Time = std::chrono::milliseconds;

inline double seconds(Time time) { return static_cast<double>(time.count()) / 1000; }
inline Time from_seconds(double seconds) { return std::chrono::round<Time>(std::chrono::duration<double>(seconds)); }

struct Timing {
  Time hold{500};       // for which a label must be seen clearly
  Time release{250};    // for which it must be gone before it can count again
  Time cooldown{500};   // the least between two holds
  Time sequence{4000};  // the most between the holds of an arming sequence, or of a confirmation
  Time heartbeat{1000};
  Time stale{500};   // an older frame decides nothing
  Time fault{2000};  // for which the camera or the reader may fail
};

struct Action {
  std::string name;
  std::string text;      // for the controller
  bool confirm = false;  // must be held twice in a row
  bool disarm = false;   // afterwards
};

// What the controller is told besides actions. An empty text is not sent.
struct Protocol {
  std::string heartbeat;
  std::string disarmed;
  std::string line_end = "\n";
};

// A label is a position among the model's classes.
struct Rules {
  std::map<int, Action> actions;
  std::vector<int> arming;  // with none, nothing that the camera sees can arm
  double margin = 0.2;      // of probability, over the runner-up
  Timing timing;
  Protocol protocol;
};

// Whether a class of this name stands for "no sign": none, nothing or idle.
bool means_nothing(std::string_view name);

// The position of `name` among `classes`. Throws std::runtime_error, which lists them.
int label_named(const std::string& name, std::span<const std::string> classes);

// Without a file, each class is an action of the same name and text.
Rules plain_rules(std::span<const std::string> classes);

// Throws io::FileError, with the line, for anything that it does not know: a slip must not fall back on a default.
Rules read_rules(const std::filesystem::path& path, std::span<const std::string> classes);

}  // namespace signet::tasks::live
