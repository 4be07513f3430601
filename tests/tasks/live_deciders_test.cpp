// The parts of `live` that decide, which see timestamps and no clock.

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "tasks/live/camera_watch.hpp"
#include "tasks/live/commander.hpp"
#include "tasks/live/latencies.hpp"
#include "tasks/live/motion.hpp"
#include "tasks/live/scoring.hpp"
#include "tests/support/files.hpp"

namespace signet::tasks::live {
namespace {

using namespace std::chrono_literals;
using signet::testing::error_of;
using signet::testing::TemporaryFolder;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::vector<std::string> kClasses{"a", "b", "c", "Nothing"};

int between(int least, int most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

// Shows a detector one reading after another, at a steady rate.
struct Replay {
  void show(Reading reading, Time length) {
    for (const Time end = now + length; now < end; now += step) {
      if (const std::optional<Hold> hold = detector.observe(now, reading)) holds.push_back(hold->label);
    }
  }

  Time step{33}, now{0};
  HoldDetector detector{Timing()};
  std::vector<int> holds;
};

TEST(LiveHolds, EachHoldGivesOneAtAnyRateAndBriefLettersGiveNone) {
  EXPECT_TRUE(rc::check([] {
    Replay replay{.step = Time(between(8, 200))};
    std::vector<int> expected;
    for (int count = between(1, 6); count > 0; --count) {
      const int label = expected.emplace_back(between(0, 2));
      replay.show({label, true, 0.9}, Time(between(1000, 4000)));
      replay.show({}, Time(between(250, 600)));
      replay.show({(label + 1) % 3, true, 0.9}, Time(between(0, 450)));
      replay.show({}, 250ms);
    }
    RC_ASSERT(replay.holds == expected);
  }));
}

TEST(LiveHolds, WhateverIsSeenAHoldWasLongClearReleasedAndCooled) {
  EXPECT_TRUE(rc::check([] {
    const Timing timing{.hold = Time(between(20, 600)), .release = Time(between(20, 400))};
    HoldDetector detector(timing);
    std::map<int, Time> seen_since, last_seen;
    std::map<int, bool> spent;
    Time now{0}, last_hold = -1h;
    Reading reading;
    for (int frame = 0; frame < 150; ++frame) {
      now += Time(between(0, 120));
      if (between(0, 5) == 0) reading.label = between(-1, 1);
      reading.clear = reading.label != kNoLabel && between(0, 5) > 0;
      if (now - last_seen[reading.label] >= timing.release) spent[reading.label] = false;
      last_seen[reading.label] = now;
      if (reading.clear) seen_since.emplace(reading.label, now);
      if (reading.clear) seen_since.erase(1 - reading.label);
      if (const std::optional<Hold> hold = detector.observe(now, reading)) {
        RC_ASSERT(reading.clear && hold->label == reading.label);
        RC_ASSERT(now - seen_since[hold->label] >= timing.hold);
        RC_ASSERT(now - std::exchange(last_hold, now) >= timing.cooldown);
        RC_ASSERT(!std::exchange(spent[hold->label], true));
      }
    }
  }));
}

TEST(LiveHolds, DoubtAndFlickerDoNotReleaseAndAGapIsNoHold) {
  Replay replay;
  for (int turn = 0; turn < 5; ++turn) {
    replay.show({0, true, 0.9}, 1s);
    replay.show({0, false, 0.5}, 1s);
    replay.show({}, 100ms);
  }
  EXPECT_THAT(replay.holds, ElementsAre(0));
  replay.step = 1500ms;
  replay.show({1, true, 0.9}, 2s);
  EXPECT_THAT(replay.holds, ElementsAre(0));
}

TEST(LiveHolds, DroppedFramesDoNotReleaseButASlowCameraDoes) {
  for (const Time step : {33ms, 100ms, 200ms}) {
    for (const Time gap : {200ms, 1500ms}) {
      Replay replay{.step = step};
      replay.show({0, true, 0.9}, 1s);
      replay.now += gap;
      replay.show({}, step);
      replay.now += gap;
      replay.show({0, true, 0.9}, 1s);
      EXPECT_THAT(replay.holds, ElementsAre(0));
      replay.show({}, 300ms);
      replay.show({0, true, 0.9}, 1s);
      EXPECT_THAT(replay.holds, ElementsAre(0, 0));
    }
  }
}

TEST(LiveHolds, DarknessReleasesOnlyOnABlackGroundAndOnlyIfItLasts) {
  const auto picture = [](std::uint8_t ground, int bars = 0) {
    io::Photo sign{40, 40, std::vector<std::uint8_t>(3 * 40 * 40)};
    for (int y = 0; y < 40; ++y) {
      std::fill_n(&sign.rgb[3 * (40 * y + bars)], 3 * (40 - 2 * bars), ground);
      const int half_width = std::max(y - 8, 0) / 4;  // of a hand that narrows to a fingertip
      std::fill_n(&sign.rgb[3 * (40 * y + 20 - half_width)], 3 * 2 * half_width, 150);
    }
    return sign;
  };
  const auto holds_around = [](const io::Photo& sign, Time darkness, Time first = 1s, Time second = 1s) {
    Replay replay{.step = 100ms};
    replay.show({0, true, 0.9}, first);
    replay.show({.visibility = visibility_in_the_dark(sign)}, darkness);
    replay.show({0, true, 0.9}, second);
    return replay.holds.size();
  };
  EXPECT_EQ(holds_around(picture(100), 1900ms), 1);
  EXPECT_EQ(holds_around(picture(100, 1), 1900ms), 1);
  EXPECT_EQ(holds_around(picture(100, 12), 1900ms), 1);  // an upright video between black bars
  EXPECT_EQ(holds_around(picture(10), 700ms), 1);
  EXPECT_EQ(holds_around(picture(10), 800ms), 2);
  EXPECT_EQ(holds_around(picture(100), 300ms, 400ms, 400ms), 0);  // nor does it join two brief showings
}

std::string kinds_of(const std::vector<Event>& events) {
  std::string kinds;
  for (const Event& event : events) kinds += (kinds.empty() ? "" : " ") + event.kind;
  return kinds;
}

TEST(LiveCommander, ArmsConfirmsAndDisarms) {
  Rules rules = plain_rules(kClasses);
  rules.arming = {0, 1};
  rules.actions[2] = {"park", "PARK", true, true};
  Commander commander(rules, kClasses, false);
  const auto hold = [&](Time time, int label) { return kinds_of(commander.hold(time, {label, 1})); };
  EXPECT_EQ(hold(1s, 0), "hold");
  EXPECT_EQ(hold(6s, 1), "hold");  // too late
  EXPECT_EQ(hold(7s, 0), "hold");
  EXPECT_EQ(hold(8s, 1), "armed");
  EXPECT_EQ(hold(9s, 2), "confirm");
  EXPECT_EQ(commander.hold(10s, {0, 0.75}).at(0).json(),
            R"({"event":"command","time":10.0,"label":"a","confidence":0.75,"action":"a","text":"a"})");
  EXPECT_EQ(hold(11s, 2), "confirm");
  EXPECT_EQ(hold(16s, 2), "confirm");
  EXPECT_EQ(hold(17s, 2), "command disarmed");
  EXPECT_EQ(hold(18s, 1), "hold");
}

TEST(LiveCommander, GivesACommandOnlyIfArmedSinceTheLastFault) {
  EXPECT_TRUE(rc::check([] {
    Rules rules = plain_rules(kClasses);
    rules.arming = {0, 1};
    bool armed = between(0, 1) == 1;
    Commander commander(rules, kClasses, armed);
    std::map<std::string, bool> broken;
    int previous = kNoLabel;
    for (Time now = 1s; now < 60s; now += 1s) {
      if (between(0, 3) == 0) {
        const std::string part = between(0, 1) == 0 ? "camera" : "controller";
        broken[part] = between(0, 3) == 0;
        commander.report(now, part, broken[part] ? "lost" : "");
        if (broken[part]) previous = kNoLabel;
        armed = armed && !broken[part];
        now -= 999ms;
        continue;
      }
      const int label = between(0, 2);
      RC_ASSERT((kinds_of(commander.hold(now, {label, 1})) == "command") == armed);
      if (broken["camera"] || broken["controller"]) continue;
      armed = armed || (previous == 0 && label == 1);
      previous = label;
    }
  }));
}

TEST(LiveCamera, TellsDarkFrozenSlowAndLostFromASmallStillHandOnBlack) {
  io::Photo frame{100, 100, std::vector<std::uint8_t>(30'000, 12)};
  EXPECT_EQ(quality_of(frame, &frame), Quality::kDark);
  std::fill_n(&frame.rgb[15'000], 3 * 200, 120);
  io::Photo next = frame;
  EXPECT_EQ(quality_of(next, &frame), Quality::kRepeated);
  ++next.rgb.back();
  EXPECT_EQ(quality_of(next, &frame), Quality::kGood);

  for (const auto& [quality, name] : {std::pair{Quality::kDark, "dark"},
                                      {Quality::kRepeated, "frozen"},
                                      {Quality::kStale, "slow"},
                                      {Quality::kGood, ""}}) {
    CameraWatch watch(2s);
    for (Time now = 0s; now <= 2s; now += 100ms) watch.observe(now, quality);
    EXPECT_EQ(watch.trouble(2000ms), "");
    EXPECT_EQ(watch.trouble(2001ms), name);
    watch.observe(3s, Quality::kGood);
    EXPECT_EQ(watch.trouble(5000ms), "");
    EXPECT_EQ(watch.trouble(5001ms), "lost");
  }
}

TEST(LiveSigns, FindsEachStretchOfMotionThroughPausesAndNotTwitches) {
  EXPECT_TRUE(rc::check([] {
    const Time step(between(10, 100));
    SignFinder finder(10s);
    Time now{0};
    std::vector<Stretch> found;
    const auto show = [&](bool moving, int least, int most) {
      for (const Time end = now + Time(between(least, most)); now < end; now += step) {
        if (const std::optional<Stretch> sign = finder.observe(now, moving)) found.push_back(*sign);
      }
    };
    show(false, 400, 2000);
    for (int count = between(1, 4); count > 0; --count) {
      const Time start = now;
      show(true, 250, 2000);
      show(false, 0, 550);
      show(true, 250, 2000);
      const Time end = now - step;
      show(false, 1000, 2000);
      show(true, 0, 200);
      show(false, 1000, 2000);
      RC_ASSERT(found.size() == 1U);
      RC_ASSERT(found[0].start == start - SignFinder::kMargin && found[0].end == end + SignFinder::kMargin);
      found.clear();
    }
  }));
}

TEST(LiveScoring, CountsEachKindOfHoldFromASpreadsheetsFile) {
  const TemporaryFolder folder;
  const auto read = [&](const char* text) { return read_true_holds(folder.write("truth.csv", text), kClasses, 70s); };
  const std::vector<TrueHold> holds = read("Label;Start;End\r\nb;2;3\r\nA;0,5;1,5\r\nnone;3;4\r\nc;4;5\r\na;6;7\r\n");
  const std::vector<Response> commands{{0, 1600ms}, {1, 2500ms}, {1, 2900ms}, {2, 3500ms}, {0, 4500ms}};
  const ReplayScore score = score_replay(holds, commands);
  EXPECT_THAT((std::array{score.right, score.repeated, score.wrong, score.missed, score.false_commands}),
              ElementsAre(1, 1, 1, 1, 3));
  EXPECT_THAT(score.delays, ElementsAre(500ms, 1100ms));
  EXPECT_THAT(error_of([&] { read("label,start,end\na,1,3\nb,2,4"); }), HasSubstr("overlaps"));
  EXPECT_EQ(read("label,start,end\na,1:02.5,63").at(0).start, 62500ms);
  EXPECT_THAT(error_of([&] { read("label,start,end\na,soon,3"); }), HasSubstr("is not plainly a time"));
  for (const char* open : {"label,start,end\na,,3", "label,start,end\na,1,"})
    EXPECT_THAT(error_of([&] { read(open); }), HasSubstr("needs a start and an end"));
  EXPECT_THAT(error_of([&] { read("label,start,end\nz,1,3"); }), HasSubstr("no class 'z'"));
  EXPECT_EQ(read("label,start,end\na,69,70.2").size(), 1);
  for (const char* late : {"label,start,end\na,69,71", "label,start,end\na,70,70.1", "label,start,end\na,1,1e300"})
    EXPECT_THAT(error_of([&] { read(late); }), HasSubstr("beyond the video's end at 70 s"));
}

std::array<int, 5> counts_of(const ReplayScore& score) {
  return {score.right, score.repeated, score.wrong, score.missed, score.false_commands};
}

TEST(LiveScoring, GraceRunsIntoTheNextHold) {
  const std::vector<TrueHold> holds{{1, 500ms, 900ms}, {0, 900ms, 2500ms}};
  const auto score = [&](const std::vector<Response>& given) { return counts_of(score_replay(holds, given)); };
  EXPECT_THAT(score({{1, 1150ms}, {0, 2s}}), ElementsAre(2, 0, 0, 0, 0));
  EXPECT_THAT(score({{1, 1151ms}, {0, 2s}}), ElementsAre(0, 0, 1, 1, 1));
  EXPECT_THAT(score({{1, 600ms}, {0, 1100ms}}), ElementsAre(2, 0, 0, 0, 0));
}

TEST(LiveScoring, HoldsThatArmOrAskForConfirmationAreRightButNotACommandWhileDisarmed) {
  Rules rules = plain_rules(kClasses);
  rules.arming = {0, 1};
  rules.actions.erase(1);
  rules.actions[2].confirm = true;
  Commander commander(rules, kClasses, false);
  std::vector<TrueHold> holds;
  std::vector<Event> events;
  for (Time now = 0s; const int label : {0, 0, 1, 2, 2, 1, 0}) {  // only the first is in vain
    holds.push_back({label, now, now + 1s});
    events.append_range(commander.hold(now + 500ms, {label, 1}));
    now += 2s;
  }
  EXPECT_TRUE(std::ranges::all_of(events, tells_of_hold));
  EXPECT_THAT(counts_of(score_replay(holds, responses_among(events, rules, kClasses))), ElementsAre(6, 0, 0, 1, 0));
}

TEST(LiveScoring, LatenciesGiveQuantilesWithinOnePercent) {
  Latencies latencies;
  for (int i = 1; i <= 1000; ++i) latencies.add(i / 10.0);
  EXPECT_NEAR(latencies.quantile(0.95), 95.5, 0.5);
}

TEST(LiveRules, ReadsAnActionsFileAndRefusesEverySlip) {
  const TemporaryFolder folder;
  const std::string tables = "\n[labels]\nA = 'go'\n[actions]\ngo = {text = 'GO 1', confirm = true}\n";
  const auto read = [&](const std::string& text) { return read_rules(folder.write("robot.toml", text), kClasses); };
  const Rules rules = read(
      "\xEF\xBB\xBF"
      "arm = ['c', 'B']\r\nmargin = 0\r\ntiming.hold_ms = 700" +
      tables);
  EXPECT_THAT(rules.arming, ElementsAre(2, 1));
  EXPECT_EQ(rules.margin, 0);
  EXPECT_EQ(rules.timing.hold, 700ms);
  EXPECT_EQ(rules.actions.size(), 1);
  EXPECT_EQ(rules.actions.at(0).text, "GO 1");
  EXPECT_TRUE(rules.actions.at(0).confirm);

  std::string deep = "a";
  while (deep.size() < 100'000) deep += ".a";
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"timing.hold = 700" + tables, "'hold' is not one of the settings"},
           {"timing.hold_ms = 0.5" + tables, "whole number of milliseconds"},
           {"timing.hold_ms = 5000" + tables, "sequence_ms must be more"},
           {"margin = 50" + tables, "margin must be a probability"},
           {"arm = 'z'" + tables, "no class 'z'"},
           {"arm = 'nothing'" + tables, "there is no sign"},
           {tables + "arm = 'a'", "belongs above the first table"},
           {"labels = {a = 'go', A = 'go'}\nactions.go = 'GO'", "comes twice"},
           {"labels.a = 'og'\nactions.go = 'GO'", "'og' is not under [actions]"},
           {"actions.go = 'GO'", "has no [labels]"},
           {tables + R"(stop = "STOP\nGO 2")", "line 6: the text of stop holds a line break"},
           {tables + R"(stop.text = "STOP\rGO 2")", "two messages"},
           {"controller = {heartbeat = 'PING;GO 2', line_end = ';'}" + tables, "two messages"},
           {deep + " = 1", "dots in a line"}}) {
    EXPECT_THAT(error_of([&] { read(text); }), HasSubstr(cause));
  }
  EXPECT_EQ(read(R"(controller = {disarmed = "HALT\n", line_end = ""})" + tables).protocol.disarmed, "HALT\n");
  EXPECT_THAT(error_of([] { plain_rules(std::vector<std::string>{"a\nGO 2"}); }), HasSubstr("holds a line break"));
}

}  // namespace
}  // namespace signet::tasks::live
