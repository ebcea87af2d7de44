"""Steps that change the publication, or take a table out of it. Each puts it back at its end."""

import contextlib
from collections.abc import Iterator

from walpost_drill.schema_change.risks import Cause
from walpost_drill.schema_change.scenario import OTHER_SCHEMA, SCHEMA, Publication
from walpost_drill.schema_change.table_steps import can_be_swapped, swap
from walpost_drill.schema_change.tables import Table, unqualified
from walpost_drill.schema_change.world import World, is_ordinary, on_the_slot, step
from walpost_lab.roles import PUBLICATION

# Only a superuser may own a publication of all tables, or of a schema.
SECOND_OWNER = "second_owner"


@contextlib.contextmanager
def _gap(world: World, table: Table) -> Iterator[None]:
    world.risks.add(Cause.GAP)
    table.published = False
    yield
    table.published = True


def list_uncaptured_table(world: World, _: Table) -> None:
    if world.listed:
        world.strays.append(name := world.listed.pop())
        world.alter_publication(f"DROP TABLE {name}")
        return
    copy = world.create_like(world.beacon, world.new_name("copy"))
    world.listed.append(copy.name)
    world.alter_publication(f"ADD TABLE {copy.name}")
    world.app.write(copy)


def change_owner(world: World, _: Table) -> None:
    world.owner_changed = True
    ((owned,),) = world.app.query("SELECT pubowner = current_user::regrole FROM pg_publication")
    world.alter_publication(f"OWNER TO {SECOND_OWNER if owned else 'CURRENT_USER'}")


def unpublish_for_a_while(world: World, table: Table) -> None:
    with _gap(world, table):
        world.alter_publication(f"DROP TABLE {table.only}")
        world.app.write(table, 3)
        world.alter_publication(f"ADD TABLE {table.only}")


def leave_the_schema_for_a_while(world: World, table: Table) -> None:
    home = table.name
    with _gap(world, table):
        world.name_table(table, f"{OTHER_SCHEMA}.{unqualified(home)}")
        world.app.administer(f"ALTER TABLE {home} SET SCHEMA {OTHER_SCHEMA}")
        world.app.write(table, 3)
        away = table.name
        world.name_table(table, home)
        world.app.administer(f"ALTER TABLE {away} SET SCHEMA {SCHEMA}")


def publish_no_inserts_for_a_while(world: World, table: Table) -> None:
    with _gap(world, table):
        world.alter_publication("SET (publish = 'update')")
        world.app.insert(table)
        world.alter_publication("SET (publish = 'insert, update, delete, truncate')")


def unlog_for_a_while(world: World, table: Table) -> None:
    """Its only trace is a new TOAST table, which a change of a column can leave too."""
    if table.columns_changed or not table.seen:
        world.catch_up()
    with _gap(world, table):
        world.app.administer(f"ALTER TABLE {table.name} SET UNLOGGED")
        world.app.write(table, 3)
        world.app.administer(f"ALTER TABLE {table.name} SET LOGGED")
    world.catch_up()


def swap_in_unpublished(world: World, table: Table) -> None:
    swap(world, table, published_first=False)
    with _gap(world, table):
        world.app.write(table, 3)
        world.alter_publication(f"ADD TABLE {table.only}")


def recreate_publication(world: World, table: Table) -> None:
    """PostgreSQL cannot decode a change from a time without the publication, or any later one."""
    world.app.ledger.lose_backlog()
    with _gap(world, table):
        world.app.administer(f"DROP PUBLICATION {PUBLICATION}")
        world.app.write(table)
        world.create_publication()
    world.catch_up()


def _lists_tables(world: World, _: Table) -> bool:
    return world.lists_tables


def _can_be_unlogged(world: World, table: Table) -> bool:
    return on_the_slot(world, table) and not world.lists_tables and is_ordinary(world, table)


def _is_published_by_schema(world: World, table: Table) -> bool:
    return world.scenario.publication is Publication.IN_SCHEMA and is_ordinary(world, table)


STEPS = [
    step(list_uncaptured_table, _lists_tables, weight=1.5),
    step(change_owner, lambda w, t: on_the_slot(w, t) and not w.owner_changed, weight=0.7),
    step(unpublish_for_a_while, _lists_tables, weight=0.5),
    step(leave_the_schema_for_a_while, _is_published_by_schema, weight=0.5),
    step(publish_no_inserts_for_a_while, on_the_slot, weight=0.3),
    step(unlog_for_a_while, _can_be_unlogged, weight=0.5, atomic=False),
    step(
        swap_in_unpublished,
        lambda world, table: world.lists_tables and can_be_swapped(world, table),
        weight=0.5,
        atomic=False,
    ),
    step(recreate_publication, on_the_slot, weight=0.15, atomic=False),
]
