import import_samples
from foreign import write


def cell(value):
    return "" if value is None else "x" + value.hex() if isinstance(value, bytes) else str(value)


def script(tables):
    lines = []
    for table, (columns, *rows) in tables.items():
        lines.append(f"#{table}({columns.replace(' ', ',')})")
        lines += [",".join(map(cell, row)) for row in rows]
    return "\n".join(lines) + "\n"


def make():
    for name, tables in import_samples.databases().items():
        write(name, script(tables))
    write("cut", script(import_samples.databases()["msprof.db"]) + "!700\n")
    write("typed", "#StepTime(model_id INTEGER PRIMARY KEY,step_end TEXT) WITHOUT ROWID\n1,2\n")
