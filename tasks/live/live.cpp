#include "tasks/live/live.hpp"

#include <fmt/format.h>

#include "tasks/fp8.hpp"
#include "tasks/live/face_watcher.hpp"
#include "tasks/live/letter_watcher.hpp"
#include "tasks/live/page.hpp"
#include "tasks/live/session.hpp"
#include "tasks/live/sign_watcher.hpp"
#include "weights/model_file.hpp"

namespace signet::tasks::live {
namespace {

std::string how_to_arm(const Session& session) {
  if (session.rules.arming.empty()) return "No sign can arm it: give --armed, or an actions file that sets arm";
  std::vector<std::string> signs;
  signs.reserve(session.rules.arming.size());
  for (const int label : session.rules.arming) signs.push_back(session.classes[label]);
  return fmt::format("To arm it, hold {}", fmt::join(signs, ", then "));
}

std::unique_ptr<Watcher> watcher_for(Model& model, const LiveJob& job, const Session& session) {
  if (model.architecture().is_detector() || model.input().faces) return watch_faces(model);
  if (model.input().clip) return watch_signs(model, session.source.pace);
  return watch_letters(model, job.model_file, session.rules.margin);
}

}  // namespace

void run_live(const LiveJob& job, const Device& device, Observer& observer) {
  Model model = weights::load_model(job.model_file, device);
  if (job.fp8) switch_to_saved_fp8(model, job.model_file, observer);
  const bool gives_commands = !model.input().clip && !model.input().faces && !model.architecture().is_detector();
  if (!gives_commands && (job.armed || !job.actions.empty() || !job.controller.empty() || !job.truth.empty())) {
    throw std::invalid_argument(
        "--actions, --armed, --send and --truth are for commands, which need a classifier of photos");
  }
  Session session{
      .source = find_source(job.source),
      .classes = model.classes(),
      .rules = job.actions.empty() ? plain_rules(model.classes()) : read_rules(job.actions, model.classes()),
      .gives_commands = gives_commands,
      .armed = job.armed,
      .controller = job.controller,
      .events = job.events,
      .stop = job.stop};
  if (!job.truth.empty()) {
    if (session.source.pace == Pace::kCamera) throw std::invalid_argument("true times are for a video, not a camera");
    const io::VideoReader video(job.source.name);
    session.truth = read_true_holds(job.truth, model.classes(), from_seconds(video.count() / video.rate()));
  }
  const std::unique_ptr<Watcher> watcher = watcher_for(model, job, session);
  if (gives_commands && !job.armed) observer.note("Starting disarmed. " + how_to_arm(session));

  std::optional<Page> page;
  if (job.page_port) {
    session.page = &page.emplace(*job.page_port, "Live");
    observer.note("The page is at " + page->url());
  }
  run_session(session, *watcher);
}

}  // namespace signet::tasks::live
