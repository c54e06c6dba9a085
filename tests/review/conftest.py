import pytest

from workflows.cli.review import main

SCHEMAS = """
from pydantic import BaseModel, field_validator
from workflows.schemas import Verbatim

class Place(BaseModel):
    city: Verbatim
    floor: int | None = None

    @field_validator("floor")
    @classmethod
    def not_13(cls, floor):
        if floor == 13:
            raise ValueError("there is no floor 13")
        return floor

class Stricter(BaseModel):
    city: Verbatim
    floor: int
"""


@pytest.fixture
def schemas(tmp_path):
    file = tmp_path / "places.py"
    file.write_text(SCHEMAS)
    return file


@pytest.fixture
def review(capsys):
    """Runs the command, and gives its exit code, stdout and stderr."""

    def run(*argv):
        capsys.readouterr()
        return main([str(argument) for argument in argv]), *capsys.readouterr()

    return run
