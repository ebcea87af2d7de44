// What walpost remembers of a table. The WAL is history and PostgreSQL's catalog is today, so a
// backlog can only be read right with what was seen of its tables at the time.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "walpost/catalog/config_stamp.h"
#include "walpost/catalog/table_facts.h"
#include "walpost/position/event_ref.h"

namespace walpost {

struct KeyColumn {
  friend bool operator==(const KeyColumn&, const KeyColumn&) = default;

  std::string name;
  int number = 0;
  int position = -1;  // Among the columns of the stream, or -1 if that leaves it out.
};

// A type that is not built in, and so may be dropped while a backlog has values of it.
struct KnownType {
  friend bool operator==(const KnownType&, const KnownType&) = default;

  uint32_t oid = 0;
  std::string name;
  int kind = 0;  // A TypeInfo::Kind.
  uint32_t base = 0;
  int base_modifier = -1;
  std::vector<std::string> labels;
};

// A table as it was seen at one time. It became so at some moment between the previous look and
// this one, so the changes of that interval may belong to either version.
struct TableVersion {
  friend bool operator==(const TableVersion&, const TableVersion&) = default;

  Lsn since;  // When it was first seen.
  bool dropped = false;
  uint32_t parent = 0;
  uint32_t moved_xid = 0;  // See TableTraces.
  std::vector<KeyColumn> key;
  bool key_is_default_identity = false;
  uint32_t key_xid = 0;
  std::vector<std::string> columns;  // Of a partitioned table, which its partitions share.
  std::vector<KnownType> types;
};

// A column that the config hides, which it does by name.
struct HiddenColumn {
  friend bool operator==(const HiddenColumn&, const HiddenColumn&) = default;

  int number = 0;
  std::string table;  // The names under which it was last seen hidden.
  std::string column;
  std::string current_name;
  Lsn dropped_at;  // When it was first seen to be gone, if it is.
};

// What a person has decided.
struct TableAnswer {
  friend bool operator==(const TableAnswer&, const TableAnswer&) = default;

  std::string question;  // Question::id.
  uint32_t send_as = 0;  // A table's OID, or zero to leave the changes out.
};

// Whether all of a table's changes have reached the stream.
enum class Coverage {
  kExempt,    // It was there when the config came to capture it, so nothing is owed for its past.
  kAppeared,  // It is new since then, and is yet to be judged.
  kMissing,   // It was seen outside the publication, so a snapshot is owed once it is in.
  kPublished,
};

struct KnownTable {
  // The versions on both sides of a commit. Either may be null.
  struct Around {
    const TableVersion* before = nullptr;
    const TableVersion* after = nullptr;
  };
  Around VersionsAround(Lsn commit_lsn) const;
  bool dropped() const { return !versions.empty() && versions.back().dropped; }
  const TableAnswer* FindAnswer(const std::string& question) const;

  uint32_t oid = 0;
  TableName name;           // As it was last seen.
  TableName captured_as;    // The last of its names that the config captured, if any.
  EventRef captured_since;  // Under earlier names it was none of the connector's business.
  bool outbox = false;
  bool partitioned = false;
  uint32_t created_xid = 0;
  Coverage coverage = Coverage::kExempt;
  // While it is kPublished: the listings that publish it, as by MembershipsOf(), and its TOAST
  // table.
  std::vector<uint64_t> memberships;
  uint32_t toast = 0;
  std::vector<TableVersion> versions;  // Oldest first.
  std::vector<HiddenColumn> hidden;
  std::vector<TableAnswer> answers;

  // These are not stored.
  std::string stamp;
  TableTraces traces;
};

// The publication and the config, as they were when the tables were last found to be in order.
struct CatalogHeader {
  std::string publication;
  uint32_t oid = 0;        // Zero until then.
  std::string operations;  // Those that the connector needs and gets, of "cudt".
  uint32_t xmin = 0;       // These four are as in PublicationRow.
  uint32_t place = 0;
  uint32_t owner = 0;
  std::string options;
  Lsn via_root_since;  // Zero without publish_via_partition_root.
  // The patterns of schema.include.list, schema.exclude.list, and the same two for tables. Empty if
  // they are not known.
  std::vector<std::vector<std::string>> filter;
  ConfigStamp config;
};

}  // namespace walpost
