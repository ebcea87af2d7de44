#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "walpost/config/load.h"
#include "walpost/scratch/bottleneck.h"
#include "walpost/scratch/events.h"
#include "walpost/scratch/names.h"
#include "walpost/scratch/pauses.h"
#include "walpost/scratch/plan.h"
#include "walpost/scratch/verdict.h"

namespace walpost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Twenty events on two keys, all committed and delivered, and two later ones.
Evidence Faultless() {
  Evidence evidence = {.keys = 2,
                       .answers = std::vector(20, Answer::kCommitted),
                       .stored = std::vector(20, true),
                       .written = 22,
                       .deliveries = std::vector<int64_t>(22),
                       .settled = true};
  std::iota(evidence.deliveries.begin(), evidence.deliveries.end(), 0);
  return evidence;
}

TEST(VerdictTest, KeysMayOvertakeEachOther) {
  Evidence evidence = Faultless();
  std::stable_partition(evidence.deliveries.begin(), evidence.deliveries.end(),
                        [](int64_t number) { return number % 2 == 1; });
  const EventTally tally = Judge(evidence);
  EXPECT_EQ(tally.committed, 20);
  EXPECT_EQ(tally.delivered, 20);
  EXPECT_FALSE(IsBroken(tally, /*exactly_once=*/true));
}

TEST(VerdictTest, CatchesAPlantedLoss) {
  Evidence evidence = Faultless();
  std::erase(evidence.deliveries, 7);
  EXPECT_THAT(Judge(evidence).lost.first, ElementsAre(7));
  EXPECT_TRUE(IsBroken(Judge(evidence), /*exactly_once=*/false));
}

TEST(VerdictTest, ARepeatBreaksOnlyExactlyOnce) {
  Evidence evidence = Faultless();
  evidence.deliveries.insert(evidence.deliveries.begin() + 10, {4, 6, 4});
  const EventTally tally = Judge(evidence);
  EXPECT_THAT(tally.repeated.first, ElementsAre(4, 6, 4));
  EXPECT_FALSE(IsBroken(tally, /*exactly_once=*/false));
  EXPECT_TRUE(IsBroken(tally, /*exactly_once=*/true));
}

TEST(VerdictTest, CatchesAPlantedReordering) {
  Evidence evidence = Faultless();
  std::swap(evidence.deliveries[4], evidence.deliveries[6]);
  std::swap(evidence.deliveries[19], evidence.deliveries[21]);
  EXPECT_THAT(Judge(evidence).reordered.first, ElementsAre(4, 19));
  EXPECT_TRUE(IsBroken(Judge(evidence), /*exactly_once=*/false));
}

TEST(VerdictTest, TheTableSettlesACommitThatHadNoAnswer) {
  Evidence evidence = Faultless();
  evidence.answers[3] = evidence.answers[4] = evidence.answers[5] = Answer::kNone;
  evidence.stored[3] = false;
  std::erase(evidence.deliveries, 3);
  std::swap(evidence.deliveries[4], evidence.deliveries[6]);  // 5 took effect after 7.
  EXPECT_EQ(Judge(evidence).unanswered, 3);
  EXPECT_EQ(Judge(evidence).erased.count, 0);
  EXPECT_FALSE(IsBroken(Judge(evidence), /*exactly_once=*/true));
  std::erase(evidence.deliveries, 4);
  EXPECT_THAT(Judge(evidence).lost.first, ElementsAre(4));
}

TEST(VerdictTest, ACommitThatAFailoverErasedMayBeInKafkaOnlyIfTheRelayStopped) {
  Evidence evidence = Faultless();
  evidence.stored[8] = evidence.stored[9] = false;
  std::erase(evidence.deliveries, 9);
  EXPECT_THAT(Judge(evidence).erased.first, ElementsAre(8, 9));
  EXPECT_THAT(Judge(evidence).phantom.first, ElementsAre(8));
  evidence.stopped_at_gap = true;
  EXPECT_THAT(Judge(evidence).orphaned.first, ElementsAre(8));
  EXPECT_FALSE(IsBroken(Judge(evidence), /*exactly_once=*/true));
}

