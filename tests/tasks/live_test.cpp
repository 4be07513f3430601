// The threads and sockets of `live`, with a mock camera, controller and reader; and `live` and `record` on files.

#include "tasks/live/live.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <poll.h>
#include <unistd.h>

#include <future>

#include "io/file.hpp"
#include "io/folder_lock.hpp"
#include "io/shuffle.hpp"
#include "tasks/live/controller.hpp"
#include "tasks/live/event_writer.hpp"
#include "tasks/live/page.hpp"
#include "tasks/live/record.hpp"
#include "tasks/live/session.hpp"
#include "tests/tasks/small_run.hpp"

namespace signet::tasks::live {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using signet::testing::contents;
using signet::testing::error_of;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr int kPatienceMs = 20'000;

// Reads until `last` has come or, without it, to the end.
std::string read_until(int descriptor, std::string_view last = {}) {
  std::string text;
  const auto deadline = Clock::now() + Time(kPatienceMs);
  pollfd ready{descriptor, POLLIN};
  for (char letter = 0; last.empty() || !text.ends_with(last); text += letter) {
    if (Clock::now() > deadline || poll(&ready, 1, kPatienceMs) <= 0 || read(descriptor, &letter, 1) != 1) {
      if (last.empty()) break;
      throw std::runtime_error(fmt::format("{} did not come after: {}", last, text));
    }
  }
  return text;
}

struct LoopbackSocket {
  explicit LoopbackSocket(int port) : address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}} {}
  sockaddr* generic() { return reinterpret_cast<sockaddr*>(&address); }

  sockaddr_in address;
  socklen_t bytes = sizeof address;
  io::Descriptor descriptor{socket(AF_INET, SOCK_STREAM, 0)};
};

struct MockController : LoopbackSocket {
  MockController() : LoopbackSocket(0) {
    EXPECT_EQ(bind(descriptor.number(), generic(), bytes), 0);
    EXPECT_EQ(listen(descriptor.number(), 4), 0);
    EXPECT_EQ(getsockname(descriptor.number(), generic(), &bytes), 0);
  }

  std::string name() const { return fmt::format("127.0.0.1:{}", ntohs(address.sin_port)); }
  void accept_next() { connection.emplace(accept(descriptor.number(), nullptr, nullptr)); }

  std::optional<io::Descriptor> connection;
};

int port_of(const Page& page) { return std::stoi(page.url().substr(page.url().rfind(':') + 1)); }

std::string ask(const Page& page, const std::string& request, const std::string& host = "localhost") {
  const int port = port_of(page);
  LoopbackSocket client(port);
  EXPECT_EQ(connect(client.descriptor.number(), client.generic(), client.bytes), 0);
  const std::string text = fmt::format("{} HTTP/1.1\r\nHost: {}:{}\r\nConnection: close\r\n\r\n", request, host, port);
  EXPECT_EQ(write(client.descriptor.number(), text.data(), text.size()), std::ssize(text));
  return read_until(client.descriptor.number());
}

// A session on a thread of its own, with a camera whose first byte is the label that it shows.
class LiveSession : public ::testing::Test, public Watcher {
 protected:
  LiveSession() {
    EXPECT_EQ(pipe(ends.data()), 0);
    session.events = ends[1];
    session.rules.arming = {0};
    session.rules.protocol.disarmed = "HALT";
    session.rules.timing = {.hold = 20ms, .release = 20ms, .cooldown = 20ms, .stale = 1min, .fault = 1min};
  }

  void TearDown() override {
    stop = true;
    controller.connection.reset();
    if (running.valid()) running.get();
    for (const int end : ends) close(end);
  }

  ReadFrame open_camera() {
    return [this, count = 0](io::Photo& photo) mutable {
      if (unplugged) throw std::runtime_error("unplugged");
      std::this_thread::sleep_for(2ms);
      photo = {16, 16, std::vector<std::uint8_t>(768, 100 + ++count % 100)};
      photo.rgb[0] = shown;
      return 0.0;
    };
  }

  std::optional<Sight> see(const Frame& frame, Quality /*quality*/) override {
    std::this_thread::sleep_for(5ms);  // slower than the camera
    return Sight{.reading = Reading{frame.photo->rgb[0], true, 1}};
  }

  void start() {
    running = std::async(std::launch::async, [this] { run_session(session, *this); });
  }
  std::string wait_for(const std::string& kind) { return read_until(ends[0], fmt::format(R"("event":"{}")", kind)); }
  std::string show(int label, const std::string& kind) {
    shown = label;
    return wait_for(kind);
  }

  std::atomic<int> shown = 1;
  std::atomic<bool> unplugged = false, stop = false;
  std::vector<std::string> classes{"a", "b", "c"};
  Session session{.source = {[this] { return open_camera(); }, Pace::kCamera},
                  .classes = classes,
                  .rules = plain_rules(classes),
                  .stop = &stop};
  std::array<int, 2> ends{};
  MockController controller;
  Page page{0, "Test"};
  std::future<void> running;
};

