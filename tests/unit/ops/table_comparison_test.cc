#include "walpost/ops/table_comparison.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <functional>
#include <random>

#include "tests/unit/engine/fake_clock.h"
#include "tests/unit/feed/fake_scanner.h"
#include "tests/unit/pipeline/pipeline_rig.h"

namespace walpost {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr char kUnwrapping[] =
    " transforms=u t.u.type=io.debezium.transforms.ExtractNewRecordState ";

Table ItemsTable(const std::string& name = "items") {
  return RigTable(name,
                  {RigColumn("id", "int4"), RigColumn("name", "text"), RigColumn("body", "text")});
}

// Tables, a relay and topics, all in memory. A row is its cells' texts, with "-" for NULL.
class TableWorld : public RowScanner {
 public:
  using Row = std::vector<std::string>;

  explicit TableWorld(const std::string& config,
                      const std::vector<Table>& descriptions = {ItemsTable()})
      : settings(RigSettings("key.converter=JsonConverter " + config)) {
    settings.skipped.truncates = false;
    pipeline = Pipeline::Create(settings, "run").value();
    for (const Table& description : descriptions) {
      OutboxTable table;
      table.index = static_cast<uint16_t>(tables.size());
      table.table = description;
      tables.emplace_back(table, *pipeline);
    }
    rows.resize(tables.size());
  }

  static std::vector<Cell> CellsOf(const Row& row) {
    std::vector<Cell> cells;
    cells.reserve(row.size());
    for (const std::string& text : row) {
      cells.push_back(text == "-"       ? Cell::Null()
                      : text == "TOAST" ? Cell::Unchanged()
                                        : Cell::Text(text));
    }
    return cells;
  }

  void Send(Operation operation, const Row& row, size_t table = 0) {
    Send(*tables[table].plan, operation, row);
  }
  void Send(Plan& plan, Operation operation, const Row& row) {
    const std::vector<Cell> cells = CellsOf(row);
    Change change = {.operation = operation};
    (operation == Operation::kDelete ? change.before : change.after) = cells;
    ++lsn;
    const Provenance provenance = {.lsn = {lsn}, .xid = 9, .now_us = static_cast<int64_t>(lsn)};
    const auto records = plan.Process(change, provenance).value();
    for (const EncodedRecord& record : records) scanner.Append(record, static_cast<int64_t>(lsn));
  }
  void Store(const Row& row, size_t table = 0) { rows[table][row[0]] = row; }
  void Write(const Row& row, size_t table = 0) {
    Send(rows[table].contains(row[0]) ? Operation::kUpdate : Operation::kInsert, row, table);
    Store(row, table);
  }
  void Delete(const std::string& id) {
    if (rows[0].erase(id) > 0) Send(Operation::kDelete, {id, "-", "-"});
  }

  absl::Status ScanAll(const OutboxTable& table, bool /*versions*/, Visitor visit) override {
    if (meanwhile) meanwhile();
    for (const auto& [id, row] : rows[table.index]) RETURN_IF_ERROR(visit(version, CellsOf(row)));
    if (meanwhile) meanwhile();
    return absl::OkStatus();
  }
  absl::StatusOr<std::vector<KeptCell>> ReadInitialValues(const OutboxTable& table) override {
    initial.resize(table.table.columns.size());
    return initial;
  }

  // "STATE KEY PART..." for each key that is not in order.
  std::vector<std::string> Compare() {
    const RowSettings row_settings = RowSettings::Read(settings.options, "db").value();
    ComparisonRequest request;
    for (const PlannedTable& table : tables) request.tables.push_back(&table);
    if (choose) choose(request);
    request.await_relay = [&] { return sent; };
    std::vector<std::string> found;
    const auto note = [&](const KeyFinding& key) {
      std::string& text = found.emplace_back(absl::StrCat(NameOf(key.state), " ", key.key));
      for (const Difference& difference : key.differences)
        absl::StrAppend(&text, " ", difference.part, difference.in_row, difference.in_record);
      return absl::OkStatus();
    };
    RecordReader reader;
    result = {};
    EXPECT_EQ(CompareTables({settings, row_settings, *pipeline, reader, reader}, clock, *this,
                            scanner, request, result, note),
              absl::OkStatus());
    std::ranges::sort(found);
    return found;
  }

