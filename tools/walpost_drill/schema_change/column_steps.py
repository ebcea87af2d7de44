"""Steps that change columns, types, constraints, keys and replica identities."""

from walpost_drill.schema_change.risks import Cause
from walpost_drill.schema_change.tables import Column, Table, unqualified
from walpost_drill.schema_change.world import World, is_ordinary, step

_MOST_COLUMNS = 5
_TYPES = {"number": ["integer", "bigint"], "text": ["text", "varchar(80)"], "boolean": ["boolean"]}


def _alter(world: World, table: Table, *actions: str) -> None:
    table.columns_changed = True
    world.app.administer(*(f"ALTER TABLE {table.name} {action}" for action in actions))


def _pick(world: World, table: Table, *, own_type: bool = False) -> Column:
    return world.rng.choice([c for c in table.columns if c.own_type or not own_type])


def add_column(world: World, table: Table) -> None:
    rng = world.rng
    column = Column(f"c{world.number()}", rng.choice([*_TYPES, "enum", "number"]))
    if column.kind == "enum":
        column.own_type, column.labels = world.new_name("mood"), ["sad", "glad"]
        world.app.administer(f"CREATE TYPE {column.own_type} AS ENUM ('sad', 'glad')")
    elif column.kind == "number" and rng.random() < 0.5:
        column.own_type = world.new_name("amount")
        world.app.administer(f"CREATE DOMAIN {column.own_type} AS integer")
    default = rng.choice(["", f"DEFAULT {column.literal(rng)}"])
    table.columns.append(column)
    sql_type = column.own_type or rng.choice(_TYPES[column.kind])
    _alter(world, table, f"ADD {column.name} {sql_type} {default}")


def drop_column(world: World, table: Table) -> None:
    table.columns.remove(column := _pick(world, table))
    _alter(world, table, f"DROP {column.name}")


def rename_column(world: World, table: Table) -> None:
    column = _pick(world, table)
    old, column.name = column.name, f"c{world.number()}"
    _alter(world, table, f"RENAME {old} TO {column.name}")


def swap_columns(world: World, table: Table) -> None:
    one, other = world.rng.sample(table.columns, 2)
    names = [one.name, other.name, "swapped"]
    one.name, other.name = other.name, one.name
    with world.app.transaction():
        _alter(world, table, *(f"RENAME {names[n]} TO {names[n - 1]}" for n in range(3)))


def _retype(world: World, table: Table, column: Column) -> None:
    if column.kind != "number" or world.rng.random() < 0.3:
        column.kind = "text"
    column.own_type = None
    sql_type = world.rng.choice(_TYPES[column.kind])
    _alter(
        world,
        table,
        f"ALTER {column.name} DROP DEFAULT",
        f"ALTER {column.name} TYPE {sql_type} USING {column.name}::{sql_type}",
    )


def retype_column(world: World, table: Table) -> None:
    _retype(world, table, _pick(world, table))


def widen_id(world: World, table: Table) -> None:
    _alter(world, table, f"ALTER id TYPE {world.rng.choice(_TYPES['number'])}")


def toggle_not_null(world: World, table: Table) -> None:
    column = _pick(world, table)
    column.not_null = not column.not_null
    if not column.not_null:
        _alter(world, table, f"ALTER {column.name} DROP NOT NULL")
        return
    sql_type = column.own_type or _TYPES[column.kind][-1]
    filled = f"coalesce({column.name}, {column.literal(world.rng)})"
    backfill = f"ALTER {column.name} TYPE {sql_type} USING {filled}"
    _alter(world, table, backfill, f"ALTER {column.name} SET NOT NULL")


def change_default(world: World, table: Table) -> None:
    column = _pick(world, table)
    action = world.rng.choice(["DROP DEFAULT", f"SET DEFAULT {column.literal(world.rng)}"])
    _alter(world, table, f"ALTER {column.name} {action}")


def rename_type(world: World, table: Table) -> None:
    column = _pick(world, table, own_type=True)
    old, column.own_type = column.own_type, world.new_name("kind")
    world.app.administer(f"ALTER TYPE {old} RENAME TO {unqualified(column.own_type)}")


def grow_enum(world: World, table: Table) -> None:
    column = world.rng.choice([column for column in table.columns if column.kind == "enum"])
    column.labels.append(label := f"label{world.number()}")
    world.app.administer(f"ALTER TYPE {column.own_type} ADD VALUE '{label}'")


def drop_type(world: World, table: Table) -> None:
    column = _pick(world, table, own_type=True)
    old = column.own_type
    _retype(world, table, column)
    world.app.administer(f"DROP TYPE {old} CASCADE")


