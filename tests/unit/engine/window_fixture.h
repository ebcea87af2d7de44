#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/engine/scripted_kafka.h"
#include "walpost/base/log.h"
#include "walpost/engine/send_window.h"

namespace walpost {

// A send window on a scripted broker, and a feed that only notes the engine's calls.
class WindowFixture : public testing::Test, protected Feed {
 protected:
  WindowFixture() { SetLogLevel(LogLevel::kOff); }

  void Open(Transactions transactions = Transactions::kNone) {
    ASSERT_TRUE(window.Open(transactions).ok());
  }
  absl::Status Send(absl::string_view value) {
    return window.Send({.topic = "events", .value = value},
                       RecordTag::Of(EventRef::InStream({1}, window.records_sent() + 1)));
  }

  absl::Status Start(Session& /*session*/) override { return absl::OkStatus(); }
  absl::StatusOr<Pumped> Pump() override { return Pumped::kDone; }
  absl::Status Finish(absl::Status cause) override { return cause; }
  absl::Status Maintain() override {
    ++maintenances;
    return feed_outcome;
  }
  absl::Status BeforeStore(Position& /*position*/) override { return feed_outcome; }
  void Confirmed(const Position& position) override {
    kafka.trace.push_back(absl::StrCat("acknowledge ", position.cursor.lsn.value));
  }

  FakeClock clock;
  ScriptedKafka kafka{clock};
  ConnectorStatus status;
  SendWindow window{clock, kafka, status};
  absl::Status feed_outcome;
  int maintenances = 0;
};

}  // namespace walpost