  Settings settings;
  std::unique_ptr<Pipeline> pipeline;
  std::deque<PlannedTable> tables;
  std::vector<std::map<std::string, Row>> rows;
  std::vector<KeptCell> initial;
  RowVersion version;
  SentRowsPredicate sent;
  std::function<void()> meanwhile;
  std::function<void(ComparisonRequest&)> choose;
  FakeScanner scanner;
  FakeClock clock;
  uint64_t lsn = 100;
  TableComparison result;
};

TEST(TableComparisonTest, FindsPlantedKeysInEveryFormOfRecord) {
  const std::string mode = absl::StrCat(kUnwrapping, "t.u.delete.tombstone.handling.mode=");
  const std::pair<std::string, std::string> forms[] = {
      {"", "after.name"},
      {"tombstones.on.delete=false provide.transaction.metadata=true", "after.name"},
      {"key.converter.schemas.enable=true value.converter.schemas.enable=true", "after.name"},
      {"extended.headers.enabled=true column.mask.hash.SHA-256.with.salt.x=public.items.name",
       "after.name"},
      {kUnwrapping, "name"},
      {mode + "delete-to-tombstone value.converter.schemas.enable=true", "name"},
      {mode + "rewrite t.u.add.fields=op,lsn,source.ts_ms,table t.u.add.headers=op,table", "name"}};
  for (const auto& [config, field] : forms) {
    SCOPED_TRACE(config);
    TableWorld world(config);
    for (const char* id : {"1", "2", "3", "4", "5", "6"}) world.Write({id, "a", "-"});
    world.Write({"1", "b", "c"});
    world.Delete("2");
    world.Delete("3");
    EXPECT_THAT(world.Compare(), IsEmpty());
    EXPECT_EQ(world.result.states()[KeyState::kMatching], 4);

    world.Store({"3", "a", "-"});
    world.Store({"7", "a", "-"});
    world.Store({"4", "-", "-"});
    world.rows[0].erase("5");
    EXPECT_THAT(world.Compare(), ElementsAre("missing 3", "missing 7", "stale 4 value " + field,
                                             R"(surplus {"id":5})"));
    EXPECT_EQ(world.result.states()[KeyState::kMatching], 2);
  }
}

TEST(TableComparisonTest, APlaceholderStandsForTheValueOfAnEarlierRecord) {
  TableWorld world("");
  for (const char* id : {"1", "2"}) world.Write({id, "a", "large"});
  for (const char* id : {"1", "2", "3", "4"}) {
    world.Send(Operation::kUpdate, {id, "b", "TOAST"});
    world.Store({id, "b", "large"});
  }
  world.Store({"2", "b", "other"});
  world.Store({"4", "b", "-"});
  EXPECT_THAT(world.Compare(), ElementsAre("stale 2 value after.body", "stale 4 value after.body"));
  EXPECT_EQ(world.result.states()[KeyState::kMatching], 1);
  EXPECT_EQ(world.result.states()[KeyState::kPartial], 1);
}

TEST(TableComparisonTest, ATruncateEndsTheEarlierRowsOfItsTableOnly) {
  TableWorld world(
      "transforms=r t.r.type=io.debezium.transforms.ByLogicalTableRouter t.r.topic.regex=.* "
      "t.r.topic.replacement=all",
      {ItemsTable("a"), ItemsTable("b")});
  world.Write({"1", "a", "-"});
  world.Write({"2", "a", "-"});
  world.Write({"1", "b", "-"}, 1);
  world.Send(Operation::kTruncate, {});
  world.rows[0].erase("1");
  world.Write({"3", "a", "-"});
  EXPECT_THAT(world.Compare(), ElementsAre("missing 2"));
  world.rows[1].clear();
  EXPECT_EQ(world.Compare().size(), 2U);
  EXPECT_EQ(world.result.tables[1].states[KeyState::kSurplus], 1);
  world.tables.pop_back();
  EXPECT_THAT(world.Compare(), ElementsAre("missing 2"));
  EXPECT_EQ(world.result.states()[KeyState::kForeign], 1);
}

TEST(TableComparisonTest, AColumnThatARecordLacksIsStaleOnlyIfItWasWrittenSince) {
  TableWorld world("value.converter.schemas.enable=true");
  const std::unique_ptr<Plan> former = world.pipeline->Compile(RigTable(
      "items", {RigColumn("id", "int4"), RigColumn("dropped", "int4"), RigColumn("name", "text")}));
  for (const char* id : {"1", "2"}) world.Send(*former, Operation::kInsert, {id, "5", "a"});
  world.initial = {{"id"}, {"name"}, {"body", "initial"}};
  world.Store({"1", "a", "initial"});
  world.Store({"2", "a", "written"});
  EXPECT_THAT(world.Compare(), ElementsAre("stale 2 value after.body"));
  world.version.predates_columns = true;
  EXPECT_THAT(world.Compare(), IsEmpty());
  EXPECT_EQ(world.result.states()[KeyState::kPartial], 1);
}

TEST(TableComparisonTest, DebeziumsDefaultForANullIsNoFinding) {
  TableWorld world(
      "", {RigTable("items", {RigColumn("id", "int4"), RigColumn("name", "text", "'new'::text")})});
  world.Write({"1", "new"});
  world.Write({"2", "old"});
  world.Store({"1", "-"});
  world.Store({"2", "-"});
  EXPECT_THAT(world.Compare(), ElementsAre("stale 2 value after.name"));
  EXPECT_EQ(world.result.states()[KeyState::kDebezium], 1);
}

TEST(TableComparisonTest, WhatCannotBeJudgedIsSaidSo) {
  TableWorld world("");
  world.Write({"1", "a", "-"});
  world.Write({"2", "a", "-"});
  world.rows[0].erase("1");
  world.Store({"2", "b", "-"});
  world.version = {.xmin = 2, .snapshot_xmax = 5};
  world.sent = {SentRowsPredicate::Kind::kBeforeXid, ~uint32_t{0}};
  EXPECT_THAT(world.Compare(),
              ElementsAre("in_flight 2 value after.name", R"(in_flight {"id":1})"));
  world.sent.xid = 3;
  EXPECT_THAT(world.Compare(), ElementsAre(R"(in_flight {"id":1})", "stale 2 value after.name"));

  world.sent = {};
  world.scanner.Expire("db.public.items");
  EXPECT_THAT(world.Compare(), ElementsAre("expired 2"));
  world.meanwhile = [&] { world.Send(Operation::kUpdate, {"2", "wrong", "-"}); };
  EXPECT_THAT(world.Compare(), ElementsAre("busy 2 value after.name"));
}

TEST(TableComparisonTest, TheKeyOfARowThatCannotBeSentIsNotSurplus) {
  Column price = RigColumn("price", "numeric");
  TableWorld world("", {RigTable("items", {RigColumn("id", "int4"), price})});
  world.Write({"1", "5"});
  world.Store({"1", "NaN"});
  EXPECT_THAT(world.Compare(), ElementsAre("unsendable 1"));
}

TEST(TableComparisonTest, SaysWhyATableCannotBeCompared) {
  Table keyless = ItemsTable();
  keyless.key.clear();
  TableWorld world("", {keyless});
  world.Compare();
  EXPECT_THAT(world.result.tables[0].skipped, HasSubstr("no key"));
  TableWorld opaque("value.converter=StringConverter");
  opaque.Compare();
  EXPECT_THAT(opaque.result.tables[0].skipped, HasSubstr("not JSON"));
}

TEST(TableComparisonTest, WritesDuringTheRunNeitherMakeFindingsNorHideThem) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    TableWorld world(seed % 2 == 0 ? "" : kUnwrapping);
    world.meanwhile = [&] {
      for (int i = 0; i < 20; ++i) {
        const std::string id = absl::StrCat(random() % 10);
        if (random() % 3 == 0) {
          world.Delete(id);
        } else {
          world.Write({id, absl::StrCat(random()), "-"});
        }
      }
    };
    world.Store({"50", "a", "-"});
    world.Send(Operation::kInsert, {"51", "a", "-"});
    EXPECT_THAT(world.Compare(), ElementsAre("missing 50", R"(surplus {"id":51})"));
  }
}

