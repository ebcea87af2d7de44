"""Every case, by family and by name."""

from . import changes, column_types, differences, edges, generated, outbox, reselection, transforms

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
    )
}
CASES = {case.name: case for family in FAMILIES.values() for case in family}
