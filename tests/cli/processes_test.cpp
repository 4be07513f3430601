// Training as processes that are killed, or launched together by mpirun.

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <random>
#include <thread>

#include "io/csv.hpp"
#include "tasks/drawn_hands.hpp"
#include "tests/support/files.hpp"

namespace signet::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::HasSubstr;

class Process {
 public:
  explicit Process(const std::string& command) {
    const char* words[] = {"sh", "-c", command.c_str(), nullptr};
    EXPECT_EQ(posix_spawnp(&id_, "sh", nullptr, nullptr, const_cast<char**>(words), environ), 0);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process() {
    if (id_ > 0) signal(SIGKILL);
    wait();
  }

  void signal(int number) const { kill(id_, number); }
  // The exit status, or -1 if a signal ended it.
  int wait() {
    if (id_ > 0) waitpid(std::exchange(id_, 0), &status_, 0);
    return WIFEXITED(status_) ? WEXITSTATUS(status_) : -1;
  }

 private:
  pid_t id_ = 0;
  int status_ = 0;
};

class Processes : public ::testing::Test {
 protected:
  // 24 photos to train on and 6 to validate.
  Processes() { tasks::draw_hands(folder / "photos", 5, 16, 1); }

  // Standard error goes to RUN.log. Each process writes its id to RUN.RANK.pid.
  std::string command(const std::string& run, const std::string& flags, int ranks = 1,
                      const char* program = SIGNET_PROGRAM) const {
    const std::string launcher = ranks > 1 ? fmt::format(
                                                 "timeout 100 mpirun --allow-run-as-root --oversubscribe --bind-to "
                                                 "none --mca mpi_yield_when_idle 1 -n {}",
                                                 ranks)
                                           : "";
    return fmt::format(
        "cd '{0}'; export OMP_NUM_THREADS=1 ASAN_OPTIONS=detect_leaks={5}; exec >{1}.out 2>{1}.log {2} sh -c "
        "'echo $$ >{1}.${{OMPI_COMM_WORLD_RANK:-0}}.pid; exec \"$0\" train asl-cnn photos --size 8 --out {1} {3}' "
        "'{4}'",
        folder.path().string(), run, launcher, flags, program, ranks > 1 ? 0 : 1);  // Open MPI leaks
  }

  std::string log(const std::string& run) const { return contents(folder / (run + ".log")); }
  std::string model(const std::string& run) const { return contents(folder / run / "model.safetensors"); }

  void finish(const std::string& run, const std::string& command) const {
    ASSERT_EQ(Process(command).wait(), 0) << log(run);
  }

  void wait_for_checkpoint(const std::string& run) const {
    const fs::path checkpoint = folder / run / "checkpoint.safetensors";
    std::error_code absent;
    const auto before = fs::last_write_time(checkpoint, absent);
    for (int tries = 0; tries < 100'000 && fs::last_write_time(checkpoint, absent) == before; ++tries) {
      std::this_thread::sleep_for(500us);
    }
  }

  void signal_rank(const std::string& run, int rank, int number) const {
    kill(std::stoi(contents(folder / fmt::format("{}.{}.pid", run, rank))), number);
  }

  void expect_same_losses(const std::string& run, const std::string& expected_run) const {
    const std::vector<std::string> columns{"train_loss", "val_loss", "train_accuracy", "val_accuracy"};
    const auto rows = io::read_csv(folder / run / "metrics.csv", columns);
    const auto expected = io::read_csv(folder / expected_run / "metrics.csv", columns);
    ASSERT_EQ(rows.size(), expected.size());
    for (std::size_t epoch = 0; epoch < rows.size(); ++epoch) {
      for (std::size_t i = 0; i < columns.size(); ++i) {
        EXPECT_NEAR(std::stod(rows[epoch].cells[i]), std::stod(expected[epoch].cells[i]), 1e-4) << columns[i];
      }
    }
  }

