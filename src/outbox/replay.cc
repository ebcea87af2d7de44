#include "walpost/outbox/replay.h"

#include <set>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/status.h"
#include "walpost/kafka/topic_scan.h"
#include "walpost/outbox/dead_letter_reader.h"
#include "walpost/outbox/horizon.h"

namespace walpost {
namespace {

constexpr size_t kMostSamples = 20;

using EventVisitor = absl::FunctionRef<absl::Status(const std::string& id, const Output& records)>;

// Counts and samples what is chosen.
class Preview {
 public:
  Preview(const EventChoice& choice, const std::string& topic) : topic_(topic) {
    for (const std::string& id : choice.ids) unseen_ids_.emplace(absl::AsciiStrToLower(id), id);
  }

  void See(const std::string& id) { unseen_ids_.erase(absl::AsciiStrToLower(id)); }

  // Whether there is anything to send, or to fail at.
  bool Add(const std::string& id, const Output& records) {
    See(id);
    if (records.ok() && records->empty()) return false;
    ReplayReport::Sample sample = {id};
    if (records.ok()) {
      sample.topic = topic_.empty() ? std::string(records->front().topic) : topic_;
      ++report.topics[sample.topic];
    } else {
      sample.fault = std::string(records.status().message());
      ++report.bad;
    }
    ++report.chosen;
    if (report.samples.size() < kMostSamples) report.samples.push_back(std::move(sample));
    return true;
  }

  ReplayReport Finish() {
    for (const auto& [lower, id] : unseen_ids_) report.unknown_ids.push_back(id);
    return std::move(report);
  }

  ReplayReport report;

