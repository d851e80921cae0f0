"""Inserting many rows. `bulk_create` compiles every value into its SQL, which takes longer than the database does."""

from collections.abc import Sequence
from operator import attrgetter

import msgspec
from django.db import connection, models, transaction


def insert(rows: Sequence[models.Model], *, key: Sequence[str] = (), update: Sequence[str] = ()) -> None:
    """A row whose `key` is taken gets the fields of `update` instead. The given rows learn no primary key."""
    if not rows:
        return
    meta, quote = rows[0]._meta, connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    columns = {field.name: quote(str(field.column)) for field in fields}
    table, listed, on_conflict = quote(meta.db_table), ", ".join(columns.values()), ""
    if key:
        changes = ", ".join(f"{columns[name]} = EXCLUDED.{columns[name]}" for name in update)
        on_conflict = f"ON CONFLICT ({', '.join(columns[name] for name in key)}) DO UPDATE SET {changes}"
    values = [list(found) for found in map(attrgetter(*(field.attname for field in fields)), rows)]

    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        postgres = cursor.db.vendor == "postgresql"
        # Texts, numbers and truth values go in as they are.
        for index, field in enumerate(fields):
            if isinstance(field, models.BinaryField) and postgres:
                for row in values:
                    row[index] = None if row[index] is None else rf"\x{row[index].hex()}"
            elif isinstance(field, models.DateField):
                for row in values:
                    row[index] = field.get_db_prep_save(row[index], cursor.db)
        if postgres:
            # As one document, since it would parse and plan a statement for each row.
            names = [field.column for field in fields]
            records = msgspec.json.encode([dict(zip(names, row, strict=True)) for row in values]).decode()
            source = f"SELECT {listed} FROM json_populate_recordset(NULL::{table}, %s)"
            cursor.execute(f"INSERT INTO {table} ({listed}) {source} {on_conflict}", [records])
        else:
            source = f"VALUES ({', '.join(['%s'] * len(fields))})"
            cursor.executemany(f"INSERT INTO {table} ({listed}) {source} {on_conflict}", values)
