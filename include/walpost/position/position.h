// What walpost keeps in Kafka about a connector. docs/reference/stored-formats.md gives the
// formats.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/base/lsn.h"
#include "walpost/model/record.h"
#include "walpost/position/event_ref.h"
#include "walpost/position/snapshot_job.h"

namespace walpost {

// Enough of a transaction to know it again. A restored database writes others at the same LSNs.
struct Witness {
  Lsn commit_lsn;
  uint32_t xid = 0;  // Zero: nothing is known of what came before `commit_lsn`.
  int64_t commit_time_us = 0;

  friend bool operator==(const Witness&, const Witness&) = default;
};

// How far the stream has been delivered.
struct Cursor {
  static Cursor At(Lsn lsn) { return {lsn, {lsn}}; }

  // Whether `last` is delivered only in part.
  bool is_partial() const { return last.xid != 0 && last.commit_lsn >= lsn; }
  bool HasPassed(const EventRef& event) const;
  friend bool operator==(const Cursor&, const Cursor&) = default;

  Lsn lsn;                    // Every transaction whose commit record starts before this is done.
  Witness last;               // The newest transaction with a change that is done.
  uint64_t changes_done = 0;  // Of `last`, while it is partial.
};

// A checkpoint: how far a feed has come, at one point between two records.
struct FeedProgress {
  friend bool operator==(const FeedProgress&, const FeedProgress&) = default;

  Cursor cursor;
  Snapshots snapshots;
};

// Some tables. One is among them if its OID or its name is, so a rename or a swap loses none.
struct TableSet {
  void Add(uint32_t oid, const std::string& name);
  void Add(const TableSet& other);
  bool Contains(uint32_t oid, const std::string& name) const;
  bool empty() const { return names.empty(); }

  std::vector<std::string> names;
  std::vector<uint32_t> oids;
};

struct PublishedTable {
  std::string name;
  // The catalog row that puts the table in the publication; zero under FOR ALL TABLES. A table
  // that left and came back has a new one.
  uint32_t membership = 0;

  friend bool operator==(const PublishedTable&, const PublishedTable&) = default;
};

// What a position of format version 1 says of the publication. The catalog starts from it.
struct PublicationRecord {
  std::string name;
  uint32_t oid = 0;
  std::string operations;  // Those that the connector needs and gets, of "cudt".
  std::string filter;      // The connector's include and exclude lists.
  std::vector<PublishedTable> tables;

  friend bool operator==(const PublicationRecord&, const PublicationRecord&) = default;
};

struct Position {
  // Whether this is further along than `other`, or as far. A deposed relay may write an old
  // position after a newer one, so the order in the topic alone does not decide.
  bool Supersedes(const Position& other) const;
  // Whether there are rows that only a snapshot can deliver, and that it has yet to.
  bool owes_snapshot() const { return snapshot_due || snapshots.HasOwedJob(); }
  bool IsAt(const FeedProgress& checkpoint) const;
  Position AdvancedTo(FeedProgress later) const;
  friend bool operator==(const Position&, const Position&) = default;

  uint64_t generation = 1;  // Rises when the position is set anew, which may move it back.
  bool retired = false;     // The slot was dropped on purpose: the next run starts afresh.
  std::string system_id;
  std::string database;
  std::string slot;
  uint32_t timeline = 1;
  Lsn timeline_start;                        // Two promotions can pick the same timeline number.
  Cursor cursor;                             // Its LSN is zero until the slot exists.
  bool snapshot_due = false;                 // The next relay makes a job of it.
  std::vector<std::string> snapshot_tables;  // If empty, it covers all.
  std::vector<uint32_t> snapshot_oids;       // Of the same tables.
  Snapshots snapshots;
  // Polling came before. The first snapshot is of the rows that it had yet to send.
  bool polled = false;
  // Rows written until then may never have been sent, by a person's choice. Zero: none.
  int64_t unsent_until_us = 0;
  uint64_t catalog_digest = 0;    // Of the catalog that was stored before it. Zero: there is none.
  PublicationRecord publication;  // Only while there is none.
};

// The event that a relay is held at, or none if `event` is the default. With a person's consent, a
// copy lets it pass.
struct HeldEvent {
  EventRef event;
  std::string id;
  std::string cause;
  // If what holds it is a question about its table: that table's name, and those that its changes
  // could be sent as. In a consent, the one that they are to be sent as; with none they are left
  // out.
  std::string table;
  std::vector<std::string> choices;
  std::string send_as;
};

// A gap that shows only while streaming, kept for `walpost recover`.
struct GapNote {
  uint64_t generation = 0;
  bool unreadable = false;  // The slot cannot be read on from here; otherwise a restore.
  std::string cause;
  // Changes were not published, or may not have been. The database may look sound again later, so
  // the note itself stops a relay.
  bool binding = false;
  TableSet tables;  // As in Gap.
};

// What an operator last asked of the connector. It binds every relay that has the connector.
struct PauseNote {
  bool paused = false;
  bool stopped = false;  // With `paused`: Connect's STOPPED, in which offsets may be changed.
};

// One record of the position topic.
struct JournalEntry {
  // It borrows from the entry and from `topic`.
  EncodedRecord ToRecord(absl::string_view topic) const {
    return {.topic = topic,
            .partition = 0,
            .key = key,
            .value = value.empty() ? std::nullopt : NullableBytes(value)};
  }

  std::string key;
  std::string value;  // Empty for a tombstone.
};

JournalEntry PositionEntry(const Position& position);
JournalEntry HeldEntry(const HeldEvent& held);
JournalEntry ConsentEntry(const HeldEvent& held);
JournalEntry GapEntry(const GapNote& note);
JournalEntry RequestEntry(const BackfillRequest& request);
JournalEntry PauseEntry(const PauseNote& note);

// What the position topic says, after its records are added in order.
struct Journal {
  // A record that cannot be read is a DataLoss error, never "no position".
  absl::Status Add(absl::string_view key, absl::string_view value);

  const HeldEvent* FindConsent(const HeldEvent& event) const;
  bool HasConsent(const HeldEvent& event) const { return FindConsent(event) != nullptr; }
  bool is_paused() const { return pause && pause->paused; }

  std::optional<Position> position;
  std::optional<HeldEvent> held;
  std::vector<HeldEvent> consents;
  std::optional<GapNote> gap;
  std::vector<BackfillRequest> requests;
  std::optional<PauseNote> pause;
};

}  // namespace walpost
