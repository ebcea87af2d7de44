// Three joins over sorted hashes: rows with records by id; the rows left with dead letters; and
// those still left with later records of their key.
#include "walpost/ops/reconcile.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/engine/dead_letter_reader.h"
#include "walpost/ops/record_digest.h"
#include "walpost/ops/sightings.h"
#include "walpost/ops/spill_sorter.h"

namespace walpost {
namespace {

constexpr size_t kMostTopics = 20'000;

// Why a row that is not on its topic is not resent, although nothing shows that Kafka removed it.
enum Doubt : uint8_t { kOtherPartition, kUnknownPolicy, kNewerRecord, kDoubts };
constexpr const char* kDoubtNotes[kDoubts] = {
    "retention may have removed them from the partition that their key had before partitions were "
    "added",
    "their topic may be compacted, and has or will have other records of their key. Grant "
    "DescribeConfigs on it",
    "their topic is compacted, and has or will have a record of their key that may be newer"};

struct WantedTopic {
  bool may_be_compacted() const { return compaction != TopicScanner::Compaction::kOff; }

  std::string name;
  int64_t since_ms = std::numeric_limits<int64_t>::max();
  TopicScanner::Compaction compaction = TopicScanner::Compaction::kOff;
  std::vector<PartitionPast> partitions;
};

uint64_t HashName(absl::string_view id) { return absl::Hash<absl::string_view>()(id); }

class Reconciler {
 public:
  using Visitor = absl::FunctionRef<absl::Status(const RowRef&, RowVerdict)>;

  Reconciler(const Clock& clock, TopicScanner& scanner, RecordReader& reader, bool expands_json,
             Visitor visit)
      : clock_(clock),
        scanner_(scanner),
        reader_(reader),
        expands_json_(expands_json),
        visit_(visit) {}

  absl::Status AddRow(const PlannedTable& table, const RowRef& row, const Change& change,
                      bool passed);
  absl::Status ReadRecords(std::optional<int64_t> until_us);
  absl::StatusOr<Reconciliation> Judge(const std::string& dead_letter_topic);

 private:
  bool DependsOnRun(const PlannedTable& table, const Change& change);
  absl::StatusOr<int16_t> NoteTopic(absl::string_view name, int64_t since_ms);
  absl::Status ReadDeadLetters(const std::string& topic, SpillSorter<Sighting>& letters);
  absl::Status Join(SpillSorter<Wanted>& rows, SpillSorter<Sighting>& records,
                    absl::FunctionRef<absl::Status(Wanted, const Sightings&)> visit);
  absl::Status JudgeByKey(const Wanted& row, const Sightings& seen);
  absl::Status Decide(const RowRef& row, RowState state) {
    ++result_.states[state];
    return visit_(row, {state, /*may_resend=*/state == RowState::kMissing});
  }
  absl::Status DecideInDoubt(const RowRef& row, Doubt doubt) {
    ++result_.states[RowState::kMissing];
    ++doubts_[doubt];
    return visit_(row, {RowState::kMissing});
  }
  absl::Status DecideMissing(const Wanted& row);

