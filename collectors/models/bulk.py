"""Inserting many rows. `bulk_create` compiles every value into its SQL, which takes longer than the database does."""

from collections.abc import Mapping, Sequence
from operator import itemgetter
from typing import Any

import msgspec
from django.db import DEFAULT_DB_ALIAS, connection, connections, models, transaction


def insert(rows: Sequence[models.Model], *, key: Sequence[str] = (), update: Sequence[str] = ()) -> None:
    """Inserts the rows, or updates the `update` fields of those whose `key` exists. Sets no primary keys."""
    if rows:
        insert_values(type(rows[0]), [vars(row) for row in rows], key=key, update=update)


def insert_values(
    model: type[models.Model], rows: Sequence[Mapping[str, Any]], *, key: Sequence[str] = (), update: Sequence[str] = ()
) -> None:
    """Each row has a value for every column but the automatic key."""
    if not rows:
        return
    meta, quote = model._meta, connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    columns = {field.name: quote(str(field.column)) for field in fields}
    table, column_list, on_conflict = quote(meta.db_table), ", ".join(columns.values()), ""
    if key:
        changes = ", ".join(f"{columns[name]} = EXCLUDED.{columns[name]}" for name in update)
        on_conflict = f"ON CONFLICT ({', '.join(columns[name] for name in key)}) DO UPDATE SET {changes}"
    values = list(map(itemgetter(*(field.attname for field in fields)), rows))

    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        if connection.vendor != "postgresql":
            source = f"VALUES ({', '.join(['%s'] * len(fields))})"
            cursor.executemany(f"INSERT INTO {table} ({column_list}) {source} {on_conflict}", _adapted(fields, values))
        elif key:
            # COPY can't update. The rows go as one JSON document, to avoid parsing and planning a statement for each.
            names = [field.column for field in fields]
            records = msgspec.json.encode([dict(zip(names, row, strict=True)) for row in _adapted(fields, values)])
            source = f"SELECT {column_list} FROM json_populate_recordset(NULL::{table}, %s)"
            cursor.execute(f"INSERT INTO {table} ({column_list}) {source} {on_conflict}", [records.decode()])
        else:
            with connection.wrap_database_errors, cursor.copy(f"COPY {table} ({column_list}) FROM STDIN") as copy:
                for row in values:
                    copy.write_row(row)


def _adapted(fields: Sequence["models.Field[Any, Any]"], values: Sequence[Sequence[Any]]) -> list[list[Any]]:
    """Converts binary and date values for the database. Strings, numbers and booleans need no conversion."""
    rows, database = list(map(list, values)), connections[DEFAULT_DB_ALIAS]
    for index, field in enumerate(fields):
        if isinstance(field, models.BinaryField) and database.vendor == "postgresql":
            for row in rows:
                row[index] = None if row[index] is None else rf"\x{row[index].hex()}"
        elif isinstance(field, models.DateField):
            for row in rows:
                row[index] = field.get_db_prep_save(row[index], database)
    return rows
