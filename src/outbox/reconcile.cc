// Three joins over sorted hashes: rows with records by id; the rows left with dead letters; and
// those still left with later records of their key.
#include "walpost/outbox/reconcile.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/kafka/topic_scan.h"
#include "walpost/outbox/dead_letter_reader.h"
#include "walpost/outbox/record_digest.h"

namespace walpost {
namespace {

constexpr int64_t kEarliestMs = std::numeric_limits<int64_t>::min();

// A row, and what its record must be.
struct Wanted {
  friend bool operator<(const Wanted& a, const Wanted& b) { return a.join < b.join; }

  uint64_t join = 0;  // What the join at hand goes by.
  uint64_t content = 0;
  uint64_t key = 0;
  uint64_t name = 0;    // Of its id as a dead letter gives it.
  int64_t time_ms = 0;  // Its record's timestamp is no earlier.
  RowRef row;
  int32_t spread = -1;  // Modulo the topic's partitions, its partition. Negative: any.
  int16_t topic = -1;   // None for a bad event.
  bool passed = false;
};

// A record, as much of it as one join needs.
struct Sighting {
  friend bool operator<(const Sighting& a, const Sighting& b) { return a.join < b.join; }

  uint64_t join = 0;
  uint64_t value = 0;  // Its content, or a time.
  uint64_t key = 0;    // With its timestamp, if its topic is compacted.
  uint64_t time_ms = 0;
  bool replayed = false;
};

// All the sightings of one hash.
struct Sightings {
  bool any = false;
  int64_t originals = 0;
  uint64_t least = std::numeric_limits<uint64_t>::max();
  uint64_t greatest = 0;
};

struct WantedTopic {
  std::string name;
  int64_t since_ms = std::numeric_limits<int64_t>::max();
  bool compacted = false;
  std::vector<int64_t> removed_until_ms;  // By partition.
};

uint64_t HashName(absl::string_view id) { return absl::Hash<absl::string_view>()(id); }

class Reconciler {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const RowRef&, Fate)>;

  Reconciler(Outbox& outbox, Visitor visit) : outbox_(outbox), visit_(visit) {}

  absl::Status ReadRows(const OutboxTable& table, const Horizon& horizon, const TimeRange& range);
  absl::Status ReadRecords(std::optional<int64_t> until_us);
  absl::StatusOr<Reconciliation> Judge();

 private:
  absl::Status AddRow(const OutboxTable& table, const RowRef& row, const Change& change,
                      bool passed);
  bool DependsOnRun(const OutboxTable& table, const Change& change);
  absl::StatusOr<int16_t> NoteTopic(absl::string_view name, int64_t since_ms);
  absl::Status ReadDeadLetters(SpillSorter<Sighting>& letters);
  absl::Status Join(SpillSorter<Wanted>& rows, SpillSorter<Sighting>& records,
                    absl::FunctionRef<absl::Status(Wanted, const Sightings&)> visit);
  bool MayHaveExpired(const Wanted& row) const;
  absl::Status Decide(const RowRef& row, Fate fate) {
    ++result_.fates[fate];
    return visit_(row, fate);
  }

