"""ReselectColumnsPostProcessor, and replica identities that the connector sets."""

from ..case import CATCH_UP
from .changes import LONG, SERIES, TOASTED, TOUCH, plain

RESELECT = "io.debezium.processors.reselect.ReselectColumnsPostProcessor"
STREAM_ONLY = {"snapshot.mode": "no_data", "extended.headers.enabled": "false"}
NOTES = f"""CREATE TABLE notes (id int PRIMARY KEY, code text, n int, late text,
      fixed text DEFAULT 'x', body text, more text) WITH (toast_tuple_target = 128);
    INSERT INTO notes VALUES (1, 'a', 0, 'l', 'f', {LONG}, {LONG})"""
TOUCH_NOTE = "UPDATE notes SET n = n + 1 WHERE id = 1"


def reselect(prefix="post.processors.again", **options: str) -> dict[str, str]:
    keys = {f"{prefix}.reselect.{key.replace('_', '.')}": value for key, value in options.items()}
    return STREAM_ONLY | {"post.processors": "again", f"{prefix}.type": RESELECT} | keys


CASES = [
    plain(
        "reselect_types",
        reselect(columns_exclude_list=".*:(numbers|longs|ids)"),
        TOASTED,
        TOUCH,
    ),
    plain(
        "reselect_without_placeholder",
        reselect(unavailable_values="false"),
        f"""{NOTES}; ALTER TABLE notes ADD samples float8[];
            ALTER TABLE notes ALTER samples SET STORAGE EXTERNAL;
            UPDATE notes SET samples = (SELECT array_agg(mod(n, 2)) {SERIES}""",
        [TOUCH_NOTE],
    ),
    plain(
        "reselect_todays_row",
        reselect("again", columns_include_list="PUBLIC.notes:(late|body)")
        | {"column.exclude.list": "public.notes.fixed"},
        NOTES,
        [
            """INSERT INTO notes (id) VALUES (2); UPDATE notes SET late = 'later' WHERE id = 2;
               UPDATE notes SET n = 1 WHERE id = 1; UPDATE notes SET body = 'new' WHERE id = 1""",
            TOUCH_NOTE,
            CATCH_UP,
            f"INSERT INTO notes (id, body) VALUES (3, {LONG}); "
            "UPDATE notes SET id = 4 WHERE id = 3",
            TOUCH_NOTE,
            CATCH_UP,
            "UPDATE notes SET n = 1 WHERE id = 4; DELETE FROM notes WHERE id = 4",
            TOUCH_NOTE,
        ],
    ),
    plain(
        "reselect_by_event_key",
        reselect(use_event_key="true", null_values="false")
        | {"message.key.columns": "public.notes:code", "column.exclude.list": "public.notes.more"},
        NOTES,
        ["UPDATE notes SET late = NULL; UPDATE notes SET late = 'again'", TOUCH_NOTE],
    ),
]

HIDDEN = plain(
    "reselect_hidden",
    reselect() | {"column.truncate.to.30.chars": "public.notes.body"},
    f"{NOTES}; UPDATE notes SET more = 'm'",
    [TOUCH_NOTE],
    difference="Reselected value",
    edits={
        "<12867 letters, 53a9dca14a6c2b7c>": '"id":1,"code":"a","n":1,"late":"l","fixed":"f",'
        '"body":"c4ca4238a0b923820dcc509a6f7584","more":"m"'
    },
)
