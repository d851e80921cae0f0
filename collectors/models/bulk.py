"""Inserting many rows. `bulk_create` compiles every value into its SQL, which takes longer than the database does."""

from collections.abc import Sequence
from operator import attrgetter

from django.db import connection, models, transaction


def insert(rows: Sequence[models.Model], *, key: Sequence[str] = (), update: Sequence[str] = ()) -> None:
    """A row whose `key` is taken gets the fields of `update` instead. The given rows learn no primary key."""
    if not rows:
        return
    meta, quote = rows[0]._meta, connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if field is not meta.auto_field]
    columns = {field.name: quote(str(field.column)) for field in fields}
    sql = (
        f"INSERT INTO {quote(meta.db_table)} ({', '.join(columns.values())}) VALUES ({', '.join(['%s'] * len(fields))})"
    )
    if key:
        changes = ", ".join(f"{columns[name]} = EXCLUDED.{columns[name]}" for name in update)
        sql += f" ON CONFLICT ({', '.join(columns[name] for name in key)}) DO UPDATE SET {changes}"
    table = [list(values) for values in map(attrgetter(*(field.attname for field in fields)), rows)]
    with transaction.atomic(savepoint=False), connection.cursor() as cursor:
        # The drivers take texts, numbers and truth values as they are.
        for index, field in enumerate(fields):
            if isinstance(field, models.DateField):
                for values in table:
                    values[index] = field.get_db_prep_save(values[index], cursor.db)
        cursor.executemany(sql, table)
