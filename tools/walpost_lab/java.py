"""The jars of Kafka and Debezium, and command lines that run them."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from walpost_lab.cache import cache_directory, cached, fetch
from walpost_lab.process import LabError

_POM = Path(__file__).with_name("pom.xml")
_PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1"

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


def jars(profile: str, pom: Path = _POM) -> Path:
    """Returns the folder of jars for a profile, such as "kafka" or "debezium" of pom.xml."""
    key = hashlib.sha256(pom.read_bytes()).hexdigest()[:12]
    directory = cache_directory() / f"{profile}-{key}"
    command = ["mvn", "-q", "-B", "-f", str(pom), "-P", profile, f"{_PLUGIN}:copy-dependencies"]
    command += ["-DincludeScope=runtime", f"-DoutputDirectory={directory}"]
    what = f"{profile.title()} with Maven, into {directory}"
    return cached(directory, lambda: fetch(what, command))


def artifact(coordinates: str, sha256: str) -> Path:
    """Returns one file from Maven, without its dependencies."""
    directory = cache_directory() / f"artifact-{sha256[:12]}"

    def fill() -> None:
        command = ["mvn", "-q", "-B", "-f", str(_POM), f"{_PLUGIN}:copy"]
        command += [f"-Dartifact={coordinates}", f"-DoutputDirectory={directory}"]
        fetch(f"{coordinates} with Maven, into {directory}", command)
        with next(directory.iterdir()).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != sha256:
                raise LabError(f"{coordinates} does not have the SHA-256 digest {sha256}")

    return next(cached(directory, fill).glob("[!.]*"))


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
