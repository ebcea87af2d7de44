#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "tests/unit/config/config_files.h"
#include "walpost/config/java_properties.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

using FileFormatsTest = ConfigFilesTest;

TEST(JavaPropertiesTest, FollowsJavasSyntax) {
  EXPECT_EQ(*ParseJavaProperties("# comment \\\n"
                                 "  ! another\n"
                                 "a = 1\rb:2\r\nc 3\n"
                                 "long = one, \\\r\n     #two\n"
                                 "even=x\\\\\n"
                                 "k\\=\\ y==\\t\\.\\u00e9\\uD83D\\uDE00é\n"
                                 "bare\n"
                                 "a=last\\"),
            (Properties{{"a", "last"},
                        {"b", "2"},
                        {"c", "3"},
                        {"long", "one, #two"},
                        {"even", "x\\"},
                        {"k= y", "=\t.é😀é"},
                        {"bare", ""}}));
}

TEST(JavaPropertiesTest, NamesTheLineOfABadEscape) {
  for (const char* value : {"C:\\users", "\\u12", "\\uD83D", "\\uDE00\\uDE00", "\\u0000"}) {
    EXPECT_THAT(ParseJavaProperties(absl::StrCat("a=1\r\n\nb=", value)).status().ToString(),
                HasSubstr("line 3"));
  }
}

constexpr char kFlatJson[] = R"({
  "name": "orders", "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
  "database.hostname": "db", "database.port": 6432, "database.user": "relay",
  "database.dbname": "shop", "topic.prefix": "shop", "slot.failover": true, "slot.name": null,
  "table.include.list": ["public.a", "public.b"], // Which tables.
})";

constexpr char kStrimziYaml[] = R"(apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaTopic
metadata: {name: unrelated}
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnector
metadata:
  name: orders
  annotations: &database
    database.hostname: db
    database.port: 1
spec:
  class: io.debezium.connector.postgresql.PostgresConnector
  config:
    database.port: 6432
    <<: *database
    database.user: relay
    database.dbname: "shop"
    topic.prefix: shop
    slot.failover: true
    table.include.list: >
      public.a,public.b
)";

TEST_F(FileFormatsTest, EveryShapeGivesTheSameKeysHoweverItWasSaved) {
  const std::string properties = absl::StrCat(
      kLeastConnector,
      "name=orders\ndatabase.port=6432\nslot.failover=true\ntable.include.list=public.a,public.b");
  const Properties expected = LoadFile(properties).options.Written();
  ASSERT_THAT(expected, Contains(Pair("database.port", "6432")));
  for (const std::string& text : {properties, std::string(kFlatJson), std::string(kStrimziYaml),
                                  absl::StrCat(R"({"name": "orders", "config": )", kFlatJson, "}"),
                                  absl::StrCat("[", kFlatJson, "]")}) {
    EXPECT_EQ(LoadFile(text).options.Written(), expected) << text;
    const std::string windows = "\xEF\xBB\xBF" + absl::StrReplaceAll(text, {{"\n", "  \r\n"}});
    EXPECT_EQ(LoadFile(windows).options.Written(), expected) << text;
  }
}

TEST_F(FileFormatsTest, NamesWhatAFileIsIfNotAConnector) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {"{\n\"a\": 1\n\"b\": 2}", "not valid JSON, on line 3"},
      {"a: 1\n---\napiVersion: v1\nb: [", "not valid YAML, on line"},
      {"apiVersion: v1\nkind: Template\nobjects: []", "OpenShift template"},
      {absl::StrCat("{{- range .Values.all }}\n", kStrimziYaml), "unrendered template"},
      {absl::StrReplaceAll(kStrimziYaml, {{"relay", "{{ .Values.user }}"}}), "unrendered template"},
      {"CREATE SOURCE CONNECTOR c WITH ('a' = 'b');", "ksqlDB"},
      {"bootstrap.servers=broker:9092", "not a connector file"},
      {R"({"values": {"config": {"connector.class": "x"}}})", "not a connector file"},
      {absl::StrCat(kStrimziYaml, "---\n", kStrimziYaml), "2 connectors"},
      {R"({"connector.class": "Postgres", "database": {"port": 1}})", "with dots"},
      {std::string("\xFF\xFE{\0}\0", 6), "save it as UTF-8"},
  };
  for (const auto& [text, cause] : cases) EXPECT_THAT(FileFault(text), HasSubstr(cause));
  EXPECT_THAT(FileFault(",", "comma.yaml"), HasSubstr("not a connector file"));
  EXPECT_THAT(Fault("connector.class=io.debezium.connector.mysql.MySqlConnector"),
              HasSubstr("MySqlConnector is not supported"));
}

