"""tools/lab: runs throwaway servers in the foreground."""

import argparse
import contextlib
import signal
import sys
import time

from walpost_lab import Connect, Kafka, LabError, Postgres, Process, outbox, postgres_versions

_DESCRIPTION = """\
Runs throwaway servers on free loopback ports until interrupted, then removes them. Prints one line
for each server once it is ready, in this order: Kafka's host:port, PostgreSQL's URI, Connect's URL.
"""
_SERVERS = {
    "kafka": ("kafka",),
    "postgres": ("postgres",),
    "connect": ("kafka", "connect"),
    "all": ("kafka", "postgres", "connect"),
}


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/lab", description=_DESCRIPTION)
    parser.add_argument(
        "servers", choices=_SERVERS, help="connect comes with Debezium and a broker"
    )
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=1)
    parser.add_argument("--postgres-version", type=int, choices=postgres_versions.SUPPORTED)
    parser.add_argument(
        "--quick-start", action="store_true", help="start Java sooner, at a cost in throughput"
    )
    return parser.parse_args()


def _start(arguments: argparse.Namespace, stack: contextlib.ExitStack) -> list[Process]:
    wanted = _SERVERS[arguments.servers]
    full_speed = not arguments.quick_start
    processes = []
    if "kafka" in wanted:
        kafka = stack.enter_context(Kafka(arguments.brokers, full_speed=full_speed))
        processes += [broker.process for broker in kafka.brokers]
        print(kafka.bootstrap, flush=True)
    if "postgres" in wanted:
        postgres = stack.enter_context(Postgres(arguments.postgres_version))
        database = postgres.create_database("orders")
        database.execute(outbox.DEBEZIUM_TABLE)
        processes.append(postgres.process)
        login = f"{database.user}:{database.password}"
        print(f"postgresql://{login}@{postgres.address}/{database.name}", flush=True)
    if "connect" in wanted:
        connect = stack.enter_context(Connect(kafka, full_speed=full_speed))
        processes.append(connect.process)
        print(connect.url, flush=True)
    return processes


def main() -> None:
    arguments = _parse_arguments()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
            processes = _start(arguments, stack)
            for process in processes:
                print(f"==> Process {process.pid} logs to {process.log_path}", file=sys.stderr)
            print("==> Ready. Ctrl-C stops and removes everything.", file=sys.stderr)
            while any(process.running for process in processes):
                time.sleep(0.5)
            raise LabError(
                f"every server has exited. The last log ends:\n{processes[-1].log[-2000:]}"
            )
    except LabError as error:
        sys.exit(f"tools/lab: {error}")


if __name__ == "__main__":
    main()
