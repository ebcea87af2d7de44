#include "walpost/catalog/inventory.h"

#include <gtest/gtest.h>

#include <random>

#include "absl/strings/str_cat.h"

namespace walpost {
namespace {

std::string DescribeCaptured(const Inventory& inventory) {
  std::string text;
  for (const Inventory::Captured& captured : inventory.captured()) {
    EXPECT_EQ(inventory.FindCaptured(captured.table.oid), &captured);
    EXPECT_EQ(inventory.FindCaptured(captured.table.table_name()), &captured);
    absl::StrAppend(&text, captured.table.name, " as ", captured.reported.name,
                    captured.published ? ", published:" : ":");
    for (const CatalogTable& leaf : captured.leaves) absl::StrAppend(&text, " ", leaf.name);
    text += '\n';
  }
  return text;
}

TEST(InventoryTest, AnUpdateOfSomeGroupsGivesWhatANewListingDoes) {
  constexpr uint32_t kParents = 4;
  constexpr uint32_t kTables = 20;
  Settings settings;
  settings.capture.tables =
      ReadNameFilter(Options(Properties{{"table.include.list", "public.[a-f].*"}}), "table")
          .value();
  std::mt19937 random(7);  // NOLINT(cert-msc32-c, cert-msc51-cpp)
  const auto below = [&](uint32_t bound) { return static_cast<uint32_t>(random() % bound); };
  std::map<uint32_t, CatalogTable> tables;
  PublicationRow publication;
  Inventory inventory(settings, {});
  for (int step = 0; step < 2000; ++step) {
    const uint32_t oid = 1 + below(kTables);
    CatalogTable& table = tables[oid];
    table = {.oid = oid,
             .schema = "public",
             .name = absl::StrCat(std::string(1, static_cast<char>('a' + below(9))), oid),
             .parent = oid > kParents && below(2) == 0 ? 1 + below(kParents) : 0,
             .partitioned = oid <= kParents,
             .listing = {.oid = below(2)}};
    if (below(5) == 0) tables.erase(oid);
    publication.via_root = below(2) == 0;
    publication.all_tables = below(4) == 0;
    CatalogListing all = {publication};
    for (const auto& [each, listed] : tables) all.tables.push_back(listed);
    CatalogListing changed = {publication};
    if (tables.contains(oid)) changed.tables.push_back(tables[oid]);

    inventory.Update(changed, TableGroups().set(GroupOf(oid)));

    ASSERT_EQ(DescribeCaptured(inventory), DescribeCaptured(Inventory(settings, all))) << step;
    if (below(3) == 0) inventory.SetFormerNames({{1 + below(kTables), {"public", "former"}}});
  }
}

}  // namespace
}  // namespace walpost