TEST_F(LiveSession, ALostControllerOrCameraDisarmsAndNothingIsSentLater) {
  session.controller = controller.name();
  session.page = &page;
  start();
  EXPECT_THAT(wait_for("hold"), Not(HasSubstr("command")));
  controller.accept_next();
  show(0, "armed");
  show(2, "command");
  EXPECT_EQ(read_until(controller.connection->number(), "\n"), "c\n");

  EXPECT_THAT(ask(page, "GET /state"), HasSubstr(R"("state":"armed")"));
  EXPECT_THAT(ask(page, "GET /flow"), HasSubstr("JFIF"));
  EXPECT_THAT(ask(page, "GET /picture", "127.0.0.1"), HasSubstr("JFIF"));
  EXPECT_THAT(ask(page, "GET /picture", "other.invalid"), AllOf(HasSubstr(" 403 "), Not(HasSubstr("JFIF"))));
  EXPECT_THAT(ask(page, "DELETE /state"), HasSubstr(" 405 "));

  controller.connection.reset();
  EXPECT_THAT(wait_for("disarmed"), HasSubstr(R"("part":"controller")"));
  shown = 1;
  EXPECT_THAT(wait_for("recovered"), Not(HasSubstr("command")));
  controller.accept_next();
  EXPECT_THAT(show(0, "armed"), Not(HasSubstr("command")));

  unplugged = true;
  EXPECT_THAT(wait_for("disarmed"), HasSubstr(R"("part":"camera","cause":"lost")"));
  unplugged = false;
  wait_for("recovered");
  EXPECT_THAT(show(2, "hold"), Not(HasSubstr("command")));
  stop = true;
  EXPECT_EQ(read_until(controller.connection->number()), "HALT\nHALT\n");
  controller.connection.reset();
  wait_for("end");
  EXPECT_THAT(read_until(ends[0], "\n"), Not(HasSubstr(R"("dropped_frames":0,)")));
}

TEST_F(LiveSession, AControllerThatIsBehindAndRepliesStillGetsTheLastText) {
  session.controller = controller.name();
  session.armed = true;
  start();
  wait_for("command");
  show(2, "command");
  controller.accept_next();
  stop = true;
  const int socket = controller.connection->number();
  for (const char* line : {"b\n", "c\n", "HALT\n"}) {
    ASSERT_EQ(read_until(socket, "\n"), line);
    std::this_thread::sleep_for(100ms);
    ASSERT_EQ(send(socket, "OK\n", 3, MSG_NOSIGNAL), 3);
  }
  EXPECT_EQ(read_until(socket), "");
  controller.connection.reset();
  wait_for("end");
  EXPECT_THAT(read_until(ends[0], "\n"), HasSubstr(R"("controller":"closed")"));
}

TEST(LiveController, HangingUpWaitsWhileRepliesComeButNotForever) {
  constexpr Time kPatience = 200ms;
  for (const bool talks : {false, true}) {
    MockController controller;
    ControllerLink link(controller.name(), kPatience);
    controller.accept_next();
    const auto start = Clock::now();
    std::future<bool> closed = std::async(std::launch::async, [&] { return link.hang_up(); });
    while (closed.wait_for(5ms) != std::future_status::ready && Clock::now() < start + Time(kPatienceMs)) {
      if (talks) send(controller.connection->number(), "OK\n", 3, MSG_NOSIGNAL);
    }
    EXPECT_GE(Clock::now() - start, (talks ? 2 : 1) * kPatience);
    controller.connection.reset();
    EXPECT_FALSE(closed.get());
    EXPECT_LT(Clock::now() - start, Time(kPatienceMs));
  }
}

TEST_F(LiveSession, HoldsAfterAStopAreNotMissed) {
  session.armed = true;
  session.truth = {{1, 0s, 1h}, {2, 1h, 2h}};
  start();
  wait_for("command");
  stop = true;
  wait_for("end");
  EXPECT_THAT(read_until(ends[0], "\n"), HasSubstr(R"("holds":1,"right":1,)"));
}

TEST_F(LiveSession, AStalledReaderDisarms) {
  session.armed = true;
  session.rules.timing.fault = 500ms;
  session.page = &page;
  start();
  const auto deadline = Clock::now() + Time(kPatienceMs);
  while (!ask(page, "GET /state").contains("reader: stalled")) {
    ASSERT_LT(Clock::now(), deadline);
    std::this_thread::sleep_for(50ms);
  }
  shown = 2;
  EXPECT_THAT(wait_for("recovered"), AllOf(HasSubstr(R"("event":"disarmed")"), Not(HasSubstr(R"("text":"c")"))));
}

