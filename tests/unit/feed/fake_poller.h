#pragma once

#include <deque>
#include <functional>
#include <memory>

#include "tests/unit/feed/fake_outbox.h"
#include "walpost/base/fault.h"
#include "walpost/ports/polled_database.h"

namespace walpost {

// One relay's connection to a FakeOutbox.
class FakePoller : public PolledDatabase {
 public:
  explicit FakePoller(FakeOutbox& outbox) : outbox_(outbox) {}

  absl::Status Connect() override {
    RETURN_IF_ERROR(before_call("connect"));
    outbox_.sessions.push_back(session_ = ++outbox_.last_session);
    return absl::OkStatus();
  }
  void Disconnect() override { outbox_.EndSession(session_); }
  absl::Status KeepAlive() override { return Call("keep alive"); }

  absl::StatusOr<std::vector<TableIdentity>> FindTables(
      const std::vector<TableIdentity>& known) override {
    RETURN_IF_ERROR(Call("find tables"));
    std::vector<TableIdentity> found;
    for (const auto& [oid, table] : outbox_.tables) {
      const auto was = std::ranges::find(known, oid, &TableIdentity::oid);
      if (table.name != "outbox" && was == known.end()) continue;
      found.push_back({oid, {"public", "outbox"}, {"public", table.name}});
    }
    return found;
  }

  absl::Status CheckTableCount(size_t tables) const override {
    return tables > 0 ? absl::OkStatus() : absl::FailedPreconditionError("no table");
  }

  absl::StatusOr<std::unique_ptr<PendingRows>> Open(const TableIdentity& table) override {
    RETURN_IF_ERROR(Call("open"));
    return std::make_unique<Rows>(*this, table);
  }

  absl::StatusOr<std::optional<std::string>> TryToLead(
      const std::vector<TableIdentity>& /*tables*/) override {
    RETURN_IF_ERROR(Call("lead"));
    if (outbox_.leader != 0) return "another relay polls the outbox";
    outbox_.leader = session_;
    return std::nullopt;
  }

  int session() const { return session_; }

  // Is told each call's name, and may fail it.
  std::function<absl::Status(absl::string_view call)> before_call = [](absl::string_view) {
    return absl::OkStatus();
  };
  size_t batch_rows = 4;

 private:
  class Rows : public PendingRows {
   public:
    Rows(FakePoller& poller, TableIdentity identity)
        : poller_(poller), outbox_(poller.outbox_), identity_(std::move(identity)) {}

    const OutboxTable& table() const override { return description_; }

    absl::StatusOr<PendingCount> Count() override {
      RETURN_IF_ERROR(Call("count"));
      CHECK(!holds_locks_);
      return PendingCount{std::ssize(ListPending())};
    }

    absl::StatusOr<Batch> Claim(bool first) override {
      CHECK(!holds_locks_);
      RETURN_IF_ERROR(Call("list"));
      if (first) list_ = ListPending();
      if (list_.empty()) return Batch{.ends_list = true};
      RETURN_IF_ERROR(Call("claim"));
      holds_locks_ = true;
      read_.clear();
      Batch batch;
      for (; !list_.empty() && batch.rows.size() < poller_.batch_rows; list_.pop_front()) {
        FakeRow* row = outbox_.Find(list_.front());
        if (row == nullptr) {
          list_.clear();
          break;
        }
        if (row->locked_by == 0) row->locked_by = poller_.session_;
        auto& [copy, cells] = read_.emplace_back(*row, std::vector<Cell>());
        cells = FakeOutbox::CellsOf(copy);
        batch.rows.push_back({list_.front(), row->locked_by == poller_.session_, cells});
      }
      batch.ends_list = list_.empty();
      return batch;
    }

    bool holds_locks() const override { return holds_locks_; }

    absl::Status Release() override {
      if (!std::exchange(holds_locks_, false)) return absl::OkStatus();
      RETURN_IF_ERROR(Call("commit"));
      Commit();
      outbox_.Unlock(poller_.session_);
      return poller_.Call("committed");  // The answer may be lost.
    }

    absl::Status MarkPublished(std::span<const RowRef> rows) override {
      return Mark(rows, PollMark::kPublished, "");
    }
    absl::Status MarkDeadLettered(const RowRef& row, absl::string_view cause) override {
      return Mark({&row, 1}, PollMark::kDeadLettered, cause);
    }

    absl::Status NoteFailure(RowRef& ref, absl::string_view cause) override {
      RETURN_IF_ERROR(Call("note failure"));
      if (outbox_.Find(ref) != nullptr)
        ref = outbox_.Update(ref, [&](FakeRow& row) { row.last_error = std::string(cause); });
      return absl::OkStatus();
    }

    absl::StatusOr<bool> IsUnchanged(const RowRef& row) override {
      RETURN_IF_ERROR(Call("look at row"));
      return outbox_.Find(row) != nullptr;
    }

   private:
    struct Write {
      RowRef row;
      PollMark mark;
      std::string cause;
    };

    absl::Status Call(absl::string_view name) {
      RETURN_IF_ERROR(poller_.Call(name));
      if (outbox_.tables.at(identity_.oid).name == identity_.current_name.name)
        return absl::OkStatus();
      return RestartSession("the table has changed");
    }

    std::deque<RowRef> ListPending() {
      std::deque<RowRef> pending;
      for (const RowRef& ref : outbox_.tables.at(identity_.oid).Refs()) {
        if (outbox_.Find(ref)->mark == PollMark::kPending) pending.push_back(ref);
      }
      return pending;
    }

    absl::Status Mark(std::span<const RowRef> rows, PollMark mark, absl::string_view cause) {
      if (rows.empty()) return absl::OkStatus();
      RETURN_IF_ERROR(Call("mark"));
      for (const RowRef& row : rows) uncommitted_.push_back({row, mark, std::string(cause)});
      if (!holds_locks_) Commit();
      return absl::OkStatus();
    }

    void Commit() {
      for (const Write& write : std::exchange(uncommitted_, {})) {
        if (outbox_.Find(write.row) == nullptr) continue;
        outbox_.Update(write.row, [&](FakeRow& row) {
          row.mark = write.mark;
          row.last_error = write.cause;
        });
      }
    }

    FakePoller& poller_;
    FakeOutbox& outbox_;
    TableIdentity identity_;
    OutboxTable description_ = FakeOutbox::Description();
    std::deque<RowRef> list_;
    std::deque<std::pair<FakeRow, std::vector<Cell>>> read_;
    std::vector<Write> uncommitted_;
    bool holds_locks_ = false;
  };

  absl::Status Call(absl::string_view name) {
    RETURN_IF_ERROR(before_call(name));
    if (std::ranges::count(outbox_.sessions, session_) == 0) return Outage("lost the connection");
    return absl::OkStatus();
  }

  FakeOutbox& outbox_;
  int session_ = 0;
};

}  // namespace walpost
