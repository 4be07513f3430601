#include "tasks/live/commander.hpp"

#include <utility>

namespace signet::tasks::live {

Commander::Commander(Rules rules, std::vector<std::string> classes, bool armed)
    : rules_(std::move(rules)), classes_(std::move(classes)), armed_(armed) {}

std::vector<Event> Commander::hold(Time time, const Hold& hold) {
  if (!faults_.empty()) return {about("hold", time, hold)};
  if (time - std::exchange(last_hold_, time) > rules_.timing.sequence) recent_.clear();
  if (armed_) return command(time, hold);

  recent_.push_back(hold.label);
  if (recent_.size() > rules_.arming.size()) recent_.erase(recent_.begin());
  if (rules_.arming.empty() || recent_ != rules_.arming) return {about("hold", time, hold)};
  recent_.clear();
  armed_ = true;
  return {about("armed", time, hold)};
}

std::vector<Event> Commander::command(Time time, const Hold& hold) {
  const bool is_second = std::exchange(recent_, {}) == std::vector{hold.label};
  const auto found = rules_.actions.find(hold.label);
  if (found == rules_.actions.end()) return {about("hold", time, hold)};

  const Action& action = found->second;
  if (action.confirm && !is_second) {
    recent_ = {hold.label};
    return {about("confirm", time, hold).with("action", action.name)};
  }
  std::vector events{about("command", time, hold).with("action", action.name).with("text", action.text)};
  if (action.disarm) events.push_back(disarm(time, action.name));
  return events;
}

std::vector<Event> Commander::report(Time time, const std::string& part, const std::string& trouble) {
  if (trouble.empty()) {
    if (faults_.erase(part) == 0) return {};
    return {Event{"recovered", time}.with("part", part)};
  }
  if (!faults_.emplace(part, trouble).second) return {};
  recent_.clear();
  std::vector events{Event{"fault", time}.with("part", part).with("cause", trouble)};
  if (armed_) events.push_back(disarm(time, part));
  return events;
}

std::string Commander::state() const {
  if (!faults_.empty()) return "fault";
  return armed_ ? "armed" : "disarmed";
}

Event Commander::about(const char* kind, Time time, const Hold& hold) const {
  return Event{kind, time}.with("label", classes_.at(hold.label)).with("confidence", hold.confidence);
}

Event Commander::disarm(Time time, const std::string& cause) {
  armed_ = false;
  return Event{"disarmed", time}.with("cause", cause);
}

}  // namespace signet::tasks::live
