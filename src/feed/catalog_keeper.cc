#include "walpost/feed/catalog_keeper.h"

#include <algorithm>
#include <set>

#include "walpost/base/status.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

constexpr absl::Duration kShortestLookInterval = absl::Seconds(2);
// Listing every table may take this share of the time at most.
constexpr int kLookIntervalPerCost = 200;
constexpr size_t kTablesPerQuery = 500;
// No table can leave a publication of all tables, short of becoming unlogged. That is not worth
// checking more tables than this before each position; the next look at all of them finds it.
constexpr size_t kMostWatchedOfAllTables = 200;

}  // namespace

absl::Status CatalogKeeper::Load(JournalStore& journal, const std::optional<Position>& position,
                                 bool afresh) {
  const uint64_t digest = position ? position->catalog_digest : 0;
  if (digest == 0) catalog_ = Catalog(settings_);
  // Starting afresh leaves the digest as it was, and another relay may have made the slot since.
  if (digest != catalog_.digest() || (digest != 0 && started_afresh_)) {
    ASSIGN_OR_RETURN(catalog_, ReadCatalog(settings_, journal, digest));
  }
  started_afresh_ = afresh;
  return reader_.AtOneMoment([&] {
    RETURN_IF_ERROR(List());
    if (digest == 0 && position && position->publication.oid != 0)
      catalog_ = Catalog::FromVersion1(settings_, position->publication, inventory());
    if (afresh) catalog_.StartAfresh(inventory());
    return Learn();
  });
}

// A table's record may be as old as the connector, with any number of positions after it. If the
// whole topic does not add up to the digest either, a relay has crashed between the catalog and the
// position. That does no harm: a newer catalog knows all that the older one did of what is still to
// be read.
absl::StatusOr<Catalog> ReadCatalog(const Settings& settings, JournalStore& journal,
                                    uint64_t digest) {
  Catalog catalog(settings);
  RETURN_IF_ERROR(ReadPositionTopic(
      settings, journal, [&] { catalog = Catalog(settings); },
      [&](absl::string_view key, NullableBytes value) { return catalog.Load(key, value); },
      [&] { return catalog.digest() == digest; }));
  return catalog;
}

absl::Status CatalogKeeper::List() {
  const absl::Time start = clock_.Now();
  ASSIGN_OR_RETURN(std::string fingerprint, reader_.Fingerprint(watched_names_));
  ASSIGN_OR_RETURN(CatalogListing listing, reader_.List());
  inventory_.emplace(settings_, std::move(listing));
  fingerprint_ = std::move(fingerprint);
  next_look_ =
      start + std::max(kShortestLookInterval, kLookIntervalPerCost * (clock_.Now() - start));
  return absl::OkStatus();
}

absl::Status CatalogKeeper::Learn() {
  Inventory& inventory = inventory_.value();
  ++looks_;
  // Learning a renamed table can show it to be an outbox, whose partitions must then be learnt too.
  for (int round = 0; round < 2; ++round) {
    inventory.SetFormerNames(catalog_.FindFormerNames(inventory));
    const std::vector<uint32_t> oids = catalog_.TablesToRead(inventory);
    for (size_t i = 0; i < oids.size(); i += kTablesPerQuery) {
      const auto some = std::span(oids).subspan(i, std::min(kTablesPerQuery, oids.size() - i));
      ASSIGN_OR_RETURN(const std::vector<TableFacts> tables, reader_.Describe(some));
      for (const TableFacts& facts : tables) catalog_.Learn(facts, inventory, rules());
    }
    if (oids.empty()) break;
  }
  catalog_.FinishLearning(inventory);
  std::set<std::string> names;
  for (const auto& [oid, table] : catalog_.tables()) {
    names.insert(table.name.name);
    if (!table.captured_as.empty()) names.insert(table.captured_as.name);
  }
  if (inventory.publication().all_tables && names.size() > kMostWatchedOfAllTables) names.clear();
  watched_names_.assign(names.begin(), names.end());
  return absl::OkStatus();
}

absl::Status CatalogKeeper::Look() {
  return reader_.AtOneMoment([&] {
    RETURN_IF_ERROR(List());
    return Learn();
  });
}

absl::StatusOr<bool> CatalogKeeper::LookIfDue() {
  if (accepted_looks_ != looks_) next_look_ = absl::InfinitePast();
  if (clock_.Now() < next_look_) {
    ASSIGN_OR_RETURN(const std::string fingerprint, reader_.Fingerprint(watched_names_));
    if (fingerprint == fingerprint_) return false;
  }
  RETURN_IF_ERROR(Look());
  return true;
}

absl::StatusOr<std::optional<TableFacts>> CatalogKeeper::LookAt(uint32_t oid) {
  ASSIGN_OR_RETURN(std::vector<TableFacts> found, reader_.Describe({&oid, 1}));
  const KnownTable* known = catalog_.Find(oid);
  if (found.empty()) {
    if (known == nullptr || !known->dropped()) RETURN_IF_ERROR(Look());
    return std::nullopt;
  }
  TableFacts& facts = found.front();
  if (known == nullptr && facts.parent == 0 && facts.traces.moved_xid == 0 &&
      !catalog_.Captures(facts.name)) {
    return std::move(facts);
  }
  const CatalogTable* listed = inventory().Find(oid);
  // A table that was unpublished at the last look, and is in the stream, may have been added since.
  if (listed != nullptr && listed->stamp == facts.stamp && inventory().IsPublished(*listed)) {
    // Columns and keys can change without the stamp.
    if (known != nullptr) catalog_.Learn(facts, inventory(), rules());
    return std::move(facts);
  }
  RETURN_IF_ERROR(reader_.AtOneMoment([&] {
    RETURN_IF_ERROR(List());
    RETURN_IF_ERROR(Learn());
    ASSIGN_OR_RETURN(found, reader_.Describe({&oid, 1}));
    return absl::OkStatus();
  }));
  if (found.empty()) return std::nullopt;
  if (catalog_.Find(oid) != nullptr) catalog_.Learn(found.front(), inventory(), rules());
  return std::move(found.front());
}

absl::Status CatalogKeeper::PreparePublication() {
  ASSIGN_OR_RETURN(const bool changed,
                   reader_.PreparePublication(inventory(), pipeline_.NeedsOnlyInserts()));
  return changed ? Look() : absl::OkStatus();
}

void CatalogKeeper::Accept(const std::vector<uint32_t>& except) {
  accepted_looks_ = looks_;
  catalog_.Accept(inventory(), NeededOperations(settings_, pipeline_.NeedsOnlyInserts()), except);
}

absl::Status CatalogKeeper::Store(Checkpointer& checkpointer, Position& position) {
  // Only the stored cursor counts: after a crash, all that follows it is read again.
  catalog_.ForgetBefore(checkpointer.stored().cursor.lsn);
  for (const JournalEntry& entry : catalog_.TakeChanges())
    RETURN_IF_ERROR(checkpointer.Append(entry));
  position = WithCatalog(std::move(position), catalog_.digest());
  return absl::OkStatus();
}

}  // namespace walpost
