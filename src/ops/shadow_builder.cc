#include "walpost/ops/shadow_builder.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <variant>

#include "absl/strings/match.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/kafka/admin.h"

namespace walpost {
namespace {

// It changes every field of a time, from the year to the microsecond.
constexpr int64_t kOtherClockUs = (int64_t{400} * 86'400 + 3'661) * 1'000'000 + 111'111;

Relations ShadowRelations(const ShadowBuilder::Parts& parts, Pipeline& pipeline) {
  // Whether the publication has left out a change is the live connector's concern.
  const auto accept = [&keeper = parts.keeper] {
    keeper.Accept();
    return absl::OkStatus();
  };
  return {parts.keeper, pipeline, accept, &parts.rows};
}

}  // namespace

ShadowBuilder::ShadowBuilder(const Parts& parts, Lsn start)
    : parts_(parts),
      plain_{parts.pipeline, ShadowRelations(parts, parts.pipeline)},
      messages_(MakeOrigin("logical messages", {}, /*is_outbox=*/true)),
      markers_(MakeOrigin("transaction metadata", {}, /*is_outbox=*/false)),
      passed_(start) {
  if (parts.copying != nullptr)
    copying_.emplace(Side{*parts.copying, ShadowRelations(parts, *parts.copying)});
}

std::shared_ptr<const ShadowOrigin> ShadowBuilder::MakeOrigin(std::string name,
                                                              std::span<const Table> tables,
                                                              bool is_outbox) const {
  return std::make_shared<ShadowOrigin>(ShadowOrigin{
      std::move(name), is_outbox,
      FindPossibleDifferences(parts_.keeper.settings(), tables).value_or(PossibleDifferences())});
}

absl::Status ShadowBuilder::Read(absl::string_view frame) {
  RETURN_IF_ERROR(decoder_.Decode(frame, frame_));
  provenance_.now_us = parts_.clock.WallTimeUs();
  return std::visit([this](const auto& message) { return Handle(message); }, frame_.message);
}

bool ShadowBuilder::owes_reply() const {
  const auto* keepalive = std::get_if<pgoutput::Keepalive>(&frame_.message);
  return keepalive != nullptr && keepalive->reply_requested;
}

absl::Status ShadowBuilder::Handle(const pgoutput::Keepalive&) {
  if (!in_transaction_) passed_ = std::max(passed_, frame_.lsn);
  return absl::OkStatus();
}

absl::Status ShadowBuilder::Handle(const pgoutput::Begin& begin) {
  in_transaction_ = true;
  changes_ = 0;
  begin_lsn_ = frame_.lsn;
  commit_lsn_ = begin.commit_lsn;
  passed_ = std::max(passed_, commit_lsn_);
  provenance_.xid = begin.xid;
  provenance_.commit_time_us = begin.commit_time_us;
  provenance_.origin = {};
  provenance_.origin_lsn = {};
  return absl::OkStatus();
}

absl::Status ShadowBuilder::Handle(const pgoutput::Commit& commit) {
  provenance_.lsn = commit.end_lsn;
  if (changes_ > 0) RETURN_IF_ERROR(BuildMarker(&Pipeline::Commit));
  in_transaction_ = false;
  passed_ = provenance_.previous_commit = commit.end_lsn;
  return absl::OkStatus();
}

absl::Status ShadowBuilder::Handle(const pgoutput::Origin& origin) {
  provenance_.origin = replication_origin_ = std::string(origin.name);
  provenance_.origin_lsn = origin.lsn;
  return absl::OkStatus();
}

absl::Status ShadowBuilder::Handle(const pgoutput::Relation& relation) {
  plain_.relations.Announce(relation);
  if (copying_) copying_->relations.Announce(relation);
  tables_.erase(relation.oid);
  return absl::OkStatus();
}

absl::Status ShadowBuilder::Handle(const pgoutput::Row& row) {
  return BuildChange(row.relation_oid, row.change, [&](Relations& relations, ChangePlace place) {
    return relations.Find(row.relation_oid, row.change, place);
  });
}

absl::Status ShadowBuilder::Handle(const pgoutput::Truncate& truncate) {
  const std::span<const uint32_t> oids = truncate.relation_oids;
  for (size_t i = 0; i < oids.size(); ++i) {
    RETURN_IF_ERROR(BuildChange(oids[i], {.operation = Operation::kTruncate},
                                [&](Relations& relations, ChangePlace place) {
                                  return parts_.keeper.settings().skipped.truncates
                                             ? Relations::Found{}
                                             : relations.FindTruncated(oids, i, place);
                                }));
  }
  return absl::OkStatus();
}

absl::Status ShadowBuilder::Handle(const LogicalMessage& message) {
  if (message.transactional) {
    RETURN_IF_ERROR(NextChange());
  } else {
    // It counts as its own commit, and its LSN is where that ends.
    passed_ = frame_.lsn;
    commit_lsn_ = {frame_.lsn.value - 1};
    provenance_ = {.lsn = frame_.lsn, .previous_commit = frame_.lsn, .now_us = provenance_.now_us};
  }
  return BuildEvent(messages_, [&](Side& side) {
    return BuildTwice(&side.pipeline, [&](const Provenance& provenance) {
      return side.pipeline.ProcessMessage(message, provenance);
    });
  });
}

absl::Status ShadowBuilder::NextChange() {
  if (++changes_ == 1) {
    provenance_.lsn = begin_lsn_;
    RETURN_IF_ERROR(BuildMarker(&Pipeline::Begin));
  }
  provenance_.lsn = frame_.lsn;
  return absl::OkStatus();
}

absl::Status ShadowBuilder::BuildMarker(Output (Pipeline::*marker)(const Provenance&)) {
  return BuildEvent(markers_, [&](Side& side) {
    return BuildTwice(
        nullptr, [&](const Provenance& provenance) { return (side.pipeline.*marker)(provenance); });
  });
}

absl::Status ShadowBuilder::BuildChange(
    uint32_t oid, const Change& change,
    absl::FunctionRef<absl::StatusOr<Relations::Found>(Relations&, ChangePlace)> find) {
  RETURN_IF_ERROR(NextChange());
  const ChangePlace place = {EventRef::InStream(commit_lsn_, changes_), provenance_.xid};
  ASSIGN_OR_RETURN(const Relations::Found found, find(plain_.relations, place));
  if (found.bound == nullptr) {
    const CatalogKeeper& keeper = parts_.keeper;
    if (found.question != nullptr &&
        absl::StrContains(NeededOperations(keeper.settings(), keeper.only_inserts_needed()),
                          "rcudt"[static_cast<int>(change.operation)])) {
      parts_.listener.Failed({.name = plain_.relations.NameOf(oid).QualifiedName()}, commit_lsn_,
                             TableFault(found.question->text), /*is_cured=*/false);
    }
    return absl::OkStatus();
  }
  const Relations::Bound& bound = *found.bound;
  if (bound.plan->carries_signals) parts_.listener.Signalled();
  std::shared_ptr<const ShadowOrigin>& origin = tables_[oid];
  if (origin == nullptr)
    origin = MakeOrigin(bound.table.QualifiedName(), {&bound.table, 1}, bound.plan->is_outbox);
  return BuildEvent(origin, [&](Side& side) -> Records {
    ASSIGN_OR_RETURN(const Relations::Found own,
                     &side == &plain_ ? found : find(side.relations, place));
    if (own.bound == nullptr) return std::vector<OwnRecord>();
    return BuildTwice(&side.pipeline, [&](const Provenance& provenance) {
      return own.bound->plan->Process(change, provenance);
    });
  });
}

absl::Status ShadowBuilder::BuildEvent(const std::shared_ptr<const ShadowOrigin>& origin,
                                       absl::FunctionRef<Records(Side&)> build) {
  using Sent = OwnRecord::Sent;
  if (end_ && commit_lsn_ >= *end_) return absl::OkStatus();
  Records records = build(plain_);
  for (int attempts = 1; !records.ok() && parts_.listener.AwaitRegistry(records.status(), attempts);
       ++attempts) {
    records = build(plain_);
  }
  if (!records.ok() && !HoldsStream(records.status())) return records.status();
  Records copied = copying_ ? build(*copying_) : Records();
  if (!records.ok()) {
    parts_.listener.Failed(*origin, commit_lsn_, records.status(), copied.ok());
    records = std::move(copied).value_or(std::vector<OwnRecord>());
    for (OwnRecord& record : *records) record.sent = Sent::kInsteadOfHold;
  } else if (copied.ok()) {
    for (size_t i = copied->size(); i < records->size(); ++i)
      (*records)[i].sent = Sent::kUnlessCopying;
    for (size_t i = 0; i < copied->size(); ++i) {
      OwnRecord& copy = (*copied)[i];
      if (i == records->size()) {
        records->emplace_back(std::move(copy)).sent = Sent::kIfCopying;
      } else if (copy.built.texts != (*records)[i].built.texts) {
        (*records)[i].copied = std::move(copy.built);
      }
    }
  }
  for (OwnRecord& record : *records) {
    const auto prints_of = [&](const BuiltTexts& built) {
      return PrintsOf(record.topic, built.texts, provenance_.now_us, provenance_.lsn);
    };
    record.origin = origin;
    record.prints = prints_of(record.built);
    if (record.copied) record.prints[kCopiedPrint] = prints_of(*record.copied)[kContentPrint];
    // Elsewhere a header of this name may hold a row's key.
    if (!origin->is_outbox) record.prints[kIdPrint] = 0;
    RETURN_IF_ERROR(parts_.listener.Built(std::move(record)));
  }
  return absl::OkStatus();
}

// `counting` is the pipeline, if the event counts in its transaction.
ShadowBuilder::Records ShadowBuilder::BuildTwice(Pipeline* counting, Run run) {
  const Output first = run(provenance_);
  if (counting != nullptr && (!first.ok() || !first->empty())) counting->Retract();
  RETURN_IF_ERROR(first.status());
  std::vector<OwnRecord> records(first->size());
  if (records.empty()) return records;
  for (size_t i = 0; i < records.size(); ++i) {
    const EncodedRecord& encoded = (*first)[i];
    OwnRecord& record = records[i];
    record.topic = std::string(encoded.topic);
    record.partition = encoded.partition;
    if (encoded.key && !encoded.partition) {
      record.spread = PartitionOfKey(encoded.key->empty() ? "" : *encoded.key,
                                     std::numeric_limits<int32_t>::max());
    }
    record.commit_lsn = commit_lsn_;
    ASSIGN_OR_RETURN(record.built.texts, ShadowTextsOf(encoded, parts_.reader));
  }
  // Like the clock, the commit before depends on when a connector has started.
  Provenance other = provenance_;
  other.now_us += kOtherClockUs;
  ++other.previous_commit.value;
  const std::span<const EncodedRecord> second =
      run(other).value_or(std::span<const EncodedRecord>());
  for (size_t i = 0; i < records.size(); ++i) {
    RecordTexts varied;
    if (i < second.size()) {
      ASSIGN_OR_RETURN(varied, ShadowTextsOf(second[i], parts_.reader));
      if (second[i].partition != records[i].partition) records[i].partition.reset();
    }
    records[i].built = BuiltTexts::Of(std::move(records[i].built.texts), std::move(varied));
  }
  return records;
}

std::optional<OwnRecord> ShadowBuilder::Heartbeat() {
  provenance_.now_us = parts_.clock.WallTimeUs();
  Records records = BuildTwice(
      nullptr, [&](const Provenance& provenance) { return plain_.pipeline.Heartbeat(provenance); });
  if (!records.ok() || records->empty()) return std::nullopt;
  OwnRecord& record = records->front();
  record.prints = PrintsOf(record.topic, record.built.texts, provenance_.now_us);
  return std::move(record);
}

}  // namespace walpost
