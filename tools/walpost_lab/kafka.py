"""A throwaway Apache Kafka cluster in KRaft mode."""

import base64
import contextlib
import shutil
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from confluent_kafka import KafkaError, KafkaException, Producer, TopicCollection
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AdminClient,
    AlterConfigOpType,
    ClusterMetadata,
    ConfigEntry,
    ConfigResource,
    ResourceType,
)
from confluent_kafka.cimpl import NewTopic

from walpost_lab import acls
from walpost_lab.cache import cached
from walpost_lab.java import jars, java_command, write_properties
from walpost_lab.ports import HOST, free_port
from walpost_lab.process import Process, Server
from walpost_lab.proxy import Proxy
from walpost_lab.reader import PATIENCE_SECONDS, Reader, Record, client_settings
from walpost_lab.waiting import wait_until

PARTITIONS = 6


class Broker:
    """One node, which is both broker and controller. `ports` has a port for each listener."""

    def __init__(self, node_id: int, directory: Path, listeners: Sequence[str]) -> None:
        self.node_id = node_id
        self.directory = directory
        self.data = directory / "data"
        self.properties_file = directory / "server.properties"
        self.ports = {name: free_port() for name in listeners}
        self.command: list[str] = []
        self._process: Process | None = None
        directory.mkdir()

    @property
    def process(self) -> Process:
        assert self._process, "not started"
        return self._process

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.running

    def start(self, *, wait: bool = True) -> None:
        if not self.running:
            command: list[str | Path] = [*self.command, self.properties_file]
            self._process = Process(command, self.directory / "kafka.log")
        if wait:
            self.process.wait_for_log("Kafka Server started", timeout=240)

    def stop(self) -> None:
        if self.running:
            self.process.stop(120)

    def kill(self) -> None:
        if self.running:
            self.process.kill()

    def freeze(self) -> None:
        self.process.freeze()

    def thaw(self) -> None:
        self.process.thaw()