TEST_F(LiveSession, AnArmingSignFromBeforeAFaultMustBeHeldAnew) {
  session.rules.timing = {};
  const auto open = [] {
    return [count = 0](io::Photo& photo) mutable -> std::optional<double> {
      constexpr std::array kTimes{0.0, 0.2, 0.4, 9.0, 9.2, 9.4, 9.6};
      if (count == std::ssize(kTimes)) return std::nullopt;
      photo = {16, 16, std::vector<std::uint8_t>(768, 100 + count)};
      photo.rgb[0] = 0;
      return kTimes[count++];
    };
  };
  session.source = {open, Pace::kFast};
  run_session(session, *this);
  EXPECT_THAT(wait_for("end"), AllOf(HasSubstr(R"("recovered","time":9.0)"), HasSubstr(R"("armed","time":9.6)")));
}

// Many programs give a child a socket, not a pipe, as its standard output.
TEST(LiveEvents, OneUnreadEventStallsAPipeOrASocketAndAReaderThatIsALineBehindDoesNot) {
  for (const bool is_socket : {false, true}) {
    std::array<int, 2> ends{};
    ASSERT_EQ(is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) : pipe(ends.data()), 0);
    const io::Descriptor reading(ends[0]), writing(ends[1]);
    EventWriter writer(writing.number(), 2s);
    writer.write({"start"});
    for (Time now = 0s; now < 10s; now += 1s) {
      writer.write({"heartbeat", now});
      read_until(reading.number(), "\n");
      EXPECT_FALSE(writer.is_stalled(now));
    }
    EXPECT_FALSE(writer.is_stalled(11s));
    EXPECT_TRUE(writer.is_stalled(12s));
    read_until(reading.number(), "\n");
    EXPECT_FALSE(writer.is_stalled(13s));
  }
}

TEST(LivePage, DoesNotTakeTheBodyOfARefusedRequestForAnother) {
  const Page page(0, "Test");
  LoopbackSocket client(port_of(page));
  const int socket = client.descriptor.number();
  ASSERT_EQ(connect(socket, client.generic(), client.bytes), 0);
  const std::string body = fmt::format("GET /state HTTP/1.1\r\nHost: localhost:{}\r\n\r\n", port_of(page));
  const std::string head =
      fmt::format("POST / HTTP/1.1\r\nHost: other.invalid\r\nContent-Length: {}\r\n\r\n", body.size());
  ASSERT_EQ(write(socket, head.data(), head.size()), std::ssize(head));
  EXPECT_THAT(read_until(socket, "\r\n\r\n"), HasSubstr(" 403 "));
  send(socket, body.data(), body.size(), MSG_NOSIGNAL);  // which fails if the page has hung up already
  EXPECT_EQ(read_until(socket), "");
}

// A second of it, at 25 frames a second.
void add_frames(const fs::path& folder, const io::Photo& photo, int first) {
  io::make_folders(folder);
  io::Random random(first);
  for (int frame = first; frame < first + 25; ++frame) {
    io::Photo noisy = photo;
    for (std::uint8_t& level : noisy.rgb) level ^= random.below(4);
    io::write_png(folder / fmt::format("{}.png", frame), noisy);
  }
}

using Live = signet::testing::OnEachDevice;
SIGNET_ON_EACH_TIER(Live);

TEST_P(Live, TrainingStoresARejectionScoreAndAModelWithoutOneIsRefused) {
  const Device device = fast();
  signet::testing::SmallRun run;
  run.recipe.phases[0].epochs = 1;
  const TrainingResult result = run.train(device);
  io::Photo stripes{16, 16, std::vector<std::uint8_t>(768)};
  for (std::size_t i = 0; i < stripes.rgb.size(); i += 7) stripes.rgb[i] = stripes.rgb[i / 2] = 255;
  add_frames(run.folder / "video", stripes, 0);

  const io::Descriptor events(creat((run.folder / "events").c_str(), 0600));
  LiveJob job{
      .model_file = result.best_model_file, .source = {run.folder / "video"}, .armed = true, .events = events.number()};
  run_live(job, device, run.listener);
  EXPECT_THAT(contents(run.folder / "events"), HasSubstr(R"("repeated_frames":0,"commands":0,"faults":0)"));

  job.truth = run.folder.write("frames.csv", "label,start,end\nfist,5,20");
  EXPECT_THAT(error_of([&] { run_live(job, device, run.listener); }), HasSubstr("beyond the video's end at 1 s"));
  job.truth.clear();

  weights::ModelSnapshot(weights::load_model(job.model_file, device)).write(job.model_file);
  EXPECT_THAT(error_of([&] { run_live(job, device, run.listener); }), HasSubstr("has no rejection score"));
}

