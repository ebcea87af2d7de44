#include "walpost/feed/letter_replay.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

// How often a row that keeps changing is sent, before giving up on it.
constexpr int kMostCatchUps = 20;

// In the order of the table as it is now. They borrow from `kept`.
std::vector<Cell> CellsOf(const OutboxTable& table, const std::vector<KeptCell>& kept) {
  std::vector<Cell> cells(table.table.columns.size());
  for (const KeptCell& cell : kept) {
    if (const std::optional<size_t> index = table.FindColumn(cell.column); index && cell.text)
      cells[*index] = Cell::Text(*cell.text);
  }
  return cells;
}

absl::Status CheckRestorable(const PlannedTable& table, const std::vector<KeptCell>& row) {
  for (const KeptCell& cell : row) {
    if (cell.is_bytes)
      return EventFault("its column ", cell.column,
                        " has no UTF-8 form; fix the row, and replay that");
  }
  // A letter holds masked text, and masking that again must not change it. A hash of a hash does.
  const std::vector<KeptCell> once = table.plan->Keep(CellsOf(table, row));
  const std::vector<KeptCell> twice = table.plan->Keep(CellsOf(table, once));
  for (size_t i = 0; i < once.size() && i < twice.size(); ++i) {
    if (once[i].text == twice[i].text) continue;
    return EventFault("its dead letter holds only a hash of ", once[i].column,
                      "; replay its row with --id");
  }
  return absl::OkStatus();
}

bool LetterFits(const EventChoice& choice, const StoredLetter& letter, const PlannedTable* table) {
  const RouterColumns columns = table != nullptr ? table->plan->router : RouterColumns{};
  const auto fits = [&](const std::string& column, const std::vector<std::string>& values) {
    return values.empty() || absl::c_any_of(letter.after, [&](const KeptCell& cell) {
             return cell.column == column && cell.text && absl::c_linear_search(values, *cell.text);
           });
  };
  return choice.range.Contains(letter.provenance.commit_time_us) &&
         fits(columns.key, choice.keys) && fits(columns.type, choice.types) &&
         fits(columns.route, choice.aggregate_types);
}

// The delete of a row, of which a letter has `row`. The cell that made it a dead letter would make
// the delete one too, so only the key goes into it, unless the record's key needs more.
Output ProcessDelete(const PlannedTable& table, const std::vector<Cell>& row,
                     const std::vector<Cell>& key, const Provenance& provenance) {
  const auto process = [&](const std::vector<Cell>& before) {
    return table.plan->Process({Operation::kDelete, before, &before == &key}, provenance);
  };
  const Output whole = process(row);
  if (!whole.ok() || whole->empty()) return process(key);
  const std::string record_key(whole->front().key.value_or(""));
  Output brief = process(key);
  if (brief.ok() && !brief->empty() && brief->front().key.value_or("") == record_key) return brief;
  return process(row);
}

}  // namespace

LetterReplay::LetterReplay(const Settings& settings, const Clock& clock, Pipeline& pipeline,
                           OutboxReader& reader, TopicScanner& scanner,
                           const std::vector<OutboxTable>& tables, EventChoice choice)
    : settings_(settings),
      clock_(clock),
      pipeline_(pipeline),
      reader_(reader),
      scanner_(scanner),
      choice_(std::move(choice)) {
  for (OutboxTable table : tables) {
    table.table.encoding = "UTF8";  // As a letter's text is, whatever the database's encoding.
    tables_.emplace_back(std::move(table), pipeline);
  }
}

absl::StatusOr<Feed::Pumped> LetterReplay::Pump(size_t /*most_events*/, ReplayOutput& out) {
  absl::flat_hash_set<std::string> ids;
  for (const std::string& id : choice_.ids) ids.insert(absl::AsciiStrToLower(id));
  LetterJoiner joiner;
  absl::flat_hash_set<uint64_t> seen;  // A relay that restarts may write a letter again.
  const auto read = [&](const EncodedRecord& record) {
    const std::optional<std::string> json = joiner.Add(record);
    const std::string id(FindHeader(record, kDeadLetterIdHeader).value_or(""));
    if (!json || (!ids.empty() && !ids.contains(absl::AsciiStrToLower(id))) ||
        !seen.insert(absl::Hash<std::string>()(absl::StrCat(record.key.value_or(""), id))).second) {
      return absl::OkStatus();
    }
    return ReplayLetter(id, *json, out);
  };
  const absl::Status status = scanner_.Scan(settings_.dead_letters.topic, {}, read).status();
  if (!absl::IsNotFound(status)) RETURN_IF_ERROR(status);
  return Feed::Pumped::kDone;
}

