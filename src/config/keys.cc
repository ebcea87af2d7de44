#include "walpost/config/keys.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace walpost {
namespace {

// Each list holds words of the form KEY or KEY=NEUTRAL|VALUES.

constexpr absl::string_view kHonouredKeys = R"(
    name connector.class topic.prefix plugin.name
    database.hostname database.port database.user database.password database.dbname
    database.initial.statements database.ssl database.sslmode database.sslrootcert database.sslcert
    database.sslkey database.sslpassword database.sslfactory database.channelBinding
    database.gssEncMode database.ApplicationName database.connectTimeout database.options
    database.currentSchema database.ssl.mode database.kerberosServerName
    database.connection.factory.class database.wrapperPlugins database.iamRegion database.iamHost
    database.iamDefaultPort database.iamExpiration database.awsProfile
    slot.name slot.failover slot.drop.on.stop
    publication.name publication.autocreate.mode publish.via.partition.root
    replica.identity.autoset.values post.processors post.processors.*
    schema.include.list schema.exclude.list table.include.list table.exclude.list skipped.operations
    snapshot.mode snapshot.mode.configuration.based.snapshot.data
    snapshot.mode.configuration.based.start.stream snapshot.include.collection.list
    snapshot.select.statement.overrides snapshot.select.statement.overrides.*
    snapshot.max.threads incremental.snapshot.chunk.size
    heartbeat.interval.ms heartbeat.action.query
    signal.data.collection signal.enabled.channels signal.poll.interval.ms read.only
    signal.kafka.topic signal.kafka.bootstrap.servers signal.kafka.groupId signal.file
    signal.consumer.bootstrap.servers signal.consumer.group.id signal.consumer.client.id
    signal.consumer.security.protocol signal.consumer.ssl.* signal.consumer.sasl.*
    notification.enabled.channels notification.sink.topic.name
    exactly.once.support errors.tolerance event.processing.failure.handling.mode
    errors.deadletterqueue.topic.name errors.deadletterqueue.topic.replication.factor
    offsets.storage.topic topic.creation.* walpost.position.topic
    walpost.position.replication.factor walpost.bulk.backlog.bytes
    walpost.source walpost.poll.interval.ms walpost.time.column
    walpost.headers.column walpost.trace.column walpost.compatibility
    key.converter key.converter.* value.converter value.converter.*
    header.converter header.converter.* transforms transforms.* predicates predicates.*

    column.include.list column.exclude.list column.mask.with.* column.mask.hash.*
    column.truncate.to.* column.propagate.source.type datatype.propagate.source.type
    message.key.columns message.prefix.include.list message.prefix.exclude.list
    time.precision.mode=adaptive decimal.handling.mode=precise binary.handling.mode=bytes
    hstore.handling.mode=json interval.handling.mode=numeric money.fraction.digits=2
    include.unknown.datatypes event.converting.failure.handling.mode=fail
    unavailable.value.placeholder=__debezium_unavailable_value
    schema.name.adjustment.mode=none field.name.adjustment.mode=none
    tombstones.on.delete=true skip.messages.without.change=false
    provide.transaction.metadata=false extended.headers.enabled=true
    topic.naming.strategy=io.debezium.schema.SchemaTopicNamingStrategy topic.delimiter=.
    topic.heartbeat.prefix=__debezium-heartbeat topic.heartbeat.name topic.transaction=transaction

    producer.override.bootstrap.servers producer.override.client.id
    producer.override.security.protocol producer.override.ssl.* producer.override.sasl.*
    producer.override.compression.type producer.override.linger.ms producer.override.batch.size
    producer.override.max.request.size producer.override.transaction.timeout.ms
    producer.override.request.timeout.ms producer.override.socket.connection.setup.timeout.ms
    producer.override.connections.max.idle.ms producer.override.metadata.max.age.ms
)";

constexpr absl::string_view kKeysWithoutEffect = R"(
    tasks.max=1 tasks.max.enforce config.action.reload connector.plugin.version
    topic.creation.enable=true topic.cache.size
    transaction.boundary=poll transaction.boundary.interval.ms
    errors.log.enable=true errors.log.include.messages=false errors.max.retries=-1 errors.retry.*
    errors.deadletterqueue.context.headers.enable=true
    retriable.restart.connector.wait.ms slot.max.retries slot.retry.delay.ms
    max.batch.size max.queue.size max.queue.size.in.bytes queue.provider.type
    poll.interval.ms poll.dispatch.interval.ms query.fetch.size streaming.delay.ms
    status.update.interval.ms lsn.flush.timeout.ms lsn.flush.timeout.action
    offset.mismatch.strategy connection.validation.timeout.ms executor.shutdown.timeout.ms
    snapshot.delay.ms snapshot.fetch.size snapshot.max.threads.multiplier
    legacy.snapshot.max.threads snapshot.lock.timeout.ms snapshot.isolation.mode
    snapshot.tables.order.by.row.count=disabled snapshot.mode.configuration.based.*
    snapshot.mode.custom.name snapshot.locking.mode.custom.name snapshot.query.mode.custom.name
    incremental.snapshot.* signal.emit.failure.*
    signal.kafka.* signal.consumer.*
    schema.refresh.mode include.schema.changes=false table.ignore.builtin=true
    database.include.list database.exclude.list memory.management.* guardrail.collections.*
    custom.metric.tags custom.sanitize.pattern statistics.metrics.enabled
    openlineage.integration.* internal.*
    database.tcpKeepAlive=true database.query.timeout.ms database.loginTimeout
    database.socketTimeout database.prepareThreshold database.assumeMinServerVersion
    database.gsslib database.jaasLogin database.jaasApplicationName

    admin.override.* consumer.override.*
    producer.override.acks=all|-1 producer.override.enable.idempotence=true
    producer.override.retries producer.override.retry.backoff.*
    producer.override.max.in.flight.requests.per.connection producer.override.delivery.timeout.ms
    producer.override.max.block.ms
    producer.override.buffer.memory producer.override.send.buffer.bytes
    producer.override.receive.buffer.bytes producer.override.compression.*
    producer.override.reconnect.backoff.*
    producer.override.socket.connection.setup.timeout.max.ms producer.override.client.dns.lookup
    producer.override.client.rack producer.override.metric*
    producer.override.metadata.max.idle.ms producer.override.metadata.recovery.*
    producer.override.enable.metrics.push producer.override.transactional.id
    producer.override.partitioner.adaptive.partitioning.enable
    producer.override.partitioner.availability.timeout.ms
)";

