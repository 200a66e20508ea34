"""Writes the Delta, Avro, SQLite and workbook fixtures. Needs LibreOffice, and the packages that it imports."""

import shutil
import sqlite3
import subprocess
import tempfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import deltalake
import fastavro
import openpyxl
import pyarrow.parquet as pq
import xlsxwriter
import xlwt
from odf import opendocument, table

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
ORDERS = pq.read_table(FIXTURES / "orders.parquet")


def delta() -> None:
    """Version 0 has the orders. Version 1 lacks those of Japan, and has a checkpoint."""
    folder = FIXTURES / "delta/orders"
    shutil.rmtree(folder, ignore_errors=True)
    deltalake.write_deltalake(folder, ORDERS, partition_by=["country"])
    table = deltalake.DeltaTable(folder)
    table.delete("country = 'JP'")
    table.create_checkpoint()


def avro() -> None:
    amount = ORDERS.schema.field("amount").type
    types = {
        "id": "long",
        "amount": {"type": "bytes", "logicalType": "decimal", "precision": amount.precision, "scale": amount.scale},
        "created": {"type": "long", "logicalType": "timestamp-micros"},
    }
    fields = [{"name": name, "type": ["null", types.get(name, "string")]} for name in ORDERS.column_names]
    with open(FIXTURES / "orders.avro", "wb") as out:
        schema = {"type": "record", "name": "order", "fields": fields}
        fastavro.writer(out, schema, ORDERS.to_pylist(), codec="deflate", sync_interval=4000)


def sqlite() -> None:
    (FIXTURES / "shop.db").unlink(missing_ok=True)
    with sqlite3.connect(FIXTURES / "shop.db") as db:
        columns = ", ".join("id INTEGER PRIMARY KEY" if name == "id" else name for name in ORDERS.column_names)
        db.execute(f"CREATE TABLE orders ({columns})")
        rows = ({**row, "amount": float(row["amount"]), "created": str(row["created"])} for row in ORDERS.to_pylist())
        db.executemany(f"INSERT INTO orders VALUES ({', '.join(f':{name}' for name in ORDERS.column_names)})", rows)


def workbooks() -> None:
    """LibreOffice saves one workbook in each format, with the values of its formulas."""
    book = openpyxl.Workbook()
    ledger, rates = book.worksheets[0], book.create_sheet("Rates")
    ledger.title = "Ledger"
    rows: list[list[object]] = [
        ["Ledger for March"],
        [],
        ["id", "zip", "amount", "day", "at", "clock", "took", "paid", "share", "note"],
        [1, "007", 0.1, date(2026, 3, 4), datetime(2026, 3, 4, 5, 6, 7), time(1, 2, 3), timedelta(hours=30), True],
        [2, None, 3, date(9999, 12, 31), date(2026, 1, 1), time(23, 59), timedelta(minutes=1), False, "=1/0", " é\nb"],
        [],
        [3, "x", -1e-7, date(1900, 3, 1), None, None, None, None, "=C4*10", 5],
    ]
    for row in rows:
        ledger.append(row)
    ledger["H4"].number_format = ledger["H5"].number_format = "BOOLEAN"
    rates.append(["id", "rate"])
    rates.append([1, 0.25])
    book.create_sheet("Blank")
    with tempfile.TemporaryDirectory() as scratch:
        book.save(f"{scratch}/ledger.xlsx")
        native = FIXTURES / "workbooks/ledger.ods"
        for suffix, source in [("ods", f"{scratch}/ledger.xlsx"), ("xlsx", native), ("xls", native)]:
            convert = ["soffice", "--headless", "--convert-to", suffix, "--outdir", str(native.parent), str(source)]
            subprocess.run(convert, check=True)
    book.save(FIXTURES / "workbooks/uncalculated.xlsx")


def unfit_workbooks() -> None:
    """Formulas from writers that calculate nothing, and a stray cell that makes a vast grid."""
    with xlsxwriter.Workbook(FIXTURES / "workbooks/zero.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["id", "=1+1"])
    for name, row, column, value in [("uncalculated", 1, 0, xlwt.Formula("1+1")), ("far", 65535, 255, 1)]:
        old = xlwt.Workbook()
        sheet = old.add_sheet("Ledger")
        sheet.write(0, 0, "id")
        sheet.write(row, column, value)
        old.save(FIXTURES / f"workbooks/{name}.xls")
    one: dict[str, object] = {"valuetype": "float", "value": 1}
    formula: dict[str, object] = {"formula": "of:=1+1"}
    for name, repeats, cell in [("uncalculated", 1, formula), ("far", 4000, one)]:
        native, grid = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Ledger")
        for count, attributes in [(1, one), (repeats, {}), (1, cell)]:
            line = table.TableRow(numberrowsrepeated=count)
            line.addElement(table.TableCell(numbercolumnsrepeated=repeats, **attributes))
            grid.addElement(line)
        native.spreadsheet.addElement(grid)
        native.save(FIXTURES / f"workbooks/{name}.ods")


if __name__ == "__main__":
    for write in (delta, avro, sqlite, workbooks, unfit_workbooks):
        write()
