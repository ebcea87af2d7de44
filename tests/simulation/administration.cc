#include "tests/simulation/administration.h"

#include "absl/strings/str_cat.h"

namespace walpost::simulation {
namespace {

// Zero if there is none.
uint32_t PickTable(World& world, const std::function<bool(const CatalogTable&)>& fits) {
  std::vector<uint32_t> oids;
  for (const auto& [oid, entry] : world.database.schema.tables) {
    if (fits(entry.listed)) oids.push_back(oid);
  }
  return oids.empty() ? 0 : oids[world.Below(oids.size())];
}

}  // namespace

void Administer(World& world) {
  Schema& schema = world.database.schema;
  const std::string number = absl::StrCat(schema.NextXid());
  const uint32_t partition = PickTable(world, [](const auto& table) { return table.parent != 0; });
  const uint32_t foreign =
      PickTable(world, [&](const auto& table) { return !world.OutboxOf(table.oid); });
  switch (world.Below(8)) {
    case 0:  // A new outbox that is renamed before the relay has heard of it leaves no trace at
             // all.
      schema.Rename(world.first_outbox, world.OneIn(3) ? "outbox" : "renamed" + number);
      break;
    case 1:
      world.outboxes.insert(schema.Create("tenant" + number));
      break;
    case 2:
      if (schema.tables[world.first_outbox].listed.partitioned)
        schema.Create("part" + number, world.first_outbox);
      break;
    case 3:
      if (partition != 0) schema.SetParent(partition, 0);
      break;
    case 4:
      if (partition != 0) schema.Drop(partition);
      break;
    case 5:
      schema.Create("copy" + number);
      break;
    case 6:
      // What a detached partition is written to before it is dropped cannot be told from its past.
      if (foreign != 0 && schema.tables[foreign].facts.traces.moved_xid == 0) schema.Drop(foreign);
      break;
    default:
      if (!std::exchange(world.owner_changed, true)) ++schema.AlterPublication().owner;
  }
  world.CommitNothing();
}

void UnpublishForAMoment(World& world) {
  Schema& schema = world.database.schema;
  const bool by_table = !world.publishes_all_tables && world.OneIn(2);
  if (by_table) schema.RemoveFromPublication(world.first_outbox);
  if (!by_table) schema.SetOperations("u");
  for (uint64_t count = world.Below(4); count > 0; --count) world.Commit();
  if (by_table) schema.AddToPublication(world.first_outbox);
  if (!by_table) schema.SetOperations("cud");
  world.CommitNothing();
}

}  // namespace walpost::simulation
