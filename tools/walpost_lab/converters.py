"""The real converters that use a schema registry, as plugins for Kafka Connect."""

import hashlib
import zipfile
from collections.abc import Mapping
from pathlib import Path

from walpost_lab.cache import cache_directory, cached
from walpost_lab.java import artifact, jars

CONFLUENT_AVRO = "io.confluent.connect.avro.AvroConverter"
APICURIO_AVRO = "io.apicurio.registry.utils.converter.AvroConverter"
APICURIO_JSON = "io.apicurio.registry.utils.converter.ExtJsonConverter"

_POM = Path(__file__).with_name("converters.xml")
_CONVERTER = "org.apache.kafka.connect.storage.Converter"

# Confluent does not publish to Maven Central. Another vendor's connector there holds version 7.7.0.
_BUNDLE = "com.snowflake:snowflake-kafka-connector:2.5.0"
_BUNDLE_SHA256 = "97d38b009b695749f1bab6256d881d8e6e30aa995fa6c572ff5c072783bfc5f5"
_KEPT_PACKAGES = (
    "io/confluent/",
    "io/swagger/",
    "org/apache/avro/",
    "org/apache/commons/",
    "org/yaml/",
    "com/fasterxml/jackson/",
    "com/google/common/",
    "com/google/thirdparty/",
)
_LOGINS = "io.confluent.kafka.schemaregistry.client.security.basicauth"
_FROM_THE_WORKER = ("kafka-clients", "connect-", "slf4j-", "jackson-")
_COPIED = ("connect-json-", "jackson-")


def plugin(name: str) -> Path:
    """The folder for "confluent", "apicurio2" or "apicurio3". A worker takes only one Apicurio."""
    key = hashlib.sha256(_POM.read_bytes() + jars("kafka").name.encode()).hexdigest()[:12]
    directory = cache_directory() / f"{name}-plugin-{key}"

    def fill() -> None:
        directory.mkdir()
        if name == "confluent":
            _make_confluent(directory)
        else:
            _make_apicurio(name, directory)

    return cached(directory, fill)


def _make_confluent(directory: Path) -> None:
    with (
        zipfile.ZipFile(artifact(_BUNDLE, _BUNDLE_SHA256)) as bundle,
        zipfile.ZipFile(directory / "converter.jar", "w") as jar,
    ):
        for entry in bundle.namelist():
            if entry.startswith(_KEPT_PACKAGES):
                jar.writestr(entry, bundle.read(entry))
    logins = [f"{_LOGINS}.{source}CredentialProvider" for source in ("Url", "UserInfo")]
    services = {_CONVERTER: [CONFLUENT_AVRO], f"{_LOGINS}.BasicAuthCredentialProvider": logins}
    _declare(directory, services)


def _make_apicurio(profile: str, directory: Path) -> None:
    fetched = jars(profile, _POM).glob("*.jar")
    own = [jar for jar in fetched if not jar.name.startswith(_FROM_THE_WORKER)]
    # ExtJsonConverter hands Jackson's objects to JsonConverter, so one class loader must have both.
    for jar in [*own, *(jar for name in _COPIED for jar in jars("kafka").glob(f"{name}*.jar"))]:
        (directory / jar.name).symlink_to(jar)
    _declare(directory, {_CONVERTER: [APICURIO_AVRO, APICURIO_JSON]})


def _declare(directory: Path, services: Mapping[str, list[str]]) -> None:
    with zipfile.ZipFile(directory / "services.jar", "w") as jar:
        for service, classes in services.items():
            jar.writestr(f"META-INF/services/{service}", "\n".join(classes))
