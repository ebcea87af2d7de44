// The stored position, in the shape of Debezium's offset.
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/config/debezium_offset.h"
#include "walpost/feed/recover.h"
#include "walpost/position/transitions.h"
#include "walpost/worker/connect_api.h"

namespace walpost {
namespace {

absl::StatusOr<Json> ReadOffsets(const Runner& runner, const Clock& clock) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Connector> connector, runner.config().LoadCopy(clock));
  ASSIGN_OR_RETURN(const Journal journal, ReadJournal(connector->settings, *connector->sink));
  const std::optional<Position>& position = journal.position;
  if (!position || position->retired || position->owes_snapshot() || !position->cursor.lsn)
    return Json::Array({});
  const Cursor& cursor = position->cursor;
  Json::Members offset = {{"lsn", cursor.lsn.value},
                          {"lsn_proc", cursor.lsn.value},
                          {"lsn_commit", cursor.lsn.value},
                          {"messageType", "COMMIT"}};
  if (cursor.last.xid != 0)
    offset.insert(offset.end(),
                  {{"txId", cursor.last.xid}, {"ts_usec", cursor.last.commit_time_us}});
  const Json partition =
      Json::Object({{"server", runner.config().Redact(connector->settings.topic_prefix)}});
  return Json::Array({Json::Object({{"partition", partition}, {"offset", Json::Object(offset)}})});
}

absl::StatusOr<StartupState> SurveyIdleSlot(Connector& connector) {
  if (!connector.uses_slot())
    return BadRequest("A connector that polls has no offsets: its table says what is pending");
  RETURN_IF_ERROR(connector.source->Connect());
  ASSIGN_OR_RETURN(StartupState survey, connector.ReadState());
  if (!survey.slot || survey.slot->holder_pid == 0) return survey;
  return Conflict("The slot is in use by server process ", survey.slot->holder_pid,
                  "; stop that client first");
}

absl::Status StoreAnew(Connector& connector, const StartupState& survey, Position position) {
  position = OnServer(std::move(position), survey.server, connector.settings.database.slot_name);
  RETURN_IF_ERROR(connector.sink->Ensure(OwnTopic::kPosition).status());
  return connector.sink->Write(PositionEntry(position));
}

// Like Debezium, the next run then follows snapshot.mode and streams from wherever the slot is.
absl::Status ForgetOffsets(Connector& connector) {
  ASSIGN_OR_RETURN(const StartupState survey, SurveyIdleSlot(connector));
  if (survey.start == StartupState::Start::kFresh && !survey.gap) return absl::OkStatus();
  LogWarning("resetting the offsets of the connector ", connector.settings.name);
  if (survey.slot && connector.settings.snapshot.mode == SnapshotMode::kInitial)
    return connector.Recover(survey, Remedy::kSnapshot).status();
  return StoreAnew(connector, survey, Retired(survey.position));
}

absl::Status MoveOffsets(Connector& connector, const DebeziumOffset& offset) {
  ASSIGN_OR_RETURN(const StartupState survey, SurveyIdleSlot(connector));
  if (const std::optional<Gap> gap = OpenGap(survey); gap && gap->kind != Gap::Kind::kTakeover)
    return Conflict(gap->ToStatus().message());
  if (!survey.slot) return BadRequest("There is no slot to read from that offset");
  // The offset that Debezium left behind may trail its slot, with no event in between.
  const Lsn lsn = survey.start == StartupState::Start::kTakeover
                      ? std::max(offset.commit_lsn, survey.slot->confirmed)
                      : offset.commit_lsn;
  if (lsn < survey.slot->confirmed || lsn > survey.server.wal_end) {
    return BadRequest("`lsn_commit` must be from ", survey.slot->confirmed.value,
                      ", where the slot is, to ", survey.server.wal_end.value,
                      ", where the WAL ends");
  }
  LogWarning("moving the offset of the connector ", connector.settings.name, " to ",
             lsn.ToString());
  Position position = SnapshotWaived(Restarted(survey.position, Cursor::At(lsn)));
  if (!offset.snapshot_finished && connector.settings.snapshot.mode != SnapshotMode::kNoData)
    position = SnapshotDue(std::move(position), {});
  return StoreAnew(connector, survey, std::move(position));
}

absl::Status AlterOffsets(Connector& connector, const JsonValue& entry) {
  const JsonValue* partition = entry.Find("partition");
  const JsonValue* offset = entry.Find("offset");
  if (!partition || !offset || partition->Text("server") != connector.settings.topic_prefix) {
    return BadRequest(
        "Give an `offset`, and a `partition` whose `server` is the connector's topic.prefix");
  }
  if (offset->kind == JsonValue::Kind::kNull) return ForgetOffsets(connector);
  JsonValue lenient = *offset;
  // Tools that cannot hold 64 bits in a number send the LSN in quotes.
  for (JsonValue& member : lenient.children) {
    if (member.name == "lsn_commit") member.kind = JsonValue::Kind::kNumber;
  }
  const absl::StatusOr<DebeziumOffset> parsed = ReadDebeziumOffset(lenient);
  if (parsed.ok()) return MoveOffsets(connector, *parsed);
  return BadRequest("The offset must have `lsn_commit`, as a number");
}

}  // namespace

Answer GetOffsets(const Call& call) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Runner> runner, call.supervisor.Find(call.subject()));
  const absl::StatusOr<Json> offsets = ReadOffsets(*runner, call.supervisor.clock());
  if (!offsets.ok())
    return absl::InternalError(runner->config().Redact(offsets.status().message()));
  return HttpReply::OfJson(Json::Object({{"offsets", *offsets}}));
}

Answer PatchOffsets(const Call& call) {
  ASSIGN_OR_RETURN(const JsonValue body, ReadBody(call));
  const JsonValue* offsets = body.Find("offsets");
  if (offsets == nullptr || offsets->children.size() != 1)
    return BadRequest("`offsets` must be a list of one partition with its offset");
  RETURN_IF_ERROR(call.supervisor.WhileStopped(call.subject(), [&](Connector& connector) {
    return AlterOffsets(connector, offsets->children.front());
  }));
  return HttpReply::OfJson(
      Json::Object({{"message", "The offsets for this connector have been altered successfully"}}));
}

Answer DeleteOffsets(const Call& call) {
  RETURN_IF_ERROR(call.supervisor.WhileStopped(call.subject(), ForgetOffsets));
  return HttpReply::OfJson(
      Json::Object({{"message", "The offsets for this connector have been reset successfully"}}));
}

}  // namespace walpost