  const Clock& clock_;
  TopicScanner& scanner_;
  RecordReader& reader_;
  RecordReader row_reader_;
  bool expands_json_;
  Visitor visit_;
  Reconciliation result_;
  std::optional<RecordDigest::Scope> scope_;
  int64_t expanded_otherwise_ = 0;
  std::array<int64_t, kDoubts> doubts_ = {};
  std::vector<WantedTopic> topics_;
  absl::flat_hash_map<std::string, int16_t> topic_numbers_;
  SpillSorter<Wanted> rows_;
  SpillSorter<Sighting> by_id_;
  SpillSorter<Sighting> by_key_;
};

// Whether a transform puts the time or the position into the record.
bool Reconciler::DependsOnRun(const PlannedTable& table, const Change& change) {
  const auto content = [&](uint32_t run) -> uint64_t {
    const int64_t time_us = int64_t{run} << 48;
    const Output records = table.plan->Process(
        change, {.lsn = {run}, .xid = run, .commit_time_us = time_us, .now_us = time_us});
    if (!records.ok() || records->empty()) return 0;
    return RecordDigest::Of(records->front(), RecordDigest::Scope::kWhole, row_reader_)
        .value_or(RecordDigest())
        .content;
  };
  return content(1) != content(2);
}

absl::Status Reconciler::AddRow(const PlannedTable& table, const RowRef& row, const Change& change,
                                bool passed) {
  // With the row's time for the clock, the record gets the least timestamp that it can have had.
  const int64_t time_us = std::max<int64_t>(row.time_us, 0);
  const Output records = table.plan->Process(change, ProvenanceOf(row, time_us));
  if (records.ok() && records->empty())
    return Decide(row, passed ? RowState::kFiltered : RowState::kInFlight);
  Wanted wanted = {.name = HashName(table.plan->EventId(change)), .row = row, .passed = passed};
  if (!records.ok()) return HoldsStream(records.status()) ? rows_.Add(wanted) : records.status();
  if (!scope_) {
    using enum RecordDigest::Scope;
    scope_ = DependsOnRun(table, change) ? kKey : expands_json_ ? kExpanded : kWhole;
    if (scope_ == kKey)
      result_.notes.emplace_back(
          "the records hold a time or a position, so only keys are compared");
    return AddRow(table, row, change, passed);
  }
  const EncodedRecord& record = records->front();
  ASSIGN_OR_RETURN(const RecordDigest digest, RecordDigest::Of(record, *scope_, row_reader_));
  if (!digest.id) {
    return absl::InvalidArgumentError(
        absl::StrCat("rows are matched to records by the header id, and a row of ", table.name(),
                     " yields none; keep that header, and keep the column ", table.plan->router.id,
                     " from being NULL"));
  }
  wanted.join = *digest.id;
  wanted.content = digest.content;
  wanted.lenient = digest.lenient;
  wanted.key = digest.key;
  wanted.time_ms = record.timestamp_ms.value_or(time_us / 1000);
  // A key that stands for one with a schema's id in it does not tell the partition.
  const NullableBytes key = reader_.decodes_keys() ? std::nullopt : record.key;
  wanted.spread = record.partition.value_or(key ? scanner_.SpreadOfKey(*key) : -1);
  wanted.keyed = key && !record.partition;
  wanted.written_ms = time_us / 1000 - (table.time_has_zone ? 0 : table.time_slack_ms());
  const int64_t since_ms = std::min(wanted.time_ms, time_us / 1000) - table.time_slack_ms();
  ASSIGN_OR_RETURN(wanted.topic, NoteTopic(record.topic, since_ms));
  // In the end compaction removes a tombstone too, and with it the last trace of its key.
  if (!record.value && passed)
    RETURN_IF_ERROR(
        by_key_.Add({.join = digest.key, .value = static_cast<uint64_t>(wanted.time_ms)}));
  return rows_.Add(wanted);
}

absl::StatusOr<int16_t> Reconciler::NoteTopic(absl::string_view name, int64_t since_ms) {
  auto found = topic_numbers_.find(name);
  if (found == topic_numbers_.end()) {
    if (topics_.size() == kMostTopics) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the rows go to more than ", kMostTopics, " topics; choose a shorter time"));
    }
    found = topic_numbers_.emplace(name, static_cast<int16_t>(topics_.size())).first;
    topics_.push_back({std::string(name)});
  }
  WantedTopic& topic = topics_[found->second];
  topic.since_ms = std::min(topic.since_ms, since_ms);
  return found->second;
}

absl::Status Reconciler::ReadRecords(std::optional<int64_t> until_us) {
  result_.topics = std::ssize(topics_);
  for (WantedTopic& topic : topics_) {
    const absl::StatusOr<TopicScanner::Compaction> compaction = scanner_.CompactionOf(topic.name);
    if (absl::IsNotFound(compaction.status())) {
      result_.compacted_ends[topic.name] = {};  // Nobody knows how it will be made.
      continue;
    }
    ASSIGN_OR_RETURN(topic.compaction, compaction);
    result_.read_since_ms[topic.name] = topic.since_ms;
    if (topic.may_be_compacted()) {
      ASSIGN_OR_RETURN(const TopicBounds bounds, scanner_.BoundsOf(topic.name));
      result_.compacted_ends[topic.name] = bounds.ends;
    }
    const auto note = [&](const EncodedRecord& record) -> absl::Status {
      ++result_.records;
      ASSIGN_OR_RETURN(
          const RecordDigest digest,
          RecordDigest::Of(record, scope_.value_or(RecordDigest::Scope::kWhole), reader_));
      const auto time_ms = static_cast<uint64_t>(record.timestamp_ms.value_or(0));
      return by_id_.Add({digest.id.value_or(digest.key), digest.content,
                         topic.may_be_compacted() ? digest.key : 0, time_ms, digest.lenient,
                         digest.replayed});
    };
    const ScanWindow window = {topic.since_ms,
                               until_us ? std::optional(*until_us / 1000) : std::nullopt};
    ASSIGN_OR_RETURN(topic.partitions, scanner_.Scan(topic.name, window, note));
  }
  return absl::OkStatus();
}

absl::Status Reconciler::ReadDeadLetters(const std::string& topic, SpillSorter<Sighting>& letters) {
  LetterJoiner joiner;
  const auto note = [&](const EncodedRecord& record) {
    if (!joiner.Add(record)) return absl::OkStatus();
    return letters.Add({HashName(FindHeader(record, kDeadLetterIdHeader).value_or(""))});
  };
  const absl::Status status = scanner_.Scan(topic, {}, note).status();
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
    if (clock_.stop_requested()) return StopRequested();
    const uint64_t join = rows.front() != nullptr ? rows.front()->join : ~uint64_t{0};
    Sightings seen;
    while (records.front() != nullptr && records.front()->join <= join) {
      if (const Sighting& record = *records.front(); record.join == join) {
        seen.Add(record);
      } else if (record.key != 0) {
        // With no row to say when its event happened, its own time must do.
        RETURN_IF_ERROR(
            by_key_.Add({.join = record.key, .value = record.time_ms, .time_ms = record.time_ms}));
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

absl::Status Reconciler::DecideMissing(const Wanted& row) {
  if (row.topic >= 0 && MayHaveExpiredElsewhere(row, topics_[row.topic].partitions))
    return DecideInDoubt(row.row, kOtherPartition);
  return Decide(row.row, RowState::kMissing);
}

// For a row that is not on a topic which may be compacted. `seen` are the other events of its key.
absl::Status Reconciler::JudgeByKey(const Wanted& row, const Sightings& seen) {
  const bool known = topics_[row.topic].compaction == TopicScanner::Compaction::kOn;
  const bool superseded = seen.any && seen.greatest >= static_cast<uint64_t>(row.time_ms);
  if (known && superseded) return Decide(row.row, RowState::kCompacted);
  // A row's time is when its transaction began, so an event with an earlier time may have committed
  // later. Only a record that was stamped before this row was written is surely older.
  const bool may_be_newer = seen.any && static_cast<int64_t>(seen.latest_ms) >= row.written_ms;
  if (superseded || may_be_newer || seen.pending)
    return DecideInDoubt(row.row, known ? kNewerRecord : kUnknownPolicy);
  return DecideMissing(row);
}

absl::StatusOr<Reconciliation> Reconciler::Judge(const std::string& dead_letter_topic) {
  SpillSorter<Wanted> unseen;
  RETURN_IF_ERROR(Join(rows_, by_id_, [&](Wanted row, const Sightings& seen) {
    if (row.topic < 0 || !seen.any) {
      row.join = row.name;
      return unseen.Add(row);
    }
    if (topics_[row.topic].may_be_compacted()) {
      RETURN_IF_ERROR(by_key_.Add({.join = row.key,
                                   .value = static_cast<uint64_t>(row.time_ms),
                                   .time_ms = seen.latest_ms}));
    }
    if (seen.least != row.content || seen.greatest != row.content) {
      if (seen.lenient != row.lenient) return Decide(row.row, RowState::kAltered);
      ++expanded_otherwise_;
    }
    return Decide(row.row, seen.originals > 1 ? RowState::kDuplicated : RowState::kDelivered);
  }));
  SpillSorter<Sighting> letters;
  if (unseen.size() > 0) RETURN_IF_ERROR(ReadDeadLetters(dead_letter_topic, letters));
  SpillSorter<Wanted> unexplained;
  RETURN_IF_ERROR(Join(unseen, letters, [&](Wanted row, const Sightings& seen) {
    if (seen.any) return Decide(row.row, RowState::kDeadLettered);
    const bool by_key = row.topic >= 0 && topics_[row.topic].may_be_compacted();
    if (!row.passed) {
      if (by_key) RETURN_IF_ERROR(by_key_.Add({.join = row.key, .pending = true}));
      return Decide(row.row, RowState::kInFlight);
    }
    if (row.topic >= 0 && MayHaveExpired(row, topics_[row.topic].partitions))
      return Decide(row.row, RowState::kExpired);
    if (!by_key) return DecideMissing(row);
    row.join = row.key;
    return unexplained.Add(row);
  }));
  RETURN_IF_ERROR(Join(unexplained, by_key_, [&](const Wanted& row, const Sightings& seen) {
    return JudgeByKey(row, seen);
  }));
  if (expanded_otherwise_ > 0) {
    result_.notes.push_back(
        absl::StrCat(expanded_otherwise_,
                     " of the delivered events differ only as Debezium's JSON expansion does"));
  }
  for (size_t doubt = 0; doubt < kDoubts; ++doubt) {
    if (doubts_[doubt] == 0) continue;
    result_.notes.push_back(absl::StrCat(
        "--repair leaves out ", doubts_[doubt], " of the missing events: ", kDoubtNotes[doubt],
        ". The replay command sends an event in any case, by its --id"));
  }
  return std::move(result_);
}

}  // namespace

const char* NameOf(RowState state) {
  constexpr std::array<const char*, kRowStates> kNames = {
      "missing", "altered",   "duplicated", "dead_lettered", "in_flight",
      "expired", "compacted", "filtered",   "delivered"};
  return kNames[static_cast<size_t>(state)];
}

int64_t RowStateCounts::total() const { return std::reduce(counts.begin(), counts.end()); }

absl::StatusOr<Reconciliation> Reconcile(
    const Clock& clock, OutboxReader& reader, TopicScanner& scanner,
    const ReconcileRequest& request,
    absl::FunctionRef<absl::Status(const RowRef& row, RowVerdict verdict)> visit) {
  RecordReader for_json;
  Reconciler reconciler(clock, scanner, request.reader != nullptr ? *request.reader : for_json,
                        request.expands_json, visit);
  for (const PlannedTable* table : request.tables) {
    RETURN_IF_ERROR(reader.Scan(*table, {request.range}, request.sent,
                                [&](const RowRef& row, bool sent, std::span<const Cell> cells) {
                                  return reconciler.AddRow(*table, row, {.after = cells}, sent);
                                }));
  }
  RETURN_IF_ERROR(reconciler.ReadRecords(request.records_until_us));
  return reconciler.Judge(request.dead_letter_topic);
}

}  // namespace walpost
