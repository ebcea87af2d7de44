"""The jars of Kafka and Debezium, and command lines that run them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from walpost_lab.cache import cache_directory, cached, fetch

_POM = Path(__file__).with_name("pom.xml")
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"

# A test's JVM lives for seconds, so starting cheaply matters more than running fast.
_QUICK_START = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
    "-Xms256m",
]
# As in Kafka's own start scripts.
_FULL_SPEED = [
    "-server",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
]


def jars(profile: str) -> Path:
    """Returns the folder of jars for a profile of pom.xml: "kafka" or "debezium"."""
    key = hashlib.sha256(_POM.read_bytes()).hexdigest()[:12]
    directory = cache_directory() / f"{profile}-{key}"
    command = ["mvn", "-q", "-B", "-f", str(_POM), "-P", profile, _COPY, "-DincludeScope=runtime"]
    command.append(f"-DoutputDirectory={directory}")
    what = f"{profile.title()} with Maven, into {directory}"
    return cached(directory, lambda: fetch(what, command))


def java_command(
    main_class: str, *, full_speed: bool = False, heap: str = "1g", log_level: str = "info"
) -> list[str]:
    """The start of a command line that runs one of Kafka's classes."""
    return [
        "java",
        *(_FULL_SPEED if full_speed else _QUICK_START),
        f"-Xmx{heap}",
        "-XX:-UsePerfData",
        "-Duser.timezone=UTC",
        "-Dfile.encoding=UTF-8",
        f"-Dorg.slf4j.simpleLogger.defaultLogLevel={log_level}",
        "-Dorg.slf4j.simpleLogger.showDateTime=true",
        "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
        "-cp",
        f"{jars('kafka')}/*",
        main_class,
    ]


def write_properties(path: Path, properties: Mapping[str, object]) -> Path:
    """Writes a Java properties file, and returns its path."""
    # JSON's string escapes are, with the quotes taken off, also those of a properties file.
    escaped = {key: json.dumps(str(value))[1:-1] for key, value in properties.items()}
    text = "".join(f"{key}={value}\n" for key, value in escaped.items())
    path.write_text(text)
    return path
