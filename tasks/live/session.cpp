#include "tasks/live/session.hpp"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "tasks/live/commander.hpp"
#include "tasks/live/controller.hpp"
#include "tasks/live/event_writer.hpp"
#include "tasks/live/latencies.hpp"
#include "tasks/live/page.hpp"

namespace signet::tasks::live {
namespace {

using std::int64_t;

Event with_score(const Event& end, const ReplayScore& score) {
  const auto delay = [&](double share) {
    return score.delays.empty() ? NAN : seconds(score.delays[std::ceil(share * score.delays.size()) - 1]);
  };
  return end.with("holds", int64_t{score.right + score.wrong + score.repeated + score.missed})
      .with("right", int64_t{score.right})
      .with("wrong", int64_t{score.wrong})
      .with("repeated", int64_t{score.repeated})
      .with("missed", int64_t{score.missed})
      .with("false_commands", int64_t{score.false_commands})
      .with("false_commands_per_hour", score.false_commands * 3600 / seconds(end.time))
      .with("delay_median", delay(0.5))
      .with("delay_p95", delay(0.95));
}

class Loop {
 public:
  Loop(const Session& session, Watcher& watcher)
      : session_(session),
        timing_(session.rules.timing),
        is_timed_(session.source.pace != Pace::kFast),
        watcher_(watcher),
        holds_(timing_),
        commander_(session.rules, session.classes, session.armed && session.gives_commands),
        camera_(timing_.fault),
        writer_(session.events, is_timed_ ? std::optional(timing_.fault) : std::nullopt) {
    if (!session.controller.empty()) controller_.emplace(session.controller, timing_.fault);
  }

  void run() {
    Feed feed(session_.source);
    started_ = std::chrono::system_clock::now();
    // However this ends, the controller is told.
    try {
      emit({Event{"start"}.with("state", state())});
      while (!is_stopped()) {
        const std::optional<Delivery> delivery = next_of(feed);
        if (!delivery) break;
        take(*delivery);
      }
    } catch (...) {
      take_leave();
      throw;
    }
    const int64_t dropped_frames = feed.dropped();  // before the wait for the controller adds to them
    const bool closed = take_leave();
    emit(watcher_.finish());
    const Event end = summary(dropped_frames);
    emit({controller_ ? end.with("controller", closed ? "closed" : "unconfirmed") : end});
  }

 private:
  bool is_stopped() const { return session_.stop != nullptr && *session_.stop; }

  // Whether the controller closed the connection in its turn.
  bool take_leave() {
    return controller_ && tell_controller(session_.rules.protocol.disarmed) && controller_->hang_up();
  }

  std::optional<Delivery> next_of(Feed& feed) {
    try {
      return feed.next();
    } catch (const std::exception&) {
      emit(commander_.report(now_, "camera", "lost"));
      throw;
    }
  }

  void take(const Delivery& delivery) {
    now_ = delivery.now;
    // A gap before this frame is a fault, even if the frame is good.
    const std::string trouble = delivery.trouble.empty() ? camera_.trouble(now_) : "lost";
    if (!trouble.empty()) emit(commander_.report(now_, "camera", trouble));
    const std::optional<Hold> hold = delivery.frame ? look_at(*delivery.frame) : std::nullopt;

    // Whoever acts on commands must be there and listening, or the system disarms before it gives one.
    reader_stalled_ = writer_.is_stalled(now_);
    if (controller_) {
      emit(commander_.report(now_, "controller", controller_->check(now_)));
    } else {
      emit(commander_.report(now_, "reader", reader_stalled_ ? "stalled" : ""));
    }
    if (hold) emit(commander_.hold(now_, *hold));
    if (now_ >= next_heartbeat_) beat();
    if (session_.page != nullptr) show();
  }

