// Gives a change of the stream its one fate: it is sent as a change of some captured table, the
// config leaves it out, or the stream holds and a person is asked. Nothing is left out because a
// look-up found nothing, and nothing is sent because of a likeness.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "walpost/catalog/catalog.h"
#include "walpost/pgoutput/decoder.h"

namespace walpost {

// Where a change lies in the stream.
struct ChangePlace {
  EventRef ref;
  uint32_t xid = 0;
};

struct Question {
  struct Choice {
    uint32_t oid = 0;
    TableName name;
  };

  uint32_t about = 0;  // The OID of the table that keeps the answer.
  std::string id;      // The same question has the same id.
  std::string text;
  std::vector<Choice> choices;  // The tables that the changes could be sent as.
};

struct Attribution {
  bool is_sent() const { return table != 0; }

  uint32_t table = 0;  // The OID of the table that it is a change of. Zero if it is not sent.
  TableName name;      // What the config calls that table.
  std::optional<Question> question;
};

// The catalog must have seen the database since the change committed. `facts` are those of the
// relation itself, or null if it has been dropped. The result holds for the relation's later
// changes too until the stream announces it again, as it does after any ALTER; if it is not sent,
// only while the catalog's revision stays.
Attribution Attribute(const Catalog& catalog, const Inventory& inventory,
                      const pgoutput::Relation& relation, const TableFacts* facts,
                      ChangePlace place);

// For a table that was captured, and is or was called `name`, which the config does not capture.
Attribution AttributeRenamed(const Catalog& catalog, const KnownTable& table,
                             const TableName& name);

// `sent` if the columns that the config hid are hidden under the relation's names too. `today`
// is of the table that it is sent as, and null if that is gone.
Attribution KeepHiddenColumnsHidden(const Catalog& catalog, const TableRules& rules,
                                    const pgoutput::Relation& relation, const TableFacts* today,
                                    ChangePlace place, Attribution sent);

// `sent` if a TRUNCATE of the partitions `truncated` has emptied the whole table that it names.
Attribution AttributeTruncate(const Catalog& catalog, const Inventory& inventory,
                              std::span<const uint32_t> truncated, ChangePlace place,
                              Attribution sent);

}  // namespace walpost
