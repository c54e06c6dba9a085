"""Splitting real files that were joined: python scripts/benchmarks/splitting.py COUNT FOLDER...

Each of COUNT joined PDFs is made of two to five of the folders' PDFs or photos, each of which is one document.
"""

import io
import random
import sys
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageOps
from pypdfium2 import PdfDocument

from workflows.extract import extract_many
from workflows.llm import ScriptedLLM


def opened(file: Path) -> PdfDocument:
    if file.suffix.lower() == ".pdf":
        return PdfDocument(file)
    page = io.BytesIO()
    ImageOps.exif_transpose(Image.open(file)).convert("RGB").save(page, "PDF", quality=95)
    return PdfDocument(page.getvalue())


def join(files: list[Path], out: Path) -> list[int]:
    """Returns the page on which each file begins."""
    joined = PdfDocument.new()
    parts = [opened(file) for file in files]
    for part in parts:
        joined.import_pages(part)
    joined.save(out)
    return list(accumulate((len(part) for part in parts[:-1]), initial=1))


def first_pages(file: Path) -> list[int]:
    rows = extract_many([file], "name", llm=ScriptedLLM(lambda messages: '{"name": null}'), split=True, progress=False)
    return [int(row.id.partition("#page=")[2].partition("-")[0] or 1) for row in rows]


def main(count: int, folders: list[Path]) -> None:
    files = sorted(file for folder in folders for file in folder.iterdir())
    pdfs = [file for file in files if file.suffix.lower() == ".pdf" and len(PdfDocument(file)) > 1]
    cut = [file.name for file in pdfs if len(first_pages(file)) > 1]
    print(f"{len(cut)} of {len(pdfs)} single documents of several pages are split:", *cut, flush=True)
    rng = random.Random(0)
    right = 0
    with TemporaryDirectory() as scratch:
        for number in range(count):
            chosen = rng.sample(files, rng.randint(2, 5))
            out = Path(scratch, f"{number}.pdf")
            expected = join(chosen, out)
            found = first_pages(out)
            right += found == expected
            if found != expected:
                print(*(file.name for file in chosen), "begin on", expected, "and not on", found, flush=True)
    print(f"{right} of {count} joined files are split rightly.")


if __name__ == "__main__":
    main(int(sys.argv[1]), [Path(folder) for folder in sys.argv[2:]])
