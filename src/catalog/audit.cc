#include "walpost/catalog/audit.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

// At least how many versions of the publication's row were written since it was accepted. A new
// version takes the next free slot of its page, so the slots between the two, apart from those of
// other publications, were versions that came and went. After a VACUUM it may seem fewer than it
// was.
int CountNewVersions(const CatalogHeader& known, const PublicationRow& row) {
  if (row.place >> 16 != known.place >> 16 || row.place <= known.place) return 1;
  const auto between = [&](uint32_t place) { return place > known.place && place < row.place; };
  return static_cast<int>(row.place - known.place - absl::c_count_if(row.other_places, between));
}

// To leave out an operation and put it back takes two versions, neither of them a change of owner.
bool MayHaveBeenNarrowed(const CatalogHeader& known, const PublicationRow& row) {
  if (known.xmin == 0 || known.xmin == row.xmin) return false;
  const bool new_owner = row.owner != known.owner || row.owner_set_last;
  if (!new_owner && row.options == known.options) return true;
  return CountNewVersions(known, row) >= (new_owner ? 3 : 2);
}

std::optional<Gap> FindPublicationGap(const Catalog& catalog, const PublicationRow& row,
                                      const std::string& since) {
  const CatalogHeader& known = catalog.header();
  const std::string& configured = catalog.settings().database.publication_name;
  const std::string name = absl::StrCat("the publication \"", known.publication, "\"");
  const auto gap = [&](Gap::Kind kind, const std::string& cause, absl::string_view what) {
    return Gap{kind, cause, absl::StrCat(what, since)};
  };
  if (known.publication != configured) {
    return gap(Gap::Kind::kOtherPublication,
               absl::StrCat("publication.name is now \"", configured,
                            "\", but the stream was read through ", name),
               "Events");
  }
  if (known.oid != row.oid) {
    return gap(Gap::Kind::kSlotUnreadable,
               absl::StrCat(name, " was dropped", row.oid != 0 ? " and created again" : ""),
               "Events");
  }
  for (const char operation : known.operations) {
    if (absl::StrContains(row.operations, operation)) continue;
    return gap(Gap::Kind::kLeftPublication,
               absl::StrCat(name, " no longer publishes ", OperationsInWords({&operation, 1})),
               "Those");
  }
  if (!MayHaveBeenNarrowed(known, row)) return std::nullopt;
  return gap(Gap::Kind::kLeftPublication,
             absl::StrCat(name, " was altered, and may for a time have left out ",
                          OperationsInWords(known.operations)),
             "Those");
}

// A membership of format version 1 has no upper half.
bool ShareMembership(const std::vector<uint64_t>& known, const std::vector<uint64_t>& now) {
  return absl::c_any_of(known, [&](uint64_t before) {
    return absl::c_any_of(now, [&](uint64_t each) {
      return before == each || before == static_cast<uint32_t>(each);
    });
  });
}

class TableAudit {
 public:
  TableAudit(const Catalog& catalog, const Inventory& inventory)
      : catalog_(catalog),
        inventory_(inventory),
        publication_(absl::StrCat("the publication \"", catalog.header().publication, "\"")) {}

  void Add(const Inventory::Captured& captured, Audit& audit) {
    const CatalogTable& table = captured.table;
    if (captured.addable) audit.addable = table.QualifiedName();
    const KnownTable* known = catalog_.Find(table.oid);
    if (known == nullptr) return;
    if (known->coverage == Coverage::kPublished) {
      std::string cause = FindBreak(table, captured.published);
      for (const CatalogTable& leaf : captured.leaves) {
        if (cause.empty()) cause = FindBreak(leaf, /*published=*/true);
      }
      if (!cause.empty()) AddGap(table, cause);
      return;
    }
    const bool missed = known->coverage == Coverage::kMissing ||
                        (known->coverage == Coverage::kAppeared &&
                         !(captured.published && WasAlwaysPublished(table)));
    if (missed && known->coverage == Coverage::kAppeared && HasPredecessor(*known)) {
      AddGap(table, absl::StrCat("the table ", captured.reported.QualifiedName(),
                                 " was replaced by one that was ", "not in ", publication_,
                                 " when it took the name"));
    } else if (missed && captured.published) {
      audit.late.Add(table.oid, table.QualifiedName());
    }
  }

  // For a table that the config captures, and whose changes no longer come under its name.
  void AddHiddenByRoot(const CatalogTable& table) {
    AddGap(table, absl::StrCat("the changes of ", table.QualifiedName(), " now come through ",
                               publication_,
                               " as those of its parent, which the config does not capture"));
  }

  // Only for a change from before the first look. A later one comes from a transaction that was
  // open when the table was added, which says nothing. An earlier one may too, but the catalog has
  // no LSNs, and ids are in the order in which transactions began, so that cannot be told.
  void AddIfRejoined(const CatalogTable& late, const CatalogTable& changed, ChangePlace place) {
    const KnownTable* known = catalog_.Find(changed.oid);
    if (known == nullptr || known->versions.empty() ||
        known->versions.front().since <= place.ref.commit_lsn ||
        WasPublishedBy(changed, known->traces, place.xid) ||
        absl::c_linear_search(tables_.oids, late.oid)) {
      return;
    }
    AddGap(late,
           absl::StrCat("the new table ", late.QualifiedName(), " may have left ", publication_,
                        " and been added again, as a transaction that wrote to it is older than "
                        "its membership. If it was added only once, nothing is missing: choose "
                        "--accept-gap, which still sends its rows"));
  }

