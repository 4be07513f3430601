#include "tasks/training/trainer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "io/shuffle.hpp"
#include "tasks/training/freezing.hpp"
#include "tasks/training/memory_check.hpp"
#include "tasks/training/shares.hpp"

namespace signet::tasks {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kShuffleStreams = std::uint64_t{1} << 32;  // clear of those that split the data

// A GPU can finish an epoch sooner than a disk can store its model, and reading the loss makes the host wait for it.
constexpr auto kTimeBetweenLooks = 2s;

// This rank's Share of each batch. Where that is empty, it stands in with the batch's first sample.
std::vector<int> own_part(std::span<const int> order, int batch, const Ranks& ranks) {
  std::vector<int> own;
  for (std::size_t first = 0; first < order.size(); first += batch) {
    const Share share(static_cast<int>(std::min<std::size_t>(batch, order.size() - first)), ranks);
    if (share.count == 0) own.push_back(order[first]);
    own.append_range(order.subspan(first + share.first, share.count));
  }
  return own;
}

// Batch norm's statistics of a sample or two are so far off that one step on them undoes much of an epoch.
std::size_t samples_to_sit_out(std::size_t samples, std::size_t batch, const Parameters& parameters) {
  constexpr std::size_t kLeast = 4;
  const std::size_t rest = samples > batch ? samples % batch : 0;
  const auto is_statistic = [](const auto& entry) { return entry.first.ends_with(".mean"); };
  return rest < kLeast && kLeast * rest <= batch && std::ranges::any_of(parameters.named(), is_statistic) ? rest : 0;
}

class Stopwatch {
 public:
  // The seconds since it was made or last asked.
  double lap() {
    const auto now = std::chrono::steady_clock::now();
    return std::chrono::duration<double>(now - std::exchange(last_, now)).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

void require_finite_loss(double loss) {
  if (!std::isfinite(loss)) throw weights::NotFinite("the loss");
}

}  // namespace

Trainer::Trainer(const TrainingJob& job, Lessons& lessons, Observer& observer)
    : job_(job),
      recipe_(job.architecture.training),
      ranks_(*job.ranks),
      lessons_(lessons),
      syllabus_(lessons.syllabus()),
      observer_(&observer) {}

// Each phase starts with a new optimizer, of which there is nothing to keep.
NamedVariables Trainer::state() {
  if (is_finished()) return {};
  const Parameters& parameters = lessons_.model().parameters();
  NamedVariables all{{"random_key", parameters.key().state()}};
  for (const auto& [name, variable] : parameters.named()) all["model/" + name] = variable;
  if (progress_.starts_phase()) return all;
  for (const auto& [name, variable] : step_->state()) all["step/" + name] = variable;
  return all;
}

void Trainer::resume_from(Checkpoint checkpoint) {
  if (checkpoint.progress().samples >= std::ssize(syllabus_.train)) {
    throw std::runtime_error("the checkpoint is not of this run: it is past the end of the training data");
  }
  last_good_ = std::move(checkpoint);
  return_to_checkpoint();
}

void Trainer::return_to_checkpoint() {
  progress_ = last_good_->progress();
  if (!is_finished()) begin_phase();
  last_good_->restore(state());
}

Progress Trainer::run(RunFolder* folder) {
  folder_ = folder;
  if (is_finished()) return progress_;
  if (!last_good_) {
    begin_phase();
    last_good_.emplace(progress_, state());
  }
  next_look_ = Clock::now() + kTimeBetweenLooks;
  next_checkpoint_ = Clock::now() + time_to_next_checkpoint({});
  try {
    run_epochs();
  } catch (const weights::NotFinite&) {
    if (folder_ != nullptr) folder_->write_epochs();  // those before it are sound
    throw std::runtime_error(explain_divergence());
  } catch (...) {
    if (folder_ != nullptr) folder_->write_epochs();
    throw;
  }
  save();
  return progress_;
}

void Trainer::run_epochs() {
  while (!is_finished()) end_epoch(run_epoch());
}

void Trainer::begin_phase() {
  freeze_up_to(recipe_.phases[progress_.phase].freeze, lessons_.model(), syllabus_.new_layers);
  step_.emplace(lessons_.model(), recipe_, lessons_.objective(), job_.ranks);
  step_->program(static_cast<int>(std::min<Index>(recipe_.batch, std::ssize(syllabus_.train))));
}

// From wherever in it the progress stands.
EpochMetrics Trainer::run_epoch() {
  const int epoch = static_cast<int>(progress_.epochs.size()) + 1;
  std::vector<int> order = syllabus_.train;
  io::Random random(job_.seed, kShuffleStreams + epoch);
  io::shuffle(order, random);
  order.resize(order.size() - samples_to_sit_out(order.size(), recipe_.batch, lessons_.model().parameters()));

  const Phase& phase = recipe_.phases[progress_.phase];
  const Index samples = std::ssize(order);
  float rate = 0;
  Stopwatch stopwatch;
  const std::vector<int> own = own_part(std::span(order).subspan(progress_.samples), recipe_.batch, ranks_);
  lessons_.for_each_batch(own, [&](const Batch& batch) {
    const double waited = stopwatch.lap();
    progress_.waiting_seconds += waited;
    observer_->progress("training", samples * (epoch - 1) + progress_.samples, samples * planned_epochs());
    if (step_->is_between_groups() && !watch_) between_steps();

    const int whole_batch = static_cast<int>(std::min<Index>(recipe_.batch, samples - progress_.samples));
    if (watch_) watch_->check(batch, whole_batch);
    const double epochs_done = progress_.epochs_in_phase() + static_cast<double>(progress_.samples) / samples;
    if (step_->is_between_groups()) rate = phase.rate * rate_factor(recipe_.schedule, epochs_done / phase.epochs);
    step_->run(batch.picks, batch.targets, rate, whole_batch);
    progress_.samples += whole_batch;
    progress_.seconds += waited + stopwatch.lap();
  });
  step_->apply_accumulated();
  const auto [loss, correct] = step_->take_totals();
  require_finite_loss(loss);
  const Marks marks = validate();
  observer_->progress("training", samples * epoch, samples * planned_epochs());
  return {.epoch = epoch,
          .train_loss = loss / samples,
          .train_accuracy = correct / samples,
          .val_loss = marks.loss,
          .val_score = marks.score,
          .rate = rate,
          .seconds = progress_.seconds + stopwatch.lap(),
          .waiting_seconds = progress_.waiting_seconds,
          .measure = syllabus_.measure};
}

Marks Trainer::validate() {
  const auto total = static_cast<int>(syllabus_.val.size());
  const Share share(total, ranks_);
  const std::span own = std::span(syllabus_.val).subspan(share.first, share.count);
  Marks marks = lessons_.mark(gather(ranks_, own.empty() ? std::vector<Answer>() : lessons_.answer(own), total));
  require_finite_loss(marks.loss);
  findings_ = marks.findings;
  return marks;
}

void Trainer::end_epoch(const EpochMetrics& metrics) {
  if (folder_ != nullptr && !lets_models_wait(lessons_.model())) folder_->write_epochs();
  auto model = std::make_shared<const weights::ModelSnapshot>(lessons_.model());
  progress_.epochs.push_back(metrics);
  progress_.samples = 0;
  progress_.seconds = progress_.waiting_seconds = 0;
  if (folder_ != nullptr) folder_->add_epoch(progress_, std::move(model), findings_);
  observer_->epoch(metrics, planned_epochs());

  if (progress_.epochs_in_phase() < recipe_.phases[progress_.phase].epochs) {
    const int best = progress_.best().epoch;
    const int fruitless = metrics.epoch - std::max(best, progress_.epochs_before_phase);
    if (recipe_.patience == 0 || fruitless < recipe_.patience) return;
    observer_->note(fmt::format("Stopping early, as epoch {} is still the best", best));
  }
  ++progress_.phase;
  progress_.epochs_before_phase = metrics.epoch;
  if (!is_finished()) begin_phase();
}

int Trainer::planned_epochs() const {
  int epochs = progress_.epochs_before_phase;
  for (const Phase& phase : std::span(recipe_.phases).subspan(progress_.phase)) epochs += phase.epochs;
  return epochs;
}

// Ranks have clocks and signals of their own, but must all act at the same step. So what one asks for, all do.
void Trainer::between_steps() {
  const Clock::time_point now = Clock::now();
  const auto vote = [](bool yes) { return yes ? 1.0F : 0.0F; };
  std::array votes{vote(now >= next_look_), vote(now >= next_checkpoint_), vote(observer_->wants_to_stop())};
  ranks_.sum(votes);
  const auto [look, checkpoint, stop] = votes;
  if (look > 0) {
    require_finite_loss(step_->totals().loss);
    if (folder_ != nullptr) folder_->write_epochs();
    next_look_ = Clock::now() + kTimeBetweenLooks;
  }
  if (checkpoint > 0 || stop > 0) save();
  if (stop > 0) {
    throw Interrupted(fmt::format("stopped in epoch {} and saved; the same command with --resume goes on from there",
                                  progress_.epochs.size() + 1));
  }
}

void Trainer::save() {
  const Clock::time_point start = Clock::now();
  last_good_->replace(progress_, state());
  if (folder_ != nullptr) folder_->write_checkpoint(*last_good_);
  next_checkpoint_ = Clock::now() + time_to_next_checkpoint(Clock::now() - start);
}

// A crash then loses a twentieth of a run, saving takes no more, and a long run does not wear out its disk.
Trainer::Clock::duration Trainer::time_to_next_checkpoint(Clock::duration cost_of_last) const {
  if (job_.checkpoint_seconds) {
    return std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(*job_.checkpoint_seconds));
  }
  return std::max(20 * cost_of_last, std::clamp<Clock::duration>((Clock::now() - started_) / 20, 10s, 10min));
}

// By the time that the loss shows it, the fault has spread to every layer. But a run repeats itself bit for bit, so it
// is replayed from the last good state, with each layer watched.
std::string Trainer::explain_divergence() {
  observer_->note("The run is no longer finite. Replaying its last steps, to find where that began");
  Observer silent;
  observer_ = &silent;
  folder_ = nullptr;
  return_to_checkpoint();
  watch_.emplace(lessons_.model(), lessons_.objective(), ranks_);
  std::string culprit = "the loss";
  try {
    run_epochs();
  } catch (const weights::NotFinite& error) {
    culprit = spoiled_weights(lessons_.model().parameters()).value_or(error.culprit());
  }
  return fmt::format(
      "training diverged in epoch {}, after {} of its samples: {} stopped being finite first. "
      "What was saved before that is sound; try a lower learning rate",
      progress_.epochs.size() + 1, progress_.samples, culprit);
}

}  // namespace signet::tasks