  std::optional<Hold> look_at(const Frame& frame) {
    const auto is_stale = [&] { return is_timed_ && frame.age() > timing_.stale; };
    Quality quality = is_stale() ? Quality::kStale : quality_of(*frame.photo, latest_.photo.get());
    std::optional<Sight> sight = watcher_.see(frame, quality);
    if (is_stale()) quality = Quality::kStale;
    camera_.observe(now_, quality);
    if (quality == Quality::kGood) emit(commander_.report(now_, "camera", ""));
    ++frames_;
    if (quality == Quality::kRepeated) ++repeated_frames_;
    before_ = std::exchange(latest_, frame).photo;
    if (!sight) return std::nullopt;

    sight_ = std::move(*sight);
    const bool counts = sight_.reading && quality != Quality::kStale;
    const std::optional<Hold> hold = counts ? holds_.observe(now_, *sight_.reading) : std::nullopt;
    if (quality != Quality::kDark) {
      latencies_.add(std::chrono::duration<double, std::milli>(Clock::now() - frame.captured).count());
    }
    emit(sight_.events);
    return hold;
  }

  void beat() {
    next_heartbeat_ = now_ - now_ % timing_.heartbeat + timing_.heartbeat;
    if (commander_.faults().empty()) tell_controller(session_.rules.protocol.heartbeat);
    if (!reader_stalled_) write(Event{"heartbeat", now_}.with("state", state()).with("frames", frames_));
  }

  // A command is reported only once the controller has it. If it could not be sent, the next turn finds the fault.
  void emit(const std::vector<Event>& events) {
    for (const Event& event : events) {
      if (event.kind == "command") {
        if (!tell_controller(event.text("text"))) continue;
        ++commands_;
      }
      if (session_.truth && tells_of_hold(event)) told_holds_.push_back(event);
      if (event.kind == "disarmed") tell_controller(session_.rules.protocol.disarmed);
      if (event.kind == "fault") ++faults_;
      if (event.kind == "recovered") holds_.interrupt();  // or one frame could finish an arming sign from before
      write(event);
      if (session_.page != nullptr) session_.page->log(event);
    }
  }

  bool tell_controller(const std::string& text) {
    return !controller_ || text.empty() || controller_->send(text + session_.rules.protocol.line_end);
  }

  // With the time of day, a reader can tell that a command has waited too long.
  void write(const Event& event) {
    const double unix_time = std::chrono::duration<double>((started_ + event.time).time_since_epoch()).count();
    writer_.write(is_timed_ ? event.with("unix_time", unix_time) : event);
  }

  std::string state() const {
    return session_.gives_commands || !commander_.faults().empty() ? commander_.state() : "watching";
  }

  void show() const {
    View view{latest_, before_, state(), sight_.remark, sight_.top, sight_.box};
    for (const auto& [part, cause] : commander_.faults()) view.cause += fmt::format("{}: {}. ", part, cause);
    session_.page->show(std::move(view));
  }

  Event summary(int64_t dropped_frames) const {
    Event end = Event{"end", now_}
                    .with("frames", frames_)
                    .with("dropped_frames", dropped_frames)
                    .with("repeated_frames", repeated_frames_)
                    .with("commands", commands_)
                    .with("faults", faults_)
                    .with("latency_ms_median", latencies_.quantile(0.5))
                    .with("latency_ms_p95", latencies_.quantile(0.95));
    if (!session_.truth) return end;
    const std::vector<Response> responses = responses_among(told_holds_, session_.rules, session_.classes);
    std::vector<TrueHold> holds = *session_.truth;
    // A hold that Ctrl-C came before, or cut short of any response, was not missed.
    const auto is_unplayed = [&](const TrueHold& hold) {
      return hold.end > now_ && (responses.empty() || responses.back().time < hold.start);
    };
    if (is_stopped()) std::erase_if(holds, is_unplayed);
    return with_score(end, score_replay(holds, responses));
  }

  const Session& session_;
  const Timing& timing_;
  bool is_timed_;  // whether frames come by the clock
  Watcher& watcher_;
  HoldDetector holds_;
  Commander commander_;
  CameraWatch camera_;
  EventWriter writer_;
  std::optional<ControllerLink> controller_;

  std::chrono::system_clock::time_point started_;
  Time now_{0}, next_heartbeat_{0};
  bool reader_stalled_ = false;
  Frame latest_;
  std::shared_ptr<const io::Photo> before_;
  Sight sight_;

  int64_t frames_ = 0, repeated_frames_ = 0, commands_ = 0, faults_ = 0;
  Latencies latencies_;
  std::vector<Event> told_holds_;  // only for scoring
};

}  // namespace

void run_session(const Session& session, Watcher& watcher) { Loop(session, watcher).run(); }

}  // namespace signet::tasks::live