TEST(VerdictTest, NoGapExcusesARolledBackOrForeignRecord) {
  Evidence evidence = Faultless();
  evidence.stopped_at_gap = true;
  evidence.answers[2] = Answer::kRolledBack;
  evidence.stored[2] = false;
  evidence.deliveries.insert(evidence.deliveries.end(), {-1, 22});
  EXPECT_THAT(Judge(evidence).phantom.first, ElementsAre(-1, 22, 2));
}

TEST(VerdictTest, WhatTheRelayHasNotPassedIsNotLostYet) {
  Evidence evidence = Faultless();
  evidence.settled = false;
  evidence.deliveries.resize(18);
  std::erase(evidence.deliveries, 5);
  EXPECT_THAT(Judge(evidence).overdue.first, ElementsAre(18, 19));
  EXPECT_THAT(Judge(evidence).lost.first, ElementsAre(5));
}

TEST(PausesTest, OneSilentKeyIsAPauseUntilItHasAnEvent) {
  const auto at = [](int seconds) { return absl::FromUnixSeconds(seconds); };
  Pauses pauses(/*keys=*/2, absl::Seconds(2), at(0));
  pauses.Progress(1, at(1));
  for (int second = 1; second <= 8; ++second) pauses.Progress(0, at(second));
  EXPECT_TRUE(pauses.is_paused());
  pauses.Progress(1, at(9));
  pauses.Look(at(10));
  ASSERT_EQ(pauses.all().size(), 1);
  EXPECT_EQ(pauses.all()[0].start, at(1));
  EXPECT_EQ(pauses.all()[0].length, absl::Seconds(8));
  EXPECT_TRUE(pauses.all()[0].ended);
}

