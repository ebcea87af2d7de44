"""Every case, by name."""

from . import changes, column_types, differences, generated, outbox, transforms

CASES = {
    case.name: case
    for module in (outbox, changes, column_types, transforms, generated, differences)
    for case in module.CASES
}
