"""A folder of invoices, with the table of what was booked for them."""

import csv

from tests.documents.samples import text_page, write_pdf

FIELDS = "seller:verbatim, total:quoted[float], issued:quoted[date]"
NAMES = ["Alder", "Birch", "Cedar", "Dogwood", "Elm", "Fir", "Ginkgo", "Hazel", "Ivy", "Juniper", "Larch", "Maple"]


def write_invoice(path, seller, total, day):
    return write_pdf(path, text_page("INVOICE", f"From: {seller}", f"Date: March {day}, 2024", f"Total: {total}"))


def write_books(folder):
    """The books write names in capitals. One total was booked differently, and one file has been lost."""
    (folder / "scans").mkdir(parents=True)
    rows = [["File", "Seller", "Total", "Issued"]]
    for number, name in enumerate(NAMES):
        write_invoice(folder / f"scans/{number}.pdf", f"{name} Timber Ltd", f"{100 + number}.50", 8 + number)
        rows.append([f"{number}.PDF", f"{name} Timber, Ltd.".upper(), f"{100 + number}.5", f"{8 + number}/03/2024"])
    rows[4][2] = "999.99"
    rows.append(["lost.pdf", "Oak", "1", "25/03/2024"])
    with (folder / "booked.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(rows)
    return folder
