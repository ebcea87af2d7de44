// From the catalog to the Table that a plan is compiled for.
#pragma once

#include <cstdint>
#include <vector>

#include "walpost/catalog/attribution.h"

namespace walpost {

// With the columns that the stream would announce now. A snapshot has the generated ones too.
Table CurrentTable(const TableFacts& facts, const CatalogTable& table, const TableName& reported,
                   bool for_snapshot = false);

// What is known of the table that a relation's changes are sent as. Either may be null.
struct TableKnowledge {
  const TableFacts* today = nullptr;
  const KnownTable* remembered = nullptr;
};

// The types to look up for the relation: its columns' own, and those that they were declared over.
std::vector<uint32_t> TypesToRead(const pgoutput::Relation& relation, TableKnowledge knowledge);

// The table as it was when the change was made. Its columns are those that the stream announced,
// and its key is the one of that time, or else Table::key_fault says why that is not known. Today's
// catalog adds only defaults and NOT NULL, which shape the schema; the caller must drop a NOT NULL
// that a value belies. `types` are those that exist today.
Table HistoricTable(const pgoutput::Relation& relation, const Attribution& attribution,
                    ChangePlace place, TableKnowledge knowledge, const Types& types,
                    const TextFormat& format);

}  // namespace walpost
