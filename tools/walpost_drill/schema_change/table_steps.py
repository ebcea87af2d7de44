"""Steps that rename, move, swap, rewrite, create and drop tables and partitions."""

from walpost_drill.schema_change.column_steps import primary_index, toggle_index
from walpost_drill.schema_change.risks import Cause
from walpost_drill.schema_change.scenario import OTHER_SCHEMA, SCHEMA, Publication, is_captured
from walpost_drill.schema_change.tables import Partition, Table, unqualified
from walpost_drill.schema_change.world import World, is_ordinary, step

_MOST_TABLES = 5
_MOST_PARTITIONS = 5


def _rename(world: World, table: Table, name: str) -> None:
    old = table.name
    world.name_table(table, name)
    world.app.administer(f"ALTER TABLE {old} RENAME TO {unqualified(name)}")


def rename_to_captured_name(world: World, table: Table) -> None:
    assert table.lineage
    names = [world.new_name("wanted", table.schema), table.lineage.captured_names[0]]
    free = [name for name in names if name != table.name and name.startswith(table.schema)]
    _rename(world, table, world.rng.choice(free))


def rename_to_uncaptured_name(world: World, table: Table) -> None:
    _rename(world, table, world.new_name("unwanted", table.schema))


def rename_behind_a_view(world: World, table: Table) -> None:
    """A view keeps the old name working for the application, for a while."""
    old = table.name
    rename_to_uncaptured_name(world, table)
    world.app.administer(f"CREATE VIEW {old} AS SELECT id FROM {table.name}")
    world.app.write(table)
    world.app.administer(f"DROP VIEW {old}")


def move_to_other_schema(world: World, table: Table) -> None:
    old, schema = table.name, SCHEMA if table.schema == OTHER_SCHEMA else OTHER_SCHEMA
    world.name_table(table, f"{schema}.{unqualified(old)}")
    world.app.administer(f"ALTER TABLE {old} SET SCHEMA {schema}")


def swap(world: World, table: Table, *, published_first: bool = True) -> None:
    """Replaces the table with a staging table, by two renames in one transaction."""
    app, rng = world.app, world.rng
    world.catch_up_after_a_gap()
    staging = world.create_like(table, world.new_name("staging", table.schema))
    world.grant_polling(staging.name)
    if world.lists_tables and published_first:
        world.alter_publication(f"ADD TABLE {staging.name}")
    app.write(staging, 3)
    # Rows that stay may come with a snapshot, and an outbox's record does not say if it did.
    if world.scenario.outboxes or rng.random() < 0.5:
        staging.rows.clear()
        app.administer(f"DELETE FROM {staging.name}")
    app.write(table)
    retired = world.new_name("retired", table.schema)
    assert table.lineage
    table.lineage.names.add(retired)
    world.operator.lineages[retired] = table.lineage
    with app.transaction():
        app.administer(
            f"ALTER TABLE {table.name} RENAME TO {unqualified(retired)}",
            f"ALTER TABLE {staging.name} RENAME TO {unqualified(table.name)}",
        )
        table.number, table.rows, table.seen = staging.number, staging.rows, False
        table.identity, table.identity_index, table.indexes = "DEFAULT", "", []
    world.strays.append(retired)


def create_captured_table(world: World, _: Table) -> None:
    with world.app.transaction():
        table = world.create_table(world.new_name("wanted"))
        if world.lists_tables:
            world.alter_publication(f"ADD TABLE {table.only}")
        if world.rng.random() < 0.5:
            world.app.write(table)
    world.app.write(table, 3)


def _note_look_alike(world: World, table: Table, name: str) -> None:
    if table.partitions and not world.scenario.via_root:
        world.risks.add(Cause.PARTITION, [name])


def fill_a_look_alike(world: World, table: Table) -> None:
    copy = world.create_like(table, world.new_name("copy"))
    _note_look_alike(world, table, copy.name)
    world.app.write(copy, 3)
    if world.rng.random() < 0.5:
        world.app.administer(f"DROP TABLE {copy.name}")
    else:
        world.strays.append(copy.name)


def inherit(world: World, table: Table) -> None:
    child = table.like(world.new_name("child"), world.number())
    world.app.administer(
        f"CREATE TABLE {child.name} (PRIMARY KEY ({', '.join(table.key)})) INHERITS ({table.name})"
    )
    world.app.write(child, 3)
    if world.rng.random() < 0.3:
        world.app.administer(f"ALTER TABLE {child.name} NO INHERIT {table.name}")
    world.strays.insert(0, child.name)


def drop_uncaptured_table(world: World, _: Table) -> None:
    world.catch_up_after_a_gap()
    name = world.strays.pop(world.rng.randrange(len(world.strays)))
    # A child goes with the retired table that it inherits from.
    world.app.administer(f"DROP TABLE IF EXISTS {name} CASCADE")


def rewrite(world: World, table: Table) -> None:
    leaf = world.rng.choice([partition.name for partition in table.partitions] or [table.name])
    statements = [
        f"VACUUM {table.name}",
        f"VACUUM FULL {table.name}",
        f"VACUUM (FULL, FREEZE, ANALYZE) {leaf}",
        f"CLUSTER {leaf} USING {primary_index(world, leaf)}",
        f"REINDEX TABLE {leaf}",
    ]
    world.app.administer(world.rng.choice(statements))