  TemporaryFolder folder;
};

TEST_F(Processes, ARunKilledAtFiftyMomentsEndsWithTheSameBits) {
  const std::string flags = "--device cpu --epochs 300 --batch 2 --schedule cosine --resume";
  finish("whole", command("whole", flags));

  std::mt19937 random(1);
  for (int kills = 0; kills < 50; ++kills) {
    Process run(command("killed", flags + " --checkpoint-seconds 0"));
    // Some come while it starts. Most come between or within the writing of checkpoints, over a few steps at this
    // build's own pace. The first checkpoint is written before any step.
    std::chrono::duration<double> spread = 100ms;
    if (kills % 5 != 0) {
      wait_for_checkpoint("killed");
      const auto first = std::chrono::steady_clock::now();
      wait_for_checkpoint("killed");
      spread = 3 * (std::chrono::steady_clock::now() - first);
    }
    std::this_thread::sleep_for(spread * std::uniform_real_distribution()(random));
    run.signal(SIGKILL);
    ASSERT_EQ(run.wait(), -1) << log("killed");
  }
  finish("killed", command("killed", flags));
  EXPECT_THAT(log("killed"), HasSubstr("Resuming in epoch"));
  EXPECT_TRUE(model("killed") == model("whole"));
  EXPECT_TRUE(contents(folder / "killed/best.safetensors") == contents(folder / "whole/best.safetensors"));
  const auto files_in = [&](const char* run) { return std::ranges::distance(fs::directory_iterator(folder / run)); };
  EXPECT_EQ(files_in("killed"), files_in("whole"));
}

TEST_F(Processes, CtrlCAndSigtermSaveAndStop) {
  for (const int number : {SIGINT, SIGTERM}) {
    Process run(command("run", "--device cpu --epochs 99999 --resume --checkpoint-seconds 0"));
    wait_for_checkpoint("run");
    run.signal(number);
    EXPECT_EQ(run.wait(), 1);
    EXPECT_THAT(log("run"), HasSubstr("and saved"));
  }
}

// The run's log is a pipe that is kept full, so that it cannot end between the two signals.
TEST_F(Processes, ASecondSignalKillsUnlessItFollowsAtOnce) {
  for (const auto& [name, pause, status] : {std::tuple("soon", 100ms, 1), std::tuple("late", 1500ms, -1)}) {
    const fs::path log_file = folder / fmt::format("{}.log", name);
    ASSERT_EQ(mkfifo(log_file.c_str(), 0600), 0);
    const int pipe = open(log_file.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
    Process run(command(name, "--device cpu --epochs 99999"));
    wait_for_checkpoint(name);
    std::string bytes;
    while (write(pipe, " ", 1) == 1) bytes += ' ';
    run.signal(SIGTERM);
    std::this_thread::sleep_for(pause);
    run.signal(SIGTERM);
    EXPECT_GT(read(pipe, bytes.data(), bytes.size()), 0);
    EXPECT_EQ(run.wait(), status) << name;
    close(pipe);
  }
}

class Ranks : public Processes {
 protected:
  void SetUp() override {
    if (SIGNET_HAS_MPI == 0) GTEST_SKIP() << "this build has no MPI";
  }
};

// The last batch has one photo, which leaves the other ranks with none. Four ranks split six photos unevenly.
TEST_F(Ranks, FollowOneRankAtTheSameTotalBatch) {
  const std::string flags = "--device cpu --epochs 5 --batch 23 --json";
  finish("one", command("one", flags));
  for (const int ranks : {2, 4}) {
    const std::string run = fmt::format("of{}", ranks);
    finish(run, command(run, flags, ranks));
    expect_same_losses(run, "one");
    EXPECT_EQ(std::ranges::count(contents(folder / (run + ".out")), '\n'), 1);
  }
}

TEST_F(Ranks, ThatStartFromDifferentWeightsAreRefused) {
  for (const char* seed : {"0", "1"}) {
    const std::string run = fmt::format("start{}", seed);
    finish(run, command(run, fmt::format("--device cpu --epochs 1 --seed {}", seed)));
  }
  const std::string flags = "--device cpu --split random --weights start$OMPI_COMM_WORLD_RANK/model.safetensors";
  EXPECT_NE(Process(command("run", flags, 2)).wait(), 0);
  EXPECT_THAT(log("run"), HasSubstr("rank 1 does not have the same settings and starting weights"));
}

TEST_F(Ranks, OnAnotherKindOfDeviceOrInAnotherPrecisionAreRefused) {
  const auto refusal = [&](const std::string& flags, const char* of_first, const char* of_second) {
    const std::string own = fmt::format("$(test $OMPI_COMM_WORLD_RANK = 0 && echo {} || echo {})", of_first, of_second);
    EXPECT_EQ(Process(command("run", flags + own, 2, SIGNET_EMULATED_PROGRAM)).wait(), 1);
    EXPECT_FALSE(fs::exists(folder / "run"));
    return log("run");
  };
  EXPECT_THAT(refusal("--precision fp32 --device ", "cuda", "cpu"),
              ::testing::ContainsRegex("on a GPU in fp32, and rank 1 runs Signet [0-9.]+ on the CPU in fp32"));
  EXPECT_THAT(refusal("--precision ", "bf16", "fp32"),
              ::testing::ContainsRegex("on a GPU in bf16, and rank 1 runs Signet [0-9.]+ on a GPU in fp32"));
}

TEST_F(Ranks, OnEmulatedGpusFollowTheCpu) {
  finish("cpu", command("cpu", "--device cpu --epochs 1 --batch 13"));
  finish("gpus", command("gpus", "--precision fp32 --epochs 1 --batch 13", 2, SIGNET_EMULATED_PROGRAM));
  EXPECT_THAT(log("gpus"), HasSubstr("emulator"));
  expect_same_losses("gpus", "cpu");
}

TEST_F(Ranks, ADeadOrStoppedOneEndsTheJobAndItResumesExactly) {
  const std::string flags = "--device cpu --epochs 100 --batch 5 --resume";
  finish("whole", command("whole", flags, 2));
  for (const int number : {SIGKILL, SIGTERM}) {
    Process job(command("stopped", flags + " --checkpoint-seconds 0", 2));
    for (int step = 0; step < 3; ++step) wait_for_checkpoint("stopped");
    signal_rank("stopped", 1, number);
    EXPECT_THAT(job.wait(), ::testing::AllOf(::testing::Ne(0), ::testing::Ne(124))) << "124 is timeout's status";
  }
  EXPECT_THAT(log("stopped"), HasSubstr("and saved"));
  finish("stopped", command("stopped", flags, 2));
  EXPECT_TRUE(model("stopped") == model("whole"));
}

}  // namespace
}  // namespace signet::testing
