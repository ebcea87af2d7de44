"""Every case, by family and by name."""

from . import (
    avro,
    changes,
    column_types,
    conversions,
    differences,
    edges,
    enrichment,
    generated,
    outbox,
    reselection,
    signals,
    transforms,
)

FAMILIES = {
    module.__name__.rpartition(".")[2]: module.CASES
    for module in (
        outbox,
        changes,
        column_types,
        transforms,
        generated,
        edges,
        differences,
        reselection,
        conversions,
        enrichment,
        signals,
    )
}
# The cases in Avro need a registry too, so test_avro.py runs them.
CASES = {case.name: case for family in [*FAMILIES.values(), avro.CASES] for case in family}
