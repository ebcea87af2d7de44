#include "walpost/feed/catalog_keeper.h"

#include <algorithm>
#include <set>

#include "walpost/base/status.h"
#include "walpost/engine/journal_reader.h"
#include "walpost/position/transitions.h"

namespace walpost {
namespace {

constexpr absl::Duration kShortestLookInterval = absl::Seconds(2);
// For the little that a digest leaves out, none of which bears on what the stream carries.
constexpr absl::Duration kShortestFullLookInterval = absl::Minutes(1);
// Taking digests may take this share of the time at most, and so may listing every table.
constexpr int kLookIntervalPerCost = 200;
constexpr size_t kTablesPerQuery = 500;
// No table can leave a publication of all tables, short of becoming unlogged. That is not worth
// checking more tables than this before each position; the next look at all of them finds it.
constexpr size_t kMostWatchedOfAllTables = 200;
// To find a table by its name costs the server about as much as to pass this many in a scan.
constexpr size_t kScannedTablesPerName = 4;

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
    RETURN_IF_ERROR(List(~TableGroups()));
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

absl::StatusOr<CatalogDigest> CatalogKeeper::ReadDigest() {
  const absl::Time start = clock_.Now();
  ASSIGN_OR_RETURN(CatalogDigest digest, reader_.Digest());
  next_look_ =
      start + std::max(kShortestLookInterval, kLookIntervalPerCost * (clock_.Now() - start));
  return digest;
}

// Inside AtOneMoment(), so that the digest is of the very tables that the inventory then has.
absl::Status CatalogKeeper::List(TableGroups groups) {
  ASSIGN_OR_RETURN(std::string fingerprint, reader_.Fingerprint(watched_names_));
  ASSIGN_OR_RETURN(CatalogDigest digest, ReadDigest());
  const absl::Time start = clock_.Now();
  groups |= start < next_full_look_ ? digest.ChangedSince(digest_) : ~TableGroups();
  if (groups.all()) {
    ASSIGN_OR_RETURN(CatalogListing listing, reader_.List(groups));
    inventory_.emplace(settings_, std::move(listing));
    next_full_look_ =
        start + std::max(kShortestFullLookInterval, kLookIntervalPerCost * (clock_.Now() - start));
  } else if (groups.any()) {
    ASSIGN_OR_RETURN(CatalogListing listing, reader_.List(groups));
    inventory_.value().Update(std::move(listing), groups);
  } else {
    inventory_.value().NoteSeenAt(digest.seen_at);
  }
  fingerprint_ = std::move(fingerprint);
  digest_ = std::move(digest);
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
  ChooseWatchedNames();
  return absl::OkStatus();
}

void CatalogKeeper::ChooseWatchedNames() {
  const bool of_all_tables = inventory().publication().all_tables;
  const size_t known = catalog_.tables().size();
  watched_names_.reset();
  if (!of_all_tables && known > kMostWatchedOfAllTables &&
      known * kScannedTablesPerName > inventory().tables().size()) {
    return;
  }
  std::set<std::string> names;
  for (const auto& [oid, table] : catalog_.tables()) {
    names.insert(table.name.name);
    if (!table.captured_as.empty()) names.insert(table.captured_as.name);
    if (!of_all_tables || names.size() <= kMostWatchedOfAllTables) continue;
    names.clear();
    break;
  }
  watched_names_.emplace(names.begin(), names.end());
}

absl::Status CatalogKeeper::Look() { return LookAtChanges(~TableGroups()); }

absl::Status CatalogKeeper::LookAtChanges(const TableGroups& also) {
  return reader_.AtOneMoment([&] {
    RETURN_IF_ERROR(List(also));
    return Learn();
  });
}

// Most looks find nothing, and so are over after one statement.
absl::StatusOr<bool> CatalogKeeper::ConfirmUnchanged() {
  if (clock_.Now() >= next_full_look_) return false;
  ASSIGN_OR_RETURN(const CatalogDigest digest, ReadDigest());
  Inventory& inventory = inventory_.value();
  inventory.SetFormerNames(catalog_.FindFormerNames(inventory));
  if (digest.ChangedSince(digest_).any() || !catalog_.TablesToRead(inventory).empty()) return false;
  inventory.NoteSeenAt(digest.seen_at);
  RETURN_IF_ERROR(Learn());
  return true;
}

absl::StatusOr<bool> CatalogKeeper::LookIfDue() {
  if (accepted_looks_ == looks_ && clock_.Now() < next_look_) {
    ASSIGN_OR_RETURN(const std::string fingerprint, reader_.Fingerprint(watched_names_));
    if (fingerprint == fingerprint_) return false;
  } else if (accepted_looks_ == looks_) {
    // If this look fails half way, the next call must not take it for done.
    ++looks_;
    ASSIGN_OR_RETURN(const bool unchanged, ConfirmUnchanged());
    if (unchanged) return true;
  }
  RETURN_IF_ERROR(LookAtChanges());
  return true;
}

absl::StatusOr<std::optional<TableFacts>> CatalogKeeper::LookAt(uint32_t oid) {
  ASSIGN_OR_RETURN(std::vector<TableFacts> found, reader_.Describe({&oid, 1}));
  const KnownTable* known = catalog_.Find(oid);
  if (found.empty()) {
    if (known == nullptr || !known->dropped()) RETURN_IF_ERROR(LookAtChanges());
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
    RETURN_IF_ERROR(List(TableGroups().set(GroupOf(oid))));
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
  return changed ? LookAtChanges() : absl::OkStatus();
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