  std::optional<Gap> Finish(const std::string& since) {
    if (tables_.empty()) return std::nullopt;
    const size_t others = tables_.names.size() - 1;
    return Gap{.kind = Gap::Kind::kLeftPublication,
               .cause = absl::StrCat(first_cause_, others == 0 ? "" : ", as did others"),
               .at_stake = absl::StrCat(others == 0 ? "Its" : "Their", " events", since),
               .tables = tables_};
  }

 private:
  // Why a table that was published may have been outside the stream since. Empty if it was not.
  std::string FindBreak(const CatalogTable& table, bool published) const {
    const KnownTable* known = catalog_.Find(table.oid);
    if (known == nullptr) return "";
    const std::string name = absl::StrCat("the table ", table.QualifiedName());
    // Only a rewrite by ALTER TABLE gives a table a new TOAST table; VACUUM FULL keeps the old one.
    const bool is_new = known->coverage == Coverage::kAppeared;
    if (known->traces.was_unlogged && (is_new || known->toast != 0) &&
        known->toast != known->traces.toast) {
      return absl::StrCat(name, " was unlogged for a time, which takes it out of ", publication_);
    }
    if (known->coverage != Coverage::kPublished) return "";
    if (published &&
        (known->memberships.empty() ||
         ShareMembership(known->memberships, MembershipsOf(table, inventory_, catalog_))))
      return "";
    return absl::StrCat(name, " left ", publication_, published ? " and was added again" : "",
                        ": it was removed, moved, attached, filtered anew or made unlogged");
  }

  // Whether a new table was in the publication from the moment that it had its name.
  bool WasAlwaysPublished(const CatalogTable& table) const {
    const KnownTable& known = *catalog_.Find(table.oid);
    const TableTraces& traces = known.traces;
    if (traces.was_unlogged) return false;
    // If it has been renamed again, nothing says when it had the captured name but its creation.
    const WrittenAt named =
        known.name == known.captured_as ? traces.named : WrittenAt{traces.created_xid};
    for (const CatalogTable* up = &table; up != nullptr; up = inventory_.Find(up->parent)) {
      if (up->listing.oid != 0 && up->listing.added.Precedes(named)) return true;
      // A table that was moved into its schema may have been written to in another.
      if (up->schema_listing.oid != 0 && up->schema_listing.added.Precedes(named) &&
          (up != &table || !traces.changed_schema)) {
        return true;
      }
    }
    return inventory_.publication().all_tables;
  }

  // Whether one of today's listings is old enough to have published a change of that transaction.
  bool WasPublishedBy(const CatalogTable& table, const TableTraces& traces, uint32_t xid) const {
    const auto by_then = [&](const Listing& listing) {
      return listing.oid != 0 && !XidPrecedes(xid, listing.added.xid);
    };
    for (const CatalogTable* up = &table; up != nullptr; up = inventory_.Find(up->parent)) {
      if (by_then(up->listing)) return true;
      if (by_then(up->schema_listing) && (up != &table || !XidPrecedes(xid, traces.schema_xid)))
        return true;
    }
    return inventory_.publication().all_tables;
  }

  bool HasPredecessor(const KnownTable& table) const {
    return absl::c_any_of(catalog_.tables(), [&](const auto& entry) {
      return entry.first != table.oid && entry.second.captured_as == table.captured_as &&
             entry.second.coverage == Coverage::kPublished;
    });
  }

  void AddGap(const CatalogTable& table, const std::string& cause) {
    if (tables_.empty()) first_cause_ = cause;
    tables_.Add(table.oid, table.QualifiedName());
  }

  const Catalog& catalog_;
  const Inventory& inventory_;
  std::string publication_;
  std::string first_cause_;
  TableSet tables_;
};

std::string CommittedSince(Lsn delivered) {
  return absl::StrCat(" committed since ", delivered.ToString(), " may be missing");
}

}  // namespace

std::optional<Gap> AuditLateTables(const Catalog& catalog, const Inventory& inventory,
                                   const std::vector<uint32_t>& late, uint32_t relation_oid,
                                   ChangePlace place, Lsn delivered) {
  TableAudit tables(catalog, inventory);
  const CatalogTable* changed = inventory.Find(relation_oid);
  for (const CatalogTable* up = changed; up != nullptr; up = inventory.Find(up->parent)) {
    if (absl::c_linear_search(late, up->oid)) tables.AddIfRejoined(*up, *changed, place);
  }
  return tables.Finish(CommittedSince(delivered));
}

Audit AuditPublication(const Catalog& catalog, const Inventory& inventory, Lsn delivered) {
  Audit audit;
  if (catalog.header().oid == 0) return audit;
  const std::string since = CommittedSince(delivered);
  TableAudit tables(catalog, inventory);
  for (const Inventory::Captured& captured : inventory.captured()) tables.Add(captured, audit);
  for (const auto& [oid, known] : catalog.tables()) {
    if (inventory.FindCaptured(oid) != nullptr) continue;
    const CatalogTable* table = inventory.Find(oid);
    if (table != nullptr && known.coverage == Coverage::kPublished &&
        catalog.Captures(known.name) && inventory.ReportedAs(*table) == nullptr) {
      tables.AddHiddenByRoot(*table);
    }
  }
  audit.gap = FindPublicationGap(catalog, inventory.publication(), since);
  if (!audit.gap) audit.gap = tables.Finish(since);
  return audit;
}

}  // namespace walpost
