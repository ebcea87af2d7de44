#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

#include "tests/unit/engine/scripted_kafka.h"
#include "tests/unit/pipeline/pipeline_rig.h"
#include "walpost/base/log.h"
#include "walpost/engine/engine.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/engine/session.h"

namespace walpost {

// The whole engine on a scripted broker. Its feed yields one outbox row for each payload, and
// resumes from the stored position.
class EngineFixture : public testing::Test, protected Feed {
 protected:
  EngineFixture() {
    SetLogLevel(LogLevel::kOff);
    settings.dead_letters.topic = ScriptedKafka::kDeadLetterTopic;
    clock.StopAfter(absl::Minutes(2));
  }

  absl::Status Relay(std::vector<const char*> payloads) {
    payloads_ = std::move(payloads);
    const PipelineRig rig(settings, table);
    plan_ = rig.plan.get();
    return Engine(settings, clock, *rig.pipeline, kafka, kafka, status, nullptr, span_sink)
        .Run(*this);
  }

  absl::Status Start(Session& session) override {
    session_ = &session;
    if (++sessions <= std::ssize(failed_starts)) return failed_starts[sessions - 1];
    RETURN_IF_ERROR(session.window.Open(transactions));
    ASSIGN_OR_RETURN(const Journal journal, ReadJournal(settings, kafka));
    session.checkpointer.Resume(journal.position.value_or(Position()));
    done_ = session.checkpointer.stored().cursor.lsn.value;
    return absl::OkStatus();
  }
  absl::StatusOr<Pumped> Pump() override {
    if (done_ == payloads_.size()) {
      RETURN_IF_ERROR(Checkpoint());
      return Pumped::kDone;
    }
    std::vector<Cell> cells = RigCells({"id", "order", "key", payloads_[done_]});
    if (!more_cells.empty()) cells.push_back(RigCells(more_cells)[done_ % more_cells.size()]);
    const Change change = {.operation = operation, .after = cells};
    RETURN_IF_ERROR(session_->dispatcher.Deliver({.ref = EventRef::InStream({done_ + 1}, 1),
                                                  .provenance = &PipelineRig::kProvenance,
                                                  .table = &table,
                                                  .plan = plan_,
                                                  .change = &change}));
    ++done_;
    clock.Sleep(pause_after_event);
    return Pumped::kMore;
  }
  absl::Status Finish(absl::Status cause) override {
    if (Classify(cause) == Fault::kRestart && session_->window.idle() && done_ > 0)
      RETURN_IF_ERROR(Checkpoint());
    return cause;
  }
  bool IsCheapToRestart() const override { return resumable; }
  absl::Status CheckpointBeforeEvent() override {
    return resumable ? Checkpoint() : absl::OkStatus();
  }
  absl::Status OnHold(const HeldEvent& event) override {
    on_hold(event);
    return Checkpoint();
  }

  FakeClock clock;
  ScriptedKafka kafka{clock};
  ConnectorStatus status;
  Settings settings = RigSettings(
      "transforms=o t.o.type=io.debezium.transforms.outbox.EventRouter "
      "value.converter=StringConverter");
  Table table = RigOutbox("text");
  std::vector<const char*> more_cells;  // For a fifth column, taken in turn.
  Operation operation = Operation::kInsert;
  SpanSink* span_sink = nullptr;
  Transactions transactions = Transactions::kNone;
  bool resumable = true;  // A snapshot in one transaction is not.
  std::vector<absl::Status> failed_starts;
  std::function<void(const HeldEvent&)> on_hold = [](const HeldEvent& /*event*/) {};
  absl::Duration pause_after_event;
  int sessions = 0;

 private:
  absl::Status Checkpoint() { return session_->checkpointer.Checkpoint(Cursor::At({done_})); }

  std::vector<const char*> payloads_;
  Plan* plan_ = nullptr;
  Session* session_ = nullptr;
  uint64_t done_ = 0;
};

}  // namespace walpost