class Kafka(Server):
    """A cluster that auto-creates topics with six partitions. Faults here hit every broker."""

    def __init__(
        self,
        brokers: int = 1,
        *,
        properties: Mapping[str, object] | None = None,
        listeners: Mapping[str, str] | None = None,
        advertised_host: str = HOST,
        proxied: bool = False,
        authorizing: bool = False,
        format_arguments: Sequence[str] = (),
        full_speed: bool = False,
        heap: str = "1g",
    ) -> None:
        """`listeners` maps the names of extra listeners to their protocols, as {"TLS": "SSL"}.

        They advertise `advertised_host`; see `address`. The lab's own clients always use the
        plain listener, `bootstrap`, as the anonymous user. With `proxied`, clients that start from
        `address("PROXIED")` reach each broker only through its entry in `proxies`.
        With `authorizing`, that listener and `address("LOGIN")` ask for one of the logins of
        `acls`, which may do only what `allow` and `allow_connector` grant.
        `format_arguments` go to `kafka-storage format`, as ["--add-scram", "..."].
        """
        super().__init__("kafka")
        self._protocols = {"CONTROLLER": "PLAINTEXT", "PLAINTEXT": "PLAINTEXT", **(listeners or {})}
        if proxied:
            self._protocols["PROXIED"] = "PLAINTEXT"
        self.authorizing = authorizing
        if authorizing:
            guarded = ["LOGIN", *(["PROXIED"] if proxied else [])]
            self._protocols |= dict.fromkeys(guarded, "SASL_PLAINTEXT")
            properties = acls.broker_properties(guarded) | {**(properties or {})}
        self._advertised_host = advertised_host
        self._format_arguments = list(format_arguments)
        self._cluster_id = _random_id()
        self.brokers = [
            Broker(node_id, self.directory / str(node_id), list(self._protocols))
            for node_id in range(1, brokers + 1)
        ]
        self._resources = contextlib.ExitStack()
        self.proxies = [
            self._resources.enter_context(Proxy(broker.ports["PROXIED"]))
            for broker in (self.brokers if proxied else [])
        ]
        self.bootstrap = self.address("PLAINTEXT")
        for broker in self.brokers:
            broker.command = java_command("kafka.Kafka", full_speed=full_speed, heap=heap)
            write_properties(
                broker.properties_file, self._properties(broker) | {**(properties or {})}
            )

    def address(self, listener: str) -> str:
        """The bootstrap list for a listener."""
        return ",".join(self._advertised(broker, listener) for broker in self.brokers)

    def start(self) -> None:
        for broker in self.brokers:
            if not broker.data.exists():
                self._format(broker)
            broker.start(wait=False)
        for broker in self.brokers:
            broker.start()

    def stop(self) -> None:
        for broker in self.brokers:
            broker.stop()

    def kill(self) -> None:
        for broker in self.brokers:
            broker.kill()

    def freeze(self) -> None:
        for broker in self.brokers:
            broker.freeze()

    def thaw(self) -> None:
        for broker in self.brokers:
            broker.thaw()

    def close(self) -> None:
        super().close()
        self._resources.close()

    def admin(self) -> AdminClient:
        """A new client. Keep hold of it for as long as its futures are pending."""
        return self._connect()[0]

    def metadata(self) -> ClusterMetadata:
        return self._connect()[1]

    def topics(self) -> dict[str, int]:
        """Each topic's number of partitions."""
        return {name: len(topic.partitions) for name, topic in self.metadata().topics.items()}

    def create_topic(
        self, topic: str, partitions: int = PARTITIONS, config: Mapping[str, str] | None = None
    ) -> None:
        admin = self.admin()
        admin.create_topics([NewTopic(topic, partitions, config={**(config or {})})])[
            topic
        ].result()
        wait_until(lambda: topic in self.topics(), f"the topic {topic}")

    def delete_topics(self, *topics: str) -> None:
        """Deletes those of the topics that exist. A running producer may create one again."""
        admin = self.admin()
        before = self.topic_ids(topics)
        for deletion in admin.delete_topics(list(topics)).values() if topics else ():
            try:
                deletion.result()
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise
        wait_until(lambda: self.topic_ids(topics).isdisjoint(before), "topics to be deleted")

    def replace_topic(self, topic: str, partitions: int) -> None:
        """Deletes it and creates it anew, again if a running producer is quicker to create it."""
        while True:
            self.delete_topics(topic)
            try:
                return self.create_topic(topic, partitions)
            except KafkaException as error:
                if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                    raise

    def topic_ids(self, topics: Sequence[str]) -> set[str]:
        """The ids of those that exist. A topic that is created again has a new one."""
        admin = self.admin()
        ids = set()
        for answer in admin.describe_topics(TopicCollection([*topics])).values() if topics else ():
            try:
                ids.add(str(answer.result().topic_id))
            except KafkaException as error:
                if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                    raise
        return ids

    def topic_config(self, topic: str) -> dict[str, str]:
        admin = self.admin()
        (answer,) = admin.describe_configs([ConfigResource(ResourceType.TOPIC, topic)]).values()
        return {name: entry.value for name, entry in answer.result().items()}

    def alter_topic(self, topic: str, config: Mapping[str, str]) -> None:
        entries = [
            ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET)
            for name, value in config.items()
        ]
        admin = self.admin()
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=entries)
        admin.incremental_alter_configs([resource])[resource].result()
        wait_until(lambda: config.items() <= self.topic_config(topic).items(), "the new config")

    def allow(self, user: str, resource: str, name: str, *operations: str) -> None:
        """Adds ACLs, as ("topic", "orders", "Write"). A name that ends in * is a prefix."""
        self._create_acls(acls.bindings(user, acls.Grant(resource, name, operations)))

    def allow_connector(self, prefix: str, *events: str) -> None:
        """Adds the ACLs that the manual lists. By default, event topics start with `prefix`."""
        self._create_acls(acls.documented(prefix, events or [f"{prefix}*"]))

    def write(self, topic: str, key: str, value: str | None) -> None:
        """Sends one record to partition 0, and waits."""
        outcomes: list[object] = []
        producer = Producer({"bootstrap.servers": self.bootstrap, "enable.idempotence": True})
        producer.produce(topic, value, key, 0, on_delivery=lambda error, _: outcomes.append(error))
        producer.flush(60)
        if outcomes != [None]:
            raise RuntimeError(f"cannot write to {topic}: {outcomes}")

    def reader(self, topic: str, *, read_committed: bool = True) -> Reader:
        return Reader(self.bootstrap, topic, read_committed=read_committed)

    def read(self, topic: str, *, read_committed: bool = True) -> list[Record]:
        """All that the topic holds now, by partition and offset. Empty if it does not exist."""
        with self.reader(topic, read_committed=read_committed) as reader:
            return _in_order(list(reader.to_end()))

    def wait_for_records(
        self, topic: str, count: int, *, read_committed: bool = True, timeout: float = 60
    ) -> list[Record]:
        """Like `read`, once the topic holds at least `count` records."""
        records: list[Record] = []
        with self.reader(topic, read_committed=read_committed) as reader:

            def enough() -> bool:
                while batch := reader.poll():
                    records.extend(batch)
                    if len(records) >= count:
                        break
                return len(records) >= count

            try:
                wait_until(enough, f"{count} records on {topic}", timeout)
            except TimeoutError as error:
                raise TimeoutError(f"{error}, and saw {len(records)}") from None
            return _in_order([*records, *reader.to_end()])

    def _create_acls(self, bindings: list[AclBinding]) -> None:
        admin = self.admin()
        for creation in admin.create_acls(list(dict.fromkeys(bindings))).values():
            creation.result()
        # The controller has them now, but a broker enforces them only once it has read its log.
        last = bindings[-1]
        same = AclBindingFilter(
            last.restype,
            last.name,
            last.resource_pattern_type,
            last.principal,
            last.host,
            last.operation,
            last.permission_type,
        )
        wait_until(lambda: admin.describe_acls(same).result(), "the new ACLs")

    def _connect(self) -> tuple[AdminClient, ClusterMetadata]:
        """Waits out the moment for which a broker that was frozen is fenced."""

        def attempt() -> tuple[AdminClient, ClusterMetadata] | None:
            admin = AdminClient(client_settings(self.bootstrap))
            try:
                metadata = admin.list_topics(timeout=PATIENCE_SECONDS)
            except KafkaException:
                return None
            return (admin, metadata) if metadata.controller_id >= 0 else None

        return wait_until(attempt, "a broker to answer", 120)

    def _advertised(self, broker: Broker, listener: str) -> str:
        if listener == "PROXIED":
            return self.proxies[broker.node_id - 1].address
        host = HOST if listener in ("PLAINTEXT", "CONTROLLER") else self._advertised_host
        return f"{host}:{broker.ports[listener]}"

    def _properties(self, broker: Broker) -> dict[str, object]:
        replicas = min(len(self.brokers), 3)
        in_sync = replicas // 2 + 1
        voters = [f"{b.node_id}@{self._advertised(b, 'CONTROLLER')}" for b in self.brokers]
        properties: dict[str, object] = {
            "process.roles": "broker,controller",
            "node.id": broker.node_id,
            "log.dirs": broker.data,
            "controller.quorum.voters": ",".join(voters),
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAINTEXT",
            "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in broker.ports.items()),
            "advertised.listeners": ",".join(
                f"{name}://{self._advertised(broker, name)}" for name in broker.ports
            ),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "num.partitions": PARTITIONS,
            "default.replication.factor": replicas,
            "min.insync.replicas": in_sync,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": replicas,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": in_sync,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            # Records may carry an event's own, old timestamp, which must not expire them.
            "log.retention.ms": -1,
        }
        if len(self.brokers) == 1:
            # A killed broker cannot register again until its old session has expired.
            properties |= {"broker.session.timeout.ms": 3000, "broker.heartbeat.interval.ms": 500}
        return properties

    def _format(self, broker: Broker) -> None:
        def run_tool() -> None:
            command = [*java_command("kafka.tools.StorageTool"), "format", *self._format_arguments]
            command += [f"--cluster-id={self._cluster_id}", f"--config={broker.properties_file}"]
            Process(command, broker.directory / "format.log").check(240)

        if self._format_arguments:
            run_tool()
            return

        # Blank disks differ only in their ids, so a copy saves starting a JVM.
        def make_blank() -> None:
            run_tool()
            shutil.move(broker.data, blank)

        blank = Path(f"{jars('kafka')}-blank-disk")
        shutil.copytree(cached(blank, make_blank), broker.data, ignore=lambda *_: [".complete"])
        ids = {"cluster.id": self._cluster_id, "directory.id": _random_id()}
        write_properties(
            broker.data / "meta.properties", {"version": 1, "node.id": broker.node_id, **ids}
        )


def _random_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


def _in_order(records: list[Record]) -> list[Record]:
    return sorted(records, key=lambda record: (record.partition, record.offset))
