// A read-only page, on loopback, of what the camera sees and what is made of it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tasks/live/events.hpp"
#include "tasks/live/feed.hpp"

namespace signet::tasks::live {

struct View {
  Frame frame;
  std::shared_ptr<const io::Photo> before;  // for the flow
  std::string state, remark;
  std::vector<Guess> top;
  std::vector<double> box;
  std::string cause;  // of a fault
};

// Pictures and flow are made on the server's threads, and only when a browser asks, so it costs nothing unwatched.
class Page {
 public:
  // With `port` at 0 it takes a free one.
  Page(int port, const std::string& title);
  ~Page();

  std::string url() const;
  void show(View view);
  void log(const Event& event);

 private:
  class Server;

  std::unique_ptr<Server> server_;
};

}  // namespace signet::tasks::live