def _forget_rows(table: Table, partition: Partition) -> None:
    table.rows = {row: bucket for row, bucket in table.rows.items() if bucket != partition.bucket}


def truncate(world: World, table: Table) -> None:
    if table.partitions and world.rng.random() < 0.5:
        _forget_rows(table, partition := world.rng.choice(table.partitions))
        world.app.administer(f"TRUNCATE {partition.name}")
    else:
        table.rows.clear()
        world.app.administer(f"TRUNCATE {table.only}")


def _start_using(world: World, table: Table, partition: Partition) -> None:
    if table.identity == "FULL":
        world.app.administer(f"ALTER TABLE {partition.name} REPLICA IDENTITY FULL")
    world.app.insert(table, partition.bucket)


def create_partition(world: World, table: Table) -> None:
    _start_using(world, table, world.create_partition(table))


def attach_partition(world: World, table: Table) -> None:
    """An empty table, whose columns are in another order than its parent's."""
    partition = world.new_partition(table)
    world.app.administer(
        f"CREATE TABLE {partition.name} (LIKE {table.name} INCLUDING ALL)",
        f"ALTER TABLE {partition.name} DROP body, ADD body text",
        f"""ALTER TABLE {table.name} ATTACH PARTITION {partition.name}
            FOR VALUES IN ({partition.bucket})""",
    )
    table.partitions.append(partition)
    _start_using(world, table, partition)


def _take_partition(world: World, table: Table) -> Partition:
    world.catch_up_after_a_gap()
    partition = world.rng.choice(table.partitions)
    world.app.insert(table, partition.bucket)
    table.partitions.remove(partition)
    _forget_rows(table, partition)
    if not partition.seen:
        _note_look_alike(world, table, partition.name)
    return partition


def drop_partition(world: World, table: Table) -> None:
    world.app.administer(f"DROP TABLE {_take_partition(world, table).name}")


def detach_partition(world: World, table: Table) -> None:
    partition = _take_partition(world, table)
    world.app.administer(f"ALTER TABLE {table.name} DETACH PARTITION {partition.name}")
    if world.scenario.polls:
        # A poller goes on reading it, since it cannot tell when a pending row was written.
        world.risks.add(Cause.DETACHED, [partition.name])
        world.strays.append(partition.name)
    # One decision covers a table, so a relay that never saw it attached cannot split its writes.
    elif (partition.seen or world.scenario.via_root) and world.rng.random() < 0.5:
        # A transaction that began after the detach may yet have got its lock before it.
        _note_look_alike(world, table, partition.name)
        world.operator.written_after_detach.add(partition.name)
        world.app.insert(table.like(partition.name, world.number()), partition.bucket)
        world.detached.append(partition.name)
    else:
        world.strays.append(partition.name)


def overlap_transactions(world: World, table: Table) -> None:
    """A transaction stays open while another table is changed and written to."""
    other = world.rng.choice([other for other in world.tables if other is not table])
    with world.app.transaction():
        world.app.write(table)
        with world.app.other_session():
            toggle_index(world, other)
            world.app.write(other)
        world.app.write(table)


def _may_lose_its_name(world: World, table: Table) -> bool:
    """Without the WAL, nothing tells what a table was called before a relay first saw it."""
    return table.seen or not world.scenario.polls


def _may_hide_behind_a_view(world: World, table: Table) -> bool:
    return is_captured(table.name) and _may_lose_its_name(world, table)


def _may_change_schema(world: World, table: Table) -> bool:
    by_schema = world.scenario.publication is Publication.IN_SCHEMA
    return not by_schema and _may_lose_its_name(world, table)


def can_be_swapped(world: World, table: Table) -> bool:
    return is_ordinary(world, table) and is_captured(table.name)


def _has_room(_: World, table: Table) -> bool:
    return 0 < len(table.partitions) < _MOST_PARTITIONS


def _has_spare_partition(_: World, table: Table) -> bool:
    return len(table.partitions) > 1


STEPS = [
    step(rename_to_captured_name, weight=2),
    step(rename_to_uncaptured_name, _may_lose_its_name, weight=0.6),
    step(rename_behind_a_view, _may_hide_behind_a_view, weight=0.4),
    step(move_to_other_schema, _may_change_schema),
    step(swap, can_be_swapped, weight=1.5, atomic=False),
    step(create_captured_table, lambda world, _: len(world.tables) < _MOST_TABLES, weight=0.7),
    step(fill_a_look_alike, weight=1.5),
    step(inherit, is_ordinary),
    step(drop_uncaptured_table, lambda world, _: world.strays, weight=2, atomic=False),
    step(rewrite, weight=2.5, atomic=False),
    step(truncate),
    step(create_partition, _has_room, weight=4),
    step(attach_partition, _has_room, weight=3),
    step(drop_partition, _has_spare_partition, weight=3, atomic=False),
    step(detach_partition, _has_spare_partition, weight=4, atomic=False),
    step(overlap_transactions, weight=0.7, atomic=False),
]
