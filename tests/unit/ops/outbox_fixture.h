#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/unit/engine/fake_clock.h"
#include "tests/unit/feed/fake_outbox_reader.h"
#include "tests/unit/feed/fake_scanner.h"
#include "walpost/feed/planned_table.h"

namespace walpost {

// An outbox and its topic, both in memory.
class OutboxFixture : public testing::Test {
 protected:
  static constexpr char kTopic[] = "outbox.event.order";
  static constexpr int64_t kDayUs = int64_t{24} * 3600 * 1'000'000;

  void Write(const std::string& id, int day, const std::string& key = "0") {
    outbox.Insert({{.id = id, .key = key, .time_us = day * kDayUs}});
  }
  void Deliver(const std::string& id, int day) {
    const std::vector<Cell> cells = FakeOutbox::CellsOf(outbox.Row(id));
    scanner.Append(table.plan->Process({.after = cells}, {}).value().front(), day * kDayUs / 1000);
  }
  void WriteAndDeliver(const std::string& id, int day, const std::string& key = "0") {
    Write(id, day, key);
    Deliver(id, day);
  }
  // The relay has passed what was written until now, and no more.
  SentRowsPredicate SentSoFar() const {
    return {SentRowsPredicate::Kind::kBeforeXid, outbox.xid + 1};
  }

  FakeClock clock;
  FakeOutbox outbox;
  FakeOutboxReader reader{outbox};
  FakeScanner scanner;
  Settings settings = RigSettings(
      "transforms=o t.o.type=io.debezium.transforms.outbox.EventRouter "
      "value.converter=StringConverter");
  std::unique_ptr<Pipeline> pipeline = Pipeline::Create(settings, "run").value();
  PlannedTable table{FakeOutbox::Description(), *pipeline};
};

}  // namespace walpost