TEST_F(FileFormatsTest, RefusesInputPastItsLimits) {
  EXPECT_THAT(FileFault(std::string(kMaxConfigBytes + 1, ' ')), HasSubstr("limit"));
  EXPECT_THAT(FileFault(std::string(100'000, '[') + std::string(100'000, ']')),
              HasSubstr("nested deeper"));
  EXPECT_THAT(FileFault("a: " + std::string(100'000, '['), "deep.yaml"), HasSubstr("YAML"));
  EXPECT_THAT(FileFault("a: &a [*a]", "cycle.yaml"), HasSubstr("nested deeper"));
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 30; ++i) {
    absl::StrAppend(&bomb, "a", i, ": &a", i, " [*a", i - 1, ", *a", i - 1, "]\n");
  }
  EXPECT_THAT(FileFault(bomb, "bomb.yaml"), HasSubstr("limit"));
}

class DebeziumServerTest : public ConfigFilesTest {
 protected:
  static std::string Server(const std::string& lines) {
    return "debezium.sink.type=kafka\ndebezium.source.database.hostname=db\n"
           "debezium.source.database.user=relay\ndebezium.source.database.dbname=shop\n"
           "debezium.source.topic.prefix=shop\nquarkus.log.level=${UNSET}\n" +
           lines;
  }
};

TEST_F(DebeziumServerTest, TranslatesSinkFormatsAndOffsets) {
  sources_.bootstrap_servers = "";
  const Settings settings = LoadFile(Server(R"(
      debezium.sink.kafka.producer.bootstrap.servers=one:9092
      debezium.sink.kafka.producer.key.serializer=org.apache.kafka.common.serialization.StringSerializer
      debezium.source.offset.storage.file.filename=data/offsets.dat
      debezium.format.key=SimpleString
      debezium.format.schemas.enable=false
      debezium.format.value.schemas.enable=true
      debezium.transforms=r
      debezium.transforms.r.table.fields.additional.placement=a:header,shard:partition)"));
  EXPECT_EQ(settings.kafka.client, (Properties{{"bootstrap.servers", "one:9092"}}));
  EXPECT_THAT(settings.key_converter.class_name, HasSubstr(".StringConverter"));
  EXPECT_THAT(settings.header_converter.class_name, HasSubstr(".JsonConverter"));
  EXPECT_EQ(settings.header_converter.options.Find("schemas.enable"), "false");
  EXPECT_EQ(settings.value_converter.options.Find("schemas.enable"), "true");
  EXPECT_EQ(settings.options.Find("transforms.r.table.fields.additional.placement"), "a:header");
  EXPECT_EQ(settings.options.Find("transforms"), "r");
  EXPECT_EQ(settings.debezium_offsets.file, "data/offsets.dat");
  EXPECT_EQ(settings.debezium_offsets.connector_name, "kafka");
  EXPECT_TRUE(ReviewUnreadKeys(settings).ok());
}

TEST_F(DebeziumServerTest, ExpandsVariablesAsQuarkusDoes) {
  Export("APP_HOST", "from-env");
  Export("DEBEZIUM_SOURCE_SLOT_NAME", "from_env");
  Export("DEBEZIUM_SOURCE_DATABASE_PASSWORD", "pw");
  const Settings settings = LoadFile(Server(R"(
      base=app
      debezium.source.database.hostname=${app.host:unused}
      debezium.source.database.user=${UNSET:${base}_user}
      debezium.source.slot.name=from_file
      debezium.source.database.port=1
      %prod.debezium.source.database.port=2
      %dev.debezium.source.database.port=3
      debezium.transforms.a.replacement=x.$${group}
      debezium.transforms.b.replacement=x.\\${group}
      debezium.transforms.c.replacement=x.${group})"));
  EXPECT_THAT(settings.database.connection,
              testing::IsSupersetOf({Pair("host", "from-env"), Pair("user", "app_user"),
                                     Pair("port", "2"), Pair("password", "pw")}));
  EXPECT_EQ(settings.database.slot_name, "from_env");
  for (const char* alias : {"a", "b", "c"}) {
    EXPECT_EQ(settings.options.Find(absl::StrCat("transforms.", alias, ".replacement")),
              "x.${group}");
  }
}

TEST_F(DebeziumServerTest, AnOverrideStandsInForAMissingVariable) {
  const std::string file = Server("debezium.source.database.user=${APP_USER}");
  EXPECT_THAT(FileFault(file), HasSubstr("APP_USER is not set"));
  for (const char* entry : {"database.user=me", "debezium.source.database.user=me"}) {
    sources_.overrides = {entry};
    EXPECT_THAT(LoadFile(file).database.connection, Contains(Pair("user", "me")));
  }
}

TEST_F(DebeziumServerTest, JsonWithARegistryIsApicurios) {
  const Settings settings =
      LoadFile(Server("debezium.format.value.apicurio.registry.url=http://r"));
  EXPECT_THAT(settings.value_converter.class_name, testing::EndsWith("ExtJsonConverter"));
}

TEST_F(DebeziumServerTest, RefusesByName) {
  EXPECT_THAT(FileFault(Server("debezium.sink.type=pulsar")), HasSubstr("sink pulsar"));
  EXPECT_THAT(FileFault(Server("debezium.format.value=protobuf")), HasSubstr("format protobuf"));
  EXPECT_THAT(FileFault(Server("a=${a}${a}\ndebezium.source.name=${a}")), HasSubstr("themselves"));
  sources_.bootstrap_servers = "";
  EXPECT_THAT(FileFault(Server("debezium.sink.kafka.bootstrap.servers=one:9092")),
              HasSubstr("`debezium.sink.kafka.producer.bootstrap.servers`"));
}

}  // namespace
}  // namespace walpost