struct RefusedKeys {
  absl::string_view keys;
  absl::string_view cure;
};

constexpr RefusedKeys kRefusedKeys[] = {
    {"lsn.flush.mode=connector|connector_and_driver",
     "manual is not supported: walpost itself acknowledges what Kafka has confirmed"},
    {"slot.stream.params", "extra options for pgoutput are not supported; remove the key"},
    {"xmin.fetch.interval.ms=0", "source.xmin is always null; remove the key"},
    {"include.schema.comments=false", "comments are not put in schemas; remove the key"},
    {"transaction.topic", "use `topic.transaction`, the part of the name after `topic.prefix`"},
    {"snapshot.locking.mode=none|shared snapshot.query.mode=select_all converters "
     "sourceinfo.struct.maker=io.debezium.connector.postgresql.PostgresSourceInfoStructMaker "
     "transaction.metadata.factory=io.debezium.pipeline.txmetadata."
     "DefaultTransactionMetadataFactory "
     "producer.override.interceptor.classes=io.confluent.monitoring.clients.interceptor."
     "MonitoringProducerInterceptor producer.override.security.providers",
     "custom Java classes cannot run in walpost; remove the key"},
    {"producer.override.key.serializer=org.apache.kafka.common.serialization.StringSerializer|"
     "org.apache.kafka.common.serialization.ByteArraySerializer "
     "producer.override.value.serializer=org.apache.kafka.common.serialization.StringSerializer|"
     "org.apache.kafka.common.serialization.ByteArraySerializer",
     "only Kafka's StringSerializer and ByteArraySerializer are supported"},
    {"producer.override.partitioner.class=org.apache.kafka.clients.producer.internals."
     "DefaultPartitioner producer.override.partitioner.ignore.keys=false",
     "walpost partitions by key as Java's default does, and no other way; remove the key"},
    {"producer.override.transaction.two.phase.commit.enable=false",
     "two-phase commit is not supported; remove the key"},
    {"database.authenticationPluginClassName database.socketFactory* database.cloudSqlInstance "
     "database.enableIamAuth=false",
     "Java connection plugins cannot run in walpost; for Cloud SQL, connect through its Auth "
     "Proxy"},
    {"database.url", "write `database.hostname`, `database.port` and `database.dbname` instead"},
    {"database.targetServerType=primary|master|any",
     "walpost always follows the primary; remove the key"},
    {"database.ssl* database.gss* database.kerberos* database.jaas* database.requireAuth",
     "walpost cannot apply this security setting; docs/operating/security.md lists those that it "
     "takes"},
};

void AddKeyRules(absl::string_view words, KeySupport support, absl::string_view cure,
                 std::vector<KeyRule>& rules) {
  for (const absl::string_view word :
       absl::StrSplit(words, absl::ByAnyChar(" \n"), absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(word, '=');
    rules.push_back({parts.first, support, parts.second, cure});
  }
}

}  // namespace

const std::vector<KeyRule>& KeyRules() {
  static const std::vector<KeyRule> kRules = [] {
    std::vector<KeyRule> rules;
    AddKeyRules(kHonouredKeys, KeySupport::kHonoured, "", rules);
    AddKeyRules(kKeysWithoutEffect, KeySupport::kWithoutEffect, "", rules);
    for (const RefusedKeys& refused : kRefusedKeys) {
      AddKeyRules(refused.keys, KeySupport::kRefused, refused.cure, rules);
    }
    return rules;
  }();
  return kRules;
}

const KeyRule* FindKeyRule(absl::string_view key) {
  const KeyRule* best = nullptr;
  for (const KeyRule& rule : KeyRules()) {
    if (rule.key == key) return &rule;
    absl::string_view prefix = rule.key;
    if (absl::ConsumeSuffix(&prefix, "*") && absl::StartsWith(key, prefix) &&
        (best == nullptr || rule.key.size() > best->key.size())) {
      best = &rule;
    }
  }
  return best;
}

bool IsNeutral(const KeyRule& rule, absl::string_view value) {
  const std::vector<absl::string_view> neutral = absl::StrSplit(rule.neutral_values, '|');
  return value.empty() || std::any_of(neutral.begin(), neutral.end(), [&](absl::string_view word) {
           return absl::EqualsIgnoreCase(word, value);
         });
}

bool IsSecretKey(absl::string_view key) {
  const std::string lower = absl::AsciiStrToLower(key);
  for (const char* word :
       {"password", "passwd", "secret", "jaas", "credential", "user.info", "keystore.key",
        "api.key", "access.key", "private.key", "request.header", "client-key"}) {
    if (absl::StrContains(lower, word)) return true;
  }
  return absl::EndsWith(lower, "token");
}

bool TakesGroupReferences(absl::string_view key) {
  return absl::EndsWith(key, "replacement") || absl::EndsWith(key, ".topic.format");
}

}  // namespace walpost