TEST(LiveSigns, AModelOfClipsCannotBeArmed) {
  const signet::testing::TemporaryFolder folder;
  const Device device = Device::open("cpu");
  Architecture thin = mobilenet_lstm();
  set_width(thin, 1.0 / 32);
  weights::ModelSnapshot(Model(thin, {"a", "b"}, thin.input, device)).write(folder / "model");
  Observer observer;
  const LiveJob job{.model_file = folder / "model", .armed = true};
  EXPECT_THAT(error_of([&] { run_live(job, device, observer); }), HasSubstr("--armed, --send and --truth are for"));
}

TEST(LiveRejection, MeasuringItShowsProgressAndCanBeStoppedAndResumed) {
  struct Impatient final : Observer {
    void progress(std::string_view stage, std::int64_t done, std::int64_t total) override {
      if (stage != "calibrating") return;
      if (stops) throw std::runtime_error("interrupted");
      EXPECT_EQ(done, ++counted);
      EXPECT_EQ(total, 12 + 3 + 3 + 15);  // training, validation, decoys, and the classes that are left out
    }
    bool stops = true;
    int counted = 0;
  } observer;
  signet::testing::SmallRun run;
  run.recipe.phases[0].epochs = 1;
  run.job.data.classes = "fist,point,victory";
  run.job.out = run.folder / "run";
  run.job.resume = true;
  const auto go_on = [&] { return train(run.job, Device::open("cpu"), observer); };
  EXPECT_THAT(error_of(go_on), HasSubstr("--resume adds the rejection score"));
  observer.stops = false;
  EXPECT_THAT(contents(go_on().model_file), HasSubstr("signet_rejection.parts"));
  EXPECT_EQ(observer.counted, 33);
}

TEST(LiveRejection, NeedsNoFileOfThePhotosThatARunHolds) {
  struct Remover final : Observer {
    void epoch(const EpochMetrics& /*metrics*/, int /*epochs*/) override { fs::remove_all(photos); }
    fs::path photos;
  } observer;
  signet::testing::SmallRun run;
  run.recipe.phases[0].epochs = 1;
  run.job.out = run.folder / "run";
  observer.photos = run.job.data.sources.front();
  EXPECT_THAT(contents(train(run.job, Device::open("cpu"), observer).model_file),
              HasSubstr("signet_rejection.empties"));
}

TEST(LiveRecord, AddsToAClassAndReplacesNothing) {
  const signet::testing::TemporaryFolder folder;
  Observer observer;
  add_frames(folder / "video", {32, 16, std::vector<std::uint8_t>(1536, 128)}, 0);
  const fs::path earlier = folder.write("data/a/signer-kim_A_0002.jpg", "earlier");
  RecordJob job{"A", "kim", {.name = folder / "video", .region = Region{8, 0, {16, 12}}}, folder / "data"};
  const Recording photos = record(job, observer);
  ASSERT_EQ(photos.files.size(), 5);
  EXPECT_EQ(photos.files[1], folder / "data/a/signer-kim_A_0003.jpg");
  EXPECT_EQ(contents(earlier), "earlier");
  EXPECT_EQ(io::read_photo(photos.files[0]).height, 12);

  job.clip = 400ms;
  const Recording clips = record(job, observer);
  ASSERT_EQ(clips.files.size(), 2);
  EXPECT_EQ(io::VideoReader(clips.files[1]).count(), 10);
  const io::FolderLock other_recording(clips.folder);
  EXPECT_THAT(error_of([&] { record(job, observer); }), HasSubstr("is being written by another run"));
  job.label = "../a";
  EXPECT_THAT(error_of([&] { record(job, observer); }), HasSubstr("names files"));
}

TEST(LiveRecord, ClipsReachTheVideosEndAndBlankOnesAreLeftOut) {
  const signet::testing::TemporaryFolder folder;
  signet::testing::Listener listener;
  const io::Photo grey{32, 16, std::vector<std::uint8_t>(1536, 128)};
  add_frames(folder / "video", grey, 0);
  add_frames(folder / "video", {32, 16, std::vector<std::uint8_t>(1536)}, 25);
  add_frames(folder / "video", grey, 50);
  RecordJob job{.label = "a", .source = {folder / "video"}, .out = folder / "data", .clip = 3s};
  EXPECT_EQ(io::VideoReader(record(job, listener).files.at(0)).count(), 75);
  job.clip = 3020ms;
  EXPECT_THAT(error_of([&] { record(job, listener); }), HasSubstr("too short"));
  EXPECT_THAT(listener.notes, Not(HasSubstr("Left out")));
  job.clip = 1s;
  EXPECT_EQ(record(job, listener).files.size(), 2);
  EXPECT_THAT(listener.notes, HasSubstr("Left out 1 dark or frozen clip\n"));
  job.every = 1s;
  EXPECT_THAT(error_of([&] { record(job, listener); }), HasSubstr("--every is for photos"));
}

}  // namespace
}  // namespace signet::tasks::live
