"""A server that gives a slot up after two segments of WAL."""

SETTINGS = {"max_slot_wal_keep_size": "32MB", "min_wal_size": "32MB", "max_wal_size": "1GB"}


def write_a_segment(rig):
    rig.write_noise()
    rig.database.execute("SELECT pg_switch_wal()")


def lose_the_slot(rig):
    while rig.slot["wal_status"] != "lost":
        write_a_segment(rig)
        rig.database.execute("CHECKPOINT")
