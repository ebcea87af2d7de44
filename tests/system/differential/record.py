"""Records real Debezium's output for the named cases, or for all whose inputs have changed."""

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor

from walpost_lab import Connect, Kafka, Postgres
from walpost_lab.registry import Registry

from .case import Case
from .cases import CASES
from .connectors import debezium, run
from .transcript import transcribe


def main(names: list[str]) -> None:
    cases = [CASES[name] for name in names] or [c for c in CASES.values() if not c.is_recorded()]
    results = {}
    with Postgres() as postgres, Kafka() as kafka, contextlib.ExitStack() as stack:
        registry = stack.enter_context(Registry()) if any(c.converters for c in cases) else None

        def record(case: Case, connect: Connect) -> None:
            own_registry = registry if case.converters else None
            case.record(transcribe(run(case, debezium(connect), postgres, kafka, own_registry)))
            print(f"recorded {case.name} ({case.prefix})", flush=True)

        for converters in sorted({case.converters for case in cases}):
            chosen = [case for case in cases if case.converters == converters]
            with Connect(kafka, converters=converters) as connect, ThreadPoolExecutor(6) as pool:
                results |= {case.name: pool.submit(record, case, connect) for case in chosen}
    failures = [f"{name}: {r.exception()!r}" for name, r in results.items() if r.exception()]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main(sys.argv[1:])