TEST(BottleneckTest, NamesEachOfTheFour) {
  const auto name = [](DrainFigures figures) -> std::string {
    figures.events_per_second = 50'000;
    figures.events_in_flight = 8000;
    return NameOf(FindBottleneck(figures).kind);
  };
  const absl::Duration near = absl::Milliseconds(1);
  EXPECT_EQ(name({.busiest_thread = 0.4, .window_full = 0.1, .sender_blocked = 0.1}), "database");
  EXPECT_EQ(name({.busiest_thread = 0.95, .window_full = 0.9, .sender_blocked = 0.9}), "relay");
  EXPECT_EQ(name({.busiest_thread = 0.6, .window_full = 0.3, .sender_blocked = 0.9}), "relay");
  EXPECT_EQ(name({.busiest_thread = 0.2, .sender_blocked = 0.8}), "network");
  const absl::Duration far = absl::Milliseconds(100);
  EXPECT_EQ(name({.busiest_thread = 0.98, .window_full = 0.9, .broker_round_trip = far}),
            "network");
  EXPECT_EQ(name({.window_full = 0.9, .broker_round_trip = near, .read_back_per_second = 55'000}),
            "network");
  EXPECT_EQ(name({.window_full = 0.9, .broker_round_trip = near, .read_back_per_second = 400'000}),
            "broker");
}

TEST(BottleneckTest, ABacklogDrainsBesideTheLoadThatGoesOn) {
  EXPECT_EQ(TimeToDrain(absl::Hours(1), 1000, 5000), absl::Minutes(15));
  EXPECT_EQ(TimeToDrain(absl::Hours(1), 1000, 1000), std::nullopt);
}

TEST(ScratchEventsTest, APayloadHasItsSizeAndItsNumber) {
  for (const int64_t number : {0, 6'249'999}) {
    for (int64_t size = kSmallestEventBytes; size < 400; ++size) {
      const std::string payload = PayloadOfEvent(number, size);
      ASSERT_EQ(payload.size(), size);
      EXPECT_EQ(NumberOfEvent(KeyOfEvent(number, 16), payload, 16), number);
      EXPECT_EQ(NumberOfEvent(KeyOfEvent(number + 1, 16), payload, 16), -1);
    }
  }
}

TEST(ScratchNamesTest, OnlyItsOwnNamesAreRecognised) {
  const ScratchNames names("orders", 7);
  EXPECT_TRUE(ScratchNames::OfSqlName(names.sql_name()));
  EXPECT_TRUE(ScratchNames::OfTopic(names.position_topic()));
  EXPECT_TRUE(names.IsOf("orders"));
  EXPECT_FALSE(names.IsOf("billing"));
  EXPECT_FALSE(ScratchNames::OfSqlName("walpost_scratch_0123456789abcdef01"));
  EXPECT_FALSE(ScratchNames::OfSqlName(names.sql_name() + "_copy"));
  EXPECT_FALSE(ScratchNames::OfTopic(names.events_topic() + ".mine"));
  EXPECT_FALSE(ScratchNames::OfTopic(names.events_topic().substr(16)));
}

TEST(ScratchSettingsTest, KeepsServersAndDeliveryAndSharesNothingElse) {
  const Properties keys = {{"name", "mine"},
                           {"topic.prefix", "mine"},
                           {"database.hostname", "a,b:5433"},
                           {"database.user", "relay"},
                           {"database.password", "secret"},
                           {"database.dbname", "shop"},
                           {"slot.name", "mine"},
                           {"slot.drop.on.stop", "true"},
                           {"publication.name", "mine"},
                           {"replica.identity.autoset.values", "mine.*:FULL"},
                           {"walpost.position.topic", "mine"},
                           {"errors.tolerance", "all"},
                           {"errors.deadletterqueue.topic.name", "mine-letters"},
                           {"offsets.storage.topic", "mine-offsets"},
                           {"heartbeat.interval.ms", "1"},
                           {"heartbeat.action.query", "UPDATE mine SET n = 1"},
                           {"signal.enabled.channels", "source,kafka"},
                           {"signal.data.collection", "public.mine"},
                           {"signal.kafka.topic", "mine-signals"},
                           {"notification.enabled.channels", "sink"},
                           {"notification.sink.topic.name", "mine-notes"},
                           {"provide.transaction.metadata", "true"},
                           {"value.converter", "io.confluent.connect.avro.AvroConverter"},
                           {"value.converter.schema.registry.url", "http://mine"},
                           {"exactly.once.support", "required"},
                           {"producer.override.bootstrap.servers", "kafka:9092"},
                           {"producer.override.compression.type", "zstd"}};
  const absl::StatusOr<Settings> given = LoadSettings({.offline = true, .posted = keys});
  ASSERT_TRUE(given.ok()) << given.status();
  const ScratchNames names("mine", 1);
  const absl::StatusOr<Settings> scratch = ScratchSettings(*given, names, /*failover_slot=*/true);
  ASSERT_TRUE(scratch.ok()) << scratch.status();

  EXPECT_EQ(scratch->database.connection.at("port"), "5432,5433");
  EXPECT_EQ(scratch->database.connection.at("password"), "secret");
  EXPECT_EQ(scratch->kafka.client, given->kafka.client);
  EXPECT_EQ(scratch->kafka.producer, given->kafka.producer);
  EXPECT_TRUE(scratch->exactly_once && scratch->database.slot_failover);

  EXPECT_EQ(scratch->database.slot_name, names.sql_name());
  EXPECT_EQ(scratch->database.publication_name, names.sql_name());
  EXPECT_EQ(scratch->kafka.position_topic, names.position_topic());
  EXPECT_EQ(scratch->dead_letters.topic, names.dead_letter_topic());
  EXPECT_EQ(scratch->heartbeat_interval, absl::ZeroDuration());
  EXPECT_EQ(scratch->heartbeat_query + scratch->signals.topic +
                scratch->signals.notification_topic + scratch->debezium_offsets.topic,
            "");
  EXPECT_FALSE(scratch->dead_letters.tolerate_errors || scratch->database.drop_slot_on_stop ||
               scratch->capture.Captures("public", "mine") ||
               !scratch->database.identities.empty());
  for (const auto& [key, value] : scratch->options.Written())
    EXPECT_THAT(value, Not(HasSubstr("mine"))) << key;
}

}  // namespace
}  // namespace walpost