  Outbox& outbox_;
  Visitor visit_;
  Reconciliation result_;
  Arena arena_;
  std::optional<bool> compares_whole_;
  std::unique_ptr<Client> consumer_;
  std::vector<WantedTopic> topics_;
  absl::flat_hash_map<std::string, int16_t> topic_numbers_;
  SpillSorter<Wanted> rows_;
  SpillSorter<Sighting> by_id_;
  SpillSorter<Sighting> by_key_;
};

absl::Status Reconciler::ReadRows(const OutboxTable& table, const Horizon& horizon,
                                  const TimeRange& range) {
  ASSIGN_OR_RETURN(const std::string condition, range.Sql(table));
  return ReadCopyRows(
      outbox_.sql, outbox_.parts.clock,
      absl::StrCat("COPY (SELECT ", table.RefSql(), ", ", horizon.passed_sql, ", ",
                   table.ColumnsSql(), " FROM ", table.Sql(), " WHERE ", condition, ") TO STDOUT"),
      [&](absl::string_view ref, std::span<const Cell> cells) {
        return AddRow(table, RowRef::Parse(ref, table.index), {.after = cells.subspan(1)},
                      cells.front().text == "t");
      });
}

// Whether a transform puts the time or the position into the record.
bool Reconciler::DependsOnRun(const OutboxTable& table, const Change& change) {
  const auto content = [&](uint32_t run) -> uint64_t {
    const int64_t time_us = int64_t{run} << 48;
    const Output records = table.plan->Process(
        change, {.lsn = {run}, .xid = run, .commit_time_us = time_us, .now_us = time_us});
    if (!records.ok() || records->empty()) return 0;
    return RecordDigest::Of(records->front(), /*whole=*/true, arena_).content;
  };
  return content(1) != content(2);
}

absl::Status Reconciler::AddRow(const OutboxTable& table, const RowRef& row, const Change& change,
                                bool passed) {
  // With the row's time for the clock, the record gets the least timestamp that it can have had.
  const int64_t time_us = std::max<int64_t>(row.time_us, 0);
  const Output records = table.plan->Process(change, ProvenanceOf(row, time_us));
  if (records.ok() && records->empty())
    return Decide(row, passed ? Fate::kFiltered : Fate::kInFlight);
  Wanted wanted = {.name = HashName(table.plan->EventId(change)), .row = row, .passed = passed};
  if (!records.ok()) return rows_.Add(wanted);
  if (!compares_whole_) {
    compares_whole_ = !DependsOnRun(table, change);
    if (!*compares_whole_)
      result_.notes.emplace_back(
          "the records hold a time or a position, so only keys are compared");
    return AddRow(table, row, change, passed);
  }
  const EncodedRecord& record = records->front();
  const RecordDigest digest = RecordDigest::Of(record, *compares_whole_, arena_);
  if (!digest.id) {
    return absl::InvalidArgumentError(
        absl::StrCat("rows are matched to records by the header id, and a row of ", table.name(),
                     " yields none; keep that header, and keep the column ",
                     table.events.value().id, " from being NULL"));
  }
  wanted.join = *digest.id;
  wanted.content = digest.content;
  wanted.key = digest.key;
  wanted.time_ms = record.timestamp_ms.value_or(time_us / 1000);
  wanted.spread = record.partition.value_or(record.key ? SpreadOfKey(*record.key) : -1);
  const int64_t since_ms = std::min(wanted.time_ms, time_us / 1000) - table.time_slack_ms();
  ASSIGN_OR_RETURN(wanted.topic, NoteTopic(record.topic, since_ms));
  // In the end compaction removes a tombstone too, and with it the last trace of its key.
  if (!record.value && passed)
    RETURN_IF_ERROR(by_key_.Add({digest.key, static_cast<uint64_t>(wanted.time_ms)}));
  return rows_.Add(wanted);
}

absl::StatusOr<int16_t> Reconciler::NoteTopic(absl::string_view name, int64_t since_ms) {
  auto found = topic_numbers_.find(name);
  if (found == topic_numbers_.end()) {
    if (topics_.size() == Producer::kMaxTopics) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "the rows go to more than ", Producer::kMaxTopics, " topics; choose a shorter time"));
    }
    found = topic_numbers_.emplace(name, static_cast<int16_t>(topics_.size())).first;
    topics_.push_back({std::string(name)});
  }
  WantedTopic& topic = topics_[found->second];
  topic.since_ms = std::min(topic.since_ms, since_ms);
  return found->second;
}

absl::Status Reconciler::ReadRecords(std::optional<int64_t> until_us) {
  ASSIGN_OR_RETURN(consumer_, outbox_.sink.OpenScanner());
  result_.topics = std::ssize(topics_);
  for (WantedTopic& topic : topics_) {
    const absl::StatusOr<TopicFacts> facts = outbox_.sink.Describe(topic.name);
    if (absl::IsNotFound(facts.status())) continue;
    RETURN_IF_ERROR(facts.status());
    topic.compacted = absl::StrContains(facts->cleanup_policy.value_or(""), "compact");
    const auto note = [&](const EncodedRecord& record) {
      ++result_.records;
      const RecordDigest digest = RecordDigest::Of(record, compares_whole_.value_or(true), arena_);
      const auto time_ms = static_cast<uint64_t>(record.timestamp_ms.value_or(0));
      return by_id_.Add({digest.id.value_or(digest.key), digest.content,
                         topic.compacted ? digest.key : 0, time_ms, digest.replayed});
    };
    const ScanWindow window = {topic.since_ms,
                               until_us ? std::optional(*until_us / 1000) : std::nullopt};
    ASSIGN_OR_RETURN(topic.removed_until_ms,
                     ScanTopic(*consumer_, outbox_.parts.clock, topic.name, window, note));
  }
  return absl::OkStatus();
}

