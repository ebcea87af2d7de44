"""Records real Debezium's output for the named cases, or for all whose inputs have changed."""

import sys
from concurrent.futures import ThreadPoolExecutor

from walpost_lab import Connect, Kafka, Postgres

from .case import Case
from .cases import CASES
from .connectors import debezium, run
from .transcript import transcribe


def main(names: list[str]) -> None:
    cases = [CASES[name] for name in names] or [c for c in CASES.values() if not c.is_recorded()]
    with Postgres() as postgres, Kafka() as kafka, Connect(kafka) as connect:

        def record(case: Case) -> None:
            case.record(transcribe(run(case, debezium(connect), postgres, kafka)))
            print(f"recorded {case.name} ({case.prefix})", flush=True)

        with ThreadPoolExecutor(6) as pool:
            results = {case.name: pool.submit(record, case) for case in cases}
    failures = [f"{name}: {r.exception()!r}" for name, r in results.items() if r.exception()]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main(sys.argv[1:])