TEST(TableComparisonTest, TheKeysOfATableThatIsNotReadAreNotSurplus) {
  const std::string merged = absl::StrCat(
      kUnwrapping, "transforms=u,r t.r.type=RegexRouter t.r.regex=.* t.r.replacement=all");
  TableWorld world(merged, {ItemsTable("a"), ItemsTable("b")});
  world.Write({"1", "x", "-"});
  world.Write({"2", "x", "-"}, 1);
  world.choose = [](ComparisonRequest& request) { request.tables.pop_back(); };
  EXPECT_THAT(world.Compare(), ElementsAre(R"(surplus {"id":2})"));
  world.choose = [](ComparisonRequest& request) {
    request.others = {request.tables.back()};
    request.tables.pop_back();
  };
  EXPECT_THAT(world.Compare(), ElementsAre(R"(shared_key {"id":2})"));

  Table keyless = ItemsTable("b");
  keyless.key.clear();
  for (const auto& [config, state] :
       {std::pair<std::string, std::string>{merged, "shared_key"}, {kUnwrapping, "surplus"}}) {
    TableWorld skipping(config, {ItemsTable("a"), keyless});
    skipping.Send(Operation::kInsert, {"2", "x", "-"});
    EXPECT_THAT(skipping.Compare(), ElementsAre(state + R"( {"id":2})"));
  }

  TableWorld routed(absl::StrCat(kUnwrapping, "t.u.route.by.field=name"),
                    {ItemsTable("a"), ItemsTable("b")});
  routed.Write({"1", "x", "-"});
  routed.Write({"2", "y", "-"}, 1);
  routed.Write({"3", "x", "-"}, 1);
  routed.choose = [](ComparisonRequest& request) { request.chosen = {request.tables.front()}; };
  EXPECT_THAT(routed.Compare(), ElementsAre(R"(shared_key {"id":3})"));
}

}  // namespace
}  // namespace walpost