absl::Status Reconciler::ReadDeadLetters(SpillSorter<Sighting>& letters) {
  LetterJoiner joiner;
  const auto note = [&](const EncodedRecord& record) {
    if (!joiner.Add(record)) return absl::OkStatus();
    return letters.Add({HashName(FindHeader(record, kDeadLetterIdHeader).value_or(""))});
  };
  const absl::Status status = ScanTopic(*consumer_, outbox_.parts.clock,
                                        outbox_.parts.settings.dead_letters.topic, {}, note)
                                  .status();
  if (absl::IsPermissionDenied(status)) {
    result_.notes.push_back(absl::StrCat("dead letters count as missing: ", status.message()));
    return absl::OkStatus();
  }
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

absl::Status Reconciler::Join(SpillSorter<Wanted>& rows, SpillSorter<Sighting>& records,
                              absl::FunctionRef<absl::Status(Wanted, const Sightings&)> visit) {
  RETURN_IF_ERROR(rows.Finish());
  RETURN_IF_ERROR(records.Finish());
  while (rows.front() != nullptr || records.front() != nullptr) {
    if (outbox_.parts.clock.stop_requested()) return absl::CancelledError("stop requested");
    const uint64_t join = rows.front() != nullptr ? rows.front()->join : ~uint64_t{0};
    Sightings seen;
    while (records.front() != nullptr && records.front()->join <= join) {
      if (const Sighting& record = *records.front(); record.join == join) {
        seen = {true, seen.originals + (record.replayed ? 0 : 1),
                std::min(seen.least, record.value), std::max(seen.greatest, record.value)};
      } else if (record.key != 0) {
        // With no row to say when its event happened, its own time must do.
        RETURN_IF_ERROR(by_key_.Add({record.key, record.time_ms}));
      }
      RETURN_IF_ERROR(records.Pop());
    }
    while (rows.front() != nullptr && rows.front()->join == join) {
      RETURN_IF_ERROR(visit(*rows.front(), seen));
      RETURN_IF_ERROR(rows.Pop());
    }
  }
  return absl::OkStatus();
}

bool Reconciler::MayHaveExpired(const Wanted& row) const {
  if (row.topic < 0) return false;
  const std::vector<int64_t>& until_ms = topics_[row.topic].removed_until_ms;
  if (until_ms.empty()) return false;
  const int64_t removed_ms = row.spread < 0 ? *std::max_element(until_ms.begin(), until_ms.end())
                                            : until_ms[row.spread % until_ms.size()];
  return removed_ms != kEarliestMs && row.time_ms <= removed_ms;
}

absl::StatusOr<Reconciliation> Reconciler::Judge() {
  SpillSorter<Wanted> unseen;
  RETURN_IF_ERROR(Join(rows_, by_id_, [&](Wanted row, const Sightings& seen) {
    if (row.topic < 0 || !seen.any) {
      row.join = row.name;
      return unseen.Add(row);
    }
    if (topics_[row.topic].compacted)
      RETURN_IF_ERROR(by_key_.Add({row.key, static_cast<uint64_t>(row.time_ms)}));
    if (seen.least != row.content || seen.greatest != row.content)
      return Decide(row.row, Fate::kAltered);
    return Decide(row.row, seen.originals > 1 ? Fate::kDuplicated : Fate::kDelivered);
  }));
  SpillSorter<Sighting> letters;
  if (unseen.size() > 0) RETURN_IF_ERROR(ReadDeadLetters(letters));
  SpillSorter<Wanted> unexplained;
  RETURN_IF_ERROR(Join(unseen, letters, [&](Wanted row, const Sightings& seen) {
    if (seen.any) return Decide(row.row, Fate::kDeadLettered);
    if (!row.passed) return Decide(row.row, Fate::kInFlight);
    if (MayHaveExpired(row)) return Decide(row.row, Fate::kExpired);
    if (row.topic < 0 || !topics_[row.topic].compacted) return Decide(row.row, Fate::kMissing);
    row.join = row.key;
    return unexplained.Add(row);
  }));
  RETURN_IF_ERROR(Join(unexplained, by_key_, [&](const Wanted& row, const Sightings& seen) {
    const bool superseded = seen.any && seen.greatest >= static_cast<uint64_t>(row.time_ms);
    return Decide(row.row, superseded ? Fate::kCompacted : Fate::kMissing);
  }));
  return std::move(result_);
}

}  // namespace

const char* NameOf(Fate fate) {
  constexpr std::array<const char*, kFates> kNames = {"missing",       "altered",   "duplicated",
                                                      "dead_lettered", "in_flight", "expired",
                                                      "compacted",     "filtered",  "delivered"};
  return kNames[static_cast<size_t>(fate)];
}

int64_t FateCounts::total() const { return std::reduce(counts.begin(), counts.end()); }

absl::StatusOr<Reconciliation> Reconcile(
    Outbox& outbox, const Horizon& horizon, const TimeRange& range,
    std::optional<int64_t> records_until_us,
    absl::FunctionRef<absl::Status(const RowRef& row, Fate fate)> visit) {
  ASSIGN_OR_RETURN(const std::vector<const OutboxTable*> tables, outbox.EventTables());
  Reconciler reconciler(outbox, visit);
  for (const OutboxTable* table : tables)
    RETURN_IF_ERROR(reconciler.ReadRows(*table, horizon, range));
  RETURN_IF_ERROR(reconciler.ReadRecords(records_until_us));
  return reconciler.Judge();
}

}  // namespace walpost
