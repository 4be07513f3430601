// Whether the system is armed, and so whether a hold becomes a command.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tasks/live/events.hpp"
#include "tasks/live/holds.hpp"

namespace signet::tasks::live {

class Commander {
 public:
  Commander(Rules rules, std::vector<std::string> classes, bool armed);

  std::vector<Event> hold(Time time, const Hold& hold);
  // Hears how a part, such as the camera, is doing: `trouble` is empty if it works. A fault disarms, and the end of a
  // fault does not arm.
  std::vector<Event> report(Time time, const std::string& part, const std::string& trouble);

  // "armed", "disarmed" or "fault".
  std::string state() const;
  const std::map<std::string, std::string>& faults() const { return faults_; }

 private:
  Event about(const char* kind, Time time, const Hold& hold) const;
  std::vector<Event> command(Time time, const Hold& hold);
  Event disarm(Time time, const std::string& cause);

  Rules rules_;
  std::vector<std::string> classes_;
  bool armed_;
  std::map<std::string, std::string> faults_;
  // The latest holds that could still arm or confirm.
  std::vector<int> recent_;
  Time last_hold_{0};
};

}  // namespace signet::tasks::live