def rename_router_column(world: World, _: Table) -> None:
    app = world.app
    world.risks.add(Cause.ROUTER)
    old, app.router_column = app.router_column, f"aggregate_key_{world.number()}"
    with app.transaction():
        for table in app.tables:
            _alter(world, table, f"RENAME {old} TO {app.router_column}")


def toggle_check(world: World, table: Table) -> None:
    if table.checks:
        world.app.administer(f"ALTER TABLE {table.name} DROP CONSTRAINT {table.checks.pop()}")
    else:
        table.checks.append(name := f"check_{world.number()}")
        world.app.administer(f"ALTER TABLE {table.name} ADD CONSTRAINT {name} CHECK (id > 0)")


def toggle_index(world: World, table: Table) -> None:
    if table.indexes:
        world.app.administer(f"DROP INDEX {table.schema}.{table.indexes.pop()}")
        return
    table.indexes.append(name := f"index_{world.number()}")
    columns = f"{table.alt}, bucket" if table.partitions else table.alt
    unique = world.rng.choice(["", "UNIQUE"])
    world.app.administer(f"CREATE {unique} INDEX {name} ON {table.name} ({columns})")


def rename_key_column(world: World, table: Table) -> None:
    old, table.alt = table.alt, f"alt{world.number()}"
    table.key_moved |= old in table.key
    table.key = tuple(table.alt if column == old else column for column in table.key)
    world.note_key_risk(table)
    _alter(world, table, f"RENAME {old} TO {table.alt}")


def primary_index(world: World, name: str) -> str:
    sql = f"SELECT conname FROM pg_constraint WHERE conrelid = '{name}'::regclass AND contype = 'p'"
    return str(world.app.query(sql)[0][0])


def move_key(world: World, table: Table) -> None:
    keys = [("id",), (table.alt,), ("id", table.alt)]
    table.key = world.rng.choice([key for key in keys if key != table.key])
    table.key_moved = True
    world.note_key_risk(table)
    old, new = primary_index(world, table.name), ", ".join(table.key)
    world.app.administer(f"ALTER TABLE {table.name} DROP CONSTRAINT {old}, ADD PRIMARY KEY ({new})")


def _set_identity(world: World, table: Table, identity: str) -> None:
    old_index, table.identity_index, table.identity = table.identity_index, "", identity
    world.note_key_risk(table)
    with world.app.transaction():
        if identity == "INDEX":
            table.identity_index = index = f"identity_{world.number()}"
            world.app.administer(f"CREATE UNIQUE INDEX {index} ON {table.name} ({table.alt})")
            identity = f"USING INDEX {index}"
        for name in [table.name, *(partition.name for partition in table.partitions)]:
            world.app.administer(f"ALTER TABLE {name} REPLICA IDENTITY {identity}")
        if old_index:
            world.app.administer(f"DROP INDEX {table.schema}.{old_index}")


def toggle_full_identity(world: World, table: Table) -> None:
    _set_identity(world, table, "FULL" if table.identity == "DEFAULT" else "DEFAULT")


def identify_by_index(world: World, table: Table) -> None:
    _set_identity(world, table, "INDEX")
    world.app.delete(table)


def _has_columns(_: World, table: Table) -> bool:
    return bool(table.columns)


def _has_own_type(_: World, table: Table) -> bool:
    return any(column.own_type for column in table.columns)


STEPS = [
    step(add_column, lambda _, table: len(table.columns) < _MOST_COLUMNS, weight=4),
    step(drop_column, _has_columns),
    step(rename_column, _has_columns),
    step(swap_columns, lambda _, table: len(table.columns) > 1, weight=2),
    step(retype_column, _has_columns),
    # The router names an outbox's id.
    step(widen_id, lambda world, _: not world.scenario.outboxes, weight=0.5),
    step(toggle_not_null, _has_columns, weight=2),
    step(change_default, _has_columns),
    step(rename_type, _has_own_type, weight=2),
    step(grow_enum, lambda _, t: any(c.kind == "enum" for c in t.columns), weight=3, atomic=False),
    step(drop_type, _has_own_type, weight=2),
    step(rename_router_column, lambda world, _: world.scenario.outboxes, weight=0.3),
    step(toggle_check, weight=0.5),
    step(toggle_index),
    step(rename_key_column, weight=0.5),
    step(move_key, is_ordinary, weight=1.5),
    step(toggle_full_identity, weight=1.5),
    step(identify_by_index, lambda w, t: is_ordinary(w, t) and t.identity != "INDEX", weight=0.6),
]