absl::Status LetterReplay::ReplayLetter(const std::string& id, const std::string& json,
                                        ReplayOutput& out) {
  absl::StatusOr<StoredLetter> letter = StoredLetter::Parse(json);
  if (!letter.ok()) return out.Send(id, letter.status());
  const auto found = absl::c_find_if(
      tables_, [&](const PlannedTable& table) { return table.name() == letter->table; });
  const PlannedTable* table = found == tables_.end() ? nullptr : &*found;
  if (!LetterFits(choice_, *letter, table)) return absl::OkStatus();
  Provenance& provenance = letter->provenance;
  provenance.now_us = clock_.WallTimeUs();
  const std::optional<Operation> operation = letter->operation;
  if (!operation) {
    const LogicalMessage message = {provenance.xid != 0, letter->prefix, letter->content};
    return out.Send(id, pipeline_.ProcessMessage(message, provenance));
  }
  if (table == nullptr) return out.Send(id, EventFault(letter->table, " is not a captured table"));
  if (*operation == Operation::kTruncate)
    return out.Send(id, EventFault("a truncate sent now would remove the rows written since"));
  // Polling sends only inserts, so each row of any polled table is an event.
  if (!table->plan->is_outbox && !settings_.outbox.polling) {
    // An outbox that has lost one of the router's columns would pass for another table.
    if (const absl::Status fault = table->plan->Check(); !fault.ok()) return out.Send(id, fault);
    return SendCurrentRows(id, *letter, *table, out);
  }
  if (*operation == Operation::kUpdate || *operation == Operation::kDelete)
    return out.Send(id, EventFault("an update or a delete of an outbox row is no event"));
  const std::vector<Cell> cells = CellsOf(*table, letter->after);
  if (const absl::Status fault = CheckRestorable(*table, letter->after); !fault.ok())
    return out.Send(id, fault);
  return out.Send(id, table->plan->Process({.operation = *operation, .after = cells}, provenance));
}

// The cells that find the row again: its key's, or without a key all that the config does not hide.
absl::StatusOr<std::vector<KeptCell>> LetterReplay::KeyOf(const PlannedTable& table,
                                                          const std::vector<KeptCell>& row) const {
  const auto is_true = [&](const KeptCell& cell) {
    return table.FindColumn(cell.column) && !cell.is_bytes &&
           !pipeline_.Hides(table.name(), cell.column);
  };
  std::vector<KeptCell> key;
  if (table.table.key.empty()) absl::c_copy_if(row, std::back_inserter(key), is_true);
  for (const int index : table.table.key) {
    const std::string& column = table.table.columns[index].name;
    const auto cell =
        absl::c_find_if(row, [&](const KeptCell& kept) { return kept.column == column; });
    if (cell == row.end() || !cell->text || !is_true(*cell))
      return EventFault("its dead letter lacks ", column, ", which is part of the table's key");
    key.push_back(*cell);
  }
  if (key.empty()) return EventFault("its dead letter has nothing to find its row by");
  return key;
}

absl::Status LetterReplay::SendCurrentRows(const std::string& id, const StoredLetter& letter,
                                           const PlannedTable& table, ReplayOutput& out) {
  const Operation operation = letter.operation.value();
  const bool inserts = operation == Operation::kInsert || operation == Operation::kRead;
  const bool has_key = !table.table.key.empty();
  bool started = false;
  const auto send = [&](const Output& records) {
    if (records.ok() && records->empty()) return absl::OkStatus();
    return std::exchange(started, true) ? out.Amend(id, records) : out.Send(id, records);
  };
  if (!has_key && !inserts) return send(EventFault(table.name(), " has no key to find the row by"));

  // An update that changed the key concerns two rows.
  std::vector<KeptCell> last_key;
  for (const std::vector<KeptCell>* row : {&letter.before, &letter.after}) {
    if (row->empty()) continue;
    const absl::StatusOr<std::vector<KeptCell>> key = KeyOf(table, *row);
    if (!key.ok()) return send(key.status());
    if (std::exchange(last_key, *key) == *key) continue;
    // The relay may send a newer version between our reading the row and Kafka taking our record,
    // which would then be the last. So read it again once Kafka has the record. Any change after
    // that reaches Kafka later.
    std::optional<std::vector<KeptCell>> sent;
    for (int sends = 0;; ++sends) {
      absl::StatusOr<std::optional<std::vector<KeptCell>>> now = reader_.FindRow(table, *key);
      if (!now.ok()) return HoldsStream(now.status()) ? send(now.status()) : now.status();
      if (sends > 0 && (*now == sent || !has_key)) break;
      if (sends == kMostCatchUps)
        return send(EventFault("its row keeps changing; replay it again when the row is quiet"));
      sent = *std::move(now);
      if (sent) {
        const std::vector<Cell> cells = CellsOf(table, *sent);
        RETURN_IF_ERROR(send(table.plan->Process(
            {.operation = inserts ? operation : Operation::kUpdate, .after = cells},
            letter.provenance)));
      } else if (has_key) {
        const std::vector<Cell> row_cells = CellsOf(table, *row);
        const std::vector<Cell> key_cells = CellsOf(table, *key);
        RETURN_IF_ERROR(send(ProcessDelete(table, row_cells, key_cells, letter.provenance)));
      } else {
        return send(EventFault("its row has changed or gone, and ", table.name(), " has no key"));
      }
      RETURN_IF_ERROR(out.Confirm());
    }
  }
  return absl::OkStatus();
}

}  // namespace walpost