 private:
  std::string topic_;
  std::map<std::string, std::string> unseen_ids_;
};

absl::StatusOr<std::string> ChoiceSql(const EventChoice& choice, const OutboxTable& table) {
  const EventColumns& columns = table.events.value();
  if (!choice.types.empty() && columns.type.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("--type: ", table.name(), " has no column type or event_type; set the ",
                     "router's table.field.event.type to the column"));
  }
  ASSIGN_OR_RETURN(std::string sql, choice.range.Sql(table));
  const auto add = [&](const std::string& column, const char* cast,
                       const std::vector<std::string>& values) {
    if (values.empty()) return;
    absl::StrAppend(&sql, " AND r.", QuoteIdentifier(column), cast, " = ANY (",
                    QuoteLiteral(ArrayLiteral(values)), ")");
  };
  add(columns.id, "", choice.ids);  // In its own type, for its index.
  add(columns.key, "::text", choice.keys);
  add(columns.type, "::text", choice.types);
  add(columns.route, "::text", choice.aggregate_types);
  return sql;
}

absl::Status ChooseRows(Outbox& outbox, const EventChoice& choice, bool to_own_topic,
                        Preview& preview, SpillSorter<RowRef>& rows) {
  ASSIGN_OR_RETURN(const std::vector<const OutboxTable*> tables, outbox.EventTables());
  // A replay that came first would overtake its key's earlier events, and consumers would drop the
  // real event as a repeat of one whose effects they held back.
  std::string passed_sql = "true";
  if (to_own_topic) {
    ASSIGN_OR_RETURN(const Horizon horizon, Horizon::Begin(outbox));
    if (horizon.has_relay) passed_sql = horizon.passed_sql;
  }
  const int64_t now_us = outbox.parts.clock.WallTimeUs();
  for (const OutboxTable* table : tables) {
    const auto choose = [&](absl::string_view ref, std::span<const Cell> cells) {
      const RowRef row = RowRef::Parse(ref, table->index);
      const Change change = {.after = cells.subspan(1)};
      const std::string id = table->plan->EventId(change);
      if (cells.front().text != "t") {
        preview.See(id);
        ++preview.report.in_flight;
        return absl::OkStatus();
      }
      return preview.Add(id, table->plan->Process(change, ProvenanceOf(row, now_us)))
                 ? rows.Add(row)
                 : absl::OkStatus();
    };
    ASSIGN_OR_RETURN(const std::string condition, ChoiceSql(choice, *table));
    const absl::Status status = ReadCopyRows(
        outbox.sql, outbox.parts.clock,
        absl::StrCat("COPY (SELECT ", table->RefSql(), ", ", passed_sql, ", ", table->ColumnsSql(),
                     " FROM ", table->Sql(), " WHERE ", condition, ") TO STDOUT"),
        choose);
    if (absl::StartsWith(SqlStateOf(status), "22"))
      return absl::InvalidArgumentError(absl::StrCat("--id: ", status.message()));
    RETURN_IF_ERROR(status);
  }
  if (to_own_topic) RETURN_IF_ERROR(outbox.sql.Query("COMMIT").status());
  return rows.Finish();
}

// The letter's cells in the order of the table as it is now.
absl::StatusOr<std::vector<Cell>> RestoreRow(const OutboxTable& table,
                                             const std::vector<KeptCell>& kept) {
  std::vector<Cell> cells(kept.empty() ? 0 : table.table.columns.size());
  for (const KeptCell& cell : kept) {
    if (cell.is_bytes) {
      return absl::InvalidArgumentError(absl::StrCat(
          "its column ", cell.column, " has no UTF-8 form; fix the row, and replay that"));
    }
    if (const std::optional<size_t> index = table.FindColumn(cell.column); index && cell.text)
      cells[*index] = Cell::Text(*cell.text);
  }
  // The letter holds masked text, and a hash of a hash is another value.
  const std::vector<KeptCell> once = table.plan->Keep(cells);
  std::vector<Cell> masked = cells;
  for (const KeptCell& cell : once) {
    if (cell.text) masked[table.FindColumn(cell.column).value()] = Cell::Text(*cell.text);
  }
  const std::vector<KeptCell> twice = table.plan->Keep(masked);
  for (size_t i = 0; i < once.size(); ++i) {
    if (once[i].text == twice[i].text) continue;
    return absl::FailedPreconditionError(absl::StrCat(
        "its dead letter holds only a hash of ", once[i].column, "; replay its row with --id"));
  }
  return cells;
}

bool LetterFits(const EventChoice& choice, const StoredLetter& letter, const OutboxTable* table) {
  const EventColumns columns =
      table != nullptr ? table->events.value_or(EventColumns{}) : EventColumns{};
  const auto fits = [&](const std::string& column, const std::vector<std::string>& values) {
    return values.empty() || absl::c_any_of(letter.after, [&](const KeptCell& cell) {
             return cell.column == column && cell.text && absl::c_linear_search(values, *cell.text);
           });
  };
  return choice.range.Contains(letter.provenance.commit_time_us) &&
         fits(columns.key, choice.keys) && fits(columns.type, choice.types) &&
         fits(columns.route, choice.aggregate_types);
}

absl::Status VisitLetter(Outbox& outbox, const EventChoice& choice, const std::string& id,
                         const std::string& json, EventVisitor visit) {
  absl::StatusOr<StoredLetter> letter = StoredLetter::Parse(json);
  if (!letter.ok()) return visit(id, letter.status());
  const auto found = absl::c_find_if(
      outbox.tables, [&](const OutboxTable& table) { return table.name() == letter->table; });
  const OutboxTable* table = found == outbox.tables.end() ? nullptr : &*found;
  if (!LetterFits(choice, *letter, table)) return absl::OkStatus();
  Provenance& provenance = letter->provenance;
  provenance.now_us = outbox.parts.clock.WallTimeUs();
  if (!letter->operation) {
    const LogicalMessage message = {provenance.xid != 0, letter->prefix, letter->content};
    return visit(id, outbox.parts.pipeline.ProcessMessage(message, provenance));
  }
  if (table == nullptr)
    return visit(id, absl::NotFoundError(letter->table + " is not a captured table"));
  // Of an update or a delete, the letter does not say which of the missing cells were NULL.
  if (letter->after.empty() || *letter->operation == Operation::kUpdate)
    return visit(id, absl::UnimplementedError("only inserts and messages can be replayed"));
  const absl::StatusOr<std::vector<Cell>> cells = RestoreRow(*table, letter->after);
  if (!cells.ok()) return visit(id, cells.status());
  return visit(
      id, table->plan->Process({.operation = *letter->operation, .after = *cells}, provenance));
}

absl::Status VisitLetters(Outbox& outbox, const EventChoice& choice, EventVisitor visit) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> consumer, outbox.sink.OpenScanner());
  absl::flat_hash_set<std::string> ids;
  for (const std::string& id : choice.ids) ids.insert(absl::AsciiStrToLower(id));
  LetterJoiner joiner;
  absl::flat_hash_set<uint64_t> seen;  // A relay that restarts may write a letter again.
  const auto read = [&](const EncodedRecord& record) {
    const std::optional<std::string> json = joiner.Add(record);
    const std::string id(FindHeader(record, kDeadLetterIdHeader).value_or(""));
    if (!json || (!ids.empty() && !ids.contains(absl::AsciiStrToLower(id))) ||
        !seen.insert(absl::Hash<std::string>()(absl::StrCat(record.key.value_or(""), id))).second) {
      return absl::OkStatus();
    }
    return VisitLetter(outbox, choice, id, *json, visit);
  };
  const absl::Status status =
      ScanTopic(*consumer, outbox.parts.clock, outbox.parts.settings.dead_letters.topic, {}, read)
          .status();
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

}  // namespace

absl::StatusOr<ReplayReport> Replay(Outbox& outbox, const EventChoice& choice,
                                    ResendOptions options, bool send) {
  Preview preview(choice, options.topic);
  SpillSorter<RowRef> rows;
  if (choice.dead_letters) {
    RETURN_IF_ERROR(VisitLetters(outbox, choice, [&](const std::string& id, const Output& records) {
      preview.Add(id, records);
      return absl::OkStatus();
    }));
  } else {
    RETURN_IF_ERROR(ChooseRows(outbox, choice, options.topic.empty(), preview, rows));
  }
  ReplayReport report = preview.Finish();
  if (!send || report.chosen == 0) return report;

  options.replay_mark = FormatUtc(outbox.parts.clock.WallTimeUs());
  ASSIGN_OR_RETURN(const std::unique_ptr<Resender> resender,
                   Resender::Open(outbox.parts, std::move(options), report.chosen));
  const auto resend = [&](const std::string& id, const Output& records) {
    return resender->Send(id, records);
  };
  const absl::Status status =
      choice.dead_letters ? VisitLetters(outbox, choice, resend) : resender->SendRows(outbox, rows);
  ASSIGN_OR_RETURN(report.sent, resender->Finish());
  if (status.ok()) return report;
  return Annotate(status, absl::StrCat("sent ", report.sent, " of ", report.chosen, " events"));
}

}  // namespace walpost
